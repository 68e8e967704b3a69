"""How near each dock is to connecting, for users to read. The step does not use this.

It repeats the tests of attraction and capture on the present state, and changes nothing.
"""

from functools import partial

import jax
import jax.numpy as jnp

from argusjax._backend.update import Target, Update, updated
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking import discovery
from argusjax._docking.alignment import Checks, lock_limits, socket_frames
from argusjax._docking.groups import Groups, attraction_groups
from argusjax._math.indexing import NONE, rows, scattered
from argusjax._math.records import record, zeros_like

STATES = ("idle", "blocked", "attracting", "connected")


@record
class DockStatus:
    """The first two arrays are `(docks,)`, and the others are `(pairs, docks)` as in `Groups`."""

    state: jax.Array  # This is an index into `STATES`.
    female: jax.Array  # This is the primary female. A discovering dock has its likeliest, or NONE.
    errors: Checks
    within_limits: Checks


def dock_status(tree: Topology, state: State) -> DockStatus:
    """Return the status of one world's docks."""
    frames, limits = socket_frames(tree, state), lock_limits(tree, state)
    groups = attraction_groups(tree, state, frames, limits)
    attracting, ready = groups.attracting(), groups.aligned()
    if tree.connection_slots:
        candidates = discovery.all_pairs(tree, frames, limits)
        nearest = partial(discovery.nearest_females, tree, candidates)
        aligned = discovery.available_pairs(tree, state) & candidates.aligned()
        # A male reports its partner, or else a female that is aligned, attracted or just nearest.
        likeliest = nearest(candidates.present & discovery.can_meet(tree))
        for likelier in (
            rows(jnp.asarray(groups.female), tree.discovering),
            nearest(aligned),
            nearest(discovery.connected_pairs(tree, state)),
        ):
            likeliest = jnp.where(likelier != NONE, likelier, likeliest)
        refused = ~(aligned & discovery.chosen_pairs(tree, likeliest)).any(axis=0)
        groups = Groups(tree, state, frames, limits, likeliest)
        ready = groups.aligned() & ~scattered(refused, tree.discovering, len(tree.docks))

    pairs = groups.pairs
    blocked = pairs.in_capture_zone()[0] & ~ready
    sizes = pairs.offset, pairs.rotation.rotation_vector(), pairs.twist.linear, pairs.twist.angular
    return DockStatus(
        state=jnp.select([groups.connected, attracting, blocked], [3, 2, 1], 0),
        female=jnp.asarray(groups.female, jnp.int32),
        errors=Checks(*(jnp.where(pairs.present, size.norm(), jnp.inf) for size in sizes)),
        within_limits=pairs.within_limits(),
    )


@partial(jax.jit, static_argnums=(0, 1))
def status_of_worlds(target: Target, tree: Topology, state: State) -> DockStatus:
    """Return `dock_status` of every world, with a leading world axis."""
    blank = zeros_like(jax.eval_shape(jax.vmap(partial(dock_status, tree)), state))
    return updated(target, Update(_with_status, (tree,)), None, (state, blank))[1]


def _with_status(
    tree: Topology, _: None, world: tuple[State, DockStatus]
) -> tuple[State, DockStatus]:
    return world[0], dock_status(tree, world[0])
