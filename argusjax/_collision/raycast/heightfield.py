"""Where a ray enters a heightfield, by a DDA traversal of the cells under it.

The ray is clipped to the field's bounding box, and then steps into whichever neighbouring cell it
reaches first (Amanatides and Woo 1987, A Fast Voxel Traversal Algorithm for Ray Tracing). Over each
of a cell's two triangles, the ray's height above the surface is linear in the distance. The first
change of sign is the hit.
"""

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.heightfield.grid import CORNERS, samples
from argusjax._collision.raycast.convex import MISS, slab
from argusjax._collision.shapes import Terrain
from argusjax._math.records import record, select
from argusjax._math.vector import Vec3


@record
class _Traversal:
    """The state of the traversal as the ray enters cell `(i, j)`."""

    i: jax.Array
    j: jax.Array
    travelled: jax.Array
    walking: jax.Array
    found: jax.Array  # This is the distance of the hit, or MISS.
    slope_x: jax.Array  # The slopes are those of the face that was hit, per cell.
    slope_y: jax.Array


def enter_heightfield(
    origin: Vec3, direction: Vec3, size: Vec3, terrain: Terrain, limit: jax.Array
) -> tuple[jax.Array, Vec3]:
    """The distance, which is negative without a hit within `limit`, and the normal.

    Neither has a derivative.
    """
    x_in, x_out = slab(origin.x, direction.x, size.x)
    y_in, y_out = slab(origin.y, direction.y, size.y)
    # The slab is widened, so that rounding cannot end the traversal just above a level field.
    z_in, z_out = slab(origin.z, direction.z, 1.01 * size.z + 1e-3 + 1e-5 * jnp.abs(origin.z))
    border = jnp.maximum(x_in, y_in)
    first = jnp.maximum(border, 0)
    # Above the highest sample there is nothing to hit. Below the lowest, everything is solid.
    descent = (origin.z > 0) & (z_in > first)
    first = jnp.where(descent, z_in, first)
    last = jnp.minimum(jnp.minimum(x_out, y_out), limit)
    z = origin.z + direction.z * first
    # The sides go down as far as the field is wide. A ray that runs beside them would otherwise
    # meet them through rounding, at some absurd depth.
    on_side = (z < 0) & (z > -size.z - 2 * jnp.maximum(size.x, size.y))
    reaches = (first <= last) & ((z_in <= z_out) & (first <= z_out) | on_side)
    length = jnp.minimum(last, jnp.maximum(z_out, first)) - first

    # From here on, x and y count cells, and distances start at `first`.
    per_x, per_y = (terrain.nx - 1) / (2 * size.x), (terrain.ny - 1) / (2 * size.y)
    u = (origin.x + direction.x * first + size.x) * per_x
    v = (origin.y + direction.y * first + size.y) * per_y
    du, dv = direction.x * per_x, direction.y * per_y
    i = jnp.clip(jnp.floor(u).astype(jnp.int32), 0, terrain.nx - 2)
    j = jnp.clip(jnp.floor(v).astype(jnp.int32), 0, terrain.ny - 2)

    def clearance(i: jax.Array, j: jax.Array, around: list[jax.Array], at: jax.Array) -> jax.Array:
        h00, h01, h10, h11 = around
        a, b = (u - i) + du * at, (v - j) + dv * at
        lower, upper = a * (h10 - h00) + b * (h11 - h10), a * (h11 - h01) + b * (h01 - h00)
        return (z - h00) + direction.z * at - jnp.where(a >= b, lower, upper)

    def distance_to(offset: jax.Array, rate: jax.Array) -> jax.Array:
        moves = jnp.abs(rate) > 1e-15
        return jnp.where(moves, offset / jnp.where(moves, rate, 1), 1e30)

    def cross_cell(walk: _Traversal) -> _Traversal:
        i, j, begin = walk.i, walk.j, walk.travelled
        around = h00, h01, h10, h11 = samples(terrain, i, j, CORNERS)
        to_x, to_y = distance_to(i + (du > 0) - u, du), distance_to(j + (dv > 0) - v, dv)
        end = jnp.clip(jnp.minimum(to_x, to_y), begin, length)
        diagonal = jnp.clip(distance_to((v - j) - (u - i), du - dv), begin, end)
        before, between, after = [clearance(i, j, around, at) for at in (begin, diagonal, end)]

        # The clearance is linear on either side of the diagonal.
        early = (between < 0) | (before < 0)
        low, high, above, below = select(
            early, (begin, diagonal, before, between), (diagonal, end, between, after)
        )
        above = jnp.maximum(above, 0)
        hit = early | (after < 0)
        found = low + (high - low) * (above / jnp.maximum(above - below, 1e-30))
        lower = (u - i) - (v - j) + (du - dv) * (low + high) / 2 >= 0
        slopes = select(lower, (h10 - h00, h11 - h10), (h11 - h01, h01 - h00))
        result = select(hit, (found, *slopes), (walk.found, walk.slope_x, walk.slope_y))

        along_x = to_x <= to_y
        i = i + jnp.where(along_x, jnp.where(du > 0, 1, -1), 0).astype(i.dtype)
        j = j + jnp.where(along_x, 0, jnp.where(dv > 0, 1, -1)).astype(j.dtype)
        inside = (i >= 0) & (i < terrain.nx - 1) & (j >= 0) & (j < terrain.ny - 1)
        return _Traversal(i, j, end, ~hit & (end < length) & inside, *result)

    zero = jnp.zeros_like(limit)
    buried = clearance(i, j, samples(terrain, i, j, CORNERS), zero) < 0
    walk = _Traversal(i, j, zero, reaches & ~buried, zero + MISS, zero, zero)
    walk = lax.while_loop(lambda walk: walk.walking, cross_cell, walk)

    normal = Vec3(-walk.slope_x * per_x, -walk.slope_y * per_y, zero + 1)
    wall = select(x_in >= y_in, Vec3(-jnp.sign(du), zero, zero), Vec3(zero, -jnp.sign(dv), zero))
    on_wall = reaches & buried & (border >= 0)
    distance = jnp.where(on_wall, first, jnp.where(walk.found >= 0, first + walk.found, MISS))
    return distance, select(on_wall, wall, normal * (1 / jnp.sqrt(normal.dot(normal))))
