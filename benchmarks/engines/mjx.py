"""MJX's JAX implementation, set up as the "Performance Tuning" section of its manual advises."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from mujoco import mjx

from benchmarks.engines import Rollout, _mjmodel, _newton
from benchmarks.engines._jax import Run, batched, compiled
from benchmarks.models import Array, Model
from benchmarks.settings import Setting

# Standing, the G1 has up to 28 contacts with the floor. Of the hundreds of pairs of these robots'
# own geoms, only the nearest few of each kind are tested.
BUDGETS = {
    "ant": _mjmodel.CONTACT_BUDGET,
    "humanoid": _mjmodel.CONTACT_BUDGET,
    "go1": {"max_contact_points": 4, "max_geom_pairs": 4},
    "g1": {"max_contact_points": 28, "max_geom_pairs": 4},
}


def prepare(model: Model, setting: Setting, controls: Array) -> Rollout:
    return compiled(*program(model, setting, controls.shape[1]), controls)


def program(model: Model, setting: Setting, worlds: int, remat: bool = False) -> tuple[Run, Any]:
    """With `remat`, a gradient computes each step again instead of keeping its values."""
    m = _newton.load(model, setting, BUDGETS.get(model.name))
    system = mjx.put_model(m, impl="jax")
    columns = np.array(_mjmodel.addresses(m, model))

    def step(data: Any, control: jax.Array) -> Any:
        return mjx.step(system, data.replace(ctrl=control))

    return batched(
        jax.checkpoint(step, prevent_cse=False) if remat else step,
        lambda data: data.qpos[columns],
        mjx.make_data(m, impl="jax").replace(qpos=jnp.asarray(_mjmodel.start(m, model))),
        setting.substeps,
        worlds,
    )
