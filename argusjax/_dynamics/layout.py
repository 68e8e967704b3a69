"""The step's layout: the state with the axes of every array reversed, so that worlds come last."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._data.state import Bodies, State
from argusjax._data.topology import NONE
from argusjax._math.lists import take, total
from argusjax._math.quaternion import Quat
from argusjax._math.records import changes, masked, with_changes
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3

T = TypeVar("T")
# Rows that are the same in all worlds or, as a `(rows, worlds)` array, each world's own.
Index: TypeAlias = NDArray[np.integer] | jax.Array


def transposed(value: T) -> T:
    """From the state's layout to the step's, or back."""
    return jax.tree.map(jnp.transpose, value)


def in_step_layout(function: Callable[[State], State], state: State) -> State:
    """Apply a function that works in the step's layout. What it leaves alone is passed through."""
    inside = transposed(state)
    return with_changes(state, transposed(changes(function(inside), inside)))


def rows(array: jax.Array, index: Index, fill: Any = 0) -> jax.Array:
    """`array[index]`, with `fill` where the index is `NONE`."""
    missing = index == NONE
    filler = np.asarray(fill, array.dtype)
    if not isinstance(index, np.ndarray):
        return jnp.where(missing, filler, take(array, jnp.maximum(index, 0)))
    if missing.all():
        return jnp.broadcast_to(filler, (len(index), *array.shape[1:]))
    if not missing.any() and (np.diff(index) == 1).all():
        return array[index[0] : index[-1] + 1]
    taken = array.at[np.maximum(index, 0)].get(mode="promise_in_bounds")
    if missing.any():
        return jnp.where(missing.reshape(-1, *[1] * (array.ndim - 1)), filler, taken)
    return taken


def pick(value: T, index: Index) -> T:
    """Rows of every array of a record."""
    return jax.tree.map(lambda array: rows(array, index), value)


def scattered(value: T, index: NDArray[np.integer], length: int) -> T:
    """The inverse of `pick`: the rows at these distinct places among `length`, else zeros."""
    source = np.full(length, NONE)
    source[index] = np.arange(len(index))
    return pick(value, source)


def summed(value: T, index: Index, length: int) -> T:
    """`scattered` for places that may repeat, or be `NONE`."""
    if not isinstance(index, np.ndarray):
        belongs = index[:, None] == np.arange(length)[:, None]
        return jax.tree.map(lambda part: total(masked(belongs, part[:, None])), value)
    members = [np.flatnonzero(index == place) for place in range(length)]
    table = np.full((max(1, *map(len, members)), length), NONE)
    for place, own in enumerate(members):
        table[: len(own), place] = own
    present = (table != NONE)[..., None]
    return jax.tree.map(lambda part: total(masked(present, part[np.maximum(table, 0)])), value)


def per_world(index: Index) -> Any:
    """An index in a shape that broadcasts against the worlds."""
    return index[:, None].astype(np.int32) if isinstance(index, np.ndarray) else index


def looked_up(table: NDArray[Any], index: Index, fill: Any = NONE) -> Any:
    """`rows` of a fixed table. The result is as fixed as the index."""
    if isinstance(index, np.ndarray):
        return np.append(table, fill)[index]
    return rows(jnp.asarray(table, bool if table.dtype == bool else jnp.int32), index, fill)


def vectors(array: jax.Array, index: Index) -> Vec3:
    """Rows of a `(3, items, worlds)` array."""
    return pick(Vec3(*array), index)


def twists(bodies: Bodies, index: Index) -> Spatial:
    """The spin of these bodies, and the velocity of their origins."""
    return Spatial(vectors(bodies.angular_velocity, index), vectors(bodies.velocity, index))


def quaternions(array: jax.Array, index: Index) -> Quat:
    """Rows of a `(4, items, worlds)` array, with no rotation where the index is `NONE`."""
    return Quat(rows(array[0], index, 1), vectors(array[1:], index))


def symmetric(array: jax.Array, index: Index) -> Sym3:
    """Rows of a `(6, items, worlds)` array."""
    return pick(Sym3(*array), index)


def spatial(array: jax.Array) -> Spatial:
    """From a `(6, ...)` array."""
    return Spatial(Vec3(*array[:3]), Vec3(*array[3:]))


def stacked(value: Any) -> jax.Array:
    """The arrays of a record, along a new first axis."""
    return jnp.stack(jax.tree.leaves(value))
