"""Placing the buffers in scratch memory. Those that are never in use together share a place."""

import bisect
import heapq
from collections.abc import Callable

from argusjax._backend.native import ir
from argusjax._backend.native.ir import Buffer

Span = list[int]  # The first and the last position, in program order.


def plan_scratch(program: ir.Block, size_of: Callable[[Buffer], int]) -> int:
    """Set each buffer's `start` to the lowest place that is free, and return the bytes in all."""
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
    """From the first access to the last, and through every loop that holds just one of the two."""
    ends: dict[Buffer, list[tuple[int, tuple[Span, ...]]]] = {}
    position = 0

    def visit(block: ir.Block, loops: tuple[Span, ...]) -> None:
        nonlocal position
        for each in block:
            position += 1
            if (buffer := getattr(each, "buffer", None)) and buffer.in_scratch:
                here = position, loops
                ends.setdefault(buffer, [here, here])[1] = here
            span = [position, position]
            for inner in ir.blocks_of(each):
                visit(inner, loops if isinstance(each, ir.Branch) else (*loops, span))
            span[1] = position

    visit(program, ())
    return {
        buffer: [
            min([first, *(start for start, end in around_first if end < last)]),
            max([last, *(end for start, end in around_last if start > first)]),
        ]
        for buffer, ((first, around_first), (last, around_last)) in ends.items()
    }
