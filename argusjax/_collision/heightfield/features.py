"""What the tests against a heightfield's faces, edges and vertices have in common.

Across a gap, two features are paired along their normal. In penetration they are paired along the
vertical, because only what is straight below the surface is sure to be inside the ground.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

from argusjax._collision.heightfield.grid import EdgeOrVertex
from argusjax._math.records import Scalar, record, select
from argusjax._math.vector import Mat3, Vec3

UP = Vec3(0.0, 0.0, 1.0)
TINY = 1e-18  # A vector with a smaller squared length has no direction.
PARALLEL = 1e-6  # Below this squared sine, two lines have no common normal.
OVERLAP = 1e-4  # Neighbouring features share this much of their length, so rounding leaves no hole.
# A flat or straight part that is tilted by up to this angle over an edge or a vertex is about to
# land on it. A round part has no such allowance, or it would catch on an edge that it rolls across.
TILT = 0.1
# The higher end of a line that rises from a face by more than this sine is not about to land on it.
RAISED = 0.4
# This keeps rounding from choosing between the faces of a box that is turned by 45 degrees.
BIAS = 0.987


@record
class LocalShape:
    """A shape at the origin, along the heightfield's axes."""

    axes: Mat3
    size: Vec3


@record
class Candidate:
    """A contact that a test proposes, and whether it is valid."""

    gap: jax.Array
    normal: Vec3
    core: Vec3  # This is the shape's point. For a capsule, it is on the segment.
    valid: jax.Array
    tilt: Scalar = 0.0  # The normal may lean this far out of the feature's Voronoi region.


class FaceTests(NamedTuple):
    """The points to test against a face. `point` gives each, and whether it is in use."""

    number: int
    point: Callable[[LocalShape, Vec3, Scalar], tuple[Vec3, Scalar]]


class FeatureTests(NamedTuple):
    """The tests against an edge or a vertex. `contact` gives the candidate of each."""

    feature: Literal["edge", "vertex"]
    number: int
    contact: Callable[[LocalShape, EdgeOrVertex, Scalar], Candidate]


class ShapeTests(NamedTuple):
    """How one kind of shape is tested against a heightfield."""

    rounded: bool  # A rounded shape's surface is `size.x` away from its core.
    support: Callable[[LocalShape, Vec3], jax.Array]  # This is the support function of the core.
    nearest: Callable[
        [LocalShape, Vec3], Vec3
    ]  # This gives the core's closest point to another point.
    tests: tuple[FaceTests | FeatureTests, ...]


def sign_of(positive: Scalar, like: jax.Array) -> jax.Array:
    return jnp.where(positive, like.dtype.type(1), like.dtype.type(-1))


def inverse_root(square: jax.Array, least: Scalar = TINY) -> jax.Array:
    return 1 / jnp.sqrt(jnp.maximum(square, least))


def on_edge(share: jax.Array) -> jax.Array:
    return jnp.abs(share - 0.5) <= 0.5 + OVERLAP


def upward_normal(span: Vec3, direction: Vec3) -> tuple[Vec3, jax.Array]:
    """The normal common to an edge and a unit vector, and the squared sine between the two."""
    across = span.cross(direction)
    square = across.dot(across)
    scale = sign_of(across.z >= 0, square) / jnp.sqrt(jnp.maximum(square, TINY))
    return across * scale, square / span.dot(span)


def crossing(
    edge: EdgeOrVertex, middle: Vec3, axis: Vec3, half: jax.Array
) -> tuple[Candidate, jax.Array]:
    """The contact of an edge with the interior of a segment, and the squared sine between them."""
    normal, sine = upward_normal(edge.span, axis)
    offset = middle - edge.start
    gap = normal.dot(offset)
    view = select(gap >= 0, normal, UP)
    area = edge.span.cross(axis).dot(view)
    clear = (sine > PARALLEL) & (area * area > TINY)
    area = jnp.where(clear, area, 1)
    share, along = offset.cross(axis).dot(view) / area, offset.cross(edge.span).dot(view) / area
    valid = clear & on_edge(share) & (jnp.abs(along) <= half * (1 + OVERLAP))
    return Candidate(gap, normal, middle + axis * along, valid, TILT), sine


def axis_nearest(body: LocalShape, point: Vec3) -> Vec3:
    return body.axes.z * jnp.clip(body.axes.z.dot(point), -body.size.z, body.size.z)
