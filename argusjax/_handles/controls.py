"""A model file's actuators, as joint motors and direct forces.

Actuators without feedback add up to a direct force. Those with feedback (servos) add up to a motor
with gains in force units, which the solver then integrates implicitly. Any other actuator is
*stepped*: `_dynamics.forces` finds its force from the control in each substep.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.actuators import Actuator
from argusjax._data.state import POSITION, UNLIMITED, VELOCITY, Motors, State
from argusjax._data.topology import Topology
from argusjax._math.indexing import NONE, summed
from argusjax._math.records import select_worlds

_FAINTEST = 1e-9  # the least gain of a servo whose control sets it


class _Sums(NamedTuple):
    """Of the actuators of each joint: `(worlds, n)`, or `(n,)` where they are fixed."""

    has_direct: np.ndarray
    has_servo: np.ndarray
    has_spring: np.ndarray
    varies: np.ndarray  # the controls set its gains
    direct_force: Any
    push: Any
    stiffness: Any
    damping: Any
    max_force: np.ndarray


def with_controls(
    tree: Topology,
    actuators: tuple[Actuator, ...],
    state: State,
    controls: jax.Array,
    worlds: jax.Array,
) -> State:
    """Put `(worlds, actuators)` controls in force in the chosen worlds."""
    controls = select_worlds(worlds, controls, state.controls)
    state = replace(state, controls=controls)
    written = (each.joint if not each.is_stepped else None for each in actuators)
    joints = np.array([NONE if name is None else tree.joint_index(name) for name in written])
    if (joints == NONE).all():
        return state
    sums = _within_caps(tree, _sums(actuators, joints, len(tree.joints), controls))
    return replace(state, motors=_motors(state.motors, sums, worlds[:, None] & state.joints.alive))


def _within_caps(tree: Topology, sums: _Sums) -> _Sums:
    """Apply the joints' own ranges. Such a joint has only direct forces, or only servos."""
    if not tree.file.forces.caps:
        return sums
    low, high = np.outer((-UNLIMITED, UNLIMITED), np.ones(len(tree.joints)))
    for cap in tree.file.forces.caps:
        low[tree.joint_index(cap.joint)], high[tree.joint_index(cap.joint)] = cap.force_range
    low, high = low.astype(sums.max_force.dtype), high.astype(sums.max_force.dtype)
    most = np.minimum(sums.max_force, np.minimum(-low, high))
    return sums._replace(direct_force=jnp.clip(sums.direct_force, low, high), max_force=most)


def _sums(actuators: tuple[Actuator, ...], owner: np.ndarray, count: int, controls: Any) -> _Sums:
    def column(name: str) -> np.ndarray:
        return np.array([getattr(actuator, name) for actuator in actuators], controls.dtype)

    def total(values: Any, chosen: np.ndarray) -> Any:
        if values.ndim == 1:
            return (values @ ((owner[:, None] == np.arange(count)) & chosen[:, None])).astype(
                values.dtype
            )
        return summed(values.T, np.where(chosen, owner, NONE), count).T

    def gain(name: str) -> Any:
        slope = column(f"{name}_gain")
        return total(column(name) + slope * controls if slope.any() else column(name), servo)

    varies = (column("stiffness_gain") != 0) | (column("damping_gain") != 0)
    spring = (column("stiffness") != 0) | (column("stiffness_gain") != 0)
    servo = column("is_servo") != 0
    controls = jnp.clip(controls, *column("control_range").T)
    pushes = controls * column("gain") + column("bias")
    direct, served, sprung, varied = (total(each, each) for each in (~servo, servo, spring, varies))
    return _Sums(
        direct,
        served,
        sprung,
        varied,
        direct_force=total(jnp.clip(pushes, *column("force_range").T), ~servo),
        push=total(pushes, servo),
        stiffness=gain("stiffness"),
        damping=gain("damping"),
        max_force=np.minimum(total(np.abs(column("force_range")).max(axis=1), servo), UNLIMITED),
    )


def _motors(motors: Motors, sums: _Sums, addressed: jax.Array) -> Motors:
    if sums.has_direct.any():
        force = jnp.where(addressed & sums.has_direct, sums.direct_force, motors.direct_force)
        motors = replace(motors, direct_force=force)
    if not sums.has_servo.any():
        return motors
    addressed &= sums.has_servo
    mode = np.where(sums.has_spring, POSITION, VELOCITY).astype(motors.mode.dtype)
    gain = jnp.maximum(jnp.where(sums.has_spring, sums.stiffness, sums.damping), _FAINTEST)
    from_file = replace(
        motors,
        mode=jnp.asarray(mode),
        stiffness=jnp.where(sums.has_spring, gain, 0),
        damping=jnp.where(sums.has_spring, sums.damping, gain),
        max_force=jnp.asarray(sums.max_force),
        force_scaled=jnp.asarray(True),
        hold=jnp.asarray(False),
        hold_is_chosen=jnp.asarray(False),
    )
    # Gains that the user has tuned stay. A motor of another kind, or none, gives way.
    kept = (motors.mode == mode) & motors.force_scaled & ~sums.varies
    target = jnp.where(addressed, sums.push / gain, motors.target)
    return replace(select_worlds(addressed & ~kept, from_file, motors), target=target)
