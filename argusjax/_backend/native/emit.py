"""Writing the intermediate form as the body of an LLVM function.

In scratch memory the same element of several worlds lies side by side: the lanes of a vector on a
CPU, and the threads of a warp on a GPU. A varying boolean is a word of all ones or all zeros, as
the vector compare instructions give it.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from argusjax._backend.native import ir, prefetch
from argusjax._backend.native.ir import BOOL, INDEX, Buffer, Node
from argusjax._backend.native.lower import UnsupportedError
from argusjax._backend.native.operations import COMPARISONS, OPERATIONS
from argusjax._backend.native.passes.scratch import plan_scratch

ALIGNMENT = 64  # Scratch memory starts at a multiple of this many bytes.


@dataclass(frozen=True)
class Layout:
    lanes: int  # A vector holds this many worlds.
    side_by_side: int  # The group that interleaves its scratch memory has this many worlds.
    space: str = ""  # All arrays are in this LLVM address space.
    staggers: bool = False  # Buffers are padded so as not to compete for the same cache sets.
    masks_stores: bool = False  # The processor has a masked store that is faster than blending.
    gathers: bool = False  # It has instructions that gather and scatter.
    prefetches: bool = False  # The loops prefetch the next group of worlds.

    @property
    def pointer(self) -> str:
        return f"ptr {self.space}".strip()


def stored_size(dtype: np.dtype) -> int:
    return max(dtype.itemsize, 4)


def scalar_type(dtype: np.dtype) -> str:
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return f"i{8 * stored_size(dtype)}"


def transfer_name(inward: bool, dtype: np.dtype, length: int) -> str:
    return f"@{'fetch' if inward else 'deliver'}_{dtype}_{length}"


def _literal(value: np.generic) -> str:
    if value.dtype.kind == "f":
        return f"0x{struct.unpack('Q', struct.pack('d', float(value)))[0]:016X}"
    return str(-int(value) if value.dtype == BOOL else int(value))


def _parts(index: Node) -> tuple[Node, list[Node]]:
    """Split an index that varies into the term that does, and terms that all lanes share."""
    if index.op != "add" or all(arg.varying for arg in index.args):
        return index, []
    shared, own = sorted(index.args, key=lambda arg: arg.varying)
    own, others = _parts(own)
    return own, [*others, shared]


def _scattered_indices(program: ir.Block) -> dict[Node, dict[bool, list[str]]]:
    """Find the varying terms of indices, and whether the buffers that they index vary."""
    found: dict[Node, dict[bool, list[str]]] = {}
    for each in ir.walk(program):
        if isinstance(each, Node) and each.buffer and each.index and each.index.varying:
            found.setdefault(_parts(each.index)[0], {})[each.buffer.varying] = []
    return found


class Emitter:
    """A writer of the LLVM instructions that step one group of worlds.

    The code expects `%scratch4` and `%scratch8`, the group's scratch memory for 4-byte and 8-byte
    elements. It also expects `%world`, the group's first world, `%last`, the batch's last world,
    and the functions of `transfers`. `operand(number)` gives the instruction that finds an operand.
    """

    def __init__(
        self, program: ir.Block, masked: set[Node], layout: Layout, operand: Callable[[int], str]
    ) -> None:
        self.globals: dict[str, str] = {}  # The module's tables and declarations are kept by name.
        self.variables: list[str] = []  # The allocas belong in the function's first basic block.
        self.lines: list[str] = []
        self.transfers: set[tuple[bool, np.dtype, int]] = set()
        self._layout, self._masked, self._operand = layout, masked, operand
        self._names: dict[Node | Buffer, str] = {}
        # A basic block reuses the addresses that it has computed.
        self._nearby: dict[str, str] = {}
        self._mask: str | None = None
        # A loop counts in the bytes of a scratch element, so most addresses need no product.
        self._progress: dict[Node, str] = {}
        self._stride = 4 * layout.side_by_side
        self._count = 0
        # Without such instructions, each lane's index is moved to a scalar once, for all accesses.
        self._lanes_of = {} if layout.gathers else _scattered_indices(program)
        self.scratch = plan_scratch(program, self._bytes)
        if self.scratch >= 2**31:  # Offsets are 32 bits wide.
            raise UnsupportedError(f"a step that needs {self.scratch / 2**30:.0f} GiB of scratch")
        self._block(program)

    def _bytes(self, buffer: Buffer) -> int:
        """An odd number of cache lines spreads a loop's arrays over all of the cache's sets."""
        lines = -(-buffer.size * self._spacing(buffer) // ALIGNMENT)
        return (lines | self._layout.staggers) * ALIGNMENT

    def _spacing(self, buffer: Buffer) -> int:
        """Return the bytes from one element of a buffer to the next."""
        per_world = buffer.in_scratch and (buffer.varying or self._layout.lanes == 1)
        return stored_size(buffer.dtype) * (self._layout.side_by_side if per_world else 1)

    def _type(self, dtype: np.dtype, varying: bool) -> str:
        if varying:
            return self._vector(scalar_type(dtype))
        return "i1" if dtype == BOOL else scalar_type(dtype)

    def _vector(self, element: str) -> str:
        return f"<{self._layout.lanes} x {element}>"

    def _new_name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def _value(self, instruction: str) -> str:
        name = f"%{self._new_name()}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def _reused(self, instruction: str) -> str:
        if instruction not in self._nearby:
            self._nearby[instruction] = self._value(instruction)
        return self._nearby[instruction]

    def _label(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self._nearby.clear()

    def _fall_into(self, label: str) -> None:
        self.lines.append(f"br label %{label}")
        self._label(label)

    def _variable(self, type_: str) -> str:
        name = f"%{self._new_name()}"
        self.variables.append(f"{name} = alloca {type_}")
        return name

    def _call(self, name: str, result: str, *arguments: tuple[str, str]) -> str:
        types = ", ".join(type_ for type_, _ in arguments)
        self.globals[name] = f"declare {result} {name}({types})"
        return f"call {result} {name}({', '.join(map(' '.join, arguments))})"

    def _suffix(self, dtype: np.dtype, varying: bool) -> str:
        """Return the suffix that encodes the type in an intrinsic's name."""
        own = f"f{8 * dtype.itemsize}" if dtype.kind == "f" else scalar_type(dtype)
        return (
            f"v{self._layout.lanes}{own}"
            if varying
            else self._type(BOOL, False)
            if dtype == BOOL
            else own
        )

    def _use(self, node: Node, varying: bool) -> str:
        """Return a node's value, repeated in every lane if `varying` asks for a vector."""
        if node.op == "constant":
            text = _literal(node.value)
            return f"splat ({scalar_type(node.dtype)} {text})" if varying else text
        name = self._names[node]
        if node.varying or not varying:
            return name
        if node.dtype == BOOL:
            name = self._reused(f"sext i1 {name} to i32")
        vector, element = self._type(node.dtype, True), scalar_type(node.dtype)
        first = self._reused(f"insertelement {vector} poison, {element} {name}, i32 0")
        zeros = f"{self._vector('i32')} zeroinitializer"
        return self._reused(f"shufflevector {vector} {first}, {vector} poison, {zeros}")

    def _flags(self, condition: str, varying: bool) -> str:
        """Return a boolean as the typed `i1` operand that LLVM's `select` takes."""
        if not varying:
            return f"i1 {condition}"
        flags = self._reused(f"icmp slt {self._vector('i32')} {condition}, zeroinitializer")
        return f"{self._vector('i1')} {flags}"

    def _block(self, block: ir.Block) -> None:
        for each in block:
            if isinstance(each, Node):
                if each.op == "store":
                    self._store(each)
                else:
                    self._names[each] = self._load(each) if each.op == "load" else self._op(each)
                    for interleaved, places in self._lanes_of.get(each, {}).items():
                        places[:] = self._scalars(self._in_elements(each, interleaved))
            elif isinstance(each, ir.Loop):
                self._loop(each, 0)
            elif isinstance(each, ir.While):
                self._while(each)
            elif isinstance(each, ir.Branch):
                self._branch(each)
            elif isinstance(each, ir.Transfer):
                self._transfer(each)
            elif each.buffer.in_register:
                # A masked store reads the old value, which LLVM must not take as undefined.
                type_ = self._type(each.buffer.dtype, each.buffer.varying)
                self.lines.append(f"store {type_} zeroinitializer, ptr {self._base(each.buffer)}")

    # Arithmetic.

    def _op(self, node: Node) -> str:
        varying, source = node.varying, node.args[-1].dtype
        args, type_ = [self._use(arg, varying) for arg in node.args], self._type(source, varying)
        if node.op == "select":
            flags = self._flags(args[0], varying)
            return self._value(f"select {flags}, {type_} {args[1]}, {type_} {args[2]}")
        if node.op == "convert":
            return self._convert(args[0], source, node.dtype, varying)
        instruction = OPERATIONS[node.op][{"f": 1, "i": 2}.get(source.kind, 3)]
        assert isinstance(instruction, str) and instruction, (node.op, source)
        if instruction[0] == "@":
            name = f"@llvm.{instruction[1:]}.{self._suffix(source, varying)}"
            return self._value(self._call(name, type_, *((type_, arg) for arg in args)))
        result = self._value(f"{instruction} {type_} {', '.join(args)}")
        if varying and node.op in COMPARISONS:
            return self._value(f"sext {self._vector('i1')} {result} to {self._vector('i32')}")
        return result

    def _convert(self, value: str, source: np.dtype, target: np.dtype, varying: bool) -> str:
        old, new = self._type(source, varying), self._type(target, varying)
        if source == BOOL:
            one = self._use(Node("constant", (), target, target.type(1)), varying)
            flags = self._flags(value, varying)
            return self._value(f"select {flags}, {new} {one}, {new} zeroinitializer")
        if old == new:
            return value
        kinds, widens = source.kind + target.kind, target.itemsize > source.itemsize
        between = {"fi": "fptosi", "fu": "fptoui", "if": "sitofp", "uf": "uitofp"}
        resized = {"f": ("fptrunc", "fpext"), "i": ("trunc", "sext"), "u": ("trunc", "zext")}
        return self._value(
            f"{between.get(kinds) or resized[source.kind][widens]} {old} {value} to {new}"
        )

    # Memory.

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
                items = ", ".join(f"{element} {_literal(value)}" for value in buffer.data)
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
            own, shared = (index, []) if self._layout.gathers else _parts(index)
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
        return [self._value(f"zext i32 {word} to i64") for word in words]

    def _scaled(self, index: Node, spacing: int) -> tuple[int, str]:
        """Return a size and a typed count whose product is the index's offset in bytes."""
        if index.op == "mul" and index.args[1].op == "constant" and index.args[1].value > 0:
            return self._scaled(index.args[0], spacing * int(index.args[1].value))
        if index in self._progress and not spacing % self._stride:
            return spacing // self._stride, f"i64 {self._progress[index]}"
        return spacing, f"i32 {self._use(index, False)}"

    def _load(self, access: Node) -> str:
        buffer, (address, *others) = access.buffer, self._address(access)
        scattered = access.index is not None and access.index.varying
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
        if access.index is not None and access.index.varying:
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

    # Control flow.

    def _loop(self, loop: ir.Loop, axis: int) -> None:
        if axis == len(loop.shape):
            if self._layout.prefetches:
                self.lines += [prefetch.NEXT_CHUNK] * prefetch.chunks_in(loop)
            return self._block(loop.body)
        name = self._new_name()
        self._fall_into(f"{name}.before")
        self._fall_into(f"{name}.body")
        counter, stride = loop.counters[axis], self._stride
        done = self._value(f"phi i64 [0, %{name}.before], [%{name}.next, %{name}.end]")
        turns = self._value(f"udiv exact i64 {done}, {stride}")
        self._progress[counter], self._names[counter] = (
            done,
            self._value(f"trunc i64 {turns} to i32"),
        )
        self._loop(loop, axis + 1)
        self._fall_into(f"{name}.end")
        self.lines.append(f"%{name}.next = add nuw nsw i64 {done}, {stride}")
        more = self._value(f"icmp ne i64 %{name}.next, {loop.shape[axis] * stride}")
        self.lines.append(f"br i1 {more}, label %{name}.body, label %{name}.after")
        return self._label(f"{name}.after")

    def _narrow(self, condition: str, *, holds: bool = True) -> str:
        """Mask off the lanes whose condition is not `holds`, and return whether any are left."""
        words, lanes = self._type(BOOL, True), self._layout.lanes
        if not holds:
            condition = self._value(f"xor {words} {condition}, splat (i32 -1)")
        if self._mask is not None:
            condition = self._value(f"and {words} {condition}, {self._mask}")
        self._mask = condition
        bits = self._value(f"bitcast {self._flags(condition, True)} to i{lanes}")
        return self._value(f"icmp ne i{lanes} {bits}, 0")

    def _while(self, loop: ir.While) -> None:
        name, outer, words = self._new_name(), self._mask, self._type(BOOL, True)
        if varying := loop.condition.varying:
            active = self._variable(words)
            self.lines.append(f"store {words} {outer or 'splat (i32 -1)'}, ptr {active}")
        self._fall_into(f"{name}.test")
        if varying:
            self._mask = self._value(f"load {words}, ptr {active}")
        self._block(loop.test)
        again = self._use(loop.condition, varying)
        if varying:
            again = self._narrow(again)
            self.lines.append(f"store {words} {self._mask}, ptr {active}")
        self.lines.append(f"br i1 {again}, label %{name}.body, label %{name}.after")
        self._label(f"{name}.body")
        self._block(loop.body)
        self.lines.append(f"br label %{name}.test")
        self._label(f"{name}.after")
        self._mask = outer

    def _branch(self, branch: ir.Branch) -> None:
        outer, condition = self._mask, self._use(branch.condition, branch.condition.varying)
        if branch.condition.varying:
            for holds, block in ((True, branch.then), (False, branch.otherwise)):
                if block:
                    self._either(self._narrow(condition, holds=holds), block, [])
                    self._mask = outer
        else:
            self._either(condition, branch.then, branch.otherwise)

    def _either(self, condition: str, then: ir.Block, otherwise: ir.Block) -> None:
        name = self._new_name()
        self.lines.append(f"br i1 {condition}, label %{name}.then, label %{name}.otherwise")
        for label, block in (("then", then), ("otherwise", otherwise)):
            self._label(f"{name}.{label}")
            self._block(block)
            self.lines.append(f"br label %{name}.after")
        self._label(f"{name}.after")
