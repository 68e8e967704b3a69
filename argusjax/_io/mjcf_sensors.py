"""A compiled MuJoCo model's sites and sensors."""

from collections.abc import Container
from typing import Any

import numpy as np

from argusjax._data.forces import Zone
from argusjax._data.model import Sensor
from argusjax._data.tendons import Frame
from argusjax._handles.sensors import READERS
from argusjax._io.mjcf_frames import center_frame, frame_of, subtree
from argusjax._io.mujoco_model import Names, has_axis, is_disabled, kind_of, motion_of, numbers
from argusjax._scene.declarations import Declarations, SiteDeclaration

_FOUND = 1  # This is the bit of a contact sensor's "found" field.
_RAY_FIELDS = 6
_ZONES = ("sphere", "capsule", "ellipsoid", "cylinder", "box")
Subject = tuple[tuple[str, str], Frame]


def read_site(model: Any, names: Names, site: int) -> SiteDeclaration:
    body = model.site_bodyid[site]
    owner = names.bodies[body] if body else None
    return SiteDeclaration(owner, model.site_pos[site].copy(), model.site_quat[site].copy())


def read_sensor(
    model: Any, names: Names, shapes: Container[int], declared: Declarations, index: int
) -> Sensor | None:
    """Read a sensor, or `None` if it is not simulated. `shapes` has the geoms that were kept."""
    kind, size = kind_of("Sensor", model.sensor_type[index]), int(model.sensor_dim[index])
    bare = Sensor(names.sensors[index], kind, (), size=size)
    if is_disabled(model, "SENSOR"):
        return bare._replace(kind="disabled")
    if kind not in READERS:
        return None
    if (sensor := _with_subjects(model, names, shapes, declared, index, bare)) is None:
        return None
    clipped = kind_of("DataType", model.sensor_datatype[index]) in ("real", "positive")
    if clipped and kind != "contact":
        sensor = sensor._replace(cutoff=max(float(model.sensor_cutoff[index]), 0))
    (count, order), (period, phase) = model.sensor_history[index], model.sensor_interval[index]
    if not count:
        return sensor
    return sensor._replace(
        delay=float(model.sensor_delay[index]),
        period=float(period),
        phase=float(phase or -period),
        memory=float(count * max(period, model.opt.timestep)),
        order=int(order),
    )


def _with_subjects(
    model: Any, names: Names, shapes: Container[int], read: Declarations, index: int, sensor: Sensor
) -> Sensor | None:
    kind, item, options = sensor.kind, model.sensor_objid[index], model.sensor_intprm[index]
    parts = [
        (kind_of("Obj", sort), int(item))
        for sort, item in (
            (model.sensor_objtype[index], item),
            (model.sensor_reftype[index], model.sensor_refid[index]),
        )
        if kind_of("Obj", sort) != "unknown" and item >= 0
    ]
    if kind == "clock":
        return sensor
    if kind == "contact":
        found = [_touching(model, names, shapes, *part) for part in parts]
        is_plain = options[0] == _FOUND and sensor.size == 1 and found and all(found)
        return sensor._replace(subjects=tuple(filter(None, found))) if is_plain else None
    if kind.startswith("subtree"):
        bodies = [body for body in subtree(model, item) if body]
        centers = tuple(center_frame(model, names, body) for body in bodies)
        return sensor._replace(subjects=_bodies(names, bodies), frames=centers) if bodies else None
    if parts[0][0] in ("joint", "tendon", "actuator"):
        return _of_mechanism(model, names, read, sensor, *parts[0])

    framed = [_framed(model, names, *part) for part in parts]
    if not all(framed):
        return None
    subjects, frames = zip(*filter(None, framed), strict=True)
    sensor = sensor._replace(subjects=subjects, frames=frames)
    if kind in ("touch", "insidesite"):
        zone = _zone(model, names, parts[-1][1])
        return sensor._replace(zone=zone) if zone.kind in _ZONES else None
    if kind in ("force", "torque"):
        return _of_load(model, names, sensor, model.site_bodyid[item])
    if kind == "magnetometer":
        return sensor._replace(numbers=numbers(model.opt.magnetic))
    if kind == "rangefinder" and parts[0][0] == "site":
        fields = numbers([field for field in range(_RAY_FIELDS) if options[0] >> field & 1])
        passed = _bodies(names, _unseen(model, model.site_bodyid[item]))
        return sensor._replace(subjects=subjects + passed, numbers=fields)
    return None if kind == "rangefinder" else sensor


def _bodies(names: Names, bodies: list[int]) -> tuple[tuple[str, str], ...]:
    return tuple(("body", names.bodies[body]) for body in bodies)


def _framed(model: Any, names: Names, sort: str, item: int) -> Subject | None:
    if sort == "site":
        return ("site", names.sites[item]), Frame()
    if sort == "body" and motion_of(model, item) == "dynamic":
        return ("center", names.bodies[item]), center_frame(model, names, item)
    if sort == "xbody" and item:
        return ("body", names.bodies[item]), Frame()
    if sort in ("body", "xbody"):
        return ("frame", ""), center_frame(model, names, item) if item else Frame()
    if sort == "geom":
        return ("frame", ""), frame_of(model, names, "geom", item)
    if sort == "camera" and kind_of("CamLight", model.cam_mode[item]) == "fixed":
        return ("frame", ""), frame_of(model, names, "cam", item)
    return None


def _touching(
    model: Any, names: Names, shapes: Container[int], sort: str, item: int
) -> tuple[str, str] | None:
    if sort == "geom" and item in shapes and model.geom(item).name:
        return "shape", names.geoms[item]
    return ("body", names.bodies[item]) if sort == "body" and model.body_geomnum[item] else None


def _of_mechanism(
    model: Any, names: Names, read: Declarations, sensor: Sensor, sort: str, item: int
) -> Sensor | None:
    name = getattr(names, f"{sort}s")[item]
    if sort == "joint" and "limit" in sensor.kind and not has_axis(model, item):
        # A ball joint's range is a tendon.
        if not model.jnt_limited[item]:
            return sensor._replace(kind="disabled")
        sort, name = "tendon", names.joint_tendon(item, "range")
        sensor = sensor._replace(kind=sensor.kind.replace("joint", "tendon"))
    simulated: dict[str, Container[str]] = {
        "joint": read.joints,
        "tendon": read.tendons,
        "actuator": [a.name for a in read.actuators if a.joint or a.tendon or a.body],
    }
    return sensor._replace(subjects=((sort, name),)) if name in simulated[sort] else None


def _zone(model: Any, names: Names, site: int) -> Zone:
    frame = frame_of(model, names, "site", site)
    if frame.body is None and model.body_geomnum[0]:
        frame = frame._replace(body=names.bodies[0])
    return Zone(frame, kind_of("Geom", model.site_type[site]), numbers(model.site_size[site]))


def _of_load(model: Any, names: Names, sensor: Sensor, body: int) -> Sensor | None:
    """Name the joint that carries the body, or what a body that is fixed to the world carries."""
    if not body:
        return None

    def joints(bodies: list[int]) -> tuple[tuple[str, str], ...]:
        last = ((k, model.body_jntadr[k] + model.body_jntnum[k] - 1) for k in bodies)
        return tuple(
            ("joint", names.joints[joint] if model.body_jntnum[k] else names.welds[k])
            for k, joint in last
            if model.body_dofnum[k] < 6 or kind_of("Joint", model.jnt_type[joint]) != "free"
        )

    if motion_of(model, body) == "dynamic":
        return sensor._replace(subjects=sensor.subjects + joints([body]), frames=())
    below = subtree(model, body)
    fixed = [other for other in below if motion_of(model, other) != "dynamic"]
    carried = [k for k in below if k not in fixed and model.body_parentid[k] in fixed]
    centers = tuple(center_frame(model, names, other) for other in fixed)
    return sensor._replace(subjects=sensor.subjects + joints(carried), frames=centers)


def _unseen(model: Any, own: int) -> list[int]:
    """Return the bodies with geoms that a ray passes: its own, and those that are transparent."""
    opacity = np.append(model.mat_rgba[:, 3], [0])[model.geom_matid]
    opaque = np.where(model.geom_matid < 0, model.geom_rgba[:, 3], opacity) > 0
    seen = set(model.geom_bodyid[opaque].tolist()) - {own}
    return sorted(set(model.geom_bodyid.tolist()) - seen)
