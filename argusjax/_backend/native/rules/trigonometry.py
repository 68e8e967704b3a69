"""Sines, cosines and arctangents as polynomials, which vectorise and need no maths library.

Each reduces its argument to a short interval and sums a Taylor series there. The results are
within a few roundings of the truth, for angles of up to 1e4 rad in float32 and 1e8 in float64.
"""

import math
from collections.abc import Sequence

from argusjax._backend.native.builder import Builder
from argusjax._backend.native.ir import Node
from argusjax._backend.native.rules.elementwise import elementwise

# Each sums to π/2. The first two parts have so few bits that their multiples are exact (the
# reduction of Cody and Waite). The keys are the sizes of the float types.
_QUARTER_TURN = {
    4: (1.5703125, 4.837512969970703125e-4, 7.54978995489188216e-8),
    8: (1.57079625129699707031, 7.54978941586159635335e-8, 5.39030285815811905290e-15),
}
_SINE_TERMS, _ARCTANGENT_TERMS = {4: 5, 8: 9}, {4: 8, 8: 20}


@elementwise("sin")
def _sine(b: Builder, x: Node) -> Node:
    return _turned_sine(b, x, 0)


@elementwise("cos")
def _cosine(b: Builder, x: Node) -> Node:
    return _turned_sine(b, x, 1)


def _turned_sine(b: Builder, x: Node, further: int) -> Node:
    """The sine of `x` plus so many quarter turns."""
    quarters, rest = b.op("round", b.op("mul", x, 2 / math.pi)), x
    for part in _QUARTER_TURN[x.dtype.itemsize]:
        rest = b.op("sub", rest, b.op("mul", quarters, part))
    # Nothing is left of a huge angle but rounding errors, which must not make the series overflow.
    rest = b.select(b.op("lt", 1, b.op("abs", rest)), 0, rest)
    square, terms = b.op("mul", rest, rest), range(_SINE_TERMS[x.dtype.itemsize])
    odd = b.op("mul", rest, _series(b, square, [1 / math.factorial(2 * k + 1) for k in terms]))
    even = _series(b, square, [1 / math.factorial(2 * k) for k in terms])

    def in_upper_half(period: int) -> Node:
        cycles = b.op("mul", b.op("add", quarters, further), 1 / period)
        return b.op("le", 0.5, b.op("sub", cycles, b.op("floor", cycles)))

    size = b.select(in_upper_half(2), even, odd)
    return b.select(in_upper_half(4), b.op("neg", size), size)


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
