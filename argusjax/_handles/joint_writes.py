"""What each write to a joint does to the state. Values are `(1 or worlds, 1 or joints)`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.removal import whole_stacks, without
from argusjax._data.state import NO_MOTOR, POSITION, TURN, UNLIMITED, VELOCITY, Balls, State
from argusjax._data.topology import Topology
from argusjax._dynamics.edits.impulses import apply_impulses
from argusjax._dynamics.edits.teleport import placed_by_joints
from argusjax._handles.single_world import edited
from argusjax._handles.write import Write, using
from argusjax._math.indexing import NONE, rows
from argusjax._math.quaternion import IDENTITY, Quat
from argusjax._math.records import select, select_worlds, zeros_like
from argusjax._math.solve import horner
from argusjax._math.vector import Vec3

Optional = jax.Array | None

MODES = {"velocity": VELOCITY, "position": POSITION}
SCALINGS = {"acceleration": False, "force": True}
UNKNOWN = "unknown"

_POSITION_STIFFNESS, _POSITION_DAMPING, _VELOCITY_DAMPING = 100.0, 20.0, 50.0


def _address_axes(write: Write, state: State, quiet: bool) -> None:
    """Narrow a write to the live joints that have a single axis."""
    if quiet:
        write.skip(~state.joints.alive)
    write.ignore(~(state.joints.alive & write.tree.joints_are("revolute", "prismatic")))


@using("joints", "motors")
def set_motor(
    write: Write,
    state: State,
    *,
    target: jax.Array,
    max_force: Optional,
    stiffness: Optional,
    damping: Optional,
    max_speed: Optional,
    hold: Optional,
    mode: str | None,
    scaling: str | None,
    quiet: bool,
) -> State:
    old = state.motors
    first = old.mode == NO_MOTOR
    _address_axes(write, state, quiet)
    for rule, word in (("mode", mode), ("scaling", scaling)):
        if word == UNKNOWN:
            write.refuse(True, rule)
    write.require_finite(target=target)
    write.require_not_negative(
        max_force=max_force, stiffness=stiffness, damping=damping, max_speed=max_speed
    )
    if max_force is None:
        write.refuse(first, "first motor")

    new_mode = MODES[mode] if mode in MODES else jnp.where(first, VELOCITY, old.mode)
    kept, to_place = new_mode == old.mode, new_mode == POSITION
    if hold is None:
        has_default_gains = (old.hold | ~kept) & (stiffness is None and damping is None)
        holds = jnp.where(old.hold_is_chosen, old.hold, has_default_gains)
    else:
        holds = hold != 0
    if stiffness is None:
        stiffness = jnp.where(kept, old.stiffness, jnp.where(to_place, _POSITION_STIFFNESS, 0))
    if damping is None:
        default = jnp.where(to_place, _POSITION_DAMPING, _VELOCITY_DAMPING)
        damping = jnp.where(kept, old.damping, default)
    motors = write.put(
        old,
        mode=new_mode,
        target=target,
        max_force=max_force,
        stiffness=stiffness,
        damping=damping,
        max_speed=max_speed,
        force_scaled=SCALINGS.get(scaling or ""),
        hold=holds,
        hold_is_chosen=None if hold is None else True,
    )
    return replace(state, motors=motors)


def _stopped(tree: Topology, state: State, where: jax.Array) -> State:
    motors, servos = state.motors, state.servos
    none = replace(
        zeros_like(motors),
        max_speed=jnp.full_like(motors.max_speed, UNLIMITED),
        direct_force=motors.direct_force,
    )
    if tree.servos:
        forgets = where[:, np.array([servo.joint for servo in tree.servos])]
        servos = replace(servos, mode=jnp.where(forgets, NO_MOTOR, servos.mode))
    return replace(state, motors=select_worlds(where, none, motors), servos=servos)


@using("joints", "motors", "servos")
def stop_motor(write: Write, state: State, *, quiet: bool) -> State:
    _address_axes(write, state, quiet)
    return _stopped(write.tree, state, write.mask)


@using("joints", "limits")
def set_limits(write: Write, state: State, *, low: Optional, high: Optional, quiet: bool) -> State:
    _address_axes(write, state, quiet)
    if low is None or high is None:
        limits = write.put(state.limits, enabled=False, low=-UNLIMITED, high=UNLIMITED)
    else:
        write.require_finite(low=low, high=high)
        write.refuse(low > high, "ordered", "low", low)
        limits = write.put(state.limits, enabled=True, low=low, high=high)
    return replace(state, limits=limits)


def _mimics(tree: Topology) -> Iterator[tuple[int, int, float, Sequence[float]]]:
    """Yield each mimic's follower, leader, offset and polynomial, with leaders before followers.

    The follower's position is `-offset - polynomial(leader)`. The lowest power comes first.
    """
    waiting = [tendon for tendon in tree.tendons if tendon.is_mimic]
    while waiting:
        followers = {tendon.joints[0] for tendon in waiting}
        tendon = next((each for each in waiting if each.joints[1] not in followers), waiting[0])
        waiting.remove(tendon)
        (follower, leader), (own, other) = tendon.joints, tendon.polynomials
        yield follower, leader, own[0], other


def _followed(
    state: State, values: jax.Array, mask: jax.Array, follower: int, leader: int, value: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """A write to a leader also goes to its follower, unless that has a value of its own."""
    follows = mask[:, leader] & ~mask[:, follower] & state.joints.alive[:, follower]
    follows = follows[:, None] & (np.arange(mask.shape[1]) == follower)
    return jnp.where(follows, value[:, None].astype(values.dtype), values), mask | follows


def set_position(write: Write, state: State, *, position: jax.Array, quiet: bool) -> State:
    _address_axes(write, state, quiet)
    write.require_finite(position=position)
    write.refuse(jnp.abs(position) > 1e9, "countable", "position", position)
    mask = write.mask
    for follower, leader, offset, polynomial in _mimics(write.tree):
        value = -offset - horner(polynomial, jnp.broadcast_to(position, mask.shape)[:, leader])[0]
        position, mask = _followed(state, position, mask, follower, leader, value)
    turns = 2 * jnp.round(position * (0.5 / TURN)) * write.tree.joints_are("revolute")
    written = replace(
        state.joints, turns=turns.astype(jnp.int32), coordinate=position - turns * TURN
    )
    joints = select_worlds(mask, written, state.joints)
    return edited(placed_by_joints, write.tree, replace(state, joints=joints), write.mask)


def set_velocity(write: Write, state: State, *, velocity: jax.Array, quiet: bool) -> State:
    _address_axes(write, state, quiet)
    write.require_finite(velocity=velocity)
    mask = write.mask
    for follower, leader, _, polynomial in _mimics(write.tree):
        slope = horner(polynomial, state.joints.position[:, leader])[1]
        value = -slope * jnp.broadcast_to(velocity, mask.shape)[:, leader]
        velocity, mask = _followed(state, velocity, mask, follower, leader, value)
    joints = replace(state.joints, velocity=jnp.where(mask, velocity, state.joints.velocity))
    return edited(placed_by_joints, write.tree, replace(state, joints=joints), write.mask)


@using("joints", "motors")
def set_force(write: Write, state: State, *, force: jax.Array, quiet: bool) -> State:
    _address_axes(write, state, quiet)
    write.require_finite(force=force)
    return replace(state, motors=write.put(state.motors, direct_force=force))


def set_passive(write: Write, state: State, *, quiet: bool, **terms: Optional) -> State:
    # These are parameters: they outlive the joint, and so can be set while it is gone.
    if quiet:
        write.skip(~state.joints.alive)
    write.ignore(write.tree.joints_are("fixed") | write.tree.compliant)
    write.require_not_negative(**terms)
    return replace(state, parameters=write.put(state.parameters, **terms))


@using("parameters")
def set_servo(write: Write, state: State, *, delay: Optional, integral_gain: Optional) -> State:
    write.require_not_negative(delay=delay, integral_gain=integral_gain)
    if delay is not None:
        most = np.zeros(len(write.tree.joints), delay.dtype)
        for servo in write.tree.servos:
            most[servo.joint] = servo.max_delay
        write.refuse(delay > most, "delayed", "delay", delay)
    parameters = write.put(state.parameters, delay=delay, integral_gain=integral_gain)
    return replace(state, parameters=parameters)


def detach(write: Write, state: State) -> State:
    return replace(state, joints=without(state.joints, whole_stacks(write.tree, write.mask, 1)))


def attach(write: Write, state: State) -> State:
    tree, bodies = write.tree, state.bodies
    body, other = tree.of_joints("body"), tree.of_joints("connected_to")
    write.ignore(~(rows(bodies.alive.T, body) & rows(bodies.alive.T, other, True)).T)
    return with_built(tree, state, whole_stacks(tree, write.mask & ~state.joints.alive, 1))


def with_built(tree: Topology, state: State, built: jax.Array) -> State:
    """Bring these joints to life in the present pose."""
    bodies = state.bodies
    body, other = tree.of_joints("body"), tree.of_joints("connected_to")

    def pose(index: np.ndarray) -> tuple[Vec3, Quat]:
        position = rows(bodies.position.swapaxes(0, 1), index).swapaxes(0, 1)
        orientation = rows(bodies.orientation.swapaxes(0, 1), index, (1, 0, 0, 0)).swapaxes(0, 1)
        return Vec3.of(position), Quat.of(orientation)

    # The first joint of a stack takes up the whole of the present pose.
    leads = tree.of_joints("stack") == np.arange(len(tree.joints))
    (position, orientation), (origin, frame) = pose(body), pose(np.where(leads, other, NONE))
    anchor = Vec3.of(state.mounts.anchor)
    attachment = frame.inverse().rotate(position - origin + orientation.rotate(anchor))
    relative = select(leads, frame.inverse() * orientation, IDENTITY).array()
    mounts = replace(
        state.mounts,
        connected_anchor=select(leads, attachment, anchor).array(),
        orientation=relative,
    )
    balls = Balls(relative[:, tree.balls], zeros_like(state.balls.angular_velocity))
    state = _stopped(tree, state, built)
    motors = state.motors
    state = replace(
        state,
        joints=replace(state.joints, alive=state.joints.alive | built),
        mounts=select_worlds(built, mounts, state.mounts),
        balls=select_worlds(built[:, tree.balls], balls, state.balls),
        motors=replace(motors, direct_force=jnp.where(built, 0, motors.direct_force)),
    )
    return edited(apply_impulses, tree, state, built, None)
