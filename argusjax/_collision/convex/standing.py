"""Turning the four points under a standing cylinder to where its load is.

A square covers two thirds of a cap, and a load outside it would tip the cylinder. That tilt shows
where the load is. So the cylinder is turned about its own axis, which leaves it the same solid,
until a corner of the square points downhill. A slight tilt is also taken as none. No contact then
pushes it back, and it keeps the corner there for as long as the load stays.
"""

from dataclasses import replace

import jax.numpy as jnp
from jax import lax

from argusjax._collision.convex.common import clamp, safe_sqrt, smaller
from argusjax._collision.convex.face_clipping import DIRECTIONS
from argusjax._collision.convex.faces import box_face
from argusjax._collision.convex.plane import first_corner
from argusjax._collision.shapes import Solid
from argusjax._data.geometry import ShapeKind
from argusjax._math.quaternion import Quat
from argusjax._math.records import Scalar, if_needed, select
from argusjax._math.vector import Mat3, Vec3

# These are sines of the tilt. The first may be rounding, the second is taken as none, and from the
# third on the tests find the lowest point of the rim by themselves.
_NOISE, _LEVEL, _TIPPED = 2e-5, 1e-3, 0.03


def settled(kinds: tuple[ShapeKind, ShapeKind], first: Solid, second: Solid) -> tuple[Solid, Solid]:
    """Return the two shapes as they should be tested. The second is a cylinder."""
    if kinds[0] == "plane":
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
    rise = cylinder.axes @ normal
    tilt = safe_sqrt(rise.x**2 + rise.y**2)

    def turned() -> Mat3:
        x, y, sine = lax.stop_gradient((rise.x / tilt, rise.y / tilt, tilt))
        x, y = x * corner[0] + y * corner[1], y * corner[0] - x * corner[1]
        c, s = first_corner(x, y, clamp(sine * (1 / _NOISE) - 1, 0, 1))
        own = cylinder.axes
        share = smaller(_LEVEL * (1 / tilt - 1 / _TIPPED), 1) * jnp.sign(rise.z)
        upright = Quat(1.0, own.z.cross(normal) * (share / 2)).normalized()
        axes = own.x * c + own.y * s, own.y * c - own.x * s, own.z
        return Mat3(*map(upright.rotate, axes))

    axes: Mat3 = if_needed(tilt < _TIPPED, turned, cylinder.axes)
    return replace(cylinder, axes=axes)
