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

    def stored(array: jax.Array) -> jax.Array:
        quotient = lax.div(array, jnp.where(array > 0, 1, one))
        # jax 0.12 would compute a table again inside each use of one of its rows.
        return lax.optimization_barrier(quotient) if array.ndim > 1 else quotient

    return jax.tree.map(stored, value)
