"""The scene builder: plain Python, which refuses a mistake where it is made."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from argusjax._data.state import UNLIMITED
from argusjax._data.topology import JointKind, Motion
from argusjax._errors import UnknownName
from argusjax._handles.behavior import Context
from argusjax._scene import checks
from argusjax._scene.checks import Array
from argusjax._scene.declarations import (
    BodyDeclaration,
    Declarations,
    JointDeclaration,
    KinematicJointDeclaration,
)
from argusjax._scene.shapes import Heightfield, Plane, Shape, solid

MAX_SUBSTEPS = 10_000
MAX_BODIES = MAX_JOINTS = 10_000
MAX_CONTACT_BUDGET = 1_000_000

_WATER = 1000.0  # kg/m³


class Scene:
    """Bodies, joints and behaviours, in the pose that a simulation starts from.

    `dt` is the length of a tick, which the solver divides into `substeps`. `contact_budget` is
    how many points of contact a world can hold at once; by default it follows from the shapes.
    """

    def __init__(
        self,
        *,
        gravity: ArrayLike = (0, 0, -9.81),
        dt: float = 1 / 60,
        substeps: int = 4,
        contact_budget: int | None = None,
    ) -> None:
        if contact_budget is not None:
            contact_budget = checks.whole_number(
                "contact_budget", contact_budget, 1, MAX_CONTACT_BUDGET
            )
        self._declared = Declarations(
            gravity=checks.numbers("gravity", gravity, (3,)),
            dt=checks.positive("dt", dt),
            substeps=checks.whole_number("substeps", substeps, 1, MAX_SUBSTEPS),
            contact_budget=contact_budget,
        )

    def add_ground(self, *, friction: float = 0.5, restitution: float = 0.0) -> None:
        """Add the plane z = 0, as an anchored body named `"ground"`."""
        self.add_body(
            "ground", Plane(friction=friction, restitution=restitution), motion="anchored"
        )

    def add_body(
        self,
        name: str,
        shapes: Shape | Sequence[Shape] | None = None,
        *,
        mass: float | None = None,
        inertia: ArrayLike | None = None,
        center_of_mass: ArrayLike | None = None,
        position: ArrayLike = (0, 0, 0),
        orientation: ArrayLike = (1, 0, 0, 0),
        velocity: ArrayLike = (0, 0, 0),
        angular_velocity: ArrayLike = (0, 0, 0),
        motion: Motion = "dynamic",
        collide: bool = True,
        alive: bool = True,
    ) -> None:
        """Add a body.

        What is not given of `mass`, `center_of_mass` (in the body's frame) and `inertia` (about
        that centre: three moments or a matrix) comes from the shapes, as dense as water.
        """
        what = _new_name("body", name, self._declared.bodies, MAX_BODIES)
        motion = checks.one_of(f"{what}: motion", motion, get_args(Motion))
        parts = _shapes(what, shapes, motion)
        named = _shape_names(what, parts, self._declared.shape_owners)
        mass, center, matrix = _mass(what, parts, mass, center_of_mass, inertia, motion)
        body = BodyDeclaration(
            motion=motion,
            shapes=parts,
            mass=mass,
            center_of_mass=center,
            inertia=matrix,
            position=checks.numbers(f"{what}: position", position, (3,)),
            orientation=checks.unit(f"{what}: orientation", orientation, 4),
            velocity=checks.numbers(f"{what}: velocity", velocity, (3,)),
            angular_velocity=checks.numbers(f"{what}: angular_velocity", angular_velocity, (3,)),
            collide=bool(collide),
            alive=bool(alive),
        )
        if motion == "anchored" and (body.velocity.any() or body.angular_velocity.any()):
            raise ValueError(f"{what} is anchored but has a velocity; use motion='kinematic'")
        self._declared.bodies[name] = body
        self._declared.shape_owners.update(dict.fromkeys(named, name))

    def add_joint(
        self,
        name: str,
        kind: JointKind,
        *,
        body: str,
        connected_to: str | None = None,
        anchor: ArrayLike | None = None,
        axis: ArrayLike = (0, 0, 1),
        limits: tuple[float, float] | None = None,
        damping: float = 0.0,
        stiffness: float = 0.0,
        friction: float = 0.0,
        armature: float = 0.0,
        break_force: float | None = None,
        break_torque: float | None = None,
        active: bool = True,
        collide: bool = False,
    ) -> None:
        """Tie `body` to `connected_to`, or to the world.

        `anchor` (by default the body's origin) and `axis` are in the world frame, in the scene's
        pose, where the joint's position is zero. The passive terms are in force units.
        """
        what = _new_name("joint", name, self._declared.joints, MAX_JOINTS)
        kind = checks.one_of(f"{what}: kind", kind, get_args(JointKind))
        ends = [self._body(what, body)]
        if connected_to is not None:
            ends.append(self._body(what, connected_to))
        if body == connected_to:
            raise ValueError(f"{what} ties {body!r} to itself; connect it to another body or None")
        if all(end.motion != "dynamic" for end in ends):
            other = "the world" if connected_to is None else repr(connected_to)
            raise ValueError(
                f"{what} ties {body!r} to {other}, and neither is dynamic; make one so"
            )

        def amount(option: str, value: float | None) -> float:
            return UNLIMITED if value is None else checks.not_negative(f"{what}: {option}", value)

        self._declared.joints[name] = JointDeclaration(
            kind=kind,
            body=body,
            connected_to=connected_to,
            anchor=checks.numbers(
                f"{what}: anchor", ends[0].position if anchor is None else anchor, (3,)
            ),
            axis=checks.unit(f"{what}: axis", axis, 3),
            limits=_limits(what, kind, limits),
            damping=checks.not_negative(f"{what}: damping", damping),
            stiffness=checks.not_negative(f"{what}: stiffness", stiffness),
            friction=checks.not_negative(f"{what}: friction", friction),
            armature=checks.not_negative(f"{what}: armature", armature),
            break_force=amount("break_force", break_force),
            break_torque=amount("break_torque", break_torque),
            active=bool(active),
            collide=bool(collide),
        )

    def add_kinematic_joint(
        self,
        name: str,
        *,
        body: str,
        control_orientation: bool = False,
        max_force: float | None = None,
        max_torque: float | None = None,
    ) -> None:
        """Dictate where a dynamic body's origin is, and optionally its orientation.

        Without caps the body follows exactly, whatever is in its way. With one it may lag.
        """
        declared = self._declared.kinematic_joints
        what = _new_name("kinematic joint", name, declared, MAX_JOINTS)
        if (motion := self._body(what, body).motion) != "dynamic":
            raise ValueError(f"{what}: body {body!r} is {motion}; declare it with motion='dynamic'")
        for other, joint in declared.items():
            if joint.body == body:
                raise ValueError(
                    f"{what}: body {body!r} already has {other!r}; give a body only one"
                )
        if max_torque is not None and not control_orientation:
            raise ValueError(
                f"{what} has max_torque={max_torque!r} but leaves rotation free; "
                "pass control_orientation=True, or leave max_torque out"
            )

        def cap(option: str, value: float | None) -> float | None:
            number = UNLIMITED if value is None else checks.not_negative(f"{what}: {option}", value)
            return None if number >= UNLIMITED else number

        declared[name] = KinematicJointDeclaration(
            body=body,
            control_orientation=bool(control_orientation),
            max_force=cap("max_force", max_force),
            max_torque=cap("max_torque", max_torque),
        )

    def exclude_collision(self, body_a: str, body_b: str) -> None:
        """Let these two bodies pass through each other."""
        for name in (body_a, body_b):
            self._body("exclude_collision", name)
        if body_a == body_b:
            raise ValueError(f"exclude_collision was given {body_a!r} twice; give two bodies")
        self._declared.excluded.append((body_a, body_b))

    def add_behavior(
        self,
        entity: str,
        update: Callable[[Context], object],
        *,
        memory: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        """Run `update(ctx)` after every tick. `memory` has the starting values of `ctx.memory`."""
        self._body("add_behavior", entity)
        what = f"behaviour of {entity!r}"
        if not callable(update):
            raise TypeError(f"{what} is {update!r}; give a function of one argument, ctx")
        if not isinstance(memory, Mapping | None):
            raise TypeError(f"{what}: memory is {memory!r}; give a dict of starting values")
        known = dict(self._declared.memory.get(entity, {}))
        for key, start in (memory or {}).items():
            if key in known:
                raise ValueError(f"{what}: memory {key!r} is already declared; use another name")
            known[key] = np.array(start)
            if not isinstance(key, str) or known[key].dtype.kind not in "biuf":
                raise TypeError(f"{what}: memory has {key!r}: {start!r}; map names to numbers")
        if known:
            self._declared.memory[entity] = known
        self._declared.behaviors.append((entity, update))

    def _body(self, what: str, name: str) -> BodyDeclaration:
        if not isinstance(name, str) or name not in self._declared.bodies:
            raise UnknownName("body", name, self._declared.bodies, context=what)
        return self._declared.bodies[name]

    def __repr__(self) -> str:
        declared = self._declared
        counts = f"{len(declared.bodies)} bodies, {len(declared.joints)} joints"
        return f"<Scene: {counts}, dt {declared.dt:g} s in {declared.substeps} substeps>"


def _new_name(kind: str, name: str, taken: Mapping[str, Any], most: int) -> str:
    """Check a name, and return how errors refer to its owner."""
    checks.name(f"a {kind}'s name", name)
    if name in taken:
        raise ValueError(f"there is already a {kind} named {name!r}; give each its own name")
    if len(taken) >= most:
        raise ValueError(
            f"{kind} {name!r} is past the limit of {most:,} in a scene; split the scene"
        )
    return f"{kind} {name!r}"


def _shapes(what: str, shapes: Shape | Sequence[Shape] | None, motion: Motion) -> tuple[Shape, ...]:
    parts = () if shapes is None else tuple(shapes) if isinstance(shapes, Sequence) else (shapes,)
    if not all(isinstance(part, Shape) for part in parts):
        raise TypeError(f"{what}: shapes is {shapes!r}; give a shape such as Box, a list, or None")
    for part in parts:
        if isinstance(part, Plane) and motion == "dynamic":
            raise ValueError(
                f"{what} is dynamic but has a Plane; use motion='anchored' or 'kinematic', or a Box"
            )
        if isinstance(part, Heightfield) and motion != "anchored":
            raise ValueError(f"{what} is {motion} but has a Heightfield; use motion='anchored'")
    return parts


def _shape_names(what: str, shapes: tuple[Shape, ...], owners: Mapping[str, str]) -> set[str]:
    names: set[str] = set()
    for name in (shape.name for shape in shapes if shape.name is not None):
        if name in names or name in owners:
            owner = f"body {owners[name]!r}" if name in owners else "it"
            raise ValueError(
                f"{what}: {owner} already has a shape named {name!r}; give each its own name"
            )
        names.add(name)
    return names


def _mass(
    what: str,
    shapes: tuple[Shape, ...],
    mass: float | None,
    center: ArrayLike | None,
    inertia: ArrayLike | None,
    motion: Motion,
) -> tuple[float, Array, Array]:
    volume, own_center, own_inertia = solid(shapes)
    if motion == "dynamic" and volume == 0:
        shape = "a shape that is not a trigger" if shapes else "a shape"
        if mass is None:
            raise ValueError(f"{what} has no mass; give it {shape}, or mass= and inertia=")
        if inertia is None:
            raise ValueError(f"{what} has a mass but no inertia; give it {shape}, or inertia=")
    mass = volume * _WATER if mass is None else checks.positive(f"{what}: mass", mass)
    if center is not None:
        own_center = checks.numbers(f"{what}: center_of_mass", center, (3,))
    if inertia is not None:
        return mass, own_center, checks.inertia_matrix(f"{what}: inertia", inertia)
    return mass, own_center, own_inertia * (mass / volume if volume else 0)


def _limits(what: str, kind: JointKind, limits: Any) -> tuple[float, float] | None:
    if limits is None:
        return None
    if kind not in ("revolute", "prismatic"):
        raise ValueError(f"{what} is {kind} and has no single axis to limit; leave limits out")
    low, high = checks.numbers(f"{what}: limits", limits, (2,)).tolist()
    if low > high:
        raise ValueError(f"{what}: limits is {limits!r}; give (low, high) with low <= high")
    return low, high
