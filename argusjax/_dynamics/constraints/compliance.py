"""The slight compliance by which redundant contacts share a load evenly.

A rigid table may stand on two of its four legs as well as on all, and rigid fingers may squeeze a
rod at one point, about which it then swings. So a contact sinks like a spring: by about `_DEPTH`
under the load of the most burdened shape in its tree. That depth is the same at any mass.

Baumgarte's stabilisation pushes an overlap out at a rate, so sinking is a *give*: a speed that is
taken off that push. It is the spring's damper too.

On a jointed body each point is a spring of its own. A tower of loose bodies would buckle on those,
so their points follow mostly the load of their whole pair in the last substep, and sink alike.
Each adds what its own impulse has gained since, which keeps that implicit. A point's own share
must exceed the rate times the substep, or the tower would feed its own sway.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.colliders import shape_links
from argusjax._math.indexing import NONE, rows, summed, take
from argusjax._math.records import masked, record
from argusjax._math.vector import Vec3

# An overlap is pushed out at this rate (1/s).
_PUSH_RATE = 20.0
# The depth is this (m), and is less in proportion for a substep shorter than this (s).
_DEPTH, _FULL_STEP = 5e-5, 1 / 240
# A point of a jointed body sinks as if its pair had this many, and no point gives much more.
_POINTS, _MOST_DEPTHS = 2, 3
# Static friction that is shaken gives way by this share of what the normal does, which is about
# 1 mm/s under a friction as large as the load.
_CREEP = 0.5
# A tree's loads are compared with at least the force that gives it this acceleration (m/s²).
_LEAST_LOAD = 2.0


@record
class Give:
    """Under the normal impulse `n`, a contact closes at `min(spring n, most) + crush n`."""

    spring: jax.Array
    most: jax.Array
    crush: jax.Array
    creep: jax.Array  # Static friction slips at this times its impulse.

    def at(self, impulse: jax.Array) -> jax.Array:
        return jnp.minimum(self.spring * impulse, self.most) + self.crush * impulse


def push_rate(h: jax.Array) -> jax.Array:
    return _PUSH_RATE / (1 + _PUSH_RATE * h)


def give_of(
    h: jax.Array, sinking: jax.Array, softness: jax.Array, creeps: jax.Array, crush: jax.Array
) -> tuple[jax.Array, Give]:
    """Return a point's give without an impulse, and what an impulse adds. See `Slots`."""
    full = push_rate(h) * _DEPTH * jnp.minimum(h * (1 / _FULL_STEP), 1)
    spring, most = full * softness, full * (_MOST_DEPTHS - sinking)
    return full * sinking, Give(spring, most, crush, masked(creeps, spring * _CREEP))


def shape_trees(tree: Topology) -> np.ndarray:
    """Return, for each shape, the number of its tree as declared, or NONE."""
    return np.append(_link_trees(tree), [NONE]).astype(np.int32)[shape_links(tree)]


def tree_masses(tree: Topology, mass: jax.Array) -> jax.Array:
    """Return, for each shape, the mass of its whole tree, given each link's."""
    trees = _link_trees(tree)
    return rows(summed(mass, trees, trees.max() + 1), shape_trees(tree))


@record
class ShapeSprings:
    """`(shapes,)`: how each shape sinks."""

    softness: jax.Array  # This is one over the reference impulse, or zero if no force moves it.
    firmness: jax.Array  # A loose shape sinks by this share, so that it can stand on a thin edge.

    @staticmethod
    def of(
        tree: Topology, h: jax.Array, mass: jax.Array, size: Vec3, loads: jax.Array
    ) -> "ShapeSprings":
        """`mass` is that of each shape's tree, and `loads` are the shapes' normal impulses."""
        group = shape_trees(tree)
        members = [np.flatnonzero(group == k) for k in range(max(group.max(), 0) + 1)]
        table = np.full((max(1, *map(len, members)), len(members)), NONE)
        for k, shapes in enumerate(members):
            table[: len(shapes), k] = shapes
        reference = jnp.maximum(
            rows(rows(loads, table).max(axis=0), group), mass * (_LEAST_LOAD * h)
        )
        softness = masked(reference > 0, 1 / jnp.where(reference > 0, reference, 1))

        thin = jnp.minimum(jnp.minimum(size.x, size.y), size.z)
        long = jnp.maximum(jnp.maximum(size.x, size.y), size.z)
        stands = (group != NONE) & ~is_jointed(tree) & (tree.of_shapes("kind") != "capsule")
        share = thin * thin / jnp.where(stands, long * _DEPTH, 1)
        return ShapeSprings(softness, jnp.where(stands, jnp.minimum(share, 1), 1))

    def between(self, shapes: jax.Array) -> jax.Array:
        """Return the softness of a pair."""
        return take(self.softness, shapes).max() * take(self.firmness, shapes).min()


def next_spring(
    tree: Topology,
    h: jax.Array,
    pair: jax.Array,
    impulse: jax.Array,
    pair_impulses: Callable[[], jax.Array],
    softness: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Return a contact's `Slots.sinking` and `Slots.softness`, from the normal impulses."""
    jointed = is_jointed(tree)
    loose = ~(jointed[tree.pairs.first] | jointed[tree.pairs.second])
    if not loose.any():
        return jnp.zeros_like(softness), softness * _POINTS
    impulses, is_loose = pair_impulses(), loose.all() or take(loose, pair)
    load, points = impulses.sum(), (impulses > 0).sum(dtype=impulses.dtype)
    together = jnp.maximum(1 - 2 * push_rate(h) * h, 0)
    sinking = masked(is_loose, (load - points * impulse) * together)
    return softness * sinking, softness * jnp.where(is_loose, points, _POINTS)


def is_jointed(tree: Topology) -> np.ndarray:
    return (tree.jointable & tree.bodies_are("dynamic"))[tree.of_shapes("body")]


def _link_trees(tree: Topology) -> np.ndarray:
    """Links are in depth-first order, so each root begins a new tree."""
    return np.cumsum(tree.of_links("parent") == NONE) - 1
