"""A cylinder against the features of a heightfield.

Support points on the rims are tested against each face, the side and the rims against each convex
edge, and the closest point of the surface against each convex vertex.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp

from argusjax._collision.heightfield.features import (
    PARALLEL,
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
    upward_normal,
)
from argusjax._collision.heightfield.grid import EdgeOrVertex
from argusjax._math.records import Scalar, select
from argusjax._math.vector import Vec3


def _cylinder_support(body: LocalShape, direction: Vec3) -> jax.Array:
    local = body.axes @ direction
    radial = jnp.sqrt(local.x * local.x + local.y * local.y)
    return jnp.abs(local.z) * body.size.z + radial * body.size.x


def _cylinder_nearest(body: LocalShape, point: Vec3) -> Vec3:
    radial = point - body.axes.z * body.axes.z.dot(point)
    scale = body.size.x * inverse_root(radial.dot(radial), body.size.x * body.size.x)
    return axis_nearest(body, point) + radial * scale


def _cylinder_point(body: LocalShape, normal: Vec3, number: Scalar) -> tuple[Vec3, Scalar]:
    """The lowest point of each rim, then four fixed ones for the end on which it stands."""
    facing = body.axes @ normal
    square = facing.x * facing.x + facing.y * facing.y
    # On a level end, the lowest point would wander with the rounding.
    level = 2e-3**2
    lowest, turn = number < 2, sign_of((number & 1) == 0, square)
    inverse = inverse_root(square, level)
    local = Vec3(
        body.size.x * jnp.where(lowest, -facing.x * inverse, jnp.where(number < 4, turn, 0)),
        body.size.x * jnp.where(lowest, -facing.y * inverse, jnp.where(number < 4, 0, turn)),
        body.size.z * jnp.where(lowest, turn, sign_of(facing.z < 0, square)),
    )
    used = jnp.where(lowest, (square > level) & (turn * facing.z < RAISED), square < RAISED**2)
    return body.axes.transposed() @ local, used


def _cylinder_side_on_edge(body: LocalShape, edge: EdgeOrVertex, _: Scalar) -> Candidate:
    normal, sine = upward_normal(edge.span, body.axes.z)
    contact = crossing(edge, normal * -body.size.x, body.axes.z, body.size.z)[0]
    return replace(contact, tilt=TILT * sine)


def _cylinder_rim_on_edge(body: LocalShape, edge: EdgeOrVertex, number: Scalar) -> Candidate:
    """The two points at which a plane through the edge cuts each rim.

    The nearest points of a line and a circle need a quartic. Any plane is exact once they touch.
    """
    axis, radius = body.axes.z, body.size.x
    center = axis * jnp.where(number < 2, body.size.z, -body.size.z)

    def cut(view: Vec3) -> Candidate:
        plane = edge.span.cross(view)
        x, y = plane.dot(body.axes.x), plane.dot(body.axes.y)
        square = x * x + y * y
        offset = plane.dot(edge.start - center) / radius
        chord = square - offset * offset
        meets = (chord > PARALLEL * square) & (square > 1e-10 * plane.dot(plane) + TINY)
        half = jnp.sqrt(jnp.where(meets, chord, 1)) * sign_of((number & 1) == 0, radius)
        square = jnp.where(meets, square, 1)
        cosine = jnp.where(meets, x * offset - y * half, 1) / square
        sine = jnp.where(meets, y * offset + x * half, 0) / square
        point = center + (body.axes.x * cosine + body.axes.y * sine) * radius
        normal, apart = upward_normal(edge.span, body.axes.y * cosine - body.axes.x * sine)
        away = point - edge.start
        share = away.cross(view).dot(plane) / jnp.maximum(plane.dot(plane), TINY)
        # Such a point is on the far side of the rim.
        hidden = normal.dot(point - center) > radius / 2
        valid = meets & (apart > PARALLEL) & on_edge(share) & ~hidden
        return Candidate(normal.dot(away), normal, point, valid)

    # The vertical plane makes a steep part of the rim seem too near. A plane through the centre of
    # curvature does not.
    first = cut(UP)
    bend = radius * (1 - first.normal.dot(axis) ** 2)
    second = cut(first.core + first.normal * bend - edge.start)
    better = first.valid & second.valid & (first.gap > 0) & (second.gap > 0.9 * first.gap)
    gap, normal, core = select(
        better, (second.gap, second.normal, second.core), (first.gap, first.normal, first.core)
    )
    standing = normal.dot(axis) ** 2 > 1 - TILT**2
    return Candidate(gap, normal, core, first.valid, standing * TILT)


def _cylinder_near_vertex(body: LocalShape, vertex: EdgeOrVertex, _: Scalar) -> Candidate:
    local = body.axes @ vertex.start
    square = local.x * local.x + local.y * local.y
    inverse = inverse_root(square)
    side, end = square * inverse - body.size.x, jnp.abs(local.z) - body.size.z
    scale = inverse_root(side * side + end * end)
    rim = (side > 0) & (end > 0) & (side * side + end * end > TINY)
    on_side = side > end
    radial, axial = jnp.where(rim, side * scale, on_side), jnp.where(rim, end * scale, ~on_side)
    outward = Vec3(
        local.x * inverse * radial, local.y * inverse * radial, axial * sign_of(local.z > 0, end)
    )
    normal, gap = -(body.axes.transposed() @ outward), radial * side + axial * end
    valid = (radial == 0) | (square > TINY)
    return Candidate(gap, normal, vertex.start + normal * gap, valid, (radial == 0) * TILT)


def _cylinder_below_vertex(body: LocalShape, vertex: EdgeOrVertex, _: Scalar) -> Candidate:
    """The contact at the point where the vertical under a vertex leaves the cylinder."""
    local, up = body.axes @ vertex.start, body.axes.transposed().z
    radius, half, sign = body.size.x, body.size.z, sign_of(up.z >= 0, up.z)
    to_end = (sign * local.z + half) / jnp.maximum(jnp.abs(up.z), 1e-6)
    lean = up.x * up.x + up.y * up.y
    aside = local.x * up.y - local.y * up.x
    chord = radius * radius * lean - aside * aside
    to_side = local.x * up.x + local.y * up.y + jnp.sqrt(jnp.maximum(chord, TINY))
    to_side = to_side / jnp.maximum(lean, PARALLEL)
    by_side = (lean > PARALLEL) & (to_side < to_end)
    drop = jnp.where(by_side, to_side, to_end)
    way_out = local - up * drop
    radial = way_out.x * way_out.x + way_out.y * way_out.y
    inward = Vec3(way_out.x, way_out.y, 0.0) * -inverse_root(radial)
    normal = body.axes.transposed() @ select(by_side, inward, Vec3(0.0, 0.0, sign))
    gap = -drop * normal.z
    through_side = (chord > 0) & (jnp.abs(way_out.z) <= half)
    through_end = (radial <= radius * radius) & (jnp.abs(up.z) > 1e-6)
    valid = (drop > 0) & jnp.where(by_side, through_side, through_end)
    return Candidate(gap, normal, vertex.start + normal * gap, valid, TILT)


CYLINDER = ShapeTests(
    False,
    _cylinder_support,
    _cylinder_nearest,
    (
        FaceTests(6, _cylinder_point),
        FeatureTests("edge", 1, _cylinder_side_on_edge),
        FeatureTests("edge", 4, _cylinder_rim_on_edge),
        FeatureTests("vertex", 1, _cylinder_near_vertex),
        FeatureTests("vertex", 1, _cylinder_below_vertex),
    ),
)
