"""Bounding a value by a plain selection.

Each bound takes one instruction, where `jnp.maximum` takes three to keep a NaN of either operand.
These keep a NaN of the value alone, and on a bound they keep the value's whole derivative.
"""

import jax.numpy as jnp

from argusjax._math.records import Scalar


def larger(value: Scalar, low: Scalar) -> Scalar:
    return jnp.where(low > value, low, value)


def smaller(value: Scalar, high: Scalar) -> Scalar:
    return jnp.where(high < value, high, value)


def clamp(value: Scalar, low: Scalar, high: Scalar) -> Scalar:
    return larger(smaller(value, high), low)
