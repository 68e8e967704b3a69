"""What real servos add to a motor: a delay of its commands, and an integral term.

Both act once a tick. The motor follows the mean, over the tick, of the delayed command.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import NO_MOTOR, POSITION, TURN, Joints, Servos, State
from argusjax._data.topology import Topology
from argusjax._dynamics.drives import FARTHEST, Drives, read_drives
from argusjax._dynamics.links import Links
from argusjax._math.indexing import rows, scattered
from argusjax._math.lists import take
from argusjax._math.records import masked, record
from argusjax._math.solve import TINY

# The integral stops growing over this last share of the motor's cap, and of its top speed. A sudden
# stop would make trajectories jump as the gains change.
_EASING = 0.05


@record
class _Command:
    """`(servos, worlds)`, at the start of a tick."""

    mode: jax.Array
    targets: jax.Array  # the present one, then those of the ticks before
    target: jax.Array  # delayed
    integral: jax.Array


def served_drives(tree: Topology, dt: float, state: State, links: Links) -> Drives:
    """`read_drives`, with what the servos add."""
    if not tree.servos:
        return read_drives(tree, state, links)
    joint, command = _joints(tree), _command(tree, dt, state)
    served = np.isin(np.arange(len(tree.joints)), joint)[:, None]
    target = scattered(command.target, joint, len(tree.joints))
    motors = replace(state.motors, target=jnp.where(served, target, state.motors.target))
    drives = read_drives(tree, replace(state, motors=motors), links)

    midway = command.integral + dt / 2 * _error(command, state.joints, joint)
    steady = jnp.clip(midway * rows(state.parameters.integral_gain, joint), -1e20, 1e20)
    steady = scattered(steady, tree.joint_links[joint], len(tree.links))
    return replace(drives, motor=replace(drives.motor, steady=steady))


def servos_after(tree: Topology, dt: float, before: State, after: Joints) -> Servos:
    joint, command = _joints(tree), _command(tree, dt, before)
    error = (_error(command, before.joints, joint) + _error(command, after, joint)) / 2
    travel = rows(_travel(before.joints, after), joint)
    growth = jnp.where(command.mode == POSITION, error * dt, command.target * dt - travel)

    def room(used: jax.Array, most: jax.Array) -> jax.Array:
        most = jnp.clip(rows(most, joint), TINY, 1 / TINY)
        return jnp.clip((1 - jnp.sign(growth) * used / most) / _EASING, 0, 1)

    growth *= room(rows(after.motor_force, joint), before.motors.max_force)
    growth *= room(travel / dt, before.motors.max_speed)
    running = command.mode != NO_MOTOR
    return Servos(command.mode, command.targets[:-1], masked(running, command.integral + growth))


def _joints(tree: Topology) -> np.ndarray:
    return np.array([servo.joint for servo in tree.servos])


def _command(tree: Topology, dt: float, state: State) -> _Command:
    joint, servos, joints = _joints(tree), state.servos, state.joints
    mode = rows(masked(joints.alive, state.motors.mode), joint)
    # Until its first command arrives, a new motor keeps the joint as it is.
    present = jnp.where(
        mode == POSITION, rows(joints.position, joint), rows(joints.velocity, joint)
    )
    past = jnp.where(mode == servos.mode, servos.targets, present)
    latest = jnp.clip(rows(state.motors.target, joint), -FARTHEST, FARTHEST)
    targets = jnp.concatenate([latest[None], past])

    ticks = rows(state.parameters.delay, joint) / dt
    whole = jnp.clip(jnp.floor(ticks), 0, len(past) - 1)
    place = whole.astype(jnp.int32) * len(joint) + np.arange(len(joint), dtype=np.int32)[:, None]
    flat = targets.reshape(-1, targets.shape[-1])
    newer, older = take(flat, place), take(flat, place + len(joint))
    target = newer + (older - newer) * (ticks - whole)
    return _Command(mode, targets, target, masked(mode == servos.mode, servos.integral))


def _error(command: _Command, joints: Joints, joint: np.ndarray) -> jax.Array:
    turns = rows(joints.turns, joint).astype(command.target.dtype) * TURN
    ahead = command.target - turns - rows(joints.coordinate, joint)
    error = jnp.where(
        command.mode == POSITION, ahead, command.target - rows(joints.velocity, joint)
    )
    return masked(command.mode != NO_MOTOR, error)


def _travel(before: Joints, after: Joints) -> jax.Array:
    turns = (after.turns - before.turns).astype(after.coordinate.dtype)
    return turns * TURN + (after.coordinate - before.coordinate)
