"""A box against the features of a heightfield.

Two polyhedra touch vertex to face or edge to edge. So the box's corners are tested against each
face, its edges against each convex edge, and its faces against each convex vertex.
"""

import jax
import jax.numpy as jnp

from argusjax._collision.heightfield.features import (
    BIAS,
    OVERLAP,
    RAISED,
    TILT,
    TINY,
    Candidate,
    FaceTests,
    FeatureTests,
    LocalShape,
    ShapeTests,
    crossing,
    inverse_root,
    sign_of,
)
from argusjax._collision.heightfield.grid import EdgeOrVertex
from argusjax._math.records import Scalar, select
from argusjax._math.vector import Vec3


def _box_support(body: LocalShape, direction: Vec3) -> jax.Array:
    return jax.tree.map(jnp.abs, body.axes @ direction).dot(body.size)


def _box_nearest(body: LocalShape, point: Vec3) -> Vec3:
    local = jax.tree.map(jnp.clip, body.axes @ point, -body.size, body.size)
    return body.axes.transposed() @ local


def _box_corner(body: LocalShape, normal: Vec3, corner: Scalar) -> tuple[Vec3, Scalar]:
    """A corner of the box's face that most directly opposes the normal."""
    facing = body.axes @ normal
    x, y, z = jnp.abs(facing.x) * BIAS**2, jnp.abs(facing.y) * BIAS, jnp.abs(facing.z)
    is_x = (x >= y) & (x >= z)
    is_y = ~is_x & (y >= z)
    first, second = (corner & 1) == 0, (corner & 2) == 0
    local = Vec3(
        body.size.x * sign_of(jnp.where(is_x, facing.x < 0, first), x),
        body.size.y * sign_of(jnp.where(is_y, facing.y < 0, jnp.where(is_x, first, second)), x),
        body.size.z * sign_of(jnp.where(is_x | is_y, second, facing.z < 0), x),
    )
    low = jax.tree.map(lambda at, part, half: at * part < RAISED * half, local, facing, body.size)
    return body.axes.transposed() @ local, low.x & low.y & low.z


def _box_edge_on_edge(body: LocalShape, edge: EdgeOrVertex, number: Scalar) -> Candidate:
    """Test a box edge. Of the four along each axis, two bound the face that opposes `edge`."""
    axes, size = body.axes, body.size
    x, y, z = (axes.x, size.x), (axes.y, size.y), (axes.z, size.z)
    (axis, half), (first, first_half), (second, second_half) = select(
        number < 2, (x, y, z), select(number < 4, (y, z, x), (z, x, y))
    )
    # The axes are right-handed, so these are the common normal's parts along the other two.
    up = sign_of(edge.span.cross(axis).z >= 0, half)
    a, b = edge.span.dot(second) * up, -edge.span.dot(first) * up
    squarely, either = jnp.abs(a) * BIAS >= jnp.abs(b), (number & 1) == 0
    a, b = (
        first_half * sign_of(jnp.where(squarely, a < 0, either), half),
        second_half * sign_of(jnp.where(squarely, either, b < 0), half),
    )
    return crossing(edge, first * a + second * b, axis, half)[0]


def _box_near_vertex(body: LocalShape, vertex: EdgeOrVertex, _: Scalar) -> Candidate:
    local = body.axes @ vertex.start
    beyond = jax.tree.map(jnp.abs, local) - body.size
    most = jnp.maximum(jnp.maximum(beyond.x, beyond.y), beyond.z)
    outside = jax.tree.map(lambda part: jnp.maximum(part, 0), beyond)
    flat = outside.dot(outside) <= most * most + TINY
    is_x = beyond.x == most
    is_y = ~is_x & (beyond.y == most)
    side = jax.tree.map(lambda part: part.astype(most.dtype), Vec3(is_x, is_y, ~(is_x | is_y)))
    weights = select(flat, side, outside * inverse_root(outside.dot(outside)))
    inward = jax.tree.map(lambda weight, part: jnp.where(part > 0, -weight, weight), weights, local)
    normal, gap = body.axes.transposed() @ inward, weights.dot(beyond)
    return Candidate(gap, normal, vertex.start + normal * gap, jnp.array(True), flat * TILT)


def _box_below_vertex(body: LocalShape, vertex: EdgeOrVertex, _: Scalar) -> Candidate:
    """The contact with the face through which the vertical under a vertex leaves the box."""
    local, up = body.axes @ vertex.start, body.axes.transposed().z
    signs = jax.tree.map(lambda part: sign_of(part >= 0, part), up)
    depths = jax.tree.map(lambda sign, part, half: sign * part + half, signs, local, body.size)
    drops = jax.tree.map(lambda depth, part: depth / jnp.maximum(jnp.abs(part), 1e-6), depths, up)
    drop = jnp.minimum(jnp.minimum(drops.x, drops.y), drops.z)
    normal, gap = select(
        drops.x == drop,
        (body.axes.x * signs.x, -depths.x),
        select(
            drops.y == drop, (body.axes.y * signs.y, -depths.y), (body.axes.z * signs.z, -depths.z)
        ),
    )
    way_out = jax.tree.map(jnp.abs, local - up * drop) - body.size * (1 + 10 * OVERLAP)
    valid = (drop > 0) & (way_out.x <= 0) & (way_out.y <= 0) & (way_out.z <= 0)
    return Candidate(gap, normal, vertex.start + normal * gap, valid, TILT)


BOX = ShapeTests(
    False,
    _box_support,
    _box_nearest,
    (
        FaceTests(4, _box_corner),
        FeatureTests("edge", 6, _box_edge_on_edge),
        FeatureTests("vertex", 1, _box_near_vertex),
        FeatureTests("vertex", 1, _box_below_vertex),
    ),
)
