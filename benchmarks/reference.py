"""The motion that errors are measured from: MuJoCo at a fine step, with hard constraints."""

from typing import Any

import mujoco
import numpy as np

from benchmarks.engines import _mjmodel
from benchmarks.models import COMPARED, MODELS, controls
from benchmarks.settings import PROBE_WORLDS

# The correction is repeated until it changes by less than this speed (m/s), or this many times.
_SETTLED, _MOST_ROUNDS = 1e-4, 200


def coulomb_step(m: mujoco.MjModel, data: mujoco.MjData) -> bool:
    """Step with Coulomb's friction law, and say whether anything touched the floor.

    MuJoCo's convex contacts push a sliding body off the surface at its slip speed times the
    friction coefficient, however fine the step: a box that lands at 3 m/s hops by 8 cm. Taking that
    term out of the normal's target (De Saxcé's correction) leaves an inelastic Coulomb contact.
    It must be the slip after the step, which an impact changes by as much at any step size. So
    the solve is repeated until that slip is the one that it was given.
    """
    mujoco.mj_step1(m, data)
    contact = data.contact
    rough = (contact.efc_address >= 0) & (contact.dim == 3)
    touched = bool((m.geom_bodyid[contact.geom1] == 0).any())
    mujoco.mj_fwdActuation(m, data)
    mujoco.mj_fwdAcceleration(m, data)
    if not rough.any():
        mujoco.mj_fwdConstraint(m, data)
    else:
        _solve_without_lift(m, data, contact.efc_address[rough], contact.friction[rough, 0])
    mujoco.mj_Euler(m, data)
    return touched


def _solve_without_lift(m: mujoco.MjModel, data: mujoco.MjData, rows: Any, friction: Any) -> None:
    """`rows` are the contacts' normal rows. MuJoCo's rows are accelerations."""
    tangents, target = rows[:, None] + (1, 2), data.efc_aref
    normal, along = target[rows], target[tangents]
    jacobian, slip = data.efc_J.reshape(-1, m.nv)[tangents], along
    for _ in range(_MOST_ROUNDS):
        given = np.hypot(*slip.T)
        target[rows] = normal - friction * given
        mujoco.mj_fwdConstraint(m, data)
        slip = jacobian @ data.qacc - along + data.efc_R[tangents] * data.efc_force[tangents]
        if np.abs(np.hypot(*slip.T) - given).max() * m.opt.timestep < _SETTLED:
            return


def reference(model: str, substeps: int, seed: int = COMPARED) -> dict[str, Any]:
    """The first worlds' positions up to the horizon, and the share of ticks with floor contact."""
    description = MODELS[model]()
    m = _mjmodel.load(description, substeps, damping_ratio=20.0)
    _mjmodel.disable(m, "ISLAND", "AUTORESET", "EULERDAMP")
    m.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    m.geom_solref[:] = m.jnt_solref[0]
    m.geom_solimp[:, :2] = m.jnt_solimp[:, :2] = 0.999

    data, columns = mujoco.MjData(m), _mjmodel.addresses(m, description)
    inputs = controls(description, PROBE_WORLDS, seed)
    positions = np.empty((description.horizon, PROBE_WORLDS, len(columns)), np.float32)
    on_floor = np.zeros(positions.shape[:2], bool)
    for world in range(PROBE_WORLDS):
        mujoco.mj_resetData(m, data)
        data.qpos = _mjmodel.start(m, description)
        for tick in range(description.horizon):
            data.ctrl = inputs[tick, world]
            if _mjmodel.collides(m):
                on_floor[tick, world] = sum(coulomb_step(m, data) for _ in range(substeps))
            else:
                mujoco.mj_step(m, data, substeps)
            positions[tick, world] = data.qpos[columns]
    return {"positions": positions.tolist(), "floor_share": float(on_floor.mean())}
