"""Which joints a tick's average loads break."""

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.removal import whole_stacks
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.lumps import label
from argusjax._dynamics.partners import joint_bodies
from argusjax._math.indexing import NONE, rows
from argusjax._math.records import if_needed
from argusjax._math.spatial import Spatial


def overloaded(tree: Topology, state: State, reaction: Spatial) -> jax.Array:
    over = reaction.linear.norm() > _limit(tree, state, "break_force")
    over |= reaction.angular.norm() > _limit(tree, state, "break_torque")
    if tree.docks:
        settling = rows(state.docks.settling_ticks > 0, tree.joint_docks)
        over &= ~settling
        if len(tree.joints) > 1:
            doubtful = (over.any(axis=0) & settling.any(axis=0)).any()
            over &= ~if_needed(doubtful, lambda: _shaken(tree, state, settling))
    return whole_stacks(tree, over, 0)


def _limit(tree: Topology, state: State, name: str) -> jax.Array:
    """A connection has its male socket's."""
    declared: jax.Array = getattr(state.parameters, name)
    if not tree.docks:
        return declared
    male = np.append(tree.of_docks("male"), NONE)[tree.joint_docks]
    return jnp.where((male != NONE)[:, None], rows(getattr(state.sockets, name), male), declared)


def _shaken(tree: Topology, state: State, settling: jax.Array) -> jax.Array:
    """The joints of the assemblies in which a new connection is settling."""
    labels = label(tree, state, np.ones(len(tree.joints), bool))
    assembly = jnp.maximum(*(labels.of(end).lump for end in joint_bodies(tree, state)))
    docks = tree.of_docks("joint")
    own = rows(jnp.where(settling & state.joints.alive, assembly, NONE), docks)
    return (assembly == own[:, None]).any(axis=0)
