"""Running the physics of one world in all of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax

from argusjax._backend.update import Target, Update, updated
from argusjax._data.state import State
from argusjax._math.records import Changes, changes

# The physics never reads these, so a scene's behaviours and actuators are no part of its kernels.
_UNSEEN = ("memory", "controls", "log")


def in_every_world(
    target: Target,
    function: Callable[..., State],
    constants: tuple[Any, ...],
    state: State,
    *,
    shared: tuple[Any, ...] = (),
    own: tuple[Any, ...] = (),
    times: int | jax.Array = 1,
) -> State:
    """Apply `function(*constants, *shared, state, *own)`, which works in the step's layout.

    `own` are further arrays with a world axis. No derivative passes through a diverged world.
    """
    blank: dict[str, Any] = dict.fromkeys(_UNSEEN)
    update = Update(_in_one_world, (function, constants), _diverged)
    after = updated(target, update, shared, (replace(state, **blank), own), times)[0]
    return replace(after, **{name: getattr(state, name) for name in _UNSEEN})


def _in_one_world(
    function: Callable[..., State], constants: Any, shared: Any, world: Any
) -> Changes:
    state, own = jax.tree.map(lambda array: array.T[..., None], world)
    changed = changes((function(*constants, *shared, state, *own), own), (state, own))
    return [None if array is None else array[..., 0].T for array in changed]


def _diverged(world: tuple[State, Any]) -> Any:
    return world[0].diverged
