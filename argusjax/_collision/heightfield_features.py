"""What the ways of meeting a heightfield's face, edge or vertex have in common.

Across a gap, two features are paired along their normal. In overlap they are paired along the
vertical, since only what is straight below the surface is sure to be inside the ground.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

from argusjax._collision.heightfield_grid import Crest
from argusjax._math.records import Scalar, record, select
from argusjax._math.vector import Mat3, Vec3

UP = Vec3(0.0, 0.0, 1.0)
TINY = 1e-18  # a squared length that gives no direction
PARALLEL = 1e-6  # the squared sine below which two lines have no common normal
OVERLAP = 1e-4  # neighbouring features share this much of their length, so rounding leaves no hole
# A flat or straight part that is tilted by up to this angle over a crest is about to land on it.
# A round part gets no such allowance, or it would trip over a crest that it only rolls across.
TILT = 0.1
# The higher end of a line that rises from a face by more than this sine is not about to land on it.
RAISED = 0.4
BIAS = 0.987  # so that rounding does not choose between the sides of a box turned by 45 degrees


@record
class Body:
    """A shape at the origin, along the heightfield's axes."""

    axes: Mat3
    size: Vec3


@record
class Touch:
    gap: jax.Array
    normal: Vec3
    core: Vec3  # the shape's point; for a capsule, that on its axis
    valid: jax.Array
    tilt: Scalar = 0.0  # how far the normal may lean out of those that the crest has


class Probes(NamedTuple):
    """Points of the shape, given a face's normal and a number, and whether each is in use."""

    number: int
    point: Callable[[Body, Vec3, Scalar], tuple[Vec3, Scalar]]


class Meetings(NamedTuple):
    """Contacts with an edge or a vertex, given that and a number."""

    crest: Literal["edge", "vertex"]
    number: int
    touch: Callable[[Body, Crest, Scalar], Touch]


class Shape(NamedTuple):
    rounded: bool  # its surface is `size.x` away from its core
    extent: Callable[[Body, Vec3], jax.Array]  # of the core along a vector, times its length
    nearest: Callable[[Body, Vec3], Vec3]  # the core's point nearest to another
    ways: tuple[Probes | Meetings, ...]


def signed(positive: Scalar, like: jax.Array) -> jax.Array:
    return jnp.where(positive, like.dtype.type(1), like.dtype.type(-1))


def inverse_root(square: jax.Array, least: Scalar = TINY) -> jax.Array:
    return 1 / jnp.sqrt(jnp.maximum(square, least))


def on_edge(share: jax.Array) -> jax.Array:
    return jnp.abs(share - 0.5) <= 0.5 + OVERLAP


def upward_normal(span: Vec3, direction: Vec3) -> tuple[Vec3, jax.Array]:
    """The normal common to an edge and a unit vector, and the squared sine between the two."""
    across = span.cross(direction)
    square = across.dot(across)
    scale = signed(across.z >= 0, square) / jnp.sqrt(jnp.maximum(square, TINY))
    return across * scale, square / span.dot(span)


def crossing(edge: Crest, middle: Vec3, axis: Vec3, half: jax.Array) -> tuple[Touch, jax.Array]:
    """An edge against the inner part of a segment, and the squared sine between them."""
    normal, sine = upward_normal(edge.span, axis)
    offset = middle - edge.start
    gap = normal.dot(offset)
    view = select(gap >= 0, normal, UP)
    area = edge.span.cross(axis).dot(view)
    clear = (sine > PARALLEL) & (area * area > TINY)
    area = jnp.where(clear, area, 1)
    share, along = offset.cross(axis).dot(view) / area, offset.cross(edge.span).dot(view) / area
    valid = clear & on_edge(share) & (jnp.abs(along) <= half * (1 + OVERLAP))
    return Touch(gap, normal, middle + axis * along, valid, TILT), sine


def axis_nearest(body: Body, point: Vec3) -> Vec3:
    return body.axes.z * jnp.clip(body.axes.z.dot(point), -body.size.z, body.size.z)
