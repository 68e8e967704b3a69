"""Finding where two shapes first meet on a straight path, by conservative advancement.

A speculative contact is a whole plane, so it would stop a shape that is only going to pass close to
an edge. The shapes are therefore moved on to where that plane is reached, and tested again (Mirtich
1996, Impulse-based Dynamic Simulation of Rigid Body Systems). That ends with a plane which they do
not reach, or with the contact at their impact. Time is counted in substeps.

Each advance goes a *skin* deep. A shape that slides over a flush seam then overlaps the next piece
least along the normal of the floor, and so does not catch on it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.broad_phase import DRIFT
from argusjax._collision.shapes import FAR, Manifold
from argusjax._math.bounds import smaller
from argusjax._math.records import Scalar, if_needed, masked, record, select, zeros_like
from argusjax._math.vector import Vec3

# The skin is this deep (m), but no deeper than this share of a pair's allowance.
_SKIN, _SKIN_SHARE = 2e-4, 0.8
# An approach by less than this share of the skin is no impact.
_SLIGHT = 0.05
# Each advance past a round shape leaves a quarter of the last one's error.
_TESTS = 6


@record
class Sweep:
    points: Manifold  # This was found after the second shape had moved on by `time` strides.
    time: jax.Array
    turn: jax.Array  # The nearest point's normal has turned by this much on the way.
    crossed: jax.Array  # The shapes met in the drift up to now.
    missed: jax.Array  # They did not, whatever the planes of the points suggest.


def skin_of(allowed: jax.Array) -> jax.Array:
    return jnp.minimum(_SKIN, _SKIN_SHARE * allowed)


def sweep(
    test: Callable[[Vec3], Manifold],
    stride: Vec3,
    skin: jax.Array,
    needed: jax.Array,
    least_travel: Scalar | None,
) -> Sweep:
    """Follow the second shape, which `test` shifts, by one `stride` on or by the drift back.

    A heightfield's search is slow, so it is given a `least_travel`. It is then only followed
    forwards, for a longer stride than that or for a glancing approach.
    """
    zero, no = jnp.zeros_like(skin), jnp.array(False)
    test = jax.jit(test, inline=True)
    nothing = zeros_like(test.eval_shape(stride))
    nothing = Manifold(
        nothing.gap + FAR, replace(nothing.normal, z=nothing.gap + 1), nothing.position
    )

    def advance(
        found: Sweep, time: jax.Array, start: Vec3
    ) -> tuple[jax.Array, jax.Array, Sweep, Vec3]:
        points = test(stride * time)
        closing, is_first = -stride.dot(points.normal), time == 0
        normal = _nearest_normal(points)
        start = select(is_first, normal, start)
        backwards = (
            no
            if least_travel is not None
            else jnp.where(is_first, stride.dot(normal) > 0, time < 0)
        )
        rate, left = select(backwards, (-closing, DRIFT + time), (closing, 1 - time))
        nears = rate > _SLIGHT * skin
        reaches = nears & (points.gap - rate * left < -_SLIGHT * skin)
        if least_travel is not None:
            travel = stride.norm()
            reaches &= (travel > least_travel) | (3 * rate < 2 * travel)
        has_met = (nears & (points.gap < -skin / 2)).any()
        step = jnp.where(reaches, (points.gap + skin) / jnp.where(reaches, rate, 1), left)
        step = smaller(step.min(), left)
        meets = reaches.any() | has_met
        onwards = Sweep(points, time, (normal - start).norm(), no, ~is_first)
        back = replace(select(is_first, onwards, found), crossed=meets, missed=~meets & ~is_first)
        going = reaches.any() & ~has_met & (left > 1e-3)
        return (
            going,
            time + jnp.where(backwards, -step, step),
            select(backwards, back, onwards),
            start,
        )

    def once(now: tuple[jax.Array, jax.Array, Sweep, Vec3], _: None) -> tuple[Any, None]:
        going, time, found, start = now
        return if_needed(going, lambda: advance(found, time, start), now), None

    first = needed, zero, Sweep(nothing, zero, zero, no, no), Vec3(zero, zero, zero)
    return lax.scan(once, first, length=_TESTS)[0][2]


def _nearest_normal(points: Manifold) -> Vec3:
    nearest = only_least(points.gap)
    return jax.tree.map(jnp.sum, masked(nearest, lax.stop_gradient(points.normal)))


def only_least(values: jax.Array) -> jax.Array:
    """Flag the first of the least values."""
    index = jnp.arange(len(values), dtype=jnp.int32)
    return index == jnp.where(values == values.min(), index, len(values)).min()
