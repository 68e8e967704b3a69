"""The size of each world's vector, for rewards and observations."""

import jax
import jax.numpy as jnp


def square(vectors: jax.Array) -> jax.Array:
    """Return the squared length of each row."""
    return jnp.sum(vectors**2, axis=1)


def length(vectors: jax.Array) -> jax.Array:
    """Return the length of each row, with a finite derivative at zero."""
    return jnp.sqrt(square(vectors) + 1e-12)
