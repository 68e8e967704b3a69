"""The pure step."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax

from argusjax._backend.checkpoints import long_repeat
from argusjax._backend.update import Update, updated
from argusjax._data.model import Model, checked_state
from argusjax._data.state import State
from argusjax._docking.tick import tick
from argusjax._dynamics.constraints.system import has_constraints
from argusjax._handles.behavior import run_behaviors
from argusjax._handles.sensors import sample_sensors
from argusjax._math.records import Changes, changes, with_changes

# A stretch of ticks has about `_STRETCH` link-substeps of a few hundredths of a microsecond each. A
# batch of fewer than `_FEWEST` worlds costs as much as one of `_FEWEST`.
_STRETCH, _FEWEST = 5_000_000, 16


def step(model: Model, state: State) -> State:
    """The state of all worlds one tick later: physics, docking, then behaviours."""
    return with_changes(state, _tick(model, checked_state(model, state)))


def advance(model: Model, state: State, count: int | jax.Array, *, traced: bool) -> State:
    """Take several ticks. Outside a trace, one compiled loop serves every count."""
    # The starting states are not needed, and each array passed in costs dispatch time.
    unused: Any = None
    model = replace(model, starts=unused, fillings=model.fillings if model.behaviors else unused)
    return with_changes(state, (_ticks if traced else _compiled_ticks)(model, state, count))


def stretches(model: Model, state: State, count: int) -> Iterator[int]:
    """Split the ticks into stretches, so that Python sees an interrupt several times a second."""
    if count <= 1:
        return iter([count])
    tree, worlds = model.topology, max(len(state.ticks), _FEWEST)
    work = (
        worlds * (len(tree.links) + 1) * (model.substeps + 1) * (3 if has_constraints(tree) else 1)
    )
    most = max(1, _STRETCH // work)
    return (min(most, count - done) for done in range(0, count, most))


def _physics(model: Model, state: State, count: int | jax.Array) -> State:
    tree = model.topology
    update = Update(tick, (tree, model.dt, model.substeps), _diverged)
    geometry = model.geometry if len(tree.pairs) else None
    # The physics never reads these, so behaviours and plain actuators are no part of its kernel.
    names = ("memory", "log", "origin", *(() if tree.file.actuators else ("controls",)))
    unseen = {name: getattr(state, name) for name in names}
    blank: dict[str, Any] = dict.fromkeys(unseen)
    with jax.named_scope("physics"):
        after = updated(model.target, update, geometry, replace(state, **blank), count)
    return replace(after, **unseen)


def _diverged(state: State) -> jax.Array:
    return state.diverged


@jax.jit
def _tick(model: Model, state: State) -> Changes:
    after = _physics(model, sample_sensors(model, state), 1)
    with jax.named_scope("behaviors"):
        after = run_behaviors(model, after)
    return changes(after, state)


def _ticks(model: Model, state: State, count: int | jax.Array) -> Changes:
    if model.behaviors or any(sensor.is_sampled for sensor in model.sensors):
        return long_repeat(partial(_tick, model), state, count)
    # Without behaviours, each world takes all its ticks while it is in the CPU's cache.
    return changes(_physics(model, state, count), state)


_compiled_ticks = jax.jit(_ticks)
