"""Brax's generalized, positional and spring pipelines."""

import importlib

import jax
import jax.numpy as jnp
import numpy as np
from brax.io import mjcf

from benchmarks.engines import Rollout, _mjmodel
from benchmarks.engines._jax import batched
from benchmarks.models import Array, Model
from benchmarks.settings import Setting

# The maximal-coordinate pipelines need their custom numerics tuned to the model and the step.
# These gave the least error against the reference in a random search. A model that is not listed
# runs with the numerics in its own MJCF.
_DAMPING_AND_INERTIA = (
    "link.constraint_vel_damping",
    "link.constraint_ang_damping",
    "spring_inertia_scale",
)
FIELDS = {
    "spring": (
        *_DAMPING_AND_INERTIA,
        "link.constraint_stiffness",
        "link.constraint_limit_stiffness",
    ),
    "positional": (*_DAMPING_AND_INERTIA, "joint_scale_pos", "joint_scale_ang"),
}
TUNED = {
    ("chain8", "spring", 1): (15, 1.1, 0.73, 440, 8100),
    ("chain8", "spring", 2): (8.2, 0.19, 0.55, 610, 650),
    ("chain8", "spring", 4): (1.2, 0.23, 0.43, 980, 3500),
    ("chain8", "spring", 8): (3.4, 0.26, 0.27, 980, 5300),
    ("chain8", "positional", 1): (1.4, 0.21, 0.33, 0.43, 0.97),
    ("chain8", "positional", 2): (20, 0.17, 0.2, 0.33, 0.96),
    ("chain8", "positional", 4): (62, 0.09, 0.25, 1.0, 0.42),
    ("chain8", "positional", 8): (180, 0.12, 0.16, 0.52, 0.45),
}


def prepare(model: Model, setting: Setting, controls: Array) -> Rollout:
    pipeline = importlib.import_module(f"brax.{setting.variant}.pipeline")
    m = _mjmodel.load(model, setting.substeps)
    system = mjcf.load_model(m).replace(
        # Without `mj_model`, `init` skips a validation that reads fields MuJoCo 4.2 does not have.
        mj_model=None,
        # As in Brax's own ant.
        solver_iterations=4,
        solver_maxls=15,
        # The exact inverse is both faster and far more accurate here than the iterated one.
        matrix_inv_iterations=0,
    )
    if values := TUNED.get((model.name, setting.variant, setting.substeps)):
        for name, value in zip(FIELDS[setting.variant], values, strict=True):
            shape = (system.num_links(),) if name.startswith("link.") else ()
            system = system.tree_replace({name: jnp.full(shape, value, float)})
    columns = np.array(_mjmodel.addresses(m, model))
    return batched(
        lambda state, control: pipeline.step(system, state, control),
        lambda state: state.q[columns],
        jax.jit(lambda: pipeline.init(system, system.init_q, jnp.zeros(system.qd_size())))(),
        setting.substeps,
        controls,
    )
