"""Clipping two support faces against each other, and reducing their overlap to four points.

The faces are projected along the normal. The vertices of their overlap are the ends of the incident
face's clipped edges, and the reference face's corners that lie within the incident face. The
manifold takes the deepest, the one furthest from it, and the two that add the most area (Gregorius
2015, Robust Contact Creation for Physics Simulations). So an overlap with up to four vertices is
kept whole. All loops end with the corners that the faces have.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.convex.common import along, signed, stacked
from argusjax._collision.hull.convex import Face, unit
from argusjax._collision.shapes import FAR
from argusjax._data.geometry import MAX_CORNERS, Hulls
from argusjax._math.indexing import take
from argusjax._math.lists import row_at, with_row
from argusjax._math.records import Scalar, record, select
from argusjax._math.vector import Mat3, Vec3

# These are the kinds of point. A crossing has the number of the reference face's edge instead.
INCIDENT_CORNER, REFERENCE_CORNER, CLOSEST = -1, -2, -3

_STEEP = 0.05  # A face whose cosine with the normal is less than this has no use as a plane.
_FLAT = 0.004  # Below this slope between the faces, noise decides which point is deepest.
_UPHILL = 30.0  # The second point's distance counts less by this times the slope up to it.
_TIE = 0.02  # Symmetric faces make ties, which a bias of this share breaks.


@record
class Point:
    """A point of the overlap, in a frame whose z axis is the normal."""

    x: jax.Array
    y: jax.Array
    z: jax.Array  # This is half way across the gap.
    gap: jax.Array
    edge: jax.Array  # The point is on this edge of the incident face.
    kind: jax.Array


@record
class Overlap:
    """The vertices of the overlap. There are three rows for each corner, and some have no gap."""

    points: Point
    count: jax.Array
    least_gap: jax.Array


def overlap_of(
    hulls: Hulls, reference: Face, incident: Face, swapped: Scalar, frame: Mat3, tolerance: Scalar
) -> Overlap:
    """Clip the faces. `swapped` says that the reference face belongs to the second shape."""
    count = jnp.where(reference.facing > _STEEP, jnp.maximum(reference.count, incident.count), 0)
    ours, theirs = (_corners(hulls, face, frame, count) for face in (reference, incident))
    below, above = _plane(reference, frame), _plane(incident, frame)
    sign = signed(~swapped, jnp.ones_like(tolerance))

    def edge_of(corners: Vec3, index: jax.Array) -> tuple[Vec3, Vec3]:
        return row_at(corners, index), row_at(corners, index + 1)

    def outside(start: Vec3, end: Vec3, point: Vec3, turn: Scalar) -> Scalar:
        x, y = end.x - start.x, end.y - start.y
        left = x * (point.y - start.y) - y * (point.x - start.x)
        return -turn * left - tolerance * (jnp.abs(x) + jnp.abs(y))

    def clip(index: jax.Array, found: tuple[Point, jax.Array]) -> tuple[Point, jax.Array]:
        (start, end), corner = edge_of(theirs, index), row_at(ours, index)

        def cut(side: jax.Array, now: Any) -> Any:
            low, high, within = now
            a, b = (outside(*edge_of(ours, side), point, sign) for point in (start, end))
            share = a / jnp.where(a == b, tolerance**2, a - b)
            enters, leaves = (a > 0) & (share > low[0]), (b > 0) & (share < high[0])
            low = select((a > 0) & (b > 0), (zero + 2, side), select(enters, (share, side), low))
            high = select(leaves, (share, side), high)
            return low, high, within & (outside(*edge_of(theirs, side), corner, -sign) <= 0)

        whole, planar = jnp.int32(INCIDENT_CORNER), incident.facing > _STEEP
        low, high, within = lax.fori_loop(0, count, cut, ((zero, whole), (zero + 1, whole), planar))
        rows = []
        for share, kind in low, high:
            point = start + (end - start) * share
            valid = (low[0] <= high[0]) & (index < incident.count)
            rows.append((point.x, point.y, below(point), point.z, valid, kind))
        valid, kind = within & (index < reference.count), jnp.int32(REFERENCE_CORNER)
        rows.append((corner.x, corner.y, corner.z, above(corner), valid, kind))

        points, least = found
        for k, (x, y, own, other, valid, kind) in enumerate(rows):
            gap = jnp.where(valid, (other - own) * sign, FAR)
            point = Point(x, y, (own + other) / 2, gap, index, kind)
            points, least = with_row(points, 3 * index + k, point), jnp.minimum(least, gap)
        return points, least

    zero = jnp.zeros_like(tolerance)
    empty = _empty(Point(zero, zero, zero, zero, count, count), 3 * MAX_CORNERS)
    points, least = lax.fori_loop(0, count, clip, (empty, zero + FAR))
    return Overlap(points, 3 * count, least)


def four_points(overlap: Overlap, closest: Point, slack: Scalar, close: Scalar) -> Point:
    """`(4,)`: the points, in an order that lasts while the shapes rest.

    `closest` is taken if it is deeper than all the overlap by `slack`, as on a rim or past an edge.
    Points within `close` of the others' span add nothing.
    """

    def best(score_of: Callable[[Point], Scalar], least: Scalar) -> Point:
        def visit(index: jax.Array, now: Any) -> Any:
            point = row_at(overlap.points, index)
            score = score_of(point)
            return select((point.gap < FAR) & (score > now[0]), (score, point), now)

        unused = Point(closest.x, closest.y, closest.z, least * 0 + FAR, closest.edge, closest.kind)
        return lax.fori_loop(0, overlap.count, visit, (least, unused))[1]

    a = best(lambda p: _FLAT * (0.92 * p.x + 0.39 * p.y) - p.gap, close * 0 - FAR)
    a = select(closest.gap < overlap.least_gap - slack, closest, a)

    def distance(p: Point) -> Scalar:
        x, y = p.x - a.x, p.y - a.y
        length = jnp.sqrt(x * x + y * y + _TIE * x * (x + y))
        uphill = _UPHILL * jnp.maximum(p.gap - a.gap, 0)
        return jnp.where(length > close, length * length / (length + uphill), 0)

    b = best(distance, close * 0)
    least = jnp.where(b.gap < FAR, close * (jnp.abs(b.x - a.x) + jnp.abs(b.y - a.y)), FAR)

    def biased(area: Scalar, p: Point) -> Scalar:
        ahead = jnp.abs((p.x - a.x) * (b.x - a.x) + (p.y - a.y) * (b.y - a.y))
        return jnp.where(area > least, area + _TIE * ahead, 0)

    c = best(lambda p: biased(jnp.abs(_area(a, b, p)), p), close * 0)
    turn = jnp.where(c.gap < FAR, -jnp.sign(_area(a, b, c)), 0)

    def added(p: Point) -> Scalar:
        ab, bc, ca = (turn * _area(one, other, p) for one, other in ((a, b), (b, c), (c, a)))
        return biased(jnp.maximum(jnp.maximum(ab, bc), ca), p)

    four = [a, b, c, best(added, close * 0)]
    keyed = [(jnp.where(p.gap < FAR, 0.83 * p.x + 0.56 * p.y, FAR), p) for p in four]
    for i, j in (0, 1), (2, 3), (0, 2), (1, 3), (1, 2):
        swaps = keyed[j][0] < keyed[i][0]
        keyed[i], keyed[j] = select(swaps, (keyed[j], keyed[i]), (keyed[i], keyed[j]))
    points = stacked([point for _, point in keyed])
    # The bias may have passed over the deepest point, so its neighbour takes on that depth.
    is_deepest = (points.gap == points.gap.min()) & (points.gap < FAR)
    gap = jnp.where(is_deepest, jnp.minimum(points.gap, overlap.least_gap + slack), points.gap)
    return replace(points, gap=gap)


def edge_direction(hulls: Hulls, face: Face, edge: jax.Array) -> Vec3:
    start, end = (Vec3.of(take(hulls.corners, face.start + edge + k)) for k in range(2))
    return unit(along(face.edges, end - start))


def _corners(hulls: Hulls, face: Face, frame: Mat3, count: jax.Array) -> Vec3:
    """The face's corners in the frame. The first one fills the rows after them, up to `count`."""
    center, edges = frame @ face.center, face.edges.times_transposed(frame)

    def place(index: jax.Array, corners: Vec3) -> Vec3:
        local = Vec3.of(take(hulls.corners, face.start + jnp.minimum(index, face.count)))
        return with_row(corners, index, center + along(edges, local))

    return lax.fori_loop(0, count + 1, place, _empty(center, MAX_CORNERS + 1))


def _plane(face: Face, frame: Mat3) -> Callable[[Vec3], Scalar]:
    """The z of the face's plane, as a function of a point's x and y."""
    normal, origin = frame @ face.outward, frame @ face.point
    scale = 1 / jnp.where(face.facing > _STEEP, normal.z, 1)
    x, y = normal.x * scale, normal.y * scale
    return lambda point: origin.z - x * (point.x - origin.x) - y * (point.y - origin.y)


def _area(a: Point, b: Point, c: Point) -> Scalar:
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x)


def _empty(like: Any, length: int) -> Any:
    return jax.tree.map(lambda part: lax.empty((length,), part.dtype), like)
