"""Running the physics on blocks of worlds whose working arrays stay in the CPU's cache."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.state import State
from argusjax._dynamics.layout import transposed
from argusjax._math.backend import in_one_kernel, on_cpu
from argusjax._math.records import Changes, changes, changing, select_worlds, with_changes

T = TypeVar("T")

# The most worlds in a block. Measured: below about 100, LLVM unrolls copies into scalar code, and
# larger blocks spill the cache and wait longer for their slowest world's modes.
BLOCK = 112
_LANES = 8

# From a block in the step's layout and any further input, to what changes in the block.
Advance = Callable[[State, Any], Changes]


def in_blocks(advance: Advance, state: State, extra: Any, *, brief: bool) -> Changes:
    """Apply `advance` to all worlds, which may be `blocked` already.

    No gradient flows through a world that ends up diverged. If the work is `brief`, dispatching it
    would take longer, so all blocks share one kernel.
    """
    is_blocked = state.ticks.ndim == 2

    def plain(state: State, extra: Any) -> Changes:
        if is_blocked:
            return lax.map(lambda block: advance(block, extra), state)
        return _in_place(lambda block: advance(block, extra), state)

    run = jax.custom_jvp(partial(in_one_kernel, plain) if brief else plain)

    @run.defjvp
    def _(primals: tuple[State, Any], tangents: tuple[State, Any]) -> tuple[Changes, Changes]:
        (state, extra), result = primals, run(*primals)
        diverged = with_changes(state, result).diverged

        def cut(tangent: jax.Array) -> jax.Array:
            # Zero times a diverged world's NaN is NaN, so this must be a selection.
            if tangent.dtype == jax.dtypes.float0:
                return tangent
            between = tuple(range(1, 1 + tangent.ndim - diverged.ndim))
            return jnp.where(jnp.expand_dims(diverged, between), 0, tangent)

        # With the checkpoints, the backward pass keeps only the state, and recomputes each
        # block's substeps in the cache. In place, it would cost a pass over all worlds a block.
        @jax.checkpoint
        def mapped(state: State) -> Changes:
            each = partial(lax.map, jax.checkpoint(lambda block: advance(block, extra)))
            return each(state) if is_blocked else unblocked(each(blocked(state)), len(diverged))

        return result, jax.jvp(mapped, (state,), (jax.tree.map(cut, tangents[0]),))[1]

    return run(state, extra)


def blocked(value: T) -> T:
    """World-first arrays as stacks of blocks in the step's layout. The last world fills the rest.

    A loop over many ticks carries this, and so transposes only what its user code touches.
    """

    def split(array: jax.Array) -> jax.Array:
        blocks, size = _division(len(array))
        spare = jnp.broadcast_to(array[-1:], (blocks * size - len(array), *array.shape[1:]))
        whole = jnp.concatenate([array, spare]).reshape(blocks, size, *array.shape[1:])
        return jax.vmap(jnp.transpose)(whole)

    return jax.tree.map(split, value)


def unblocked(value: T, worlds: int) -> T:
    def join(array: jax.Array) -> jax.Array:
        whole = jax.vmap(jnp.transpose)(array)
        return whole.reshape(len(whole) * whole.shape[1], *whole.shape[2:])[:worlds]

    return jax.tree.map(join, value)


def _division(worlds: int) -> tuple[int, int]:
    """The number of blocks, and their size."""
    if worlds <= BLOCK or not on_cpu():
        return 1, worlds
    blocks = -(-worlds // BLOCK)
    return blocks, -(-worlds // (blocks * _LANES)) * _LANES


def _in_place(advance: Callable[[State], Changes], state: State) -> Changes:
    worlds = len(state.ticks)
    blocks, size = _division(worlds)
    if blocks == 1:
        return transposed(advance(transposed(state)))

    def block_at(state: State, start: Any) -> State:
        def cut(array: jax.Array) -> jax.Array:
            return lax.dynamic_slice_in_dim(array, start, size, allow_negative_indices=False)

        return jax.tree.map(cut, state)

    def advance_block(index: jax.Array, changed: Changes) -> Changes:
        # The last block may overlap the one before, whose worlds it then leaves alone.
        start = jnp.minimum(index * size, worlds - size)
        block = block_at(with_changes(state, changed), start)
        results = transposed(advance(_laid_out(transposed(block))))
        if worlds % size:
            fresh = start + jnp.arange(size) >= index * size
            results = changes(select_worlds(fresh, with_changes(block, results), block), block)

        def put(array: jax.Array, part: jax.Array) -> jax.Array:
            return lax.dynamic_update_slice_in_dim(
                array, part, start, 0, allow_negative_indices=False
            )

        return jax.tree.map(put, changed, results)

    shapes = jax.eval_shape(lambda: advance(transposed(block_at(state, 0))))
    return lax.fori_loop(0, blocks, advance_block, changing(state, shapes))


def _laid_out(block: State) -> State:
    """Have XLA transpose while it slices. It would otherwise do so in a second pass."""
    flat = lax.optimization_barrier(jax.tree.map(jnp.ravel, block))
    return jax.tree.map(lambda array, like: array.reshape(like.shape), flat, block)
