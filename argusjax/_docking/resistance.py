"""How hard a joint resists attraction, as the inertia that would resist as much over a tick."""

import jax
import jax.numpy as jnp

from argusjax._data.state import POSITION, State
from argusjax._data.topology import Topology
from argusjax._math.indexing import rows
from argusjax._math.records import masked

# A bounded force counts as the inertia that it could give this acceleration, in rad/s² or m/s².
_BRISK = 50.0
_RIGID = 1e12


def joint_resistances(tree: Topology, dt: float, state: State) -> jax.Array:
    """Return the inertia that stands for all that acts along each link's joint."""
    joint, given = tree.of_links("joint"), state.parameters
    motors = rows(state.motors, joint)
    gains = dt * motors.damping + dt * dt * masked(motors.mode == POSITION, motors.stiffness)
    spring = jnp.minimum(gains, _RIGID) * jnp.where(
        motors.force_scaled, 1, state.warm_start.inertia
    )
    most = jnp.minimum(motors.max_force, _RIGID) * (1 / _BRISK)
    passive = given.armature + dt * given.damping + dt * dt * given.stiffness
    passive = jnp.minimum(passive + given.friction * (1 / _BRISK), _RIGID)
    passive = jnp.where(state.limits.low == state.limits.high, _RIGID, passive)
    return rows(passive, joint) + jnp.where(motors.hold, most, jnp.minimum(spring, most))
