"""MJX's JAX implementation, set up as the "Performance Tuning" section of its manual advises."""

import mujoco
import numpy as np
from mujoco import mjx

from benchmarks.engines import Rollout, _mjmodel
from benchmarks.engines._jax import batched
from benchmarks.models import Array, Model
from benchmarks.settings import Setting

# Newton and line-search iterations. One is the fastest; two reach the converged solver's error.
ITERATIONS = {"newton1": (1, 1), "newton2": (2, 4)}


def prepare(model: Model, setting: Setting, controls: Array) -> Rollout:
    m = _mjmodel.load(model, setting.substeps)
    m.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    m.opt.iterations, m.opt.ls_iterations = ITERATIONS[setting.variant]
    # Choosing a warm start costs two more cost evaluations and does not lower the error here.
    _mjmodel.disable(m, "EULERDAMP", "WARMSTART")
    system = mjx.put_model(m, impl="jax")
    columns = np.array(_mjmodel.addresses(m, model))
    return batched(
        lambda data, control: mjx.step(system, data.replace(ctrl=control)),
        lambda data: data.qpos[columns],
        mjx.make_data(m, impl="jax"),
        setting.substeps,
        controls,
    )
