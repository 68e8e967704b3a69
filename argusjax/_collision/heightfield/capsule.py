"""A capsule against the features of a heightfield.

The gap is the distance to the capsule's segment, less the radius. The segment's ends are tested
against each face and convex edge, its interior against each convex edge, and its closest point
against each convex vertex.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp

from argusjax._collision.heightfield.features import (
    RAISED,
    TILT,
    TINY,
    UP,
    Candidate,
    FaceTests,
    FeatureTests,
    LocalShape,
    ShapeTests,
    axis_nearest,
    crossing,
    inverse_root,
    on_edge,
    sign_of,
)
from argusjax._collision.heightfield.grid import EdgeOrVertex
from argusjax._math.records import Scalar
from argusjax._math.vector import Vec3


def _from_core(body: LocalShape, core: Vec3, ground: Vec3, valid: Scalar) -> Candidate:
    offset = core - ground
    square = offset.dot(offset)
    inverse = inverse_root(square)
    return Candidate(
        square * inverse - body.size.x, offset * inverse, core, valid & (square > TINY)
    )


def _capsule_support(body: LocalShape, direction: Vec3) -> jax.Array:
    return jnp.abs(body.axes.z.dot(direction)) * body.size.z


def _capsule_end(body: LocalShape, normal: Vec3, end: Scalar) -> tuple[Vec3, Scalar]:
    half = body.size.z
    outward = body.axes.z * sign_of(end == 0, half)
    return outward * half, jnp.where(half > 0, outward.dot(normal) < RAISED, end == 0)


def _capsule_end_on_edge(body: LocalShape, edge: EdgeOrVertex, end: Scalar) -> Candidate:
    center, _ = _capsule_end(body, UP, end)
    share = (center - edge.start).dot(edge.span) / edge.span.dot(edge.span)
    contact = _from_core(body, center, edge.start + edge.span * share, on_edge(share))
    return replace(contact, valid=contact.valid & _capsule_end(body, contact.normal, end)[1])


def _capsule_side_on_edge(body: LocalShape, edge: EdgeOrVertex, _: Scalar) -> Candidate:
    contact, sine = crossing(edge, Vec3(0.0, 0.0, 0.0), body.axes.z, body.size.z)
    valid = contact.valid & (body.size.z > 0)
    return Candidate(contact.gap - body.size.x, contact.normal, contact.core, valid, TILT * sine)


def _capsule_on_vertex(body: LocalShape, vertex: EdgeOrVertex, _: Scalar) -> Candidate:
    return _from_core(body, axis_nearest(body, vertex.start), vertex.start, True)


CAPSULE = ShapeTests(
    True,
    _capsule_support,
    axis_nearest,
    (
        FaceTests(2, _capsule_end),
        FeatureTests("edge", 2, _capsule_end_on_edge),
        FeatureTests("edge", 1, _capsule_side_on_edge),
        FeatureTests("vertex", 1, _capsule_on_vertex),
    ),
)
