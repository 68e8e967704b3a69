"""Sets of small integers as words of 32 bits, for the few pairs among many that pass a test."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap

from argusjax._math.indexing import take
from argusjax._math.lists import first_reaching
from argusjax._math.records import masked, record

Test = Callable[[Any, jax.Array], jax.Array]

_BITS = 32


@record
class BitSet:
    length: int = field(metadata={"static": True})  # Every member is less than this.
    words: jax.Array
    so_far: jax.Array  # This counts the members up to the end of each word.

    @staticmethod
    def where(test: Test, shared: Any, length: int) -> BitSet:
        """Return the numbers that pass `test(shared, number)`, which may not close over tracers.

        They are tested in turn, so a branch in the test saves time. Under `vmap`, where it would
        not, they are tested all at once.
        """
        # Without the `jit`, the test's tables would be operands, which `custom_vmap` cannot batch.
        words = custom_vmap(jax.jit(partial(_in_turn, test, length)))

        @words.def_vmap
        def _(size: int, batched: list[Any], shared: Any) -> tuple[jax.Array, bool]:
            axes = jax.tree.map(lambda flag: 0 if flag else None, batched)
            return jax.vmap(partial(_at_once, test, length), axes)(shared), True

        found = words(lax.stop_gradient(shared))
        return BitSet(length, found, lax.cumsum(_size(found)))

    @property
    def count(self) -> jax.Array:
        return self.so_far[-1]

    def has(self, number: jax.Array) -> jax.Array:
        bit = number.astype(np.uint32)
        return (take(self.words, bit >> 5) >> (bit & 31)) & 1 > 0

    def nth(self, index: jax.Array) -> jax.Array:
        """Return the member with this index, or some number in range if there are not that many."""
        word = first_reaching(self.so_far, index + 1)
        bits, so_far = take((self.words, self.so_far), word)
        number, later = word * _BITS, so_far - 1 - index
        for step in (step for step in (16, 8, 4, 2, 1) if step < self.length):
            is_higher = _size(bits >> step) > later
            bits, number = jnp.where(is_higher, bits >> step, bits), number + is_higher * step
        return jnp.minimum(number, self.length - 1)


def _size(words: jax.Array) -> jax.Array:
    return lax.population_count(words).astype(np.int32)


def _in_turn(test: Test, length: int, shared: Any) -> jax.Array:
    def word(first: jax.Array) -> jax.Array:
        def add(bits: jax.Array, bit: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
            return jnp.where(test(shared, first + bit[0]), bits | bit[1], bits), None

        return lax.scan(add, jnp.uint32(0), (jnp.asarray(places), jnp.asarray(values)))[0]

    places = np.arange(min(length, _BITS), dtype=np.int32)
    values, firsts = np.uint32(1) << places.astype(np.uint32), np.arange(0, length, _BITS)
    # The last word is tested past the end, and those bits are cleared.
    valid = (1 << np.minimum(length - firsts, _BITS).astype(np.int64)) - 1
    return lax.map(word, firsts.astype(np.int32)) & valid.astype(np.uint32)


def _at_once(test: Test, length: int, shared: Any) -> jax.Array:
    flags = jax.vmap(partial(test, shared))(jnp.arange(length, dtype=np.int32))
    flags = jnp.pad(flags, (0, -length % _BITS)).reshape(-1, _BITS)
    return masked(flags, np.uint32(1) << np.arange(_BITS, dtype=np.uint32)).sum(1, dtype=np.uint32)
