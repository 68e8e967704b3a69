"""A model file's tendons, actuators, sensors and forces, renamed and moved for `add_scene`."""

from dataclasses import replace
from typing import Any

import numpy as np

from argusjax._data.actuators import Actuator
from argusjax._data.forces import FileForces
from argusjax._data.model import Sensor
from argusjax._data.tendons import Frame, Measure
from argusjax._scene.declarations import SiteDeclaration, TendonDeclaration

Placing = Any  # This is `merging.Placing`, whose module imports this one.


def tendon(at: Placing, old: TendonDeclaration) -> TendonDeclaration:
    measures = tuple(_measure(at, each) for each in old.measures)
    return replace(old, terms=at.keys(old.terms), measures=measures)


def _measure(at: Placing, old: Measure) -> Measure:
    frames = _frames(at, *old.frames)
    if not old.has_length:
        # A thruster pushes against nothing, even if its scene's world has become a body.
        turned = at.moved({"orientation": np.array([1.0, 0, 0, 0])})["orientation"]
        world = Frame(orientation=tuple(turned.tolist()))
        pairs = zip(old.frames, frames, strict=True)
        frames = tuple(world if before == Frame() else after for before, after in pairs)
    return old._replace(frames=frames)


def actuator(at: Placing, old: Actuator) -> Actuator:
    return old._replace(
        **{k: at.name(getattr(old, k)) for k in ("name", "joint", "tendon", "body")}
    )


def sensor(at: Placing, old: Sensor) -> Sensor:
    return old._replace(
        name=at.name(old.name),
        subjects=tuple((sort, at.name(name)) for sort, name in old.subjects),
        frames=_frames(at, *old.frames),
        zone=old.zone and old.zone._replace(frame=_frames(at, old.zone.frame)[0]),
    )


def forces(at: Placing, own: FileForces, new: FileForces) -> FileForces:
    """Return the forces of both scenes."""
    drags = tuple(
        drag._replace(
            frame=_frames(at, drag.frame)[0],
            wind=tuple(at.moved({"velocity": np.array(drag.wind)})["velocity"].tolist()),
        )
        for drag in new.drags
    )
    return FileForces(
        drags=own.drags + drags,
        compensation=own.compensation + tuple(at.keys(dict(new.compensation)).items()),
        caps=own.caps + tuple(cap._replace(joint=at.name(cap.joint)) for cap in new.caps),
        margins=own.margins + tuple(at.keys(dict(new.margins)).items()),
        gaps=own.gaps + tuple(at.keys(dict(new.gaps)).items()),
    )


def _frames(at: Placing, *frames: Frame) -> tuple[Frame, ...]:
    sites = (at.site(SiteDeclaration(body, *map(np.array, pose))) for body, *pose in frames)
    return tuple(Frame(body, *(tuple(part.tolist()) for part in pose)) for body, *pose in sites)
