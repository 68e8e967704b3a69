"""Where a ray enters a hull, which is the intersection of its faces' half-spaces.

The ray enters at the last of the planes that face it, if that comes before the first of those that
face away (Haines 1991, Fast Ray-Convex Polyhedron Intersection).
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.raycast.convex import ENTRIES, MISS, divided
from argusjax._data.geometry import Hulls
from argusjax._math.lists import row_at
from argusjax._math.records import select
from argusjax._math.vector import Vec3


def enter_hull(
    origin: Vec3, direction: Vec3, size: Vec3, hulls: Hulls, shape: jax.Array, limit: jax.Array
) -> tuple[jax.Array, Vec3]:
    """The distance, and the normal in the hull's frame. Hits beyond `limit` may be missed."""
    # Starting from just outside the hull's box keeps the precision for a far origin.
    box = size * 1.01
    start, scaled = ENTRIES["box"](origin, direction, box), divided(origin, box)
    in_box = (jnp.abs(scaled.x) <= 1) & (jnp.abs(scaled.y) <= 1) & (jnp.abs(scaled.z) <= 1)
    reaches = in_box | ((start >= 0) & (start <= limit))
    start = jnp.maximum(start, 0)
    point, heading = divided(origin + direction * start, size), divided(direction, size)
    ranges = row_at(hulls.ranges, shape)

    def cut(state: Any) -> Any:
        face, enter, leave, normal = state
        plane = row_at(hulls.planes, face)
        depth, rate = plane[3] - Vec3.of(plane).dot(point), Vec3.of(plane).dot(heading)
        crossing = depth / jnp.where(jnp.abs(rate) > 1e-15, rate, 1e-15)
        enters = rate < -1e-15
        enter, normal = select(
            enters & (crossing > enter), (crossing, Vec3.of(plane)), (enter, normal)
        )
        return face + 1, enter, jnp.where(enters, leave, jnp.minimum(leave, crossing)), normal

    def goes_on(state: Any) -> jax.Array:
        return reaches & (state[0] < ranges[3]) & (state[1] <= state[2])

    far = jnp.full_like(start, jnp.inf)
    _, enter, leave, normal = lax.while_loop(goes_on, cut, (ranges[2], -far, far, direction))
    normal = divided(normal, size)
    return jnp.where(reaches & (enter <= leave), start + enter, MISS), normal * (1 / normal.norm())
