"""What real servos add to a motor: a delay of its commands, and an integral term.

Both act once a tick. The motor follows the mean, over the tick, of the delayed command. The
integral is protected from wind-up by conditional integration: it stops growing at the motor's cap
and at its top speed.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import NO_MOTOR, POSITION, TURN, Joints, Servos, State
from argusjax._data.topology import Topology
from argusjax._dynamics.joints.motor import Motor, read_motors
from argusjax._dynamics.joints.spring_damper import FARTHEST
from argusjax._math.indexing import rows, scattered, take
from argusjax._math.records import masked, record
from argusjax._math.solve import TINY

# The integral stops growing over this last share of the motor's cap, and of its top speed. A sudden
# stop would make trajectories jump as the gains change.
_EASING = 0.05


@record
class _Command:
    """What each servo has been told, at the start of a tick."""

    mode: jax.Array
    targets: jax.Array  # (servos, ticks): the present target, and then those of the ticks before
    delayed: jax.Array
    integral: jax.Array


def read_servo_motors(tree: Topology, dt: float, state: State, movable: jax.Array) -> Motor:
    """Do what `read_motors` does, with what the servos add."""
    if not tree.servos:
        return read_motors(tree, state, movable)
    joint, command = _joints(tree), _command(tree, dt, state)
    is_served = np.isin(np.arange(len(tree.joints)), joint)
    delayed = scattered(command.delayed, joint, len(tree.joints))
    motors = replace(state.motors, target=jnp.where(is_served, delayed, state.motors.target))
    motor = read_motors(tree, replace(state, motors=motors), movable)

    midway = command.integral + dt / 2 * _error(command, state.joints, joint)
    steady = jnp.clip(midway * rows(state.parameters.integral_gain, joint), -1e20, 1e20)
    steady = scattered(steady, tree.joint_links[joint], len(tree.links))
    return replace(motor, gains=replace(motor.gains, steady=steady))


def advance_servos(tree: Topology, dt: float, before: State, after: Joints) -> Servos:
    joint, command = _joints(tree), _command(tree, dt, before)
    error = (_error(command, before.joints, joint) + _error(command, after, joint)) / 2
    travel = rows(_travel(before.joints, after), joint)
    growth = jnp.where(command.mode == POSITION, error * dt, command.delayed * dt - travel)

    def room(used: jax.Array, most: jax.Array) -> jax.Array:
        most = jnp.clip(rows(most, joint), TINY, 1 / TINY)
        return jnp.clip((1 - jnp.sign(growth) * used / most) / _EASING, 0, 1)

    growth *= room(rows(after.motor_force, joint), before.motors.max_force)
    growth *= room(travel / dt, before.motors.max_speed)
    integral = masked(command.mode != NO_MOTOR, command.integral + growth)
    return Servos(command.mode, command.targets[:, :-1], integral)


def _joints(tree: Topology) -> np.ndarray:
    return np.array([servo.joint for servo in tree.servos])


def _command(tree: Topology, dt: float, state: State) -> _Command:
    joint, servos, joints = _joints(tree), state.servos, state.joints
    mode = rows(masked(joints.alive, state.motors.mode), joint)
    # Until its first command arrives, a new motor keeps the joint as it is.
    present = jnp.where(
        mode == POSITION, rows(joints.position, joint), rows(joints.velocity, joint)
    )
    past = jnp.where((mode == servos.mode)[:, None], servos.targets, present[:, None])
    latest = jnp.clip(rows(state.motors.target, joint), -FARTHEST, FARTHEST)
    targets = jnp.concatenate([latest[:, None], past], axis=1)

    ticks = rows(state.parameters.delay, joint) / dt
    whole = jnp.clip(jnp.floor(ticks), 0, past.shape[1] - 1)
    place = whole.astype(jnp.int32) + np.arange(len(joint), dtype=np.int32) * targets.shape[1]
    newer, older = take(targets.ravel(), place), take(targets.ravel(), place + 1)
    delayed = newer + (older - newer) * (ticks - whole)
    return _Command(mode, targets, delayed, masked(mode == servos.mode, servos.integral))


def _error(command: _Command, joints: Joints, joint: np.ndarray) -> jax.Array:
    turns = rows(joints.turns, joint).astype(command.delayed.dtype) * TURN
    of_position = command.delayed - turns - rows(joints.coordinate, joint)
    of_velocity = command.delayed - rows(joints.velocity, joint)
    error = jnp.where(command.mode == POSITION, of_position, of_velocity)
    return masked(command.mode != NO_MOTOR, error)


def _travel(before: Joints, after: Joints) -> jax.Array:
    turns = (after.turns - before.turns).astype(after.coordinate.dtype)
    return turns * TURN + (after.coordinate - before.coordinate)
