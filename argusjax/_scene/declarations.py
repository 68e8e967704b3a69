"""A scene as checked, plain data. Poses are in the world frame."""

import copy
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from argusjax._data.compliance import ComplianceInfo
from argusjax._data.forces import FileForces
from argusjax._data.model import Actuator, Sensor
from argusjax._data.state import UNLIMITED
from argusjax._data.tendons import Measure
from argusjax._data.topology import JointKind, Motion
from argusjax._errors import UnknownName
from argusjax._scene.checks import Array
from argusjax._scene.movers import BodyMover
from argusjax._scene.shapes import Shape
from argusjax._scene.triangles import Triangles


@dataclass(frozen=True, kw_only=True)
class BodyDeclaration:
    motion: Motion
    shapes: tuple[Shape, ...]
    mass: float
    center_of_mass: Array  # The centre of mass is in the body's frame.
    inertia: Array  # The `(3, 3)` inertia is about the centre of mass, in the body's axes.
    position: Array
    orientation: Array
    velocity: Array = field(default_factory=lambda: np.zeros(3))
    angular_velocity: Array = field(default_factory=lambda: np.zeros(3))
    collide: bool = True
    alive: bool = True
    hidden: bool = False
    visuals: tuple[Shape | Triangles, ...] | None = None  # These are drawn in place of the shapes.

    def pieces(self) -> list[Shape]:
        """Return the shapes as they collide, with each mesh as its hulls."""
        return [piece for shape in self.shapes for piece in shape._pieces()]


class Mount(NamedTuple):
    anchor: Array  # The anchor is in the body's frame.
    connected_anchor: Array  # This anchor and the body's orientation are in the connected frame.
    orientation: Array


@dataclass(frozen=True, kw_only=True)
class JointDeclaration:
    kind: JointKind
    body: str
    connected_to: str | None
    anchor: Array
    axis: Array
    limits: tuple[float, float] | None = None
    damping: float = 0.0
    stiffness: float = 0.0
    spring_position: float = 0.0
    friction: float = 0.0
    armature: float = 0.0
    break_force: float = UNLIMITED
    break_torque: float = UNLIMITED
    active: bool = True
    collide: bool = False
    position: float = 0.0  # The joint has this coordinate in the scene's pose.
    in_series: bool = False  # The joint continues the stack of the joint declared just before it.
    hidden: bool = False
    # A mount replaces `anchor` for a joint that the scene's pose may not close.
    mount: Mount | None = None
    # A dock's joint names its primary male socket, and the female if that is known.
    sockets: tuple[str, str | None] | None = None
    compliance: ComplianceInfo | None = None


@dataclass(frozen=True, kw_only=True)
class KinematicJointDeclaration:
    body: str
    control_orientation: bool
    max_force: float | None
    max_torque: float | None


class SiteDeclaration(NamedTuple):
    body: str | None  # A site without a body is fixed in the world.
    position: Array  # The pose is given in the body's frame.
    orientation: Array


@dataclass(frozen=True, kw_only=True)
class TendonDeclaration:
    """A length made of joints' positions, along which forces act as they do along a joint.

    Each joint adds a polynomial of its position, lowest power first. Equal limits couple them.
    """

    terms: dict[str, tuple[float, ...]]
    limits: tuple[float, float] | None = None
    stiffness: float = 0.0
    slack: tuple[float, float] = (0.0, 0.0)  # The spring is at rest between these two lengths.
    damping: float = 0.0
    friction: float = 0.0
    measures: tuple[Measure, ...] = ()  # These add to the length too.
    # These add to the stiffness for each power of the stretch, and to the damping for each power
    # of the speed, from the first power on.
    stiffening: tuple[float, ...] = ()
    thickening: tuple[float, ...] = ()
    spring_yield: float = 0.0  # A stretch beyond this is permanent. Zero stands for no limit.
    armature: float = 0.0
    actuator_range: tuple[float, float] | None = None  # This bounds its actuators' summed force.

    @staticmethod
    def mimic(joint: str, leader: str, multiplier: float, offset: float) -> "TendonDeclaration":
        """Return the tendon that enforces `joint = multiplier * leader + offset`."""
        terms = {joint: (0.0, 1.0), leader: (-offset, -multiplier)}
        return TendonDeclaration(terms=dict(terms), limits=(0.0, 0.0))


class ServoDeclaration(NamedTuple):
    delay: float
    integral_gain: float
    max_delay: float


@dataclass(frozen=True, kw_only=True)
class SocketDeclaration:
    body: str
    male: bool
    position: Array  # The pose is given in the body's frame.
    orientation: Array
    tags: tuple[str, ...]
    enabled: bool
    settings: dict[str, float]  # The keys are the names of the scalar fields of `Sockets`.
    connection: JointDeclaration  # The sockets' frames replace this joint's anchor and axis.


@dataclass(frozen=True, kw_only=True)
class GroupDeclaration:
    """Socket pairs that make one connection together. A lone pair is a group of one."""

    pairs: tuple[tuple[str, str], ...]
    primary: int
    optional: tuple[bool, ...]
    required: int


class Discovery(NamedTuple):
    slots: int | None


class FileGeom(NamedTuple):
    """How a shape from a model file collides."""

    contype: int = 1
    conaffinity: int = 1
    priority: int = 0
    frictionless: bool = False
    margin: float = 0.0  # A pair comes to rest at the sum of its two shapes' margins.
    added: bool = False  # The geom is a placeholder for a shape that no model file declared.
    torsional: bool = False  # The geom's contacts have torsional friction.
    rolling: bool = False
    mixing: str = "max"  # Frictions mix by this rule, or by "geometric" or "min".


class FilePair(NamedTuple):
    """Two shapes that collide whatever the file's filters say."""

    first: int
    second: int
    friction: float
    margin: float
    anisotropy: float = 1.0  # These three are as in `Pairs`.
    torsional: float = 0.0
    rolling: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class FileContacts:
    geoms: list[FileGeom] = field(default_factory=list)  # Geom k describes the scene's shape k.
    pairs: list[FilePair] = field(default_factory=list)
    excluded: list[tuple[str, str]] = field(default_factory=list)
    apart: list[tuple[str, ...]] = field(default_factory=list)  # Bodies in one tuple never collide.
    # The two bodies of a key do not collide while all the joints of its value are alive.
    ties: dict[tuple[str, str], tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Keyframe:
    """An alternative initial state. Whatever it leaves out keeps its declared value.

    `joints` holds positions and velocities. `balls` holds rotations from the scene's pose, and
    angular velocities. `bodies` holds fields of `Bodies` for the free bodies.
    """

    joints: dict[str, tuple[float, float]]
    balls: dict[str, tuple[Array, Array]]
    bodies: dict[str, dict[str, Array]]
    controls: Array  # Control k belongs to actuator k. The array may omit the last actuators.
    activations: dict[str, float] = field(default_factory=dict)  # Actuators' names are the keys.


@dataclass
class Declarations:
    gravity: Array
    dt: float
    substeps: int
    contact_budget: int | None
    bodies: dict[str, BodyDeclaration] = field(default_factory=dict)
    joints: dict[str, JointDeclaration] = field(default_factory=dict)
    kinematic_joints: dict[str, KinematicJointDeclaration] = field(default_factory=dict)
    servos: dict[str, ServoDeclaration] = field(default_factory=dict)  # Joint names are the keys.
    sites: dict[str, SiteDeclaration] = field(default_factory=dict)
    tendons: dict[str, TendonDeclaration] = field(default_factory=dict)
    movers: dict[str, tuple[BodyMover, str]] = field(default_factory=dict)  # Each names its body.
    sockets: dict[str, SocketDeclaration] = field(default_factory=dict)
    groups: dict[str, GroupDeclaration] = field(default_factory=dict)
    discovery: Discovery | None = None
    shape_owners: dict[str, str] = field(default_factory=dict)  # Each named shape maps to its body.
    excluded: list[tuple[str, str]] = field(default_factory=list)
    file: FileContacts = field(default_factory=FileContacts)
    behaviors: list[tuple[str, Callable[[Any], object]]] = field(default_factory=list)
    memory: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    actuators: list[Actuator] = field(default_factory=list)
    sensors: list[Sensor] = field(default_factory=list)
    forces: FileForces = FileForces()
    keyframes: dict[str, Keyframe] = field(default_factory=dict)

    def body(self, what: str, name: str) -> BodyDeclaration:
        """Look up a body. `what` tells the error message who asked for it."""
        if not isinstance(name, str) or name not in self.bodies:
            raise UnknownName("body", name, self.bodies, context=what)
        return self.bodies[name]

    def snapshot(self) -> "Declarations":
        """Return a copy that later additions to the scene do not affect."""
        copies: dict[str, Any] = {name: copy.copy(value) for name, value in vars(self).items()}
        return Declarations(**copies)

    def shapes(self) -> list[Shape]:
        return [shape for body in self.bodies.values() for shape in body.pieces()]

    def tags(self) -> set[str]:
        return {tag for socket in self.sockets.values() for tag in socket.tags}

    def geoms(self) -> list[FileGeom]:
        """Return a geom for each shape. Shapes from no model file get MuJoCo's defaults."""
        return self.file.geoms + [FileGeom(added=True)] * (
            len(self.shapes()) - len(self.file.geoms)
        )

    def starts_alive(self, joint: JointDeclaration) -> bool:
        ends = (name for name in (joint.body, joint.connected_to) if name is not None)
        return joint.active and all(self.bodies[name].alive for name in ends)


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name
