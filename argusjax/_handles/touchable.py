"""The contact readings and the friction that bodies and shapes share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._handles import contacts
from argusjax._handles.cell import Reading, Value
from argusjax._handles.handle import Handle
from argusjax._handles.write import Write, using
from argusjax._names import matching


class Touchable(Handle, ABC):
    """A handle to something made of shapes."""

    @property
    def contact_force(self) -> Reading:
        """Return the sum of the contact forces on it, in N: `(worlds, 3)`.

        The force is in the world frame, and is averaged over the last tick.
        """
        subjects = self._subjects
        groups, count = self._groups(), np.size(subjects.index)
        return self._shaped(contacts.contact_force(subjects.tree, subjects.state, groups, count))

    def touching(self, other: Touchable | str | None = None) -> Reading:
        """Return whether it touched `other` in the last tick: `(worlds,)`.

        `other` is an entity, several, a shape, or a name or pattern of bodies or else of shapes.
        Without `other`, anything but a trigger counts.
        """
        subjects = self._subjects
        groups, count = self._groups(), np.size(subjects.index)
        others = _shapes_of(subjects.tree, other)
        return self._shaped(contacts.touching(subjects.tree, subjects.state, groups, count, others))

    def set_friction(self, friction: Value, *, where: Value = None) -> None:
        """Set the friction coefficient of its shapes, which has no unit. A reset keeps it."""
        subjects = self._subjects
        values = {"friction": subjects.value("friction", friction)}
        subjects.write("set_friction", _set_friction, where, values, kind=subjects.kind)

    @abstractmethod
    def _groups(self) -> contacts.Groups:
        """Which shapes belong to each of its subjects."""

    def _shaped(self, array: jax.Array) -> Reading:
        return self._view.present(array if self._subjects.shape else array[:, 0])


@using("parameters")
def _set_friction(write: Write, state: State, *, friction: jax.Array, kind: str) -> State:
    write.require_not_negative(friction=friction)
    mask, friction = jnp.broadcast_arrays(write.mask, friction)
    owner = (contacts.shape_bodies if kind == "body" else contacts.whole_shapes)(write.tree)
    mask, friction = mask[:, owner], friction[:, owner]
    friction = jnp.where(mask, friction, state.parameters.shape_friction)
    return replace(state, parameters=replace(state.parameters, shape_friction=friction))


def _shapes_of(tree: Topology, other: Touchable | str | None) -> NDArray[np.bool_]:
    if other is None:
        return ~tree.of_shapes("trigger").astype(bool)
    if isinstance(other, Touchable):
        if other._subjects.tree is not tree and other._subjects.tree != tree:
            raise ValueError(f"touching was given {other!r}, of another scene; give its name")
        return other._groups() >= 0
    if not isinstance(other, str):
        raise TypeError(f"touching was given {other!r}; give an entity, a shape, or a name")
    if other in tree.body_indices:
        return np.equal(contacts.shape_bodies(tree), tree.body_indices[other])
    if other in tree.shape_indices:
        return np.equal(contacts.whole_shapes(tree), tree.shape_indices[other])
    names = matching("body or shape", other, tree.body_indices | tree.shape_indices)
    return np.logical_or.reduce([_shapes_of(tree, name) for name in names])
