"""Primitives that combine the elements along some axes, always in the same order."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from argusjax._backend.native import arrays
from argusjax._backend.native.arrays import Array, Index
from argusjax._backend.native.builder import Builder
from argusjax._backend.native.ir import INDEX, Node
from argusjax._backend.native.lower import Equation, rule
from argusjax._backend.native.rules.elementwise import maximum, minimum
from argusjax._backend.native.rules.views import shape_of

Combine = Callable[[Builder, Node, Node], Node]

_WRITTEN_OUT = 4  # Up to this many terms are combined without a loop.


def _bound(dtype: np.dtype, *, upper: bool) -> Any:
    if dtype.kind in "fb":
        return upper if dtype.kind == "b" else np.inf if upper else -np.inf
    return np.iinfo(dtype).max if upper else np.iinfo(dtype).min


def _split(x: Array, axes: Sequence[int]) -> tuple[Array, Array]:
    """Return views of the first term of each reduction, and of the first reduction's terms."""
    return x.axes([k for k in range(len(x.shape)) if k not in axes]), x.axes(axes)


def _terms_at(b: Builder, firsts: Array, terms: Array, index: Index) -> Array:
    return arrays.shifted(b, firsts, index).view(terms.shape, terms.strides)


def _reduce(
    combine: Combine, identity: Callable[[np.dtype], Any], b: Builder, equation: Equation, x: Array
) -> Array:
    firsts, terms = _split(x, equation.params["axes"])
    start = b.constant(identity(x.dtype), x.dtype)
    if terms.size <= 1:
        return firsts if terms.size else arrays.repeated(start, firsts.shape)

    def written_out(index: Index) -> Node:
        own = _terms_at(b, firsts, terms, index)
        total, *others = (arrays.element(b, own, place) for place in np.ndindex(terms.shape))
        for other in others:
            total = combine(b, total, other)
        return total

    def accumulate(total: Any, own: Array, place: Index) -> None:
        term = arrays.element(b, own, place)
        b.write(total, combine(b, b.read(total), term))

    def looped(index: Index) -> Node:
        own, total = _terms_at(b, firsts, terms, index), b.variable(start)
        arrays.in_order(b, terms.shape, partial(accumulate, total, own))
        return b.read(total)

    if terms.size <= _WRITTEN_OUT or firsts.size > 1:
        at = written_out if terms.size <= _WRITTEN_OUT else looped
        return arrays.generated(b, firsts.shape, x.dtype, at)

    # A single total is summed in the loop that computes its terms, which then need no storing.
    total = b.variable(start)

    def shared(place: Index) -> None:
        accumulate(total, terms, place)
        b.defer(total)

    arrays.for_each(b, terms.shape, shared)
    return arrays.over(total, firsts.shape)


def _named(name: str) -> Combine:
    return lambda b, x, y: b.op(name, x, y)


rule("reduce_sum")(partial(_reduce, _named("add"), lambda _: 0))
rule("reduce_or")(partial(_reduce, _named("or"), lambda _: 0))
rule("reduce_and")(partial(_reduce, _named("and"), lambda _: -1))
rule("reduce_max")(partial(_reduce, maximum, partial(_bound, upper=False)))
rule("reduce_min")(partial(_reduce, minimum, partial(_bound, upper=True)))


@rule("argmax", "argmin")
def _place_of_extreme(b: Builder, equation: Equation, x: Array) -> Array:
    """Return the index of the first NaN, or else of the first of the equal extremes."""
    firsts, terms = _split(x, equation.params["axes"])
    dtype, order = equation.outvars[0].aval.dtype, 1 if equation.primitive.name == "argmax" else -1

    def at(index: Index) -> Node:
        own = _terms_at(b, firsts, terms, index)
        best, winner = b.variable(arrays.element(b, own)), b.variable(b.constant(0, INDEX))
        with b.loop(terms.shape) as (place,):
            old, new = b.read(best), arrays.element(b, own, [place])
            first_nan = b.op("and", b.op("ne", new, new), b.op("eq", old, old))
            wins = b.op("or", b.op("lt", *(old, new)[::order]), first_nan)
            b.write(best, b.select(wins, new, old))
            b.write(winner, b.select(wins, place, b.read(winner)))
        return b.convert(b.read(winner), dtype)

    return arrays.generated(b, shape_of(equation), dtype, at)


@rule("cumsum")
def _running_sum(b: Builder, equation: Equation, x: Array) -> Array:
    axis, result = equation.params["axis"], arrays.allocated(x.shape, x.dtype)
    last, buffer = x.shape[axis] - 1, arrays.buffer_of(result)
    b.declare(buffer)

    def along(index: Index) -> None:
        total = b.variable(b.constant(0, x.dtype))
        with b.loop((last + 1,)) as (step,):
            place = b.op("sub", last, step) if equation.params["reverse"] else step
            index = arrays.placed(index, [axis], [place])
            value = b.op("add", b.read(total), arrays.element(b, x, index))
            b.write(total, value)
            b.write(buffer, value, arrays.address(b, result, index))

    arrays.in_order(b, (*x.shape[:axis], 1, *x.shape[axis + 1 :]), along)
    return result
