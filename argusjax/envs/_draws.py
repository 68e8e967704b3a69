"""Random numbers for each world, from one kernel.

They are the numbers of `jax.random.uniform` for the keys of `Episode.keys`. XLA takes a quarter of
a second to compile each such call, and a task that randomises makes a dozen of them.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry2x32_p

from argusjax._backend.update import Target, Update, updated


def unit_draws(
    target: Target, key: jax.Array, draw: int, worlds: jax.Array, shape: tuple[int, ...]
) -> jax.Array:
    """Draw `(worlds, *shape)` numbers from 0 to 1, for the worlds with these indices."""
    words = jnp.append(jax.random.key_data(key), np.uint32(draw))
    blank = jnp.zeros((len(worlds), math.prod(shape)), float)
    numbers = updated(target, Update(_drawn, ()), words, (worlds.astype(np.uint32), blank))[1]
    return numbers.reshape(len(worlds), *shape)


def _drawn(words: jax.Array, world: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
    """JAX folds a number into a key, and draws bits from a key, by hashing a counter with it."""
    (*key, draw), (index, blank) = words, world
    for counter in (draw, index, jnp.arange(len(blank), dtype=np.uint32)):
        key = threefry2x32_p.bind(*jnp.broadcast_arrays(*key, np.uint32(0), counter))
    bits: Any = key[0] ^ key[1]
    if blank.dtype == np.float64:
        bits = key[0].astype(np.uint64) << 32 | key[1]
    digits = jnp.finfo(blank.dtype).nmant
    return index, (bits >> (8 * bits.dtype.itemsize - digits)).astype(blank.dtype) * 2.0**-digits
