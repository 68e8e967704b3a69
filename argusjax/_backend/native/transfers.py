"""The functions that move worlds between XLA's arrays and scratch memory.

XLA keeps each world's row of an array together, and the kernel keeps each element of several
worlds together, so these transpose. They take four elements of every row at a time, which costs
two shuffles a vector. Lanes beyond the last world repeat that world, and so need no mask.
"""

import itertools

import numpy as np

from argusjax._backend.native.emit import Layout, scalar_type, stored_size
from argusjax._backend.native.ir import BOOL

_TILE, _CACHE_LINE = 4, 64


def transfer_function(layout: Layout, inward: bool, dtype: np.dtype) -> str:
    """`@fetch_<dtype>` or `@deliver_<dtype>`, of the rows, the block, and a row's length."""
    pointer, name = layout.pointer, f"@{'fetch' if inward else 'deliver'}_{dtype}"
    rows = "\n".join(
        f"""%world{lane} = add i64 %world, {lane}
        %valid{lane} = icmp ule i64 %world{lane}, %last
        %own{lane} = select i1 %valid{lane}, i64 %world{lane}, i64 %last
        %start{lane} = mul i64 %own{lane}, %length
        %row{lane} = getelementptr i{8 * dtype.itemsize}, {pointer} %rows, i64 %start{lane}"""
        for lane in range(layout.lanes)
    )
    # The last tile overlaps the one before it, unless the length is a multiple of the width.
    loops = "\n".join(
        f"""by{width}:
        %next{width} = phi i64 [0, %start], [%after{width}, %by{width}]
        %latest{width} = sub i64 %length, {width}
        %fits{width} = icmp ule i64 %next{width}, %latest{width}
        %at{width} = select i1 %fits{width}, i64 %next{width}, i64 %latest{width}
        {_prefetch(layout, dtype, width) if inward and layout.lanes > 1 else ""}
        {_Tile(layout, dtype, width).text(inward)}
        %after{width} = add i64 %next{width}, {width}
        %more{width} = icmp ult i64 %after{width}, %length
        br i1 %more{width}, label %by{width}, label %done"""
        for width in (1, _TILE)
    )
    return f"""
define private void {name}(
    {pointer} %rows, {pointer} %block, i64 %length, i64 %world, i64 %last) #0 {{
start:
    {rows}
    %short = icmp ult i64 %length, {_TILE}
    br i1 %short, label %by1, label %by{_TILE}
{loops}
done:
    ret void
}}"""


def _prefetch(layout: Layout, dtype: np.dtype, width: int) -> str:
    """Ask for a tile's worth of the next block, which then arrives while this one is computed.

    The processor's own prefetcher cannot follow as many arrays as a state has.
    """
    size, name = dtype.itemsize * layout.lanes, f"%ahead{width}"
    lines = [
        f"{name}.index = add i64 %length, %next{width}",
        f"{name} = getelementptr [{size} x i8], ptr %row0, i64 {name}.index",
    ]
    for offset in range(0, width * size, _CACHE_LINE):
        lines.append(f"{name}.{offset} = getelementptr i8, ptr {name}, i64 {offset}")
        lines.append(f"call void @llvm.prefetch.p0(ptr {name}.{offset}, i32 0, i32 2, i32 1)")
    return "\n".join(lines)


class _Tile:
    """The code that moves `width` elements of each row, from element `%at<width>` on."""

    def __init__(self, layout: Layout, dtype: np.dtype, width: int) -> None:
        self._layout, self._dtype, self._width = layout, dtype, width
        self._lines: list[str] = []
        self._names = (f"%t{width}.{k}" for k in itertools.count())

    def text(self, inward: bool) -> str:
        if inward:
            rows = [self._load_row(lane) for lane in range(self._layout.lanes)]
            for place, column in enumerate(self._columns(rows)):
                self._store(column, self._layout.lanes, self._column(place))
        else:
            lanes, places = self._layout.lanes, range(self._width)
            columns = [self._new(f"load {self._type(lanes)}, {self._column(k)}") for k in places]
            for lane, row in enumerate(self._rows(columns)):
                self._store_row(lane, row)
        return "\n".join(self._lines)

    def _new(self, instruction: str) -> str:
        self._lines.append(f"{(name := next(self._names))} = {instruction}")
        return name

    def _type(self, count: int, element: str | None = None) -> str:
        return f"<{count} x {element or scalar_type(self._dtype)}>"

    def _store(self, value: str, count: int, address: str) -> None:
        self._lines.append(f"store {self._type(count)} {value}, {address}")

    def _column(self, place: int) -> str:
        pointer, spacing = (
            self._layout.pointer,
            stored_size(self._dtype) * self._layout.side_by_side,
        )
        at = self._new(f"add i64 %at{self._width}, {place}")
        return (
            f"{pointer} {self._new(f'getelementptr [{spacing} x i8], {pointer} %block, i64 {at}')}"
        )

    def _row(self, lane: int) -> str:
        pointer, size = self._layout.pointer, self._dtype.itemsize
        at = self._new(f"getelementptr i{8 * size}, {pointer} %row{lane}, i64 %at{self._width}")
        return f"{pointer} {at}, align {size}"

    def _load_row(self, lane: int) -> str:
        words, bytes_ = self._type(self._width), self._type(self._width, "i8")
        if self._dtype != BOOL:
            return self._new(f"load {words}, {self._row(lane)}")
        loaded = self._new(f"load {bytes_}, {self._row(lane)}")
        flags = self._new(f"icmp ne {bytes_} {loaded}, zeroinitializer")
        return self._new(f"sext {self._type(self._width, 'i1')} {flags} to {words}")

    def _store_row(self, lane: int, row: str) -> None:
        words, bytes_ = self._type(self._width), self._type(self._width, "i8")
        if self._dtype != BOOL:
            return self._store(row, self._width, self._row(lane))
        ones = self._new(f"and {words} {row}, splat (i32 1)")
        narrow = self._new(f"trunc {words} {ones} to {bytes_}")
        return self._lines.append(f"store {bytes_} {narrow}, {self._row(lane)}")

    def _shuffled(self, count: int, first: str, second: str, order: list[int]) -> str:
        type_, picks = self._type(count), ", ".join(f"i32 {k}" for k in order)
        mask = f"{self._type(len(order), 'i32')} <{picks}>"
        return self._new(f"shufflevector {type_} {first}, {type_} {second}, {mask}")

    def _joined(self, parts: list[str], count: int) -> str:
        """A power of two of vectors of `count` elements, end to end."""
        while len(parts) > 1:
            pairs, order = zip(parts[::2], parts[1::2], strict=True), list(range(2 * count))
            parts, count = [self._shuffled(count, *pair, order) for pair in pairs], 2 * count
        return parts[0]

    def _cut(self, vector: str, whole: int, start: int, count: int) -> str:
        return self._shuffled(whole, vector, "poison", list(range(start, start + count)))

    def _columns(self, rows: list[str]) -> list[str]:
        if len(rows) == 1:
            return [self._cut(rows[0], self._width, k, 1) for k in range(self._width)]
        return self._transposed(
            [self._joined(rows[k :: self._width], self._width) for k in range(self._width)]
        )

    def _rows(self, columns: list[str]) -> list[str]:
        lanes, width = self._layout.lanes, self._width
        if lanes == 1:
            return [self._joined(columns, 1)]
        mixed = self._transposed(columns)
        return [self._cut(mixed[k % width], lanes, k - k % width, width) for k in range(lanes)]

    def _transposed(self, vectors: list[str]) -> list[str]:
        """Transpose each 4 by 4 square of four vectors."""
        if len(vectors) == 1:
            return vectors
        lanes = self._layout.lanes

        def mixed(first: str, second: str, *pattern: int) -> str:
            squares = range(0, lanes, _TILE)
            order = [start + k % 4 + k // 4 * lanes for start in squares for k in pattern]
            return self._shuffled(lanes, first, second, order)

        halves = [
            (mixed(*vectors[:2], *pattern), mixed(*vectors[2:], *pattern))
            for pattern in ((0, 4, 1, 5), (2, 6, 3, 7))
        ]
        return [
            mixed(*pair, *pattern) for pair in halves for pattern in ((0, 1, 4, 5), (2, 3, 6, 7))
        ]
