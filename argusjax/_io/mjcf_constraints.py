"""A compiled MuJoCo model's equalities, as tendons and joints."""

from typing import Any

from numpy.polynomial import Polynomial

from argusjax._io.mjcf_support import Omissions
from argusjax._io.mjcf_tendons import read_length
from argusjax._io.mjcf_welds import read_weld
from argusjax._io.mujoco_model import Names, kind_of
from argusjax._scene.declarations import JointDeclaration, TendonDeclaration


def read_equality(
    model: Any, data: Any, names: Names, index: int, omitted: Omissions
) -> TendonDeclaration | JointDeclaration | None:
    """Read an equality constraint, or return `None` if it does nothing or is not simulated."""
    kind, active = kind_of("Eq", model.eq_type[index]), bool(model.eq_active0[index])
    if kind in ("connect", "weld"):
        return read_weld(model, data, names, index, kind == "weld", active)
    if not active or kind.startswith("flex"):  # A flex is refused as a whole.
        return None
    if kind == "joint":
        return _coupled_joints(model, names, index)
    if kind == "tendon" and (model.eq_obj2id[index] < 0 or not model.eq_data[index, 2:5].any()):
        return _coupled_tendons(model, data, names, index, omitted)
    phrase = "the nonlinear tendon equality" if kind == "tendon" else f"the {kind} equality"
    omitted.add("equality", phrase, [names.equalities[index]])
    return None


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


def _coupled_tendons(
    model: Any, data: Any, names: Names, index: int, omitted: Omissions
) -> TendonDeclaration | None:
    offset, factor = model.eq_data[index, :2].tolist()
    terms: dict[str, tuple[float, ...]] = {}
    measures = []
    for tendon, weight in ((model.eq_obj1id[index], 1.0), (model.eq_obj2id[index], -factor)):
        if tendon < 0:
            continue
        if (length := read_length(model, data, names, tendon, omitted)) is None:
            return None
        offset += weight * float(model.tendon_length0[tendon])
        measures += [each._replace(weight=weight * each.weight) for each in length.measures]
        for joint, (_, slope) in length.terms.items():
            terms[joint] = 0.0, terms.get(joint, (0, 0))[1] + weight * slope
    return TendonDeclaration(terms=terms, measures=tuple(measures), limits=(offset, offset))
