"""The broad phase, which tests swept axis-aligned bounding boxes (AABBs) for overlap.

The scene fixes the pairs that may collide, and each of them is tested in every substep. The AABB of
a box with half sizes e and rotation R has the half sizes |R| e (Ericson 2005, Real-Time Collision
Detection, section 4.2). It is widened by how far the shape can turn. Two moving AABBs can only meet
if, along each axis, their distance at mid-path less half their relative travel is below the sum of
their half sizes. Most pairs are ruled out before that, by six comparisons of the boxes around their
whole sweeps. A plane is bounded by a half-space instead, and a heightfield by the column below its
highest sample.
"""

from functools import cache, partial, reduce
from itertools import groupby
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._collision.allowance import GROUND, looks_back
from argusjax._collision.shapes import Solid
from argusjax._data.geometry import KINDS, ShapeKind, family_kinds
from argusjax._data.topology import Topology
from argusjax._math.bitsets import BitSet
from argusjax._math.indexing import rows, take
from argusjax._math.records import Scalar, if_needed, record
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Mat3, Vec3

# The solver may speed shapes up, so they are taken to approach this much faster, in m/s.
SPARE_SPEED = 0.3
# Contacts are found in the middle of a substep. The shapes have then drifted for this many
# substeps, and their paths are followed for this many more.
DRIFT, _AHEAD = 0.5, 1.25


class Family(NamedTuple):
    """A run of pairs with the same two kinds of shape."""

    kinds: tuple[ShapeKind, ShapeKind]
    pairs: slice


@record
class PlacedShapes:
    """`(shapes,)`: the pose and the velocity of each shape in the world."""

    solids: Solid
    motion: Spatial  # The velocity is taken at the shape's centre.


@cache
def families(tree: Topology) -> tuple[Family, ...]:
    kinds = family_kinds(tree.of_shapes("kind")[np.array([tree.pairs.first, tree.pairs.second])])
    found: list[Family] = []
    for both, run in groupby((KINDS[first], KINDS[second]) for first, second in kinds.T.tolist()):
        start = found[-1].pairs.stop if found else 0
        found.append(Family(both, slice(start, start + len(list(run)))))
    return tuple(found)


def of_pair(values: np.ndarray, family: Family, pair: jax.Array) -> Scalar:
    """Look up a pair's value, which is a constant if its whole family has the same."""
    own = values[family.pairs]
    return own[0].item() if (own == own[0]).all() else take(values, pair)


class PairFilter(Protocol):
    """A record that tells which pairs matter. Only those that are near are looked up."""

    def at(self, tree: Topology, pair: jax.Array) -> jax.Array: ...


@record
class Enabled:
    """A pair is enabled if both bodies are alive and no collision filter holds."""

    alive: jax.Array  # (shapes,)
    holds: jax.Array | None  # (filters,)
    docked: jax.Array | None  # (pairs,): A discovered connection keeps these from colliding.

    def at(self, tree: Topology, pair: jax.Array) -> jax.Array:
        first, second = take((tree.pairs.first, tree.pairs.second), pair)
        enabled: jax.Array = take(self.alive, first) & take(self.alive, second)
        if self.holds is not None:
            enabled &= ~rows(self.holds, take(tree.pairs.filter, pair), False)
        return enabled if self.docked is None else enabled & ~take(self.docked, pair)


def holding_filters(tree: Topology, joints_alive: jax.Array) -> jax.Array | None:
    if not (filters := tree.collision_filters):
        return None
    # A filter holds while all the joints of one of its paths are alive. Repeating a joint or a path
    # does not change that, so repeats pad the table.
    paths = max(map(len, filters))
    joints = max(len(path) for each in filters for path in each)
    table = np.array(
        [[np.resize(each[k % len(each)], joints) for k in range(paths)] for each in filters]
    )
    return rows(joints_alive, table).all(axis=2).any(axis=1)


def core_of(is_capsule: Scalar, size: Vec3) -> Vec3:
    """Return the size without a capsule's radius, which turning does not move."""
    radius = jnp.where(is_capsule, size.x, 0)
    return Vec3(size.x - radius, size.y - radius, size.z)


def swing_of(is_round: Scalar, solid: Solid, spin: Vec3) -> Vec3:
    """Return the spin without its part about a round shape's axis, which moves no surface."""
    return spin - solid.axes.z * jnp.where(is_round, solid.axes.z.dot(spin), 0)


@record
class _Paths:
    """Each shape's AABB and its swept path, which is held as its midpoint and half its length."""

    halfway: Vec3
    half_stride: Vec3
    extent: Vec3
    low: Vec3  # These two corners bound the whole sweep.
    high: Vec3
    axes: Mat3  # The ground is bounded by these, and by its half sizes.
    half: Vec3


def near_pairs(
    tree: Topology, h: jax.Array, shapes: PlacedShapes, reach: jax.Array, wanted: PairFilter
) -> tuple[BitSet, ...]:
    """For each family, the places of its wanted pairs whose AABBs may come within `reach`."""
    shared = _paths(tree, h, shapes, reach), wanted
    return tuple(
        BitSet.where(
            partial(_is_near, tree, family), shared, family.pairs.stop - family.pairs.start
        )
        for family in families(tree)
    )


def _paths(tree: Topology, h: jax.Array, shapes: PlacedShapes, reach: jax.Array) -> _Paths:
    solids, size, spin = shapes.solids, shapes.solids.size, shapes.motion.angular
    core = core_of(tree.of_shapes("kind") == "capsule", size)
    turned = jnp.minimum(h * spin.norm(), 1) * core.norm()
    spare = size.x - core.x + turned + (h * SPARE_SPEED + reach) / 2
    extent = jax.tree.map(jnp.abs, solids.axes).transposed() @ core + Vec3(*[spare] * 3)

    back = DRIFT if looks_back(tree) else 0
    half_stride = shapes.motion.linear * ((_AHEAD + back) / 2 * h)
    halfway = solids.center + shapes.motion.linear * ((_AHEAD - back) / 2 * h)
    swept = extent + _absolute(half_stride) + Vec3(*[float(tree.pairs.margin.max(initial=0))] * 3)
    half = size + Vec3(*[spare] * 3)
    return _Paths(halfway, half_stride, extent, halfway - swept, halfway + swept, solids.axes, half)


def _absolute(vector: Vec3) -> Vec3:
    return Vec3(*map(jnp.abs, vector.parts()))


def _is_near(
    tree: Topology, family: Family, shared: tuple[_Paths, PairFilter], place: jax.Array
) -> jax.Array:
    (paths, wanted), pair = shared, place + family.pairs.start
    ends = take((tree.pairs.first, tree.pairs.second), pair)

    def relative() -> tuple[_Paths, _Paths, Vec3, Vec3, jax.Array]:
        first, second = (take(paths, end) for end in ends)
        margin = of_pair(tree.pairs.margin.astype(paths.low.x.dtype), family, pair)
        apart, closing = second.halfway - first.halfway, second.half_stride - first.half_stride
        return first, second, apart, closing, margin

    if family.kinds[0] in GROUND:
        is_near = _is_near_ground(family.kinds[0], *relative())
        return if_needed(is_near, lambda: wanted.at(tree, pair))

    def meets() -> jax.Array:
        first, second, apart, closing, margin = relative()
        gaps = _absolute(apart) - _absolute(closing) - first.extent - second.extent
        return (gaps.x < margin) & (gaps.y < margin) & (gaps.z < margin) & wanted.at(tree, pair)

    lows, highs = ([take(each, end).parts() for end in ends] for each in (paths.low, paths.high))
    overlaps = map(jnp.less_equal, lows[0] + lows[1], highs[1] + highs[0])
    return if_needed(reduce(jnp.logical_and, overlaps), meets)


def _is_near_ground(
    kind: ShapeKind, ground: _Paths, other: _Paths, apart: Vec3, closing: Vec3, margin: Scalar
) -> jax.Array:
    axes, half = ground.axes, ground.half

    def slack(axis: Vec3) -> jax.Array:
        return _absolute(axis).dot(other.extent) + jnp.abs(axis.dot(closing)) + margin

    below: jax.Array = axes.z.dot(apart) < half.z + slack(axes.z)
    if kind == "plane":
        return below
    within_x = jnp.abs(axes.x.dot(apart)) < half.x + slack(axes.x)
    return below & within_x & (jnp.abs(axes.y.dot(apart)) < half.y + slack(axes.y))
