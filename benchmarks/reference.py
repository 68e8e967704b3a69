"""The motion that errors are measured from: MuJoCo at a fine step, with hard constraints."""

import math
from typing import Any

import mujoco
import numpy as np

from benchmarks.engines import _mjmodel
from benchmarks.models import MODELS, controls
from benchmarks.settings import PROBE_WORLDS


def coulomb_step(m: mujoco.MjModel, data: mujoco.MjData) -> bool:
    """Step with Coulomb's friction law, and say whether anything touched the floor.

    MuJoCo's convex contacts push a sliding body off the surface at its slip speed times the
    friction coefficient, however fine the step: a box that lands at 3 m/s hops by 8 cm. Taking that
    term out of the normal's target (De Saxcé's correction) leaves an inelastic Coulomb contact.
    """
    mujoco.mj_step1(m, data)
    touched = False
    if data.ncon:
        contact, target = data.contact, data.efc_aref
        for i, row in enumerate(contact.efc_address.tolist()):
            if row >= 0 and contact.dim[i] == 3:
                target[row] -= contact.friction[i, 0] * math.hypot(target[row + 1], target[row + 2])
        touched = bool((m.geom_bodyid[contact.geom1] == 0).any())
    mujoco.mj_step2(m, data)
    return touched


def reference(model: str, substeps: int) -> dict[str, Any]:
    """The first worlds' positions up to the horizon, and the share of ticks with floor contact."""
    description = MODELS[model]()
    m = _mjmodel.load(description, substeps, damping_ratio=20.0)
    _mjmodel.disable(m, "ISLAND", "AUTORESET", "EULERDAMP")
    m.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    m.geom_solref[:] = m.jnt_solref[0]
    m.geom_solimp[:, :2] = m.jnt_solimp[:, :2] = 0.999

    data, columns = mujoco.MjData(m), _mjmodel.addresses(m, description)
    inputs = controls(description, PROBE_WORLDS)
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
