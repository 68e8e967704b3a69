"""A compiled MuJoCo model's fluid, gravity compensation and margins."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from argusjax._data.forces import Drag, FileForces, JointCap
from argusjax._io.mjcf_frames import center_frame, frame_of
from argusjax._io.mujoco_model import Names, has_axis, kind_of, motion_of, numbers

_LEAST = 1e-15  # MuJoCo takes a smaller mass or inertia for none.


def read_forces(model: Any, names: Names, caps: tuple[JointCap, ...]) -> FileForces:
    limited = [k for k in np.flatnonzero(model.jnt_limited).tolist() if has_axis(model, k)]
    gaps = np.zeros(model.nbody)
    if any(kind_of("Trn", kind) == "body" for kind in model.actuator_trntype):
        np.maximum.at(gaps, model.geom_bodyid, model.geom_gap)
    return FileForces(
        drags=tuple(_drags(model, names)) if model.opt.density or model.opt.viscosity else (),
        compensation=_named(names.bodies, model.body_gravcomp * (np.arange(model.nbody) > 0)),
        caps=caps,
        margins=_named([names.joints[k] for k in limited], model.jnt_margin[limited]),
        gaps=_named(names.bodies, gaps),
    )


def _named(names: list[str], values: np.ndarray) -> tuple[tuple[str, float], ...]:
    return tuple((names[index], float(values[index])) for index in np.flatnonzero(values))


def _drags(model: Any, names: Names) -> Iterator[Drag]:
    """Yield a body's ellipsoids if it has any, and else the box that has its inertia."""
    medium = max(model.opt.density, 0), max(model.opt.viscosity, 0), numbers(model.opt.wind)
    for body in range(1, model.nbody):
        mass, inertia = model.body_mass[body], model.body_inertia[body]
        if mass < _LEAST or motion_of(model, body) == "kinematic":
            continue
        geoms = np.flatnonzero((model.geom_bodyid == body) & (model.geom_fluid[:, 0] > 0))
        for geom in geoms.tolist():
            frame, given = frame_of(model, names, "geom", geom), model.geom_fluid[geom]
            density, viscosity = numbers(np.multiply(medium[:2], given[0]))
            size = _semi_axes(model, geom)
            yield Drag(frame, size, density, viscosity, medium[2], numbers(given[1:12]))
        if not geoms.size:
            edges = np.sqrt(np.maximum(inertia.sum() - 2 * inertia, _LEAST) * 6 / mass)
            yield Drag(center_frame(model, names, body), numbers(edges / 2), *medium)


def _semi_axes(model: Any, geom: int) -> tuple[float, ...]:
    x, y, z = numbers(model.geom_size[geom])
    round_ones = {"sphere": (x, x, x), "capsule": (x, x, x + y), "cylinder": (x, x, y)}
    return round_ones.get(kind_of("Geom", model.geom_type[geom]), (x, y, z))
