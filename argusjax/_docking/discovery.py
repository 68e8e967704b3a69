"""Which female each free male is to dock with. Its arrays are `(males, females, worlds)`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking.alignment import Ends, Pairing, Rules
from argusjax._math.indexing import NONE, looked_up, pick, rows
from argusjax._math.lists import total


def all_pairs(tree: Topology, ends: Ends, rules: Rules) -> Pairing:
    own = tree.discovering
    males = pick(ends, tree.of_docks("male")[own]), pick(rules, own)
    male, rules = jax.tree.map(lambda part: part[:, None], males)
    return Pairing(male, pick(ends, np.array(tree.free_females)), rules)


def can_meet(tree: Topology) -> np.ndarray:
    """On different bodies, of which one is dynamic."""
    male = tree.socket_bodies[tree.of_docks("male")[tree.discovering], None]
    female, dynamic = tree.socket_bodies[list(tree.free_females)], tree.bodies_are("dynamic")
    return np.asarray((male != female) & (dynamic[male] | dynamic[female]))[..., None]


def connections(tree: Topology, state: State) -> jax.Array:
    """The pairs that are connected."""
    own = tree.discovering
    alive = rows(state.joints.alive, tree.of_docks("joint")[own])
    partner = rows(state.docks.female, own)[:, None] == np.array(tree.free_females)[:, None]
    return alive[:, None] & partner


def free_slots(tree: Topology, state: State) -> jax.Array:
    alive = rows(state.joints.alive, tree.of_docks("joint")[tree.discovering])
    return tree.connection_slots - total(alive.astype(jnp.int32))


def available(tree: Topology, state: State) -> jax.Array:
    connected = connections(tree, state)
    taken = connected.any(axis=0) | connected.any(axis=1)[:, None]
    return can_meet(tree) & ~taken & ~state.docks.spent_pairs & (free_slots(tree, state) > 0)


def matched(tree: Topology, pairs: Pairing, eligible: jax.Array) -> jax.Array:
    """Each male's nearest female, unless a nearer male wants her too. Ties go to the first."""
    distance = jnp.where(eligible, pairs.distance, jnp.inf)
    choice = _nearest(distance, axis=1)
    wants = choice[:, None] == np.arange(distance.shape[1])[:, None]
    suitor = _nearest(jnp.where(wants, distance, jnp.inf), axis=0)
    wins = rows(suitor, choice, NONE) == np.arange(len(distance))[:, None]
    return looked_up(np.array(tree.free_females), jnp.where(wins, choice, NONE))


def closest(tree: Topology, pairs: Pairing, eligible: jax.Array) -> jax.Array:
    """Each male's nearest female, whoever else wants her."""
    choice = _nearest(jnp.where(eligible, pairs.distance, jnp.inf), axis=1)
    return looked_up(np.array(tree.free_females), choice)


def _nearest(distance: jax.Array, axis: int) -> jax.Array:
    """An argmin, or NONE, as a loop that is vectorised over the worlds."""

    def visit(best: tuple[jax.Array, jax.Array], row: Any) -> tuple[Any, None]:
        return (jnp.where(row[1] < best[1], row[0], best[0]), jnp.minimum(row[1], best[1])), None

    distance = jnp.moveaxis(jax.lax.stop_gradient(distance), axis, 0)
    start = jnp.full(distance.shape[1:], NONE, jnp.int32), jnp.full_like(distance[0], jnp.inf)
    return jax.lax.scan(visit, start, (np.arange(len(distance), dtype=np.int32), distance))[0][0]
