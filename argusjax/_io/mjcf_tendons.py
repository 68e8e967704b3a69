"""A compiled MuJoCo model's tendons, and the terms of its joints that only a tendon can give."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from argusjax._data.state import UNLIMITED
from argusjax._data.tendons import Frame, Measure
from argusjax._io.mjcf_frames import frame_of, joint_frames, offset
from argusjax._io.mjcf_support import Omissions
from argusjax._io.mujoco_model import Names, has_axis, kind_of, numbers
from argusjax._scene.declarations import TendonDeclaration

# Any of these attributes makes a tendon exert a force of its own.
_TERMS = "limited stiffness stiffnesspoly damping dampingpoly frictionloss armature"


def needed_tendons(model: Any) -> list[int]:
    """Return the tendons that exert a force, or that an actuator or a sensor is on."""
    driven = [kind_of("Trn", kind) == "tendon" for kind in model.actuator_trntype]
    sensed = [kind_of("Obj", kind) == "tendon" for kind in model.sensor_objtype]
    used = {
        *np.compress(driven, model.actuator_trnid[:, 0]),
        *np.compress(sensed, model.sensor_objid),
    }
    return [k for k in range(model.ntendon) if k in used or _acts(model, k)]


def _acts(model: Any, tendon: int) -> bool:
    return any(getattr(model, f"tendon_{term}")[tendon].any() for term in _TERMS.split())


def read_length(
    model: Any, data: Any, names: Names, tendon: int, omitted: Omissions
) -> TendonDeclaration | None:
    """Read what a tendon's length is made of, or return `None` if it is not simulated."""
    wraps = model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
    kinds, name = [kind_of("Wrap", kind) for kind in model.wrap_type[wraps]], names.tendons[tendon]
    if set(kinds) == {"joint"}:
        terms: dict[str, tuple[float, ...]] = {}
        for joint, factor in zip(model.wrap_objid[wraps], model.wrap_prm[wraps], strict=True):
            terms[names.joints[joint]] = (
                0.0,
                terms.get(names.joints[joint], (0, 0))[1] + float(factor),
            )
        return TendonDeclaration(terms=terms)

    measures, weight, is_geom = [], 1.0, [kind in ("sphere", "cylinder") for kind in kinds]
    chained = any(one and other for one, other in zip(is_geom, is_geom[1:], strict=False))
    if chained or not set(kinds) <= {"site", "pulley", "sphere", "cylinder"}:
        omitted.add("tendon", "the spool or the chain of idlers of tendon", [name])
        return None
    if hasattr(model, "wrap_capstan") and model.wrap_capstan[wraps].any():
        omitted.add("capstan", "the capstan friction of tendon", [name])
    for place, wrap in enumerate(wraps[:-1]):
        if kinds[place] == "pulley":
            weight = 1 / float(model.wrap_prm[wrap])
        elif is_geom[place]:
            measures.append(_wrap(model, data, names, wrap)._replace(weight=weight))
        elif kinds[place + 1] == "site":
            ends = (frame_of(model, names, "site", k) for k in model.wrap_objid[wrap : wrap + 2])
            measures.append(Measure("straight", tuple(ends), weight=weight))
    return TendonDeclaration(terms={}, measures=tuple(measures))


def _wrap(model: Any, data: Any, names: Names, wrap: int) -> Measure:
    (start, geom, end), side = model.wrap_objid[wrap - 1 : wrap + 2], round(model.wrap_prm[wrap])
    obstacle, radius = frame_of(model, names, "geom", geom), model.geom_size[geom, 0]
    ends = (frame_of(model, names, "site", site) for site in (start, end))
    frames = (*ends, obstacle, frame_of(model, names, "site", side) if side >= 0 else obstacle)
    inside = side >= 0 and np.linalg.norm(data.site_xpos[side] - data.geom_xpos[geom]) < radius
    is_cylinder = kind_of("Wrap", model.wrap_type[wrap]) == "cylinder"
    return Measure(
        "through" if inside else "around", frames, numbers([radius, is_cylinder, side >= 0])
    )


def read_tendon(
    model: Any, data: Any, names: Names, tendon: int, omitted: Omissions
) -> TendonDeclaration | None:
    if (length := read_length(model, data, names, tendon, omitted)) is None:
        return None
    armature = float(model.tendon_armature[tendon])
    if armature and length.measures:
        omitted.add("tendon_armature", "the armature of spatial tendon", [names.tendons[tendon]])
    low, high = numbers(model.tendon_range[tendon])
    margin = min(float(model.tendon_margin[tendon]), (high - low) / 2)
    capped = model.tendon_actfrclimited[tendon]
    return replace(
        length,
        limits=(low + margin, high - margin) if model.tendon_limited[tendon] else None,
        stiffness=float(model.tendon_stiffness[tendon]),
        stiffening=_powers(model.tendon_stiffnesspoly[tendon]),
        slack=numbers(model.tendon_lengthspring[tendon]),
        spring_yield=spring_yield(model, "tendon", tendon),
        damping=float(model.tendon_damping[tendon]),
        thickening=_powers(model.tendon_dampingpoly[tendon]),
        friction=max(float(model.tendon_frictionloss[tendon]), 0),
        armature=0.0 if length.measures else max(armature, 0),
        actuator_range=numbers(model.tendon_actfrcrange[tendon]) if capped else None,
    )


def spring_yield(model: Any, part: str, index: int) -> float:
    """Return the yield threshold of a `"jnt"` or a `"tendon"`, or zero."""
    return float(getattr(model, f"{part}_springyield")[index])


def joint_stiffness(model: Any, joint: int) -> float:
    """Return the part of a joint's stiffness that the scene's joint has."""
    yields = has_axis(model, joint) and spring_yield(model, "jnt", joint)
    return 0.0 if yields else max(float(model.jnt_stiffness[joint]), 0)


def joint_tendons(
    model: Any, names: Names, joint: int, omitted: Omissions
) -> Iterator[tuple[str, TendonDeclaration]]:
    """Yield a tendon, and a word for its name, for each term that the scene's joint lacks."""
    name, kind = names.joints[joint], kind_of("Joint", model.jnt_type[joint])
    stiffening = _powers(model.jnt_stiffnesspoly[joint])
    stiffness = float(model.jnt_stiffness[joint])
    stiffness -= 0 if kind == "free" else joint_stiffness(model, joint)
    dofs = [_dof_terms(model, k, kind) for k in np.flatnonzero(model.dof_jntid == joint).tolist()]
    if has_axis(model, joint):
        if stiffness or stiffening or any(dofs[0].values()):
            slack = (float(model.qpos_spring[model.jnt_qposadr[joint]]),) * 2
            spring: dict[str, Any] = {"stiffness": stiffness, "stiffening": stiffening}
            spring |= {"slack": slack, "spring_yield": spring_yield(model, "jnt", joint)}
            yield "passive", TendonDeclaration(terms={name: (0.0, 1.0)}, **spring | dofs[0])
        return

    if spring_yield(model, "jnt", joint) and (model.jnt_stiffness[joint] or stiffening):
        omitted.add("springyield", "the spring yield of ball joint", [name])
    limited = kind == "ball" and model.jnt_limited[joint]
    if not (limited or stiffness or stiffening or any(any(each.values()) for each in dofs)):
        return
    if (frames := joint_frames(model, names, joint)) is None:
        remark = "which follows a hinge on the same body"
        omitted.add("ball", "the range or the nonlinear terms of ball joint", [name], remark)
        return
    own, rest = frames
    if limited:
        most = max(float(model.jnt_range[joint].max() - model.jnt_margin[joint]), 0)
        yield "range", _along(Measure("angle", frames), limits=(-UNLIMITED, most))
    if stiffening:
        yield "turn", _along(Measure("angle", frames), stiffening=stiffening)
    if stiffening and kind == "free":
        yield "shift", _along(Measure("straight", frames), stiffening=stiffening)
    # As in MuJoCo, translations are along the world's axes, and rotations about the body's.
    level = Frame(None, rest.position)
    for axis, terms in zip(range(6 - len(dofs), 6), dofs, strict=True):
        if stiffness or any(terms.values()):
            reference, axes = (level, level) if axis < 3 else (rest, own)
            measure = offset(own, reference, axes, np.eye(6)[axis])
            yield f"axis{axis}", _along(measure, stiffness=stiffness, **terms)


def _dof_terms(model: Any, dof: int, kind: str) -> dict[str, Any]:
    damping, thickening = float(model.dof_damping[dof]), _powers(model.dof_dampingpoly[dof])
    if kind != "free":
        return {"damping": min(damping, 0), "thickening": thickening}
    friction, armature = numbers([model.dof_frictionloss[dof], model.dof_armature[dof]])
    terms = {"friction": max(friction, 0), "armature": max(armature, 0)}
    return {"damping": damping, "thickening": thickening, **terms}


def _along(measure: Measure, **terms: Any) -> TendonDeclaration:
    return TendonDeclaration(terms={}, measures=(measure,), **terms)


def _powers(coefficients: Any) -> tuple[float, ...]:
    return numbers(np.trim_zeros(coefficients, "b"))
