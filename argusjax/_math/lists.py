"""Lists whose length is only known at run time.

A list has a fixed number of rows, with those in use first. Loops stop after those, so spare rows
cost next to nothing.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._math.derivatives import differentiated_as
from argusjax._math.indexing import take
from argusjax._math.records import if_needed, zeros_like

T = TypeVar("T")
Carry = TypeVar("Carry")

# In a shorter list than this, comparing every row is faster than a binary search.
_SEARCHED = 96


def row_at(array: jax.Array, index: jax.Array) -> jax.Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def with_row(array: jax.Array, index: jax.Array, row: jax.Array) -> jax.Array:
    return lax.dynamic_update_index_in_dim(array, row, index, 0, allow_negative_indices=False)


def add_at(table: jax.Array, index: jax.Array, values: jax.Array) -> jax.Array:
    """Add `(n, parts)` values to the rows `(n,)` of a `(rows, parts)` table."""
    numbers = lax.ScatterDimensionNumbers((0,), (0,), (0,))
    # One row at a time keeps the order of the sum fixed on every device.
    for row, value in zip(index.astype(jnp.uint32), values, strict=True):
        table = lax.scatter_add(table, row[None], value, numbers, mode="clip")
    return table


def dot(first: jax.Array, second: jax.Array) -> jax.Array:
    """The sum of products over the first axis. A matrix product might lose precision on a GPU."""
    return lax.reduce_sum(first * second, (0,))


def running_count(flags: jax.Array) -> jax.Array:
    """For each row, how many flags are set up to and including it."""
    return lax.cumsum(flags.astype(jnp.int32))


def first_reaching(ascending: jax.Array, value: jax.Array) -> jax.Array:
    """The first row that is at least `value`, or else the last row."""
    last = len(ascending) - 1
    if last < _SEARCHED:
        return (ascending[:last] < value).sum(dtype=jnp.int32)
    steps = last.bit_length()

    def halve(step: jax.Array, below: jax.Array) -> jax.Array:
        ahead = jnp.minimum(below + (1 << (steps - 1 - step)).astype(jnp.int32), last)
        return jnp.where(take(ascending, ahead - 1) < value, ahead, below)

    return lax.fori_loop(0, steps, halve, jnp.int32(0))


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
    used: jax.Array | int,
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
