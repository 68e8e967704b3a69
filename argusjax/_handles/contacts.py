"""Reading what touched during the last tick, for groups of shapes."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._data.state import State
from argusjax._data.topology import Topology

# `(shapes,)`: the place of each shape's group in the result, or -1 for a shape in none.
Groups = NDArray[np.int32]


def contact_force(tree: Topology, state: State, groups: Groups, count: int) -> jax.Array:
    """`(worlds, count, 3)`. A despawned body feels nothing."""
    shapes = np.flatnonzero(groups >= 0)
    bodies = shape_bodies(tree)[shapes]
    return _summed(state.contacts.force, state.bodies.alive, shapes, bodies, groups[shapes], count)


def touching(
    tree: Topology, state: State, groups: Groups, count: int, others: NDArray[np.bool_]
) -> jax.Array:
    """`(worlds, count)`: whether a shape of each group touched one of the `others`."""
    ends = np.array([tree.pairs.first, tree.pairs.second])
    side, pairs = np.nonzero((groups[ends] >= 0) & others[ends[::-1]])
    bodies, places = shape_bodies(tree)[ends[:, pairs]], groups[ends[side, pairs]]
    return _any(state.contacts.touched, state.bodies.alive, pairs, bodies, places, count)


def whole_shapes(tree: Topology) -> NDArray[np.int_]:
    """`(shapes,)`: the shape whose handle answers for each. For a mesh, that is its first piece."""
    return np.arange(len(tree.shapes)) - tree.of_shapes("piece").astype(int)


def shape_bodies(tree: Topology) -> NDArray[np.int_]:
    return tree.of_shapes("body").astype(int)


@partial(jax.jit, static_argnums=5)
def _summed(
    force: jax.Array,
    alive: jax.Array,
    shapes: jax.Array,
    bodies: jax.Array,
    places: jax.Array,
    count: int,
) -> jax.Array:
    total = jnp.zeros((len(force), count, 3), force.dtype)
    return total.at[:, places].add(jnp.where(alive[:, bodies, None], force[:, shapes], 0))


@partial(jax.jit, static_argnums=5)
def _any(
    words: jax.Array,
    alive: jax.Array,
    pairs: jax.Array,
    bodies: jax.Array,
    places: jax.Array,
    count: int,
) -> jax.Array:
    bits = (words[:, pairs // 32] >> (pairs % 32).astype(words.dtype)) & 1
    touched = (bits == 1) & alive[:, bodies].all(axis=1)
    return jnp.zeros((len(words), count), bool).at[:, places].max(touched)
