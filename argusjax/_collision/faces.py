"""The flat part of a shape that looks along a direction."""

import jax.numpy as jnp
from jax import lax

from argusjax._collision.points import larger, root, signed
from argusjax._collision.solids import Solid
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

    def facing(self, way: Vec3) -> Scalar:
        """The cosine to a direction. The floor is only reached by a face that is not used."""
        return larger(self.outward.dot(way), 0.25)

    def shadows(self, way: Vec3, *vectors: Vec3) -> list[tuple[Scalar, Scalar]]:
        """Vectors projected along a direction onto the face's plane, in terms of `u` and `v`."""
        facing = self.facing(way)
        slant_u, slant_v = self.u.dot(way) / facing, self.v.dot(way) / facing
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


def box_face(box: Solid, way: Vec3) -> Face:
    local = box.axes @ way
    on_y, on_z = leading_axis(local)
    x, y, z = (box.axes.x, box.size.x), (box.axes.y, box.size.y), (box.axes.z, box.size.z)
    (u, half_u), (v, half_v), (axis, depth), cosine = select(
        on_z, (x, y, z, local.z), select(on_y, (z, x, y, local.y), (y, z, x, local.x))
    )
    outward = select(cosine >= 0, axis, -axis)
    center = box.center + outward * depth
    return Face(center, u, v, outward, half_u, half_v)


def shows_cap(cylinder: Solid, way: Vec3) -> Scalar:
    return jnp.abs(cylinder.axes.z.dot(way)) > 0.66


def cap(cylinder: Solid, way: Vec3) -> Face:
    axes, size = cylinder.axes, cylinder.size
    outward = axes.z * signed(axes.z.dot(way) >= 0, jnp.ones_like(size.z))
    return Face(cylinder.center + outward * size.z, axes.x, axes.y, outward, size.x, size.x)


def flat_width(radius: Scalar, slack: Scalar) -> Scalar:
    """How far to each side a curved surface is flat, to within rounding."""
    return 2 * root(lax.stop_gradient(radius) * slack)


def side(cylinder: Solid, way: Vec3, slack: Scalar) -> Face:
    """The strip of the curved surface that leads."""
    axis, size = cylinder.axes.z, cylinder.size
    radial = way - axis * axis.dot(way)
    outward = radial * (1 / jnp.sqrt(larger(radial.dot(radial), 0.25)))
    center = cylinder.center + outward * size.x
    width = flat_width(size.x, slack)
    return Face(center, axis, outward.cross(axis), outward, size.z, width)
