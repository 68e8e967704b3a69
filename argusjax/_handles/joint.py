"""Handles to joints."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import NO_MOTOR, UNLIMITED
from argusjax._data.topology import JointInfo
from argusjax._handles import control, descriptions
from argusjax._handles import joint_writes as writes
from argusjax._handles.cell import Reading, Value, View, as_flags
from argusjax._handles.handle import Handle, Several, Single
from argusjax._handles.tables import titled
from argusjax._handles.words import as_words
from argusjax._math.indexing import NONE

if TYPE_CHECKING:
    from argusjax._handles.entity import Entity


class Motor(NamedTuple):
    """A motor's settings, as `joint.motor` reads them.

    Over many worlds each field is `(worlds,)`, and so is the comparison `motor.mode == "position"`.
    """

    mode: Reading
    """The mode is `"position"`, `"velocity"` or `"none"`."""
    target: Reading
    """The target is in rad or m for a position motor, and in rad/s or m/s for a velocity motor."""
    max_force: Reading
    """The motor's torque or force stays within this cap, in N·m or N."""
    stiffness: Reading
    """The gain on the position error is in 1/s², or with force scaling in N·m/rad or N/m."""
    damping: Reading
    """The gain on the velocity error is in 1/s, or with force scaling in N·m·s/rad or N·s/m."""
    max_speed: Reading
    """The motor stops pushing at this speed, in rad/s or m/s."""
    scaling: Reading
    """The gains are scaled as an `"acceleration"` or as a `"force"`."""
    hold: Reading
    """The motor follows its equation under any load within its cap, and is no spring."""


class Servo(NamedTuple):
    """A servo's settings, as `joint.servo` reads them."""

    delay: Reading
    integral_gain: Reading
    max_delay: Any


class Passive(NamedTuple):
    """A joint's passive terms, as `joint.passive` reads them."""

    damping: Reading
    stiffness: Reading
    friction: Reading
    armature: Reading


class _JointHandle(Handle):
    """What one joint and a list of joints have in common."""

    _kind = "joint"
    _quiet = False  # writes to a joint that is gone are not counted

    @property
    def alive(self) -> Reading:
        """Return whether the joint exists: `(worlds,)`.

        A joint is gone once it has broken, been detached or lost a body.
        """
        return self._subjects.read(self._subjects.state.joints.alive)

    @property
    def position(self) -> Reading:
        """Return the radians about the axis, with whole turns, or metres along it: `(worlds,)`."""
        return self._subjects.read(self._subjects.state.joints.position)

    @property
    def velocity(self) -> Reading:
        """Return the rate of `position`, in rad/s or m/s: `(worlds,)`."""
        return self._subjects.read(self._subjects.state.joints.velocity)

    @property
    def motor_force(self) -> Reading:
        """Return the motor's torque or force over the last tick, in N·m or N: `(worlds,)`.

        It is the average over that tick.
        """
        return self._load(self._subjects.state.joints.motor_force)

    @property
    def reaction_force(self) -> Reading:
        """Return the joint's force on its body, in N: `(worlds, 3)`.

        The force is in the world frame, and is averaged over the last tick.
        """
        return self._load(self._subjects.state.joints.reaction_force)

    @property
    def reaction_torque(self) -> Reading:
        """Return the joint's torque on its body about the anchor, in N·m: `(worlds, 3)`.

        The torque is in the world frame, is averaged over the last tick, and includes that of the
        motor and the limits.
        """
        return self._load(self._subjects.state.joints.reaction_torque)

    @property
    def just_broke(self) -> Reading:
        """Return whether a break limit ended the joint in the last tick: `(worlds,)`."""
        return self._subjects.read(self._subjects.state.joints.just_broke)

    @property
    def break_count(self) -> Reading:
        """Return how often a break limit has ended the joint since the last reset: `(worlds,)`."""
        return self._subjects.read(self._subjects.state.joints.break_count)

    @property
    def limits(self) -> tuple[Reading, Reading] | None:
        """Return `(low, high)`, in radians or metres. Each is `(worlds,)`.

        Without limits, one joint in one world reads `None`, and any other handle reads ±1e30.
        """
        state, read = self._subjects.state, self._subjects.read
        enabled = state.limits.enabled & state.joints.alive
        if self._is_single and not read(enabled):
            return None
        low, high = state.limits.low, state.limits.high
        return read(jnp.where(enabled, low, -UNLIMITED)), read(jnp.where(enabled, high, UNLIMITED))

    @property
    def motor(self) -> Motor | None:
        """Return the motor's settings.

        Without a motor, one joint in one world reads `None`, and any other handle reads the mode
        `"none"`.
        """
        subjects = self._subjects
        motors, alive = subjects.state.motors, subjects.state.joints.alive
        mode = jnp.where(alive, motors.mode, NO_MOTOR)
        if self._is_single and subjects.read(mode) == NO_MOTOR:
            return None

        def words(codes: jax.Array, *words: str) -> Reading:
            return as_words(subjects.view, codes[:, subjects.index], words)

        numbers = (motors.target, motors.max_force, motors.stiffness, motors.damping)
        target, max_force, stiffness, damping = (
            subjects.read(jnp.where(alive, array, 0)) for array in numbers
        )
        return Motor(
            words(mode, "none", *writes.MODES),
            target,
            max_force,
            stiffness,
            damping,
            subjects.read(motors.max_speed),
            words(motors.force_scaled, *writes.SCALINGS),
            subjects.read(motors.hold & alive),
        )

    @property
    def passive(self) -> Passive:
        """Return the named tuple `(damping, stiffness, friction, armature)`.

        Each is `(worlds,)`, in the units of `Scene.add_joint`.
        """
        parameters = self._subjects.state.parameters
        return Passive(*(self._subjects.read(getattr(parameters, k)) for k in Passive._fields))

    @property
    def servo(self) -> Servo | None:
        """Return the named tuple `(delay, integral_gain, max_delay)`.

        The first two are `(worlds,)`, and the delays are in seconds. The result is `None` unless
        the joint, or each of the joints, was given to `add_servo`.
        """
        subjects = self._subjects
        most = {servo.joint: servo.max_delay for servo in subjects.tree.servos}
        if not most or not set(np.ravel(subjects.index)) <= set(most):
            return None
        parameters = subjects.state.parameters
        limits = tuple(most[index] for index in np.ravel(subjects.index))
        delay, gain = map(subjects.read, (parameters.delay, parameters.integral_gain))
        return Servo(delay, gain, limits if subjects.shape else limits[0])

    def set_motor(
        self,
        target: Value,
        *,
        mode: str | None = None,
        max_force: Value = None,
        stiffness: Value = None,
        damping: Value = None,
        max_speed: Value = None,
        scaling: str | None = None,
        hold: Value = None,
        where: Value = None,
    ) -> None:
        """Drive the joint to a speed (`mode="velocity"`) or a position (`mode="position"`).

        `target` is in rad/s or m/s, or in radians or metres. `max_force` is in N·m or N, and a
        first motor needs it. `stiffness` and `damping` give accelerations, in 1/s² and 1/s, unless
        `scaling="force"`. `max_speed` is in rad/s or m/s.

        A motor with `hold` follows its equation under any load within `max_force`. One without is
        a spring and damper. A motor holds while it has its default gains, unless `hold` was given.

        Options left out keep their values, except that a new mode brings its default gains.
        """
        subjects = self._subjects
        values = subjects.optional(
            max_force=max_force,
            stiffness=stiffness,
            damping=damping,
            max_speed=max_speed,
            hold=None if hold is None else as_flags(hold, "hold").astype(np.int32),
        )
        subjects.write(
            "set_motor",
            writes.set_motor,
            where,
            {"target": subjects.value("target", target), **values},
            {"mode": mode, "scaling": scaling},
            mode=_known(mode, writes.MODES),
            scaling=_known(scaling, writes.SCALINGS),
            quiet=self._quiet,
        )

    def stop_motor(self, *, where: Value = None) -> None:
        """Remove the motor and free the axis. The next `set_motor` needs `max_force` again."""
        self._subjects.write("stop_motor", writes.stop_motor, where, {}, quiet=self._quiet)

    def set_limits(self, limits: tuple[Value, Value] | None, *, where: Value = None) -> None:
        """Replace the limits with `(low, high)`, in radians or metres. `None` removes them."""
        values: dict[str, Any] = {"low": None, "high": None}
        if limits is not None:
            if not isinstance(limits, tuple | list) and np.shape(limits)[-1:] == (2,):
                limits = (limits[..., 0], limits[..., 1])
            if not isinstance(limits, tuple | list) or len(limits) != 2:
                raise ValueError(f"limits is {limits!r}; expected (low, high) or None")
            values = {name: self._subjects.value(name, limits[k]) for k, name in enumerate(values)}
        self._subjects.write("set_limits", writes.set_limits, where, values, quiet=self._quiet)

    def set_position(self, position: Value, *, where: Value = None) -> None:
        """Put the joint at a position, in radians or metres, carrying along what hangs on it."""
        self._set("position", position, where)

    def set_velocity(self, velocity: Value, *, where: Value = None) -> None:
        """Give the joint a velocity, in rad/s or m/s, carrying along what hangs on it."""
        self._set("velocity", velocity, where)

    def set_force(self, force: Value, *, where: Value = None) -> None:
        """Apply a torque or force on the axis, in N·m or N, until the next `set_force`.

        It adds to that of any motor.
        """
        self._set("force", force, where)

    def set_passive(
        self,
        *,
        damping: Value = None,
        stiffness: Value = None,
        friction: Value = None,
        armature: Value = None,
        where: Value = None,
    ) -> None:
        """Change the passive terms, in the units of `Scene.add_joint`. A reset keeps them."""
        values = self._subjects.optional(
            damping=damping, stiffness=stiffness, friction=friction, armature=armature
        )
        self._subjects.write("set_passive", writes.set_passive, where, values, quiet=self._quiet)

    def set_servo(
        self, *, delay: Value = None, integral_gain: Value = None, where: Value = None
    ) -> None:
        """Change the servo's `delay`, in seconds, or its `integral_gain`. A reset keeps them."""
        subjects = self._subjects
        served = {servo.joint for servo in subjects.tree.servos}
        for index in set(np.ravel(subjects.index).tolist()) - served:
            name = subjects.tree.joints[index].name
            raise ValueError(
                f"joint {name!r} has no servo; a joint that the scene declares gets one by "
                f"scene.add_servo({name!r}, max_delay=...)"
            )
        values = subjects.optional(delay=delay, integral_gain=integral_gain)
        subjects.write("set_servo", writes.set_servo, where, values)

    def attach(self, *, where: Value = None) -> None:
        """Build the joint in the present pose, at position zero, where it is not alive."""
        self._subjects.write("attach", writes.attach, where, {})

    def detach(self, *, where: Value = None) -> None:
        """Remove the joint. Its bodies fly on as they were moving."""
        self._subjects.write("detach", writes.detach, where, {})

    @property
    def _is_single(self) -> bool:
        return self._view.world is not None and self._subjects.shape == ()

    def _load(self, array: jax.Array) -> Reading:
        """A joint that is gone carries nothing, but shows for one tick the load that broke it."""
        joints = self._subjects.state.joints
        shown = (joints.alive | joints.just_broke).reshape(
            array.shape[:2] + (1,) * (array.ndim - 2)
        )
        return self._subjects.read(jnp.where(shown, array, 0))

    def _set(self, name: str, value: Value, where: Value) -> None:
        values = {name: self._subjects.value(name, value)}
        update = getattr(writes, f"set_{name}")
        self._subjects.write(f"set_{name}", update, where, values, quiet=self._quiet)


class Joint(_JointHandle, Single):
    """A handle to one joint. Get it from `sim.joint(name)` or `entity.joint`."""

    _info: JointInfo
    # Bodies and joints lead to each other. `entity.py` imports this module and fills this in.
    _entity_class: ClassVar[type[Entity]]

    def __init__(self, view: View, index: int, *, quiet: bool = False) -> None:
        super().__init__(view, index)
        self._quiet = quiet

    @property
    def kind(self) -> str | None:
        """Return `"fixed"`, `"revolute"`, `"prismatic"` or `"ball"`.

        In a single-world view, it is `None` once the joint is gone.
        """
        return None if self._is_gone else self._info.kind

    @property
    def connected_to(self) -> Entity | None:
        """Return the body at the joint's other end, or `None` for a joint to the world.

        In a single-world view, it is also `None` once the joint is gone.
        """
        if self._is_gone or self._info.connected_to == NONE:
            return None
        return self._entity_class(self._view, self._info.connected_to)

    @property
    def _is_gone(self) -> bool:
        return self._is_single and not self.alive

    def __repr__(self) -> str:
        what = f"Joint {self.name!r}: {self._info.kind}, {self._view}"
        return f"<{what}{descriptions.values(self._subjects)}>"


class Joints(_JointHandle, Several):
    """A handle to several joints. Get it from `sim.joints(names)`.

    The axis of the `n` joints follows the world axis, so `(worlds,)` becomes `(worlds, n)`.
    """

    def mass_matrix(self, *, base: Handle | str | None = None) -> Reading:
        """Return the mass matrix along these joints, with their armature: `(worlds, n, n)`.

        Other joints are held still. With a floating `base`, its six coordinates come first: its
        velocity in the world's axes, and its angular velocity in its own.
        """
        return control.joint_space(self._view, "mass_matrix", self, base)

    def gravity_forces(self, *, base: Handle | str | None = None) -> Reading:
        """Return the forces that hold the present pose against gravity: `(worlds, n)`."""
        return control.joint_space(self._view, "gravity_forces", self, base)

    def inverse_dynamics(
        self, accelerations: Value, *, base: Handle | str | None = None
    ) -> Reading:
        """Return the forces that give these accelerations `(n,)` now: `(worlds, n)`.

        They overcome inertia, gravity, and the joints' springs and dampers. Contacts, limits, dry
        friction and all other forces are left out.
        """
        return control.joint_space(self._view, "inverse_dynamics", self, base, accelerations)

    def _repr_html_(self) -> str:
        return titled(self, descriptions.value_table(self._subjects))


def _known(word: object, words: dict[str, Any]) -> object:
    return word if word is None or (isinstance(word, str) and word in words) else writes.UNKNOWN
