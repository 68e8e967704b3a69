"""Handles to pairs and groups of sockets."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.removal import without
from argusjax._data.sockets import DockInfo
from argusjax._data.state import State
from argusjax._docking.groups import pair_order
from argusjax._docking.status import STATES, DockStatus, status_of_worlds
from argusjax._handles import descriptions
from argusjax._handles.cell import Reading, Value
from argusjax._handles.connection import Connection
from argusjax._handles.handle import Single
from argusjax._handles.joint import Joint
from argusjax._handles.reasons import Reasons
from argusjax._handles.words import as_words
from argusjax._handles.write import Write, using
from argusjax._math.indexing import rows


class SocketGroup(Single):
    """A handle to sockets that make one connection.

    Get it from `sim.socket_group(name)` or `sim.socket_pair(name)`.
    """

    _kind = "socket group"
    _info: DockInfo

    @property
    def state(self) -> Reading:
        """Return `"idle"`, `"blocked"`, `"attracting"` or `"connected"` for each world.

        Over many worlds, a comparison such as `group.state == "idle"` gives a mask `(worlds,)`.
        """
        return as_words(self._view, self._status().state[:, self._index], STATES)

    @property
    def connected(self) -> Reading:
        """Return whether the sockets are connected: `(worlds,)`."""
        return self._of_joint("alive")

    @property
    def connection(self) -> Joint | None:
        """Return a handle to the present connection, which does not follow a later one.

        In a single-world view, it is `None` while there is no connection.
        """
        if self._view.world is not None and not self.connected:
            return None
        return Connection(self._view, self._index)

    @property
    def just_connected(self) -> Reading:
        """Return whether it docked in the last tick: `(worlds,)`."""
        return self._subjects.read(self._subjects.state.docks.just_connected)

    @property
    def connect_count(self) -> Reading:
        """Return how often it has docked since the last reset: `(worlds,)`."""
        return self._subjects.read(self._subjects.state.docks.connect_count)

    @property
    def just_broke(self) -> Reading:
        """Return whether a break limit ended its connection in the last tick: `(worlds,)`."""
        return self._of_joint("just_broke")

    @property
    def break_count(self) -> Reading:
        """Return how often its connection has broken since the last reset: `(worlds,)`."""
        return self._of_joint("break_count")

    @property
    def position_errors(self) -> Reading:
        """Return the distance between the sockets of each pair, in metres: `(worlds, pairs)`.

        It is infinite where a body is despawned.
        """
        return self._errors("distance")

    @property
    def rotation_errors(self) -> Reading:
        """Return the angle between the frames of each pair, in radians: `(worlds, pairs)`."""
        return self._errors("angle")

    @property
    def relative_speeds(self) -> Reading:
        """Return the relative speed of the sockets of each pair, in m/s: `(worlds, pairs)`."""
        return self._errors("speed")

    @property
    def relative_spins(self) -> Reading:
        """Return the relative angular speed of each pair, in rad/s: `(worlds, pairs)`."""
        return self._errors("spin")

    @property
    def last_force(self) -> Reading:
        """Return the attraction's force on the males' body in the last tick, in N: `(worlds, 3)`.

        The force is in the world frame.
        """
        return self._subjects.read(self._subjects.state.docks.attraction[..., 3:])

    @property
    def last_torque(self) -> Reading:
        """Return the attraction's torque on the males' body, likewise, in N·m: `(worlds, 3)`."""
        return self._subjects.read(self._subjects.state.docks.attraction[..., :3])

    def why(self) -> str:
        """Say which checks keep it from docking, and by how much. It needs a single-world view."""
        world, tree = self._view.world, self._subjects.tree
        if world is None:
            raise ValueError(f"why() speaks of one world; get {self.name!r} from sim.world(i)")
        self._view.present(self._subjects.state.bodies.position)  # This refuses a traced state.
        values = self._subjects.state, self._status()
        state, status = jax.tree.map(lambda array: np.asarray(array)[world], values)
        return str(Reasons(tree, self._index, state, status))

    def disconnect(self, *, where: Value = None) -> None:
        """End the connection. The bodies fly on as they were moving."""
        self._subjects.write("disconnect", _disconnect, where, {})

    def rearm(self, *, where: Value = None) -> None:
        """Where it is not connected, let it dock again without leaving the capture zone first."""
        self._subjects.write("rearm", _rearm, where, {})

    def _of_joint(self, field: str) -> Reading:
        return self._view.present(getattr(self._subjects.state.joints, field)[:, self._info.joint])

    def _status(self) -> DockStatus:
        unused: dict[str, Any] = dict.fromkeys(("memory", "warm_start", "slots", "log"))
        state, target = replace(self._subjects.state, **unused), self._view.cell.model.target
        status: DockStatus = status_of_worlds(target, self._subjects.tree, state)
        return status

    def _errors(self, name: str) -> Reading:
        errors = getattr(self._status().errors, name)
        return self._view.present(errors[:, np.argsort(pair_order(self._info)), self._index])

    def __repr__(self) -> str:
        count = len(self._info.males)
        what = f"SocketGroup {self.name!r}: {count} pair{'s' * (count > 1)}, {self._view}"
        return f"<{what}{descriptions.values(self._subjects)}>"


@using("joints")
def _disconnect(write: Write, state: State) -> State:
    return replace(
        state, joints=without(state.joints, rows(write.mask.T, write.tree.joint_docks).T)
    )


@using("joints", "docks")
def _rearm(write: Write, state: State) -> State:
    write.skip(state.joints.alive[:, write.tree.of_docks("joint")])
    pairs = jnp.where(write.mask[:, None, write.tree.discovering], False, state.docks.spent_pairs)
    return replace(state, docks=replace(write.put(state.docks, spent=False), spent_pairs=pairs))
