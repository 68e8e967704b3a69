"""Any convex shape as a support function and a set of faces.

A shape is the affine image of a unit shape, which is a polytope plus a round part. An ellipsoid is
a point plus the unit ball, and a cylinder is a segment plus the unit disc. A capsule is a segment,
with a radius that is added once the normal is known.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._collision.convex.common import along, total
from argusjax._collision.shapes import Solid
from argusjax._data.geometry import BLOCK, Hulls
from argusjax._data.topology import Topology
from argusjax._math.indexing import take
from argusjax._math.lists import row_at
from argusjax._math.records import Scalar, masked, record, select
from argusjax._math.vector import Mat3, Vec3

_CAP_FACES = 0.7  # A cylinder offers a cap if its axis has a larger cosine with the direction.
# A face loses this much of its cosine for each half size by which its plane misses the contact.
_MISSING = 20.0


@record
class Roundness:
    axes: Vec3  # The round part spans the axes along which this is one.
    radius: jax.Array  # This is one for a capsule, whose `size.x` is its radius.

    @staticmethod
    def of(tree: Topology, shape: jax.Array, like: jax.Array) -> "Roundness":
        kinds = tree.of_shapes("kind")
        flags = np.isin(kinds, ("cylinder", "ellipsoid")), kinds == "ellipsoid", kinds == "capsule"
        across, lengthwise, radius = (take(flag.astype(like.dtype), shape) for flag in flags)
        return Roundness(Vec3(across, across, lengthwise), radius)


@record
class Convex:
    center: Vec3
    edges: Mat3  # The rows are the images of the unit shape's axes.
    round: Vec3
    radius: jax.Array
    shape: jax.Array  # This is the row of `Hulls`.

    @staticmethod
    def of(solid: Solid, roundness: Roundness, shape: jax.Array) -> "Convex":
        axes, size = solid.axes, solid.size
        edges = Mat3(axes.x * size.x, axes.y * size.y, axes.z * size.z)
        return Convex(solid.center, edges, roundness.axes, roundness.radius * size.x, shape)

    def at(self, local: Vec3) -> Vec3:
        return self.center + along(self.edges, local)

    def lengths(self) -> Vec3:
        return Vec3(self.edges.x.norm(), self.edges.y.norm(), self.edges.z.norm())

    def bulge(self, direction: Vec3) -> Vec3:
        """The way from the polytope's support point to the shape's, for a unit direction."""
        local = unit(times(self.round, self.edges @ direction))
        return along(self.edges, local) + direction * self.radius


@record
class Face:
    """A polygon of a shape. A round shape may offer its segment or its point instead."""

    start: jax.Array  # The corners are these rows of `Hulls.corners`.
    count: jax.Array
    center: Vec3  # A corner is at this point, plus its coordinates along the `edges`.
    edges: Mat3
    outward: Vec3  # The plane has this unit normal, and this point.
    point: Vec3
    facing: jax.Array  # This is the normal's cosine with the direction, or zero without a plane.


def times(one: Vec3, other: Vec3) -> Vec3:
    return Vec3(one.x * other.x, one.y * other.y, one.z * other.z)


def unit(vector: Vec3) -> Vec3:
    """The vector at length one. Zero stays zero."""
    return vector * (1 / jnp.sqrt(jnp.maximum(vector.dot(vector), 1e-30)))


def tolerance_of(first: Convex, second: Convex) -> Scalar:
    """The length that rounding may add to a distance between the two."""
    scale = total(first.lengths()) + total(second.lengths())
    return scale * max(2 * float(jnp.finfo(scale.dtype).eps), 1e-12)


def support(hulls: Hulls, convex: Convex, direction: Vec3) -> Vec3:
    """The shape's furthest point along a direction, without its radius."""
    local = convex.edges @ direction

    def further(one: Any, other: Any) -> Any:
        return select(other[0] > one[0], other, one)

    def visit(block: jax.Array, best: Any) -> Any:
        rows = row_at(hulls.vertices, block)
        vertices = [Vec3(*(rows[k, axis] for axis in range(3))) for k in range(BLOCK)]
        a, b, c, d = ((local.dot(vertex), vertex) for vertex in vertices)
        return further(best, further(further(a, b), further(c, d)))

    zero, ranges = jnp.zeros_like(local.x), take(hulls.ranges, convex.shape)
    vertex = lax.fori_loop(ranges[0], ranges[1], visit, (zero - jnp.inf, Vec3(zero, zero, zero)))[1]
    return convex.at(vertex + unit(times(convex.round, local)))


def support_face(hulls: Hulls, convex: Convex, direction: Vec3, contact: Vec3) -> Face:
    """Of the faces at a point of the surface, the one whose normal is nearest to a direction."""
    x, y, z = convex.edges.x, convex.edges.y, convex.edges.z
    # The inverse map has these rows, and takes the unit shape's normals to the shape's.
    volume = jnp.maximum(x.dot(y.cross(z)), 1e-30)
    duals = Mat3(*(each * (1 / volume) for each in (y.cross(z), z.cross(x), x.cross(y))))
    local, ranges = duals @ (contact - convex.center), take(hulls.ranges, convex.shape)
    slack = take(hulls.warp, convex.shape) + 1e-4

    def visit(face: jax.Array, best: Any) -> Any:
        plane = row_at(hulls.planes, face)
        missed = jnp.maximum(plane[3] - slack - Vec3.of(plane).dot(local), 0)
        score = unit(along(duals, Vec3.of(plane))).dot(direction) - _MISSING * missed
        return select(score > best[0], (score, face), best)

    least = jnp.where(convex.round.x > 0, _CAP_FACES, -jnp.inf).astype(volume.dtype)
    face = lax.fori_loop(ranges[2], ranges[3], visit, (least, ranges[3]))[1]
    plane, (start, count) = take(hulls.planes, face), take(hulls.outlines, face)
    outward = unit(along(duals, Vec3.of(plane)))
    center = convex.center + masked(count < 3, convex.bulge(direction))
    point = convex.at(Vec3.of(plane) * plane[3])
    return Face(start, count, center, convex.edges, outward, point, outward.dot(direction))
