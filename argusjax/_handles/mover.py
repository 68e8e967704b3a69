"""Handles to body movers."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.movers import MoverInfo
from argusjax._data.state import State
from argusjax._handles import descriptions
from argusjax._handles.cell import Reading, Value
from argusjax._handles.entity import Entity
from argusjax._handles.handle import Single
from argusjax._handles.write import Write, using

_SETTINGS = {
    "BodyPosition": ("position", "p", "d", "max_force", "max_speed", "tolerance", "enabled"),
    "BodyGyro": ("orientation", "p", "d", "max_torque", "tolerance", "enabled"),
    "BodyVelocity": ("velocity", "p", "max_force", "enabled"),
    "BodyForce": ("force", "enabled"),
    "BodyThrust": ("force", "at", "enabled"),
}
_GOALS, _CAPS = ("position", "velocity", "force"), ("max_force", "max_torque")
_FIELDS = dict.fromkeys(_GOALS, "goal") | dict.fromkeys(_CAPS, "cap")
_SHAPES = dict.fromkeys((*_GOALS, *_CAPS, "at"), (3,)) | {"orientation": (4,)}


def _setting(name: str) -> Any:
    def read(mover: "Mover") -> Reading:
        mover._check(name, AttributeError)
        return mover._read(_FIELDS.get(name, name))

    return property(read, doc="Return the option as last written. Only some kinds have it.")


class Mover(Single):
    """A handle to a body mover. Get it from `sim.mover(name)`.

    Each option of the mover's class reads back under its own name, with the world axis first:
    `position`, `velocity`, `force`, `at`, `max_force` and `max_torque` are `(worlds, 3)`,
    `orientation` is `(worlds, 4)`, and `p`, `d`, `max_speed`, `tolerance` and `enabled` are
    `(worlds,)`. An option that its class lacks raises `AttributeError`.
    """

    _kind = "mover"
    _info: MoverInfo

    position, orientation, velocity = map(_setting, ("position", "orientation", "velocity"))
    force, at, p, d, enabled = map(_setting, ("force", "at", "p", "d", "enabled"))
    max_force, max_torque = map(_setting, _CAPS)
    max_speed, tolerance = map(_setting, ("max_speed", "tolerance"))

    @property
    def kind(self) -> str:
        """Return the name of its class, such as `"BodyPosition"`."""
        return self._info.kind

    @property
    def entity(self) -> Entity:
        """Return the body that it acts on."""
        return Entity(self._view, self._info.body)

    @property
    def last_force(self) -> Reading:
        """Return its force in the world frame, averaged over the last tick, in N: `(worlds, 3)`."""
        return self._read("last_force")

    @property
    def last_torque(self) -> Reading:
        """Return a gyro's torque, or a thrust's about the centre of mass, in N·m: `(worlds, 3)`.

        The torque is in the world frame, and is averaged over the last tick.
        """
        return self._read("last_torque")

    @property
    def reached_target(self) -> Reading:
        """Return whether the body first came within `tolerance` in the last tick: `(worlds,)`."""
        return self._read("reached")

    @property
    def reached_count(self) -> Reading:
        """Return how often the body has reached a goal since the last reset: `(worlds,)`."""
        return self._read("reached_count")

    def set(self, *, where: Value = None, **settings: Value) -> None:
        """Change options of its class, in their units. Writing a pose re-arms `reached_target`."""
        values = {}
        for name, value in settings.items():
            self._check(name, TypeError)
            if value is None:
                continue
            if name in _CAPS and not isinstance(value, list | tuple) and np.ndim(value) == 0:
                value = (value,) * 3
            if name == "enabled":
                values[name] = self._subjects.flag(name, value)
            else:
                values[name] = self._subjects.value(name, value, *_SHAPES.get(name, ()))
        self._subjects.write("set", _set, where, values)

    def _check(self, name: str, error: type[Exception]) -> None:
        if name not in _SETTINGS[self.kind]:
            known = ", ".join(_SETTINGS[self.kind])
            raise error(f"mover {self.name!r} is a {self.kind} and has no {name}; use {known}")

    def _read(self, field: str) -> Reading:
        return self._subjects.read(getattr(self._subjects.state.movers, field))

    def __repr__(self) -> str:
        what = f"Mover {self.name!r}: {self.kind} on {self.entity.name!r}, {self._view}"
        return f"<{what}{descriptions.values(self._subjects)}>"


@using("movers")
def _set(write: Write, state: State, **values: Any) -> State:
    for name, value in values.items():
        if name in (*_GOALS, "at", "orientation"):
            write.require_finite(**{name: value})
        elif name != "enabled":
            write.require_not_negative(**{name: value})
    if "orientation" in values:
        values["orientation"] = write.unit_orientation(values["orientation"])
    if "position" in values or "orientation" in values:
        values["armed"] = jnp.array(True)
    fields: dict[str, jax.Array] = {_FIELDS.get(name, name): values[name] for name in values}
    return replace(state, movers=write.put(state.movers, **fields))
