"""Four points that span the region where two faces lie over each other, seen along the normal.

The region's possible corners are listed in the plane of one face, the base. Each place in the
manifold takes the one furthest in a direction of its own, so a point stays in its place whichever
edges happen to make it, and whichever face gave the normal. Between tilted faces, the two ends of
the deepest edge then take over the places nearest to them.
"""

from collections.abc import Callable
from functools import partial, reduce

import jax.numpy as jnp
from jax import lax

from argusjax._collision.faces import Face
from argusjax._collision.lines import within_disc, within_rectangle
from argusjax._collision.points import (
    best_of,
    clamp,
    joined,
    larger,
    listed,
    manifold,
    places,
    ratio,
    root,
    signed,
    smaller,
)
from argusjax._collision.solids import FAR, Manifold
from argusjax._math.records import Scalar, record, select
from argusjax._math.vector import Vec3

Point = tuple[Scalar, Scalar]

# An edge at right angles to one of these makes a tie, so they are at an angle that nobody builds.
COSINE, SINE = 0.84**0.5, 0.4
DIRECTIONS = [(COSINE, SINE), (-SINE, COSINE), (-COSINE, -SINE), (SINE, -COSINE)]
# What a candidate pays for each length that it lies outside a face. As a price and not a ban, it
# still finds the nearest point where the faces only meet at a corner.
PRICE = 300.0
FLAT = 0.008  # below this slope between the faces, which point is deepest is mostly noise
SPLAY = 0.02  # looking this far to each side of downhill finds both ends of a level edge


@record
class Overlay:
    """The other face, projected along the normal onto the base."""

    center: Point
    u: Point
    v: Point
    gap: Scalar  # at the base's centre
    slope: Point

    @staticmethod
    def of(base: Face, other: Face, normal: Vec3) -> "Overlay":
        offset = other.center - base.center
        center, u, v = base.shadows(normal, offset, other.u, other.v)
        rise = other.outward * (1 / other.facing(-normal))
        return Overlay(center, u, v, -offset.dot(rise), (base.u.dot(rise), base.v.dot(rise)))

    def on_base(self, s: Scalar, t: Scalar) -> Point:
        (x, y), u, v = self.center, self.u, self.v
        return x + u[0] * s + v[0] * t, y + u[1] * s + v[1] * t

    def step_on_other(self, x: Scalar, y: Scalar) -> Point:
        u, v = self.u, self.v
        area = u[0] * v[1] - u[1] * v[0]
        scale = 1 / jnp.where(jnp.abs(area) > 0.1, area, 1)
        return (x * v[1] - y * v[0]) * scale, (y * u[0] - x * u[1]) * scale

    def on_other(self, x: Scalar, y: Scalar) -> Point:
        return self.step_on_other(x - self.center[0], y - self.center[1])

    def gap_at(self, x: Scalar, y: Scalar) -> Scalar:
        return self.gap + self.slope[0] * x + self.slope[1] * y


def rectangle_on_rectangle(base: Face, other: Face, normal: Vec3, slack: Scalar) -> Manifold:
    overlay = Overlay.of(base, other, normal)
    within = partial(within_rectangle, half_x=base.half_u, half_y=base.half_v)
    clipped = _clipped_edges(overlay, other, within)
    place = places(4)
    corners = signed(place & 1 > 0, base.half_u), signed(place & 2 > 0, base.half_v)
    points = joined([clipped, corners])
    outside = larger(
        _off_rectangle(base, *points), _off_rectangle(other, *overlay.on_other(*points))
    )
    return _spanning(base, overlay, normal, points, outside, slack)


def rectangle_on_disc(base: Face, other: Face, normal: Vec3, slack: Scalar) -> Manifold:
    overlay = Overlay.of(base, other, normal)
    clipped = _clipped_edges(overlay, other, partial(within_disc, radius=base.half_u))
    rim = _on_circle(base.half_u, *_headings(overlay))
    points = joined([clipped, rim])
    outside = larger(_off_disc(base, *points), _off_rectangle(other, *overlay.on_other(*points)))
    return _spanning(base, overlay, normal, points, outside, slack)


def disc_on_disc(base: Face, other: Face, normal: Vec3, slack: Scalar) -> Manifold:
    """The base must not be the larger."""
    overlay = Overlay.of(base, other, normal)
    x, y = _headings(overlay)
    # The last row of each rim is its point that leads along the normal.
    last = places(5) == 4
    own = select(last, (base.u.dot(normal), base.v.dot(normal)), (x, y))
    theirs = select(
        last,
        (-other.u.dot(normal), -other.v.dot(normal)),
        (x * overlay.u[0] + y * overlay.u[1], x * overlay.v[0] + y * overlay.v[1]),
    )
    rims = [_on_circle(base.half_u, *own), overlay.on_base(*_on_circle(other.half_u, *theirs))]
    points = joined([*rims, _rim_crossings(overlay, base.half_u, other.half_u)])
    outside = larger(_off_disc(base, *points), _off_disc(other, *overlay.on_other(*points)))
    return _spanning(base, overlay, normal, points, outside, slack)


def _off_rectangle(face: Face, x: Scalar, y: Scalar) -> Scalar:
    return larger(jnp.abs(x) - face.half_u, jnp.abs(y) - face.half_v)


def _off_disc(face: Face, x: Scalar, y: Scalar) -> Scalar:
    return root(x * x + y * y) - face.half_u


def _on_circle(radius: Scalar, x: Scalar, y: Scalar) -> Point:
    scale = radius / root(x * x + y * y)
    return x * scale, y * scale


def _headings(overlay: Overlay) -> Point:
    """`(5, worlds)`: the direction of each place, and then downhill."""
    return listed([*DIRECTIONS, (-overlay.slope[0], -overlay.slope[1])])


def _clipped_edges(overlay: Overlay, other: Face, within: Callable[..., Point]) -> Point:
    """`(8, worlds)`: where each edge of a rectangle enters and leaves the base, or else ends."""
    place = places(8)
    leaves, far, on_u = place & 1 > 0, place & 2 > 0, place & 4 > 0
    (dx, dy), half, (sx, sy), aside = select(
        on_u,
        (overlay.u, other.half_u, overlay.v, other.half_v),
        (overlay.v, other.half_v, overlay.u, other.half_u),
    )
    x, y = overlay.center[0] + sx * signed(far, aside), overlay.center[1] + sy * signed(far, aside)
    low, high = within(x, y, dx, dy)
    step = clamp(jnp.where(leaves, high, low), -half, half)
    return x + dx * step, y + dy * step


def _rim_crossings(overlay: Overlay, radius: Scalar, other_radius: Scalar) -> Point:
    """`(2, worlds)`: where the base's rim crosses the other's.

    The other is an ellipse here. It is taken as a circle, whose scale is then corrected.
    """
    s, t = overlay.on_other(0, 0)
    (su, tu), (sv, tv) = overlay.step_on_other(1, 0), overlay.step_on_other(0, 1)
    x, y = s * su + t * tu, s * sv + t * tv
    length = root(x * x + y * y)
    x, y, room = x / length, y / length, other_radius**2 - s * s - t * t
    left = places(2) == 0

    def crossing(square: Scalar) -> Point:
        ahead = clamp(ratio(room - square, 2 * length), -radius, radius)
        aside = signed(left, root(radius**2 - ahead**2))
        return x * ahead - y * aside, y * ahead + x * aside

    s, t = overlay.step_on_other(*crossing(radius**2))
    return crossing(s * s + t * t)


def _spanning(
    base: Face, overlay: Overlay, normal: Vec3, points: Point, outside: Scalar, slack: Scalar
) -> Manifold:
    outside = lax.stop_gradient(larger(outside - slack, 0))
    slope = root(overlay.slope[0] ** 2 + overlay.slope[1] ** 2)
    x, y = -overlay.slope[0] / slope, -overlay.slope[1] / slope
    dx, dy = listed([*DIRECTIONS, (x - SPLAY * y, y + SPLAY * x), (x + SPLAY * y, y - SPLAY * x)])
    scores = points[0][:, None] * dx + points[1][:, None] * dy - outside[:, None] * PRICE
    score, (x, y) = best_of(scores, points)
    width = larger(score[0] + score[1] + score[2] + score[3], 0) / 4
    close = (0.01 * width + 4 * slack) ** 2

    place = places(4)
    left, right, four = (x[4], y[4]), (x[5], y[5]), (x[:4], y[:4])
    for deep, spared in (left, right), (right, left):
        taken = jnp.where(slope > FLAT, _nearest(four, deep, spared, close), -1)
        four = select(place == taken, deep, four)
    x, y = four

    repeats = [(place > k) & (_square_between(four, (x[k], y[k])) <= close) for k in range(3)]
    gap = overlay.gap_at(x, y)
    used = ~reduce(jnp.logical_or, repeats)
    return manifold(used, gap, normal, base.at(x, y) + normal * (gap / 2))


def _nearest(four: Point, point: Point, spared: Point, close: Scalar) -> Scalar:
    """The place that is nearest to a point, other than one that holds `spared`."""
    distinct = _square_between(point, spared) > close
    holds = distinct & (_square_between(four, spared) <= close)
    squares = lax.stop_gradient(jnp.where(holds, FAR, _square_between(four, point)))
    least, place = squares[0], jnp.zeros_like(close)
    for k in range(1, 4):
        least, place = smaller(least, squares[k]), jnp.where(squares[k] < least, k, place)
    return place


def _square_between(a: Point, b: Point) -> Scalar:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2
