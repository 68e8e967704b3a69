"""Directions from a cylinder's rim to a point, a line or another rim, in the cylinder's frame.

These are candidates for the separating axis. The closest point of a circle to a line is the root of
a quartic, and that to another circle the root of a polynomial of degree eight. Newton's method
finds both, in a fixed number of steps. A poor root only makes a poor candidate, which the
separating axis test rejects.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax.numpy as jnp
from jax import lax

from argusjax._collision.convex.common import safe_sqrt, signed, slots
from argusjax._collision.shapes import Solid
from argusjax._math.bounds import larger
from argusjax._math.records import Scalar, select
from argusjax._math.vector import Vec3

T = TypeVar("T")
Angle = tuple[Scalar, Scalar]  # An angle is held as its cosine and its sine.

STEPS = 8


def to_point(size: Vec3, point: Vec3) -> Vec3:
    """The direction to a point from the rim if that is nearest, and otherwise from the axis."""
    radial = safe_sqrt(point.x**2 + point.y**2)
    aside, above = radial - size.x, jnp.abs(point.z) - size.z
    rim = (aside > 0) & (above > 0)
    scale = jnp.where(rim, aside / radial, 1)
    return Vec3(point.x * scale, point.y * scale, jnp.where(rim, signed(point.z > 0, above), 0))


def to_line(size: Vec3, point: Vec3, direction: Vec3) -> Vec3:
    """The direction to a line. Seen along it, the line is a point and the rim half an ellipse."""
    sine = safe_sqrt(direction.x**2 + direction.y**2)
    u, v = select(sine > 1e-5, (direction.x / sine, direction.y / sine), (1.0, 0.0))
    wide, high = Vec3(v, -u, jnp.zeros_like(u)), Vec3(-direction.z * u, -direction.z * v, sine)
    x, y = point.dot(wide) / size.x, point.dot(high) / size.x
    minor = larger(jnp.abs(direction.z), 1e-4)

    # Newton's method runs on the tangent of the ellipse's angle. The equation is concave in it, so
    # steps from a right angle cannot overshoot, and they reach the root on the outer side.
    def step(given: tuple[Scalar, Scalar, Scalar], angle: Angle) -> Angle:
        (x, y, focus), (cosine, sine) = given, angle
        return _unit(larger(x - focus * cosine**3, 0), larger(y + focus * sine**3, 0))

    given = jnp.abs(x), (jnp.abs(y) - sine * size.z / size.x) * minor, 1 - minor**2
    cosine, sine = _converged(step, given, (jnp.zeros_like(x), jnp.ones_like(x)))
    # The factor keeps the direction long enough to count when the ellipse is thin.
    return (wide * signed(x >= 0, minor * cosine) + high * signed(y >= 0, sine)) * 1e4


def to_rims(size: Vec3, other: Solid) -> Vec3:
    """`(16,)`: the directions between each two rims, from four starts on the smaller, `other`."""
    slot = slots(16)
    center = other.center + other.axes.z * signed(slot & 4 > 0, other.size.z)
    center = Vec3(center.x, center.y, center.z - signed(slot & 8 > 0, size.z))
    given = (center, other.axes.x * other.size.x, other.axes.y * other.size.x), size.x

    def locate(given: Any, angle: Angle) -> tuple[Vec3, Vec3, Vec3, Scalar]:
        (center, u, v), _ = given
        spoke, tangent = u * angle[0] + v * angle[1], v * angle[0] - u * angle[1]
        point = center + spoke
        return point, spoke, tangent, 1 / jnp.sqrt(point.x**2 + point.y**2 + 1e-12)

    # Newton's method minimises half the squared distance from a point of the other rim to this rim.
    def step(given: Any, angle: Angle) -> Angle:
        point, spoke, tangent, inverse = locate(given, angle)
        share = 1 - given[1] * inverse
        outward = (point.x * tangent.x + point.y * tangent.y) * inverse
        bend = tangent.x**2 + tangent.y**2 - point.x * spoke.x - point.y * spoke.y - outward**2
        slope = share * (point.x * tangent.x + point.y * tangent.y) + point.z * tangent.z
        curve = outward**2 + share * bend + tangent.z**2 - point.z * spoke.z
        turn = -slope / larger(curve, 1.5 * jnp.abs(slope) + 1e-12)
        return _unit(angle[0] - turn * angle[1], angle[1] + turn * angle[0])

    one = jnp.ones_like(center.x)
    start = signed(slot & 1 > 0, one) * 0.5**0.5, signed(slot & 2 > 0, one) * 0.5**0.5
    point, _, tangent, inverse = locate(given, _converged(step, given, start))
    share = 1 - size.x * inverse
    between = Vec3(point.x * share, point.y * share, point.z)
    # Both vectors have one direction. `between` vanishes if the rims touch, and `across` if they
    # are parallel.
    across = tangent.cross(Vec3(-point.y * inverse, point.x * inverse, jnp.zeros_like(one)))
    return between + across * signed(across.dot(between) >= 0, one)


def _unit(x: Scalar, y: Scalar) -> Angle:
    length = safe_sqrt(x * x + y * y)
    return x / length, y / length


def _converged(step: Callable[[T, Angle], Angle], given: T, start: Angle) -> Angle:
    """One Newton step at a root has the root's derivative, so only the last has one."""
    fixed = lax.stop_gradient(given)
    return step(given, lax.fori_loop(0, STEPS, lambda _, angle: step(fixed, angle), start))
