"""Lists whose length is only known at run time.

A list has a fixed number of rows, and the used rows come first. Loops stop after the used rows, so
spare rows cost almost nothing.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._math.derivatives import pushed, with_rules
from argusjax._math.indexing import take
from argusjax._math.records import if_needed, zeros_like
from argusjax._math.tracing import traced_once

T = TypeVar("T")
Carry = TypeVar("Carry")

# In a shorter list than this, comparing every row is faster than a binary search.
_SEARCHED = 96


@traced_once
def row_at(table: T, index: jax.Array) -> T:
    """Read one row of every array of a record."""
    read = partial(lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)
    return jax.tree.map(lambda array: read(array, index), table)


@traced_once
def with_row(table: T, index: jax.Array, row: T) -> T:
    """Replace one row of every array of a record."""
    write = partial(lax.dynamic_update_index_in_dim, axis=0, allow_negative_indices=False)
    return jax.tree.map(lambda array, new: write(array, new, index), table, row)


@traced_once
def add_at(table: jax.Array, index: jax.Array, values: jax.Array) -> jax.Array:
    """Add `(n, parts)` values to the rows `(n,)` of a `(rows, parts)` table."""
    numbers = lax.ScatterDimensionNumbers((0,), (0,), (0,))
    # One row at a time keeps the order of the sum fixed on every device.
    for row, value in zip(index.astype(jnp.uint32), values, strict=True):
        table = lax.scatter_add(table, row[None], value, numbers, mode="clip")
    return table


@traced_once
def dot(first: jax.Array, second: jax.Array) -> jax.Array:
    """Sum the products over the first axis. A matrix product might lose precision on a GPU."""
    return lax.reduce_sum(first * second, (0,))


def running_count(flags: jax.Array) -> jax.Array:
    """Count, for each row, the flags that are set up to and including that row."""
    return lax.cumsum(flags.astype(jnp.int32))


def first_reaching(ascending: jax.Array, value: jax.Array) -> jax.Array:
    """Return the index of the first row that is at least `value`, or else of the last row."""
    last = len(ascending) - 1
    if last < _SEARCHED:
        return (ascending[:last] < value).sum(dtype=jnp.int32)
    steps = last.bit_length()

    def halve(step: jax.Array, below: jax.Array) -> jax.Array:
        ahead = jnp.minimum(below + (1 << (steps - 1 - step)).astype(jnp.int32), last)
        return jnp.where(take(ascending, ahead - 1) < value, ahead, below)

    return lax.fori_loop(0, steps, halve, jnp.int32(0))


def for_each_chosen(chosen: jax.Array, function: Callable[[Any], T], inputs: Any, old: T) -> T:
    """Replace the chosen rows of `old` by `function` of those rows of the inputs."""

    def visit(row: tuple[jax.Array, Any, T]) -> T:
        return if_needed(row[0], lambda: function(row[1]), row[2])

    return if_needed(chosen.any(), lambda: lax.map(visit, (chosen, inputs, old)), old)


def if_any(needed: jax.Array, change: Callable[[T], T], value: T) -> T:
    """Return `change(value)` if it is needed, and else `value`.

    Under `vmap`, a `cond` always runs both branches. This loop is skipped if no world needs it.
    """

    def once(now: tuple[jax.Array, T]) -> tuple[jax.Array, T]:
        return jnp.array(False), change(now[1])

    return lax.while_loop(lambda now: now[0], once, (needed, value))[1]


def unwritten(like: T, rows: tuple[int, ...] = ()) -> T:
    """Allocate `rows` of a record. Booleans start false, and numbers are uninitialised."""

    def room(own: Any) -> jax.Array:
        return (jnp.zeros if own.dtype == bool else lax.empty)((*rows, *own.shape), own.dtype)

    return jax.tree.map(room, like)


def scan_used(
    visit: Callable[[Any, Carry, Any], tuple[Carry, T]],
    shared: Any,
    carry: Carry,
    inputs: Any,
    used: jax.Array | int,
    *,
    zeroed: bool = False,
    onto: T | None = None,
    is_read: bool = True,
) -> tuple[Carry, T]:
    """Scan `visit(shared, carry, input)` over the first `used` rows, as `lax.scan` would.

    The results' other rows are `unwritten`, or else `zeroed`. They may be written `onto` arrays
    that are all zeros already. Reverse mode zeroes them, unless it is told that none `is_read`, not
    even to be masked. `visit` may not close over tracers.
    """
    visit = jax.jit(visit, inline=True)
    length = len(jax.tree.leaves(inputs)[0])

    def one_result(shared: Any, carry: Carry, inputs: Any) -> T:
        first = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape[1:], a.dtype), inputs)
        return visit.eval_shape(shared, carry, first)[1]

    def run(shared: Any, carry: Carry, inputs: Any, onto: Any, used: jax.Array) -> tuple[Carry, T]:
        def step(index: jax.Array, now: tuple[Carry, T]) -> tuple[Carry, T]:
            carry, result = visit(shared, now[0], row_at(inputs, index))
            return carry, with_row(now[1], index, result)

        results = unwritten(one_result(shared, carry, inputs), (length,)) if onto is None else onto
        return lax.fori_loop(0, used, step, (carry, zeros_like(results) if zeroed else results))

    def branching(
        shared: Any, carry: Carry, inputs: Any, _: Any, used: jax.Array
    ) -> tuple[Carry, T]:
        nothing = zeros_like(one_result(shared, carry, inputs))

        def step(carry: Carry, row: Any) -> tuple[Carry, T]:
            return if_needed(row[0] < used, lambda: visit(shared, carry, row[1]), (carry, nothing))

        return lax.scan(step, carry, (jnp.arange(length), inputs))

    def whole(_: Any, arguments: Any) -> tuple[Carry, T]:
        return lax.scan(partial(visit, arguments[0]), *arguments[1:3])

    jvp = partial(pushed, branching, True)
    return with_rules(
        run, jvp, whole, (shared, carry, inputs, onto, used), is_list=True, is_read=is_read
    )
