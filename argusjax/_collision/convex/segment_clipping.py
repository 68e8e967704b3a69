"""Clipping a segment against a reference face, which gives a manifold of one or two points.

The segment is projected along the contact normal onto the face's plane. A rectangle clips it by the
slab test, and a disc by the roots of a quadratic (Ericson 2005, Real-Time Collision Detection,
section 5.3). The ends of what remains are the contact points.
"""

from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp

from argusjax._collision.convex.common import manifold, safe_sqrt, signed
from argusjax._collision.convex.faces import Face, flat_width
from argusjax._collision.shapes import Manifold
from argusjax._math.bounds import clamp, larger, smaller
from argusjax._math.records import Scalar, record, select
from argusjax._math.vector import Vec3

T = TypeVar("T")

# A rounded shape still rests on an edge if the sine of their angle is at most this.
ALONGSIDE = 0.03


@record
class Segment:
    """A capsule's axis, or the line of a cylinder's side that is nearest to the other shape."""

    center: Vec3
    direction: Vec3
    half: Scalar
    radius: Scalar  # This is the distance from the segment to the shape's surface.


def within_rectangle(
    x: Scalar, y: Scalar, dx: Scalar, dy: Scalar, half_x: Scalar, half_y: Scalar
) -> tuple[Scalar, Scalar]:
    """The parameters at which a line enters and leaves. For a miss, both are beside the face."""

    def within(start: Scalar, step: Scalar, half: Scalar) -> tuple[Scalar, Scalar]:
        middle, rate = signed(step < 0, start), 1 / larger(jnp.abs(step), 1e-7)
        return (middle - half) * rate, (middle + half) * rate

    # The slab that the line crosses more steeply is better conditioned, so it bounds the result.
    on_x, on_y = within(x, dx, half_x), within(y, dy, half_y)
    steep, shallow = select(jnp.abs(dx) > jnp.abs(dy), (on_x, on_y), (on_y, on_x))
    return clamp(shallow[0], *steep), clamp(shallow[1], *steep)


def within_disc(
    x: Scalar, y: Scalar, dx: Scalar, dy: Scalar, radius: Scalar
) -> tuple[Scalar, Scalar]:
    """The parameters at which a line enters and leaves. For a miss, both are its closest point."""
    rate = 1 / larger(dx * dx + dy * dy, 1e-12)
    middle = -(x * dx + y * dy) * rate
    half = safe_sqrt((radius**2 - (x * dy - y * dx) ** 2 * rate) * rate)
    return middle - half, middle + half


def segment_on_face(
    face: Face,
    disc: Scalar,
    line: Segment,
    normal: Vec3,
    radius: Scalar,
    tolerance: Scalar,
    slot: Scalar,
) -> Manifold:
    """Put the ends of the clipped segment in slots 0 and 1.

    `radius` is the sum of the radii of the curved surfaces. `tolerance` is the rounding error of a
    length.
    """
    (x, y), (dx, dy) = face.project(normal, line.center - face.center, line.direction)
    scale = smaller(radius, 2 * smaller(line.half, face.half_u + face.half_v))
    flat = flat_width(radius, tolerance)

    def widened(half: Scalar, drift: Scalar) -> Scalar:
        return half + tolerance + (scale + flat / ALONGSIDE) * larger(ALONGSIDE - jnp.abs(drift), 0)

    def either(of_disc: Callable[[], T], of_rectangle: Callable[[], T]) -> T:
        if isinstance(disc, bool):
            return of_disc() if disc else of_rectangle()
        return select(disc, of_disc(), of_rectangle())

    def uphill(value: Scalar, axis: Vec3, half: Scalar) -> Scalar:
        # Where a large radius is flat to rounding, a small face touches with its highest point.
        return clamp(value + flat * clamp(10 * axis.dot(normal), -1, 1), -half, half)

    half_u, half_v = face.half_u, face.half_v
    low, high = either(
        lambda: within_disc(x, y, dx, dy, widened(half_u, jnp.abs(dx) + jnp.abs(dy))),
        lambda: within_rectangle(x, y, dx, dy, widened(half_u, dx), widened(half_v, dy)),
    )
    low, high = clamp(low, -line.half, line.half), clamp(high, -line.half, line.half)
    two = high - low > 0.01 * scale
    step = jnp.where(two, jnp.where(slot == 0, low, high), (low + high) / 2)

    # The gap is measured to a point on the face, so that it cannot come from the face's extension.
    x, y = x + dx * step, y + dy * step
    inward = smaller(half_u / safe_sqrt(x * x + y * y), 1)
    x, y = either(
        lambda: (x * inward, y * inward),
        lambda: (uphill(x, face.u, half_u), uphill(y, face.v, half_v)),
    )
    foot = face.at(x, y)
    gap = (line.center + line.direction * step - foot).dot(normal) - line.radius
    return manifold((slot == 0) | (two & (slot == 1)), gap, normal, foot + normal * (gap / 2))
