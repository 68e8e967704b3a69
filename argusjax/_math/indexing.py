"""Reading rows of arrays, and of records of arrays, by index."""

from functools import partial
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from argusjax._math.quaternion import Quat
from argusjax._math.records import masked
from argusjax._math.tracing import traced_once
from argusjax._math.vector import Sym3, Vec3

T = TypeVar("T")

NONE = -1  # As an index, NONE stands for the world or for nothing.
# A NumPy index is fixed by the scene, and a JAX index is only known at run time.
Index: TypeAlias = NDArray[np.integer] | jax.Array


@traced_once
def take(value: Any, index: Any) -> Any:
    """Return `array[index]` for every array of a record. The index must be in range."""
    # Indices are clamped in any case, which is cheaper when they are unsigned.
    places = jnp.asarray(index).astype(jnp.uint32)[..., None]

    def gathered(array: Any) -> jax.Array:
        rest = tuple(range(places.ndim - 1, places.ndim + array.ndim - 2))
        numbers = lax.GatherDimensionNumbers(rest, (0,), (0,))
        return lax.gather(array, places, numbers, (1, *array.shape[1:]), mode="clip")

    return jax.tree.map(gathered, value)


def rows(value: T, index: Index, fill: Any = 0) -> T:
    """Return `array[index]` for every array of a record, with `fill` where the index is `NONE`."""
    if isinstance(index, np.ndarray):
        missing = index == NONE
        if missing.all():

            def filled(array: jax.Array) -> jax.Array:
                shape = (*index.shape, *array.shape[1:])
                return jnp.broadcast_to(np.asarray(fill, array.dtype), shape)

            return jax.tree.map(filled, value)
        if not missing.any():
            if index.ndim == 1 and (np.diff(index) == 1).all():
                run = partial(lax.slice_in_dim, start_index=index[0], limit_index=index[-1] + 1)
                return jax.tree.map(run, value)
            return take(value, index)
    return _taken_or_filled(value, index, fill)


@traced_once
def _taken_or_filled(value: T, index: Index, fill: Any) -> T:
    missing = index == NONE

    def with_fill(array: jax.Array) -> jax.Array:
        along = missing.reshape(missing.shape + (1,) * (array.ndim - missing.ndim))
        return jnp.where(along, jnp.asarray(fill).astype(array.dtype), array)

    return jax.tree.map(with_fill, take(value, index))


def scattered(value: T, index: NDArray[np.integer], length: int) -> T:
    """Invert `rows`: return `length` rows, with `value` at these distinct indices and else zero."""
    source = np.full(length, NONE)
    source[index] = np.arange(len(index))
    return rows(value, source)


def summed(value: T, index: Index, length: int) -> T:
    """Scatter-add rows in a fixed order. The indices may repeat, or be `NONE`."""
    if not isinstance(index, np.ndarray):
        belongs = index[:, None] == np.arange(length)
        return jax.tree.map(lambda part: masked(belongs, part[:, None]).sum(axis=0), value)
    members = [np.flatnonzero(index == place) for place in range(length)]
    table = np.full((max(1, *map(len, members)), length), NONE)
    for place, own in enumerate(members):
        table[: len(own), place] = own
    return jax.tree.map(lambda part: part.sum(axis=0, dtype=part.dtype), rows(value, table))


def looked_up(table: NDArray[Any], index: Index, fill: Any = NONE) -> Any:
    """Return the `rows` of a constant table. A NumPy index gives a NumPy result."""
    if isinstance(index, np.ndarray):
        return np.append(table, [fill])[index]
    return rows(jnp.asarray(table, bool if table.dtype == bool else jnp.int32), index, fill)


def vectors(array: jax.Array, index: Index) -> Vec3:
    """Rows of an `(items, 3)` array."""
    return rows(Vec3.of(array), index)


def quaternions(array: jax.Array, index: Index) -> Quat:
    """Rows of an `(items, 4)` array, with no rotation where the index is `NONE`."""
    whole = Quat.of(array)
    return Quat(rows(whole.w, index, 1), rows(whole.v, index))


def symmetric(array: jax.Array, index: Index) -> Sym3:
    """Rows of an `(items, 6)` array."""
    return rows(Sym3.of(array), index)


def with_vectors(array: jax.Array, index: NDArray[np.integer], value: Vec3) -> jax.Array:
    """Return an `(items, 3)` array with the rows at these distinct indices replaced."""
    chosen = np.isin(np.arange(len(array)), index)[:, None]
    return jnp.where(chosen, scattered(value, index, len(array)).array(), array)
