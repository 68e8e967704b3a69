"""The adapter between writes and the physics.

Both work on one world at a time. A write sees that world as a batch of one, so that its arrays have
the shapes that users know. The physics sees it without a world axis.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._math.records import changes, select_worlds, with_changes

T = TypeVar("T")


def with_world_axis(value: T) -> T:
    return jax.tree.map(lambda array: array[None], value)


def without_world_axis(value: T) -> T:
    return jax.tree.map(lambda array: array.squeeze(0), value)


def as_batch(function: Callable[[T], T], world: T) -> T:
    """Apply a function of a batch to one world. An array left alone stays the same object."""
    batch = with_world_axis(world)
    return with_changes(world, without_world_axis(changes(function(batch), batch)))


def edited(
    edit: Callable[..., State], tree: Topology, batch: State, mask: jax.Array, *rest: Any
) -> State:
    """Apply `edit(tree, world, *rest)` to a batch of one world, if the write's mask has a subject.

    The other arguments have a world axis too. An array left alone stays the same object.
    """
    world = without_world_axis(batch)
    changed = changes(edit(tree, world, *without_world_axis(rest)), world)
    return select_worlds(mask.any(axis=1), with_changes(batch, with_world_axis(changed)), batch)
