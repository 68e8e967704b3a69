"""Which buffers hold something that may still be read, at each point of the program.

This is the textbook backward analysis, with whole buffers in place of registers. A set of buffers
is an integer with one bit for each.
"""

from collections import defaultdict
from typing import Any

from argusjax._backend.native import ir
from argusjax._backend.native.ir import Buffer, Node


class _Bits(dict[Buffer, int]):
    def __missing__(self, buffer: Buffer) -> int:
        self[buffer] = 1 << len(self)
        return self[buffer]


class Liveness:
    def __init__(self, program: ir.Block) -> None:
        self.bits = _Bits()
        # A buffer clashes with the buffers that are live while it is written.
        self.clashes: dict[Buffer, int] = defaultdict(int)
        # These buffers are live after each branch and while loop.
        self.after: dict[ir.Statement, int] = {}
        # These buffers are live on both sides of each declaration.
        self.across: dict[ir.Declare, int] = {}
        # These buffers are live at the start of each branch's second block.
        self.before_otherwise: dict[ir.Branch, int] = {}
        self._exposed: dict[ir.Statement, int] = {}
        self._before(program, 0, record=True)

    def _before(self, block: ir.Block, live: int, *, record: bool) -> int:
        """Return the buffers that are live before a block, given those that are live after it."""
        bits = self.bits
        for each in reversed(block):
            if isinstance(each, Node):
                if each.op == "load":
                    live |= bits[each.buffer]
                elif each.op == "store" and each.buffer.in_register:
                    live &= ~bits[each.buffer]
                elif each.op == "store" and record:
                    self.clashes[each.buffer] |= live
            elif isinstance(each, ir.Copy):
                if record:
                    self.clashes[each.buffer] |= live & ~bits[each.source]
                live = live & ~bits[each.buffer] | bits[each.source]
            elif isinstance(each, ir.Transfer) and not each.inward:
                live |= bits[each.buffer]
            elif isinstance(each, ir.Declare | ir.Transfer):
                if record and isinstance(each, ir.Transfer):
                    self.clashes[each.buffer] |= live
                live &= ~bits[each.buffer]
                if record and isinstance(each, ir.Declare):
                    self.across[each] = live
            elif isinstance(each, ir.Branch):
                otherwise = self._before(each.otherwise, live, record=record)
                if record:
                    self.after[each], self.before_otherwise[each] = live, otherwise
                live = self._before(each.then, live, record=record) | otherwise
            elif isinstance(each, ir.Loop | ir.While):
                live = self._before_loop(each, live, record=record)
        return live

    def _before_loop(self, loop: ir.Loop | ir.While, after: int, *, record: bool) -> int:
        block = [each for block in ir.blocks_of(loop) for each in block]
        if loop not in self._exposed:
            self._exposed[loop] = self._before(block, 0, record=False)
        live = after | self._exposed[loop]
        if not record:
            return live
        if isinstance(loop, ir.While):
            self.after[loop] = after
            self._before(loop.test, after | self._before(loop.body, live, record=True), record=True)
        elif loop.parallel:
            self._record_parallel(loop, after)
        else:
            self._before(block, live, record=True)
        return live

    def _record_parallel(self, loop: ir.Loop, after: int) -> None:
        """A result may overwrite an operand that each iteration reads only where it writes."""
        reads: dict[Buffer, set[Any]] = defaultdict(set)
        writes: dict[Buffer, set[Any]] = defaultdict(set)
        for each in ir.walk(loop.body):
            if isinstance(each, Node) and each.buffer and each.buffer.in_scratch:
                (reads if each.op == "load" else writes)[each.buffer].add((each.offset, each.index))
        for buffer, places in writes.items():
            others = (self.bits[other] for other, read in reads.items() if not read <= places)
            self.clashes[buffer] |= after | sum(others)
