"""The compiler's intermediate form: a sequential program of scalars and flat buffers.

The program describes one world. Lanes and masks appear only when it is written out, so every
pass can reason about it as ordinary sequential code.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

BOOL, INDEX = np.dtype(bool), np.dtype(np.int32)


@dataclass(eq=False, slots=True)
class Buffer:
    """A flat array. It is in scratch memory unless `data`, `operand` or `in_register` is set."""

    size: int
    dtype: np.dtype
    data: np.ndarray | None = None  # A constant table has these contents.
    operand: int | None = None  # An array that all worlds share is read from this kernel operand.
    in_register: bool = False  # A register holds one scalar, such as a loop's carry.
    varying: bool = False  # The contents may differ between the lanes of a vector.
    start: int = 0  # The buffer begins at this byte of scratch memory.

    @property
    def in_scratch(self) -> bool:
        return self.data is None and self.operand is None and not self.in_register


@dataclass(eq=False, slots=True)
class Node:
    """One scalar instruction, and the value that it gives.

    `op` is a name from `operations`, or "constant", "counter", "load" or "store". An access is to
    element `offset + index` of its buffer. A load's `args` are `(index,)` and a store's are
    `(value, index)`. Both omit the index if the address is the constant offset alone.
    """

    op: str
    args: tuple[Node, ...]
    dtype: np.dtype
    # A constant's value is a scalar, or an array while a whole array is folded. A counter's is the
    # number of its turns.
    value: Any = None
    buffer: Any = None
    offset: int = 0
    varying: bool = False

    @property
    def index(self) -> Node | None:
        return self.args[-1] if len(self.args) > (self.op == "store") else None

    @property
    def is_scattered(self) -> bool:
        """Tell whether this is a gather or a scatter: an access whose index varies."""
        return bool(self.buffer and self.index and self.index.varying)


@dataclass(eq=False)
class Loop:
    """A nest of counted loops, with one counter for each axis of `shape`.

    In a `parallel` loop no iteration reads an array element that the loop writes, and no element
    is written twice.
    """

    shape: tuple[int, ...]
    counters: tuple[Node, ...]
    parallel: bool
    body: Block = field(default_factory=list)


@dataclass(eq=False)
class While:
    """Run `test`, which computes `condition`, and then `body`, while the condition holds."""

    test: Block
    condition: Node
    body: Block


@dataclass(eq=False)
class Branch:
    condition: Node
    then: Block
    otherwise: Block


@dataclass(eq=False)
class Waterfall:
    """Run `body` once for each value that `index` has among the lanes, with `chosen` as that value.

    The body is a single loop, or else loads whose values are used after it.
    """

    index: Node
    chosen: Node
    body: Block


@dataclass(eq=False)
class Copy:
    """Copy a whole buffer. Most copies are removed by giving both buffers the same memory."""

    buffer: Buffer
    source: Buffer


@dataclass(eq=False)
class Declare:
    """Nothing that the buffer held before this point is read again."""

    buffer: Buffer


@dataclass(eq=False)
class Transfer:
    """Move the world's row of one of the kernel's arrays into a buffer, or out of it."""

    buffer: Buffer
    operand: int  # The kernel's results are numbered after its inputs.
    inward: bool


Statement: TypeAlias = Node | Loop | While | Branch | Waterfall | Copy | Declare | Transfer
Block: TypeAlias = list[Statement]


def counted(shape: tuple[int, ...], *, parallel: bool) -> Loop:
    return Loop(shape, tuple(Node("counter", (), INDEX, turns) for turns in shape), parallel)


def blocks_of(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, Node):
        return ()
    if isinstance(statement, Loop | Waterfall):
        return (statement.body,)
    if isinstance(statement, While):
        return statement.test, statement.body
    if isinstance(statement, Branch):
        return statement.then, statement.otherwise
    return ()


def walk(block: Block) -> Iterator[Any]:
    """Every statement in program order, each before those that it contains."""
    stack = [iter(block)]
    while stack:
        for statement in stack[-1]:
            yield statement
            if inner := blocks_of(statement):
                stack.extend(map(iter, reversed(inner)))
                break
        else:
            stack.pop()


def written(statement: Statement) -> Buffer | None:
    """Return the buffer that this statement writes to, ignoring its inner blocks."""
    if isinstance(statement, Node):
        return statement.buffer if statement.op == "store" else None
    if isinstance(statement, Copy) or (isinstance(statement, Transfer) and statement.inward):
        return statement.buffer
    return None
