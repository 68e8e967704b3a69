"""The handle that leads to all others."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from argusjax._data.actuators import Actuator
from argusjax._data.state import UNLIMITED, State
from argusjax._errors import UnknownName
from argusjax._handles import descriptions
from argusjax._handles.cell import Reading, Value, View
from argusjax._handles.controls import with_controls
from argusjax._handles.entity import Entities, Entity
from argusjax._handles.joint import Joint, Joints
from argusjax._handles.kinematic_joint import KinematicJoint
from argusjax._handles.mover import Mover
from argusjax._handles.rays import Ignored, RayHits, cast
from argusjax._handles.sensors import read_sensor
from argusjax._handles.shape import ShapeHandle, Shapes
from argusjax._handles.site import Site, Sites
from argusjax._handles.socket import Socket
from argusjax._handles.socket_group import SocketGroup
from argusjax._handles.tables import titled
from argusjax._handles.write import Subjects, Write, using
from argusjax._math.records import select_worlds
from argusjax._names import Names, matching


class World:
    """The handles to everything in a scene, by name.

    `sim.world(i)` covers one world, and reads Python values without the world axis. A `Simulation`
    and a behaviour's `ctx.world` cover all worlds.
    """

    def __init__(self, view: View) -> None:
        self._view = view
        self._cell = view.cell
        self._tree = view.cell.model.topology

    def entity(self, name: str) -> Entity:
        """Return the body of that name. An unknown name raises `KeyError`."""
        return Entity(self._view, self._tree.body_index(name))

    def find(self, name: str) -> Entity | None:
        """Return the body of that name, or `None` if the scene has none."""
        return self.entity(name) if name in self._tree.body_indices else None

    def entities(self, names: Names | None = None) -> Entities:
        """Return a handle to several bodies, by names or shell patterns, or else to all."""
        return Entities(self._view, _indices("body", names, self._tree.body_indices))

    def joint(self, name: str) -> Joint:
        """Return the joint of that name. An unknown name raises `KeyError`."""
        return Joint(self._view, self._tree.joint_index(name))

    def joints(self, names: Names | None = None) -> Joints:
        """Return a handle to several joints, by names or shell patterns, or else to all."""
        return Joints(self._view, _indices("joint", names, self._tree.joint_indices))

    def site(self, name: str) -> Site:
        """Return the site of that name. An unknown name raises `KeyError`."""
        return Site(self._view, self._tree.site_index(name))

    def sites(self, names: Names | None = None) -> Sites:
        """Return a handle to several sites, by names or shell patterns, or else to all."""
        return Sites(self._view, _indices("site", names, self._tree.site_indices))

    def sensor(self, name: str) -> Reading:
        """Return what the model file's sensor of that name reads: `(worlds, numbers)`."""
        sensors = self._cell.model.sensors
        return read_sensor(self._view, sensors[_named("sensor", name, enumerate(sensors))])

    def kinematic_joint(self, name: str) -> KinematicJoint:
        """Return the kinematic joint of that name. An unknown name raises `KeyError`."""
        index = _named("kinematic joint", name, enumerate(self._tree.kinematic_joints))
        return KinematicJoint(self._view, index)

    def mover(self, name: str) -> Mover:
        """Return the mover of that name. An unknown name raises `KeyError`."""
        return Mover(self._view, _named("mover", name, enumerate(self._tree.movers)))

    def socket(self, name: str) -> Socket:
        """Return the socket of that name. An unknown name raises `KeyError`."""
        return Socket(self._view, _named("socket", name, enumerate(self._tree.sockets)))

    def socket_group(self, name: str) -> SocketGroup:
        """Return the socket group of that name. An unknown name raises `KeyError`."""
        groups = (item for item in enumerate(self._tree.docks) if len(item[1].females) > 1)
        return SocketGroup(self._view, _named("socket group", name, groups))

    def socket_pair(self, name: str) -> SocketGroup:
        """Return the lone socket pair of that name. An unknown name raises `KeyError`."""
        pairs = (item for item in enumerate(self._tree.docks) if len(item[1].females) == 1)
        return SocketGroup(self._view, _named("socket pair", name, pairs))

    def shape(self, name: str) -> ShapeHandle:
        """Return the shape of that name. An unknown name raises `KeyError`."""
        if name not in self._tree.shape_indices:
            raise UnknownName("shape", name, self._tree.shape_indices)
        return ShapeHandle(self._view, self._tree.shape_indices[name])

    def shapes(self, names: Names | None = None) -> Shapes:
        """Return a handle to several named shapes, by names or shell patterns, or else to all."""
        return Shapes(self._view, _indices("shape", names, self._tree.shape_indices))

    def raycast(
        self,
        origin: Value,
        direction: Value,
        *,
        max_distance: Value = UNLIMITED,
        ignore: Ignored = (),
        layers: str | Iterable[str] | None = None,
    ) -> RayHits:
        """Find the first solid shape of a living body along each ray.

        `origin`, in metres, and `direction` are in the world frame. They are `(3,)`, `(worlds, 3)`
        or `(1 or worlds, rays, 3)`; in a single world, they are `(3,)` or `(rays, 3)`.
        `max_distance` is in metres. A ray passes a shape that it starts in, the bodies in `ignore`,
        and shapes outside `layers`.
        """
        return cast(self._view, origin, direction, max_distance, ignore, layers)

    @property
    def ticks(self) -> Reading:
        """Return the number of ticks since the last reset: `(worlds,)`."""
        return self._view.present(self._cell.state.ticks)

    @property
    def time(self) -> Reading:
        """Return the time since the last reset, in seconds: `(worlds,)`."""
        return self.ticks * self._cell.model.dt

    @property
    def diverged(self) -> Reading:
        """Return whether the world has blown up: `(worlds,)`. It is then frozen until a reset."""
        return self._view.present(self._cell.state.diverged)

    @property
    def gravity(self) -> Reading:
        """Return the acceleration of gravity in the world frame, in m/s²: `(worlds, 3)`."""
        return self._view.present(self._cell.state.parameters.gravity)

    @property
    def actuators(self) -> tuple[str, ...]:
        """Return the names of the model file's actuators, in the order of `set_controls`."""
        return tuple(actuator.name for actuator in self._cell.model.actuators)

    @property
    def actuated_joints(self) -> tuple[str | None, ...]:
        """Return the name of each actuator's joint, or `None` for an actuator that has none."""
        return tuple(actuator.joint for actuator in self._cell.model.actuators)

    @property
    def control_ranges(self) -> np.ndarray:
        """Return what each control is clamped to, or ±1e30 without a range: `(actuators, 2)`."""
        return np.reshape([each.control_range for each in self._cell.model.actuators], (-1, 2))

    @property
    def speed_limits(self) -> np.ndarray:
        """Return a URDF file's `velocity` limits, in rad/s or m/s: `(actuators,)`.

        They are not enforced. An actuator without one reads 1e30.
        """
        return np.array([actuator.speed_limit for actuator in self._cell.model.actuators])

    @property
    def sensors(self) -> tuple[str, ...]:
        """Return the names of the model file's sensors, in the file's order."""
        return tuple(sensor.name for sensor in self._cell.model.sensors)

    @property
    def controls(self) -> Reading:
        """Return the controls as they were last written: `(worlds, actuators)`."""
        return self._view.present(self._cell.state.controls)

    @property
    def activations(self) -> Reading:
        """Return each actuator's activation, or zero if it has none: `(worlds, actuators)`."""
        state = self._cell.state
        has_any = state.actuators is not None and state.actuators.activation is not None
        return self._view.present(state.actuators.activation if has_any else 0 * state.controls)

    def set_gravity(self, gravity: Value, *, where: Value = None) -> None:
        """Set the acceleration of gravity `(3,)`, in m/s². A reset keeps it."""
        whole = Subjects(self._view, "world", 0)
        whole.write(
            "set_gravity", _set_gravity, where, {"gravity": whole.value("gravity", gravity, 3)}
        )

    def set_controls(self, controls: Value, *, where: Value = None) -> None:
        """Set the model file's actuators, until the next `set_controls`.

        `controls` is `(actuators,)` or `(worlds, actuators)`, in the file's order and units.
        """
        actuators = self._cell.model.actuators
        whole = Subjects(self._view, "world", 0)
        values = {"controls": whole.value("controls", controls, len(actuators))}
        whole.write("set_controls", _set_controls, where, values, actuators=actuators)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {descriptions.world(self._view)}>"

    def _repr_html_(self) -> str:
        return titled(self, *descriptions.world_tables(self._view))


def _named(kind: str, name: str, infos: Iterable[tuple[int, Any]]) -> int:
    indices = {info.name: index for index, info in infos}
    if not isinstance(name, str) or name not in indices:
        raise UnknownName(kind, name, indices)
    return indices[name]


def _indices(kind: str, names: Names | None, indices: dict[str, int]) -> list[int]:
    return [indices[name] for name in matching(kind, indices if names is None else names, indices)]


def _set_gravity(write: Write, state: State, *, gravity: jax.Array) -> State:
    write.require_finite(gravity=gravity)
    gravity = select_worlds(write.mask[:, 0], gravity[:, 0], state.parameters.gravity)
    return replace(state, parameters=replace(state.parameters, gravity=gravity))


@using("joints", "motors", "controls")
def _set_controls(
    write: Write, state: State, *, controls: jax.Array, actuators: tuple[Actuator, ...]
) -> State:
    write.require_finite(controls=controls)
    return with_controls(write.tree, actuators, state, controls[:, 0], write.mask[:, 0])
