"""The scene builder: plain Python, which refuses a mistake where it is made."""

from collections.abc import Callable, Mapping, Sequence
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from argusjax._data.state import UNLIMITED
from argusjax._data.topology import JointKind, Motion
from argusjax._errors import UnknownName
from argusjax._handles.behavior import Context
from argusjax._handles.tables import titled
from argusjax._scene import checks, description
from argusjax._scene.compliance import Compliance, joint_compliance
from argusjax._scene.declarations import (
    BodyDeclaration,
    Declarations,
    JointDeclaration,
    KinematicJointDeclaration,
    ServoDeclaration,
    SiteDeclaration,
)
from argusjax._scene.merging import Placing, merged
from argusjax._scene.mounting import mounted, refuse_anchored_base
from argusjax._scene.movers import BodyMover
from argusjax._scene.parts import joint_limits, listed_shapes, mass_properties, shape_names
from argusjax._scene.shapes import Plane, Shape
from argusjax._scene.sockets import MAX_TAGS, SocketBuilder

MAX_SUBSTEPS = 10_000
MAX_BODIES = MAX_JOINTS = 10_000
MAX_CONTACT_BUDGET = 1_000_000
MAX_DELAY = 1000  # The delay is counted in ticks.


class Scene(SocketBuilder):
    """Bodies, joints, movers, sockets and behaviours, in the pose that a simulation starts from.

    `gravity` is `(3,)`, in m/s². `dt` is the length of a tick in seconds, which the solver divides
    into `substeps`. `contact_budget` is how many points of contact a world can hold at once; by
    default it follows from the shapes.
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
        """Add a rigid body that is made of `shapes`.

        `position` (m), `velocity` (m/s) and `angular_velocity` (rad/s) are `(3,)` in the world
        frame, and `orientation` is `(w, x, y, z)`. `mass` is in kg, and `center_of_mass` is in the
        body's frame. `inertia` is about that centre, in kg·m²: one moment, three, or a 3 by 3
        matrix. What is left out of these three comes from the shapes, at 1,000 kg/m³.

        `motion` is `"dynamic"`, `"kinematic"` (it keeps its set velocity) or `"anchored"`. With
        `collide=False` the shapes only give mass. With `alive=False` the body waits for `spawn`.
        """
        what = checks.new_name("body", name, self._declared.bodies, MAX_BODIES)
        motion = checks.one_of(f"{what}: motion", motion, get_args(Motion))
        parts = listed_shapes(what, shapes, motion)
        named = shape_names(what, parts, self._declared.shape_owners)
        mass, center, matrix = mass_properties(what, parts, mass, center_of_mass, inertia, motion)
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
        compliance: Compliance | None = None,
    ) -> None:
        """Join `body` to `connected_to`, or to the world.

        `kind` is `"fixed"`, `"revolute"`, `"prismatic"` or `"ball"`. `anchor` (in metres, by
        default the body's origin) and `axis` are `(3,)` in the world frame, in the scene's pose,
        where the joint's position is zero. `limits` are in radians or metres.

        On a revolute joint, `stiffness` is in N·m/rad, `damping` in N·m·s/rad, `friction` in N·m
        and `armature` in kg·m². On a prismatic joint they are in N/m, N·s/m, N and kg.

        The joint ends when its reaction passes `break_force` (N) or `break_torque` (N·m). With
        `active=False` it waits for `attach`. Its two bodies collide only with `collide=True`.
        With a `compliance`, a fixed or a ball joint gives way like a spring.
        """
        what = checks.new_name("joint", name, self._declared.joints, MAX_JOINTS)
        kind = checks.one_of(f"{what}: kind", kind, get_args(JointKind))
        ends = [self._declared.body(what, body)]
        if connected_to is not None:
            ends.append(self._declared.body(what, connected_to))
        if body == connected_to:
            raise ValueError(f"{what} ties {body!r} to itself; connect it to another body or None")
        if all(end.motion != "dynamic" for end in ends):
            other = "the world" if connected_to is None else repr(connected_to)
            raise ValueError(
                f"{what} ties {body!r} to {other}, and neither is dynamic; make one so"
            )
        if connected_to is not None:
            refuse_anchored_base(self._declared, what, kind, body, connected_to)

        self._declared.joints[name] = JointDeclaration(
            kind=kind,
            body=body,
            connected_to=connected_to,
            anchor=checks.numbers(
                f"{what}: anchor", ends[0].position if anchor is None else anchor, (3,)
            ),
            axis=checks.unit(f"{what}: axis", axis, 3),
            limits=joint_limits(what, kind, limits),
            damping=checks.not_negative(f"{what}: damping", damping),
            stiffness=checks.not_negative(f"{what}: stiffness", stiffness),
            friction=checks.not_negative(f"{what}: friction", friction),
            armature=checks.not_negative(f"{what}: armature", armature),
            break_force=checks.cap(f"{what}: break_force", break_force),
            break_torque=checks.cap(f"{what}: break_torque", break_torque),
            active=bool(active),
            collide=bool(collide),
            compliance=joint_compliance(
                what,
                kind,
                compliance,
                damping=damping,
                stiffness=stiffness,
                friction=friction,
                armature=armature,
            ),
        )

    def add_servo(
        self,
        joint: str,
        *,
        delay: float = 0.0,
        integral_gain: float = 0.0,
        max_delay: float | None = None,
    ) -> None:
        """Give a joint's motor a command delay, in seconds, and an integral gain.

        `set_servo` changes both later, the delay up to `max_delay`, which is `delay` by default.
        """
        declared = self._declared
        if not isinstance(joint, str) or joint not in declared.joints:
            raise UnknownName("joint", joint, declared.joints, context="add_servo")
        what = f"servo of joint {joint!r}"
        if joint in declared.servos:
            raise ValueError(f"the {what} is declared already; change it with set_servo")
        if (kind := declared.joints[joint].kind) not in ("revolute", "prismatic"):
            raise ValueError(f"{what}: the joint is {kind}; use a revolute or prismatic one")
        delay = checks.not_negative(f"{what}: delay", delay)
        most = delay if max_delay is None else checks.not_negative(f"{what}: max_delay", max_delay)
        if not delay <= most <= MAX_DELAY * declared.dt:
            raise ValueError(
                f"{what}: delay is {delay:g} and max_delay {most:g}; give "
                f"delay <= max_delay <= {MAX_DELAY * declared.dt:g} s, which is {MAX_DELAY:,} ticks"
            )
        gain = checks.not_negative(f"{what}: integral_gain", integral_gain)
        declared.servos[joint] = ServoDeclaration(delay, gain, most)

    def add_mover(self, name: str, mover: BodyMover, *, body: str) -> None:
        """Make a `BodyPosition`, `BodyGyro` or another body mover act on `body`."""
        what = checks.new_name("mover", name, self._declared.movers, MAX_JOINTS)
        if not isinstance(mover, BodyMover):
            raise TypeError(f"{what} is {mover!r}; give one such as BodyPosition(position=...)")
        self._declared.body(what, body)
        self._declared.movers[name] = mover, body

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

        Without caps the body follows exactly, whatever is in its way. With `max_force` (N) or
        `max_torque` (N·m) it may lag.
        """
        declared = self._declared.kinematic_joints
        what = checks.new_name("kinematic joint", name, declared, MAX_JOINTS)
        if (motion := self._declared.body(what, body).motion) != "dynamic":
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
            number = checks.cap(f"{what}: {option}", value)
            return None if number >= UNLIMITED else number

        declared[name] = KinematicJointDeclaration(
            body=body,
            control_orientation=bool(control_orientation),
            max_force=cap("max_force", max_force),
            max_torque=cap("max_torque", max_torque),
        )

    def add_site(
        self,
        name: str,
        *,
        body: str | None = None,
        position: ArrayLike = (0, 0, 0),
        orientation: ArrayLike = (1, 0, 0, 0),
    ) -> None:
        """Name a frame that is fixed in `body`, or in the world, to read its motion.

        `position` `(3,)`, in metres, and `orientation` `(w, x, y, z)` are in that body's frame.
        """
        what = checks.new_name("site", name, self._declared.sites, MAX_BODIES)
        if body is not None:
            self._declared.body(what, body)
        self._declared.sites[name] = SiteDeclaration(
            body,
            checks.numbers(f"{what}: position", position, (3,)),
            checks.unit(f"{what}: orientation", orientation, 4),
        )

    def add_scene(
        self,
        other: "Scene",
        *,
        prefix: str = "",
        at: str | None = None,
        position: ArrayLike = (0, 0, 0),
        orientation: ArrayLike = (1, 0, 0, 0),
    ) -> None:
        """Add a copy of all that another scene has, such as a loaded robot.

        Its names get the `prefix`. Its world's origin moves to `position` `(3,)`, in metres, and
        turns to `orientation` `(w, x, y, z)`.

        With `at`, the name of a site or else of a body, that pose is in its frame, and the other's
        world moves with it. What was anchored there rides on a fixed joint, `prefix + "mount"`.
        """
        if not isinstance(other, Scene):
            raise TypeError(f"add_scene was given {other!r}; give a Scene, as load_mjcf returns")
        if not isinstance(prefix, str):
            raise TypeError(f"add_scene: prefix is {prefix!r}; give a string")
        pose = (
            checks.numbers("add_scene: position", position, (3,)),
            checks.unit("add_scene: orientation", orientation, 4),
        )
        if at is None:
            both = merged(self._declared, other._declared, Placing(prefix, *pose))
        else:
            both = mounted(self._declared, other._declared, prefix, at, *pose)
        if (count := max(len(both.bodies), len(both.joints))) > MAX_BODIES:
            raise ValueError(
                f"add_scene would make {count:,} bodies or joints, past the limit of "
                f"{MAX_BODIES:,}; spread them over more worlds"
            )
        if (count := len(both.tags())) > MAX_TAGS:
            raise ValueError(
                f"add_scene would make {count} socket tags, past the limit of {MAX_TAGS}; "
                "reuse some"
            )
        self._declared = both

    def exclude_collision(self, body_a: str, body_b: str) -> None:
        """Let these two bodies pass through each other."""
        for name in (body_a, body_b):
            self._declared.body("exclude_collision", name)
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
        self._declared.body("add_behavior", entity)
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

    def __repr__(self) -> str:
        return f"<Scene: {description.summary(self._declared)}>"

    def _repr_html_(self) -> str:
        return titled(self, *description.tables(self._declared))
