"""What a compiled MuJoCo model has that argusjax does not simulate."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from argusjax._io.mujoco_model import (
    Names,
    contacts_enabled,
    control_count,
    import_mujoco,
    is_disabled,
)

_NAMES_SHOWN = 4
# Flags that switch off something which argusjax simulates regardless.
_DISABLE_FLAGS = ("CONSTRAINT", "FRICTIONLOSS", "LIMIT", "SPRING", "DAMPER", "PASSIVE", "ACTUATION")
# What makes a tendon exert a force of its own.
_TENDON_TERMS = (
    "limited",
    "stiffness",
    "damping",
    "frictionloss",
    "armature",
    "stiffnesspoly",
    "dampingpoly",
)


def simulated_actuator(model: Any, index: int) -> bool:
    """Whether it is a motor, position or velocity actuator on a hinge or a slide."""
    mujoco = import_mujoco()
    on_joint = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
    with_axis = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))
    bias = model.actuator_biasprm[index, :3]
    affine = model.actuator_biastype[index] == int(mujoco.mjtBias.mjBIAS_AFFINE)
    return bool(
        control_count(model, index) == 1
        and model.actuator_trntype[index] in on_joint
        and model.jnt_type[model.actuator_trnid[index, 0]] in with_axis
        and model.actuator_dyntype[index] == int(mujoco.mjtDyn.mjDYN_NONE)
        and model.actuator_gaintype[index] == int(mujoco.mjtGain.mjGAIN_FIXED)
        and (model.actuator_biastype[index] == 0 or (affine and bias[0] == 0 and bias.max() <= 0))
    )


def unsimulated(model: Any, names: Names, shapes: list[int]) -> list[str]:
    """One phrase for each kind of thing. `shapes` are the geoms that became shapes."""
    disabled = [flag.lower() for flag in _DISABLE_FLAGS if is_disabled(model, flag)]
    found = [
        *(_of_contacts(model, names, shapes) if contacts_enabled(model) else ()),
        *_counted(model),
        *_of_joints(model, names),
        *_of_actuators(model, names),
        _listed("gravity compensation of", np.compress(model.body_gravcomp != 0, names.bodies)),
        "fluid drag" if model.opt.density > 0 or model.opt.viscosity > 0 else "",
        _listed("the flags that disable", disabled),
        "disabled actuator groups" if model.opt.disableactuator else "",
    ]
    return [phrase for phrase in found if phrase]


def _listed(phrase: str, names: Iterable[str]) -> str:
    names = [repr(str(name)) for name in names]
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"{phrase} {', '.join(names[:_NAMES_SHOWN])}{more}" if names else ""


def _of_contacts(model: Any, names: Names, shapes: list[int]) -> list[str]:
    mujoco = import_mujoco()
    filtered = (model.geom_contype | model.geom_conaffinity) != 0
    colliding = filtered.copy()
    colliding[model.pair_geom1] = colliding[model.pair_geom2] = True
    kept = np.isin(np.arange(model.ngeom), shapes)
    geoms = {}
    for kind in np.unique(model.geom_type[colliding & ~kept]):
        word = mujoco.mjtGeom(kind).name.removeprefix("mjGEOM_").lower()
        moving = "moving " if word in ("plane", "hfield") else ""
        geoms[f"collisions of {moving}{word} geom"] = colliding & ~kept & (model.geom_type == kind)
    geoms["torsional and rolling friction of geom"] = filtered & kept & (model.geom_condim > 3)
    geoms["adhesion or surface velocity of geom"] = (
        colliding & kept & _any_set(model, model.ngeom, "geom_adhesion", "geom_surfacevel")
    )
    along, across = model.pair_friction[:, :2].T
    pairs = {
        "torsional and rolling friction of pair": model.pair_dim > 3,
        "anisotropic friction of pair": (model.pair_dim > 1) & (along != across),
        "adhesion of pair": _any_set(model, model.npair, "pair_adhesion"),
    }
    ends = zip(model.pair_geom1, model.pair_geom2, strict=True)
    pair_names = [
        model.pair(k).name or f"{names.geoms[one]}-{names.geoms[other]}"
        for k, (one, other) in enumerate(ends)
    ]
    overridden = model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_OVERRIDE)
    return [
        *(_listed(phrase, np.compress(mask, names.geoms)) for phrase, mask in geoms.items()),
        *(_listed(phrase, np.compress(mask, pair_names)) for phrase, mask in pairs.items()),
        "the override of contact parameters" if overridden else "",
    ]


def _any_set(model: Any, rows: int, *fields: str) -> np.ndarray:
    """The rows that are not zero in one of these fields, of those that this MuJoCo has."""
    found = np.zeros(rows, bool)
    for field in fields:
        if hasattr(model, field):
            found[np.nonzero(getattr(model, field))[0]] = True
    return found


def _acting_tendons(model: Any) -> int:
    acting = _any_set(model, model.ntendon, *(f"tendon_{term}" for term in _TENDON_TERMS))
    driven = model.actuator_trntype == int(import_mujoco().mjtTrn.mjTRN_TENDON)
    acting[model.actuator_trnid[driven, 0]] = True
    return int(acting.sum())


def _counted(model: Any) -> list[str]:
    counts = {
        "equality constraints": model.neq,
        "tendons": _acting_tendons(model),
        "sensors": model.nsensor,
        "flexes": model.nflex,
        "plugins": model.nplugin,
    }
    return [f"{kind} ({count})" for kind, count in counts.items() if count]


def _of_joints(model: Any, names: Names) -> list[str]:
    types = import_mujoco().mjtJoint
    free, ball = (model.jnt_type == int(kind) for kind in (types.mjJNT_FREE, types.mjJNT_BALL))
    dofs = (model.dof_damping, model.dof_armature, model.dof_frictionloss)
    passive = np.array([*(terms[model.jnt_dofadr] for terms in dofs), model.jnt_stiffness])
    nonlinear = np.zeros(model.njnt, bool)
    for field, rows in (
        ("jnt_stiffnesspoly", np.arange(model.njnt)),
        ("dof_dampingpoly", model.jnt_dofadr),
    ):
        if hasattr(model, field):
            nonlinear |= getattr(model, field)[rows].any(axis=1)
    masks = {
        "the range of ball joint": ball & (model.jnt_limited != 0),
        "damping, armature, friction or stiffness of free joint": free & passive.any(axis=0),
        "negative damping or stiffness of joint": (passive < 0).any(axis=0),
        "nonlinear damping or stiffness of joint": nonlinear,
    }
    return [_listed(phrase, np.compress(mask, names.joints)) for phrase, mask in masks.items()]


def _of_actuators(model: Any, names: Names) -> list[str]:
    count = len(names.actuators)
    simulated = np.array([simulated_actuator(model, index) for index in range(count)], bool)
    joints = model.actuator_trnid[:, 0]
    inexact = np.zeros(count, bool)
    for index in np.flatnonzero(simulated):
        # A joint's servos share one symmetric cap, and its other actuators one each.
        joint = joints[index]
        sharing = simulated & (joints == joint)
        is_servo = model.actuator_biastype[index] != 0
        if model.actuator_forcelimited[index] and is_servo:
            servos = np.sum(sharing & (model.actuator_biastype != 0))
            inexact[index] = servos > 1 or model.actuator_forcerange[index].sum() != 0
        if model.jnt_actfrclimited[joint]:
            inexact[index] |= sharing.sum() > 1 or (is_servo and model.jnt_actfrcrange[joint].sum())
    extras = _any_set(model, count, "actuator_delay", "actuator_damping", "actuator_armature")
    masks = {
        "actuator": ~simulated,
        "the uneven or shared force range of actuator": inexact,
        "the delay, damping or armature of actuator": extras,
    }
    return [_listed(phrase, np.compress(mask, names.actuators)) for phrase, mask in masks.items()]
