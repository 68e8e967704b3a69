"""Programs of one world, and their derivatives, described without tracing them.

A program knows its inputs, its outputs and a key. So JAX can transform a call of it, and the cache
can find its kernel, before anything has been traced. It is traced only if it must be compiled.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from argusjax._backend import store
from argusjax._backend.reverse.sweeps import pulled_back
from argusjax._math.derivatives import filled, guarded

Flags: TypeAlias = tuple[bool, ...]


class Aval(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return bool(self.dtype.kind == "f")


@dataclass(frozen=True)
class Program:
    """A function of one world's arrays. Programs with the same key are equal."""

    key: str
    function: Callable[..., Sequence[Any]] = field(compare=False, repr=False)
    inputs: tuple[Aval, ...] = field(compare=False, repr=False)
    outputs: tuple[Aval, ...] = field(compare=False, repr=False)
    # The first `shared` inputs are the same for all worlds, and have no derivative.
    shared: int = field(compare=False, repr=False)
    # In an *update*, output k replaces input `updated[k]`, and the first input is the number of
    # repetitions. The derivatives of an update are those of a single repetition.
    updated: tuple[int, ...] = field(default=(), compare=False, repr=False)
    # `void` is the index of a boolean output that, if set, zeroes all of a world's derivatives.
    void: int | None = field(default=None, compare=False, repr=False)
    # A JVP program records its primal program, and which of that program's inputs are active.
    tangent_of: "tuple[Program, Flags] | None" = field(default=None, compare=False, repr=False)

    def jaxpr(self) -> Any:
        return _traced(self)


@lru_cache(maxsize=16)
def _traced(program: Program) -> Any:
    return traced(program.function, program.inputs)


def traced(function: Callable[..., Any], inputs: Iterable[Aval]) -> Any:
    return jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct(*aval) for aval in inputs))


def tangents_of(program: Program, active: Flags) -> Program:
    """Return the JVP program, from the inputs and active tangents to the outputs' tangents."""

    def forward(*operands: Any) -> list[Any]:
        values, tangents = operands[: len(active)], operands[len(active) :]
        run = core.jaxpr_as_fun(guarded(program.jaxpr()))

        def function(*varied: Any) -> Any:
            results = run(*filled(varied, active, values))
            void = False if program.void is None else results[program.void]
            return list(compress(results, _floats(program))), void

        varied = tuple(compress(values, active))
        _, results, void = jax.jvp(function, varied, tangents, has_aux=True)
        return _unless(void, results)

    return Program(
        store.key_of("tangents", program.key, active),
        forward,
        (*program.inputs, *compress(program.inputs, active)),
        tuple(compress(program.outputs, _floats(program))),
        program.shared,
        tangent_of=(program, active),
    )


def cotangents_of(program: Program, active: Flags, given: Flags) -> Program:
    """Return the VJP program, from the inputs and the `given` cotangents to the active inputs'."""
    chosen = tuple(filled(given, _floats(program), _floats(program)))

    def backward(*operands: Any) -> list[Any]:
        values, cotangents = operands[: len(active)], operands[len(active) :]
        places = compress(range(len(chosen)), chosen)
        closed, seeds = program.jaxpr(), dict(zip(places, cotangents, strict=True))
        if program.void is None:
            return pulled_back(closed, values, active, seeds)

        # The way back gives only cotangents, so the flag is made the slope by one more input.
        def flagged(probe: Any, *values: Any) -> list[Any]:
            results = core.jaxpr_as_fun(closed)(*values)
            return [*results, jnp.where(results[program.void], probe, 0)]

        one = np.float32(1)
        closed = traced(flagged, (Aval((), one.dtype), *program.inputs))
        void, *found = pulled_back(closed, (one, *values), (True, *active), seeds | {-1: one})
        return _unless(void > 0, found)

    return Program(
        store.key_of("cotangents", program.key, active, given),
        backward,
        (*program.inputs, *compress(program.outputs, chosen)),
        tuple(compress(program.inputs, active)),
        program.shared,
    )


def _floats(program: Program) -> Flags:
    return tuple(aval.is_float for aval in program.outputs)


def _unless(void: Any, derivatives: Sequence[Any]) -> list[Any]:
    # Multiplying by zero would keep a NaN, so the derivatives are zeroed by a selection.
    return [each if void is False else jnp.where(void, 0, each) for each in derivatives]
