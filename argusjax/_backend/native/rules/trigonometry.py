"""Sines, cosines and arctangents as polynomials, which vectorise and need no maths library.

Each reduces its argument to a short interval and sums a Taylor series there. The results are
within a few roundings of one, for angles of up to 1e4 rad in float32 and 1e8 in float64.
"""

import math
from collections.abc import Sequence

from argusjax._backend.native.builder import Builder
from argusjax._backend.native.ir import Node
from argusjax._backend.native.rules.elementwise import elementwise

# Each triple sums to π. Its first two parts have so few bits that their multiples are exact (the
# reduction of Cody and Waite). The keys are the sizes of the float types.
_HALF_TURN = {
    4: (3.140625, 9.67502593994140625e-4, 1.509957990978376432e-7),
    8: (3.14159250259399414062, 1.50995788317231927067e-7, 1.07806057163162381058e-14),
}
_SINE_TERMS, _ARCTANGENT_TERMS = {4: 7, 8: 11}, {4: 8, 8: 20}


@elementwise("sin")
def _sine(b: Builder, x: Node) -> Node:
    sign, rest = _reduced(b, x)
    return b.op("mul", b.op("mul", sign, rest), _over_factorials(b, rest, 1))


@elementwise("cos")
def _cosine(b: Builder, x: Node) -> Node:
    sign, rest = _reduced(b, x)
    return b.op("mul", sign, _over_factorials(b, rest, 0))


def _reduced(b: Builder, x: Node) -> tuple[Node, Node]:
    """Write the angle as kπ + rest, and return (-1)^k and the rest."""
    halves, rest = b.op("round", b.op("mul", x, 1 / math.pi)), x
    for part in _HALF_TURN[x.dtype.itemsize]:
        rest = b.op("sub", rest, b.op("mul", halves, part))
    odd = b.op("sub", halves, b.op("mul", 2, b.op("floor", b.op("mul", halves, 0.5))))
    # A huge angle reduces to mere rounding error, which must not make the series overflow.
    return b.op("sub", 1, b.op("mul", 2, odd)), b.select(b.op("lt", 2, b.op("abs", rest)), 0, rest)


def _over_factorials(b: Builder, x: Node, first: int) -> Node:
    orders = range(first, 2 * _SINE_TERMS[x.dtype.itemsize], 2)
    return _series(b, b.op("mul", x, x), [1 / math.factorial(order) for order in orders])


@elementwise("atan2")
def _arctangent(b: Builder, y: Node, x: Node) -> Node:
    rise, run = b.op("abs", y), b.op("abs", x)
    steep = b.op("lt", run, rise)
    slope = b.op("div", b.select(steep, run, rise), b.select(steep, rise, run))
    slope = b.select(b.op("eq", rise, run), b.convert(b.op("ne", rise, 0), x.dtype), slope)
    # Beyond π/8, the series is taken about π/4.
    far = b.op("lt", math.tan(math.pi / 8), slope)
    slope = b.select(far, b.op("div", b.op("sub", slope, 1), b.op("add", slope, 1)), slope)
    weights = [1 / (2 * k + 1) for k in range(_ARCTANGENT_TERMS[x.dtype.itemsize])]
    angle = b.op("mul", slope, _series(b, b.op("mul", slope, slope), weights))
    angle = b.select(far, b.op("add", angle, math.pi / 4), angle)
    angle = b.select(steep, b.op("sub", math.pi / 2, angle), angle)
    behind = b.op("lt", b.op("copysign", 1, x), 0)
    return b.op("copysign", b.select(behind, b.op("sub", math.pi, angle), angle), y)


def _series(b: Builder, square: Node, weights: Sequence[float]) -> Node:
    """The alternating sum of the weights times the powers of `square`, by Horner's rule."""
    total = b.constant(weights[-1], square.dtype)
    for weight in reversed(weights[:-1]):
        total = b.op("sub", weight, b.op("mul", square, total))
    return total
