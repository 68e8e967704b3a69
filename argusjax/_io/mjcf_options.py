"""Folding a compiled MuJoCo model's flags and indirect terms into the fields that they change."""

from typing import Any

import numpy as np

from argusjax._io.mujoco_model import import_mujoco, is_disabled

# Each flag has the effect of zeros in these fields.
_CLEARED = {
    "EQUALITY": "eq_active0",
    "FRICTIONLOSS": "dof_frictionloss tendon_frictionloss wrap_capstan",
    "LIMIT": "jnt_limited tendon_limited",
    "SPRING": "jnt_stiffness jnt_stiffnesspoly tendon_stiffness tendon_stiffnesspoly",
    "DAMPER": "dof_damping dof_dampingpoly tendon_damping tendon_dampingpoly",
    "CLAMPCTRL": "actuator_ctrllimited",
}
_CONSTRAINTS = ("EQUALITY", "FRICTIONLOSS", "LIMIT")


def fold_options(model: Any) -> None:
    """Change the model so that the readers need not know of these flags and terms."""
    _fold_actuator_terms(model)
    for flag, fields in _CLEARED.items():
        if is_disabled(model, flag) or (flag in _CONSTRAINTS and is_disabled(model, "CONSTRAINT")):
            for field in fields.split():
                getattr(model, field, np.zeros(0))[:] = 0
    if is_disabled(model, "SPRING") and is_disabled(model, "DAMPER"):
        # The two flags together switch off every passive force.
        model.opt.density = model.opt.viscosity = 0
        model.body_gravcomp[:] = model.geom_adhesion[:] = model.pair_adhesion[:] = 0
    if is_disabled(model, "ACTUATION"):
        # Gravity compensation that goes through the actuators is lost with them.
        model.jnt_actfrclimited[:], model.jnt_actfrcrange[:] = model.jnt_actgravcomp, 0


def _fold_actuator_terms(model: Any) -> None:
    """Add each actuator's damping and armature to its joint or tendon."""
    kinds = import_mujoco().mjtTrn
    for index, (kind, (owner, _)) in enumerate(
        zip(model.actuator_trntype, model.actuator_trnid, strict=True)
    ):
        if kinds(kind) in (kinds.mjTRN_JOINT, kinds.mjTRN_JOINTINPARENT):
            part, rows = "dof", model.dof_jntid == owner
        elif kinds(kind) == kinds.mjTRN_TENDON:
            part, rows = "tendon", owner
        else:
            continue
        square = model.actuator_gear[model.actuator_outadr[index], 0] ** 2
        for term in ("damping", "dampingpoly", "armature"):
            getattr(model, f"{part}_{term}")[rows] += (
                square * getattr(model, f"actuator_{term}")[index]
            )
