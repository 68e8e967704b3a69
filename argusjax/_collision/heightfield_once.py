"""`once`, in a form that also holds for a single array."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._math.backend import on_cpu

T = TypeVar("T")


def once(value: T) -> T:
    """As `backend.once`, with a divisor that seems to vary.

    jax 0.10 turns a lone division by a broadcast into a product, which it then repeats.
    """
    if not on_cpu():
        return value
    one = lax.optimization_barrier(jnp.ones((), jax.tree.leaves(value)[0].dtype))
    return jax.tree.map(lambda array: lax.div(array, jnp.where(array > 0, 1, one)), value)
