"""The broad phase, which tests swept axis-aligned bounding boxes (AABBs) for overlap.

The scene fixes the pairs that may collide, and each of them is tested in every substep. The AABB of
a box with half sizes e and rotation R has the half sizes |R| e (Ericson 2005, Real-Time Collision
Detection, section 4.2). It is widened by how far the shape can turn. Two moving AABBs can only meet
if, along each axis, their distance at mid-path less half their relative travel is below the sum of
their half sizes. A plane is bounded by a half-space instead, and a heightfield by the column below
its highest sample.
"""

from functools import cache
from itertools import groupby
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._collision.allowance import looks_back
from argusjax._collision.shapes import Solid
from argusjax._data.geometry import KINDS, ShapeKind, family_kinds
from argusjax._data.topology import Topology
from argusjax._math.indexing import rows
from argusjax._math.lists import running_count
from argusjax._math.records import Scalar, record
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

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


def enabled_pairs(tree: Topology, bodies_alive: jax.Array, joints_alive: jax.Array) -> jax.Array:
    """`(pairs,)`: a pair is enabled if both bodies are alive and no collision filter holds."""
    body, pairs, filters = tree.of_shapes("body"), tree.pairs, tree.collision_filters
    enabled = rows(bodies_alive, body[pairs.first]) & rows(bodies_alive, body[pairs.second])
    if not filters:
        return enabled
    # A filter holds while all the joints of one of its paths are alive. Repeating a joint or a path
    # does not change that, so repeats pad the table.
    paths = max(map(len, filters))
    joints = max(len(path) for each in filters for path in each)
    table = np.array(
        [[np.resize(each[k % len(each)], joints) for k in range(paths)] for each in filters]
    )
    holds = rows(joints_alive, table).all(axis=2).any(axis=1)
    return enabled & ~rows(holds, pairs.filter, False)


def core_of(is_capsule: Scalar, size: Vec3) -> Vec3:
    """Return the size without a capsule's radius, which turning does not move."""
    radius = jnp.where(is_capsule, size.x, 0)
    return Vec3(size.x - radius, size.y - radius, size.z)


def swing_of(is_round: Scalar, solid: Solid, spin: Vec3) -> Vec3:
    """Return the spin without its part about a round shape's axis, which moves no surface."""
    return spin - solid.axes.z * jnp.where(is_round, solid.axes.z.dot(spin), 0)


def near_pairs(
    tree: Topology, h: jax.Array, shapes: PlacedShapes, enabled: jax.Array, reach: jax.Array
) -> tuple[jax.Array, ...]:
    """For each family, the running count of its enabled pairs whose AABBs may meet."""
    flags = zip(families(tree), near_flags(tree, h, shapes, reach), strict=True)
    return tuple(running_count(near & enabled[family.pairs]) for family, near in flags)


def near_flags(
    tree: Topology, h: jax.Array, shapes: PlacedShapes, reach: jax.Array
) -> list[jax.Array]:
    """For each family, whether the AABBs of its pairs may come within `reach` of each other."""
    solids, size, spin = shapes.solids, shapes.solids.size, shapes.motion.angular
    core = core_of(tree.of_shapes("kind") == "capsule", size)
    turned = jnp.minimum(h * spin.norm(), 1) * core.norm()
    spare = size.x - core.x + turned + (h * SPARE_SPEED + reach) / 2
    extent = jax.tree.map(jnp.abs, solids.axes).transposed() @ core + Vec3(*[spare] * 3)

    # The swept path is held as its midpoint and half of its length.
    back = DRIFT if looks_back(tree) else 0
    half_stride = shapes.motion.linear * ((_AHEAD + back) / 2 * h)
    halfway = solids.center + shapes.motion.linear * ((_AHEAD - back) / 2 * h)

    def near(family: Family) -> jax.Array:
        first, second = tree.pairs.first[family.pairs], tree.pairs.second[family.pairs]
        apart = rows(halfway, second) - rows(halfway, first)
        closing = rows(half_stride, second) - rows(half_stride, first)
        margin = tree.pairs.margin[family.pairs].astype(spare.dtype)
        if family.kinds[0] in ("plane", "heightfield"):
            axes, half = rows((solids.axes, size + Vec3(*[spare] * 3)), first)

            def slack(axis: Vec3) -> jax.Array:
                along = jax.tree.map(jnp.abs, axis).dot(rows(extent, second))
                return along + jnp.abs(axis.dot(closing)) + margin

            below = axes.z.dot(apart) < half.z + slack(axes.z)
            if family.kinds[0] == "plane":
                return below
            within_x = jnp.abs(axes.x.dot(apart)) < half.x + slack(axes.x)
            return below & within_x & (jnp.abs(axes.y.dot(apart)) < half.y + slack(axes.y))
        gaps = jax.tree.map(lambda a, b: jnp.abs(a) - jnp.abs(b), apart, closing)
        gaps = gaps - rows(extent, first) - rows(extent, second)
        return (gaps.x < margin) & (gaps.y < margin) & (gaps.z < margin)

    return list(map(near, families(tree)))
