"""Discovery: matching free males with free females, by one round of nearest-neighbour proposals.

Every pair of a free female and a discovering male is tested, so the arrays are `(females, males)`.
Each male proposes to its nearest eligible female, and each female accepts the nearest male that
proposed. A male that loses tries again in the next tick. Of equal distances, the first wins.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking.alignment import LockLimits, SocketFrames, SocketPairs
from argusjax._math.indexing import NONE, looked_up, rows


def all_pairs(tree: Topology, frames: SocketFrames, limits: LockLimits) -> SocketPairs:
    males = rows(frames, tree.of_docks("male")[tree.discovering])
    females = jax.tree.map(lambda part: part[:, None], rows(frames, np.array(tree.free_females)))
    return SocketPairs(males, females, rows(limits, tree.discovering))


def can_meet(tree: Topology) -> NDArray[np.bool_]:
    """Tell which pairs are on two different bodies, of which at least one is dynamic."""
    male = tree.socket_bodies[tree.of_docks("male")[tree.discovering]]
    female, dynamic = tree.socket_bodies[list(tree.free_females), None], tree.bodies_are("dynamic")
    return np.asarray((male != female) & (dynamic[male] | dynamic[female]))


def chosen_pairs(tree: Topology, female: jax.Array) -> jax.Array:
    """Turn the female socket of each male, or NONE, into a mask of pairs."""
    return female == np.array(tree.free_females, np.int32)[:, None]


def connected_pairs(tree: Topology, state: State) -> jax.Array:
    alive = rows(state.joints.alive, tree.of_docks("joint")[tree.discovering])
    return alive & chosen_pairs(tree, rows(state.docks.female, tree.discovering))


def free_slots(tree: Topology, state: State) -> jax.Array:
    """Return how many more connections the world has room for."""
    alive = rows(state.joints.alive, tree.of_docks("joint")[tree.discovering])
    return tree.connection_slots - alive.sum(dtype=jnp.int32)


def available_pairs(tree: Topology, state: State) -> jax.Array:
    """Tell which pairs are armed, have both sockets free, and would find a connection slot."""
    connected = connected_pairs(tree, state)
    taken = connected.any(axis=0) | connected.any(axis=1)[:, None]
    return ~taken & can_meet(tree) & ~state.docks.spent_pairs & (free_slots(tree, state) > 0)


def matched_females(tree: Topology, pairs: SocketPairs, eligible: jax.Array) -> jax.Array:
    """Return the female socket that accepts each male, or NONE."""
    females, males = (np.arange(count, dtype=np.int32) for count in pairs.distance.shape)
    proposal = _nearest(pairs.distance, eligible, axis=0)
    accepted = _nearest(pairs.distance, proposal == females[:, None], axis=1)
    wins = rows(accepted, proposal, NONE) == males
    return looked_up(np.array(tree.free_females), jnp.where(wins, proposal, NONE))


def nearest_females(tree: Topology, pairs: SocketPairs, eligible: jax.Array) -> jax.Array:
    """Return each male's nearest eligible female socket, or NONE, whatever other males propose."""
    return looked_up(np.array(tree.free_females), _nearest(pairs.distance, eligible, axis=0))


def _nearest(distance: jax.Array, eligible: jax.Array, axis: int) -> jax.Array:
    """Return the index of the least eligible distance along the axis, or NONE if there is none."""
    eligible = eligible & (distance < jnp.inf)
    index = lax.argmin(jnp.where(eligible, distance, jnp.inf), axis, jnp.int32)
    return jnp.where(eligible.any(axis), index, NONE)
