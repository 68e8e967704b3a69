"""Placing the buffers in scratch memory. Those that are never in use together share a place."""

import bisect
import heapq
from collections.abc import Callable

from argusjax._backend.native import ir
from argusjax._backend.native.ir import Buffer

Span = list[int]  # A span is a first and a last position in program order.


def plan_scratch(program: ir.Block, size_of: Callable[[Buffer], int]) -> int:
    """Set each buffer's `start` to the lowest free offset, and return the total bytes."""
    taken: list[tuple[int, int]] = []
    ending: list[tuple[int, tuple[int, int]]] = []
    total = 0
    for buffer, (first, last) in sorted(_lifetimes(program).items(), key=lambda item: item[1][0]):
        while ending and ending[0][0] < first:
            taken.remove(heapq.heappop(ending)[1])
        size, start = size_of(buffer), 0
        for low, high in taken:
            if start + size <= low:
                break
            start = high
        buffer.start, total = start, max(total, start + size)
        bisect.insort(taken, (start, start + size))
        heapq.heappush(ending, (last, (start, start + size)))
    return total


def _lifetimes(program: ir.Block) -> dict[Buffer, Span]:
    """Return each buffer's span, from its declaration to its last access.

    If a loop that starts after the declaration repeats that access, the span covers the loop.
    """
    firsts: dict[Buffer, int] = {}
    lasts: dict[Buffer, list[Span]] = {}
    position = 0

    def visit(block: ir.Block, loops: list[Span]) -> None:
        nonlocal position
        for each in block:
            position += 1
            span = [position, position]
            if (buffer := getattr(each, "buffer", None)) and buffer.in_scratch:
                firsts.setdefault(buffer, position)
                lasts[buffer] = [*loops, span]
            for inner in ir.blocks_of(each):
                visit(inner, loops if isinstance(each, ir.Branch) else [*loops, span])
            span[1] = position

    visit(program, [])
    return {
        buffer: [first, max(end for start, end in lasts[buffer] if start >= first)]
        for buffer, first in firsts.items()
    }
