"""Handles to kinematic joints, and what their writes do to the state."""

from dataclasses import replace

import jax
import jax.numpy as jnp

from argusjax._data.removal import without
from argusjax._data.state import State
from argusjax._data.topology import KinematicJointInfo, Topology
from argusjax._handles import descriptions
from argusjax._handles.cell import Reading, Value
from argusjax._handles.handle import Single
from argusjax._handles.joint_writes import with_built
from argusjax._handles.write import Write, using
from argusjax._math.indexing import NONE
from argusjax._math.records import select_worlds


class KinematicJoint(Single):
    """A handle to a joint that dictates a body's pose. Get it from `sim.kinematic_joint(name)`."""

    _kind = "kinematic joint"
    _info: KinematicJointInfo

    @property
    def alive(self) -> Reading:
        """Return whether it holds its body: `(worlds,)`. Detaching or despawning ends that."""
        return self._subjects.read(self._subjects.state.kinematic_joints.alive)

    @property
    def position(self) -> Reading:
        """Return the target for the body's origin in the world, in metres: `(worlds, 3)`."""
        return self._subjects.read(self._subjects.state.kinematic_joints.position)

    @property
    def orientation(self) -> Reading:
        """Return the target for the body's orientation, as `(w, x, y, z)`: `(worlds, 4)`."""
        return self._subjects.read(self._subjects.state.kinematic_joints.orientation)

    @property
    def force(self) -> Reading:
        """Return its force on the body, in N: `(worlds, 3)`.

        The force is in the world frame, and is averaged over the last tick.
        """
        return self._load(self._subjects.state.kinematic_joints.force)

    @property
    def torque(self) -> Reading:
        """Return its torque about the body's origin, in N·m: `(worlds, 3)`.

        The torque is in the world frame, and is averaged over the last tick.
        """
        return self._load(self._subjects.state.kinematic_joints.torque)

    def set_position(self, position: Value, *, where: Value = None) -> None:
        """Set the world point `(3,)`, in metres, that the origin reaches after the next tick."""
        values = {"position": self._subjects.value("position", position, 3)}
        self._subjects.write("set_position", _set_position, where, values)

    def set_orientation(self, orientation: Value, *, where: Value = None) -> None:
        """Set the orientation `(w, x, y, z)` that the body reaches after the next tick.

        The joint must have been declared with `control_orientation=True`.
        """
        if not self._info.control_orientation:
            raise ValueError(
                f"kinematic joint {self.name!r} leaves rotation free; "
                "declare it with add_kinematic_joint(..., control_orientation=True)"
            )
        values = {"orientation": self._subjects.value("orientation", orientation, 4)}
        self._subjects.write("set_orientation", _set_orientation, where, values)

    def attach(self, *, where: Value = None) -> None:
        """Where it is not alive, take hold of the body. The present pose becomes the target."""
        self._subjects.write("attach", _attach, where, {})

    def detach(self, *, where: Value = None) -> None:
        """Let go of the body, which flies on as it was moving."""
        self._subjects.write("detach", _detach, where, {})

    def _load(self, array: jax.Array) -> Reading:
        alive = self._subjects.state.kinematic_joints.alive
        return self._subjects.read(jnp.where(alive[..., None], array, 0))

    def __repr__(self) -> str:
        body = self._subjects.tree.bodies[self._info.body].name
        what = f"KinematicJoint {self.name!r} on {body!r}, {self._view}"
        return f"<{what}{descriptions.values(self._subjects)}>"


@using("kinematic_joints")
def _set_position(write: Write, state: State, *, position: jax.Array) -> State:
    write.ignore(~state.kinematic_joints.alive)
    write.require_finite(position=position)
    return replace(state, kinematic_joints=write.put(state.kinematic_joints, position=position))


@using("kinematic_joints")
def _set_orientation(write: Write, state: State, *, orientation: jax.Array) -> State:
    write.ignore(~state.kinematic_joints.alive)
    write.require_finite(orientation=orientation)
    unit = write.unit_orientation(orientation)
    return replace(state, kinematic_joints=write.put(state.kinematic_joints, orientation=unit))


@using("kinematic_joints", "joints")
def _detach(write: Write, state: State) -> State:
    return replace(
        state,
        kinematic_joints=write.put(state.kinematic_joints, alive=False),
        joints=without(state.joints, _hidden_joints(write.tree, write.mask)),
    )


def _attach(write: Write, state: State) -> State:
    tree, bodies = write.tree, state.bodies
    body, target = tree.of_kinematic_joints("body"), tree.of_kinematic_joints("target")
    write.ignore(~bodies.alive[:, body])
    write.skip(state.kinematic_joints.alive)
    pose = {"position": bodies.position[:, body], "orientation": bodies.orientation[:, body]}
    targets = {}
    for name, value in (pose | {"velocity": 0, "angular_velocity": 0}).items():
        old = getattr(bodies, name)
        targets[name] = old.at[:, target].set(select_worlds(write.mask, value, old[:, target]))
    state = replace(
        state,
        bodies=replace(bodies, **targets),
        kinematic_joints=write.put(state.kinematic_joints, alive=True, force=0, torque=0, **pose),
    )
    if (tree.of_kinematic_joints("joint") == NONE).all():
        return state
    return with_built(tree, state, _hidden_joints(tree, write.mask))


def _hidden_joints(tree: Topology, chosen: jax.Array) -> jax.Array:
    """From a mask of kinematic joints to one of joints."""
    # Those without a hidden joint write to a spare last column.
    mask = jnp.zeros((len(chosen), len(tree.joints) + 1), bool)
    return mask.at[:, tree.of_kinematic_joints("joint")].set(chosen)[:, :-1]
