"""The part of the scene builder that declares sockets."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from argusjax._data.topology import JointKind
from argusjax._scene import checks, groups
from argusjax._scene.declarations import (
    Declarations,
    Discovery,
    JointDeclaration,
    SocketDeclaration,
)
from argusjax._scene.parts import joint_limits
from argusjax._scene.spanning import MAX_LOOPS

MAX_SOCKETS = 10_000
MAX_TAGS = 32

_LEVER = 0.1  # The default attraction torque is the force times this lever, in metres.


class SocketBuilder:
    _declared: Declarations

    def add_socket(
        self,
        name: str,
        *,
        body: str,
        polarity: Literal["male", "female"],
        position: ArrayLike = (0, 0, 0),
        orientation: ArrayLike = (1, 0, 0, 0),
        tags: Sequence[str] = (),
        enabled: bool = True,
        position_tolerance: float = 0.02,
        rotation_tolerance: float = 0.1,
        connection_type: JointKind = "fixed",
        limits: tuple[float, float] | None = None,
        damping: float = 0.0,
        stiffness: float = 0.0,
        friction: float = 0.0,
        armature: float = 0.0,
        collide: bool = False,
        break_force: float | None = None,
        break_torque: float | None = None,
        attraction_range: float = 0.0,
        attraction_force: float | None = None,
        attraction_torque: float | None = None,
        lock_distance: float | None = None,
        lock_angle: float | None = None,
        max_relative_speed: float = 0.5,
        max_relative_spin: float = 2.0,
    ) -> None:
        """Put a socket's frame on a body.

        `position` `(3,)` and `orientation` `(w, x, y, z)` are in the body's frame. Distances are in
        metres, angles in radians, forces in N, torques in N·m, `max_relative_speed` in m/s and
        `max_relative_spin` in rad/s. The connection's limits and passive terms are as in
        `add_joint`.

        The options from `connection_type` on count only for the male of a primary pair.
        """
        declared = self._declared
        what = checks.new_name("socket", name, declared.sockets, MAX_SOCKETS)
        declared.body(what, body)
        male = checks.one_of(f"{what}: polarity", polarity, ("male", "female")) == "male"
        kind = checks.one_of(f"{what}: connection_type", connection_type, get_args(JointKind))
        tags = checks.names(f"{what}: tags", tags)
        if tags and len(declared.tags() | {*tags}) > MAX_TAGS:
            raise ValueError(f"{what}: its tags are past the limit of {MAX_TAGS}; reuse some")

        def amounts(**values: float) -> dict[str, float]:
            return {key: checks.not_negative(f"{what}: {key}", values[key]) for key in values}

        def caps(**values: float | None) -> dict[str, float]:
            return {key: checks.cap(f"{what}: {key}", values[key]) for key in values}

        settings = amounts(
            position_tolerance=position_tolerance,
            rotation_tolerance=rotation_tolerance,
            attraction_range=attraction_range,
            attraction_force=0 if attraction_force is None else attraction_force,
            max_relative_speed=max_relative_speed,
            max_relative_spin=max_relative_spin,
        )
        if male and attraction_force is None and settings["attraction_range"] > 0:
            raise ValueError(
                f"{what} has attraction_range={attraction_range!r} but no force to attract with; "
                "pass attraction_force="
            )
        if attraction_torque is None:
            attraction_torque = settings["attraction_force"] * _LEVER
        settings |= amounts(attraction_torque=attraction_torque)
        settings |= caps(lock_distance=lock_distance, lock_angle=lock_angle)
        settings |= caps(break_force=break_force, break_torque=break_torque)
        passive = amounts(
            damping=damping, stiffness=stiffness, friction=friction, armature=armature
        )
        declared.sockets[name] = SocketDeclaration(
            body=body,
            male=male,
            position=checks.numbers(f"{what}: position", position, (3,)),
            orientation=checks.unit(f"{what}: orientation", orientation, 4),
            tags=tags,
            enabled=bool(enabled),
            settings=settings,
            connection=JointDeclaration(
                kind=kind,
                body=body,
                connected_to=None,
                anchor=np.zeros(3),
                axis=np.zeros(3),
                limits=joint_limits(what, kind, limits),
                active=False,
                collide=bool(collide),
                **passive,  # type: ignore[arg-type]
            ),
        )

    def add_socket_pair(self, name: str, male: str, female: str) -> None:
        """Let two sockets dock by themselves."""
        what = checks.new_name("socket pair", name, self._declared.groups, MAX_SOCKETS)
        self._declared.groups[name] = groups.lone_pair(what, self._declared, male, female)

    def add_socket_group(
        self,
        name: str,
        pairs: Sequence[tuple[str, str]],
        *,
        primary_pair: int = 0,
        required: int | None = None,
        optional: Sequence[int] | None = None,
    ) -> None:
        """Let `(male, female)` pairs make one connection, once they are aligned in the same tick.

        The pairs at the `optional` indices need not be aligned, but at least `required` must.
        """
        scene = self._declared
        what = checks.new_name("socket group", name, scene.groups, MAX_SOCKETS)
        scene.groups[name] = groups.group(what, scene, pairs, primary_pair, required, optional)

    def discover_sockets(self, *, slots: int | None = None) -> None:
        """Let the sockets that are in no pair or group dock with any compatible one.

        A world holds at most `slots` such connections: by default, as many as there can be.
        """
        if slots is not None:
            slots = checks.whole_number("discover_sockets: slots", slots, 1, MAX_LOOPS)
        self._declared.discovery = Discovery(slots)
