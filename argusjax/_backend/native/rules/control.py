"""Calls, branches and loops. A scan stays a loop, so the code does not grow with its length."""

from collections.abc import Sequence
from typing import Any

from argusjax._backend.native import arrays, ir
from argusjax._backend.native.arrays import Array
from argusjax._backend.native.builder import Builder
from argusjax._backend.native.ir import Buffer
from argusjax._backend.native.lower import Equation, checked_dtype, lower, rule
from argusjax._backend.reverse.flow import scan_counts

_FREE = ("broadcast_in_dim", "empty", "empty2")


@rule("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2")
def _call(b: Builder, equation: Equation, *operands: Array) -> list[Array]:
    params = equation.params
    return lower(b, params["jaxpr" if "jaxpr" in params else "call_jaxpr"], operands)


@rule("custom_vmap_call")
def _unbatched_call(b: Builder, equation: Equation, *operands: Array) -> list[Array]:
    return lower(b, equation.params["call"], operands)


@rule("custom_linear_solve")
def _linear_solve(b: Builder, equation: Equation, *operands: Array) -> list[Array]:
    """The operands are the constants of each of its four functions, and the right side."""
    counts = equation.params["const_lengths"]
    first = counts.matvec + counts.vecmat
    own = [*operands[first : first + counts.solve], *operands[sum(counts) :]]
    return lower(b, equation.params["jaxprs"].solve, own)


class Carried:
    """Values that leave a branch or go round a loop. Each has a buffer that is written again."""

    def __init__(self, b: Builder, likes: Sequence[Any]) -> None:
        self._b = b
        self._arrays = [
            arrays.over(Buffer(a.size, checked_dtype(a), in_register=a.size == 1), a.shape)
            for a in likes
        ]
        self._buffers = list(map(arrays.buffer_of, self._arrays))
        for buffer in self._buffers:
            if buffer.in_register:
                b.declare(buffer)

    def read(self) -> list[Array]:
        return [
            arrays.repeated(self._b.read(buffer), array.shape) if buffer.in_register else array
            for array, buffer in zip(self._arrays, self._buffers, strict=True)
        ]

    def write(
        self, values: Sequence[Array], *, of_scalars: bool = True, of_arrays: bool = True
    ) -> None:
        """Compute every new value before overwriting an old one, since they may swap places."""
        b, own = self._b, set(self._buffers)
        ready: list[tuple[Buffer, Any]] = []
        for buffer, value in zip(self._buffers, values, strict=True):
            if not (of_scalars if buffer.in_register else of_arrays):
                continue
            if buffer.in_register:
                ready.append((buffer, arrays.element(b, value)))
            elif buffer.size and (value := arrays.contiguous(b, value)).source is not buffer:
                ready.append((buffer, (arrays.copied(b, value) if value.source in own else value)))
        b.close_loops()
        for buffer, new in ready:
            if buffer.in_register:
                b.write(buffer, new)
            else:
                b.copy(buffer, new.source)


@rule("cond")
def _cond(b: Builder, equation: Equation, which: Array, *operands: Array) -> list[Array]:
    branches, number = equation.params["branches"], arrays.element(b, which)
    if number.op == "constant":
        return lower(b, branches[min(max(number.value, 0), len(branches) - 1)], operands)
    results = Carried(b, [each.aval for each in equation.outvars])

    def choose(first: int) -> None:
        if first == len(branches) - 1:
            return results.write(lower(b, branches[first], operands))
        # A branch that computes nothing sets its scalars beforehand, so that skipping is cheap.
        given = lower(b, branches[first], operands) if _is_idle(branches[first]) else None
        if given is not None:
            results.write(given, of_arrays=False)
        branch = ir.Branch(b.op("ne", number, first), [], [])
        with b.nested(branch.then):
            choose(first + 1)
        with b.nested(branch.otherwise):
            values = lower(b, branches[first], operands) if given is None else given
            results.write(values, of_scalars=given is None)
        return b.append(branch)

    choose(0)
    return results.read()


def _is_idle(branch: Any) -> bool:
    return all(each.primitive.name in _FREE for each in branch.jaxpr.eqns)


@rule("while")
def _while(b: Builder, equation: Equation, *operands: Array) -> list[Array]:
    params = equation.params
    middle = params["cond_nconsts"]
    end = middle + params["body_nconsts"]
    carry = Carried(b, operands[end:])
    carry.write(operands[end:])
    test: ir.Block = []
    with b.nested(test):
        (again,) = lower(b, params["cond_jaxpr"], [*operands[:middle], *carry.read()])
        loop = ir.While(test, arrays.element(b, again), [])
    with b.nested(loop.body):
        carry.write(lower(b, params["body_jaxpr"], [*operands[middle:end], *carry.read()]))
    b.append(loop)
    return carry.read()


@rule("scan")
def _scan(b: Builder, equation: Equation, *operands: Array) -> list[Array]:
    body, length = equation.params["jaxpr"], equation.params["length"]
    constants, carried = scan_counts(equation)
    fixed = constants + carried
    shared, start = operands[:constants], list(operands[constants:fixed])
    stacked = [arrays.allocated(v.aval.shape, v.aval.dtype) for v in equation.outvars[carried:]]

    def step(carry: list[Array], place: ir.Node | int) -> list[Array]:
        return lower(
            b, body, [*shared, *carry, *(arrays.row(b, x, place) for x in operands[fixed:])]
        )

    if length == 0:
        return start + stacked
    if length == 1:
        results = step(start, 0)
        rows = [y.view((1, *y.shape), (0, *y.strides)) for y in results[carried:]]
        return results[:carried] + rows

    carry = Carried(b, start)
    carry.write(start)
    for each in stacked:
        b.declare(arrays.buffer_of(each))
    with b.loop((length,)) as (count,):
        place = b.op("sub", length - 1, count) if equation.params["reverse"] else count
        results = step(carry.read(), place)
        for each, result in zip(stacked, results[carried:], strict=True):
            arrays.assign(b, arrays.row(b, each, place), result)
        carry.write(results[:carried])
    return carry.read() + stacked
