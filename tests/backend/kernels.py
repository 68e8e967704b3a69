"""Running any function of one world through a back end, and checking the compiler's programs."""

import itertools

import jax
import numpy as np

from argusjax._backend import store
from argusjax._backend.native import ir
from argusjax._backend.primitive import in_each_world
from argusjax._backend.program import Aval, Program, traced

_numbers = itertools.count()


def program_of(function, *arrays):
    inputs = tuple(Aval(a.shape[1:], a.dtype) for a in arrays)
    closed = traced(lambda *values: jax.tree.leaves(function(*values)), inputs)
    outputs = tuple(Aval(a.shape, a.dtype) for a in closed.out_avals)
    key = store.key_of(next(_numbers), np.random.default_rng().bytes(8).hex())
    return Program(key, jax.extend.core.jaxpr_as_fun(closed), inputs, outputs, shared=0)


def run(program, *arrays, native=True):
    return jax.jit(lambda *arrays: in_each_world(program, arrays, native=native))(*arrays)


def assert_within_bounds(block):
    """Prove by interval arithmetic that no input whatever leads an access out of its buffer."""
    ranges, stored = {}, {}

    def anything(node):
        return np.iinfo(node.dtype).min, np.iinfo(node.dtype).max

    def of(node):
        return (int(node.value),) * 2 if node.op == "constant" else ranges[node]

    def derived(node):
        if node.op == "load":
            if node.buffer.data is not None:
                return int(node.buffer.data.min()), int(node.buffer.data.max())
            return stored[node.buffer] if last_write.get(node.buffer, place) < place else None
        if not all(arg.dtype.kind in "iu" for arg in node.args):
            return None
        if node.op == "convert":
            return of(node.args[0])
        if combine := {
            "min": min,
            "max": max,
            "add": int.__add__,
            "sub": int.__sub__,
            "mul": int.__mul__,
        }.get(node.op):
            corners = [combine(*pair) for pair in itertools.product(*map(of, node.args))]
            return min(corners), max(corners)
        return None

    statements = list(ir.walk(block))
    # What a buffer holds is known only where all that writes to it comes earlier in the program.
    last_write = {ir.written(each): place for place, each in enumerate(statements)}
    for place, each in enumerate(statements):  # noqa: B007
        if isinstance(each, ir.Loop):
            ranges |= {k: (0, n - 1) for k, n in zip(each.counters, each.shape, strict=True)}
        if (buffer := ir.written(each)) and buffer.dtype.kind in "iu":
            new = of(each.args[0]) if isinstance(each, ir.Node) else anything(buffer)
            ends = *stored.get(buffer, ()), *new
            stored[buffer] = min(ends), max(ends)
        if not isinstance(each, ir.Node):
            continue
        if each.buffer:
            low, high = (0, 0) if each.index is None else of(each.index)
            assert each.offset + low >= 0 and each.offset + high < each.buffer.size
        if each.dtype.kind in "iu" and each.op != "store":
            found, (least, most) = derived(each), anything(each)
            fits = found is not None and least <= found[0] and found[1] <= most
            ranges[each] = found if fits else (least, most)


def through(backend, function, *like):
    program = program_of(function, *like)
    return lambda *arrays: in_each_world(program, arrays, native=backend == "native")
