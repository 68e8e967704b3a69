"""Ticks with user code before and after each, inside a trace and outside one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._backend.checkpoints import long_scan
from argusjax._data.model import Model
from argusjax._data.state import State
from argusjax._math.records import changes, with_changes
from argusjax._step import advance

Control = Callable[[State, jax.Array, Any], tuple[State, Any]]
Record = Callable[[State], Any]


def scanned(
    model: Model, state: State, ticks: int, control: Control | None, record: Record, carry: Any
) -> tuple[State, Any, Any]:
    """Run the ticks as one scan."""

    def tick(now: tuple[State, Any], index: jax.Array) -> tuple[tuple[State, Any], Any]:
        state, carry = now if control is None else control(now[0], index, now[1])
        state = advance(model, state, 1, traced=True)
        return (state, carry), record(state)

    (state, carry), records = long_scan(tick, (state, carry), ticks)
    return state, carry, records


def looped(
    model: Model, state: State, ticks: int, control: Control | None, record: Record, carry: Any
) -> tuple[State, Any, Any]:
    """Run the ticks in a Python loop around the step that is already compiled.

    A scan could not be interrupted, and XLA would compile all of it anew for each call.
    """

    @jax.jit
    def controlled(state: State, index: jax.Array, carry: Any) -> tuple[Any, Any]:
        assert control is not None
        after, carry = control(state, index, carry)
        return changes(after, state), carry

    read = jax.jit(lambda state: record(state))  # A new lambda makes JAX reread the closure.

    @partial(jax.jit, donate_argnums=0)
    def recorded(records: Any, state: State, index: jax.Array) -> Any:
        return jax.tree.map(lambda rows, row: rows.at[index].set(row), records, read(state))

    records = jax.tree.map(lambda a: jnp.zeros((ticks, *a.shape), a.dtype), read.eval_shape(state))
    for index in np.arange(ticks, dtype=np.int32):
        if control is not None:
            changed, carry = controlled(state, index, carry)
            state = with_changes(state, changed)
        state = advance(model, state, 1, traced=False)
        if records is not None:
            records = recorded(records, state, index)
    return state, carry, records
