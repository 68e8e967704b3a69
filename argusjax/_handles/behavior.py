"""Running behaviours: user functions that act once a tick, on all worlds at once."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._backend.devices import common
from argusjax._data.model import Model
from argusjax._data.state import State
from argusjax._handles.cell import Cell, View
from argusjax._handles.entity import Entity
from argusjax._handles.joint import Joint
from argusjax._handles.world import World
from argusjax._math.records import select_worlds


class Context:
    """The argument of a behaviour, through which it reads and writes all worlds at once."""

    entity: Entity
    """This is the body that the behaviour was added to."""
    joint: Joint | None
    """This is the first joint that was declared with that body, or `None`."""
    world: World
    """This leads to the handles of everything else in the scene."""
    time: jax.Array
    """The time since each world's reset is in seconds: `(worlds,)`."""
    dt: float
    """The length of a tick is in seconds."""
    key: jax.Array
    """The random key is new for each tick and behaviour. Draw `(worlds,)` numbers from it."""
    memory: dict[str, Any]
    """The memory has a value per world for each name that `add_behavior` declared."""

    def __init__(self, view: View, body: int, key: jax.Array) -> None:
        model = view.cell.model
        self.entity = Entity(view, body)
        own = self.entity._declared_joints()
        self.joint = Joint(view, own[0], quiet=True) if own else None
        self.world = World(view)
        self.time = self.world.time
        self.dt = model.dt
        self.key = key
        self.memory = self.entity.memory


def run_behaviors(model: Model, state: State) -> State:
    if not model.behaviors:
        return state
    # All worlds hold the same seed and age, and no reset touches them.
    seed, age = (common(model.target.mesh, each) for each in (state.log.seed, state.log.age))
    key = jax.random.fold_in(jax.random.key(seed), age)
    cell = Cell(model, replace(state, log=replace(state.log, age=state.log.age + 1)))
    for index, behavior in enumerate(model.behaviors):
        scope = cell.state.bodies.alive[:, behavior.body] & ~cell.state.diverged
        context = Context(View(cell, scope=scope), behavior.body, jax.random.fold_in(key, index))
        behavior.update(context)
        cell.state = _remembered(cell.state, context, scope)
    return cell.state


def _remembered(state: State, context: Context, scope: jax.Array) -> State:
    name = context.entity.name
    old = state.memory.get(name, {})
    if set(context.memory) != set(old):
        raise KeyError(
            f"a behaviour of {name!r} left the memory with {sorted(context.memory)}, but it has "
            f"{sorted(old)}; declare each name with add_behavior(..., memory={{name: start}})"
        )
    new = {}
    for key, before in old.items():
        value = jnp.asarray(context.memory[key])
        if value.shape not in (before.shape, before.shape[1:]):
            raise ValueError(
                f"memory {key!r} of {name!r} was given shape {value.shape}; expected "
                f"{before.shape[1:]} for all worlds, or {before.shape} for one per world"
            )
        if jnp.result_type(before.dtype, value.dtype).kind != before.dtype.kind:
            raise TypeError(
                f"memory {key!r} of {name!r} holds {before.dtype} but was given {value.dtype}; "
                "declare it with a starting value of that type"
            )
        new[key] = select_worlds(scope, value.astype(before.dtype), before)
    return replace(state, memory={**state.memory, name: new}) if new else state
