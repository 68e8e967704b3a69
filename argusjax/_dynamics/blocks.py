"""Running the physics on blocks of worlds whose working arrays stay in the CPU's cache."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.state import State
from argusjax._dynamics.layout import transposed
from argusjax._math.backend import on_cpu, single_kernel
from argusjax._math.records import Changes, changes, select_worlds, with_changes

BLOCK = 64

# Takes and returns a state in the step's layout.
Advance = Callable[[State], State]


def in_blocks(advance: Advance, state: State) -> State:
    """Apply `advance` to all worlds. No gradient flows through a world that ends up diverged."""

    @jax.jit
    def changes_of(block: State) -> Changes:
        return changes(advance(block), block)

    @jax.custom_jvp
    def run(state: State) -> Changes:
        return _in_place(single_kernel(changes_of), state)

    @run.defjvp
    def _(primals: tuple[State], tangents: tuple[State]) -> tuple[Changes, Changes]:
        result = run(*primals)
        diverged = with_changes(primals[0], result).diverged

        def cut(tangent: jax.Array) -> jax.Array:
            # Zero times a diverged world's NaN is NaN, so this must be a selection.
            if tangent.dtype == jax.dtypes.float0:
                return tangent
            return select_worlds(diverged, jnp.zeros_like(tangent), tangent)

        # The checkpoint has the backward pass recompute each block's substeps, in the cache.
        mapped = jax.checkpoint(lambda state: _mapped(jax.checkpoint(changes_of), state))
        return result, jax.jvp(mapped, primals, jax.tree.map(cut, tangents))[1]

    return with_changes(state, run(state))


def _is_one_block(state: State) -> bool:
    return len(state.ticks) <= BLOCK or not on_cpu()


def _in_place(changes_of: Callable[[State], Changes], state: State) -> Changes:
    if _is_one_block(state):
        return transposed(changes_of(transposed(state)))
    worlds = len(state.ticks)

    def block_at(state: State, start: Any) -> State:
        def cut(array: jax.Array) -> jax.Array:
            return lax.dynamic_slice_in_dim(array, start, BLOCK, allow_negative_indices=False)

        return jax.tree.map(cut, state)

    def advance_block(index: jax.Array, changed: Changes) -> Changes:
        # The last block may overlap the one before, whose worlds it then leaves alone.
        start = jnp.minimum(index * BLOCK, worlds - BLOCK)
        block = block_at(with_changes(state, changed), start)
        results = transposed(changes_of(transposed(block)))
        if worlds % BLOCK:
            fresh = start + jnp.arange(BLOCK) >= index * BLOCK
            results = changes(select_worlds(fresh, with_changes(block, results), block), block)

        def put(array: jax.Array, part: jax.Array) -> jax.Array:
            return lax.dynamic_update_slice_in_dim(
                array, part, start, 0, allow_negative_indices=False
            )

        return jax.tree.map(put, changed, results)

    shapes = jax.eval_shape(lambda: changes_of(transposed(block_at(state, 0))))
    pairs = zip(jax.tree.leaves(state), shapes, strict=True)
    changing: Changes = [None if shape is None else array for array, shape in pairs]
    return lax.fori_loop(0, -(-worlds // BLOCK), advance_block, changing)


def _mapped(changes_of: Callable[[State], Changes], state: State) -> Changes:
    """Like `_in_place`, whose gradient would cost a pass over all worlds for each block."""
    if _is_one_block(state):
        return transposed(changes_of(transposed(state)))
    worlds = len(state.ticks)
    blocks = -(-worlds // BLOCK)

    def split(array: jax.Array) -> jax.Array:
        spare = jnp.broadcast_to(array[-1:], (blocks * BLOCK - worlds, *array.shape[1:]))
        return jnp.concatenate([array, spare]).reshape(blocks, BLOCK, *array.shape[1:])

    results = lax.map(
        lambda block: transposed(changes_of(transposed(block))), jax.tree.map(split, state)
    )
    return jax.tree.map(lambda a: a.reshape(blocks * BLOCK, *a.shape[2:])[:worlds], results)
