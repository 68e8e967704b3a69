"""The manifold of two convex shapes whose closest points are known, and the features behind it."""

from typing import Any

import jax
import jax.numpy as jnp

from argusjax._collision.convex.common import along
from argusjax._collision.hull.clipping import (
    CLOSEST,
    INCIDENT_CORNER,
    REFERENCE_CORNER,
    Point,
    edge_direction,
    four_points,
    overlap_of,
)
from argusjax._collision.hull.convex import Convex, support_face, tolerance_of, unit
from argusjax._collision.hull.gjk import Closest
from argusjax._collision.shapes import FAR
from argusjax._data.geometry import Hulls
from argusjax._math.indexing import take
from argusjax._math.records import masked, record, select
from argusjax._math.vector import Mat3, Vec3

_ALIGNED = 0.9999  # A face whose cosine with the normal is above this gives the normal.
_CLOSE = 0.005  # Points count as one within this share of the smaller shape's middle half size.


@record
class Line:
    """A unit vector that is fixed in one of the two shapes, or zero."""

    direction: Vec3
    on_second: jax.Array


@record
class Features:
    """What decides how a normal and its points move with the shapes."""

    closest: Vec3  # This is the second shape's closest point, which is at this distance.
    distance: jax.Array
    flats: tuple[Line, Line]  # The normal stays at right angles to these.
    on_face: jax.Array  # The flats span a face, so they alone decide the normal.
    slides: tuple[Line, Line]  # A point moves along these, to stay opposite the other shape's.
    rolls: tuple[jax.Array, jax.Array]  # A point moves with the normal over a round part.


@record
class Touch:
    """A manifold. Whatever is the same for all of its points may be a scalar."""

    gap: jax.Array
    normal: Vec3
    position: Vec3
    features: Features


def blank_touch(dtype: Any, points: int = 4, *, shared: bool = True) -> Touch:
    """A manifold with no points in use. They have one normal if it is `shared`."""
    each, common = (jnp.zeros(shape, dtype) for shape in ((points,), () if shared else (points,)))

    def line(zero: jax.Array) -> Line:
        return Line(Vec3(zero, zero, zero), zero > 0)

    flat, slide = line(common), line(each)
    features = Features(
        flat.direction, common, (flat,) * 2, common > 0, (slide,) * 2, (each > 0,) * 2
    )
    return Touch(each + FAR, Vec3(common, common, common + 1), slide.direction, features)


def tangents(normal: Vec3, hint: Vec3) -> tuple[Vec3, Vec3]:
    """Two unit vectors that make a right-handed frame with the normal."""
    across = hint.cross(normal)
    other = Vec3(normal.y - normal.z, normal.z - normal.x, normal.x - normal.y)
    u = unit(select(across.dot(across) > 1e-6, across, other + across))
    u = unit(u - normal * normal.dot(u))
    return u, normal.cross(u)


def touch_of(hulls: Hulls, first: Convex, second: Convex, closest: Closest) -> Touch:
    normal, distance, tolerance = closest.normal, closest.distance, tolerance_of(first, second)
    near = support_face(hulls, first, normal, closest.point - normal * distance)
    far = support_face(hulls, second, -normal, closest.point)
    swapped = far.facing > near.facing + 1e-6
    reference, incident = select(swapped, (far, near), (near, far))
    on_face = reference.facing > _ALIGNED
    normal = select(on_face, select(swapped, -far.outward, near.outward), normal)

    # The frame turns with the second shape, and is askew to it so that symmetry makes no ties.
    edges = second.edges
    hint = unit(edges.x) * 0.54 + unit(edges.y) * 0.31 + unit(edges.z) * 0.78
    u, v = tangents(normal, hint)
    frame = Mat3(u, v, normal)
    overlap = overlap_of(hulls, reference, incident, swapped, frame, 2 * tolerance)

    middle = frame @ (closest.point - closest.normal * (distance / 2))
    own = Point(middle.x, middle.y, middle.z, distance, jnp.int32(0), jnp.int32(CLOSEST))
    warps = [
        take(hulls.warp, each.shape) * (each.edges @ normal).norm() for each in (first, second)
    ]
    close = _CLOSE * jnp.minimum(_middle_size(first), _middle_size(second)) + 8 * tolerance
    # An ellipsoid touches at one point.
    close = jnp.where(first.round.z + second.round.z > 0, 1e6, close)
    points = four_points(overlap, own, 4 * tolerance + warps[0] + warps[1], close)

    flats = select(
        on_face,
        (Line(u, swapped), Line(v, swapped)),
        (Line(closest.flats[0], jnp.array(False)), Line(closest.flats[1], jnp.array(True))),
    )
    kind = points.kind
    plane = select(kind == INCIDENT_CORNER, reference.outward, incident.outward)
    owner = (kind == INCIDENT_CORNER) == swapped
    in_plane = Line(unit(u.cross(plane)), owner), Line(unit(v.cross(plane)), owner)
    crossing = (
        Line(edge_direction(hulls, incident, points.edge), ~swapped),
        Line(edge_direction(hulls, reference, jnp.maximum(kind, 0)), swapped),
    )
    slides = select(kind >= 0, crossing, select(kind >= REFERENCE_CORNER, in_plane, flats))
    rolls = (
        jnp.where(kind == CLOSEST, ~on_face | swapped, near.count < 3),
        jnp.where(kind == CLOSEST, ~on_face | ~swapped, far.count < 3),
    )
    features = Features(closest.point, distance, flats, on_face, slides, rolls)
    position = masked(points.gap < FAR, along(frame, Vec3(points.x, points.y, points.z)))
    return Touch(points.gap, normal, position, features)


def _middle_size(convex: Convex) -> jax.Array:
    x, y, z = convex.lengths().parts()
    return jnp.maximum(jnp.minimum(x, y), jnp.minimum(jnp.maximum(x, y), z))
