"""The lengths, rates and forces of tendons and actuators at the present instant, for sensors."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.actuators import Actuator
from argusjax._data.state import POSITION, State
from argusjax._data.topology import Topology
from argusjax._dynamics.forces.activation import acting_controls, column, inputs_of
from argusjax._dynamics.forces.actuation import Actuation
from argusjax._dynamics.forces.frames import Posture
from argusjax._dynamics.forces.tendons import Linear, TendonPaths
from argusjax._dynamics.tree.kinematics import forward_kinematics, link_velocities
from argusjax._dynamics.tree.links import read_links
from argusjax._math.indexing import NONE, rows, scattered, summed

Readings = dict[str, jax.Array]


def blank_readings(tree: Topology, actuators: int, worlds: int, dtype: np.dtype) -> Readings:
    """Return zeros for each kind of sensor, with a column for each part that it could be on."""
    counts = {"jointactfrc": len(tree.joints)}
    counts |= dict.fromkeys(("tendonpos", "tendonvel", "tendonactfrc"), len(tree.tendons))
    counts |= dict.fromkeys(("actuatorpos", "actuatorvel", "actuatorfrc"), actuators)
    return {kind: jnp.zeros((worlds, count), dtype) for kind, count in counts.items()}


def read_mechanisms(
    tree: Topology,
    dt: float,
    actuators: tuple[Actuator, ...],
    _: None,
    world: tuple[State, Readings],
) -> tuple[State, Readings]:
    """Fill in the readings of one world."""
    state, readings = world[0], dict(world[1])
    if not tree.links:
        return world
    links, placement, velocity = read_links(tree, state)
    frames = forward_kinematics(tree, links, placement)
    twist = link_velocities(tree, links, frames, velocity)
    now = Posture(frames, twist, placement.travel, velocity.joint, links.zero)
    paths = stretch = None
    if tree.tendons:
        paths = TendonPaths(tree, state, links, np.arange(len(tree.tendons)))
        stretch = paths.stretch(now)
        readings |= {"tendonpos": stretch.length, "tendonvel": stretch.rate}

    axial = tree.joints_are("revolute", "prismatic")
    joints = [name for name, index in tree.joint_indices.items() if axial[index]]
    actuation = Actuation(tree, state, links, actuators, joints, paths)
    inputs = acting_controls(actuators, dt, state) if actuators else jnp.zeros(0, links.mass.dtype)
    if state.actuators is not None and state.actuators.activation is not None:
        inputs = inputs_of(actuators, inputs, state.actuators.activation)

    def tuned(own: Linear, length: jax.Array, rate: jax.Array) -> Linear:
        return _with_motors(tree, actuators, state, own, length, rate)

    found = actuation.actuated(now, stretch, inputs, tuned if actuators else None)
    if found.joints is not None:
        total = found.joints.force + found.through_tendons
        readings["jointactfrc"] = scattered(total, actuation.joints, len(tree.joints))
    if actuators:
        gear, line = column(actuators, "gear", inputs.dtype), actuation.lines.line
        force = found.force / np.where(gear, gear, 1)
        readings |= {"actuatorpos": found.length * gear, "actuatorvel": found.rate * gear}
        readings["actuatorfrc"] = force
        if tree.tendons:
            tendon = np.where(line >= len(joints), line - len(joints), NONE)
            readings["tendonactfrc"] = summed(force, tendon, len(tree.tendons))
    return state, readings


def _with_motors(
    tree: Topology,
    actuators: tuple[Actuator, ...],
    state: State,
    own: Linear,
    length: jax.Array,
    rate: jax.Array,
) -> Linear:
    """Read a servo that has a joint's motor to itself from that motor, which users may change."""
    served = [a.joint if a.is_servo and not a.is_stepped else None for a in actuators]
    joint = np.array([tree.joint_index(a) if a and served.count(a) == 1 else NONE for a in served])
    motors = rows(state.motors, joint)
    by_gains = jnp.where(
        motors.mode == POSITION,
        motors.stiffness * (motors.target - length) - motors.damping * rate,
        motors.damping * (motors.target - rate),
    )
    is_plain = motors.force_scaled & (motors.max_force > 0)
    force = jnp.where(is_plain, by_gains, rows(state.joints.motor_force, joint))
    return replace(own, force=jnp.where(joint != NONE, force, own.force))
