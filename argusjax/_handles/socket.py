"""Handles to sockets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.sockets import SocketInfo
from argusjax._data.state import State
from argusjax._handles import descriptions
from argusjax._handles.cell import Reading, Value
from argusjax._handles.entity import Entity
from argusjax._handles.handle import Single
from argusjax._handles.socket_group import SocketGroup
from argusjax._handles.words import as_words
from argusjax._handles.write import Write, using
from argusjax._math.indexing import NONE
from argusjax._math.quaternion import Quat
from argusjax._math.vector import Vec3

_NUMBERS = (
    "position_tolerance",
    "rotation_tolerance",
    "attraction_range",
    "attraction_force",
    "attraction_torque",
    "lock_distance",
    "lock_angle",
    "max_relative_speed",
    "max_relative_spin",
    "break_force",
    "break_torque",
)


def _setting(name: str) -> Any:
    def read(socket: "Socket") -> Reading:
        return socket._subjects.read(getattr(socket._subjects.state.sockets, name))

    return property(read, doc="Return the option of `Scene.add_socket` as last written.")


class Socket(Single):
    """A handle to one socket. Get it from `sim.socket(name)`.

    These options of `Scene.add_socket` read back under their own names, each as `(worlds,)`:
    `enabled`, `position_tolerance`, `rotation_tolerance`, `attraction_range`, `attraction_force`,
    `attraction_torque`, `lock_distance`, `lock_angle`, `max_relative_speed`, `max_relative_spin`,
    `break_force` and `break_torque`.
    """

    _kind = "socket"
    _info: SocketInfo

    enabled = _setting("enabled")
    position_tolerance, rotation_tolerance = map(_setting, _NUMBERS[:2])
    attraction_range, attraction_force, attraction_torque = map(_setting, _NUMBERS[2:5])
    lock_distance, lock_angle, max_relative_speed, max_relative_spin = map(_setting, _NUMBERS[5:9])
    break_force, break_torque = map(_setting, _NUMBERS[9:])

    @property
    def polarity(self) -> str:
        """Return `"male"` or `"female"`."""
        return "male" if self._info.male else "female"

    @property
    def entity(self) -> Entity:
        """Return the body that the socket is on."""
        return Entity(self._view, self._info.body)

    @property
    def position(self) -> Reading:
        """Return the origin of the socket's frame in the world, in metres: `(worlds, 3)`."""
        state = self._subjects.state
        arm = self._turn().rotate(Vec3.of(state.sockets.position[:, self._index]))
        return self._view.present(state.bodies.position[:, self._info.body] + arm.array())

    @property
    def orientation(self) -> Reading:
        """Return the socket's orientation in the world, as `(w, x, y, z)`: `(worlds, 4)`."""
        own = Quat.of(self._subjects.state.sockets.orientation[:, self._index])
        return self._view.present((self._turn() * own).array())

    @property
    def tags(self) -> Any:
        """Return a dict with a mask `(worlds,)` for every tag. One world reads a tuple of tags."""
        bits, tags = (
            self._subjects.read(self._subjects.state.sockets.tags),
            self._subjects.tree.tags,
        )
        has = {tag: (bits >> bit) & 1 == 1 for bit, tag in enumerate(tags)}
        return has if self._view.world is None else tuple(tag for tag in tags if has[tag])

    @property
    def group(self) -> SocketGroup | None:
        """Return its group or lone pair, or `None`. A male that discovers has a pair of its own."""
        docks = enumerate(self._subjects.tree.docks)
        own = (k for k, dock in docks if self._index in dock.males + dock.females)
        return next((SocketGroup(self._view, index) for index in own), None)

    @property
    def connected(self) -> Reading:
        """Return whether it is connected to another socket: `(worlds,)`."""
        return self._view.present(self._partner() != NONE)

    @property
    def partner(self) -> Reading:
        """Return the name of the socket that it is connected to, or `""`, for each world."""
        names = tuple(socket.name for socket in self._subjects.tree.sockets)
        return as_words(self._view, self._partner() + 1, ("", *names))

    def set(
        self,
        *,
        enabled: Value = None,
        tags: Sequence[str] | None = None,
        where: Value = None,
        **numbers: Value,
    ) -> None:
        """Change `enabled`, `tags`, the tolerances, and the attraction, lock and break limits.

        The names and units are those of `Scene.add_socket`.
        """
        subjects = self._subjects
        for name in set(numbers) - set(_NUMBERS):
            known = ", ".join(("enabled", "tags", *_NUMBERS))
            raise TypeError(f"socket {self.name!r} has no setting {name}; use {known}")
        values = subjects.optional(**numbers)
        if enabled is not None:
            values["enabled"] = subjects.flag("enabled", enabled)
        if isinstance(tags, str) or not isinstance(tags, Sequence | None):
            raise TypeError(f"tags is {tags!r}; give a list of strings")
        if tags is not None:
            values["tags"] = np.full((1, 1), subjects.tree.tag_bits(tags), np.uint32)
        subjects.write("set", _set, where, values)

    def _turn(self) -> Quat:
        return Quat.of(self._subjects.state.bodies.orientation[:, self._info.body])

    def _partner(self) -> jax.Array:
        tree, state = self._subjects.tree, self._subjects.state
        if self._index in tree.free_females:
            own = tree.discovering
            alive = state.joints.alive[:, tree.of_docks("joint")[own]]
            mine = alive & (state.docks.female[:, own] == self._index)
            return jnp.where(mine, tree.of_docks("male")[own], NONE).max(axis=1)
        for index, dock in enumerate(tree.docks):
            others = dict(zip(dock.males + dock.females, dock.females + dock.males, strict=True))
            if self._index in others:
                other = others[self._index] if dock.females else state.docks.female[:, index]
                return jnp.where(state.joints.alive[:, dock.joint], other, NONE)
        return jnp.full_like(state.ticks, NONE)

    def __repr__(self) -> str:
        what = f"Socket {self.name!r}: {self.polarity}, on {self.entity.name!r}, {self._view}"
        return f"<{what}{descriptions.values(self._subjects)}>"


@using("sockets")
def _set(write: Write, state: State, **values: Any) -> State:
    write.require_not_negative(**{name: values[name] for name in values if name in _NUMBERS})
    return replace(state, sockets=write.put(state.sockets, **values))
