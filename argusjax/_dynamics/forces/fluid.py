"""Drag and lift in a fluid, by MuJoCo's two models: a body's inertia box, or a geom's ellipsoid.

Drag on a light link is stiff, so it is linearly implicit. With `D` the slope of the drag against
the velocity, a link has the further inertia `θ h D` during the substep, where θ goes from the
trapezoid rule to implicit Euler as for a joint's damper. Lift is explicit.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.forces import Drag
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.forces.frames import Fixtures, Posture
from argusjax._dynamics.tree.links import Links
from argusjax._math.indexing import rows, summed
from argusjax._math.records import masked
from argusjax._math.solve import TINY, square_root
from argusjax._math.spatial import Inertia, Spatial, rotated_inertia
from argusjax._math.vector import Sym3, Vec3


class Fluid:
    """The boxes or the ellipsoids of a scene, through a tick."""

    def __init__(self, tree: Topology, state: State, links: Links, drags: list[Drag]) -> None:
        self._fixtures = Fixtures(tree, state.bodies, links, [drag.frame for drag in drags])
        self._mass, self._count = rows(links.mass, self._fixtures.link), len(tree.links)
        columns = (
            np.array(values, links.mass.dtype).T for values in list(zip(*drags, strict=True))[1:]
        )
        self._size, self._density, self._viscosity, self._wind, self._ellipsoid = columns

    def loads(self, now: Posture, h: jax.Array) -> tuple[Spatial, Inertia]:
        """Return the force on each link and its further inertia, both about its pivot."""
        placed = self._fixtures.placed(now)
        axes = placed.orientation.matrix()
        spin, velocity = placed.twist.angular, placed.twist.linear - Vec3(*self._wind)
        motion = Spatial(axes.transposed() @ spin, axes.transposed() @ velocity)
        medium = self._size, self._density, self._viscosity
        own, slope = (
            _ellipsoid(motion, *medium, self._ellipsoid)
            if self._ellipsoid.size
            else _box(motion, *medium)
        )
        force = Spatial(axes @ own.angular, axes @ own.linear).force_from(placed.lever)

        damper = h * sum(slope.linear.parts())
        slope = slope * (h * (self._mass + damper) / (2 * self._mass + damper + TINY))
        zero = jnp.zeros_like(damper)
        angular, linear = (
            rotated_inertia(axes, Sym3(part.x, part.y, part.z, zero, zero, zero))
            for part in (slope.angular, slope.linear)
        )
        inertia = Inertia(angular, Inertia.zero(zero).coupling, linear).shifted_from(placed.lever)
        alive, link = self._fixtures.alive, self._fixtures.link
        return summed(masked(alive, (force, inertia)), link, self._count)


def _box(motion: Spatial, size: Any, density: Any, viscosity: Any) -> tuple[Spatial, Spatial]:
    """Return the force in the box's axes, and the slope of each component."""
    edges, diameter = 2 * size, 2 * size.mean(axis=0)
    after, before = np.roll(edges, -1, axis=0), np.roll(edges, 1, axis=0)
    stokes = math.pi * viscosity * diameter
    linear = Spatial(Vec3(*[stokes * diameter**2] * 3), Vec3(*[3 * stokes] * 3))
    square = Spatial(
        Vec3(*density * edges * (after**4 + before**4) / 64), Vec3(*density * after * before / 2)
    )
    return (
        jax.tree.map(lambda v, a, b: -(a + b * jnp.abs(v)) * v, motion, linear, square),
        jax.tree.map(lambda v, a, b: a + 2 * b * jnp.abs(v), motion, linear, square),
    )


def _ellipsoid(
    motion: Spatial, size: Any, density: Any, viscosity: Any, numbers: Any
) -> tuple[Spatial, Spatial]:
    """Return the force in the ellipsoid's axes, and a bound on the slope of its drag."""
    (blunt, slender, angular, kutta, magnus), spin = numbers[:5], motion.angular
    velocity, (speed, heading) = motion.linear, motion.linear.polar()
    after, before = np.roll(size, -1, axis=0), np.roll(size, 1, axis=0)
    _, middle, longest = np.sort(size, axis=0)

    # The areas are shares of the largest, whose fourth power would be too small for float32.
    largest, shares = math.pi * longest * middle, after * before / (longest * middle)
    normal = _scaled(heading, shares**2)
    facing, steepness = normal.dot(heading), normal.dot(normal)
    shadow = square_root(steepness / jnp.where(facing > 0, facing, 1))
    cosine = facing / jnp.where(steepness > 0, steepness, 1)
    circulation = normal.cross(velocity) * (kutta * cosine * shadow * largest)
    volume = 4 / 3 * math.pi * size.prod(axis=0)
    lift = (circulation + spin * (magnus * volume)).cross(velocity)

    # The fluid that moves along has momentum, which the body must turn.
    momentum, turning = _scaled(velocity, numbers[5:8]), _scaled(spin, numbers[8:11])
    inviscid = Spatial(momentum.cross(velocity) + turning.cross(spin), momentum.cross(spin) + lift)

    moments = 8 / 15 * math.pi * size * np.maximum(after, before) ** 4
    widest = 8 / 15 * math.pi * middle * longest**4
    swirl = _scaled(spin, density * (angular * moments + slender * (widest - moments))).norm()
    wake = density * speed * largest * (blunt * shadow + slender * (1 - shadow))
    diameter = 2 * size.mean(axis=0)
    stokes = math.pi * viscosity * diameter
    against_spin, against_speed = stokes * diameter**2 + swirl, 3 * stokes + wake
    force = inviscid * density - Spatial(spin * against_spin, velocity * against_speed)
    return force, Spatial(Vec3(*[against_spin + swirl] * 3), Vec3(*[against_speed + wake] * 3))


def _scaled(vector: Vec3, factors: Any) -> Vec3:
    return Vec3(*(part * factor for part, factor in zip(vector.parts(), factors, strict=True)))
