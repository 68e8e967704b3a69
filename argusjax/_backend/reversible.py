"""Reverse mode through a `while` loop, which JAX does not offer.

The forward pass keeps what the last round needs. Each earlier round is reached by running the loop
again from its start. That takes no memory, and time that grows with the square of the rounds, so it
suits a loop that mostly goes round once.
"""

from collections.abc import Callable
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from argusjax._math.derivatives import filled
from argusjax._math.records import zeros_like


def reversible(closed: Any) -> Callable[..., list[Any]]:
    """Return a jaxpr as a function whose outermost `while` loops have a reverse derivative."""
    jaxpr = getattr(closed, "jaxpr", closed)
    equations = [
        each.replace(primitive=_WHILE) if each.primitive.name == "while" else each
        for each in jaxpr.eqns
    ]
    swapped = jaxpr.replace(eqns=equations)
    return core.jaxpr_as_fun(
        swapped if jaxpr is closed else core.ClosedJaxpr(swapped, closed.consts)
    )


def _bounded(cotangent: jax.Array) -> jax.Array:
    """Keep a derivative that explodes over many rounds from overflowing. A NaN stays one."""
    most = float(jnp.finfo(cotangent.dtype).max) ** 0.4
    return jnp.clip(cotangent, -most, most)


class _ReversibleWhile(core.Primitive):
    def bind(self, *operands: Any, **params: Any) -> Any:
        loop = _Loop(**params)
        call = jax.custom_vjp(lambda *operands: lax.while_p.bind(*operands, **params))
        call.defvjp(loop.forward, loop.backward, symbolic_zeros=True)
        # A custom rule's integer results get tangents of type float0, which a bitwise OR drops.
        results = call(*operands)
        return [a if jnp.issubdtype(a.dtype, jnp.floating) else a | a for a in results]


_WHILE = _ReversibleWhile("while")
_WHILE.multiple_results = True


class _Loop:
    """The operands are the test's constants, the body's constants, and the carry."""

    def __init__(
        self, cond_jaxpr: Any, body_jaxpr: Any, cond_nconsts: int, body_nconsts: int
    ) -> None:
        self._test, self._body = core.jaxpr_as_fun(cond_jaxpr), reversible(body_jaxpr)
        self._middle, self._end = cond_nconsts, cond_nconsts + body_nconsts
        self._floats = [jnp.issubdtype(a.dtype, jnp.floating) for a in body_jaxpr.out_avals]
        self._linearised = jax.jit(self._round, inline=True)

    def forward(self, *given: Any) -> tuple[list[Any], Any]:
        operands = [each.value for each in given]
        self._active = [each.perturbed for each in given[self._middle : self._end]]
        count, carry, residuals = self._run(operands, None)
        return carry, (operands, count, residuals)

    def backward(self, kept: Any, given: Any) -> tuple[Any, ...]:
        operands, count, residuals = kept
        constants = list(compress(operands[self._middle : self._end], self._active))
        cotangents = [
            each if isinstance(each, jax.Array) else jnp.zeros(each.shape, each.dtype)
            for each in compress(given, self._floats)
        ]

        def undo(now: Any) -> Any:
            count, residuals, sums, cotangents = now
            own, cotangents = jax.tree.unflatten(self._pull, residuals)(cotangents)
            cotangents = list(map(_bounded, cotangents))
            residuals = self._run(operands, count - 1, residuals)[2]
            return count - 1, residuals, jax.tree.map(jnp.add, sums, own), cotangents

        start = count, residuals, zeros_like(constants), cotangents
        *_, sums, cotangents = lax.while_loop(lambda now: now[0] > 0, undo, start)
        places = [False] * self._middle + self._active + self._floats
        return tuple(filled([*sums, *cotangents], places, [None] * len(places)))

    def _round(self, constants: list[Any], carry: list[Any]) -> tuple[list[Any], list[Any]]:
        """Return the next carry, and the arrays that the round's backward pass needs."""

        def body(varied: list[Any], floats: list[Any]) -> tuple[list[Any], list[Any]]:
            results = self._body(
                *filled(varied, self._active, constants), *filled(floats, self._floats, carry)
            )
            return list(compress(results, self._floats)), results

        inputs = list(compress(constants, self._active)), list(compress(carry, self._floats))
        _, pull, results = jax.vjp(body, *inputs, has_aux=True)
        residuals, self._pull = jax.tree.flatten(pull)
        return results, residuals

    def _run(self, operands: list[Any], rounds: Any, residuals: Any = None) -> Any:
        """Go round so many times, or else until the test fails."""
        constants, carry = operands[self._middle : self._end], operands[self._end :]
        if residuals is None:
            shapes = self._linearised.eval_shape(constants, carry)[1]
            residuals = [lax.empty(each.shape, each.dtype) for each in shapes]

        def goes_on(now: Any) -> Any:
            if rounds is not None:
                return now[0] < rounds
            return self._test(*operands[: self._middle], *now[1])[0]

        def once(now: Any) -> Any:
            return now[0] + 1, *self._linearised(constants, now[1])

        return lax.while_loop(goes_on, once, (jnp.int32(0), carry, residuals))
