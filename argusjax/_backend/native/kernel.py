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
from argusjax._backend.native.rules.control import loop_while
from argusjax._backend.program import Program


def build(program: Program) -> ir.Block:
    """The optimised program of one world. It is the same for every processor."""
    b = Builder()
    operands = [_operand(b, number, aval, program) for number, aval in enumerate(program.inputs)]
    if program.updated:
        results = _repeated(b, program, operands)
    else:
        results = lower(b, program.jaxpr(), operands)
    results = [arrays.contiguous(b, result) for result in results]
    b.close_loops()
    for number, result in enumerate(results, len(operands)):
        b.append(ir.Transfer(arrays.buffer_of(result), number, inward=False))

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


def _repeated(b: Builder, program: Program, operands: list[Array]) -> list[Array]:
    """Apply an update as often as its first operand says, while the world stays in the cache."""
    one = b.constant(1, ir.INDEX)

    def any_left(carry: list[Array]) -> Array:
        return arrays.repeated(b.op("le", one, arrays.element(b, carry[0])))

    def update(carry: list[Array]) -> list[Array]:
        now = dict(enumerate(operands)) | dict(zip(program.updated, carry[1:], strict=True))
        left = arrays.repeated(b.op("sub", arrays.element(b, carry[0]), one))
        return [left, *lower(b, program.jaxpr(), list(now.values()))]

    return loop_while(b, [operands[k] for k in (0, *program.updated)], any_left, update)[1:]
