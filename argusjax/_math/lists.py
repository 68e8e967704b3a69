"""Lists whose length and order differ from world to world. Their arrays are `(rows, worlds)`.

A list has a fixed number of rows, with those in use first. Loops stop after those, so spare rows
cost next to nothing.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._math.derivatives import differentiated_as
from argusjax._math.records import if_needed, zeros_like

T = TypeVar("T")
Carry = TypeVar("Carry")

# In a shorter list than this, comparing every row is faster than a binary search.
_SEARCHED = 96


def row_at(array: jax.Array, index: jax.Array) -> jax.Array:
    """The same row in all worlds."""
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def with_row(array: jax.Array, index: jax.Array, row: jax.Array) -> jax.Array:
    return lax.dynamic_update_index_in_dim(array, row, index, 0, allow_negative_indices=False)


def elements(array: Any, index: jax.Array) -> jax.Array:
    """`array[index]` of a flat array, for indices that are known to be in range."""
    numbers = lax.GatherDimensionNumbers((), (0,), (0,))
    return lax.gather(array, index[..., None], numbers, (1,), mode="promise_in_bounds")


def take(value: Any, index: jax.Array) -> Any:
    """Each world's own row of every array. An array of one axis is shared by all worlds."""
    worlds = index.shape[-1]
    # Indices are clamped in any case, which is cheaper when they are unsigned.
    index = index.astype(jnp.uint32)
    flat = index * worlds + jnp.arange(worlds, dtype=index.dtype) if worlds > 1 else index
    return jax.tree.map(lambda a: elements(a.ravel(), index if a.ndim == 1 else flat), value)


def add_at(table: jax.Array, index: jax.Array, values: jax.Array) -> jax.Array:
    """Add `(n, parts, worlds)` values to rows `(n, worlds)` of a `(rows, worlds, parts)` table."""
    numbers = lax.ScatterDimensionNumbers((0,), (0,), (0,), (1,), (0,))
    # One row at a time keeps the order of the sum fixed on every device.
    for rows, value in zip(index.astype(jnp.uint32), values, strict=True):
        table = lax.scatter_add(table, rows[:, None], value, numbers, mode="clip")
    return table


def total(array: jax.Array) -> jax.Array:
    """The sum over the first axis."""
    return lax.reduce_sum(jnp.asarray(array), (0,))


def dot(first: jax.Array, second: jax.Array) -> jax.Array:
    """The sum of products over the first axis."""
    return total(first * second)


def running_count(flags: jax.Array) -> jax.Array:
    """For each row, how many flags are set up to and including it."""
    return lax.cumsum(flags.astype(jnp.int32))


def first_reaching(ascending: jax.Array, value: jax.Array) -> jax.Array:
    """The first row that is at least `value`, or else the last row."""
    last = len(ascending) - 1
    if last < _SEARCHED:
        return total((ascending[:last] < value).astype(jnp.int32))
    steps = last.bit_length()

    def halve(step: jax.Array, below: jax.Array) -> jax.Array:
        ahead = jnp.minimum(below + (1 << (steps - 1 - step)).astype(jnp.int32), last)
        return jnp.where(take(ascending, ahead - 1) < value, ahead, below)

    start = jnp.zeros(ascending.shape[1:], jnp.int32)
    return lax.fori_loop(0, steps, halve, start)


def _unwritten(row: T, length: int) -> T:
    """Room for so many rows like this one. Flags start false, and numbers start as anything."""

    def room(like: Any) -> jax.Array:
        return (jnp.zeros if like.dtype == bool else lax.empty)((length, *like.shape), like.dtype)

    return jax.tree.map(room, row)


def scan_used(
    visit: Callable[[Any, Carry, Any], tuple[Carry, T]],
    shared: Any,
    carry: Carry,
    inputs: Any,
    used: jax.Array,
) -> tuple[Carry, T]:
    """`lax.scan` of `visit(shared, carry, input)` over the first `used` rows.

    The other rows of the results stay `_unwritten`. `visit` may not close over traced values.
    """
    visit = jax.jit(visit, inline=True)
    length = len(jax.tree.leaves(inputs)[0])

    def one_result(shared: Any, carry: Carry, inputs: Any) -> T:
        first = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape[1:], a.dtype), inputs)
        return visit.eval_shape(shared, carry, first)[1]

    def run(shared: Any, carry: Carry, inputs: Any, used: jax.Array) -> tuple[Carry, T]:
        def step(index: jax.Array, now: tuple[Carry, T]) -> tuple[Carry, T]:
            carry, result = visit(shared, now[0], jax.tree.map(lambda a: row_at(a, index), inputs))
            return carry, jax.tree.map(lambda a, row: with_row(a, index, row), now[1], result)

        results = _unwritten(one_result(shared, carry, inputs), length)
        return lax.fori_loop(0, used, step, (carry, results))

    def reversible(shared: Any, carry: Carry, inputs: Any, used: jax.Array) -> tuple[Carry, T]:
        nothing = zeros_like(one_result(shared, carry, inputs))

        def step(carry: Carry, row: Any) -> tuple[Carry, T]:
            return if_needed(row[0] < used, lambda: visit(shared, carry, row[1]), (carry, nothing))

        return lax.scan(step, carry, (jnp.arange(length), inputs))

    return differentiated_as(reversible, run, shared, carry, inputs, used)
