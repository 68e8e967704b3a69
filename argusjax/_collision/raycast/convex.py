"""Where a ray enters a plane or a convex shape, and the normal there, in the shape's frame.

A box is the intersection of three slabs, and a cylinder that of a slab and an infinite cylinder.
The ray is inside each for an interval, and enters the shape at the latest entry if that is before
the earliest exit. This is the slab test (Ericson 2005, Real-Time Collision Detection, section 5.3).

Directions have length one. A ray that starts inside enters at a negative distance.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from argusjax._data.geometry import ShapeKind
from argusjax._math.records import select
from argusjax._math.vector import Vec3

MISS = -1.0
_LEVEL = 1e-15  # A ray nears a surface at least at this rate, so that nothing divides by zero.


def slab(start: jax.Array, rate: jax.Array, half: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The distances between which a coordinate is within `half` of zero."""
    ahead, speed = jnp.where(rate < 0, start, -start), jnp.maximum(jnp.abs(rate), _LEVEL)
    level_inside = (speed == _LEVEL) & (jnp.abs(start) <= half)
    ahead, half = jnp.where(level_inside, 0, ahead), jnp.where(level_inside, 1, half)
    inverse = 1 / speed
    return (ahead - half) * inverse, (ahead + half) * inverse


def _tube(origin: Vec3, direction: Vec3, radius: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The distances between which a ray is within `radius` of the z axis, reversed for a miss."""
    square = direction.x * direction.x + direction.y * direction.y
    inverse = 1 / jnp.maximum(square, _LEVEL**2)
    middle = -(origin.x * direction.x + origin.y * direction.y) * inverse
    # Going to the nearest point first keeps the precision for a far origin.
    x, y = origin.x + direction.x * middle, origin.y + direction.y * middle
    room = radius * radius - x * x - y * y
    half = jnp.where(room >= 0, jnp.sqrt(jnp.maximum(room, 0)) * jnp.sqrt(inverse), -1)
    return middle - half, middle + half


def _common(*spans: tuple[jax.Array, jax.Array]) -> jax.Array:
    enter, leave = spans[0]
    for low, high in spans[1:]:
        enter, leave = jnp.maximum(enter, low), jnp.minimum(leave, high)
    return jnp.where(enter <= leave, enter, MISS)


def _enter_plane(origin: Vec3, direction: Vec3, size: Vec3) -> jax.Array:
    return jnp.where(direction.z < -_LEVEL, origin.z / jnp.maximum(-direction.z, _LEVEL), MISS)


def _enter_capsule(origin: Vec3, direction: Vec3, size: Vec3) -> jax.Array:
    enter, leave = _tube(origin, direction, size.x)
    height = origin.z + direction.z * enter
    # A ray that enters the tube beyond an end can only come in through the ball at that end.
    offset = Vec3(origin.x, origin.y, origin.z - jnp.clip(height, -size.z, size.z))
    middle = -offset.dot(direction)
    nearest = offset + direction * middle
    room = size.x * size.x - nearest.dot(nearest)
    ball = jnp.where(room >= 0, middle - jnp.sqrt(jnp.maximum(room, 0)), MISS)
    return jnp.where((jnp.abs(height) < size.z) & (enter <= leave), enter, ball)


def _enter_box(origin: Vec3, direction: Vec3, size: Vec3) -> jax.Array:
    return _common(
        slab(origin.x, direction.x, size.x),
        slab(origin.y, direction.y, size.y),
        slab(origin.z, direction.z, size.z),
    )


def _enter_cylinder(origin: Vec3, direction: Vec3, size: Vec3) -> jax.Array:
    return _common(_tube(origin, direction, size.x), slab(origin.z, direction.z, size.z))


def divided(vector: Vec3, size: Vec3) -> Vec3:
    return Vec3(vector.x / size.x, vector.y / size.y, vector.z / size.z)


def _enter_ellipsoid(origin: Vec3, direction: Vec3, size: Vec3) -> jax.Array:
    """Scale space so that the ellipsoid is the unit ball."""
    origin, direction = divided(origin, size), divided(direction, size)
    inverse = 1 / jnp.maximum(direction.dot(direction), _LEVEL**2)
    middle = -origin.dot(direction) * inverse
    nearest = origin + direction * middle
    room = 1 - nearest.dot(nearest)
    return jnp.where(room >= 0, middle - jnp.sqrt(jnp.maximum(room, 0) * inverse), MISS)


def _unit(vector: Vec3) -> Vec3:
    return vector * (1 / jnp.sqrt(jnp.maximum(vector.dot(vector), 1e-18)))


def _facing(point: jax.Array, rate: jax.Array, half: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The side of a slab that faces the ray, as a sign, and how far outside that a point is."""
    sign = -jnp.sign(rate)
    return sign, jnp.where(jnp.abs(rate) > _LEVEL, sign * point - half, -1e30)


def _plane_normal(point: Vec3, direction: Vec3, size: Vec3) -> Vec3:
    return Vec3(0.0, 0.0, 1.0)


def _capsule_normal(point: Vec3, direction: Vec3, size: Vec3) -> Vec3:
    return _unit(Vec3(point.x, point.y, point.z - jnp.clip(point.z, -size.z, size.z)))


def _box_normal(point: Vec3, direction: Vec3, size: Vec3) -> Vec3:
    x, beyond_x = _facing(point.x, direction.x, size.x)
    y, beyond_y = _facing(point.y, direction.y, size.y)
    z, beyond_z = _facing(point.z, direction.z, size.z)
    other = select(beyond_y >= beyond_z, Vec3(0.0, y, 0.0), Vec3(0.0, 0.0, z))
    return select(beyond_x >= jnp.maximum(beyond_y, beyond_z), Vec3(x, 0.0, 0.0), other)


def _cylinder_normal(point: Vec3, direction: Vec3, size: Vec3) -> Vec3:
    radial = Vec3(point.x, point.y, 0.0)
    z, beyond = _facing(point.z, direction.z, size.z)
    on_side = (radial.norm() - size.x > beyond) & ((radial.dot(direction) < 0) | (z == 0))
    return select(on_side, _unit(radial), Vec3(0.0, 0.0, z))


def _ellipsoid_normal(point: Vec3, direction: Vec3, size: Vec3) -> Vec3:
    size = jax.tree.map(lambda part: jnp.where(part > 0, part, 1), size)  # A plane has no size.
    return _unit(divided(divided(point, size), size))


# Each takes the origin, the direction and the size, and needs no derivative.
ENTRIES: dict[ShapeKind, Callable[[Vec3, Vec3, Vec3], jax.Array]] = {
    "plane": _enter_plane,
    "capsule": _enter_capsule,
    "box": _enter_box,
    "cylinder": _enter_cylinder,
    "ellipsoid": _enter_ellipsoid,
}
# Each takes the point of entry, the direction and the size.
NORMALS: dict[ShapeKind, Callable[[Vec3, Vec3, Vec3], Vec3]] = {
    "plane": _plane_normal,
    "capsule": _capsule_normal,
    "box": _box_normal,
    "cylinder": _cylinder_normal,
    "ellipsoid": _ellipsoid_normal,
}
