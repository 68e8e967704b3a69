"""The narrow phase: from the pairs that are near to the points that matter in a substep."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp

from argusjax._collision import convex, heightfield
from argusjax._collision.broad import SPARE_SPEED, Family, Placed, families
from argusjax._collision.solids import MAX_POINTS, Manifold, Terrain
from argusjax._data.geometry import Geometry
from argusjax._data.topology import Topology
from argusjax._math.lists import first_reaching, scan_used, take
from argusjax._math.records import if_needed, record
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# A family has room for this many near pairs per unit of the contact budget, and at least so many.
_PAIRS_PER_CONTACT, _LEAST_PAIRS = 2, 32


@record
class Point:
    key: jax.Array  # the pair times MAX_POINTS, plus the place in its manifold
    gap: jax.Array  # beyond the pair's margin
    normal: Vec3
    lever: Vec3  # from the second shape's centre
    velocity: Vec3  # of the second shape against the first, were nothing to resist
    arrival: jax.Array | None  # that along the normal before this substep, if anything can bounce


@record
class Found:
    """The manifolds of all near pairs, in a list for each family."""

    points: tuple[Point, ...]
    ranks: tuple[jax.Array, ...]  # The running count of the points that matter, through all lists.
    crowded: jax.Array  # (worlds,): some near pairs had no room

    @property
    def count(self) -> jax.Array:
        return self.ranks[-1][-1]

    def nth(self, index: jax.Array) -> Point:
        point, before = None, jnp.zeros_like(self.count)
        for points, rank in zip(self.points, self.ranks, strict=True):
            here = ((before <= index) & (index < rank[-1])).any()
            point = if_needed(here, partial(_nth, points, rank, index), point)
            before = rank[-1]
        return cast(Point, point)


def _nth(points: Point, rank: jax.Array, index: jax.Array) -> Point:
    return take(points, first_reaching(rank, index + 1))


def find_points(
    tree: Topology,
    h: float,
    geometry: Geometry,
    shapes: Placed,
    free: Spatial,
    near: tuple[jax.Array, ...],
    reach: jax.Array,
) -> Found:
    """`free` is each shape's motion after this substep, were nothing to resist it."""
    room = max(_PAIRS_PER_CONTACT * tree.contact_budget, _LEAST_PAIRS)
    count, crowded = jnp.zeros_like(near[0][0]), jnp.zeros(reach.shape, bool)
    parts = []
    tested: tuple[Point, jax.Array]
    for family, ranks in zip(families(tree), near, strict=True):
        places = jnp.arange(min(len(ranks), room), dtype=jnp.int32)
        used = jnp.minimum(ranks[-1].max(), len(places))
        shared = geometry, shapes, free, ranks, reach
        count, tested = scan_used(partial(_test_pair, tree, h, family), shared, count, places, used)
        parts.append((tested[0], jnp.where(places[:, None, None] < used, tested[1], count)))
        crowded |= ranks[-1] > room
    points, counts = zip(*jax.tree.map(lambda a: a.reshape(-1, a.shape[-1]), parts), strict=True)
    return Found(points, counts, crowded)


def _test_pair(
    tree: Topology, h: float, family: Family, shared: Any, count: jax.Array, place: jax.Array
) -> tuple[jax.Array, tuple[Point, jax.Array]]:
    geometry, shapes, free, ranks, reach = shared
    pair = first_reaching(ranks, place + 1) + family.pairs.start
    ends = take(tree.pairs.first, pair), take(tree.pairs.second, pair)
    first, second = (take(shapes.solids, end) for end in ends)
    apart = second.center - first.center
    first, second = replace(first, center=-apart), replace(second, center=apart * 0)
    margin = take(tree.pairs.margin.astype(reach.dtype), pair) if tree.pairs.margin.any() else 0

    def relative(motion: Spatial) -> Spatial:
        return take(motion, ends[1]) - take(motion, ends[0]).motion_at(apart)

    motion, reach = relative(free), reach + h * SPARE_SPEED
    manifold: Manifold
    if family.kinds[0] == "heightfield":
        terrain = Terrain(geometry.heights, *take(list(geometry.grid.T), ends[0]))
        speed = motion.linear.norm() + motion.angular.norm() * second.size.norm()
        farthest = reach + margin + 1.5 * h * speed
        manifold = heightfield.TESTS[family.kinds](first, second, terrain, farthest)
    else:
        manifold = convex.TESTS[family.kinds](first, second)

    gap, normal = manifold.gap - margin, manifold.normal
    velocity = motion.motion_at(manifold.position).linear
    ahead = gap + h * jnp.minimum(velocity.dot(normal), 0)
    matters = ahead < reach + 0.25 * h * velocity.norm()
    triggers = tree.of_shapes("trigger")
    reports = triggers[tree.pairs.first] | triggers[tree.pairs.second]
    if reports[family.pairs].any():
        # One point is enough to report an overlap.
        inside = (ahead < 0).any(axis=0) & (jnp.arange(len(gap)) == 0)[:, None]
        matters = jnp.where(take(reports, pair), inside, matters)

    rank = []
    for flag in matters:
        rank.append(count := count + flag)
    arrival = None
    if tree.bouncy:
        arrival = relative(shapes.motion).motion_at(manifold.position).linear.dot(normal)
    key = pair * MAX_POINTS + jnp.arange(len(gap), dtype=jnp.int32)[:, None]
    return count, (Point(key, gap, normal, manifold.position, velocity, arrival), jnp.stack(rank))
