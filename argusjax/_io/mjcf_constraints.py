"""A compiled MuJoCo model's fixed tendons and equalities, as tendons and joints."""

from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from argusjax._io.mjcf_welds import read_weld
from argusjax._io.mujoco_model import Names, import_mujoco, is_disabled, is_fixed_tendon
from argusjax._scene.declarations import JointDeclaration, TendonDeclaration

# Any of these attributes makes a tendon exert a force of its own.
_TENDON_TERMS = ["limited", "stiffness", "damping", "frictionloss", "armature"]
_TENDON_TERMS += ["stiffnesspoly", "dampingpoly"]


def acting_tendons(model: Any) -> list[int]:
    """Return the tendons that exert a force, either their own or an actuator's."""
    driven = model.actuator_trntype == int(import_mujoco().mjtTrn.mjTRN_TENDON)
    fields = [getattr(model, f"tendon_{term}", None) for term in _TENDON_TERMS]
    return [
        tendon
        for tendon in range(model.ntendon)
        if tendon in model.actuator_trnid[driven, 0]
        or any(field[tendon].any() for field in fields if field is not None)
    ]


def read_tendon(model: Any, names: Names, tendon: int) -> TendonDeclaration:
    terms: dict[str, tuple[float, ...]] = {}
    for wrap in model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon]):
        joint = names.joints[model.wrap_objid[wrap]]
        terms[joint] = 0.0, terms.get(joint, (0, 0))[1] + float(model.wrap_prm[wrap])
    low, high = model.tendon_range[tendon].tolist()
    shortest, longest = model.tendon_lengthspring[tendon].tolist()
    return TendonDeclaration(
        terms=terms,
        limits=(low, high) if model.tendon_limited[tendon] else None,
        stiffness=max(float(model.tendon_stiffness[tendon]), 0),
        slack=(shortest, longest),
        damping=max(float(model.tendon_damping[tendon]), 0),
        friction=max(float(model.tendon_frictionloss[tendon]), 0),
    )


def read_equality(
    model: Any, data: Any, names: Names, index: int
) -> TendonDeclaration | JointDeclaration | None:
    """Read an equality constraint, or return `None` if it is not simulated."""
    kind = import_mujoco().mjtEq(model.eq_type[index]).name
    active = bool(model.eq_active0[index]) and not is_disabled(model, "EQUALITY")
    if kind in ("mjEQ_CONNECT", "mjEQ_WELD"):
        return read_weld(model, data, names, index, kind == "mjEQ_WELD", active)
    if kind == "mjEQ_JOINT" and active:
        return _coupled_joints(model, names, index)
    return _coupled_tendons(model, names, index) if kind == "mjEQ_TENDON" and active else None


def _coupled_joints(model: Any, names: Names, index: int) -> TendonDeclaration:
    """Read a joint equality as a tendon. MuJoCo measures both joints from the file's pose."""
    follower, leader = model.eq_obj1id[index], model.eq_obj2id[index]
    start = float(model.qpos0[model.jnt_qposadr[follower]])
    if leader < 0:
        terms = {names.joints[follower]: (-start - float(model.eq_data[index, 0]), 1.0)}
        return TendonDeclaration(terms=dict(terms), limits=(0.0, 0.0))
    moved = Polynomial([-model.qpos0[model.jnt_qposadr[leader]], 1])
    polynomial: Any = (-Polynomial(model.eq_data[index, :5])(moved)).trim().coef.tolist()
    both = {names.joints[follower]: (-start, 1.0), names.joints[leader]: tuple(polynomial)}
    return TendonDeclaration(terms=both, limits=(0.0, 0.0))


def _coupled_tendons(model: Any, names: Names, index: int) -> TendonDeclaration | None:
    offset, factor, *curved = model.eq_data[index, :5].tolist()
    ends = [(model.eq_obj1id[index], 1.0), (model.eq_obj2id[index], -factor)]
    ends = [(tendon, weight) for tendon, weight in ends if tendon >= 0]
    if (any(curved) and len(ends) > 1) or not all(is_fixed_tendon(model, k) for k, _ in ends):
        return None
    terms: dict[str, tuple[float, ...]] = {}
    for tendon, weight in ends:
        offset += weight * float(model.tendon_length0[tendon])
        for joint, (_, slope) in read_tendon(model, names, tendon).terms.items():
            terms[joint] = 0.0, terms.get(joint, (0, 0))[1] + weight * slope
    return TendonDeclaration(terms=terms, limits=(offset, offset))
