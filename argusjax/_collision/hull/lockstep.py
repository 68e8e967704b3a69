"""Visiting a family's near pairs so that all worlds are at the same pair at the same time.

Other families go through each world's own list of near pairs. For hulls, each lane of a vector
would then gather every vertex from another place. Here the loop runs over the scene's pairs and
skips those that no world needs, so a vertex costs one load for all lanes. Reverse mode would store
something for every pair of such a loop, so a derivative goes through a list of those that mattered.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._math.bitsets import BitSet
from argusjax._math.derivatives import differentiated_as, kept
from argusjax._math.lists import if_any, scan_used, with_row

T = TypeVar("T")
Carry = TypeVar("Carry")


def scan_in_lockstep(
    visit: Callable[[Any, Carry, jax.Array], tuple[Carry, T]],
    is_worth: Callable[[Any, jax.Array], jax.Array],
    shared: Any,
    carry: Carry,
    near: BitSet,
    room: int,
) -> tuple[Carry, T, jax.Array]:
    """Scan `visit(shared, carry, place)` over the near places in a family that are worth it.

    Return the carry, a list of the results that changed it, and their number, which may exceed the
    list's room. Neither function may close over tracers.
    """
    visit = jax.jit(visit, inline=True)

    def run(visit: Any, shared: Any, carry: Carry, near: BitSet) -> tuple[Carry, Any, jax.Array]:
        def test(place: jax.Array, now: Any) -> Any:
            after, result = visit(shared, now[0], place)
            changes = jax.tree.leaves(jax.tree.map(jnp.not_equal, after, now[0]))

            def add(listed: Any) -> Any:
                rows, count = listed
                return with_row(rows, count, result), count + 1

            return after, if_any(reduce(jnp.logical_or, changes), add, now[1])

        def screen(place: jax.Array, now: Any) -> Any:
            return if_any(is_worth(shared, place), partial(test, place), now)

        def step(place: jax.Array, now: Any) -> Any:
            return if_any(near.has(place), partial(screen, place), now)

        none = jnp.int32(0)
        # A spare row takes the results that have no room.
        like = jax.eval_shape(visit, shared, carry, none)[1]
        empty = jax.tree.map(lambda a: lax.empty((room + 1, *a.shape), a.dtype), like)
        last = jnp.where(near.count > 0, near.length, none)
        carry, (rows, count) = lax.fori_loop(none, last, step, (carry, (empty, none)))
        return carry, jax.tree.map(lambda a: a[:room], rows), count

    def listed(shared: Any, carry: Carry, near: BitSet) -> tuple[Carry, T, jax.Array]:
        def place_only(shared: Any, carry: Carry, place: jax.Array) -> tuple[Carry, jax.Array]:
            return visit(shared, carry, place)[0], place

        places, count = kept(run(place_only, *lax.stop_gradient((shared, carry)), near)[1:])
        return *scan_used(visit, shared, carry, places, jnp.minimum(count, room)), count

    return differentiated_as(listed, partial(run, visit), shared, carry, near)
