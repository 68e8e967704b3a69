"""Arithmetic that the tests of convex shapes share."""

from collections.abc import Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.solids import FAR, Manifold
from argusjax._math.records import Scalar, select
from argusjax._math.vector import Mat3, Vec3

T = TypeVar("T")

TINY = 1e-16  # the least divisor: a derivative divides by its square, which float32 still holds


def places(count: int) -> jax.Array:
    """`(count, 1)`: the numbers of a manifold's points."""
    return lax.broadcasted_iota(jnp.int32, (count, 1), 0)


def listed(values: Sequence[T]) -> T:
    """Values along a new first axis. Unlike a stack, this vectorises inside a larger loop."""
    place = places(len(values))
    result = values[-1]
    for k in reversed(range(len(values) - 1)):
        result = select(place == k, values[k], result)
    return result


def signed(positive: Scalar, value: Scalar) -> Scalar:
    return jnp.where(positive, value, -value)


def clamp(value: Scalar, low: Scalar, high: Scalar) -> Scalar:
    """`jnp.clip`, but cheaper, and with the whole derivative when the value is on a bound."""
    return jnp.where(value < low, low, jnp.where(value > high, high, value))


def ratio(above: Scalar, below: Scalar) -> Scalar:
    """The quotient, or just `above` where `below` vanishes."""
    return above / jnp.where(jnp.abs(below) > TINY, below, 1)


def root(square: Scalar) -> Scalar:
    """The square root, but never less than that of `TINY`, so that it can divide."""
    return jnp.sqrt(jnp.where(square > TINY, square, TINY))


def along(axes: Mat3, local: Vec3) -> Vec3:
    """The vector with these components along the rows of `axes`."""
    return axes.x * local.x + axes.y * local.y + axes.z * local.z


def manifold(used: Scalar, gap: Scalar, normal: Vec3, position: Vec3) -> Manifold:
    gap = jnp.where(used, gap, FAR)
    return jax.tree.map(lambda a: jnp.broadcast_to(a, gap.shape), Manifold(gap, normal, position))
