"""Taking joints out of the state, for breaking, detaching and despawning alike."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology


def whole_stacks(tree: Topology, chosen: jax.Array) -> jax.Array:
    """Extend a `(worlds, joints)` mask to all joints that share a stack with a chosen one."""
    stack = tree.of_joints("stack")
    sizes = np.bincount(stack, minlength=1)[stack]
    members = [stack + np.minimum(place, sizes - 1) for place in range(sizes.max(initial=1))]
    return chosen if len(members) == 1 else jnp.any(chosen[:, np.array(members)], axis=1)


def without_joints(tree: Topology, state: State, gone: jax.Array) -> State:
    """The bodies keep their poses and velocities, and are now placed by those alone."""
    joints = state.joints
    gone = whole_stacks(tree, gone)
    joints = replace(
        joints,
        alive=joints.alive & ~gone,
        turns=jnp.where(gone, 0, joints.turns),
        coordinate=jnp.where(gone, 0, joints.coordinate),
        velocity=jnp.where(gone, 0, joints.velocity),
    )
    return replace(state, joints=joints)
