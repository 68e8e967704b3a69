"""A half-space against each convex shape, by support points.

The deepest point of a convex shape is its support point against the plane's normal, and its gap is
its height above the plane. The manifold adds the other points of the face or the edge on which the
shape would come to rest.
"""

import jax.numpy as jnp

from argusjax._collision.convex.common import along, manifold, safe_sqrt, signed, slots, stacked
from argusjax._collision.convex.faces import leading_axis
from argusjax._collision.shapes import Manifold, Solid
from argusjax._math.bounds import clamp
from argusjax._math.records import Scalar, select
from argusjax._math.vector import Vec3

# These are sines of a cylinder's tilt. Below the first, its points are fixed on the cap, because
# the downhill direction is noise there. By the second, they have turned so that one is the lowest
# point of the rim.
UPRIGHT, TILTED = 0.005, 0.025


def plane_capsule(plane: Solid, capsule: Solid) -> Manifold:
    """The lowest point of the ball at each end."""
    up, radius, half = plane.axes.z, capsule.size.x, capsule.size.z
    first = slots(2) == 0
    end = capsule.center + capsule.axes.z * signed(first, -half)
    gap = (end - plane.center).dot(up) - radius
    return manifold(first | (half > 0), gap, up, end - up * (radius + gap / 2))


def plane_box(plane: Solid, box: Solid) -> Manifold:
    """The corners of the face that looks down the most."""
    up, size = plane.axes.z, box.size
    rise = box.axes @ up
    on_y, on_z = leading_axis(rise)
    on_x = ~on_z & ~on_y
    slot = slots(4)
    odd, late = slot % 2 == 1, slot >= 2
    corner = Vec3(
        signed((on_x & (rise.x < 0)) | (~on_x & odd), size.x),
        signed((on_y & (rise.y < 0)) | (on_x & odd) | (on_z & late), size.y),
        signed((on_z & (rise.z < 0)) | (~on_z & late), size.z),
    )
    return _touching(plane, box, rise, corner, True, 0)


def plane_cylinder(plane: Solid, cylinder: Solid) -> Manifold:
    """A square on the lower cap or, nearer to lying, the lowest point of each rim."""
    radius, half = cylinder.size.x, cylinder.size.z
    rise = cylinder.axes @ plane.axes.z
    tilt = safe_sqrt(rise.x**2 + rise.y**2)
    downhill, share = (-rise.x / tilt, -rise.y / tilt), (tilt - UPRIGHT) / (TILTED - UPRIGHT)
    x, y = select(tilt < TILTED, first_corner(*downhill, clamp(share, 0, 1)), downhill)
    # While no corner is the rim's lowest point, the gaps make up the difference.
    reach = jnp.maximum(jnp.abs(x * rise.x + y * rise.y), jnp.abs(x * rise.y - y * rise.x))
    missed = radius * (tilt - reach)
    lying = tilt > 0.75
    slot = slots(4)
    x, y, z = select(
        lying,
        (x, y, signed(slot == 0, half)),
        (*stacked([(x, y), (-y, x), (-x, -y), (y, -x)]), signed(rise.z < 0, half)),
    )
    point = Vec3(x * radius, y * radius, z)
    return _touching(plane, cylinder, rise, point, ~lying | (slot % 2 == 0), missed)


def first_corner(x: Scalar, y: Scalar, share: Scalar) -> tuple[Scalar, Scalar]:
    """The direction of a corner of the square on a cap, turned by a share towards downhill."""
    # Quarter turns leave the square as it is, and bring downhill within 45 degrees of x.
    near = select(
        jnp.abs(x) >= jnp.abs(y),
        (jnp.abs(x), signed(x >= 0, y)),
        (jnp.abs(y), signed(y < 0, x)),
    )
    u, v = 1 + share * (near[0] - 1), share * near[1]
    length = safe_sqrt(u * u + v * v)
    return u / length, v / length


def _touching(
    plane: Solid, solid: Solid, rise: Vec3, local: Vec3, used: Scalar, lower: Scalar
) -> Manifold:
    up = plane.axes.z
    gap = (solid.center - plane.center).dot(up) + rise.dot(local) - lower
    return manifold(used, gap, up, solid.center + along(solid.axes, local) - up * (gap / 2))
