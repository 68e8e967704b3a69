"""Fusing products and the sums that use them into multiply-adds.

LLVM could do this too, but it would choose differently for each vector width. Choosing here gives
a world the same bits alone as in a batch.
"""

from collections import Counter

from argusjax._backend.native import ir
from argusjax._backend.native.ir import Node


def contract(program: ir.Block) -> None:
    uses = Counter(arg for each in ir.walk(program) if isinstance(each, Node) for arg in each.args)

    def visit(block: ir.Block) -> None:
        products: set[Node] = set()
        absorbed: set[Node] = set()
        result: ir.Block = []

        def negated(node: Node) -> Node:
            result.append(negative := Node("neg", (node,), node.dtype))
            return negative

        for each in block:
            if not isinstance(each, Node):
                for inner in ir.blocks_of(each):
                    visit(inner)
            elif each.op == "mul" and each.dtype.kind == "f" and uses[each] == 1:
                products.add(each)
            elif each.op in ("add", "sub") and not products.isdisjoint(each.args):
                left, right = each.args
                subtracts, each.op = each.op == "sub", "multiply_add"
                if right in products:
                    first, second = right.args
                    each.args = negated(first) if subtracts else first, second, left
                else:
                    each.args = *left.args, negated(right) if subtracts else right
                absorbed.add(right if right in products else left)
            result.append(each)
        block[:] = [each for each in result if each not in absorbed]

    visit(program)
