"""The broad phase: which pairs could touch within a substep."""

from functools import cache
from itertools import groupby
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._collision.solids import Solid
from argusjax._data.geometry import ShapeKind
from argusjax._data.topology import Topology
from argusjax._math.indexing import NONE
from argusjax._math.lists import running_count
from argusjax._math.records import record
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# Shapes are watched as if they closed this much faster (m/s), since the solve may speed them up.
SPARE_SPEED = 0.3


class Family(NamedTuple):
    """A run of pairs with the same two kinds of shape."""

    kinds: tuple[ShapeKind, ShapeKind]
    pairs: slice


@record
class Placed:
    """`(shapes, worlds)`: the shapes in the world."""

    solids: Solid  # its sizes have no world axis
    motion: Spatial  # at the centre


@cache
def families(tree: Topology) -> tuple[Family, ...]:
    kinds = [shape.kind for shape in tree.shapes]
    ends = zip(tree.pairs.first.tolist(), tree.pairs.second.tolist(), strict=True)
    found: list[Family] = []
    for both, run in groupby((kinds[first], kinds[second]) for first, second in ends):
        start = found[-1].pairs.stop if found else 0
        found.append(Family(both, slice(start, start + len(list(run)))))
    return tuple(found)


def enabled_pairs(tree: Topology, bodies_alive: jax.Array, joints_alive: jax.Array) -> jax.Array:
    """`(pairs, worlds)`: both bodies are alive, and no joints keep them from colliding."""
    body, pairs = tree.of_shapes("body"), tree.pairs
    enabled = bodies_alive[body[pairs.first]] & bodies_alive[body[pairs.second]]
    if not tree.ties:
        return enabled
    # Repeating a joint of a path, or a path of a tie, pads the table and changes nothing.
    paths = max(map(len, tree.ties))
    joints = max(len(path) for tie in tree.ties for path in tie)
    table = np.array(
        [[np.resize(tie[k % len(tie)], joints) for k in range(paths)] for tie in tree.ties]
    )
    holds = joints_alive[table].all(axis=2).any(axis=1)
    return enabled & ~(holds[np.maximum(pairs.tie, 0)] & (pairs.tie != NONE)[:, None])


def near_pairs(
    tree: Topology, h: float, shapes: Placed, enabled: jax.Array, reach: jax.Array
) -> tuple[jax.Array, ...]:
    """For each family, the running count of its pairs whose bounds may meet.

    The bounds are boxes along the world's axes. `reach` is a further distance, per world.
    """
    solids, spin = shapes.solids, shapes.motion.angular
    size = jax.tree.map(lambda part: part[:, None], solids.size)
    # A capsule is a segment with a radius, which turning does not move.
    radius = jnp.where((tree.of_shapes("kind") == "capsule")[:, None], size.x, 0)
    core = Vec3(size.x - radius, size.y - radius, size.z)
    spare = radius + h * spin.norm() * core.norm() + (h * SPARE_SPEED + reach) / 2
    extent = jax.tree.map(jnp.abs, solids.axes).transposed() @ core + Vec3(*[spare] * 3)

    # Each shape's path over the substep and a quarter more is its middle, plus or minus half.
    half_stride = shapes.motion.linear * (0.625 * h)
    halfway = solids.center + half_stride

    def near(family: Family) -> jax.Array:
        def ends(value: Vec3) -> list[Vec3]:
            indices = tree.pairs.first[family.pairs], tree.pairs.second[family.pairs]
            return [jax.tree.map(lambda part, k=k: part[k], value) for k in indices]

        centers, strides, extents = map(ends, (halfway, half_stride, extent))
        apart, closing = centers[1] - centers[0], strides[1] - strides[0]
        margin = tree.pairs.margin[family.pairs, None].astype(spare.dtype)
        if family.kinds[0] in ("plane", "heightfield"):
            up, top = ends(solids.axes.z)[0], (size.z + spare)[tree.pairs.first[family.pairs]]
            lowest = up.dot(apart) - jax.tree.map(jnp.abs, up).dot(extents[1])
            return lowest - jnp.abs(up.dot(closing)) < top + margin
        gaps = jax.tree.map(lambda a, b: jnp.abs(a) - jnp.abs(b), apart, closing)
        gaps = gaps - extents[0] - extents[1]
        return (gaps.x < margin) & (gaps.y < margin) & (gaps.z < margin)

    return tuple(running_count(near(each) & enabled[each.pairs]) for each in families(tree))
