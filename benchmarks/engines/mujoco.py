"""MuJoCo's C engine through `mujoco.rollout`, and the fine-step reference."""

import mujoco
import numpy as np
from mujoco.rollout import Rollout as Pool

from benchmarks.engines import Rollout, _mjmodel
from benchmarks.models import Array, Model
from benchmarks.settings import Setting

# `mujoco.rollout` stores the full state after every step. Worlds go through it in blocks of about
# this many steps, so that the buffers stay in cache and do not count towards its memory.
BLOCK_STEPS = 4096


def configure(model: Model, setting: Setting) -> mujoco.MjModel:
    substeps = setting.substeps
    ratio = {"reference": 20.0, "rk4": max(1.0, 0.7 * substeps**0.5)}.get(setting.variant)
    m = _mjmodel.load(model, substeps, ratio)
    _mjmodel.disable(m, "ISLAND", "AUTORESET", "EULERDAMP")
    if setting.variant == "reference":
        m.jnt_solimp[:, :2] = 0.999
        return m
    m.opt.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{setting.variant.upper()}")
    if setting.variant == "implicitfast":
        m.jnt_solimp[:, :2] = 0.99
    # With so few constraint rows, a loose CG is as accurate as Newton and a little faster.
    m.opt.solver = mujoco.mjtSolver.mjSOL_CG
    m.opt.tolerance = 1e-4
    return m


def prepare(model: Model, setting: Setting, controls: Array) -> Rollout:
    m = configure(model, setting)
    ticks, worlds, actuators = controls.shape
    substeps = setting.substeps
    steps = ticks * substeps
    block = max(1, BLOCK_STEPS // steps)

    data, full = mujoco.MjData(m), mujoco.mjtState.mjSTATE_FULLPHYSICS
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

    return rollout
