"""Replacing many gathers or scatters at one index by a loop over that index's distinct values.

A gather takes as long as forty plain loads, and the worlds of a group mostly touch the same few
shapes. So each round takes one value of the index, and serves the lanes that have it by plain,
masked accesses. Compilers for GPUs call that a *waterfall* loop.
"""

from collections import defaultdict

from argusjax._backend.native import ir
from argusjax._backend.native.ir import INDEX, Buffer, Node
from argusjax._backend.native.passes.divergence import index_terms

_WORTH = 6  # A round pays for itself if it replaces this many accesses.


def add_waterfalls(block: ir.Block, masked: set[Node]) -> None:
    """Rewrite a block whose varying values are marked. `masked` gains the stores that need it."""
    for place, each in enumerate(block):
        if isinstance(each, ir.Loop) and (waterfall := _around(each, masked)):
            block[place] = waterfall
        else:
            for inner in ir.blocks_of(each):
                add_waterfalls(inner, masked)

    moved: dict[ir.Statement, ir.Block] = {}
    for index, loads in _gathers_by_index(block):
        if len(loads) >= _WORTH:
            chosen = Node("counter", (), INDEX)
            for load in loads:
                load.args, moved[load] = (chosen,), []
            moved[loads[0]] = [ir.Waterfall(index, chosen, list(loads))]
    block[:] = [new for each in block for new in moved.get(each, [each])]


def _gathers_by_index(block: ir.Block) -> list[tuple[Node, list[Node]]]:
    """Group the gathers that have one index, and could all be made where the first one is."""
    groups: dict[Node, dict[int, list[Node]]] = defaultdict(dict)
    changed: dict[Buffer, int] = {}
    for place, each in enumerate(block):
        if isinstance(each, Node) and each.op == "load" and each.is_scattered:
            own = groups[each.args[0]]
            first = next((at for at in own if at > changed.get(each.buffer, -1)), place)
            own.setdefault(first, []).append(each)
        for inner in ir.walk([each]):
            if isinstance(inner, ir.Declare) or ir.written(inner):
                changed[inner.buffer] = place
    return [(index, loads) for index, own in groups.items() for loads in own.values()]


def _around(loop: ir.Loop, masked: set[Node]) -> ir.Waterfall | None:
    """Put a whole loop in a waterfall, if it does little but access rows at one varying index."""
    body = [each for each in loop.body if isinstance(each, Node)]
    scattered = [each for each in body if each.is_scattered]
    indices = {index_terms(each.args[-1])[0] for each in scattered}
    stores = [each for each in body if each.op == "store"]
    if (
        len(body) < len(loop.body)
        or len(indices) != 1
        or not indices.isdisjoint(body)
        or len(scattered) * loop.shape[0] < _WORTH
        or len(body) > 5 * len(scattered)
        or not all(each.buffer.varying for each in stores)
        # Inactive lanes are left with garbage, which must not be taken for a clamped index.
        or any(each.dtype.kind in "iu" and not each.is_scattered for each in stores)
    ):
        return None
    (index,), chosen = indices, Node("counter", (), INDEX)
    places: ir.Block = []
    for access in scattered:
        place = chosen
        for term in index_terms(access.args[-1])[1]:
            places.append(place := Node("add", (place, term), INDEX))
        access.args = (*access.args[:-1], place)
        at = loop.body.index(access)
        loop.body[at:at], places = places, []
    masked.update(stores)
    return ir.Waterfall(index, chosen, [loop])
