"""Primitives that act on each element by itself. Each gives what XLA gives, for NaN too."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from jax import lax

from argusjax._backend.native import arrays
from argusjax._backend.native.arrays import Array
from argusjax._backend.native.builder import Builder
from argusjax._backend.native.ir import BOOL, Node
from argusjax._backend.native.lower import Equation, UnsupportedError, rule

Scalar = TypeVar("Scalar", bound=Callable[..., Node])


def elementwise(*primitives: str, params: tuple[str, ...] = ()) -> Callable[[Scalar], Scalar]:
    """Register `function(builder, *elements, **params)` as the rule of these primitives."""

    def register(function: Scalar) -> Scalar:
        @rule(*primitives)
        def _(b: Builder, equation: Equation, *operands: Array) -> Array:
            result = equation.outvars[0].aval
            at = partial(function, b, **{name: equation.params[name] for name in params})
            return arrays.mapped(
                b, result.dtype, at, *(a.broadcast(result.shape) for a in operands)
            )

        return function

    return register


def _direct(name: str, *primitives: str, swapped: bool = False) -> None:
    elementwise(*primitives)(lambda b, *args: b.op(name, *(args[::-1] if swapped else args)))


for _name in ("sub", "mul", "sqrt", "floor", "ceil", "and", "or", "xor", "lt", "le", "eq", "ne"):
    _direct(_name, _name)
_direct("add", "add", "add_any")
_direct("lt", "gt", swapped=True)
_direct("le", "ge", swapped=True)


@elementwise("neg")
def negated(b: Builder, x: Node) -> Node:
    return b.op("neg", x) if x.dtype.kind == "f" else b.op("sub", 0, x)


@elementwise("not")
def inverted(b: Builder, x: Node) -> Node:
    return b.op("xor", x, -1)


@elementwise("abs")
def _abs(b: Builder, x: Node) -> Node:
    return b.op("abs", x) if x.dtype.kind == "f" else b.op("max", x, negated(b, x))


@elementwise("sign")
def _sign(b: Builder, x: Node) -> Node:
    return b.select(b.op("lt", 0, x), 1, b.select(b.op("lt", x, 0), -1, x))


@elementwise("max")
def maximum(b: Builder, x: Node, y: Node) -> Node:
    return _extreme(b, "max", x, y)


@elementwise("min")
def minimum(b: Builder, x: Node, y: Node) -> Node:
    return _extreme(b, "min", x, y)


def _extreme(b: Builder, name: str, x: Node, y: Node) -> Node:
    if x.dtype.kind != "f":
        return b.op(name, x, y)
    if x.op == "constant":
        x, y = y, x
    # The first selection is one instruction and keeps a NaN in x. The second keeps one in y, and
    # folds away where y is a constant.
    best = b.select(b.op("lt", x, y) if name == "max" else b.op("lt", y, x), y, x)
    return b.select(b.op("ne", y, y), y, best)


@elementwise("clamp")
def _clamp(b: Builder, low: Node, x: Node, high: Node) -> Node:
    return minimum(b, maximum(b, x, low), high)


@elementwise("select_n")
def _select(b: Builder, which: Node, *cases: Node) -> Node:
    result = cases[0]
    for number, case in enumerate(cases[1:], 1):
        result = b.select(which if which.dtype == BOOL else b.op("le", number, which), case, result)
    return result


@elementwise("is_finite")
def _is_finite(b: Builder, x: Node) -> Node:
    return b.op("lt", b.op("abs", x), np.inf)


@elementwise("square")
def _square(b: Builder, x: Node) -> Node:
    return b.op("mul", x, x)


@elementwise("rsqrt")
def _rsqrt(b: Builder, x: Node) -> Node:
    return b.op("div", 1, b.op("sqrt", x))


@elementwise("integer_pow", params=("y",))
def _power(b: Builder, x: Node, y: int) -> Node:
    if y < 0:
        return b.op("div", 1, _power(b, x, -y))
    if y == 0:
        return b.constant(1, x.dtype)
    square = _square(b, _power(b, x, y // 2))
    return b.op("mul", square, x) if y % 2 else square


@elementwise("round", params=("rounding_method",))
def _round(b: Builder, x: Node, rounding_method: Any) -> Node:
    if rounding_method != lax.RoundingMethod.TO_NEAREST_EVEN:
        raise UnsupportedError("rounding away from zero")
    return b.op("round", x)


@elementwise("div")
def _quotient(b: Builder, x: Node, y: Node) -> Node:
    if x.dtype.kind == "f":
        return b.op("div", x, y)
    return b.select(b.op("eq", y, 0), -1, b.op("div", x, _safe_divisor(b, x, y)))


@elementwise("rem")
def _remainder(b: Builder, x: Node, y: Node) -> Node:
    if x.dtype.kind == "f":
        raise UnsupportedError("the remainder of floats")
    return b.select(b.op("eq", y, 0), x, b.op("rem", x, _safe_divisor(b, x, y)))


def _safe_divisor(b: Builder, x: Node, y: Node) -> Node:
    """Replace a divisor that would make the processor trap by one."""
    traps = b.op("eq", y, 0)
    if x.dtype.kind == "i":
        overflows = b.op("and", b.op("eq", x, np.iinfo(x.dtype).min), b.op("eq", y, -1))
        traps = b.op("or", traps, overflows)
    return b.select(traps, 1, y)


def _reinterpreted(b: Builder, x: Node, kind: str) -> Node:
    return b.convert(x, np.dtype(f"{kind}{x.dtype.itemsize}"))


def _shift(name: str, kind: str, b: Builder, x: Node, places: Node) -> Node:
    """A shift by the whole width or more leaves zeros, or in an arithmetic shift the sign."""
    last, places = 8 * x.dtype.itemsize - 1, _reinterpreted(b, places, "u")
    within = _reinterpreted(b, b.op("min", places, last), kind)
    result = b.convert(b.op(name, _reinterpreted(b, x, kind), within), x.dtype)
    return result if kind == "i" else b.select(b.op("le", places, last), result, 0)


elementwise("shift_left")(partial(_shift, "shift_left", "u"))
elementwise("shift_right_logical")(partial(_shift, "shift_right", "u"))
elementwise("shift_right_arithmetic")(partial(_shift, "shift_right", "i"))


@elementwise("population_count")
def _population_count(b: Builder, x: Node) -> Node:
    return b.convert(b.op("count_bits", _reinterpreted(b, x, "u")), x.dtype)


@elementwise("convert_element_type", params=("new_dtype",))
def _converted(b: Builder, x: Node, new_dtype: np.dtype) -> Node:
    if new_dtype == BOOL and x.dtype != BOOL:
        return b.op("ne", x, 0)
    if x.dtype.kind != "f" or new_dtype.kind == "f":
        return b.convert(x, new_dtype)
    # A float saturates at the ends of the integer's range, and NaN becomes zero.
    limits = np.iinfo(new_dtype)
    low, high = b.op("le", x, float(limits.min)), b.op("le", float(limits.max + 1), x)
    outside = b.op("or", b.op("or", low, high), b.op("ne", x, x))
    whole = b.convert(b.select(outside, 0, x), new_dtype)
    return b.select(low, limits.min, b.select(high, limits.max, whole))
