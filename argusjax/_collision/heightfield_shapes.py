"""The ways in which each shape can meet a heightfield's face, edge or vertex.

Across a gap, two features are paired along their normal. In overlap they are paired along the
vertical, since only what is straight below the surface is sure to be inside the ground.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

from argusjax._collision.heightfield_grid import Crest
from argusjax._math.backend import once
from argusjax._math.records import Scalar, record, select
from argusjax._math.vector import Mat3, Vec3

_UP = Vec3(0.0, 0.0, 1.0)
_TINY = 1e-18  # a squared length that gives no direction
_PARALLEL = 1e-6  # the squared sine below which two lines have no common normal
_OVERLAP = 1e-4  # neighbouring features share this much of their length, so rounding leaves no hole
# A flat or straight part that is tilted by up to this angle over a crest is about to land on it.
# A round part gets no such allowance, or it would trip over a crest that it only rolls across.
_TILT = 0.1
# The higher end of a line that rises from a face by more than this sine is not about to land on it.
_RAISED = 0.4
_BIAS = 0.987  # so that rounding does not choose between the sides of a box turned by 45 degrees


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


def _sign(positive: Scalar, like: jax.Array) -> jax.Array:
    return jnp.where(positive, like.dtype.type(1), like.dtype.type(-1))


def _inverse_root(square: jax.Array, least: Scalar = _TINY) -> jax.Array:
    return 1 / jnp.sqrt(jnp.maximum(square, least))


def _on_edge(share: jax.Array) -> jax.Array:
    return jnp.abs(share - 0.5) <= 0.5 + _OVERLAP


def _upward_normal(span: Vec3, direction: Vec3) -> tuple[Vec3, jax.Array]:
    """The normal common to an edge and a unit vector, and the squared sine between the two."""
    across = span.cross(direction)
    square = across.dot(across)
    scale = _sign(across.z >= 0, square) / jnp.sqrt(jnp.maximum(square, _TINY))
    return once(across * scale), square / span.dot(span)


def _crossing(edge: Crest, middle: Vec3, axis: Vec3, half: jax.Array) -> tuple[Touch, jax.Array]:
    """An edge against the inner part of a segment, and the squared sine between them."""
    normal, sine = _upward_normal(edge.span, axis)
    offset = middle - edge.start
    gap = once(normal.dot(offset))
    view = select(gap >= 0, normal, _UP)
    area = edge.span.cross(axis).dot(view)
    clear = (sine > _PARALLEL) & (area * area > _TINY)
    area = once(jnp.where(clear, area, 1))
    share, along = offset.cross(axis).dot(view) / area, offset.cross(edge.span).dot(view) / area
    valid = clear & _on_edge(share) & (jnp.abs(along) <= half * (1 + _OVERLAP))
    return Touch(gap, normal, middle + axis * along, valid, _TILT), sine


def _from_core(body: Body, core: Vec3, ground: Vec3, valid: Scalar) -> Touch:
    offset = once(core - ground)
    square = offset.dot(offset)
    inverse = _inverse_root(square)
    return Touch(square * inverse - body.size.x, offset * inverse, core, valid & (square > _TINY))


def _capsule_extent(body: Body, direction: Vec3) -> jax.Array:
    return jnp.abs(body.axes.z.dot(direction)) * body.size.z


def _capsule_nearest(body: Body, point: Vec3) -> Vec3:
    return body.axes.z * jnp.clip(body.axes.z.dot(point), -body.size.z, body.size.z)


def _capsule_end(body: Body, normal: Vec3, end: Scalar) -> tuple[Vec3, Scalar]:
    half = body.size.z
    outward = body.axes.z * _sign(end == 0, half)
    return outward * half, jnp.where(half > 0, outward.dot(normal) < _RAISED, end == 0)


def _capsule_end_on_edge(body: Body, edge: Crest, end: Scalar) -> Touch:
    center, _ = _capsule_end(body, _UP, end)
    share = (center - edge.start).dot(edge.span) / edge.span.dot(edge.span)
    touch = _from_core(body, center, edge.start + edge.span * share, _on_edge(share))
    return replace(touch, valid=touch.valid & _capsule_end(body, touch.normal, end)[1])


def _capsule_side_on_edge(body: Body, edge: Crest, _: Scalar) -> Touch:
    touch, sine = _crossing(edge, Vec3(0.0, 0.0, 0.0), body.axes.z, body.size.z)
    valid = touch.valid & (body.size.z > 0)
    return Touch(touch.gap - body.size.x, touch.normal, touch.core, valid, _TILT * sine)


def _capsule_on_vertex(body: Body, vertex: Crest, _: Scalar) -> Touch:
    return _from_core(body, _capsule_nearest(body, vertex.start), vertex.start, True)


def _box_extent(body: Body, direction: Vec3) -> jax.Array:
    return jax.tree.map(jnp.abs, body.axes @ direction).dot(body.size)


def _box_nearest(body: Body, point: Vec3) -> Vec3:
    local = jax.tree.map(jnp.clip, body.axes @ point, -body.size, body.size)
    return body.axes.transposed() @ local


def _box_corner(body: Body, normal: Vec3, corner: Scalar) -> tuple[Vec3, Scalar]:
    """The corners of the side that looks most squarely at the face."""
    facing = once(body.axes @ normal)
    x, y, z = jnp.abs(facing.x) * _BIAS**2, jnp.abs(facing.y) * _BIAS, jnp.abs(facing.z)
    is_x = (x >= y) & (x >= z)
    is_y = ~is_x & (y >= z)
    first, second = (corner & 1) == 0, (corner & 2) == 0
    local = Vec3(
        body.size.x * _sign(jnp.where(is_x, facing.x < 0, first), x),
        body.size.y * _sign(jnp.where(is_y, facing.y < 0, jnp.where(is_x, first, second)), x),
        body.size.z * _sign(jnp.where(is_x | is_y, second, facing.z < 0), x),
    )
    local = once(local)
    low = jax.tree.map(lambda at, part, half: at * part < _RAISED * half, local, facing, body.size)
    return once(body.axes.transposed() @ local), low.x & low.y & low.z


def _box_edge_on_edge(body: Body, edge: Crest, number: Scalar) -> Touch:
    """Of the four edges along each axis, the two of the side that looks most at the crest."""
    axes, size = body.axes, body.size
    x, y, z = (axes.x, size.x), (axes.y, size.y), (axes.z, size.z)
    (axis, half), (first, first_half), (second, second_half) = select(
        number < 2, (x, y, z), select(number < 4, (y, z, x), (z, x, y))
    )
    # The axes are right-handed, so these are the common normal's parts along the other two.
    up = _sign(edge.span.cross(axis).z >= 0, half)
    a, b = once((edge.span.dot(second) * up, -edge.span.dot(first) * up))
    squarely, either = jnp.abs(a) * _BIAS >= jnp.abs(b), (number & 1) == 0
    a, b = once(
        (
            first_half * _sign(jnp.where(squarely, a < 0, either), half),
            second_half * _sign(jnp.where(squarely, either, b < 0), half),
        )
    )
    return _crossing(edge, once(first * a + second * b), axis, half)[0]


def _box_near_vertex(body: Body, vertex: Crest, _: Scalar) -> Touch:
    local = once(body.axes @ vertex.start)
    beyond = jax.tree.map(jnp.abs, local) - body.size
    most = jnp.maximum(jnp.maximum(beyond.x, beyond.y), beyond.z)
    outside = jax.tree.map(lambda part: jnp.maximum(part, 0), beyond)
    flat = outside.dot(outside) <= most * most + _TINY
    is_x = beyond.x == most
    is_y = ~is_x & (beyond.y == most)
    side = jax.tree.map(lambda part: part.astype(most.dtype), Vec3(is_x, is_y, ~(is_x | is_y)))
    weights = once(select(flat, side, outside * _inverse_root(outside.dot(outside))))
    inward = jax.tree.map(lambda weight, part: jnp.where(part > 0, -weight, weight), weights, local)
    normal, gap = once((body.axes.transposed() @ inward, weights.dot(beyond)))
    return Touch(gap, normal, vertex.start + normal * gap, jnp.array(True), flat * _TILT)


def _box_below_vertex(body: Body, vertex: Crest, _: Scalar) -> Touch:
    """The side through which the vertical under a vertex leaves the box."""
    local, up = once(body.axes @ vertex.start), body.axes.transposed().z
    signs = jax.tree.map(lambda part: _sign(part >= 0, part), up)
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
    normal, gap = once((normal, gap))
    way_out = jax.tree.map(jnp.abs, local - up * drop) - body.size * (1 + 10 * _OVERLAP)
    valid = (drop > 0) & (way_out.x <= 0) & (way_out.y <= 0) & (way_out.z <= 0)
    return Touch(gap, normal, vertex.start + normal * gap, valid, _TILT)


def _cylinder_extent(body: Body, direction: Vec3) -> jax.Array:
    local = body.axes @ direction
    radial = jnp.sqrt(local.x * local.x + local.y * local.y)
    return jnp.abs(local.z) * body.size.z + radial * body.size.x


def _cylinder_nearest(body: Body, point: Vec3) -> Vec3:
    radial = point - body.axes.z * body.axes.z.dot(point)
    scale = body.size.x * _inverse_root(radial.dot(radial), body.size.x * body.size.x)
    return _capsule_nearest(body, point) + radial * scale


def _cylinder_point(body: Body, normal: Vec3, number: Scalar) -> tuple[Vec3, Scalar]:
    """The lowest point of each rim, then four fixed ones for the end on which it stands."""
    facing = once(body.axes @ normal)
    square = facing.x * facing.x + facing.y * facing.y
    # On a level end, the lowest point would wander with the rounding.
    level = 2e-3**2
    lowest, turn = number < 2, _sign((number & 1) == 0, square)
    inverse = _inverse_root(square, level)
    local = Vec3(
        body.size.x * jnp.where(lowest, -facing.x * inverse, jnp.where(number < 4, turn, 0)),
        body.size.x * jnp.where(lowest, -facing.y * inverse, jnp.where(number < 4, 0, turn)),
        body.size.z * jnp.where(lowest, turn, _sign(facing.z < 0, square)),
    )
    used = jnp.where(lowest, (square > level) & (turn * facing.z < _RAISED), square < _RAISED**2)
    return once(body.axes.transposed() @ local), used


def _cylinder_side_on_edge(body: Body, edge: Crest, _: Scalar) -> Touch:
    normal, sine = _upward_normal(edge.span, body.axes.z)
    touch = _crossing(edge, normal * -body.size.x, body.axes.z, body.size.z)[0]
    return replace(touch, tilt=_TILT * sine)


def _cylinder_rim_on_edge(body: Body, edge: Crest, number: Scalar) -> Touch:
    """The two points at which a plane through the edge cuts each rim.

    The nearest points of a line and a circle need a quartic. Any plane is exact once they touch.
    """
    axis, radius = body.axes.z, body.size.x
    center = axis * jnp.where(number < 2, body.size.z, -body.size.z)

    def cut(view: Vec3) -> Touch:
        plane = once(edge.span.cross(view))
        x, y = plane.dot(body.axes.x), plane.dot(body.axes.y)
        square = x * x + y * y
        offset = plane.dot(edge.start - center) / radius
        chord = square - offset * offset
        meets = (chord > _PARALLEL * square) & (square > 1e-10 * plane.dot(plane) + _TINY)
        half = once(jnp.sqrt(jnp.where(meets, chord, 1)) * _sign((number & 1) == 0, radius))
        square = jnp.where(meets, square, 1)
        cosine = jnp.where(meets, x * offset - y * half, 1) / square
        sine = jnp.where(meets, y * offset + x * half, 0) / square
        point = once(center + (body.axes.x * cosine + body.axes.y * sine) * radius)
        normal, apart = _upward_normal(edge.span, body.axes.y * cosine - body.axes.x * sine)
        away = point - edge.start
        share = away.cross(view).dot(plane) / jnp.maximum(plane.dot(plane), _TINY)
        hidden = normal.dot(point - center) > radius / 2  # on the far side of the rim
        valid = meets & (apart > _PARALLEL) & _on_edge(share) & ~hidden
        return Touch(once(normal.dot(away)), normal, point, valid)

    # The vertical plane makes a steep part of the rim seem too near. One through the centre of
    # curvature does not.
    first = cut(_UP)
    bend = radius * (1 - first.normal.dot(axis) ** 2)
    second = cut(first.core + first.normal * bend - edge.start)
    better = first.valid & second.valid & (first.gap > 0) & (second.gap > 0.9 * first.gap)
    gap, normal, core = once(
        select(
            better, (second.gap, second.normal, second.core), (first.gap, first.normal, first.core)
        )
    )
    standing = normal.dot(axis) ** 2 > 1 - _TILT**2
    return Touch(gap, normal, core, first.valid, standing * _TILT)


def _cylinder_near_vertex(body: Body, vertex: Crest, _: Scalar) -> Touch:
    local = once(body.axes @ vertex.start)
    square = local.x * local.x + local.y * local.y
    inverse = _inverse_root(square)
    side, end = square * inverse - body.size.x, jnp.abs(local.z) - body.size.z
    scale = _inverse_root(side * side + end * end)
    rim = (side > 0) & (end > 0) & (side * side + end * end > _TINY)
    on_side = side > end
    radial, axial = once(
        (jnp.where(rim, side * scale, on_side), jnp.where(rim, end * scale, ~on_side))
    )
    outward = Vec3(
        local.x * inverse * radial, local.y * inverse * radial, axial * _sign(local.z > 0, end)
    )
    normal, gap = once((-(body.axes.transposed() @ outward), radial * side + axial * end))
    valid = (radial == 0) | (square > _TINY)
    return Touch(gap, normal, vertex.start + normal * gap, valid, (radial == 0) * _TILT)


def _cylinder_below_vertex(body: Body, vertex: Crest, _: Scalar) -> Touch:
    """Where the vertical under a vertex leaves the cylinder."""
    local, up = once(body.axes @ vertex.start), body.axes.transposed().z
    radius, half, sign = body.size.x, body.size.z, _sign(up.z >= 0, up.z)
    to_end = (sign * local.z + half) / jnp.maximum(jnp.abs(up.z), 1e-6)
    lean = up.x * up.x + up.y * up.y
    aside = local.x * up.y - local.y * up.x
    chord = radius * radius * lean - aside * aside
    to_side = local.x * up.x + local.y * up.y + jnp.sqrt(jnp.maximum(chord, _TINY))
    to_side = to_side / jnp.maximum(lean, _PARALLEL)
    by_side = (lean > _PARALLEL) & (to_side < to_end)
    drop = once(jnp.where(by_side, to_side, to_end))
    way_out = local - up * drop
    radial = way_out.x * way_out.x + way_out.y * way_out.y
    inward = Vec3(way_out.x, way_out.y, 0.0) * -_inverse_root(radial)
    normal = once(body.axes.transposed() @ select(by_side, inward, Vec3(0.0, 0.0, sign)))
    gap = -drop * normal.z
    through_side = (chord > 0) & (jnp.abs(way_out.z) <= half)
    through_end = (radial <= radius * radius) & (jnp.abs(up.z) > 1e-6)
    valid = (drop > 0) & jnp.where(by_side, through_side, through_end)
    return Touch(gap, normal, vertex.start + normal * gap, valid, _TILT)


CAPSULE = Shape(
    True,
    _capsule_extent,
    _capsule_nearest,
    (
        Probes(2, _capsule_end),
        Meetings("edge", 2, _capsule_end_on_edge),
        Meetings("edge", 1, _capsule_side_on_edge),
        Meetings("vertex", 1, _capsule_on_vertex),
    ),
)
BOX = Shape(
    False,
    _box_extent,
    _box_nearest,
    (
        Probes(4, _box_corner),
        Meetings("edge", 6, _box_edge_on_edge),
        Meetings("vertex", 1, _box_near_vertex),
        Meetings("vertex", 1, _box_below_vertex),
    ),
)
CYLINDER = Shape(
    False,
    _cylinder_extent,
    _cylinder_nearest,
    (
        Probes(6, _cylinder_point),
        Meetings("edge", 1, _cylinder_side_on_edge),
        Meetings("edge", 4, _cylinder_rim_on_edge),
        Meetings("vertex", 1, _cylinder_near_vertex),
        Meetings("vertex", 1, _cylinder_below_vertex),
    ),
)
