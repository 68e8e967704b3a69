"""Loops over many ticks whose backward pass needs little memory.

Reverse mode keeps the state before each tick. Where that would be too much, it keeps only every
√n-th of n states, and runs each stretch between them again. That costs one more forward pass.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._math.derivatives import differentiated_as, filled
from argusjax._math.records import Changes, changes, repeated, select, with_changes

T = TypeVar("T")

# Reverse mode keeps every state as long as they fit in this many bytes.
MEMORY = 256 * 2**20


def long_scan(
    body: Callable[[T, jax.Array], tuple[T, Any]], start: T, length: int
) -> tuple[T, Any]:
    """Run `lax.scan` over `range(length)`. An array that no step changes is passed through."""
    closed, shapes = jax.make_jaxpr(body, return_shape=True)(start, jnp.int32(0))
    structure: Any = jax.tree.structure(start)
    jaxpr, leaves = closed.jaxpr, jax.tree.leaves(start)
    before, after = closed.in_avals[:-1], closed.out_avals[: len(leaves)]
    if structure != jax.tree.structure(shapes[0]) or any(
        (a.shape, a.dtype) != (b.shape, b.dtype) for a, b in zip(before, after, strict=True)
    ):
        # `lax.scan` either raises its own error for the mismatch or promotes a Python number.
        settled = jax.eval_shape(lambda: lax.scan(body, start, jnp.zeros(1, jnp.int32))[0])
        start = jax.tree.map(lambda a, like: jnp.asarray(a, like.dtype), start, settled)
        return long_scan(body, start, length)
    moves = [a is not b for a, b in zip(jaxpr.invars[:-1], jaxpr.outvars, strict=False)]
    size = sum(math.prod(a.shape) * a.dtype.itemsize for a in compress(before, moves))

    def step(given: Any, moving: list[Any], index: jax.Array) -> tuple[list[Any], Any]:
        results = jax.core.eval_jaxpr(jaxpr, given[0], *filled(moving, moves, given[1]), index)
        carry, record = jax.tree.unflatten(jax.tree.structure(shapes), results)
        return list(compress(jax.tree.leaves(carry), moves)), record

    def flat(given: Any, moving: list[Any]) -> tuple[list[Any], Any]:
        return lax.scan(lambda *now: step(given, *now), moving, jnp.arange(length, dtype=jnp.int32))

    def nested(given: Any, moving: list[Any]) -> tuple[list[Any], Any]:
        return _in_stretches(lambda *now: step(given, *now), moving, length)

    scan: Any = flat
    if size * length > MEMORY and length > 4:
        scan = partial(differentiated_as, nested, flat, guards=False)
    moving, records = scan((closed.consts, leaves), list(compress(leaves, moves)))
    return jax.tree.unflatten(structure, filled(moving, moves, leaves)), records


def long_repeat(change: Callable[[T], Changes], value: T, count: int | jax.Array) -> Changes:
    """Apply `change` as `repeated` does, but with the checkpoints of `long_scan`."""
    if not isinstance(count, int) or count <= 1:
        return repeated(change, value, count)
    end, _ = long_scan(lambda now, _: (with_changes(now, change(now)), None), value, count)
    return changes(end, value)


def _in_stretches(step: Callable[[T, jax.Array], tuple[T, Any]], start: T, length: int) -> Any:
    stretches = math.isqrt(length - 1) + 1
    spare = -length % stretches

    # The first stretch is padded to full length with steps whose results are discarded.
    def step_if_due(now: T, index: jax.Array) -> tuple[T, Any]:
        after, record = step(now, jnp.maximum(index, 0))
        return select(index >= 0, after, now) if spare else after, record

    def stretch(now: T, indices: jax.Array) -> tuple[T, Any]:
        return lax.scan(step_if_due, now, indices)

    indices = jnp.arange(-spare, length, dtype=jnp.int32).reshape(stretches, -1)
    end, records = lax.scan(jax.checkpoint(stretch, prevent_cse=False), start, indices)
    return end, jax.tree.map(lambda a: a.reshape(indices.size, *a.shape[2:])[spare:], records)
