"""Clipping an incident face against a reference face, and reducing the result to four points.

The scheme is that of Gregorius 2015 (Robust Contact Creation for Physics Simulations), with lists
of fixed length. The incident face is projected along the normal onto the reference face. The
possible vertices of their overlap are the ends of the clipped edges, the corners, and points on the
rims of discs. Each slot of the manifold takes the overlap's support point in a direction of its
own. So a point keeps its slot whichever edges make it, and whichever face gave the normal. Between
tilted faces, the two ends of the deepest edge then replace the points nearest to them.
"""

from collections.abc import Callable
from functools import partial, reduce

import jax.numpy as jnp
from jax import lax

from argusjax._collision.convex.common import (
    best_of,
    concatenated,
    manifold,
    safe_divide,
    safe_sqrt,
    signed,
    slots,
    stacked,
)
from argusjax._collision.convex.faces import Face
from argusjax._collision.convex.segment_clipping import within_disc, within_rectangle
from argusjax._collision.shapes import FAR, Manifold
from argusjax._math.bounds import clamp, larger, smaller
from argusjax._math.records import Scalar, record, select
from argusjax._math.vector import Vec3

Point = tuple[Scalar, Scalar]

# An edge at right angles to one of these directions makes a tie, so their angle is an unusual one.
COSINE, SINE = 0.84**0.5, 0.4
DIRECTIONS = [(COSINE, SINE), (-SINE, COSINE), (-COSINE, -SINE), (SINE, -COSINE)]
# A candidate loses this much score per unit of distance outside a face. A penalty, unlike a ban,
# still finds the nearest point where the faces only meet at a corner.
PENALTY = 300.0
FLAT = 0.008  # Below this slope between the faces, noise decides which point is deepest.
SPLAY = 0.02  # Searching this far to each side of downhill finds both ends of a level edge.


@record
class Projection:
    """The incident face, projected along the normal onto the reference face."""

    center: Point
    u: Point
    v: Point
    gap: Scalar  # This is the gap at the centre of the reference face.
    slope: Point

    @staticmethod
    def of(reference: Face, incident: Face, normal: Vec3) -> "Projection":
        offset = incident.center - reference.center
        center, u, v = reference.project(normal, offset, incident.u, incident.v)
        rise = incident.outward * (1 / incident.facing(-normal))
        return Projection(
            center, u, v, -offset.dot(rise), (reference.u.dot(rise), reference.v.dot(rise))
        )

    def on_reference(self, s: Scalar, t: Scalar) -> Point:
        (x, y), u, v = self.center, self.u, self.v
        return x + u[0] * s + v[0] * t, y + u[1] * s + v[1] * t

    def step_on_incident(self, x: Scalar, y: Scalar) -> Point:
        u, v = self.u, self.v
        area = u[0] * v[1] - u[1] * v[0]
        scale = 1 / jnp.where(jnp.abs(area) > 0.1, area, 1)
        return (x * v[1] - y * v[0]) * scale, (y * u[0] - x * u[1]) * scale

    def on_incident(self, x: Scalar, y: Scalar) -> Point:
        return self.step_on_incident(x - self.center[0], y - self.center[1])

    def gap_at(self, x: Scalar, y: Scalar) -> Scalar:
        return self.gap + self.slope[0] * x + self.slope[1] * y


def rectangle_on_rectangle(
    reference: Face, incident: Face, normal: Vec3, tolerance: Scalar
) -> Manifold:
    projection = Projection.of(reference, incident, normal)
    within = partial(within_rectangle, half_x=reference.half_u, half_y=reference.half_v)
    clipped = _clipped_edges(projection, incident, within)
    slot = slots(4)
    corners = signed(slot & 1 > 0, reference.half_u), signed(slot & 2 > 0, reference.half_v)
    points = concatenated([clipped, corners])
    outside = larger(
        _off_rectangle(reference, *points),
        _off_rectangle(incident, *projection.on_incident(*points)),
    )
    return _reduced_manifold(reference, incident, projection, normal, points, outside, tolerance)


def rectangle_on_disc(reference: Face, incident: Face, normal: Vec3, tolerance: Scalar) -> Manifold:
    projection = Projection.of(reference, incident, normal)
    clipped = _clipped_edges(projection, incident, partial(within_disc, radius=reference.half_u))
    rim = _on_circle(reference.half_u, *_search_directions(projection))
    points = concatenated([clipped, rim])
    outside = larger(
        _off_disc(reference, *points), _off_rectangle(incident, *projection.on_incident(*points))
    )
    return _reduced_manifold(reference, incident, projection, normal, points, outside, tolerance)


def disc_on_disc(reference: Face, incident: Face, normal: Vec3, tolerance: Scalar) -> Manifold:
    """Clip two discs. The reference face must not be the larger."""
    projection = Projection.of(reference, incident, normal)
    x, y = _search_directions(projection)
    # The last candidate on each rim is its support point along the normal.
    last = slots(5) == 4
    own = select(last, (reference.u.dot(normal), reference.v.dot(normal)), (x, y))
    theirs = select(
        last,
        (-incident.u.dot(normal), -incident.v.dot(normal)),
        (x * projection.u[0] + y * projection.u[1], x * projection.v[0] + y * projection.v[1]),
    )
    rims = [
        _on_circle(reference.half_u, *own),
        projection.on_reference(*_on_circle(incident.half_u, *theirs)),
    ]
    points = concatenated([*rims, _rim_crossings(projection, reference.half_u, incident.half_u)])
    outside = larger(
        _off_disc(reference, *points), _off_disc(incident, *projection.on_incident(*points))
    )
    return _reduced_manifold(reference, incident, projection, normal, points, outside, tolerance)


def _off_rectangle(face: Face, x: Scalar, y: Scalar) -> Scalar:
    return larger(jnp.abs(x) - face.half_u, jnp.abs(y) - face.half_v)


def _off_disc(face: Face, x: Scalar, y: Scalar) -> Scalar:
    return safe_sqrt(x * x + y * y) - face.half_u


def _on_circle(radius: Scalar, x: Scalar, y: Scalar) -> Point:
    scale = radius / safe_sqrt(x * x + y * y)
    return x * scale, y * scale


def _search_directions(projection: Projection) -> Point:
    """`(5,)`: the direction of each slot, and then the downhill direction."""
    return stacked([*DIRECTIONS, (-projection.slope[0], -projection.slope[1])])


def _clipped_edges(projection: Projection, incident: Face, within: Callable[..., Point]) -> Point:
    """`(8,)`: the two ends of each edge of a rectangle, clipped to the reference face."""
    slot = slots(8)
    leaves, far, on_u = slot & 1 > 0, slot & 2 > 0, slot & 4 > 0
    (dx, dy), half, (sx, sy), aside = select(
        on_u,
        (projection.u, incident.half_u, projection.v, incident.half_v),
        (projection.v, incident.half_v, projection.u, incident.half_u),
    )
    x, y = (
        projection.center[0] + sx * signed(far, aside),
        projection.center[1] + sy * signed(far, aside),
    )
    low, high = within(x, y, dx, dy)
    step = clamp(jnp.where(leaves, high, low), -half, half)
    return x + dx * step, y + dy * step


def _rim_crossings(projection: Projection, radius: Scalar, incident_radius: Scalar) -> Point:
    """`(2,)`: the points at which the two rims cross.

    The projected incident rim is an ellipse. It is taken as a circle, whose scale is then
    corrected.
    """
    s, t = projection.on_incident(0, 0)
    (su, tu), (sv, tv) = projection.step_on_incident(1, 0), projection.step_on_incident(0, 1)
    x, y = s * su + t * tu, s * sv + t * tv
    length = safe_sqrt(x * x + y * y)
    x, y, room = x / length, y / length, incident_radius**2 - s * s - t * t
    left = slots(2) == 0

    def crossing(square: Scalar) -> Point:
        ahead = clamp(safe_divide(room - square, 2 * length), -radius, radius)
        aside = signed(left, safe_sqrt(radius**2 - ahead**2))
        return x * ahead - y * aside, y * ahead + x * aside

    s, t = projection.step_on_incident(*crossing(radius**2))
    return crossing(s * s + t * t)


def _reduced_manifold(
    reference: Face,
    incident: Face,
    projection: Projection,
    normal: Vec3,
    points: Point,
    outside: Scalar,
    tolerance: Scalar,
) -> Manifold:
    outside = lax.stop_gradient(larger(outside - tolerance, 0))
    slope = safe_sqrt(projection.slope[0] ** 2 + projection.slope[1] ** 2)
    x, y = -projection.slope[0] / slope, -projection.slope[1] / slope
    dx, dy = stacked([*DIRECTIONS, (x - SPLAY * y, y + SPLAY * x), (x + SPLAY * y, y - SPLAY * x)])
    scores = points[0][:, None] * dx + points[1][:, None] * dy - outside[:, None] * PENALTY
    score, (x, y) = best_of(scores, points)
    width = larger(score[0] + score[1] + score[2] + score[3], 0) / 4
    # The corners at one end of a narrow face stay apart, or it could roll in over a lost one.
    narrow = smaller(
        smaller(reference.half_u, reference.half_v), smaller(incident.half_u, incident.half_v)
    )
    close = (smaller(0.01 * width, narrow / 2) + 4 * tolerance) ** 2

    slot = slots(4)
    left, right, four = (x[4], y[4]), (x[5], y[5]), (x[:4], y[:4])
    for deep, spared in (left, right), (right, left):
        taken = jnp.where(slope > FLAT, _nearest(four, deep, spared, close), -1)
        four = select(slot == taken, deep, four)
    x, y = four

    repeats = [(slot > k) & (_square_between(four, (x[k], y[k])) <= close) for k in range(3)]
    gap = projection.gap_at(x, y)
    used = ~reduce(jnp.logical_or, repeats)
    return manifold(used, gap, normal, reference.at(x, y) + normal * (gap / 2))


def _nearest(four: Point, point: Point, spared: Point, close: Scalar) -> Scalar:
    """The slot that is nearest to a point, other than one that holds `spared`."""
    distinct = _square_between(point, spared) > close
    holds = distinct & (_square_between(four, spared) <= close)
    squares = lax.stop_gradient(jnp.where(holds, FAR, _square_between(four, point)))
    least, slot = squares[0], jnp.zeros_like(close)
    for k in range(1, 4):
        least, slot = smaller(least, squares[k]), jnp.where(squares[k] < least, k, slot)
    return slot


def _square_between(a: Point, b: Point) -> Scalar:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2
