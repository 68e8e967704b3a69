"""The slight compliance by which redundant contacts share a load evenly.

A rigid table may stand on two of its four legs as well as on all. So each pair of shapes sinks in
proportion to its load, like a spring, by `_DEPTH` under the load of the most burdened shape in its
tree. That depth is the same at any mass. All points of a pair sink alike, which keeps its tilt
rigid, so that a thin tower does not buckle.

Baumgarte's stabilisation pushes an overlap out at a rate, so sinking is a *give*: a speed that is
taken off that push. The give follows the pair's load in the last substep, and each point adds what
its own impulse has gained since, which makes the spring implicit.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.colliders import shape_links
from argusjax._math.indexing import NONE, rows, summed
from argusjax._math.records import masked

# An overlap is pushed out at this rate (1/s).
PUSH_RATE = 20.0
# The depth is this (m), and is less in proportion for a substep shorter than this (s).
_DEPTH, _FULL_STEP = 5e-5, 1 / 240
# A tree's loads are compared with at least the force that gives it this acceleration (m/s²).
_LEAST_LOAD = 2.0


def push_rate(h: jax.Array) -> jax.Array:
    return PUSH_RATE / (1 + PUSH_RATE * h)


def full_give(h: jax.Array) -> jax.Array:
    """Return the give of a pair that has sunk to the whole depth. None gives much more."""
    return push_rate(h) * _DEPTH * jnp.minimum(h * (1 / _FULL_STEP), 1)


def shape_trees(tree: Topology) -> np.ndarray:
    """Return, for each shape, the first link of its tree as declared, or NONE."""
    return np.append(_link_trees(tree), NONE).astype(np.int32)[shape_links(tree)]


def softnesses(tree: Topology, h: jax.Array, mass: jax.Array, loads: jax.Array) -> jax.Array:
    """Return one over each shape's reference impulse, given each shape's normal impulse.

    It is zero for a shape that forces do not move.
    """
    trees, own = np.unique(_link_trees(tree), return_inverse=True)
    group = np.append(own, NONE)[shape_links(tree)]
    members = [np.flatnonzero(group == k) for k in range(len(trees))]
    table = np.full((max(map(len, members)), len(trees)), NONE)
    for k, shapes in enumerate(members):
        table[: len(shapes), k] = shapes
    least = summed(mass, own, len(trees)) * (_LEAST_LOAD * h)
    reference = jnp.maximum(rows(loads, table).max(axis=0), least)
    return rows(1 / jnp.where(reference > 0, reference, 1), group)


def pair_loads(pairs: jax.Array, impulses: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return, for each contact, its pair's normal impulse and how many of its points bear one."""

    def gather(last: Any, contact: Any) -> Any:
        pair, own = contact
        total = jax.tree.map(jnp.add, own, masked(pair == last[0], last[1]))
        return (pair, total), total

    def spread(after: Any, contact: Any) -> Any:
        pair, own = contact
        total = jax.tree.map(lambda a, b: jnp.where(pair == after[0], a, b), after[1], own)
        return (pair, total), total

    zero = jnp.zeros((), impulses.dtype)
    start, own = (jnp.int32(NONE), (zero, zero)), (impulses, (impulses > 0).astype(zero.dtype))
    so_far = lax.scan(gather, start, (pairs, own))[1]
    return lax.scan(spread, start, (pairs, so_far), reverse=True)[1]


def _link_trees(tree: Topology) -> list[int]:
    tops: list[int] = []
    for index, link in enumerate(tree.links):
        tops.append(index if link.parent == NONE else tops[link.parent])
    return tops
