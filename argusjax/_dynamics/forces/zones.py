"""Whether a ray meets the volume of a site. Points and rays are in the site's frame.

Every volume is a box, a ball, a rod or a combination, each of which holds a ray over an interval.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.forces import Zone
from argusjax._math.solve import square_root
from argusjax._math.vector import Vec3

Interval = tuple[jax.Array, jax.Array]
_FAR = 1e9


def meets(zones: Sequence[Zone], start: Vec3, heading: Vec3) -> jax.Array:
    """Tell this for each zone and its ray. A heading of zero asks whether `start` is inside."""
    kinds = np.array([zone.kind for zone in zones])
    x, y, z = np.array([zone.size for zone in zones], start.x.dtype).T
    start, heading = jax.lax.stop_gradient((start, heading))

    def ball(radii: tuple[Any, ...], height: Any = 0) -> Interval:
        scales = [1 / np.maximum(radius, 1e-9) for radius in radii]
        point, way = (
            Vec3(
                *(part * scale for part, scale in zip(each, scales, strict=False)),
                *[0] * (3 - len(radii)),
            )
            for each in ((start.x, start.y, start.z - height), heading.parts())
        )
        return _within_one(point, way)

    def slab(axis: int, half: Any) -> Interval:
        scale = 1 / np.maximum(half, 1e-9)
        return _within_one(*(Vec3(each.parts()[axis] * scale, 0, 0) for each in (start, heading)))

    def cylinder() -> jax.Array:
        return _overlap(ball((x, x)), slab(2, y))

    tests = {
        "sphere": lambda: _overlap(ball((x, x, x))),
        "ellipsoid": lambda: _overlap(ball((x, y, z))),
        "box": lambda: _overlap(slab(0, x), slab(1, y), slab(2, z)),
        "cylinder": cylinder,
        "capsule": lambda: (
            cylinder() | _overlap(ball((x, x, x), y)) | _overlap(ball((x, x, x), -y))
        ),
    }
    found = jnp.zeros(start.x.shape, bool)
    for kind in np.unique(kinds):
        found |= (kinds == kind) & tests[kind]()
    return found


def _within_one(point: Vec3, way: Vec3) -> Interval:
    """Return the distances between which a line is within one of the origin. It may be empty."""
    square = way.dot(way)
    moves = square > 1e-12
    inverse = 1 / jnp.where(moves, square, 1)
    middle = jnp.where(moves, -point.dot(way) * inverse, 0)
    nearest = point + way * middle
    room = 1 - nearest.dot(nearest)
    half = jnp.where(room < 0, -_FAR, jnp.where(moves, square_root(room * inverse), _FAR))
    return middle - half, middle + half


def _overlap(*intervals: Interval) -> jax.Array:
    """Tell whether the intervals share a distance that is not negative."""
    entry, leaving = jnp.zeros_like(intervals[0][0]), intervals[0][1]
    for low, high in intervals:
        entry, leaving = jnp.maximum(entry, low), jnp.minimum(leaving, high)
    return entry <= leaving
