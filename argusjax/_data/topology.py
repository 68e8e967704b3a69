"""What is fixed when a scene is compiled: names, kinds, the tree of links, and what may touch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from argusjax._data.compliance import ComplianceInfo
from argusjax._data.forces import FileParts
from argusjax._data.geometry import Pairs, ShapeInfo
from argusjax._data.movers import MoverInfo, MoverKind
from argusjax._data.sockets import DockInfo, SocketInfo
from argusjax._data.tendons import TendonInfo
from argusjax._errors import UnknownName
from argusjax._math.indexing import NONE

Motion = Literal["dynamic", "kinematic", "anchored"]
JointKind = Literal["fixed", "revolute", "prismatic", "ball"]


class BodyInfo(NamedTuple):
    name: str
    motion: Motion
    hidden: bool = False  # A hidden body is a kinematic target. Hidden bodies come last.


class JointInfo(NamedTuple):
    name: str
    kind: JointKind
    body: int
    connected_to: int
    # Joints in series between one pair of bodies form a stack, and come and go together.
    # `stack` is the index of the stack's first joint, so a lone joint has its own index.
    stack: int
    # A hidden joint holds a body to its kinematic target. Such joints come last.
    hidden: bool = False
    docks: bool = False  # The joint belongs to a dock. Such joints follow the declared ones.
    discovers: bool = False  # The connected body is known only at run time.
    compliance: ComplianceInfo | None = None  # A compliant joint has no link.


class ServoInfo(NamedTuple):
    joint: int
    max_delay: float


class SiteInfo(NamedTuple):
    name: str
    body: int
    position: tuple[float, ...]  # The pose is given in the body's frame.
    orientation: tuple[float, ...]


class KinematicJointInfo(NamedTuple):
    """A joint that makes a body follow a *kinematic target*.

    The target is a hidden kinematic body, which moves to the commanded pose at a constant velocity
    in each tick. Without a cap on the force, a hidden joint joins the body's origin to the target.
    That is a fixed joint if the orientation is commanded without a cap, and else a ball joint.
    Whatever has a cap is left to the constraint solver, as a force-limited weld.
    """

    name: str
    body: int
    target: int  # The target is the index of the hidden body.
    joint: int  # The hidden joint's index is NONE if the force is capped.
    control_orientation: bool


class Link(NamedTuple):
    """One node of the tree, with at most one degree of freedom towards its parent.

    A ball joint is three links and a stack is a run of links; only the last carries the body.
    A joint that closes a loop carries a *twin*: a share of its body, welded to the real one.
    A discovering joint also carries a twin, but the state says which body the twin belongs to.
    """

    parent: int
    body: int  # The link carries this body, or NONE.
    joint: int  # A root has NONE.
    reverse: bool = False  # A reversed link has the joint's `body` on the parent's side.
    part: int = 0  # The three links of a ball joint are parts 0, 1 and 2.
    twin_of: int = NONE  # A twin names the link that carries the real body.


@dataclass(frozen=True)
class Topology:
    bodies: tuple[BodyInfo, ...]
    joints: tuple[JointInfo, ...]
    links: tuple[Link, ...]  # The order is depth first, with each link's largest subtree last.
    kinematic_joints: tuple[KinematicJointInfo, ...]
    shapes: tuple[ShapeInfo, ...]
    pairs: Pairs
    # A filter is a set of joint paths. Its pairs do not collide while one whole path is alive.
    collision_filters: tuple[tuple[tuple[int, ...], ...], ...]
    contact_budget: int  # A world holds at most this many contact points, or zero without pairs.
    bouncy: bool  # A scene is bouncy if any shape has restitution.
    servos: tuple[ServoInfo, ...] = ()
    movers: tuple[MoverInfo, ...] = ()
    sockets: tuple[SocketInfo, ...] = ()
    tags: tuple[str, ...] = ()
    docks: tuple[DockInfo, ...] = ()
    free_females: tuple[int, ...] = ()  # Discovering docks choose among these sockets.
    connection_slots: int = 0  # A world holds at most this many discovered connections.
    tendons: tuple[TendonInfo, ...] = ()
    sites: tuple[SiteInfo, ...] = ()
    file: FileParts = FileParts()

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.bodies, self.joints, self.links, self.shapes, self.pairs))

    @cached_property
    def body_indices(self) -> dict[str, int]:
        return {body.name: k for k, body in enumerate(self.bodies) if not body.hidden}

    @cached_property
    def joint_indices(self) -> dict[str, int]:
        joints = enumerate(self.joints)
        return {joint.name: k for k, joint in joints if not (joint.hidden or joint.docks)}

    @cached_property
    def shape_indices(self) -> dict[str, int]:
        return {shape.name: k for k, shape in enumerate(self.shapes) if shape.name is not None}

    @cached_property
    def site_indices(self) -> dict[str, int]:
        return {site.name: k for k, site in enumerate(self.sites)}

    def site_index(self, name: str) -> int:
        if name not in self.site_indices:
            raise UnknownName("site", name, self.site_indices)
        return self.site_indices[name]

    def body_index(self, name: str) -> int:
        if name not in self.body_indices:
            raise UnknownName("body", name, self.body_indices)
        return self.body_indices[name]

    def joint_index(self, name: str) -> int:
        if name not in self.joint_indices:
            raise UnknownName("joint", name, self.joint_indices)
        return self.joint_indices[name]

    def infos(self, kind: str) -> tuple[Any, ...]:
        """Return the records of a kind, named as in errors: `"body"`, `"kinematic joint"`."""
        irregular = {"body": "bodies", "socket group": "docks"}
        return getattr(self, irregular.get(kind, f"{kind}s".replace(" ", "_")))

    def tag_bits(self, tags: Sequence[str]) -> int:
        for tag in tags:
            if tag not in self.tags:
                raise UnknownName("tag", tag, self.tags, context="among the scene's sockets")
        return sum(1 << bit for bit, tag in enumerate(self.tags) if tag in tags)

    def of_links(self, field: str) -> NDArray[Any]:
        """One field of every link."""
        return np.array([getattr(link, field) for link in self.links])

    def of_joints(self, field: str) -> NDArray[np.int_]:
        """One index field of every joint."""
        return np.array([getattr(joint, field) for joint in self.joints], int)

    def of_shapes(self, field: str) -> NDArray[Any]:
        """One field of every shape."""
        return np.array([getattr(shape, field) for shape in self.shapes])

    def of_kinematic_joints(self, field: str) -> NDArray[np.int_]:
        """One index field or flag of every kinematic joint."""
        return np.array([getattr(joint, field) for joint in self.kinematic_joints], int)

    def of_movers(self, field: str) -> NDArray[np.int_]:
        """One index field of every mover."""
        return np.array([getattr(mover, field) for mover in self.movers], int)

    def of_sites(self, field: str) -> NDArray[Any]:
        """One field of every site."""
        return np.array([getattr(site, field) for site in self.sites])

    def of_docks(self, field: str) -> NDArray[np.int_]:
        """One index field or flag of every dock."""
        return np.array([getattr(dock, field) for dock in self.docks], int)

    def movers_are(self, *kinds: MoverKind) -> NDArray[np.bool_]:
        return np.array([mover.kind in kinds for mover in self.movers], bool)

    def bodies_are(self, *motions: Motion) -> NDArray[np.bool_]:
        return np.array([body.motion in motions for body in self.bodies], bool)

    def joints_are(self, *kinds: JointKind) -> NDArray[np.bool_]:
        return np.array([joint.kind in kinds for joint in self.joints], bool)

    def links_are(self, *kinds: JointKind) -> NDArray[np.bool_]:
        """Whether each link's joint is of one of these kinds."""
        return np.append(self.joints_are(*kinds), False)[self.of_links("joint")]

    @cached_property
    def most_contacts(self) -> int:
        """The number of contact points if all pairs touch. A budget this large cannot overflow."""
        if not self.pairs:
            return 0
        first, second = self.of_shapes("kind")[np.array([self.pairs.first, self.pairs.second])]
        return int(np.select([first == "heightfield", second == "capsule"], [8, 2], 4).sum())

    @cached_property
    def balls(self) -> NDArray[np.int_]:
        """The indices of the ball joints that are rigid."""
        return np.flatnonzero(self.joints_are("ball") & ~self.compliant)

    @cached_property
    def compliant(self) -> NDArray[np.bool_]:
        """The mask of the compliant joints."""
        return np.array([joint.compliance is not None for joint in self.joints], bool)

    @cached_property
    def twins(self) -> NDArray[np.int_]:
        """The links that close loops."""
        return np.flatnonzero(self.of_links("twin_of") != NONE)

    @property
    def weld_count(self) -> int:
        """The most twins that can be welded to their bodies at once."""
        return len(self.twins) + self.connection_slots

    @cached_property
    def socket_bodies(self) -> NDArray[np.int32]:
        return np.array([socket.body for socket in self.sockets], np.int32)

    @cached_property
    def discovering(self) -> NDArray[np.int_]:
        """The indices of the docks that discover their female at run time."""
        return np.flatnonzero([not dock.females for dock in self.docks])

    @cached_property
    def joint_docks(self) -> NDArray[np.int_]:
        """Each joint's dock, or NONE."""
        docks = np.full(len(self.joints), NONE)
        docks[self.of_docks("joint")] = np.arange(len(self.docks))
        return docks

    @cached_property
    def joint_ends(self) -> NDArray[np.int_]:
        """The first and the last link of each joint, `(2, joints)`."""
        return np.array([self.joint_links, self.joint_links + 2 * self.joints_are("ball")])

    @cached_property
    def docks_with_twins(self) -> NDArray[np.bool_]:
        last = self.joint_ends[1, self.of_docks("joint")]
        return np.isin(last, self.twins) | np.isin(np.arange(len(last)), self.discovering)

    @cached_property
    def jointable(self) -> NDArray[np.bool_]:
        """The mask of the bodies that a joint or a discovered connection can attach to."""
        partners = self.socket_bodies[list(self.free_females)]
        ends = self.of_joints("body"), self.of_joints("connected_to"), partners
        return np.isin(np.arange(len(self.bodies)), np.concatenate(ends))

    @cached_property
    def joint_links(self) -> NDArray[np.int_]:
        """Each joint's first link, or NONE if it is compliant."""
        found = {link.joint: index for index, link in enumerate(self.links) if link.part == 0}
        return np.array([found.get(joint, NONE) for joint in range(len(self.joints))], int)

    @cached_property
    def body_links(self) -> NDArray[np.int_]:
        """The link that carries each body. A body that is not dynamic may have none."""
        found = {link.body: k for k, link in enumerate(self.links) if link.twin_of == NONE}
        return np.array([found.get(body, NONE) for body in range(len(self.bodies))], int)
