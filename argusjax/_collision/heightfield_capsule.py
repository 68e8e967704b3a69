"""The ways in which a capsule can meet a heightfield."""

from dataclasses import replace

import jax
import jax.numpy as jnp

from argusjax._collision.heightfield_features import (
    RAISED,
    TILT,
    TINY,
    UP,
    Body,
    Meetings,
    Probes,
    Shape,
    Touch,
    axis_nearest,
    crossing,
    inverse_root,
    on_edge,
    signed,
)
from argusjax._collision.heightfield_grid import Crest
from argusjax._math.records import Scalar
from argusjax._math.vector import Vec3


def _from_core(body: Body, core: Vec3, ground: Vec3, valid: Scalar) -> Touch:
    offset = core - ground
    square = offset.dot(offset)
    inverse = inverse_root(square)
    return Touch(square * inverse - body.size.x, offset * inverse, core, valid & (square > TINY))


def _capsule_extent(body: Body, direction: Vec3) -> jax.Array:
    return jnp.abs(body.axes.z.dot(direction)) * body.size.z


def _capsule_end(body: Body, normal: Vec3, end: Scalar) -> tuple[Vec3, Scalar]:
    half = body.size.z
    outward = body.axes.z * signed(end == 0, half)
    return outward * half, jnp.where(half > 0, outward.dot(normal) < RAISED, end == 0)


def _capsule_end_on_edge(body: Body, edge: Crest, end: Scalar) -> Touch:
    center, _ = _capsule_end(body, UP, end)
    share = (center - edge.start).dot(edge.span) / edge.span.dot(edge.span)
    touch = _from_core(body, center, edge.start + edge.span * share, on_edge(share))
    return replace(touch, valid=touch.valid & _capsule_end(body, touch.normal, end)[1])


def _capsule_side_on_edge(body: Body, edge: Crest, _: Scalar) -> Touch:
    touch, sine = crossing(edge, Vec3(0.0, 0.0, 0.0), body.axes.z, body.size.z)
    valid = touch.valid & (body.size.z > 0)
    return Touch(touch.gap - body.size.x, touch.normal, touch.core, valid, TILT * sine)


def _capsule_on_vertex(body: Body, vertex: Crest, _: Scalar) -> Touch:
    return _from_core(body, axis_nearest(body, vertex.start), vertex.start, True)


CAPSULE = Shape(
    True,
    _capsule_extent,
    axis_nearest,
    (
        Probes(2, _capsule_end),
        Meetings("edge", 2, _capsule_end_on_edge),
        Meetings("edge", 1, _capsule_side_on_edge),
        Meetings("vertex", 1, _capsule_on_vertex),
    ),
)
