"""The support face of a shape, which is the face whose normal is closest to a direction.

A box offers a rectangle. A cylinder offers a cap, or a strip of its side that is flat to within
rounding: a circle of radius r falls short of its tangent by w² / 2r at the distance w.
"""

import jax.numpy as jnp
from jax import lax

from argusjax._collision.convex.common import safe_sqrt, signed
from argusjax._collision.shapes import Solid
from argusjax._math.bounds import larger
from argusjax._math.records import Scalar, record, select
from argusjax._math.vector import Vec3


@record
class Face:
    """A rectangle, or a disc whose radius is both of the half widths."""

    center: Vec3
    u: Vec3
    v: Vec3
    outward: Vec3
    half_u: Scalar
    half_v: Scalar

    def at(self, x: Scalar, y: Scalar) -> Vec3:
        return self.center + self.u * x + self.v * y

    def facing(self, direction: Vec3) -> Scalar:
        """The cosine between the normal and a direction. Only an unused face reaches the floor."""
        return larger(self.outward.dot(direction), 0.25)

    def project(self, direction: Vec3, *vectors: Vec3) -> list[tuple[Scalar, Scalar]]:
        """Vectors projected along a direction onto the face's plane, in terms of `u` and `v`."""
        facing = self.facing(direction)
        slant_u, slant_v = self.u.dot(direction) / facing, self.v.dot(direction) / facing
        heights = [self.outward.dot(vector) for vector in vectors]
        return [
            (self.u.dot(vector) - height * slant_u, self.v.dot(vector) - height * slant_v)
            for vector, height in zip(vectors, heights, strict=True)
        ]


def leading_axis(local: Vec3) -> tuple[Scalar, Scalar]:
    """Whether a direction is mostly along y, and whether along z."""
    # The unequal weights keep a box that balances on an edge from changing its face.
    x, y, z = jnp.abs(local.x), 1.02 * jnp.abs(local.y), 1.04 * jnp.abs(local.z)
    on_z = (z >= x) & (z >= y)
    return ~on_z & (y >= x), on_z


def box_face(box: Solid, direction: Vec3) -> Face:
    local = box.axes @ direction
    on_y, on_z = leading_axis(local)
    x, y, z = (box.axes.x, box.size.x), (box.axes.y, box.size.y), (box.axes.z, box.size.z)
    (u, half_u), (v, half_v), (axis, depth), cosine = select(
        on_z, (x, y, z, local.z), select(on_y, (z, x, y, local.y), (y, z, x, local.x))
    )
    outward = select(cosine >= 0, axis, -axis)
    center = box.center + outward * depth
    return Face(center, u, v, outward, half_u, half_v)


def cap_faces(cylinder: Solid, direction: Vec3) -> Scalar:
    return jnp.abs(cylinder.axes.z.dot(direction)) > 0.66


def cap(cylinder: Solid, direction: Vec3) -> Face:
    axes, size = cylinder.axes, cylinder.size
    outward = axes.z * signed(axes.z.dot(direction) >= 0, jnp.ones_like(size.z))
    return Face(cylinder.center + outward * size.z, axes.x, axes.y, outward, size.x, size.x)


def flat_width(radius: Scalar, tolerance: Scalar) -> Scalar:
    """How far to each side a curved surface is flat, to within rounding."""
    return 2 * safe_sqrt(lax.stop_gradient(radius) * tolerance)


def side(cylinder: Solid, direction: Vec3, tolerance: Scalar) -> Face:
    """The strip of the curved surface that lies furthest along a direction."""
    axis, size = cylinder.axes.z, cylinder.size
    radial = direction - axis * axis.dot(direction)
    outward = radial * (1 / jnp.sqrt(larger(radial.dot(radial), 0.25)))
    center = cylinder.center + outward * size.x
    width = flat_width(size.x, tolerance)
    return Face(center, axis, outward.cross(axis), outward, size.z, width)
