"""Breaking the joints whose average load over a tick has passed their limit."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.removal import whole_stacks, without
from argusjax._data.state import Joints, State
from argusjax._data.topology import Topology
from argusjax._dynamics.tree.clusters import find_clusters
from argusjax._dynamics.tree.twins import joint_bodies
from argusjax._math.indexing import NONE, looked_up, rows
from argusjax._math.records import if_needed
from argusjax._math.vector import Vec3


def break_overloaded(tree: Topology, state: State) -> Joints:
    joints = state.joints
    over = Vec3.of(joints.reaction_force).norm() > _limit(tree, state, "break_force")
    over |= Vec3.of(joints.reaction_torque).norm() > _limit(tree, state, "break_torque")
    if tree.docks:
        # The jolt of a capture breaks nothing, neither the connection nor what it hangs on.
        settling = rows(state.docks.settling_ticks > 0, tree.joint_docks)
        over &= ~settling
        if len(tree.joints) > 1:
            over &= ~if_needed(over.any() & settling.any(), lambda: _jolted(tree, state, settling))
    broke = whole_stacks(tree, over, 0)
    return without(replace(joints, just_broke=broke, break_count=joints.break_count + broke), broke)


def _limit(tree: Topology, state: State, name: str) -> jax.Array:
    """A connection has the limits of its male socket."""
    declared: jax.Array = getattr(state.parameters, name)
    if not tree.docks:
        return declared
    male = looked_up(tree.of_docks("male"), tree.joint_docks)
    return jnp.where(male != NONE, rows(getattr(state.sockets, name), male), declared)


def _jolted(tree: Topology, state: State, settling: jax.Array) -> jax.Array:
    """Tell which joints are in an assembly where a new connection is settling."""
    clusters = find_clusters(tree, state, np.ones(len(tree.joints), bool))
    assembly = jnp.maximum(*(clusters.of(end).label for end in joint_bodies(tree, state)))
    own = rows(jnp.where(settling & state.joints.alive, assembly, NONE), tree.of_docks("joint"))
    return (assembly == own[:, None]).any(axis=0)
