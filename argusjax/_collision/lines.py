"""Where a straight line passes over a face."""

from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp

from argusjax._collision.faces import Face, flat_width
from argusjax._collision.points import clamp, larger, manifold, root, signed, smaller
from argusjax._collision.solids import Manifold
from argusjax._math.records import Scalar, record, select
from argusjax._math.vector import Vec3

T = TypeVar("T")

# A rounded shape still rests on an edge that it runs along at up to this sine.
ALONGSIDE = 0.03


@record
class Line:
    """A capsule's axis, or the leading line of a cylinder's side."""

    center: Vec3
    direction: Vec3
    half: Scalar
    skin: Scalar  # from the line to the shape's surface


def within_rectangle(
    x: Scalar, y: Scalar, dx: Scalar, dy: Scalar, half_x: Scalar, half_y: Scalar
) -> tuple[Scalar, Scalar]:
    """The steps at which a line enters and leaves. If it misses, both are beside the rectangle."""

    def within(start: Scalar, step: Scalar, half: Scalar) -> tuple[Scalar, Scalar]:
        middle, rate = signed(step < 0, start), 1 / larger(jnp.abs(step), 1e-7)
        return (middle - half) * rate, (middle + half) * rate

    # The two edges that it crosses more steeply are the ones to trust.
    on_x, on_y = within(x, dx, half_x), within(y, dy, half_y)
    steep, shallow = select(jnp.abs(dx) > jnp.abs(dy), (on_x, on_y), (on_y, on_x))
    return clamp(shallow[0], *steep), clamp(shallow[1], *steep)


def within_disc(
    x: Scalar, y: Scalar, dx: Scalar, dy: Scalar, radius: Scalar
) -> tuple[Scalar, Scalar]:
    """The steps at which a line enters and leaves. If it misses, both are at its nearest."""
    rate = 1 / larger(dx * dx + dy * dy, 1e-12)
    middle = -(x * dx + y * dy) * rate
    half = root((radius**2 - (x * dy - y * dx) ** 2 * rate) * rate)
    return middle - half, middle + half


def line_on_face(
    face: Face,
    disc: Scalar,
    line: Line,
    normal: Vec3,
    radius: Scalar,
    slack: Scalar,
    place: Scalar,
) -> Manifold:
    """Places 0 and 1 get the ends of the stretch that lies over the face, seen along the normal.

    `radius` is that of the curved surfaces together, and `slack` the rounding error of a length.
    """
    (x, y), (dx, dy) = face.shadows(normal, line.center - face.center, line.direction)
    scale = smaller(radius, 2 * smaller(line.half, face.half_u + face.half_v))
    blur = flat_width(radius, slack)

    def widened(half: Scalar, drift: Scalar) -> Scalar:
        return half + slack + (scale + blur / ALONGSIDE) * larger(ALONGSIDE - jnp.abs(drift), 0)

    def either(of_disc: Callable[[], T], of_rectangle: Callable[[], T]) -> T:
        if isinstance(disc, bool):
            return of_disc() if disc else of_rectangle()
        return select(disc, of_disc(), of_rectangle())

    def uphill(value: Scalar, axis: Vec3, half: Scalar) -> Scalar:
        # Within the blur, a small face under a large radius touches with its highest point.
        return clamp(value + blur * clamp(10 * axis.dot(normal), -1, 1), -half, half)

    half_u, half_v = face.half_u, face.half_v
    low, high = either(
        lambda: within_disc(x, y, dx, dy, widened(half_u, jnp.abs(dx) + jnp.abs(dy))),
        lambda: within_rectangle(x, y, dx, dy, widened(half_u, dx), widened(half_v, dy)),
    )
    low, high = clamp(low, -line.half, line.half), clamp(high, -line.half, line.half)
    two = high - low > 0.01 * scale
    step = jnp.where(two, jnp.where(place == 0, low, high), (low + high) / 2)

    # Measured to a point that is on the face, a gap cannot come from the face's extension.
    x, y = x + dx * step, y + dy * step
    inward = smaller(half_u / root(x * x + y * y), 1)
    x, y = either(
        lambda: (x * inward, y * inward),
        lambda: (uphill(x, face.u, half_u), uphill(y, face.v, half_v)),
    )
    foot = face.at(x, y)
    gap = (line.center + line.direction * step - foot).dot(normal) - line.skin
    return manifold((place == 0) | (two & (place == 1)), gap, normal, foot + normal * (gap / 2))
