"""Between the state's world-first arrays and the step's world-last ones."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from argusjax._data.topology import NONE
from argusjax._math.backend import on_cpu

T = TypeVar("T")
R = TypeVar("R")

# Worlds are stepped in blocks whose working arrays stay in the cache.
BLOCK = 128
_LANES = 8


def in_blocks(function: Callable[[T], R], worlds: T) -> R:
    """Apply a function of world-first arrays block by block on CPU, and at once elsewhere."""
    count = len(jax.tree.leaves(worlds)[0])
    if count <= BLOCK or not on_cpu():
        return function(worlds)
    blocks = -(-count // BLOCK)
    size = -(-count // (blocks * _LANES)) * _LANES

    def split(array: jax.Array) -> jax.Array:
        spare = jnp.broadcast_to(array[-1:], (blocks * size - count, *array.shape[1:]))
        whole = jnp.concatenate([array, spare]) if len(spare) else array
        return whole.reshape(blocks, size, *array.shape[1:])

    results = lax.map(function, jax.tree.map(split, worlds))
    return jax.tree.map(lambda a: a.reshape(blocks * size, *a.shape[2:])[:count], results)


def rows(array: jax.Array, index: NDArray[np.int_], fill: Any = 0) -> jax.Array:
    """`array[index]` for a fixed index, with `fill` where that is `NONE`."""
    missing = index == NONE
    filler = np.asarray(fill, array.dtype)
    if missing.all():
        return jnp.broadcast_to(filler, (len(index), *array.shape[1:]))
    if not missing.any() and (np.diff(index) == 1).all():
        return array[index[0] : index[-1] + 1]
    taken = array.at[np.maximum(index, 0)].get(mode="promise_in_bounds")
    if missing.any():
        return jnp.where(missing.reshape(-1, *[1] * (array.ndim - 1)), filler, taken)
    return taken


def gather(array: jax.Array, index: NDArray[np.int_], fill: Any = 0) -> jax.Array:
    """From `(worlds, items, ...)` to `(len(index), worlds, ...)`."""
    return rows(array.swapaxes(0, 1), index, fill)


def pick(value: T, index: NDArray[np.int_]) -> T:
    """Rows of every array of a record."""
    return jax.tree.map(lambda array: rows(array, index), value)


def world_first(value: Any) -> jax.Array:
    """From `(items, worlds)`, or a vector or quaternion of those, to `(worlds, items, ...)`."""
    parts = [part.T for part in jax.tree.leaves(value)]
    return parts[0] if len(parts) == 1 else jnp.stack(parts, axis=-1)
