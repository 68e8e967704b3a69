"""The sensors of joints, tendons, actuators and limits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._backend.update import Target, Update, updated
from argusjax._data.actuators import Actuator
from argusjax._data.model import Sensor
from argusjax._data.state import UNLIMITED, State
from argusjax._data.topology import Topology
from argusjax._dynamics.readout.mechanisms import Readings, blank_readings, read_mechanisms
from argusjax._handles.cell import View
from argusjax._handles.joint import Joint
from argusjax._math.quaternion import Quat

_AT_LIMIT = 1e-4  # A hard limit counts as reached within this distance, in m or rad.
_OF_MECHANISMS = "tendonpos tendonvel tendonactfrc jointactfrc actuatorpos actuatorvel actuatorfrc"


def _index(view: View, sensor: Sensor) -> int:
    (sort, name), model = sensor.subjects[0], view.cell.model
    if sort == "joint":
        return model.topology.joint_index(name)
    parts = model.actuators if sort == "actuator" else model.topology.tendons
    return [part.name for part in parts].index(name)


def _of_joint(view: View, sensor: Sensor) -> Any:
    joint = Joint(view, _index(view, sensor))
    return (joint.position if sensor.kind == "jointpos" else joint.velocity)[:, None]


def _of_ball(view: View, sensor: Sensor) -> Any:
    state, joint = view.cell.state, _index(view, sensor)
    slot = np.searchsorted(view.cell.model.topology.balls, joint)
    if sensor.kind == "ballangvel":
        return state.balls.angular_velocity[:, slot]
    rest = Quat.of(state.mounts.orientation[:, joint])
    return (rest.inverse() * Quat.of(state.balls.orientation[:, slot])).array()


def _mechanisms(view: View) -> Readings:
    model, blank = view.cell.model, dict.fromkeys(("memory", "log", "slots", "sensors", "contacts"))
    state = replace(view.cell.state, **blank)  # type: ignore[arg-type]
    return _read(model.target, model.topology, model.dt, model.actuators, state)


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _read(
    target: Target, tree: Topology, dt: float, actuators: tuple[Actuator, ...], state: State
) -> Readings:
    blank = blank_readings(tree, len(actuators), len(state.ticks), state.bodies.position.dtype)
    return updated(target, Update(read_mechanisms, (tree, dt, actuators)), None, (state, blank))[1]


def _of_mechanism(view: View, sensor: Sensor) -> Any:
    return _mechanisms(view)[sensor.kind][:, _index(view, sensor), None]


def _of_limit(view: View, sensor: Sensor) -> Any:
    state, tree, index = view.cell.state, view.cell.model.topology, _index(view, sensor)
    on_joint = sensor.kind.startswith("joint")
    if sensor.kind.endswith("frc"):
        forces = state.sensors.joint_limits if on_joint else state.sensors.tendon_limits
        return forces[:, index, None]
    low: Any
    high: Any
    if on_joint:
        margin = dict(tree.file.forces.margins).get(sensor.subjects[0][1], 0)
        low, high = state.limits.low[:, index] + margin, state.limits.high[:, index] - margin
        position, rate = state.joints.position[:, index], state.joints.velocity[:, index]
    else:
        low, high = tree.tendons[index].limits or (-UNLIMITED, UNLIMITED)
        found = _mechanisms(view)
        position, rate = found["tendonpos"][:, index], found["tendonvel"][:, index]
    room = jnp.minimum(position - low, high - position)
    if sensor.kind.endswith("pos"):
        return jnp.minimum(room, 0)[:, None]
    away = jnp.where(position - low <= high - position, rate, -rate)
    return jnp.where(room < _AT_LIMIT, away, 0)[:, None]


READERS: dict[str, Callable[[View, Sensor], Any]] = {
    **dict.fromkeys(("jointpos", "jointvel"), _of_joint),
    **dict.fromkeys(("ballquat", "ballangvel"), _of_ball),
    **dict.fromkeys(_OF_MECHANISMS.split(), _of_mechanism),
    **{f"{a}limit{b}": _of_limit for a in ("joint", "tendon") for b in ("pos", "vel", "frc")},
}
