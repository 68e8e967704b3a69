"""What a compiled MuJoCo model has that argusjax does not simulate."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from argusjax._data.model import Actuator
from argusjax._data.state import UNLIMITED
from argusjax._io.mjcf_constraints import acting_tendons
from argusjax._io.mjcf_geoms import colliding_geoms
from argusjax._io.mujoco_model import (
    Names,
    contacts_enabled,
    import_mujoco,
    is_disabled,
)
from argusjax._scene.declarations import Declarations

_NAMES_SHOWN = 4
# These flags switch off something that argusjax simulates regardless.
_DISABLE_FLAGS = ("CONSTRAINT", "FRICTIONLOSS", "LIMIT", "SPRING", "DAMPER", "PASSIVE", "ACTUATION")


def unsimulated(
    model: Any, names: Names, shapes: list[int], actuators: list[Actuator], read: Declarations
) -> list[str]:
    """Return a phrase for each unsupported feature. `shapes` has the geoms that were kept."""
    disabled = [flag.lower() for flag in _DISABLE_FLAGS if is_disabled(model, flag)]
    found = [
        *(_of_contacts(model, names, shapes) if contacts_enabled(model) else ()),
        *_left_out(model, names, read),
        *_of_joints(model, names),
        *_of_actuators(model, names, actuators),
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
    colliding = colliding_geoms(model)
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
    """Find the rows that are nonzero in any of these fields that this MuJoCo version has."""
    found = np.zeros(rows, bool)
    for field in fields:
        if hasattr(model, field):
            found[np.nonzero(getattr(model, field))[0]] = True
    return found


def _left_out(model: Any, names: Names, read: Declarations) -> list[str]:
    made, sensors = read.joints | read.tendons, {sensor.name for sensor in read.sensors}
    tendons = [names.tendons[k] for k in acting_tendons(model)]
    terms = ("tendon_armature", "tendon_stiffnesspoly", "tendon_dampingpoly")
    rich = np.compress(_any_set(model, model.ntendon, *terms), names.tendons)
    counts = {"flexes": model.nflex, "plugins": model.nplugin}
    return [
        _listed("equality", (name for name in names.equalities if name not in made)),
        _listed("spatial tendon", (name for name in tendons if name not in read.tendons)),
        _listed("armature or nonlinear terms of tendon", rich),
        _listed("sensor", (name for name in names.sensors if name not in sensors)),
        *(f"{kind} ({count})" for kind, count in counts.items() if count),
    ]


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


def _of_actuators(model: Any, names: Names, actuators: list[Actuator]) -> list[str]:
    count, owners = len(actuators), [(each.joint, each.tendon) for each in actuators]
    simulated = np.array(list(map(any, owners)), bool)
    servos = np.array([each.is_servo for each in actuators], bool)
    inexact = np.zeros(count, bool)
    for index in np.flatnonzero(simulated):
        # The servos of a joint or tendon share one symmetric cap, and other actuators one each.
        sharing = np.array([owner == owners[index] for owner in owners])
        low, high = actuators[index].force_range
        if servos[index] and high < UNLIMITED:
            inexact[index] = np.sum(sharing & servos) > 1 or low != -high
        if actuators[index].joint and model.jnt_actfrclimited[model.actuator_trnid[index, 0]]:
            inexact[index] |= sharing.sum() > 1
    extras = _any_set(model, count, "actuator_delay", "actuator_damping", "actuator_armature")
    masks = {
        "actuator": ~simulated,
        "the uneven or shared force range of actuator": inexact,
        "the delay, damping or armature of actuator": extras,
    }
    return [_listed(phrase, np.compress(mask, names.actuators)) for phrase, mask in masks.items()]
