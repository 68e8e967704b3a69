"""Which bodies the discovered connections lead to.

A joint that closes a loop carries a *twin* of its body (see `loops`). So does a male socket that
discovers its partner, but there the state says whose twin it is. In a scene without discovery
these indices are fixed, and cost nothing.
"""

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._math.indexing import NONE, Index, looked_up, rows
from argusjax._math.lists import running_count
from argusjax._math.records import masked, record


@record
class Twins:
    body: jax.Array  # This is the body that each link carries.
    mass_from: jax.Array  # The twin of a body that is not dynamic takes the mass of the male's.
    twin_links: jax.Array  # These are the two ends of each weld.
    real_links: jax.Array


def connected_bodies(tree: Topology, state: State) -> Index:
    """Return each joint's `connected_to`."""
    declared = tree.of_joints("connected_to")
    if not tree.connection_slots:
        return declared
    found = looked_up(tree.socket_bodies, rows(state.docks.female, tree.joint_docks, NONE))
    discovered = state.joints.alive & (tree.of_joints("discovers") == 1)
    return jnp.where(discovered, found, declared.astype(np.int32))


def joint_bodies(tree: Topology, state: State) -> tuple[jax.Array, jax.Array]:
    """Return each joint's `body` and `connected_to`."""
    body, other = tree.of_joints("body"), connected_bodies(tree, state)
    return jnp.asarray(body, jnp.int32), jnp.asarray(other, jnp.int32)


def find_twins(tree: Topology, state: State) -> Twins | None:
    if not tree.connection_slots:
        return None
    joints = np.flatnonzero(tree.of_joints("discovers"))
    links = tree.joint_ends[1, joints].astype(np.int32)
    joint = np.full(len(tree.links), NONE)
    joint[links] = joints
    found = rows(jnp.asarray(connected_bodies(tree, state)), joint, NONE)
    body = jnp.where(found != NONE, found, tree.of_links("body").astype(np.int32))
    borrows = (found != NONE) & ~looked_up(tree.bodies_are("dynamic"), found, False)
    mass_from = jnp.where(borrows, looked_up(tree.of_joints("body"), joint).astype(np.int32), body)

    # The connections that are alive fill the slots in order.
    alive = rows(state.joints.alive, joints)
    fills = masked(alive, running_count(alive))[:, None] == 1 + np.arange(tree.connection_slots)
    discovered = jnp.where(fills, links[:, None], NONE).max(axis=0)
    twins = jnp.concatenate([tree.twins.astype(np.int32), discovered])
    return Twins(body, mass_from, twins, looked_up(tree.body_links, rows(body, twins, NONE)))
