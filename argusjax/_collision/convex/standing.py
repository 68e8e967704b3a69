"""Turning the four points under a standing cylinder to where its load is.

A square covers two thirds of a cap, and a load outside it would tip the cylinder. That tilt shows
where the load is. So the cylinder is turned about its own axis, which leaves it the same solid,
until a corner of the square points downhill.
"""

from dataclasses import replace

from jax import lax

from argusjax._collision.convex.common import safe_sqrt
from argusjax._collision.convex.face_clipping import DIRECTIONS
from argusjax._collision.convex.faces import box_face
from argusjax._collision.convex.plane import first_corner
from argusjax._collision.shapes import Solid
from argusjax._data.geometry import ShapeKind
from argusjax._math.bounds import clamp
from argusjax._math.records import Scalar, if_needed, select
from argusjax._math.vector import Mat3, Vec3

# These are sines of the tilt. The first may be rounding. From the second on, the cylinder lies.
_NOISE, _LYING = 2e-5, 0.7


def settled(kinds: tuple[ShapeKind, ShapeKind], first: Solid, second: Solid) -> tuple[Solid, Solid]:
    """Return the two shapes as they should be tested. The second is a cylinder."""
    if kinds[0] in ("plane", "heightfield"):
        return first, _on_face(second, first.axes.z, (1.0, 0.0))
    if kinds[0] == "box":
        return first, _on_face(second, box_face(first, second.axes.z).outward, DIRECTIONS[0])
    if kinds[0] == "cylinder":
        # The points are on the cap of the thinner one.
        swapped = first.size.x > second.size.x
        thin, thick = select(swapped, (second, first), (first, second))
        thin = _on_face(thin, thick.axes.z, DIRECTIONS[0])
        return select(swapped, (thick, thin), (thin, thick))
    return first, second


def _on_face(cylinder: Solid, normal: Vec3, corner: tuple[Scalar, Scalar]) -> Solid:
    """`corner` is the direction of the first point on the cap, in the cylinder's own axes."""
    rise = lax.stop_gradient(cylinder.axes @ normal)
    tilt = safe_sqrt(rise.x**2 + rise.y**2)

    def turned() -> Mat3:
        x, y = rise.x / tilt, rise.y / tilt
        x, y = x * corner[0] + y * corner[1], y * corner[0] - x * corner[1]
        c, s = first_corner(x, y, clamp(tilt * (1 / _NOISE) - 1, 0, 1))
        own = cylinder.axes
        return Mat3(own.x * c + own.y * s, own.y * c - own.x * s, own.z)

    return replace(cylinder, axes=if_needed(tilt < _LYING, turned, cylinder.axes))
