"""Splitting the substeps of a world whose motion is too violent for them.

This is step-size control with rejection (Hairer, Nørsett and Wanner 1993, section II.4). A tick is
taken in *spans*, each of the scene's number of substeps, and usually in one. Each substep reports
its *excess*: its length over the longest that would have been safe. A span with an excess above one
is thrown away, and the rest of the tick is taken in more, shorter spans. Each world has its own
number of `splits`, and keeps it from tick to tick, since steps of uneven length lose energy.
"""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._dynamics.context import StepContext, SubstepState, rescaled
from argusjax._math.records import record

# A substep is split into this many at most.
MOST_SPLITS = 256
# The splits leave this much room, and grow by no more than this factor at once: what a failed span
# reports may be far off.
_ROOM, _GROWTH = 1.2, 8.0

Substep = Callable[
    [StepContext, SubstepState, jax.Array, jax.Array], tuple[SubstepState, jax.Array]
]


@record
class _Progress:
    now: SubstepState  # Its warm start is that of a substep of the scene's length.
    left: jax.Array  # This share of the tick is still to be taken.
    splits: jax.Array
    needed: jax.Array  # The last span needed this many splits, which need not be a whole number.


def take_substeps(
    substep: Substep, context: StepContext, start: SubstepState, count: int
) -> tuple[SubstepState, jax.Array]:
    """Return the end of the tick, and the splits with which the next one begins."""
    state, zero = context.state, context.links.zero

    def span(before: _Progress) -> _Progress:
        spans = jnp.maximum(jnp.ceil(before.left * before.splits - 0.01), 1)
        share = lax.stop_gradient(before.left / spans)
        h, begun = share * context.h, lax.stop_gradient(1 - before.left) * context.dt

        def advance(now: SubstepState, middle: jax.Array) -> tuple[SubstepState, jax.Array]:
            return substep(context, now, h, begun + middle * h)

        middles = jnp.arange(count, dtype=zero.dtype) + 0.5

        def warmed(now: SubstepState, ratio: jax.Array) -> SubstepState:
            return lax.cond(share < 1, lambda: rescaled(context, now, ratio), lambda: now)

        after, excess = lax.scan(advance, warmed(before.now, share), middles)
        # A NaN asks for nothing: shorter substeps cannot mend one that no earlier excess foretold.
        excess = lax.stop_gradient(jnp.where(excess > 0, excess, 0)).max()
        needed = jnp.where(excess < _GROWTH, excess, _GROWTH) / share
        finer = jnp.minimum(jnp.ceil(jnp.maximum(needed, before.splits) * _ROOM), MOST_SPLITS)
        taken = _Progress(
            warmed(after, 1 / share),
            jnp.where(spans > 1, before.left - share, 0),
            before.splits,
            needed,
        )
        is_safe = (excess <= 1) | (before.splits >= MOST_SPLITS)
        return lax.cond(is_safe, lambda: taken, lambda: replace(before, splits=finer))

    splits = jnp.clip(state.warm_start.splits.astype(zero.dtype), 1, MOST_SPLITS)
    # A frozen world takes no substeps, so it costs its neighbours nothing.
    left = jnp.where(state.diverged, zero, 1)
    end = lax.while_loop(lambda now: now.left > 0, span, _Progress(start, left, splits, zero))
    enough = jnp.maximum(jnp.ceil(end.needed * _ROOM), 1)
    return end.now, jnp.where(2 * enough <= end.splits, enough, end.splits).astype(jnp.int32)
