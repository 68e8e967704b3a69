"""The inertia that turns a motor's gains from accelerations into forces."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import POSITION, State
from argusjax._data.topology import Topology
from argusjax._dynamics.drives import read_drives
from argusjax._dynamics.kinematics import place
from argusjax._dynamics.links import read_links
from argusjax._dynamics.motor_scale import with_scaled_motors
from argusjax._math.indexing import transposed
from argusjax._scene.checks import Array
from argusjax._simulation import Simulation
from argusjax.tune._inputs import Axes


def felt_inertia(sim: Simulation, joints: Axes) -> Array:
    """`(worlds, joints)`, in the present pose."""
    tree = sim.model.topology
    return np.asarray(_of_links(tree, sim.state), float)[tree.joint_links[joints.indices]].T


@partial(jax.jit, static_argnums=0)
def _of_links(tree: Topology, state: State) -> jax.Array:
    """The damping, in force units, that the solver makes of a damping of one."""
    motors = replace(
        state.motors,
        mode=jnp.full_like(state.motors.mode, POSITION),
        stiffness=jnp.zeros_like(state.motors.stiffness),
        damping=jnp.ones_like(state.motors.damping),
        force_scaled=jnp.zeros_like(state.motors.force_scaled),
    )
    state = transposed(replace(state, motors=motors, memory={}))
    links, placement, _ = read_links(tree, state)
    frames = place(tree, links, placement)
    return with_scaled_motors(tree, read_drives(tree, state, links), links, frames).motor.damping
