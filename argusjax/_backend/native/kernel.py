"""The whole program of a kernel: fetch a world's operands, compute, and deliver its results."""

from typing import Any

import numpy as np

from argusjax._backend.native import arrays, ir
from argusjax._backend.native.arrays import Array
from argusjax._backend.native.builder import Builder
from argusjax._backend.native.lower import UnsupportedError, checked_dtype, lower
from argusjax._backend.native.passes.coalescing import coalesce
from argusjax._backend.native.passes.contraction import contract
from argusjax._backend.native.passes.dead_code import remove_dead_code
from argusjax._backend.native.passes.unrolling import unroll
from argusjax._backend.native.rules.control import Carried
from argusjax._backend.program import Program


def build(program: Program) -> ir.Block:
    """Build the optimised program of one world, which is the same for every processor."""
    b = Builder()
    operands = [_operand(b, number, aval, program) for number, aval in enumerate(program.inputs)]
    if program.updated:
        _update(b, program, operands)
    else:
        _deliver(b, program, lower(b, program.jaxpr(), operands))

    remove_dead_code(b.program)
    contract(b.program)
    coalesce(b.program)
    unroll(b.program)
    return b.program


def _operand(b: Builder, number: int, aval: Any, program: Program) -> Array:
    array = arrays.allocated(aval.shape, checked_dtype(aval))
    buffer = arrays.buffer_of(array)
    if number >= program.shared:
        b.append(ir.Transfer(buffer, number, inward=True))
    elif aval.dtype == np.bool_:
        raise UnsupportedError("a boolean array that all worlds share")
    else:
        buffer.operand = number
    return array


def _deliver(b: Builder, program: Program, results: list[Array]) -> None:
    results = [arrays.contiguous(b, result) for result in results]
    b.close_loops()
    for number, result in enumerate(results, len(program.inputs)):
        b.append(ir.Transfer(arrays.buffer_of(result), number, inward=False))


def _update(b: Builder, program: Program, operands: list[Array]) -> None:
    """Apply an update as often as its first operand says, while the world stays in the cache.

    The loop exits before its results become the next operands, so a single update copies nothing.
    The results overwrite their operands in memory, so a count of zero needs to deliver nothing.
    """
    times, places = arrays.element(b, operands[0]), program.updated
    any_at_all = ir.Branch(b.op("lt", 0, times), [], [])
    with b.nested(any_at_all.then):
        left, carry = b.variable(times), Carried(b, [operands[k] for k in places])
        carry.write([operands[k] for k in places])
        update: ir.Block = []
        with b.nested(update):
            now = dict(enumerate(operands)) | dict(zip(places, carry.read(), strict=True))
            # The results are copied to outlive the loop, since a result may be a view of the carry.
            results = [arrays.copied(b, a) for a in lower(b, program.jaxpr(), list(now.values()))]
            b.write(left, remaining := b.op("sub", b.read(left), 1))
            loop = ir.While(update, b.op("lt", 0, remaining), [])
        with b.nested(loop.body):
            carry.write(results)
        b.append(loop)
        _deliver(b, program, results)
    b.append(any_at_all)
