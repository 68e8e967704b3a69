"""Anderson's acceleration of a linear iteration that converges slowly in a few directions.

Each round ends at the combination of all rounds' results whose change would be least. For a linear
iteration that is equivalent to GMRES (Walker and Ni 2011), so a slow direction costs about one
round, however slow it is. The differences between rounds are kept orthonormal by Gram-Schmidt.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._math.lists import dot, if_any, row_at, unwritten, with_row
from argusjax._math.records import masked, record, scaled, select, zeros_like

T = TypeVar("T")

_MEMORY = 16  # After so many differences, the method starts again.
_ROUNDINGS = 64  # A difference within this many rounding errors of the change tells nothing.
# A round is dropped, and is the last, if its change is this many times the first one's. So it is if
# its result has outgrown the first one's by the second factor, as that of a singular system does.
_DIVERGING, _MOST_GROWTH = 4.0, 1e5


@record
class _Round:
    """A round's result and its change, or a combination of such."""

    result: Any
    change: jax.Array

    def less(self, other: "_Round", share: Any) -> "_Round":
        return jax.tree.map(lambda a, b: a - b * share, self, other)


def accelerated(
    step: Callable[[T], T], measure: Callable[[T], jax.Array], zero: T, share: Any, rounds: Any
) -> T:
    """Iterate an affine `step` from `zero`, for so many `rounds` at most.

    `measure` is linear, and gives a vector. The iteration ends once that changes by no more than
    this `share` of itself.
    """

    def advance(search: tuple[Any, ...]) -> tuple[Any, ...]:
        _, count, start, last, basis, most = search
        result = step(start)
        now = _Round(result, measure(result) - measure(start))
        size = dot(now.change, now.change)
        largest = jnp.stack([jnp.abs(a).max(initial=0) for a in jax.tree.leaves(result)]).max()
        most = select(count == 0, (_DIVERGING**2 * size, _MOST_GROWTH * largest), most)
        is_sound = (count == 0) | ((size <= most[0]) & (largest <= most[1]))
        is_far = size > share**2 * dot(measure(result), measure(result))
        going = is_sound & is_far & (count + 1 < rounds)

        def mix(old: tuple[T, _Round]) -> tuple[T, _Round]:
            return _mixed(now, now.less(last, 1), old[1], (count - 1) % _MEMORY)

        start, basis = if_any(going & (count > 0), mix, (result, basis))
        return going, count + 1, start, select(is_sound, now, last), basis, most

    blank = _Round(zero, zeros_like(measure(zero)))
    basis, most = unwritten(blank, (_MEMORY,)), (blank.change[0],) * 2
    search = True, jnp.int32(0), zero, blank, basis, most
    result: T = lax.while_loop(lambda search: search[0], advance, search)[3].result
    return result


def _mixed(now: _Round, difference: _Round, basis: _Round, known: jax.Array) -> tuple[Any, _Round]:
    """Add a difference to the `known` ones, and take them all out of this round."""

    def without(place: jax.Array, both: tuple[_Round, ...]) -> tuple[_Round, ...]:
        own = row_at(basis, place)
        return tuple(each.less(own, dot(each.change, own.change)) for each in both)

    noise = (_ROUNDINGS * jnp.finfo(now.change.dtype).eps) ** 2 * dot(now.change, now.change)
    now, new = lax.fori_loop(jnp.int32(0), known, without, (now, difference))
    square = dot(new.change, new.change)
    new = masked(square > noise, scaled(new, lax.rsqrt(square)))
    return now.less(new, dot(now.change, new.change)).result, with_row(basis, known, new)
