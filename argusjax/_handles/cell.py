"""The mutable cell that holds a state, and a handle's view of it."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import get_opaque_trace_state

from argusjax._backend.devices import on_host
from argusjax._data.model import Model
from argusjax._data.state import UNLIMITED, State

# An array with the world axis first or, in a single-world view, a Python number, bool or tuple.
Reading: TypeAlias = Any
# A number, a sequence or an array: one for all worlds, or one per world.
Value: TypeAlias = Any

_EVERYWHERE = np.array(True)

with jax.ensure_compile_time_eval():
    _TOP_LEVEL = get_opaque_trace_state()


class Cell:
    def __init__(self, model: Model, state: State) -> None:
        self.model = model
        self.state = state
        self._trace = get_opaque_trace_state()

    def check_writable(self) -> bool:
        """Also tells whether we are inside `jit`, `scan`, `vmap`, `grad` or another trace."""
        if get_opaque_trace_state() != self._trace:
            raise RuntimeError(
                "this simulation was made outside the function that JAX is tracing (jit, scan, "
                "vmap, grad, a control or a behaviour), so it cannot be changed here; use the one "
                "that the function is given, or make one with `s = sim.with_state(state)` and "
                "return `s.state`"
            )
        return bool(self._trace != _TOP_LEVEL)


@dataclass(frozen=True, eq=False)
class View:
    cell: Cell
    world: int | None = None  # set in a single-world view
    scope: jax.Array | None = None  # in a behaviour: the worlds that its writes may reach

    @property
    def worlds(self) -> int:
        return len(self.cell.state.ticks)

    def __str__(self) -> str:
        if self.world is not None:
            return f"world {self.world}"
        return "1 world" if self.worlds == 1 else f"{self.worlds} worlds"

    def present(self, array: jax.Array) -> Reading:
        if self.world is None:
            return array
        if isinstance(array, jax.core.Tracer):
            raise RuntimeError(
                "a single-world view reads Python values, which a traced state does not have; "
                "read all worlds and index the array"
            )
        return _tuples(on_host(array)[self.world].tolist())

    def mask(self, where: Value) -> Any:
        """The worlds that a write addresses, of shape `()` or `(worlds,)`."""
        mask = _EVERYWHERE if where is None else _as_array(where, "where")
        if mask.dtype != bool:
            raise TypeError(
                f"where has dtype {mask.dtype}; give a boolean mask of worlds, not indices"
            )
        self._check_shape("where", mask.shape, [()], ())
        if self.world is not None:
            mask = mask & (np.arange(self.worlds) == self.world)
        return mask if self.scope is None else mask & self.scope

    def flags(self, name: str, value: Value) -> Any:
        """A written truth value, of shape `()` or `(worlds,)`."""
        array = as_flags(value, name)
        self._check_shape(name, array.shape, [()], ())
        return array

    def numbers(
        self, name: str, value: Value, shared: list[tuple[int, ...]], per_world: tuple[int, ...]
    ) -> Any:
        """A written value, checked to have a shared shape or `(worlds, *per_world)`."""
        dtype = self.cell.state.bodies.position.dtype
        if type(value) in (float, int) and abs(value) <= UNLIMITED and () in shared:
            return np.array(value, dtype)
        array = as_numbers(value, name)
        self._check_shape(name, array.shape, shared, per_world)
        if array.dtype == dtype and not getattr(array, "weak_type", False):
            return array
        with np.errstate(over="ignore"):
            return array.astype(dtype)

    def _check_shape(
        self,
        name: str,
        shape: tuple[int, ...],
        shared: list[tuple[int, ...]],
        per_world: tuple[int, ...],
    ) -> None:
        batched = (self.worlds, *per_world)
        if shape not in shared and (self.world is not None or shape != batched):
            expected = " or ".join(map(str, shared))
            if self.world is None:
                expected += f" for all worlds, or {batched} for one per world"
            raise ValueError(f"{name} has shape {shape}; expected {expected}")


def as_flags(value: Value, name: str) -> Any:
    array = _as_array(value, name)
    if array.dtype != bool:
        raise TypeError(f"{name} has dtype {array.dtype}; give True, False or a boolean array")
    return array


def as_numbers(value: Value, name: str) -> Any:
    array = _as_array(value, name)
    if not any(jnp.issubdtype(array.dtype, kind) for kind in (jnp.floating, jnp.integer)):
        raise TypeError(f"{name} is {value!r}; give numbers")
    return array


def _as_array(value: Value, name: str) -> Any:
    if isinstance(value, jax.Array):
        return value
    try:
        if isinstance(value, list | tuple) and any(
            isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)
        ):
            return jnp.asarray(value)
        return np.asarray(float(value) if type(value) is int else value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is ragged; give numbers that form one array") from error


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
