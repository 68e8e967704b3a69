"""The inertia that turns a motor's gains from accelerations into forces."""

from functools import partial

import jax
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.joints.motor_inertia import motor_inertia
from argusjax._scene.checks import Array
from argusjax._simulation import Simulation
from argusjax.tune._inputs import Axes


def felt_inertia(sim: Simulation, joints: Axes) -> Array:
    """Return the inertia along each joint in the present pose: `(worlds, joints)`."""
    tree = sim.model.topology
    return np.asarray(_of_links(tree, sim.state), float)[:, tree.joint_links[joints.indices]]


@partial(jax.jit, static_argnums=0)
def _of_links(tree: Topology, state: State) -> jax.Array:
    return jax.vmap(partial(motor_inertia, tree))(state)
