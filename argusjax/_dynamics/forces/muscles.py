"""Hill's muscle with an inelastic tendon, with the curves that MuJoCo's documentation gives.

The active force is the activation times a curve of the length and a curve of the speed. The
activation's time constants follow Millard and others (2013).
"""

from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.actuators import MuscleCurve
from argusjax._math.solve import TINY


def active_force(curve: MuscleCurve, length: jax.Array, rate: jax.Array) -> jax.Array:
    """Return the force at full activation. The curve's fields are arrays."""
    stretch = curve.offset + curve.scale * length - 1
    width = jnp.where(stretch < 0, 1 - curve.shortest, curve.longest - 1)
    away = jnp.minimum(jnp.abs(stretch) / jnp.maximum(width, 1e-6), 1)
    by_length = jnp.where(away < 0.5, 1 - 2 * away * away, 2 * jnp.square(1 - away))

    speed, gain = rate * (curve.scale / curve.top_speed), curve.lengthening - 1
    shortening = jnp.square(jnp.maximum(speed + 1, 0))
    lengthening = 1 + gain - jnp.square(jnp.maximum(gain - speed, 0)) / jnp.maximum(gain, 1e-6)
    return -curve.peak * by_length * jnp.where(speed <= 0, shortening, lengthening)


def passive_force(curve: MuscleCurve, length: jax.Array) -> jax.Array:
    """Return a force that starts as a parabola at the optimal length, and goes on as a line."""
    width = jnp.maximum((curve.longest - 1) / 2, 1e-6)
    away = jnp.maximum(curve.offset + curve.scale * length - 1, 0) / width
    return -curve.peak * jnp.where(away < 1, away * away / 2, away - 0.5)


def time_constant(times: Any, excitation: jax.Array, activation: jax.Array) -> jax.Array:
    """`times` are the constants of rise and of decay, and the width of the step between them."""
    rise, decay, width = times
    factor, excess = 0.5 + 1.5 * jnp.clip(activation, 0, 1), excitation - activation
    x = jnp.clip(excess / jnp.maximum(width, 1e-6) + 0.5, 0, 1)
    rising = x * x * x * (10 + x * (6 * x - 15))
    return jnp.maximum(decay / factor + (rise * factor - decay / factor) * rising, TINY)
