"""Which values differ between the lanes of a vector, and which stores need a mask.

A value is *uniform* if all active lanes agree on it, as they do on a loop's counter or a link's
parent. It then stays a scalar, and an access at such an index is one load or store, not a gather.

A branch or loop on a *varying* condition runs if any lane needs it. The other lanes compute
garbage meanwhile, which is harmless as long as it is not stored where they will read it. So a
store takes a mask exactly when its buffer is live in the inactive lanes.
"""

from argusjax._backend.native import ir
from argusjax._backend.native.ir import Node
from argusjax._backend.native.passes.liveness import Liveness


def mark_varying(program: ir.Block) -> set[Node]:
    """Set `varying` on nodes and buffers, and return the stores that need a mask."""
    liveness = Liveness(program)
    masked: set[Node] = set()

    def visit(block: ir.Block, kept: int) -> bool:
        """Return whether anything changed. `kept` holds the buffers that inactive lanes need."""
        changed = False
        for each in block:
            if isinstance(each, Node):
                if each.op == "store":
                    if liveness.bits[each.buffer] & kept:
                        masked.add(each)
                    if not each.buffer.varying:
                        each.buffer.varying = each in masked or any(a.varying for a in each.args)
                        changed |= each.buffer.varying
                elif not each.varying:
                    from_buffer = each.op == "load" and each.buffer.varying
                    each.varying = from_buffer or any(arg.varying for arg in each.args)
                    changed |= each.varying
            elif isinstance(each, ir.Transfer):
                changed |= not each.buffer.varying
                each.buffer.varying = True
            elif isinstance(each, ir.Loop):
                changed |= visit(each.body, kept)
            elif isinstance(each, ir.While):
                inner = kept | liveness.after[each] * each.condition.varying
                changed |= visit(each.test, inner) | visit(each.body, inner)
            elif isinstance(each, ir.Branch):
                # The lanes that are inactive in the first block go on to the second.
                varying = each.condition.varying
                changed |= visit(each.then, kept | liveness.before_otherwise[each] * varying)
                changed |= visit(each.otherwise, kept | liveness.after[each] * varying)
        return changed

    while visit(program, 0):
        pass
    return masked


def index_terms(index: Node) -> tuple[Node, list[Node]]:
    """Split an index that varies into the term that does, and terms that all lanes share."""
    if index.op != "add" or all(arg.varying for arg in index.args):
        return index, []
    shared, own = sorted(index.args, key=lambda arg: arg.varying)
    own, others = index_terms(own)
    return own, [*others, shared]
