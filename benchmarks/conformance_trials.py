"""The two trials of the conformance benchmark: free motion, and rest on the floor."""

import copy
import math
from collections import defaultdict
from typing import Any

import mujoco
import numpy as np

import argusjax as aj

FREE_BOUND, REST_BOUND = 0.01, 0.01  # The first is a share of the motion, and the second is in m.
FINER = 32  # A miss is tried again with this many times the substeps.
_SECONDS, _PHASES, _SHARE_OF_RANGE = 0.25, 5, 0.2
_FINE_STEP, _HARD_STEP = 2e-5, 2e-4
# However fine the step, a limit with a damping ratio of 2 would still bounce by a twentieth.
_DAMPING_RATIO = 20
_SETTLING, _RESTING = 6.0, 1.0
_LEAST_MOTION, _LEAST_READING = 1e-3, 1e-2
# These sensors read the mean over a tick here, so MuJoCo's are averaged likewise.
_MEANS = ("accelerometer", "force", "torque", "touch", "framelinacc", "frameangacc", "limitfrc")

Trace = tuple[np.ndarray, dict[str, np.ndarray]]


def free_motion(spec: mujoco.MjSpec, seed: int) -> dict[str, Any]:
    """Return the errors over a quarter of a second without contacts, as shares."""
    model = _keyed(spec)
    _disable(model, "CONTACT")
    _start_within_limits(model)
    ticks = max(1, round(_SECONDS / _PHASES / model.opt.timestep))
    controls = _controls(model, seed)
    scene = aj.load_mjcf(model)
    sim = aj.Simulation(scene)
    ours, fine = _our_trace(sim, model, controls, ticks), math.ceil(model.opt.timestep / _FINE_STEP)
    reference = _their_trace(_hardened(model, fine), controls, ticks, fine)
    result = _errors(ours, reference)
    as_filed = _their_trace(model, controls, ticks, 1)
    result["to_file"], result["file_error"] = (
        _errors(*pair)["joints"] for pair in ((ours, as_filed), (as_filed, reference))
    )
    if max(result["joints"], result["sensors"] or 0) > FREE_BOUND:
        finer = aj.Simulation(aj.load_mjcf(model, substeps=FINER * sim.model.substeps))
        result["finer"] = _errors(_our_trace(finer, model, controls, ticks), reference)
    return result


def rest(spec: mujoco.MjSpec) -> dict[str, Any] | None:
    """Return how far the bodies part from MuJoCo's rest, or `None` if nothing rests on anything."""
    model = _keyed(_with_floor(spec))
    _start_within_limits(model)
    model.key_ctrl[-1] = _held_controls(model)
    if (result := _rest(model, model)) and result["distance"] > REST_BOUND:
        hard = _hardened(model, math.ceil(model.opt.timestep / _HARD_STEP), contacts=True)
        result["hard"] = _rest(model, hard)
    return result


def _rest(model: Any, peer: Any) -> dict[str, Any] | None:
    """Let `peer` come to rest, and go on from there in both engines."""
    data = _started(peer)
    mujoco.mj_step(peer, data, round(_SETTLING / peer.opt.timestep))
    fixed = peer.body_weldid[peer.geom_bodyid[data.contact.geom]] == 0
    if not fixed.any():
        return None
    model = copy.copy(model)
    model.key_qpos[-1], model.key_qvel[-1], model.key_act[-1] = data.qpos, data.qvel, data.act
    sim = aj.Simulation(aj.load_mjcf(model))
    sim.reset(keyframe=sim.keyframes[-1])
    ticks, start = round(_RESTING / sim.dt), data.xpos.copy()
    sim.step(ticks)
    mujoco.mj_step(peer, data, round(ticks * sim.dt / peer.opt.timestep))
    mujoco.mj_kinematics(peer, data)
    ours = np.asarray(sim.entities().position[0])[1 - model.nbody :]
    distances = np.linalg.norm(ours - data.xpos[1:], axis=1)
    return {
        "distance": math.inf if sim.diverged.any() else float(distances.max()),
        "body": sim.entities().names[1 - model.nbody :][distances.argmax()],
        "drift": float(np.linalg.norm(data.xpos - start, axis=1).max()),
    }


def _keyed(spec: mujoco.MjSpec) -> Any:
    """Compile the model with a last keyframe, from which the trials start."""
    spec = spec.copy()
    spec.add_key(name="conformance")
    model = spec.compile()
    for field in (model.key_qpos, model.key_ctrl, model.key_mpos, model.key_mquat):
        field[-1] = field[0]
    return model


def _with_floor(spec: mujoco.MjSpec) -> mujoco.MjSpec:
    """Put a floor under a free robot whose file has nothing to stand on."""
    model = spec.compile()
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    is_free = (model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)).any()
    if not is_free or not solid.any() or (model.body_weldid[model.geom_bodyid[solid]] == 0).any():
        return spec
    data, spec = mujoco.MjData(model), spec.copy()
    mujoco.mj_kinematics(model, data)
    height = (data.geom_xpos[:, 2] - model.geom_rbound)[solid].min()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), pos=(0, 0, height))
    return spec


def _disable(model: Any, *flags: str) -> None:
    for flag in flags:
        model.opt.disableflags |= int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag}"))


def _started(model: Any) -> Any:
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, model.nkey - 1)
    return data


def _hardened(model: Any, substeps: int, contacts: bool = False) -> Any:
    """Return a copy with a finer step, in which all that is hard in argusjax is nearly so."""
    model = copy.copy(model)
    model.opt.timestep /= substeps
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    model.opt.solver, model.opt.iterations = mujoco.mjtSolver.mjSOL_NEWTON, 100
    ties = [int(mujoco.mjtEq.mjEQ_CONNECT), int(mujoco.mjtEq.mjEQ_WELD)]
    parts = {"jnt_sol{}": ..., "dof_sol{}": ..., "tendon_sol{}_lim": ..., "tendon_sol{}_fri": ...}
    parts |= {"eq_sol{}": ~np.isin(model.eq_type, ties)}
    parts |= {"geom_sol{}": ..., "pair_sol{}": ...} if contacts else {}
    for name, rows in parts.items():
        getattr(model, name.format("ref"))[rows] = 2 * model.opt.timestep, _DAMPING_RATIO
        getattr(model, name.format("imp"))[rows, :2] = 0.999 if contacts else 0.9999
    return model


def _start_within_limits(model: Any) -> None:
    """Let the limits and the equalities alone correct the starting pose."""
    still = _hardened(model, 1)
    _disable(still, "CONTACT", "GRAVITY", "ACTUATION", "SPRING", "DAMPER", "FRICTIONLOSS")
    still.jnt_solref[:, 1] = still.tendon_solref_lim[:, 1] = still.eq_solref[:, 1] = 1
    still.jnt_margin[:] += 1e-4
    data = _started(still)
    for _ in range(300):
        data.qvel = 0
        mujoco.mj_step(still, data)
    model.key_qpos[-1] = data.qpos


def _held_controls(model: Any) -> np.ndarray:
    """Return controls that keep each position servo where it starts, and are otherwise zero."""
    data = _started(model)
    mujoco.mj_forward(model, data)
    gain, bias = model.actuator_gainprm[:, 0], model.actuator_biasprm
    held = -(bias[:, 0] + bias[:, 1] * data.actuator_length) / np.where(gain, gain, 1)
    return np.clip(held, *np.where(model.actuator_ctrllimited, model.actuator_ctrlrange.T, held))


def _controls(model: Any, seed: int) -> np.ndarray:
    limited = model.actuator_ctrllimited
    reach = np.where(limited, np.ptp(model.actuator_ctrlrange, axis=1) / 2, 1) * _SHARE_OF_RANGE
    draws = np.random.default_rng(seed).uniform(-1, 1, (_PHASES, model.nu))
    return _held_controls(model) + reach * draws


def _kinds(model: Any) -> list[str]:
    return [mujoco.mjtSensor(kind).name[7:].lower() for kind in model.sensor_type]


def _their_trace(model: Any, controls: np.ndarray, ticks: int, substeps: int) -> Trace:
    data, positions, readings = _started(model), [], defaultdict(list)
    positions.append(data.qpos.copy())
    for data.ctrl in controls:
        for _ in range(ticks - 1):
            mujoco.mj_step(model, data, substeps)
        mean = np.zeros(model.nsensordata)
        for _ in range(substeps):
            mujoco.mj_step(model, data)
            mean += data.sensordata / substeps
        mujoco.mj_forward(model, data)
        positions.append(data.qpos.copy())
        for kind, start, size in zip(
            _kinds(model), model.sensor_adr, model.sensor_dim, strict=True
        ):
            source = mean if kind.endswith(_MEANS) else data.sensordata
            readings[kind].extend(source[start : start + size])
    return np.array(positions), {kind: np.array(values) for kind, values in readings.items()}


def _our_trace(sim: aj.Simulation, model: Any, controls: np.ndarray, ticks: int) -> Trace:
    sim.reset(keyframe=sim.keyframes[-1])
    positions, readings = [model.key_qpos[-1].copy()], defaultdict(list)
    for row in controls:
        sim.set_controls(row)
        sim.step(ticks)
        positions.append(_coordinates(sim, model))
        for kind, name in zip(_kinds(model), sim.sensors, strict=True):
            readings[kind].extend(np.asarray(sim.sensor(name))[0])
    return np.array(positions), {kind: np.array(values) for kind, values in readings.items()}


def _coordinates(sim: aj.Simulation, model: Any) -> np.ndarray:
    """Return MuJoCo's `qpos`. The scene has the file's joints first, apart from the free ones."""
    state, values, joint, ball = sim.state, [], 0, 0
    position, first = np.asarray(state.joints.position)[0], len(sim.entities().names) - model.nbody
    for kind, body in zip(map(mujoco.mjtJoint, model.jnt_type), model.jnt_bodyid, strict=True):
        if kind == mujoco.mjtJoint.mjJNT_FREE:
            for field in (state.bodies.position, state.bodies.orientation):
                values.extend(np.asarray(field)[0, first + body])
            continue
        if kind == mujoco.mjtJoint.mjJNT_BALL:
            back = aj.quat.inverse(state.mounts.orientation[0, joint])
            values.extend(np.asarray(aj.quat.multiply(back, state.balls.orientation[0, ball])))
            ball += 1
        else:
            values.append(position[joint])
        joint += 1
    return np.array(values)


def _errors(trace: Trace, reference: Trace) -> dict[str, Any]:
    """Compare joints by their largest error, and each kind of sensor by its root mean square."""

    def size(values: np.ndarray) -> float:
        return float(np.sqrt(np.mean(values**2)))

    motion = max(np.abs(reference[0] - reference[0][0]).max(), _LEAST_MOTION)
    sensors = {
        kind: size(trace[1][kind] - values) / max(size(values), _LEAST_READING)
        for kind, values in reference[1].items()
    }
    return {
        "joints": float(np.abs(trace[0] - reference[0]).max() / motion),
        "sensors": max(sensors.values(), default=None),
        "worst_sensor": max(sensors, key=sensors.__getitem__, default=None),
    }
