"""The topology and the first state of a model file's tendons, actuators, sensors and forces."""

import math
from typing import Any

import numpy as np

from argusjax._data.actuators import Actuator
from argusjax._data.forces import FileParts
from argusjax._data.model import Sensor
from argusjax._data.state import Actuators, Samples, Sensors
from argusjax._data.tendons import TendonInfo, Tendons
from argusjax._data.topology import Topology
from argusjax._scene.declarations import Declarations

# Each of these kinds of sensor needs the step to keep a field of `Sensors`.
_KEPT = {
    "jointlimitfrc": "joint_limits",
    "tendonlimitfrc": "tendon_limits",
    "framelinacc": "accelerations",
    "frameangacc": "accelerations",
}
_ROUNDING = 1e-6  # A time within this many ticks of a whole tick counts as that tick.


def tendon_infos(scene: Declarations) -> tuple[TendonInfo, ...]:
    joints = list(scene.joints)
    return tuple(
        TendonInfo(
            name,
            joints=tuple(map(joints.index, tendon.terms)),
            polynomials=tuple(tuple(map(float, each)) for each in tendon.terms.values()),
            measures=tendon.measures,
            limits=tendon.limits,
            stiffness=(tendon.stiffness, *tendon.stiffening),
            slack=tendon.slack,
            spring_yield=tendon.spring_yield,
            damping=(tendon.damping, *tendon.thickening),
            friction=tendon.friction,
            armature=tendon.armature,
            actuator_range=tendon.actuator_range,
        )
        for name, tendon in scene.tendons.items()
    )


def file_parts(scene: Declarations) -> FileParts:
    stepped = any(actuator.is_stepped for actuator in scene.actuators)
    # The step does not depend on the other actuators, so they only keep their places.
    actuators = tuple(a if a.is_stepped else Actuator(a.name, None) for a in scene.actuators)
    sensed = {_KEPT[sensor.kind] for sensor in scene.sensors if sensor.kind in _KEPT}
    for sensor in scene.sensors:
        # A body that is fixed to the world has no joint whose reaction would tell the torque.
        if sensor.kind == "torque" and sensor.frames:
            sensed.add("contact_torque")
    return FileParts(
        forces=scene.forces,
        actuators=actuators if stepped else (),
        zones=tuple(each.zone for each in scene.sensors if each.kind == "touch" and each.zone),
        sensed=tuple(sorted(sensed)),
    )


def first_file_parts(scene: Declarations, tree: Topology) -> dict[str, Any]:
    """Return the fields `tendons`, `actuators` and `sensors` of the state."""
    return {
        "tendons": _first_tendons(tree) if tree.tendons else None,
        "actuators": _first_actuators(tree, scene.dt),
        "sensors": _first_sensors(scene, tree),
    }


def _first_tendons(tree: Topology) -> Tendons:
    slack = np.array([tendon.slack for tendon in tree.tendons], float)
    yields = any(tendon.spring_yield for tendon in tree.tendons)
    arrays: Any = np.zeros(len(slack)), slack if yields else None
    return Tendons(*arrays)


def _first_actuators(tree: Topology, dt: float) -> Actuators | None:
    actuators = tree.file.actuators
    dynamic = any(each.dynamics != "none" for each in actuators)
    ticks = math.ceil(max((age for each in actuators for age, _ in each.delays), default=0) / dt)
    arrays: Any = (
        np.zeros(len(actuators)) if dynamic else None,
        np.zeros((ticks, len(actuators))) if ticks else None,
        np.zeros((len(tree.bodies), 6)) if any(each.body for each in actuators) else None,
    )
    return Actuators(*arrays) if any(array is not None for array in arrays) else None


def _first_sensors(scene: Declarations, tree: Topology) -> Sensors | None:
    shapes = {
        "contact_torque": (len(tree.bodies), 3),
        "joint_limits": (len(tree.joints),),
        "tendon_limits": (len(tree.tendons),),
        "accelerations": (len(tree.bodies), 6),
    }
    kept: Any = {
        k: np.zeros(shape) if k in tree.file.sensed else None for k, shape in shapes.items()
    }
    kept["touch"] = np.zeros(len(tree.file.zones)) if tree.file.zones else None
    samples = tuple(_first_samples(each, scene.dt) for each in scene.sensors if each.is_sampled)
    needed = tree.file.sensed or tree.file.zones or samples
    return Sensors(**kept, samples=samples) if needed else None


def _first_samples(sensor: Sensor, dt: float) -> Samples:
    """As in MuJoCo, the samples before the start are zeros, and fall on whole ticks."""
    period = max(sensor.period / dt, 1)
    last = sensor.phase / dt if sensor.period else -1
    count = max(math.ceil(sensor.memory / dt / period - _ROUNDING), 1)
    ages = np.maximum(np.floor(period * np.arange(count) - last + _ROUNDING), np.arange(count))
    wait = last + (sensor.period / dt or 1)
    arrays: Any = np.zeros((count, sensor.size)), ages.astype(int), np.array(float(wait))
    return Samples(*arrays)
