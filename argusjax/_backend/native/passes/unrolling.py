"""Unrolling the short parallel loops that run most often.

Such a loop, a dot product for example, spends its time counting and waiting for its last sum.
Unrolled, it has no counter, and each of its totals is split into independent partial sums.
"""

from dataclasses import replace

import numpy as np

from argusjax._backend.native import ir
from argusjax._backend.native.ir import Buffer, Node

_DEPTH = 4  # A loop is hot if it is inside this many while loops.
_MOST_TURNS, _MOST_NODES = 64, 700
_PARTIAL_SUMS = 4


def unroll(block: ir.Block, depth: int = 0) -> None:
    result: ir.Block = []
    for each in block:
        if isinstance(each, ir.Loop) and depth >= _DEPTH and _is_short(each):
            result += _written_out(each)
            continue
        for inner in ir.blocks_of(each):
            unroll(inner, depth + isinstance(each, ir.While))
        result.append(each)
    block[:] = result


def _is_short(loop: ir.Loop) -> bool:
    is_simple = (
        loop.parallel and len(loop.shape) == 1 and all(isinstance(n, Node) for n in loop.body)
    )
    return is_simple and loop.shape[0] <= min(_MOST_TURNS, _MOST_NODES / len(loop.body))


def _written_out(loop: ir.Loop) -> ir.Block:
    body = [each for each in loop.body if isinstance(each, Node)]
    sums: dict[Buffer, dict[int, Node]] = {each.buffer: {} for each in body if _adds_to_total(each)}
    result: list[Node] = []
    for turn in range(loop.shape[0]):
        known, share = {loop.counters[0]: _constant(turn, ir.INDEX)}, turn % _PARTIAL_SUMS
        for node in body:
            if node.buffer not in sums:
                known[node] = _folded(replace(node, args=tuple(known.get(a, a) for a in node.args)))
                result += [known[node]] if known[node].op != "constant" else []
            elif node.op == "store":
                sums[node.buffer][share] = known[node.args[0]]
            else:
                known[node] = sums[node.buffer].get(share) or _constant(0, node.dtype)
    for buffer, parts in sums.items():
        result.append(total := Node("load", (), buffer.dtype, buffer=buffer))
        for part in parts.values():
            result.append(total := Node("add", (total, part), buffer.dtype))
        result.append(Node("store", (total,), buffer.dtype, buffer=buffer))
    return list(result)


def _adds_to_total(node: Node) -> bool:
    """In a parallel loop, only a reduction stores to a register."""
    is_total = node.op == "store" and node.buffer.in_register
    return is_total and node.args[0].op in ("add", "multiply_add")


def _constant(value: int, dtype: np.dtype) -> Node:
    return Node("constant", (), dtype, dtype.type(value))


def _folded(node: Node) -> Node:
    """Fold the index arithmetic that a constant loop counter makes constant."""
    if node.buffer and (index := node.index) and index.op == "constant":
        return replace(node, args=node.args[:-1], offset=node.offset + int(index.value))
    if node.buffer and index and index.op == "add" and index.args[1].op == "constant":
        rest, step = index.args
        return replace(node, args=(*node.args[:-1], rest), offset=node.offset + int(step.value))
    if node.op == "mul" and node.dtype == ir.INDEX and all(a.op == "constant" for a in node.args):
        return Node("constant", (), node.dtype, node.args[0].value * node.args[1].value)
    return node
