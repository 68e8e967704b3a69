"""Ordering a block's instructions so that few values wait in registers.

The rules store a loop's results at the end of its body. Here each store moves up to where its
value is computed, and each load is repeated just before its uses. A value that the processor would
have had to spill is then read from where it already is.
"""

from collections import defaultdict

from argusjax._backend.native import ir
from argusjax._backend.native.ir import Buffer, Node


def _may_overlap(first: Node, second: Node) -> bool:
    return first.index is not second.index or first.offset == second.offset


def hoist_stores(block: ir.Block) -> None:
    """Move each store up, but not past its operands, a non-node or an access to its element."""
    places: dict[ir.Statement, int] = {}
    accesses: dict[Buffer, list[Node]] = defaultdict(list)
    barrier, declared = -1, {}
    for place, each in enumerate(block):
        if isinstance(each, ir.Declare):
            declared[each.buffer] = place
        elif not isinstance(each, Node):
            barrier = place
            accesses.clear()
            for inner in ir.blocks_of(each):
                hoist_stores(inner)
        elif each.op == "store":
            earlier = [other for other in accesses[each.buffer] if _may_overlap(each, other)]
            after = (places.get(other, -1) for other in (*each.args, *earlier))
            place = max(barrier, declared.get(each.buffer, -1), *after)
        if isinstance(each, Node) and each.buffer:
            accesses[each.buffer].append(each)
        places[each] = place
    block.sort(key=places.__getitem__)


def sink_loads(block: ir.Block, used_after: tuple[Node, ...] = ()) -> None:
    """Delay each load until its value is used, or until its element may be overwritten."""
    waiting: set[Node] = set()
    by_buffer: dict[Buffer, list[Node]] = defaultdict(list)
    result: ir.Block = []

    def at_hand(node: Node) -> Node:
        if node not in waiting:
            return node
        args = tuple(map(at_hand, node.args))
        again = Node("load", args, node.dtype, None, node.buffer, node.offset, node.varying)
        result.append(again)
        return again

    def place(loads: list[Node]) -> None:
        for load in loads:
            if load in waiting:
                waiting.remove(load)
                load.args = tuple(map(at_hand, load.args))
                result.append(load)

    for each in block:
        if isinstance(each, Node):
            if each.op == "load" and each.buffer.in_scratch and not each.is_scattered:
                waiting.add(each)
                by_buffer[each.buffer].append(each)
                continue
            each.args = tuple(map(at_hand, each.args))
            if each.op == "store":
                place([load for load in by_buffer[each.buffer] if _may_overlap(each, load)])
        elif not isinstance(each, ir.Declare):
            for inner in ir.walk([each]):
                if isinstance(inner, Node):
                    place([arg for arg in inner.args if arg in waiting])
                elif isinstance(inner, ir.While | ir.Branch):
                    place([inner.condition])
                if buffer := ir.written(inner):
                    place(by_buffer.pop(buffer, []))
            for inner in ir.blocks_of(each):
                sink_loads(inner, (each.condition,) if isinstance(each, ir.While) else ())
        result.append(each)
    place(list(used_after))
    block[:] = result
