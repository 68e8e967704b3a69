"""MuJoCo's C engine through `mujoco.rollout`."""

import mujoco
import numpy as np
from mujoco.rollout import Rollout as Pool

from benchmarks.engines import Rollout, _mjmodel, _softness
from benchmarks.models import Array, Model
from benchmarks.settings import Setting

# `mujoco.rollout` stores the full state after every step. Worlds go through it in blocks of about
# this many steps, so that the buffers stay in cache and do not count towards its memory.
BLOCK_STEPS = 4096
# The loosest that leave the error as it is with a converged solver.
TOLERANCES = {"ant": 1.0, "humanoid": 0.01}


def configure_chain(model: Model, setting: Setting) -> mujoco.MjModel:
    ratio = max(1.0, 0.7 * setting.substeps**0.5) if setting.variant == "rk4" else None
    m = _mjmodel.load(model, setting.substeps, ratio)
    _mjmodel.disable(m, "ISLAND", "AUTORESET", "EULERDAMP")
    m.opt.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{setting.variant.upper()}")
    if setting.variant == "implicitfast":
        m.jnt_solimp[:, :2] = 0.99
    # With so few constraint rows, a loose CG is as accurate as Newton and a little faster.
    m.opt.solver = mujoco.mjtSolver.mjSOL_CG
    m.opt.tolerance = 1e-4
    return m


def configure_robot(model: Model, setting: Setting) -> mujoco.MjModel:
    m = _mjmodel.load(model, setting.substeps)
    _mjmodel.disable(m, "ISLAND", "AUTORESET")
    _softness.tune(m, model, setting)
    # Elliptic cones lower the error and cost no more than pyramids here.
    m.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    if setting.variant == "discrete":
        m.opt.integrator, m.opt.tolerance = mujoco.mjtIntegrator.mjINT_DISCRETE, 0.01
        return m
    if setting.variant == "explicit":
        _mjmodel.disable(m, "EULERDAMP")
    # With a handful of contacts, PGS is as accurate as Newton and CG, and faster than both.
    m.opt.solver, m.opt.tolerance = mujoco.mjtSolver.mjSOL_PGS, TOLERANCES[model.name]
    return m


def configure_unitree(model: Model, setting: Setting) -> mujoco.MjModel:
    """The fastest choices, for each solver, that leave the error as it is with a converged one."""
    m = _mjmodel.load(model, setting.substeps)
    _mjmodel.disable(m, "ISLAND", "AUTORESET")
    if setting.variant == "pgs":
        m.opt.solver, m.opt.tolerance = mujoco.mjtSolver.mjSOL_PGS, 1.0
        m.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
        return m
    if model.name == "g1":
        m.opt.jacobian, m.opt.tolerance = mujoco.mjtJacobian.mjJAC_SPARSE, 0.01
    else:
        m.opt.cone, m.opt.tolerance = mujoco.mjtCone.mjCONE_ELLIPTIC, 0.1
    if setting.variant == "discrete":
        m.opt.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
    return m


def configure(model: Model, setting: Setting) -> mujoco.MjModel:
    if model.stance:
        return configure_unitree(model, setting)
    return (configure_robot if model.torso else configure_chain)(model, setting)


def prepare(model: Model, setting: Setting, controls: Array) -> Rollout:
    m = configure(model, setting)
    ticks, worlds, actuators = controls.shape
    substeps = setting.substeps
    steps = ticks * substeps
    block = max(1, BLOCK_STEPS // steps)

    data, full = mujoco.MjData(m), mujoco.mjtState.mjSTATE_FULLPHYSICS
    data.qpos = _mjmodel.start(m, model)
    rest = np.empty(mujoco.mj_stateSize(m, full))
    mujoco.mj_getState(m, data, rest, full)
    initial = np.tile(rest, (block, 1))
    held = np.empty((block, ticks, substeps, actuators))
    states = np.empty((block, steps, rest.size))
    columns = 1 + np.array(_mjmodel.addresses(m, model))  # the state starts with the time
    positions = np.empty((worlds, ticks, len(columns)), np.float32)
    by_world = np.ascontiguousarray(controls.swapaxes(0, 1))
    pool = Pool(nthread=0)

    def rollout() -> Array:
        for start in range(0, worlds, block):
            n = min(block, worlds - start)
            held[:n] = by_world[start : start + n, :, None]
            pool.rollout(
                [m] * n,
                [data],
                initial[:n],
                held[:n].reshape(n, steps, actuators),
                nstep=steps,
                state=states[:n],
                skip_checks=True,
            )
            positions[start : start + n] = states[:n, substeps - 1 :: substeps, columns]
        return positions.swapaxes(0, 1)

    return Rollout(rollout)
