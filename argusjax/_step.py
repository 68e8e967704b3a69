"""The pure step."""

import jax
from jax import lax

from argusjax._data.model import Model
from argusjax._data.state import State
from argusjax._dynamics.tick import physics
from argusjax._handles.behavior import run_behaviors
from argusjax._math.records import Changes, changes, with_changes


@jax.jit
def _tick(model: Model, state: State) -> Changes:
    with jax.named_scope("physics"):
        after = physics(model.topology, model.dt, model.substeps, state)
    with jax.named_scope("behaviors"):
        after = run_behaviors(model, after)
    return changes(after, state)


def step(model: Model, state: State) -> State:
    """The state of all worlds one tick later: physics, then behaviours."""
    return with_changes(state, _tick(model, state))


@jax.jit
def _ticks(model: Model, state: State, count: jax.Array) -> Changes:
    return _repeated(model, state, count)


def _repeated(model: Model, state: State, count: int | jax.Array) -> Changes:
    pairs = zip(jax.tree.leaves(state), _tick.eval_shape(model, state), strict=True)
    changing = [None if shape is None else array for array, shape in pairs]
    return lax.fori_loop(0, count, lambda _, now: _tick(model, with_changes(state, now)), changing)


def advance(model: Model, state: State, count: int | jax.Array, *, traced: bool) -> State:
    """Take several ticks. Outside a trace, one compiled loop serves every count.

    Inside one, a Python count makes a scan, which reverse mode can differentiate.
    """
    if traced and isinstance(count, int) and count == 1:
        return step(model, state)
    return with_changes(state, (_repeated if traced else _ticks)(model, state, count))
