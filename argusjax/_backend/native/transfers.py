"""The functions that move worlds between XLA's arrays and scratch memory.

XLA keeps each world's row of an array together, and the kernel keeps each element of several
worlds together, so a transfer transposes. It takes four elements of every row at a time, or eight
with 16 lanes. Lanes beyond the last world repeat that world, and so need no mask.
"""

import itertools
from collections.abc import Callable

import numpy as np

from argusjax._backend.native.ir import BOOL
from argusjax._backend.native.layout import Layout, scalar_type, stored_size, transfer_name

_TILE = 4
_WRITTEN_OUT = 2  # Up to this many tiles are moved without a loop.


def transfer_functions(layout: Layout, used: set[tuple[bool, np.dtype, int]]) -> str:
    """Return a function that moves a group of worlds, for each direction, type and row length."""
    texts = {_Function(layout, *each).for_a_full_group() for each in used}
    if layout.lanes > 1:
        texts |= {_Function(layout, *each[:2], 0).for_the_last_group() for each in used}
    return "\n".join(sorted(texts))


class _Function:
    def __init__(self, layout: Layout, inward: bool, dtype: np.dtype, length: int) -> None:
        self._layout, self._inward, self._dtype, self._length = layout, inward, dtype, length
        self._lines: list[str] = []
        self._names = (f"%v{k}" for k in itertools.count())

    def for_a_full_group(self) -> str:
        lanes, length = self._layout.lanes, self._length
        if lanes > 1:
            spare = self._new("sub i64 %last, %world")
            full = self._new(f"icmp uge i64 {spare}, {lanes - 1}")
            name = transfer_name(self._inward, self._dtype, 0)
            self._lines.append(
                f"""br i1 {full}, label %full, label %partial
                partial:
                call void {name}(ptr %rows, ptr %group, i64 %world, i64 %last, i64 {length})
                ret void
                full:"""
            )
        first = self._element("%rows", self._new(f"mul i64 %world, {length}"))
        rows = [self._element(first, lane * length) for lane in range(lanes)]
        widths = (2 * _TILE, _TILE, 1) if lanes == 4 * _TILE else (_TILE, 1)
        width = next(each for each in widths if each <= max(length, 1))

        whole = length - length % width
        if whole > _WRITTEN_OUT * _TILE:
            self._loop(whole, width, lambda at: self._tile(rows, at, width))
        else:
            for at in range(0, whole, width):
                self._tile(rows, at, width)
        if whole < length:
            # The last tile may overlap the one before it.
            width = min(each for each in widths if each >= length - whole)
            self._tile(rows, length - width, width)
        return self._defined("")

    def for_the_last_group(self) -> str:
        rows = []
        for lane in range(self._layout.lanes):
            world = self._new(f"add i64 %world, {lane}")
            exists = self._new(f"icmp ule i64 {world}, %last")
            world = self._new(f"select i1 {exists}, i64 {world}, i64 %last")
            rows.append(self._element("%rows", self._new(f"mul i64 {world}, %length")))
        self._loop("%length", 1, lambda at: self._tile(rows, at, 1))
        return self._defined(", i64 %length")

    def _defined(self, further: str) -> str:
        name, pointer = transfer_name(self._inward, self._dtype, self._length), self._layout.pointer
        parameters = f"{pointer} %rows, {pointer} %group, i64 %world, i64 %last{further}"
        return "\n".join(
            [f"define private void {name}({parameters}) #0 {{", *self._lines, "ret void", "}"]
        )

    def _loop(self, stop: str | int, step: int, body: Callable[[str], None]) -> None:
        self._lines.append("br label %before\nbefore:\nbr label %again\nagain:")
        body(at := self._new("phi i64 [0, %before], [%next, %again]"))
        self._lines.append(f"%next = add i64 {at}, {step}")
        more = self._new(f"icmp ult i64 %next, {stop}")
        self._lines.append(f"br i1 {more}, label %again, label %after\nafter:")

    def _new(self, instruction: str) -> str:
        self._lines.append(f"{(name := next(self._names))} = {instruction}")
        return name

    def _type(self, count: int, element: str | None = None) -> str:
        return f"<{count} x {element or scalar_type(self._dtype)}>"

    def _element(self, row: str, at: str | int, size: int | None = None) -> str:
        step, pointer = f"[{size or self._dtype.itemsize} x i8]", self._layout.pointer
        return self._new(f"getelementptr {step}, {pointer} {row}, i64 {at}")

    def _tile(self, rows: list[str], at: str | int, width: int) -> None:
        """Move `width` elements of each row, from element `at` on."""
        pointer, vector = self._layout.pointer, self._type(self._layout.lanes)
        spacing = stored_size(self._dtype) * self._layout.side_by_side
        first = self._element("%group", at, spacing)
        columns = [f"{pointer} {self._element(first, k, spacing)}" for k in range(width)]
        rows = [f"{pointer} {self._element(row, at)}, align {self._dtype.itemsize}" for row in rows]
        if self._inward:
            values = self._columns([self._load_row(row, width) for row in rows], width)
            for value, column in zip(values, columns, strict=True):
                self._lines.append(f"store {vector} {value}, {column}")
        else:
            values = self._rows([self._new(f"load {vector}, {column}") for column in columns])
            for value, row in zip(values, rows, strict=True):
                self._store_row(value, row, width)

    def _load_row(self, row: str, width: int) -> str:
        words, bytes_ = self._type(width), self._type(width, "i8")
        if self._dtype != BOOL:
            return self._new(f"load {words}, {row}")
        flags = self._new(f"icmp ne {bytes_} {self._new(f'load {bytes_}, {row}')}, zeroinitializer")
        return self._new(f"sext {self._type(width, 'i1')} {flags} to {words}")

    def _store_row(self, value: str, row: str, width: int) -> None:
        type_ = self._type(width)
        if self._dtype == BOOL:
            ones = self._new(f"and {type_} {value}, splat (i32 1)")
            value = self._new(f"trunc {type_} {ones} to {self._type(width, 'i8')}")
            type_ = self._type(width, "i8")
        self._lines.append(f"store {type_} {value}, {row}")

    def _shuffled(self, count: int, first: str, second: str, order: list[int]) -> str:
        type_, picks = self._type(count), ", ".join(f"i32 {k}" for k in order)
        mask = f"{self._type(len(order), 'i32')} <{picks}>"
        return self._new(f"shufflevector {type_} {first}, {type_} {second}, {mask}")

    def _joined(self, parts: list[str], count: int) -> str:
        """Concatenate vectors of `count` elements. Their number must be a power of two."""
        while len(parts) > 1:
            pairs, order = zip(parts[::2], parts[1::2], strict=True), list(range(2 * count))
            parts, count = [self._shuffled(count, *pair, order) for pair in pairs], 2 * count
        return parts[0]

    def _cut(self, vector: str, whole: int, start: int, count: int) -> str:
        return self._shuffled(whole, vector, "poison", list(range(start, start + count)))

    def _columns(self, rows: list[str], width: int) -> list[str]:
        if len(rows) == 1:
            return [self._cut(rows[0], width, k, 1) for k in range(width)]
        if width <= _TILE:
            return self._transposed([self._joined(rows[k::width], width) for k in range(width)])
        # Each half of the rows is transposed in squares, and those are then sorted into columns.
        low, high = (
            self._transposed([self._joined(half[k::_TILE], width) for k in range(_TILE)])
            for half in (rows[:width], rows[width:])
        )
        sorts = (0, 2, 4, 6), (1, 3, 5, 7)
        return [self._squares(*pair, own) for own in sorts for pair in zip(low, high, strict=True)]

    def _squares(self, first: str, second: str, squares: tuple[int, ...]) -> str:
        """Choose runs of four lanes from two vectors."""
        order = [_TILE * square + k for square in squares for k in range(_TILE)]
        return self._shuffled(self._layout.lanes, first, second, order)

    def _rows(self, columns: list[str]) -> list[str]:
        lanes, width = self._layout.lanes, len(columns)
        if lanes == 1:
            return [self._joined(columns, 1)]
        if width > _TILE:
            pairs, rows = list(zip(columns[:_TILE], columns[_TILE:], strict=True)), []
            for own in (0, 4, 1, 5), (2, 6, 3, 7):
                mixed = self._transposed([self._squares(*pair, own) for pair in pairs])
                rows += [self._cut(each, lanes, at, width) for at in (0, width) for each in mixed]
            return rows
        mixed = self._transposed(columns)
        return [self._cut(mixed[k % width], lanes, k - k % width, width) for k in range(lanes)]

    def _transposed(self, vectors: list[str]) -> list[str]:
        """Transpose each 4 by 4 square of four vectors."""
        if len(vectors) == 1:
            return vectors
        lanes = self._layout.lanes

        def mixed(pair: list[str], pattern: tuple[int, ...]) -> str:
            squares = range(0, lanes, _TILE)
            order = [start + k % 4 + k // 4 * lanes for start in squares for k in pattern]
            return self._shuffled(lanes, pair[0], pair[1], order)

        interleavings, halves = ((0, 4, 1, 5), (2, 6, 3, 7)), ((0, 1, 4, 5), (2, 3, 6, 7))
        pairs = [[mixed(vectors[:2], each), mixed(vectors[2:], each)] for each in interleavings]
        return [mixed(pair, half) for pair in pairs for half in halves]
