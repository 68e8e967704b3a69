"""Arithmetic that the tests of convex shapes share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.shapes import FAR, Manifold, Solid
from argusjax._math.bounds import larger
from argusjax._math.records import Scalar, select
from argusjax._math.vector import Mat3, Vec3

T = TypeVar("T")

TINY = 1e-16  # A derivative divides by the square of this least divisor, which float32 still holds.


def slots(count: int) -> jax.Array:
    """The indices of a manifold's points, or of a list of candidates."""
    return jnp.arange(count, dtype=jnp.int32)


def stacked(values: Sequence[T]) -> T:
    """Stack records of scalars into one record of arrays."""
    return jax.tree.map(lambda *scalars: jnp.stack(scalars), *values)


def signed(positive: Scalar, value: Scalar) -> Scalar:
    return jnp.where(positive, value, -value)


def safe_divide(above: Scalar, below: Scalar) -> Scalar:
    """The quotient, or just `above` where `below` vanishes."""
    return above / jnp.where(jnp.abs(below) > TINY, below, 1)


def safe_sqrt(square: Scalar) -> Scalar:
    """The square root, but never less than that of `TINY`, so that it can divide."""
    return jnp.sqrt(jnp.where(square > TINY, square, TINY))


def along(axes: Mat3, local: Vec3) -> Vec3:
    """The vector with these components along the rows of `axes`."""
    return axes.x * local.x + axes.y * local.y + axes.z * local.z


def total(size: Vec3) -> Scalar:
    return size.x + size.y + size.z


def rounding_error(first: Solid, second: Solid) -> Scalar:
    """The length that rounding may add to a distance between the two."""
    scale = lax.stop_gradient(total(first.size) + total(second.size))
    return jnp.finfo(scale.dtype).eps * scale


def concatenated(groups: Sequence[T]) -> T:
    """Concatenate records of arrays."""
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


def with_least_gap(distance: Scalar, tolerance: Scalar, points: Manifold) -> Manifold:
    """Correct the gaps so that the least equals the shapes' distance, to within `tolerance`.

    Clipping alone gives too wide a gap if it left out the deepest point, and too narrow a gap just
    beyond the edge of a face.
    """
    gap = points.gap
    excess = larger(gap.min() - distance - tolerance, 0)
    change = lax.stop_gradient(larger(-excess, distance - tolerance - gap))
    return replace(points, gap=jnp.where(gap < FAR, gap + change, FAR))
