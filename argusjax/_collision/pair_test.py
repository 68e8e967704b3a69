"""Testing one pair of shapes along its motion, and judging whether the substep was too long."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._collision import convex, heightfield
from argusjax._collision.allowance import GROUND, allowance, lenient_pairs, thickness
from argusjax._collision.broad_phase import DRIFT, Family, PlacedShapes, core_of, swing_of
from argusjax._collision.convex.common import larger
from argusjax._collision.shapes import Manifold, Solid, Terrain
from argusjax._collision.sweep import cropped, passes_edge, skin_of, sweep
from argusjax._data.geometry import Geometry
from argusjax._data.topology import Topology
from argusjax._math.indexing import take
from argusjax._math.records import Scalar, masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# A heightfield is searched this many substeps of motion ahead, since the solve may deflect a shape.
_LOOK_AHEAD = 1.5
# A bounce is timed from before its impact, so a shape may only be found this deep (m).
_BOUNCE_DEPTH = 3e-4
# The normal may turn by this much (rad) before a bounce, and before an impact of two moving bodies.
_BOUNCE_TURN, _IMPACT_TURN = 0.04, 0.3


@record
class Tested:
    points: Manifold  # The positions are from the second shape's centre. The margin is subtracted.
    velocity: Vec3  # This is the unconstrained velocity of the second shape relative to the first.
    arrival: jax.Array  # This is the normal velocity before the substep.
    crossed: jax.Array  # The shapes have passed through each other since the substep began.
    excess: jax.Array


def of_pair(values: np.ndarray, family: Family, pair: jax.Array) -> Scalar:
    """Look up a pair's value, which is a constant if its whole family has the same."""
    own = values[family.pairs]
    return own[0].item() if (own == own[0]).all() else take(values, pair)


def tested_pair(
    tree: Topology,
    family: Family,
    pair: jax.Array,
    h: jax.Array,
    geometry: Geometry,
    shapes: PlacedShapes,
    free: Spatial,
    reach: jax.Array,
) -> Tested:
    kinds, pairs = family.kinds, tree.pairs
    ends = take(pairs.first, pair), take(pairs.second, pair)
    first, second = (take(shapes.solids, end) for end in ends)
    # The origin moves to the second shape, which keeps the precision far from the world's origin.
    apart = second.center - first.center
    first, second = replace(first, center=-apart), replace(second, center=apart * 0)
    twists = [take(shapes.motion, end) for end in ends]
    before = twists[1] - twists[0].motion_at(apart)
    after = take(free, ends[1]) - take(free, ends[0]).motion_at(apart)
    margin = of_pair(pairs.margin.astype(h.dtype), family, pair)

    on_ground, lenient = kinds[0] in GROUND, of_pair(lenient_pairs(tree), family, pair)
    thick = [
        thickness(a.size, kind == "capsule") for a, kind in zip((first, second), kinds, strict=True)
    ]
    is_smaller = False if on_ground else first.size.dot(first.size) < second.size.dot(second.size)
    allowed = allowance(tree, (thick[1] if on_ground else thick[0], thick[1]), is_smaller, lenient)
    bounces = (
        (jnp.maximum(*(take(geometry.restitution, end) for end in ends)) > 0)
        if tree.bouncy
        else False
    )

    def turned() -> jax.Array:
        """Return how far turning can move the surface of either shape in a substep."""
        each = zip(kinds, (first, second), twists, strict=True)
        return h * sum(
            swing_of(kind == "capsule" or kind == "cylinder", solid, twist.angular).norm()
            * core_of(kind == "capsule", solid.size).norm()
            for kind, solid, twist in each
            if kind not in GROUND
        )

    excess, least_travel, needed = jnp.zeros_like(h), None, jnp.array(True)
    if kinds[0] == "heightfield":
        terrain = Terrain(geometry.heights, *take(geometry.grid, ends[0]))
        speed = after.linear.norm() + after.angular.norm() * second.size.norm()
        farthest = reach + margin + _LOOK_AHEAD * h * speed
        test = partial(heightfield.TESTS[kinds], terrain=terrain, reach=farthest)
        # The search sees a slope from about a cell away.
        half_cell = jnp.minimum(first.size.x / (terrain.nx - 1), first.size.y / (terrain.ny - 1))
        excess, least_travel = (
            (h * before.linear.norm() + turned()) / (thick[1] + half_cell),
            thick[1],
        )
    else:
        test = convex.TESTS[kinds]

    def at(origin: Vec3, shift: Vec3) -> Manifold:
        one, other = _moved(first, -origin), _moved(second, shift - origin)
        if is_swept:
            one = cropped(one, other) if kinds[0] == "box" else one
            other = cropped(other, one) if kinds[1] == "box" else other
        points = test(one, other)
        return Manifold(points.gap - margin, points.normal, points.position + origin)

    # A plane has no edge to pass, and a mechanism's limbs are too slow to pass each other's far.
    is_swept = kinds[0] == "heightfield" or not (kinds[0] == "plane" or lenient is True)
    crossed = missed = jnp.array(False)
    if is_swept:
        origin = masked(is_smaller, first.center)
        stride, skin = before.motion_at(origin).linear * h, skin_of(allowed)
        if kinds[0] == "box":
            needed &= ~passes_edge(first, kinds[1], second, stride, turned() + margin, skin)
        if kinds[1] == "box" and not on_ground:
            needed &= ~passes_edge(second, kinds[0], first, -stride, turned() + margin, skin)
        found = sweep(partial(at, origin), stride, skin, needed, least_travel)

        # The points stay with the shape that forces move, or with the smaller of two.
        dynamic = tree.bodies_are("dynamic")[tree.of_shapes("body")]
        moves = [of_pair(dynamic[end], family, pair) for end in (pairs.first, pairs.second)]
        both, shift = jnp.logical_and(*moves), stride * found.time
        points, crossed, missed = found.points, found.crossed, found.missed
        position = select(
            jnp.where(both, is_smaller, moves[0]), points.position, points.position - shift
        )
        gap = points.gap + larger(-shift.dot(points.normal), 0)
        hits = (points.gap < 0).any()
        points = Manifold(gap, points.normal, position)

        # The solver takes an impact at the present positions, which must be near enough to it.
        size = select(is_smaller, first.size, second.size).norm()
        turn = masked(hits & (both | bounces), jnp.minimum(found.turn, shift.norm() / (2 * size)))
        excess = jnp.maximum(excess, turn / jnp.where(bounces, _BOUNCE_TURN, _IMPACT_TURN))
    else:
        points = at(second.center, second.center)

    # Nothing has checked the drift to the middle of the substep if a velocity was just written.
    arrival = before.motion_at(points.position).linear.dot(points.normal)
    earlier = points.gap - DRIFT * h * arrival
    depth = jnp.abs(jnp.minimum(points.gap, 0) - jnp.minimum(earlier, 0)).max()
    allowed = jnp.where(bounces, jnp.minimum(allowed, _BOUNCE_DEPTH), allowed)
    excess = jnp.maximum(excess, masked(~missed, depth / allowed))
    if not is_swept:
        crossed = (earlier < 0).any()
    velocity = after.motion_at(points.position).linear
    return Tested(points, velocity, arrival, crossed, lax.stop_gradient(excess))


def _moved(solid: Solid, shift: Vec3) -> Solid:
    return replace(solid, center=solid.center + shift)
