"""The shortest path between two points that passes around, or through, a sphere or a cylinder.

The path is found in a plane, where the obstacle is a circle (Garner and Pandy 2000). A sphere's
plane holds its centre and both ends. A cylinder's is square to its axis, z, and the path then
climbs at a constant slope. Points in the plane are vectors whose z is zero.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._math.records import select
from argusjax._math.solve import square_root
from argusjax._math.vector import Vec3

# A path tells whether it touches the circle, its first and last point there, and the arc between.
Path = tuple[jax.Array, Vec3, Vec3, jax.Array]

_BISECTIONS = 12


def wrapped(
    path: Callable[..., Path], start: Vec3, end: Vec3, side: Vec3, *numbers: Any
) -> tuple[jax.Array, Vec3, Vec3]:
    """Return the length, and its gradients by the two ends. All is in the obstacle's frame."""
    radius, is_cylinder, has_side = numbers[0], numbers[1] != 0, numbers[2] != 0
    one, zero = jnp.ones_like(start.x), jnp.zeros_like(start.x)
    x, (size, z) = start.polar()[1], start.cross(end).polar()
    # If the ends are in line with the centre, any plane through them serves.
    spare = select(jnp.abs(x.x) < 0.7, Vec3(one, zero, zero), Vec3(zero, one, zero))
    z = select(size > 1e-6 * start.dot(start), z, x.cross(spare).polar()[1])
    x, z = select(is_cylinder, (Vec3(one, zero, zero), Vec3(zero, zero, one)), (x, z))
    y = z.cross(x)

    first, last, beside = (Vec3(each.dot(x), each.dot(y), zero) for each in (start, end, side))
    touches, arrival, departure, arc = path(first, last, beside, has_side, radius)
    (before, leaving), (after, reaching) = (first - arrival).polar(), (last - departure).polar()
    flat, rise = before + arc + after, (end - start).dot(z)
    length, slope = Vec3(flat, zero, rise).polar()
    back = (x * leaving.x + y * leaving.y) * slope.x - z * slope.z
    onward = (x * reaching.x + y * reaching.y) * slope.x + z * slope.z

    touches &= (first.norm() > radius) & (last.norm() > radius)
    distance, direction = (end - start).polar()
    return select(touches, (length, back, onward), (distance, -direction, direction))


def path_around(first: Vec3, last: Vec3, side: Vec3, has_side: Any, radius: Any) -> Path:
    """Go round the way that leads past `side`, or else the shorter way."""
    winding = jnp.where(has_side, _turn(first, side) + _turn(side, last), _turn(first, last))
    sense = jnp.where(winding < 0, -1, jnp.ones_like(winding))
    # Each end sees its point of tangency this far round the circle.
    lead, trail = (
        jnp.arctan2(square_root(each.dot(each) - radius * radius), radius) for each in (first, last)
    )
    angle = jnp.abs(winding) - lead - trail
    points = _turned(first, sense * lead) * radius, _turned(last, -sense * trail) * radius
    return angle > 0, *points, angle * radius


def path_through(first: Vec3, last: Vec3, _: Vec3, __: Any, radius: Any) -> Path:
    """Touch the circle at one point, as through a ring, unless the straight way crosses it."""
    way = last - first
    nearest = first + way * jnp.clip(-first.dot(way) / (way.dot(way) + 1e-20), 0, 1)
    winding = _turn(first, last)

    def slope(share: jax.Array) -> jax.Array:
        """The path's length grows at this rate as the point moves towards `last`."""
        point = _turned(first, winding * share) * radius
        pull = (point - first).polar()[1] + (point - last).polar()[1]
        return point.cross(pull).z * winding

    def halve(bracket: tuple[jax.Array, jax.Array], _: None) -> tuple[Any, None]:
        low, high = bracket
        middle = (low + high) / 2
        return select(slope(middle) > 0, (low, middle), (middle, high)), None

    bracket = jnp.zeros_like(winding), jnp.ones_like(winding)
    low, high = lax.stop_gradient(lax.scan(halve, bracket, length=_BISECTIONS)[0])
    # A last step by the secant rule makes the point precise, and gives it a derivative.
    below, above = slope(low), slope(high)
    rise = jnp.where(above > below, above - below, 1)
    share = low - (high - low) * jnp.clip(below / rise, -1, 0)
    point = _turned(first, winding * share) * radius
    return nearest.norm() > radius, point, point, jnp.zeros_like(share)


def _turn(start: Vec3, end: Vec3) -> jax.Array:
    """Return the angle from one point to another, as seen from the centre."""
    sine, cosine = start.cross(end).z, start.dot(end)
    return jnp.arctan2(sine, jnp.where(jnp.abs(sine) + jnp.abs(cosine) > 1e-15, cosine, 1))


def _turned(point: Vec3, angle: jax.Array) -> Vec3:
    """Return the direction of a point, turned by an angle."""
    unit, cosine, sine = point.polar()[1], jnp.cos(angle), jnp.sin(angle)
    return Vec3(unit.x * cosine - unit.y * sine, unit.x * sine + unit.y * cosine, unit.z)
