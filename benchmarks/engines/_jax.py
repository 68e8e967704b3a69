"""Compilation and batching for the JAX engines."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.engines import Rollout
from benchmarks.models import Array


def compiled(run: Callable[[Any, jax.Array], jax.Array], state: Any, controls: Array) -> Rollout:
    """Compile `run(state, controls)` ahead of time, with its arguments already on the device."""
    arguments = jax.block_until_ready((state, jnp.asarray(controls)))
    executable = jax.jit(run).lower(*arguments).compile()

    def rollout() -> Array:
        # Left on the device, so that a GPU is not charged for the copy to the host.
        positions: Array = jax.block_until_ready(executable(*arguments))
        return positions

    return rollout


def batched(
    step: Callable[[Any, jax.Array], Any],
    positions: Callable[[Any], jax.Array],
    state: Any,
    substeps: int,
    controls: Array,
) -> Rollout:
    """Build a rollout from one world's `step(state, control)`, `positions(state)` and state."""

    def tick(state: Any, control: jax.Array) -> tuple[Any, jax.Array]:
        state = jax.lax.fori_loop(0, substeps, lambda _, s: step(s, control), state)
        return state, positions(state)

    def run(states: Any, controls: jax.Array) -> jax.Array:
        return jax.lax.scan(jax.vmap(tick), states, controls)[1]

    worlds = controls.shape[1]
    states = jax.tree.map(lambda x: jnp.broadcast_to(x, (worlds, *np.shape(x))), state)
    return compiled(run, states, controls)
