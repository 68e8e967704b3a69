"""Compilation and batching for the JAX engines."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.engines import Rollout
from benchmarks.models import Array

Run = Callable[[Any, jax.Array], jax.Array]  # from all worlds' state and controls to positions


def compiled(run: Callable[[Any, jax.Array], Any], state: Any, controls: Array) -> Rollout:
    """`run(state, controls)`, compiled ahead of time, with its arguments already on the device."""
    arguments, executable = jax.block_until_ready((state, jnp.asarray(controls))), None

    def compile() -> None:
        nonlocal executable
        executable = jax.jit(run).lower(*arguments).compile()

    return Rollout(
        lambda: jax.block_until_ready(executable(*arguments)),
        compile,
        to_host=np.asarray,
        device=arguments[1].device.device_kind,
    )


def batched(
    step: Callable[[Any, jax.Array], Any],
    positions: Callable[[Any], jax.Array],
    state: Any,
    substeps: int,
    worlds: int,
) -> tuple[Run, Any]:
    """All worlds' run and state, from one world's `step(state, control)` and the rest."""

    def tick(state: Any, control: jax.Array) -> tuple[Any, jax.Array]:
        state = jax.lax.fori_loop(0, substeps, lambda _, s: step(s, control), state)
        return state, positions(state)

    def run(states: Any, controls: jax.Array) -> jax.Array:
        return jax.lax.scan(jax.vmap(tick), states, controls)[1]

    states = jax.tree.map(lambda x: jnp.broadcast_to(x, (worlds, *np.shape(x))), state)
    return run, states
