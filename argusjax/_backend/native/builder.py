"""Appending to a program, with constant folding, value numbering and loop fusion.

Array operations of one shape share a parallel loop. That loop stays *open*: later scalar code goes
in front of it, and later operations of its shape go into it, where they take their operands
straight from registers. The loop is closed and appended when other code needs what it stores.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias, cast

import numpy as np

from argusjax._backend.native import ir
from argusjax._backend.native.ir import BOOL, INDEX, Block, Buffer, Node
from argusjax._backend.native.operations import COMMUTATIVE, COMPARISONS, OPERATIONS
from argusjax._backend.native.ranges import Ranges

Operand: TypeAlias = Node | int | float
Address: TypeAlias = tuple[int, Node | None]


@dataclass(eq=False)
class _Scope:
    """A block under construction, with the values that it already has."""

    block: Block
    values: dict[Any, Node] = field(default_factory=dict)


@dataclass(eq=False)
class _OpenLoop:
    loop: ir.Loop
    scope: _Scope
    stores: list[Node] = field(default_factory=list)  # The stores go after all the loads.
    reads: set[Buffer] = field(default_factory=set)
    writes: dict[Buffer, None] = field(default_factory=dict)


class _NotYetStoredError(Exception):
    """An element needs what another iteration of its own loop stores."""


class Builder:
    def __init__(self) -> None:
        self.program: Block = []
        self.ranges = Ranges()
        self._scope = self._outer = _Scope(self.program)  # `_outer` is never an open loop's scope.
        self._open: dict[tuple[int, ...], _OpenLoop] = {}
        self._inside: _OpenLoop | None = None
        self._writers: dict[Buffer, list[_OpenLoop]] = defaultdict(list)
        self._declared: set[Buffer] = set()
        self._constants: dict[Any, Node] = {}
        self._tables: dict[Any, Buffer] = {}

    def constant(self, value: Any, dtype: np.dtype) -> Node:
        value = np.asarray(value).astype(dtype)
        if value.ndim:
            return Node("constant", (), dtype, value)
        key = dtype, value.tobytes()
        if key not in self._constants:
            self._constants[key] = Node("constant", (), dtype, value[()])
        return self._constants[key]

    def table(self, data: np.ndarray) -> Buffer:
        key = data.dtype, data.tobytes()
        return self._tables.setdefault(key, Buffer(data.size, data.dtype, data=data.ravel()))

    def op(self, name: str, *operands: Operand, dtype: np.dtype | None = None) -> Node:
        """A Python number among the operands takes the type of the last node."""
        # This runs for every instruction, so it avoids generators.
        like, constants, args = INDEX, 0, cast(tuple[Node, ...], operands)
        for each in operands:
            if isinstance(each, Node):
                like, constants = each.dtype, constants + (each.op == "constant")
            else:
                constants += 1
        if dtype is None:
            dtype = BOOL if name in COMPARISONS else like
        if constants:
            args = tuple([a if isinstance(a, Node) else self.constant(a, like) for a in operands])
            if constants == len(args):
                with np.errstate(all="ignore"):
                    return self.constant(OPERATIONS[name].fold(*(a.value for a in args)), dtype)
            if name in COMMUTATIVE and args[0].op == "constant":
                args = args[::-1]
            if simpler := _simplified(name, args):
                return simpler
        values, key = self._scope.values, (name, args, dtype)
        if key not in values:
            values[key] = self.append(Node(name, args, dtype))
        return values[key]

    def select(self, condition: Node, chosen: Operand, otherwise: Operand) -> Node:
        if chosen is otherwise and isinstance(chosen, Node):
            return chosen
        return self.op("select", condition, chosen, otherwise)

    def convert(self, value: Node, dtype: np.dtype) -> Node:
        return value if value.dtype == dtype else self.op("convert", value, dtype=dtype)

    def offset(self, address: Address, steps: Node | int, stride: int) -> Address:
        """Return the address that lies `steps` times `stride` elements further on."""
        offset, index = address
        if isinstance(steps, int):
            return offset + steps * stride, index
        if steps.op == "constant" and not steps.value.ndim:
            return offset + int(steps.value) * stride, index
        if not stride:
            return address
        steps = steps if stride == 1 else self.op("mul", steps, stride)
        return offset, steps if index is None else self.op("add", index, steps)

    def load(self, buffer: Buffer, address: Address) -> Node:
        """Load an element of a buffer that is not written again while this block runs."""
        offset, index = address
        if buffer.data is not None and (index is None or index.op == "constant"):
            return self.constant(buffer.data[offset + (index.value if index else 0)], buffer.dtype)
        values, key = self._scope.values, (buffer, offset, index)
        if key not in values:
            self._complete(buffer)
            if self._inside:
                self._inside.reads.add(buffer)
            values[key] = self.read(buffer, address)
        return values[key]

    def store(self, buffer: Buffer, address: Address, value: Node) -> None:
        """Give an element its final value."""
        self._scope.values[buffer, *address] = value
        if self._inside:
            self._inside.stores.append(_access("store", buffer, address, value))
            self.defer(buffer)
        else:
            self.declare(buffer)
            self.write(buffer, value, address)

    def variable(self, value: Node) -> Buffer:
        """Declare a mutable scalar with this initial value."""
        buffer = Buffer(1, value.dtype, in_register=True)
        self._declared.add(buffer)
        self.write(buffer, value)
        return buffer

    def read(self, buffer: Buffer, address: Address = (0, None)) -> Node:
        """Load the current value of an element that may be written again."""
        return self.append(_access("load", buffer, address))

    def write(self, buffer: Buffer, value: Node, address: Address = (0, None)) -> None:
        self.append(_access("store", buffer, address, value))

    def defer(self, buffer: Buffer) -> None:
        """Note that a buffer is not complete until the present parallel loop has run."""
        if self._inside and buffer not in self._inside.writes:
            self._inside.writes[buffer] = None
            self._writers[buffer].append(self._inside)

    def declare(self, buffer: Buffer) -> None:
        if buffer not in self._declared:
            self._declared.add(buffer)
            self._outer.block.append(ir.Declare(buffer))

    def copy(self, target: Buffer, source: Buffer) -> None:
        # Closing the source's other readers first lets the target take over its memory.
        for each in list(self._open.values()):
            if source in each.reads or source in each.writes or target in each.reads:
                self._close(each)
        self._declared.add(target)
        self.append(ir.Copy(target, source))

    def append(self, statement: Any) -> Any:
        self._scope.block.append(statement)
        return statement

    def in_parallel(self, shape: tuple[int, ...], body: Callable[[tuple[Node, ...]], None]) -> None:
        """Add `body(counters)` to the open loop of this shape. It must load before it stores."""
        if shape not in self._open:
            loop = ir.counted(shape, parallel=True)
            self._open[shape] = _OpenLoop(loop, _Scope(loop.body))
        self._inside = inside = self._open[shape]
        self._scope = inside.scope
        try:
            return body(inside.loop.counters)
        except _NotYetStoredError:
            self._close(inside)
        finally:
            self._inside, self._scope = None, self._outer
        return self.in_parallel(shape, body)

    @contextmanager
    def loop(self, shape: tuple[int, ...]) -> Iterator[tuple[Node, ...]]:
        """Build a nest of sequential loops, and yield their counters."""
        loop = ir.counted(shape, parallel=False)
        with self.nested(loop.body):
            yield loop.counters
        self.append(loop)

    @contextmanager
    def nested(self, block: Block) -> Iterator[None]:
        """Build an inner block. The caller then appends the statement that holds it."""
        saved = self._scope, self._outer
        self.close_loops()
        self._scope = _Scope(block)
        if not self._inside:
            self._outer = self._scope
        try:
            yield
            self.close_loops()
        finally:
            self._scope, self._outer = saved

    def close_loops(self) -> None:
        for each in [] if self._inside else list(self._open.values()):
            self._close(each)

    def _complete(self, buffer: Buffer) -> None:
        if writers := self._writers.get(buffer):
            if self._inside in writers:
                raise _NotYetStoredError
            for each in list(writers):
                self._close(each)

    def _close(self, each: _OpenLoop) -> None:
        del self._open[each.loop.shape]
        for buffer in each.writes:
            self._writers[buffer].remove(each)
            self.declare(buffer)
        each.loop.body += each.stores
        self._outer.block.append(each.loop)


def _access(op: str, buffer: Buffer, address: Address, *value: Node) -> Node:
    offset, index = address
    assert index is None or index.dtype == INDEX
    args = value if index is None else (*value, index)
    return Node(op, args, buffer.dtype, buffer=buffer, offset=offset)


def _simplified(name: str, args: tuple[Node, ...]) -> Node | None:
    """Return the operand that an operation reduces to, given its constant operand, or None."""
    first, last = args[0], args[-1]
    if name == "select":
        return args[1 if first.value else 2] if first.op == "constant" else None
    if last.op != "constant":
        return None
    if last.value == 0:
        if name in ("add", "sub", "or", "xor", "shift_left", "shift_right"):
            return first
        if name == "and" or (name == "mul" and last.dtype.kind != "f"):
            return last
        if name == "ne" and first.op == "convert" and first.args[0].dtype == BOOL:
            return first.args[0]
    if last.value == 1:
        if name in ("mul", "div") or (name == "and" and last.dtype == BOOL):
            return first
        if name == "or" and last.dtype == BOOL:
            return last
    return None
