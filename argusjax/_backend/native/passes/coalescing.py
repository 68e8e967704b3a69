"""Removing copies, by giving a copy and its source one buffer wherever that changes nothing.

This is the coalescing of a graph-colouring register allocator. It is what updates an array in
place, and what lets a loop's body compute straight into its carry.
"""

from collections.abc import Iterator

from argusjax._backend.native import ir
from argusjax._backend.native.ir import Buffer, Node
from argusjax._backend.native.passes.liveness import Liveness


def coalesce(program: ir.Block) -> None:
    liveness = Liveness(program)
    members, clashes = liveness.bits, liveness.clashes
    merged: dict[Buffer, Buffer] = {}

    def final(buffer: Buffer) -> Buffer:
        while buffer in merged:
            buffer = merged[buffer]
        return buffer

    # The copies in the innermost loops cost most, so they are coalesced first.
    for _, copy in sorted(_copies(program, 0), key=lambda found: -found[0]):
        target, source = final(copy.buffer), final(copy.source)
        if (
            target is source
            or clashes[target] & members[source] | clashes[source] & members[target]
        ):
            continue
        merged[source] = target
        members[target] |= members[source]
        clashes[target] |= clashes[source]

    def rewrite(block: ir.Block) -> None:
        result: ir.Block = []
        for each in block:
            if isinstance(each, ir.Copy):
                result += _copy_loop(final(each.buffer), final(each.source))
                continue
            if isinstance(each, ir.Declare) and liveness.across[each] & members[final(each.buffer)]:
                # An update in place needs the old contents, which a declaration would give up.
                continue
            if isinstance(each, ir.Loop | ir.While | ir.Branch | ir.Waterfall):
                for inner in ir.blocks_of(each):
                    rewrite(inner)
            elif each.buffer in merged:
                each.buffer = final(each.buffer)
            result.append(each)
        block[:] = result

    rewrite(program)


def _copies(block: ir.Block, depth: int) -> Iterator[tuple[int, ir.Copy]]:
    for each in block:
        if isinstance(each, ir.Copy):
            yield depth, each
        for inner in ir.blocks_of(each):
            yield from _copies(inner, depth + (not isinstance(each, ir.Branch)))


def _copy_loop(target: Buffer, source: Buffer) -> ir.Block:
    if target is source:
        return []
    loop = ir.counted((target.size,), parallel=True)
    value = Node("load", loop.counters, source.dtype, buffer=source)
    loop.body += value, Node("store", (value, *loop.counters), target.dtype, buffer=target)
    return [ir.Declare(target), loop]
