"""Writing the intermediate form as the body of an LLVM function, with its control flow."""

from collections.abc import Callable

from argusjax._backend.native import ir, prefetch
from argusjax._backend.native.accesses import Accesses
from argusjax._backend.native.ir import BOOL, INDEX, Node
from argusjax._backend.native.layout import Layout
from argusjax._backend.native.lower import UnsupportedError
from argusjax._backend.native.passes.scratch import plan_scratch


class Emitter(Accesses):
    """A writer of the LLVM instructions that step one group of worlds.

    The code expects `%scratch4` and `%scratch8`, the group's scratch memory for 4-byte and 8-byte
    elements. It also expects `%world`, the group's first world, `%last`, the batch's last world,
    and the functions of `transfers`. `operand(number)` gives the instruction that finds an operand.
    """

    def __init__(
        self, program: ir.Block, masked: set[Node], layout: Layout, operand: Callable[[int], str]
    ) -> None:
        super().__init__(program, masked, layout, operand)
        self.scratch = plan_scratch(program, self._bytes)
        if self.scratch >= 2**31:  # Offsets are 32 bits wide.
            raise UnsupportedError(f"a step that needs {self.scratch / 2**30:.0f} GiB of scratch")
        self._block(program)

    def _block(self, block: ir.Block) -> None:
        for each in block:
            if isinstance(each, Node):
                if each.op == "store":
                    self._store(each)
                else:
                    self._names[each] = self._loaded(each) if each.op == "load" else self._op(each)
                    for interleaved, places in self._lanes_of.get(each, {}).items():
                        places[:] = self._scalars(self._in_elements(each, interleaved))
            elif isinstance(each, ir.Loop):
                self._loop(each, 0)
            elif isinstance(each, ir.While):
                self._while(each)
            elif isinstance(each, ir.Branch):
                self._branch(each)
            elif isinstance(each, ir.Waterfall):
                self._waterfall(each)
            elif isinstance(each, ir.Transfer):
                self._transfer(each)
            elif each.buffer.in_register:
                # A masked store reads the old value, which LLVM must not take as undefined.
                type_ = self._type(each.buffer.dtype, each.buffer.varying)
                self.lines.append(f"store {type_} zeroinitializer, ptr {self._base(each.buffer)}")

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

    def _waterfall(self, waterfall: ir.Waterfall) -> None:
        """A round's loads go to every lane that is not done, so none is left with garbage."""
        name, outer, lanes = self._new_name(), self._mask, self._layout.lanes
        bits, flags, words = f"i{lanes}", self._vector("i1"), self._type(INDEX, True)
        index, table = self._use(waterfall.index, True), self._variable(words)
        self.lines.append(f"store {words} {index}, ptr {table}")
        active = self._value(f"bitcast {self._flags(outer, True)} to {bits}") if outer else "-1"
        loads = [each for each in waterfall.body if isinstance(each, Node)]
        types = [self._type(load.dtype, True) for load in loads]
        totals = list(map(self._variable, types))
        self.lines += [f"store {a} poison, ptr {b}" for a, b in zip(types, totals, strict=True)]
        self._fall_into(f"{name}.before")
        self._fall_into(f"{name}.round")

        left = self._value(f"phi {bits} [{active}, %{name}.before], [%{name}.left, %{name}.end]")
        lane = self._value(self._call(f"@llvm.cttz.{bits}", bits, (bits, left), ("i1", "true")))
        place = self._value(f"getelementptr i32, ptr {table}, {bits} {lane}")
        self._names[waterfall.chosen] = self._value(f"load i32, ptr {place}")
        same = self._value(f"icmp eq {words} {index}, {self._use(waterfall.chosen, True)}")
        same = self._value(f"bitcast {flags} {same} to {bits}")
        served = self._value(f"and {bits} {same}, {left}")
        done = self._value(f"xor {bits} {left}, {active}")
        own, done = (self._value(f"bitcast {bits} {a} to {flags}") for a in (served, done))
        if not loads:
            self._mask = self._value(f"sext {flags} {own} to {words}")
            self._block(waterfall.body)
        for load, type_, total in zip(loads, types, totals, strict=True):
            old, new = self._value(f"load {type_}, ptr {total}"), self._loaded(load)
            self._names[load] = self._value(f"select {flags} {done}, {type_} {old}, {type_} {new}")
            self.lines.append(f"store {type_} {self._names[load]}, ptr {total}")

        self._fall_into(f"{name}.end")
        self.lines.append(f"%{name}.left = xor {bits} {left}, {served}")
        more = self._value(f"icmp ne {bits} %{name}.left, 0")
        self.lines.append(f"br i1 {more}, label %{name}.round, label %{name}.after")
        self._label(f"{name}.after")
        self._mask = outer
