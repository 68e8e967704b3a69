"""Tracing small functions once for each shape of their arguments.

JAX takes as long to trace one product as to replay a whole function that it has traced before, and
tracing is a third of a compile.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import jax

Function = TypeVar("Function", bound=Callable[..., Any])


def traced_once(function: Function) -> Function:
    """Replay the function's jaxpr inside a trace. Its arguments must be arrays or records of them.

    Outside a trace the function runs as it is written, so NumPy arrays stay NumPy arrays.
    """
    replayed = jax.jit(function)

    @wraps(function)
    def either(*arguments: Any) -> Any:
        for leaf in jax.tree.leaves(arguments):
            if isinstance(leaf, jax.core.Tracer):
                return replayed(*arguments)
        return function(*arguments)

    return cast(Function, either)
