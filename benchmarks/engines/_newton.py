"""The `MjModel` of MJX and MuJoCo Warp, whose fastest solver is a few of Newton's iterations."""

from dataclasses import replace

import mujoco

from benchmarks.engines import _mjmodel, _softness
from benchmarks.models import Model
from benchmarks.settings import Setting

# Newton and line-search iterations. One is the fastest; two reach the converged solver's error.
ITERATIONS = {"newton1": (1, 1), "newton2": (2, 4)}
# Implicit damping costs a second factorisation. The humanoid blows up without it at coarse steps,
# and it lowers the ant's error a little.
IMPLICIT_DAMPING = {("humanoid", "newton1"), ("humanoid", "newton2"), ("ant", "newton2")}


def load(model: Model, setting: Setting, numerics: dict[str, int] | None = None) -> mujoco.MjModel:
    m = _mjmodel.load(model, setting.substeps, numerics=numerics)
    if setting.variant == "converged":
        # This is the problem that MuJoCo C solves, so the values found for it apply.
        _softness.tune(m, model, replace(setting, variant="euler"))
        m.opt.cone, m.opt.tolerance = mujoco.mjtCone.mjCONE_ELLIPTIC, 1e-4
        return m
    _softness.tune(m, model, setting)
    m.opt.iterations, m.opt.ls_iterations = ITERATIONS[setting.variant]
    # Choosing a warm start costs two more cost evaluations and does not lower the error here.
    _mjmodel.disable(m, "WARMSTART")
    if (model.name, setting.variant) not in IMPLICIT_DAMPING:
        _mjmodel.disable(m, "EULERDAMP")
    return m
