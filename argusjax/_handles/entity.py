"""Handles to bodies."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from argusjax._data.topology import BodyInfo
from argusjax._dynamics.edits.teleport import FrameMotion
from argusjax._handles import contacts, descriptions
from argusjax._handles import entity_writes as writes
from argusjax._handles.cell import Reading, Value
from argusjax._handles.control import Frame
from argusjax._handles.frames import Framed, body_motion
from argusjax._handles.handle import Several, Single
from argusjax._handles.joint import Joint
from argusjax._handles.pointing import Pointing
from argusjax._handles.tables import titled
from argusjax._handles.touchable import Touchable
from argusjax._math.vector import Vec3


class _EntityHandle(Touchable, Framed):
    """What one body and a list of bodies have in common. Vectors are in the world frame."""

    _kind = "body"

    @property
    def alive(self) -> Reading:
        """Return whether the body is spawned: `(worlds,)`."""
        return self._subjects.read(self._subjects.state.bodies.alive)

    @property
    def position(self) -> Reading:
        """Return the origin of the body's frame in the world, in metres: `(worlds, 3)`."""
        return self._subjects.read(self._subjects.state.bodies.position)

    @property
    def orientation(self) -> Reading:
        """Return the body's orientation as a quaternion `(w, x, y, z)`: `(worlds, 4)`."""
        return self._subjects.read(self._subjects.state.bodies.orientation)

    @property
    def velocity(self) -> Reading:
        """Return the velocity of the body's origin in the world frame, in m/s: `(worlds, 3)`."""
        return self._subjects.read(self._subjects.state.bodies.velocity)

    @property
    def angular_velocity(self) -> Reading:
        """Return the angular velocity in the world frame, in rad/s: `(worlds, 3)`."""
        return self._subjects.read(self._subjects.state.bodies.angular_velocity)

    @property
    def mass(self) -> Reading:
        """Return the mass, in kg: `(worlds,)`."""
        return self._subjects.read(self._subjects.state.parameters.mass)

    @property
    def center_of_mass(self) -> Reading:
        """Return the centre of mass in the body's frame, in metres: `(worlds, 3)`.

        It is zero for a body that is not dynamic.
        """
        return self._subjects.read(self._subjects.state.parameters.center_of_mass)

    def distance_to(self, other: Entity | str) -> Reading:
        """Return the distance between the two origins, in metres: `(worlds,)`.

        It is infinite where either body is despawned.
        """
        if not isinstance(other, Entity | str):
            raise TypeError(f"distance_to was given {other!r}; give an entity or a body's name")
        index = self._subjects.tree.body_index(other if isinstance(other, str) else other.name)
        bodies = self._subjects.state.bodies
        distance = Vec3.of(bodies.position - bodies.position[:, index, None]).norm()
        both = bodies.alive & bodies.alive[:, index, None]
        return self._subjects.read(jnp.where(both, distance, jnp.inf))

    def set_position(self, position: Value, *, where: Value = None) -> None:
        """Move the origin to a world point `(3,)`, in metres, with what is jointed to the body."""
        self._move("position", position, 3, where)

    def set_orientation(self, orientation: Value, *, where: Value = None) -> None:
        """Turn the body about its origin to `(w, x, y, z)`, with what is jointed to it."""
        self._move("orientation", orientation, 4, where)

    def set_velocity(self, velocity: Value, *, where: Value = None) -> None:
        """Set the velocity `(3,)` of the origin in the world frame, in m/s.

        A dynamic body carries along what is jointed to it.
        """
        self._move("velocity", velocity, 3, where)

    def set_angular_velocity(self, angular_velocity: Value, *, where: Value = None) -> None:
        """Set the angular velocity `(3,)` in the world frame, in rad/s.

        A dynamic body carries along what is jointed to it.
        """
        self._move("angular_velocity", angular_velocity, 3, where)

    def set_mass(self, mass: Value, *, where: Value = None) -> None:
        """Set the mass, in kg, and scale the inertia with it. A reset keeps it."""
        values = {"mass": self._subjects.value("mass", mass)}
        self._subjects.write("set_mass", writes.set_mass, where, values)

    def set_center_of_mass(self, center_of_mass: Value, *, where: Value = None) -> None:
        """Move a dynamic body's mass, with its inertia, to a point `(3,)` of its frame, in metres.

        A reset keeps it.
        """
        values = {"center_of_mass": self._subjects.value("center_of_mass", center_of_mass, 3)}
        self._subjects.write("set_center_of_mass", writes.set_center_of_mass, where, values)

    def apply_force(self, force: Value, *, at: Value = None, where: Value = None) -> None:
        """Add a force `(3,)` in the world frame, in N, for the next tick.

        It acts at the world point `at`, in metres, or else at the centre of mass.
        """
        values = {"force": self._subjects.value("force", force, 3)}
        values |= self._subjects.optional(3, at=at)
        self._subjects.write("apply_force", writes.apply_force, where, values)

    def apply_torque(self, torque: Value, *, where: Value = None) -> None:
        """Add a torque `(3,)` in the world frame, in N·m, for the next tick."""
        values = {"torque": self._subjects.value("torque", torque, 3)}
        self._subjects.write("apply_torque", writes.apply_torque, where, values)

    def apply_impulse(self, impulse: Value, *, at: Value = None, where: Value = None) -> None:
        """Apply an impulse `(3,)` in the world frame, in N·s.

        It acts at the world point `at`, in metres, or else at the centre of mass. The velocities of
        this body and of all that is jointed to it change at once.
        """
        values = {"impulse": self._subjects.value("impulse", impulse, 3)}
        values |= self._subjects.optional(3, at=at)
        self._subjects.write("apply_impulse", writes.apply_impulse, where, values)

    def despawn(self, *, where: Value = None) -> None:
        """Take the body out of the world, and its joints with it."""
        self._subjects.write("despawn", writes.despawn, where, {})

    def spawn(
        self,
        *,
        position: Value = None,
        orientation: Value = None,
        velocity: Value = None,
        angular_velocity: Value = None,
        where: Value = None,
    ) -> None:
        """Bring the body, without joints, into the worlds where it is not alive.

        The arguments have the shapes and units of the properties of the same names.
        """
        values = self._subjects.optional(
            3, position=position, velocity=velocity, angular_velocity=angular_velocity
        )
        values |= self._subjects.optional(4, orientation=orientation)
        self._subjects.write("spawn", writes.spawn, where, values)

    def _frame_motion(self) -> FrameMotion:
        return body_motion(self._subjects.state, self._subjects.index)

    def _groups(self) -> contacts.Groups:
        return self._subjects.order[contacts.shape_bodies(self._subjects.tree)]

    def _move(self, name: str, value: Value, size: int, where: Value) -> None:
        subjects, tree = self._subjects, self._subjects.tree
        index = np.ravel(subjects.index)
        has_joint = tree.jointable[index]
        dynamic = tree.bodies_are("dynamic")[index]
        subjects.write(
            f"set_{name}",
            writes.move,
            where,
            {name: subjects.value(name, value, size)},
            jointed=bool((has_joint & dynamic).any()),
            bases=bool((has_joint & ~dynamic).any()),
        )


class Entity(_EntityHandle, Pointing, Single):
    """A handle to one body. Get it from `sim.entity(name)`."""

    _info: BodyInfo

    @property
    def joint(self) -> Joint | None:
        """Return the first joint that was declared with this `body=`, or `None` without one.

        In a single-world view, it is also `None` once that joint is gone.
        """
        return next(iter(self._present(self._declared_joints()[:1])), None)

    @property
    def joints(self) -> list[Joint]:
        """Return the joints that were declared with this `body=`.

        A single-world view lists only those that are alive.
        """
        return self._present(self._declared_joints())

    @property
    def memory(self) -> dict[str, Reading]:
        """Return what this body's behaviours remember, by name, with the world axis first."""
        memory = self._subjects.state.memory.get(self.name, {})
        return {key: self._view.present(array) for key, array in memory.items()}

    def _frame(self) -> Frame:
        return self._index, (0, 0, 0), (1, 0, 0, 0)

    def _declared_joints(self) -> list[int]:
        tree = self._subjects.tree
        return [k for k in tree.joint_indices.values() if tree.joints[k].body == self._index]

    def _present(self, indices: list[int]) -> list[Joint]:
        view = self._view
        joints = [Joint(view, index) for index in indices]
        return [joint for joint in joints if view.world is None or joint.alive]

    def __repr__(self) -> str:
        what = f"Entity {self.name!r}: {self._info.motion}, {self._view}"
        return f"<{what}{descriptions.values(self._subjects)}>"


Joint._entity_class = Entity  # `Joint.connected_to` makes its result with this class.


class Entities(_EntityHandle, Several):
    """A handle to several bodies. Get it from `sim.entities(names)`.

    The axis of the `n` bodies follows the world axis, so `(worlds, 3)` becomes `(worlds, n, 3)`.
    """

    def _repr_html_(self) -> str:
        return titled(self, descriptions.value_table(self._subjects))
