"""How near each dock is to connecting, for users to read. The step does not use this."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._backend.update import Target, Update, updated
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking import discovery
from argusjax._docking.alignment import Fits, place_sockets, read_rules
from argusjax._docking.groups import Groups, in_reach
from argusjax._math.indexing import NONE, per_world, rows, transposed
from argusjax._math.records import record, zeros_like

STATES = ("idle", "blocked", "attracting", "connected")


@record
class Survey:
    """`(worlds, docks)`, and then the pairs, with the primary first."""

    state: jax.Array  # an index into `STATES`
    female: jax.Array  # the primary one; for a dock that discovers, the likeliest, or NONE
    errors: Fits  # numbers, with an axis of pairs
    fits: Fits
    usable: jax.Array


@partial(jax.jit, static_argnums=(0, 1))
def survey(target: Target, tree: Topology, state: State) -> Survey:
    blank = zeros_like(jax.eval_shape(partial(surveyed, tree), state))
    return updated(target, Update(_in_one_world, (tree,)), None, (state, blank))[1]


def _in_one_world(tree: Topology, _: None, world: tuple[State, Survey]) -> tuple[State, Survey]:
    return world[0], surveyed(tree, world[0])


def surveyed(tree: Topology, state: State) -> Survey:
    state = transposed(state)
    ends, rules = place_sockets(tree, state), read_rules(tree, state)
    groups = in_reach(tree, state, ends, rules)
    attracting = groups.attracting()
    if tree.connection_slots:
        pairs, own = discovery.all_pairs(tree, ends, rules), tree.discovering
        passing = discovery.available(tree, state) & pairs.passes()
        found = discovery.closest(tree, pairs, discovery.can_meet(tree) & pairs.present)
        for better in (
            rows(jnp.asarray(groups.female), own),
            discovery.closest(tree, pairs, passing),
            discovery.closest(tree, pairs, discovery.connections(tree, state)),
        ):
            found = jnp.where(better != NONE, better, found)
        blocked = ~(passing & (found[:, None] == jnp.array(tree.free_females)[:, None])).any(axis=1)
        groups = Groups(tree, state, ends, rules, found)
        ready = groups.aligned().at[own].min(~blocked)
    else:
        ready = groups.aligned()
    near = groups.pairs
    codes = jnp.select([groups.connected, attracting, near.in_zone()[0] & ~ready], [3, 2, 1], 0)
    angle, speed, spin = near.turn.rotation_vector(), near.motion.linear, near.motion.angular
    errors: Any = near.distance, angle.norm(), speed.norm(), spin.norm()
    errors = Fits(*(jnp.where(near.present, error, jnp.inf) for error in errors))
    female = jnp.broadcast_to(per_world(groups.female), codes.shape)
    return transposed(Survey(codes, female, errors, near.fits(), near.usable))
