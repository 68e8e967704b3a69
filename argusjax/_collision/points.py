"""Arithmetic that the tests of convex shapes share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.solids import FAR, Manifold, Solid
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


def larger(a: Scalar, b: Scalar) -> Scalar:
    """`jnp.maximum`, but cheaper, and with the whole derivative of `a` in a tie."""
    return jnp.where(b > a, b, a)


def smaller(a: Scalar, b: Scalar) -> Scalar:
    return jnp.where(b < a, b, a)


def total(size: Vec3) -> Scalar:
    return size.x + size.y + size.z


def rounding(first: Solid, second: Solid) -> Scalar:
    """The length that rounding may add to a distance between the two."""
    scale = lax.stop_gradient(total(first.size) + total(second.size))
    return jnp.finfo(scale.dtype).eps * scale


def joined(groups: Sequence[T]) -> T:
    """Records of `(rows, worlds)` arrays, one after another."""
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *groups)


def best_of(scores: jax.Array, candidates: T) -> tuple[jax.Array, T]:
    """The highest score along the first axis, and the first candidate that has it."""

    def keep(best: tuple[jax.Array, T], new: tuple[jax.Array, T]) -> tuple[Any, None]:
        return select(new[0] > best[0], new, best), None

    lowest = jnp.full(scores.shape[1:], -jnp.inf, scores.dtype)
    start = (lowest, jax.tree.map(lambda _: jnp.zeros_like(lowest), candidates))
    return lax.scan(keep, start, (lax.stop_gradient(scores), candidates))[0]


def manifold(used: Scalar, gap: Scalar, normal: Vec3, position: Vec3) -> Manifold:
    gap = jnp.where(used, gap, FAR)
    return jax.tree.map(lambda a: jnp.broadcast_to(a, gap.shape), Manifold(gap, normal, position))


def reversed_where(condition: Scalar, points: Manifold) -> Manifold:
    """The manifold of the same two shapes in the other order."""
    return replace(points, normal=select(condition, -points.normal, points.normal))


def reaching(distance: Scalar, slack: Scalar, points: Manifold) -> Manifold:
    """The points, with gaps corrected so that the least is the shapes' distance, within `slack`.

    Otherwise it is too wide if the deepest point was left out, and too narrow just off a face.
    """
    gap = points.gap
    excess = larger(reduce(smaller, list(gap)) - distance - slack, 0)
    change = lax.stop_gradient(larger(-excess, distance - slack - gap))
    return replace(points, gap=jnp.where(gap < FAR, gap + change, FAR))
