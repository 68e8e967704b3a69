"""From a jaxpr to the intermediate form, by one rule for each primitive.

A rule takes the builder, the equation and its operands as arrays, and returns the result, or a
list of them. The rules live in `rules/`, one file for each family of primitives.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from jax.extend import core

from argusjax._backend.native import arrays
from argusjax._backend.native.arrays import Array
from argusjax._backend.native.builder import Builder

Equation: TypeAlias = Any
Rule = TypeVar("Rule", bound=Callable[..., Array | Sequence[Array]])

RULES: dict[str, Callable[..., Any]] = {}
DTYPES = frozenset(
    map(np.dtype, ("bool", "int32", "uint32", "int64", "uint64", "float32", "float64"))
)


class UnsupportedError(NotImplementedError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f'the native back end cannot compile {what}; use backend="portable", or add a rule '
            "for it in argusjax/_backend/native/rules"
        )


def rule(*primitives: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(primitives, function))
        return function

    return register


def checked_dtype(aval: Any) -> np.dtype:
    if aval.dtype not in DTYPES:
        raise UnsupportedError(f"values of type {aval.dtype}")
    return np.dtype(aval.dtype)


def lower(b: Builder, program: Any, operands: Sequence[Array]) -> list[Array]:
    """Append the code of a jaxpr, which may be closed, and return its results."""
    jaxpr, constants = getattr(program, "jaxpr", program), getattr(program, "consts", ())
    known = dict(zip(jaxpr.invars, operands, strict=True))
    for variable, value in zip(jaxpr.constvars, constants, strict=True):
        known[variable] = _constant(b, variable.aval, value)

    def read(atom: Any) -> Array:
        return _constant(b, atom.aval, atom.val) if isinstance(atom, core.Literal) else known[atom]

    for equation in jaxpr.eqns:
        name, avals = equation.primitive.name, [each.aval for each in equation.outvars]
        if name not in RULES:
            raise UnsupportedError(f"the primitive {name!r}")
        if [checked_dtype(aval) for aval in avals if 0 not in aval.shape]:
            results = RULES[name](b, equation, *map(read, equation.invars))
        else:
            results = [_constant(b, aval, np.zeros(aval.shape)) for aval in avals]
        results = [results] if isinstance(results, Array) else results
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _constant(b: Builder, aval: Any, value: Any) -> Array:
    return arrays.constant(b, np.asarray(value, checked_dtype(aval)))
