"""Writing loads, stores and transfers, and the addresses that they take."""

from collections.abc import Callable

import numpy as np

from argusjax._backend.native import ir
from argusjax._backend.native.instructions import Instructions, literal
from argusjax._backend.native.ir import BOOL, INDEX, Buffer, Node
from argusjax._backend.native.layout import (
    ALIGNMENT,
    Layout,
    scalar_type,
    stored_size,
    transfer_name,
)
from argusjax._backend.native.passes.divergence import index_terms


def _scattered_indices(program: ir.Block) -> dict[Node, dict[bool, list[str]]]:
    """Find the varying terms of indices, and whether the buffers that they index vary."""
    found: dict[Node, dict[bool, list[str]]] = {}
    for each in ir.walk(program):
        if isinstance(each, Node) and each.is_scattered:
            found.setdefault(index_terms(each.args[-1])[0], {})[each.buffer.varying] = []
    return found


class Accesses(Instructions):
    def __init__(
        self, program: ir.Block, masked: set[Node], layout: Layout, operand: Callable[[int], str]
    ) -> None:
        super().__init__(layout)
        self.transfers: set[tuple[bool, np.dtype, int]] = set()
        self._masked, self._operand = masked, operand
        self._mask: str | None = None
        # A loop counts in the bytes of a scratch element, so most addresses need no product.
        self._progress: dict[Node, str] = {}
        self._stride = 4 * layout.side_by_side
        # Without instructions that gather, each lane's index is moved to a scalar only once.
        self._lanes_of = {} if layout.gathers else _scattered_indices(program)

    def _bytes(self, buffer: Buffer) -> int:
        """An odd number of cache lines spreads a loop's arrays over all of the cache's sets."""
        lines = -(-buffer.size * self._spacing(buffer) // ALIGNMENT)
        return (lines | self._layout.staggers) * ALIGNMENT

    def _spacing(self, buffer: Buffer) -> int:
        """Return the bytes from one element of a buffer to the next."""
        per_world = buffer.in_scratch and (buffer.varying or self._layout.lanes == 1)
        return stored_size(buffer.dtype) * (self._layout.side_by_side if per_world else 1)

    def _base(self, buffer: Buffer) -> str:
        if buffer.in_scratch:
            return f"%scratch{stored_size(buffer.dtype)}"
        if buffer.operand is not None:
            return self._reused(self._operand(buffer.operand))
        if buffer not in self._names:
            if buffer.data is None:
                self._names[buffer] = self._variable(self._type(buffer.dtype, buffer.varying))
            else:
                name = self._names[buffer] = f"@{self._new_name()}"
                element = scalar_type(buffer.dtype)
                items = ", ".join(f"{element} {literal(value)}" for value in buffer.data)
                table = f"[{buffer.size} x {element}] [{items}]"
                self.globals[name] = f"{name} = private {self._layout.space} constant {table}"
        return self._names[buffer]

    def _address(self, access: Node) -> list[str]:
        """Return the typed pointer of an access. A gather has a vector of them, or one a lane."""
        buffer, index, pointer = access.buffer, access.index, self._layout.pointer
        base, spacing = self._base(buffer), self._spacing(buffer)
        if buffer.in_register:
            return [f"ptr {base}"]
        own: Node | None = None
        shared: list[Node] = []
        if index is not None and index.varying:
            own, shared = (index, []) if self._layout.gathers else index_terms(index)
        elif index is not None:
            shared = [index]
        for term in shared:
            size, steps = self._scaled(term, spacing)
            base = self._reused(f"getelementptr [{size} x i8], {pointer} {base}, {steps}")
        offset, element = buffer.start + access.offset * spacing, scalar_type(buffer.dtype)

        def moved(base: str) -> str:
            step = f"getelementptr i8, {pointer} {base}, i32 {offset}"
            return self._reused(step) if offset else base

        if own is None:
            return [f"{pointer} {moved(base)}"]
        if self._layout.gathers:
            steps = f"{self._type(INDEX, True)} {self._in_elements(own, buffer.varying)}"
            each = self._reused(f"getelementptr {element}, ptr {moved(base)}, {steps}")
            return [f"{self._vector('ptr')} {each}"]
        places = self._lanes_of[own][buffer.varying]
        starts = (self._reused(f"getelementptr {element}, ptr {base}, i64 {a}") for a in places)
        return [f"ptr {moved(start)}" for start in starts]

    def _in_elements(self, index: Node, interleaved: bool) -> str:
        """Return each lane's place in a buffer, which may interleave the lanes."""
        steps, indices, lanes = self._use(index, True), self._type(INDEX, True), self._layout.lanes
        if not interleaved:
            return steps
        own = ", ".join(f"i32 {lane}" for lane in range(lanes))
        steps = self._reused(f"mul {indices} {steps}, splat (i32 {lanes})")
        return self._reused(f"add {indices} {steps}, <{own}>")

    def _scalars(self, places: str) -> list[str]:
        indices, lanes = self._type(INDEX, True), range(self._layout.lanes)
        words = (self._value(f"extractelement {indices} {places}, i32 {lane}") for lane in lanes)
        return [self._value(f"sext i32 {word} to i64") for word in words]

    def _scaled(self, index: Node, spacing: int) -> tuple[int, str]:
        """Return a size and a typed count whose product is the index's offset in bytes."""
        if index.op == "mul" and index.args[1].op == "constant" and index.args[1].value > 0:
            return self._scaled(index.args[0], spacing * int(index.args[1].value))
        if index in self._progress and not spacing % self._stride:
            return spacing // self._stride, f"i64 {self._progress[index]}"
        return spacing, f"i32 {self._use(index, False)}"

    def _loaded(self, load: Node) -> str:
        """Return a load's value. In a waterfall, a varying load may find a scalar."""
        value = self._load(load)
        if load.varying and not load.buffer.varying and not load.is_scattered:
            self._names[scalar := Node("load", (), load.dtype)] = value
            return self._use(scalar, True)
        return value

    def _load(self, access: Node) -> str:
        buffer, (address, *others) = access.buffer, self._address(access)
        scattered = access.is_scattered
        type_ = self._type(buffer.dtype, buffer.varying or scattered)
        if others:
            value, element = "poison", scalar_type(buffer.dtype)
            for lane, own in enumerate([address, *others]):
                loaded = f"{element} {self._value(f'load {element}, {own}')}"
                value = self._value(f"insertelement {type_} {value}, {loaded}, i32 {lane}")
            return value
        if scattered:
            name = f"@llvm.masked.gather.{self._suffix(buffer.dtype, True)}.v{self._layout.lanes}p0"
            rest = self._for_all_lanes(address)
            return self._value(self._call(name, type_, *rest, (type_, "poison")))
        fixed = ", !invariant.load !{}" if not (buffer.in_scratch or buffer.in_register) else ""
        if type_ == "i1" and not buffer.in_register:
            return self._value(f"icmp ne i32 {self._value(f'load i32, {address}{fixed}')}, 0")
        return self._value(f"load {type_}, {address}{fixed}")

    def _store(self, access: Node) -> None:
        buffer, (address, *others) = access.buffer, self._address(access)
        type_ = self._type(buffer.dtype, buffer.varying)
        value = self._use(access.args[0], buffer.varying)
        if access in self._masked:
            assert self._mask is not None
            flags, old = self._flags(self._mask, True), self._load(access)
            value = self._value(f"select {flags}, {type_} {value}, {type_} {old}")
        if others:
            for lane, own in enumerate([address, *others]):
                part = self._value(f"extractelement {type_} {value}, i32 {lane}")
                self.lines.append(f"store {scalar_type(buffer.dtype)} {part}, {own}")
            return
        if access.is_scattered:
            name = (
                f"@llvm.masked.scatter.{self._suffix(buffer.dtype, True)}.v{self._layout.lanes}p0"
            )
            self.lines.append(
                self._call(name, "void", (type_, value), *self._for_all_lanes(address))
            )
            return
        if type_ == "i1" and not buffer.in_register:
            type_, value = "i32", self._value(f"sext i1 {value} to i32")
        # LLVM turns a blend with the old value into a masked store, unless that is volatile.
        blends = access in self._masked or access.args[0].op == "select"
        avoids = blends and buffer.in_scratch and buffer.varying and not self._layout.masks_stores
        self.lines.append(f"store {'volatile ' * avoids}{type_} {value}, {address}")

    def _for_all_lanes(self, addresses: str) -> list[tuple[str, str]]:
        """Return the addresses, alignment and mask of a gather or scatter."""
        type_, name = addresses.rsplit(" ", 1)
        return [(type_, name), ("i32", "4"), (self._vector("i1"), "splat (i1 true)")]

    def _transfer(self, transfer: ir.Transfer) -> None:
        buffer, pointer = transfer.buffer, self._layout.pointer
        dtype = BOOL if buffer.dtype == BOOL else np.dtype(f"i{buffer.dtype.itemsize}")
        self.transfers.add(kind := (transfer.inward, dtype, buffer.size))
        rows = self._value(self._operand(transfer.operand))
        block = self._address(Node("load", (), buffer.dtype, buffer=buffer))[0]
        arguments = f"{pointer} {rows}, {block}, i64 %world, i64 %last"
        self.lines.append(f"call void {transfer_name(*kind)}({arguments})")
