"""A compiled MuJoCo model's `weld` and `connect` equalities, as compliant joints.

The meanings of `solref` and `solimp` are those of MuJoCo's manual, under "Solver parameters".
"""

from typing import Any

import numpy as np

from argusjax._data.compliance import ComplianceInfo
from argusjax._io.mujoco_model import Names, import_mujoco, is_disabled, motion_of
from argusjax._scene import poses
from argusjax._scene.compliance import LEAST_IMPEDANCE, MOST_IMPEDANCE
from argusjax._scene.declarations import JointDeclaration, Mount

_DEFAULT_SOLREF = 0.02, 1.0
_NARROWEST = 1e-15  # A `solimp` of no more width than this has a constant impedance.


def read_weld(
    model: Any, data: Any, names: Names, index: int, welds: bool, active: bool
) -> JointDeclaration | None:
    """Read a `weld` or else a `connect`. One between two bodies that cannot move gives `None`."""
    numbers, ends = model.eq_data[index], [model.eq_obj1id[index], model.eq_obj2id[index]]
    if model.eq_objtype[index] == int(import_mujoco().mjtObj.mjOBJ_SITE):
        sides = [(model.site_bodyid[k], model.site_pos[k], model.site_quat[k]) for k in ends]
    else:
        upright = np.array([1.0, 0, 0, 0])
        anchors = (numbers[3:6], numbers[:3]) if welds else (numbers[:3], numbers[3:6])
        turns = numbers[6:10] if welds else upright, upright
        sides = list(zip(ends, anchors, turns, strict=True))
    sides.sort(key=lambda side: (motion_of(model, side[0]) == "dynamic", side[0]))
    (other, far, far_turn), (body, near, near_turn) = sides
    if motion_of(model, body) != "dynamic" or body == other:
        return None
    turn = poses.product(far_turn, poses.inverse(near_turn))
    # MuJoCo's error of a turn is `torquescale` times the sine of half the angle.
    lever = abs(float(numbers[10])) / 2 if welds else 0.0
    return JointDeclaration(
        kind="fixed" if lever else "ball",
        body=names.bodies[body],
        connected_to=names.bodies[other] if other else None,
        anchor=data.xpos[body] + poses.matrix(data.xquat[body]) @ near,
        axis=np.array([0.0, 0, 1]),
        mount=Mount(near.copy(), far.copy(), turn / np.linalg.norm(turn)),
        active=active,
        collide=True,
        compliance=_compliance(model, index, [body, other], lever),
    )


def _compliance(model: Any, index: int, bodies: list[int], lever: float) -> ComplianceInfo:
    first, second = model.eq_solref[index].tolist()
    if (first > 0) != (second > 0):  # MuJoCo takes its default in place of mixed signs.
        first, second = _DEFAULT_SOLREF
    if first > 0:
        time = first if is_disabled(model, "REFSAFE") else max(first, 2 * float(model.opt.timestep))
        stiffness, damping = 1 / (time * second) ** 2, 2 / time
    else:
        stiffness, damping = -first, -second
    solimp = model.eq_solimp[index]
    near, far, midpoint = np.clip(solimp[[0, 1, 3]], LEAST_IMPEDANCE, MOST_IMPEDANCE).tolist()
    is_flat, mean = solimp[2] <= _NARROWEST, (near + far) / 2
    inverse_mass, inverse_inertia = model.body_invweight0[bodies].sum(axis=0).tolist()
    return ComplianceInfo(
        stiffness=stiffness / far**2,
        damping=damping / far,
        impedance=(mean, mean) if is_flat else (near, far),
        width=1.0 if is_flat else float(solimp[2]),
        midpoint=midpoint,
        power=max(float(solimp[4]), 1.0),
        lever=lever,
        inverse_inertias=(inverse_inertia / lever**2 if lever else 0.0, inverse_mass),
    )
