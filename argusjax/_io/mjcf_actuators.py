"""A compiled MuJoCo model's actuators, and the ranges of its joints' actuator forces."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from argusjax._data.actuators import Actuator, MuscleCurve
from argusjax._data.forces import JointCap
from argusjax._data.state import UNLIMITED
from argusjax._data.tendons import Frame, Measure
from argusjax._io.mjcf_frames import ancestors, body_frame, frame_of, joint_frames, offset
from argusjax._io.mjcf_support import Omissions
from argusjax._io.mujoco_model import Names, has_axis, is_disabled, kind_of, numbers
from argusjax._math.interpolation import sample_weights
from argusjax._scene.declarations import TendonDeclaration, unused_name

_WHOLE = -UNLIMITED, UNLIMITED
_LEAST = 1e-15  # MuJoCo raises its divisors to this.
_DYNAMICS: dict[str, Any] = {kind: kind for kind in ("none", "integrator", "filter", "muscle")}
_DYNAMICS["filterexact"] = "filter"
Tendons = dict[str, TendonDeclaration]


def read_actuators(
    model: Any, names: Names, tendons: Tendons, omitted: Omissions
) -> tuple[list[Actuator], tuple[JointCap, ...]]:
    """Return an actuator for each control. Transmissions that need a tendon are added to those."""
    actuators = []
    for index, name in enumerate(names.actuators):
        actuator = _actuator(model, names, index, tendons)
        if actuator is None and not _is_off(model, index):
            if model.actuator_plugin[index] >= 0:
                omitted.add("plugin", "the plugin of actuator", [name])
            else:
                omitted.add("actuator", "the dynamics, gain or transmission of actuator", [name])
        if actuator is None:
            actuators += [Actuator(name, None)] * model.actuator_ctrlnum[index]
        else:
            actuators += _by_control(model, index, actuator)
    actuators = [_within_tendon_range(each, actuators, tendons) for each in actuators]

    caps = list(_caps(model, names, actuators, tendons))
    ranges = {cap.joint: cap for cap in caps}
    stepped = {
        joint
        for joint in {each.joint for each in actuators if each.joint}
        if not _fits_a_motor([each for each in actuators if each.joint == joint], ranges.get(joint))
    }
    return (
        [each._replace(stepped=each.joint in stepped) for each in actuators],
        tuple(cap._replace(stepped=cap.stepped or cap.joint in stepped) for cap in caps),
    )


def _is_off(model: Any, index: int) -> bool:
    group = int(model.actuator_group[index])
    in_disabled_group = 0 <= group <= 30 and model.opt.disableactuator >> group & 1
    return bool(in_disabled_group) or is_disabled(model, "ACTUATION")


def _actuator(model: Any, names: Names, index: int, tendons: Tendons) -> Actuator | None:
    dynamics, gain_kind, bias_kind = (
        kind_of(part, getattr(model, f"actuator_{part.lower()}type")[index])
        for part in ("Dyn", "Gain", "Bias")
    )
    if not (
        model.actuator_outnum[index] == 1
        and (model.actuator_ctrlnum[index] == 1 or (gain_kind, dynamics) == ("pid", "none"))
        and model.actuator_actnum[index] == (dynamics != "none")
        and model.actuator_plugin[index] < 0
        and dynamics in _DYNAMICS
        and gain_kind in ("fixed", "affine", "muscle", "pid")
        and bias_kind in ("none", "affine", "muscle")
        and (line := _transmission(model, names, index, tendons))
    ):
        return None
    gear = line.gear
    if _is_off(model, index):
        return line

    # These factors give the force, the stiffness and the damping at the joint or the tendon.
    measured = (
        line.joint or line.tendon in names.tendons or _has_length(tendons.get(line.tendon or ""))
    )
    scale = np.array([gear, -(gear**2) * bool(measured), -(gear**2) * (line.body is None)])
    gains, biases = model.actuator_gainprm[index], model.actuator_biasprm[index]
    terms = (gain_kind in ("fixed", "affine"), *[gain_kind == "affine"] * 2)
    gain, stiffness_gain, damping_gain = numbers(scale * gains[:3] * terms + 0)
    bias, stiffness, damping = numbers(scale * biases[:3] * (bias_kind == "affine") + 0)
    is_setpoint = stiffness and (
        gain_kind == "pid" or gain_kind == "fixed" and gains[0] == -biases[1]
    )
    limited, bounded = model.actuator_forcelimited[index], model.actuator_actlimited[index]
    rise, decay, smoothing = numbers(model.actuator_dynprm[index, :3])
    return line._replace(
        gain=gain,
        bias=bias,
        stiffness=stiffness,
        damping=damping,
        stiffness_gain=stiffness_gain,
        damping_gain=damping_gain,
        force_range=_geared(model.actuator_forcerange[index], gear) if limited else _WHOLE,
        dynamics=_DYNAMICS[dynamics],
        times=(max(rise, 1e-9), max(decay, 1e-9), smoothing) if dynamics != "none" else line.times,
        activation_range=numbers(model.actuator_actrange[index]) if bounded else _WHOLE,
        early=bool(model.actuator_actearly[index]),
        active=_muscle(model, index, gains, gear) if gain_kind == "muscle" else MuscleCurve(),
        passive=(
            _muscle(model, index, biases, gear, biases[7])
            if bias_kind == "muscle"
            else MuscleCurve()
        ),
        period=line.period if is_setpoint and dynamics in ("none", "integrator") else 0.0,
        delays=_delays(model, index),
    )


def _by_control(model: Any, index: int, actuator: Actuator) -> list[Actuator]:
    """Return an entry for each control. A PID servo may have a position, a speed and a force."""
    entries = [actuator]
    if kind_of("Gain", model.actuator_gaintype[index]) == "pid":
        _, by_position, by_speed = model.actuator_biasprm[index, :3]
        gains = np.array([-by_position, -by_speed, 1]) * actuator.gear * (not _is_off(model, index))
        inputs = model.actuator_ctrlspec[index] >> np.arange(3) & 1
        first, *others = numbers(gains[inputs == 1])
        line = {k: getattr(actuator, k) for k in ("name", "joint", "tendon", "body", "delays")}
        entries = [actuator._replace(gain=first, period=actuator.period * int(inputs[0]))]
        entries += [Actuator(**line, gain=gain, joins=k) for k, gain in enumerate(others, 1)]
    rows = model.actuator_ctrladr[index] + np.arange(len(entries))
    ranges = np.where(
        model.actuator_ctrllimited[rows, None], model.actuator_ctrlrange[rows], _WHOLE
    )
    return [a._replace(control_range=numbers(b)) for a, b in zip(entries, ranges, strict=True)]


def _has_length(transmission: TendonDeclaration | None) -> bool:
    measures = transmission.measures if transmission else ()
    return any(each.has_length for each in measures)


def _transmission(model: Any, names: Names, index: int, tendons: Tendons) -> Actuator | None:
    """Return an actuator that has its line and no force, or `None` if that is not simulated."""
    name, kind = names.actuators[index], kind_of("Trn", model.actuator_trntype[index])
    (owner, other), gear = (
        model.actuator_trnid[index],
        model.actuator_gear[model.actuator_outadr[index]],
    )
    line, turn = Actuator(name, None, gear=float(gear[0])), np.zeros(3)
    if kind == "body":
        return line._replace(body=names.bodies[owner], gear=1.0)
    if kind == "tendon":
        return (
            line._replace(tendon=names.tendons[owner]) if names.tendons[owner] in tendons else None
        )
    if kind in ("joint", "jointinparent") and has_axis(model, owner):
        return line._replace(joint=names.joints[owner])

    if kind in ("joint", "jointinparent") and (frames := joint_frames(model, names, owner)):
        own, rest = frames
        if kind_of("Joint", model.jnt_type[owner]) == "ball":
            turn = gear[:3]
            measures = [offset(own, rest, own if kind == "joint" else rest, [0, 0, 0, *turn])]
        else:
            parts = (
                (Frame(), [*gear[:3], 0, 0, 0]),
                (own if kind == "joint" else Frame(), [0, 0, 0, *gear[3:]]),
            )
            measures = [offset(own, Frame(), *part, has_length=False) for part in parts]
    elif kind == "site" and other < 0:
        site = frame_of(model, names, "site", owner)
        measures = [offset(site, Frame(), site, gear, has_length=False)]
    elif kind == "site":
        site, reference = (frame_of(model, names, "site", k) for k in (owner, other))
        above = [ancestors(model, model.site_bodyid[k]) for k in (owner, other)]
        base = body_frame(names, next(body for body in above[0] if body in above[1]))
        measures = [offset(site, reference, reference, gear, base=base)]
        turn = gear[3:] * (not gear[:3].any())
    elif kind == "slidercrank":
        ends = tuple(frame_of(model, names, "site", k) for k in (owner, other))
        measures = [Measure("crank", ends, (float(model.actuator_cranklength[index]),), line.gear)]
    else:
        return None
    tendon = unused_name(f"{name}_transmission", {*tendons, *names.tendons, *names.equalities})
    tendons[tendon] = TendonDeclaration(terms={}, measures=tuple(measures))
    return line._replace(tendon=tendon, gear=1.0, period=float(2 * np.pi * np.linalg.norm(turn)))


def _geared(force_range: Any, gear: float) -> tuple[float, float]:
    return numbers(np.clip(np.sort(np.clip(force_range, *_WHOLE) * gear), *_WHOLE))


def _muscle(model: Any, index: int, given: Any, gear: float, share: float = 1) -> MuscleCurve:
    """The muscle's range of lengths maps onto the first two of the `given` numbers."""
    first, last, force, scale, shortest, longest, speed, _, lengthening = given[:9]
    row = model.actuator_outadr[index]
    low, high = model.actuator_lengthrange[row]
    force = force if force >= 0 else scale / max(model.actuator_acc0[row], _LEAST)
    optimal = max((high - low) / max(last - first, _LEAST), _LEAST)
    curve = force * share * gear, first - low / optimal, gear / optimal
    return MuscleCurve(*numbers([*curve, shortest, longest, max(speed, _LEAST), lengthening]))


def _delays(model: Any, index: int) -> tuple[tuple[float, float], ...]:
    if not model.actuator_delay[index]:
        return ()
    (count, order), step = model.actuator_history[index], model.opt.timestep
    ages = np.arange(1.0, count + 1)
    weights = sample_weights(ages, model.actuator_delay[index] / step, order)
    return tuple(numbers(tap) for tap in zip(ages * step, weights, strict=True) if tap[1])


def _within_tendon_range(
    actuator: Actuator, actuators: list[Actuator], tendons: Tendons
) -> Actuator:
    """Give a tendon's range to its only actuator, so that the solver keeps it exactly."""
    name = actuator.tendon
    if name is None or actuator.joins or (shared := tendons[name].actuator_range) is None:
        return actuator
    if sum(each.tendon == name and not each.joins for each in actuators) > 1:
        return actuator
    tendons[name] = replace(tendons[name], actuator_range=None)
    allowed = np.clip(_geared(shared, actuator.gear), *actuator.force_range)
    return actuator._replace(force_range=numbers(allowed))


def _caps(
    model: Any, names: Names, actuators: list[Actuator], tendons: Tendons
) -> Iterator[JointCap]:
    """Yield each joint's range. It is stepped if more than the joint's actuators reach it."""
    driven = [tendons[each.tendon] for each in actuators if each.tendon]
    pulled = {
        frame.body for each in driven for measure in each.measures for frame in measure.frames
    }
    pulled_bodies = [body for body, name in enumerate(names.bodies) if name in pulled]
    above = {other for body in pulled_bodies for other in ancestors(model, body)}
    for joint in np.flatnonzero(model.jnt_actfrclimited).tolist():
        if has_axis(model, joint):
            name = names.joints[joint]
            compensates = bool(model.jnt_actgravcomp[joint] and model.body_gravcomp.any())
            reached = model.jnt_bodyid[joint] in above or any(name in each.terms for each in driven)
            limits = _geared(model.jnt_actfrcrange[joint], 1)
            forced = not limits[0] <= 0 <= limits[1]
            yield JointCap(name, limits, compensates, bool(compensates or reached or forced))


def _fits_a_motor(actuators: list[Actuator], cap: JointCap | None) -> bool:
    """Tell whether a joint's motor and direct force can stand for all of its actuators."""
    for each in actuators:
        slopes = np.outer(each.control_range, (each.stiffness_gain, each.damping_gain))
        opposes = (slopes + (each.stiffness, each.damping)).min() > -1e-12
        rich = each.dynamics != "none", each.delays, each.joins, each.active.peak, each.passive.peak
        if any(rich) or not opposes:
            return False
    if cap is not None and cap.stepped:
        return False
    servos = [each for each in actuators if each.is_servo]
    if not servos:
        return True
    if cap is not None and len(servos) < len(actuators):
        return False
    if len(servos) > 1 and any(each.force_range != _WHOLE for each in servos):
        return False
    low, high = np.clip(servos[0].force_range, *(cap.force_range if cap else _WHOLE))
    return bool(low == -high)
