"""Taking joints out of the state, for breaking, detaching and despawning alike."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import Joints
from argusjax._data.topology import Topology


def whole_stacks(tree: Topology, chosen: jax.Array, axis: int) -> jax.Array:
    """Extend a mask of joints to all that share a stack with a chosen one."""
    stack = tree.of_joints("stack")
    sizes = np.bincount(stack, minlength=1)[stack]
    if (sizes == 1).all():
        return chosen
    members = np.array([stack + np.minimum(place, sizes - 1) for place in range(sizes.max())])
    return jnp.take(chosen, members, axis, mode="clip").any(axis)


def without(joints: Joints, gone: jax.Array) -> Joints:
    """Remove the `gone` joints. Their bodies keep their poses and velocities."""
    return replace(
        joints,
        alive=joints.alive & ~gone,
        turns=jnp.where(gone, 0, joints.turns),
        coordinate=jnp.where(gone, 0, joints.coordinate),
        velocity=jnp.where(gone, 0, joints.velocity),
    )
