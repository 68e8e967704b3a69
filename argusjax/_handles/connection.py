"""Handles to the joints that sockets make."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from argusjax._data.removal import without
from argusjax._data.state import State
from argusjax._handles.cell import Value, View
from argusjax._handles.entity import Entity
from argusjax._handles.joint import Joint
from argusjax._handles.write import Change, Subjects, Write, using


class _OneConnection(Subjects):
    """A dock's joint, which reads as gone in the worlds where it has docked again since."""

    def __init__(self, view: View, dock: int) -> None:
        super().__init__(view, "joint", view.cell.model.topology.docks[dock].joint)
        self._dock = dock
        self._serial = view.cell.state.docks.serial[:, dock]

    def _stale(self) -> jax.Array:
        return (self.view.cell.state.docks.serial[:, self._dock] != self._serial)[:, None]

    @property
    def state(self) -> State:
        state, stale = self.view.cell.state, self._stale()
        joints = replace(without(state.joints, stale), just_broke=state.joints.just_broke & ~stale)
        return replace(state, joints=joints)

    @property
    def identity(self) -> tuple[object, ...]:
        if isinstance(self._serial, jax.core.Tracer):
            return *super().identity, id(self)
        serial = np.asarray(self._serial)[... if self.view.world is None else self.view.world]
        return *super().identity, serial.tobytes()

    def write(
        self,
        method: str,
        update: Change,
        where: Value,
        values: dict[str, Any],
        words: dict[str, object] | None = None,
        **options: Any,
    ) -> None:
        gone = ~self.state.joints.alive[:, self.index, None]
        super().write(method, update, where, values | {"stale": gone}, words, **options)


class Connection(Joint):
    """In each world, the connection that a dock had when this handle was made."""

    def __init__(self, view: View, dock: int) -> None:
        self._dock, self._dock_info = dock, view.cell.model.topology.docks[dock]
        super().__init__(view, self._dock_info.joint)
        self._subjects = _OneConnection(view, dock)

    @property
    def name(self) -> str:
        return self._dock_info.name

    @property
    def connected_to(self) -> Entity | None:
        subjects = self._subjects
        if self._dock_info.females or self._is_gone:
            return super().connected_to
        if not self._is_single:
            raise ValueError(
                f"connection {self.name!r} leads to a different body in each world; "
                f"read sim.socket({self.name!r}).partner, or use sim.world(i)"
            )
        female = subjects.view.present(subjects.state.docks.female[:, self._dock])
        return Entity(subjects.view, subjects.tree.sockets[female].body)

    def attach(self, *, where: Value = None) -> None:
        """Only docking makes a connection, so this changes nothing."""
        self._subjects.write("attach", _unchanged, where, {})


@using()
def _unchanged(write: Write, state: State) -> State:
    return state
