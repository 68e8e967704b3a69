"""From an actuator's control to its input: the delay, the clamp, and the activation dynamics.

A first-order lag is integrated exactly, so it is stable however short its time constant is.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.actuators import Actuator
from argusjax._data.state import State
from argusjax._dynamics.forces.muscles import time_constant


def column(actuators: Sequence[Actuator], name: str, dtype: object) -> np.ndarray:
    """Return a field of each actuator, with the actuators on the last axis."""
    return np.array([getattr(actuator, name) for actuator in actuators], dtype).T  # type: ignore


def acting_controls(actuators: Sequence[Actuator], dt: float, state: State) -> jax.Array:
    """Return the mean of the delayed controls over the coming tick, within their ranges."""
    controls = state.controls
    if any(each.delays for each in actuators):
        known = _known_controls(state)
        weights, ticks = np.zeros(known.shape, controls.dtype), np.arange(len(known))
        for index, actuator in enumerate(actuators):
            for age, weight in actuator.delays or ((0, 1),):
                weights[:, index] += weight * np.maximum(1 - np.abs(ticks - age / dt), 0)
        controls = (known * weights).sum(axis=0)
    return jnp.clip(controls, *column(actuators, "control_range", controls.dtype))


def later_past_controls(state: State) -> jax.Array:
    """Return `past_controls` after a tick."""
    return _known_controls(state)[:-1]


def _known_controls(state: State) -> jax.Array:
    return jnp.concatenate([state.controls[None], state.actuators.past_controls])


def inputs_of(
    actuators: Sequence[Actuator], controls: jax.Array, activation: jax.Array
) -> jax.Array:
    return jnp.where(column(actuators, "dynamics", str) == "none", controls, activation)


def activated(
    actuators: Sequence[Actuator], controls: jax.Array, activation: jax.Array, h: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Return the inputs that act over a substep, and the activations after it."""
    kind, times = column(actuators, "dynamics", str), column(actuators, "times", controls.dtype)
    goal = jnp.where(kind == "muscle", jnp.clip(controls, 0, 1), controls)

    def after(h: jax.Array, meanwhile: jax.Array) -> jax.Array:
        lag = times[0]
        if "muscle" in kind:
            lag = jnp.where(kind == "muscle", time_constant(times, goal, meanwhile), lag)
        change = jnp.where(kind == "integrator", goal * h, (goal - activation) * _rise(h / lag))
        value = jnp.clip(activation + change, *column(actuators, "activation_range", goal.dtype))
        return jnp.where(kind == "none", 0, value)

    middle = after(h / 2, activation)
    end = after(h, middle)
    acting = jnp.where(column(actuators, "early", bool), end, middle)
    return inputs_of(actuators, controls, acting), end


def _rise(x: jax.Array) -> jax.Array:
    """Return `1 - exp(-x)` for a positive `x`, to 3e-5, by a series for `exp(x / 4) - 1`."""
    x = jnp.minimum(x, 20) / 4
    growth = x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x / 120))))
    for _ in range(2):
        growth = growth * (2 + growth)
    return growth / (1 + growth)
