"""One world's links as functions of some chosen coordinates, with all other joints held still.

The tree's recursions move what hangs below a joint. Two more steps make that motion the one that a
user means. A free piece that a weld holds, such as a tool on a discovered socket, follows the piece
that it is welded to. A floating mechanism moves relative to its *base*, whichever link is its root.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.edits.teleport import met_welds
from argusjax._dynamics.tree.kinematics import forward_kinematics, link_velocities
from argusjax._dynamics.tree.links import Links, Placement, Velocity, axial_links
from argusjax._math.indexing import NONE, rows, scattered
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


class Coordinates(NamedTuple):
    joints: tuple[int, ...]
    base: int  # This is a dynamic body, or NONE.
    floats: bool  # The base's six coordinates come first, as those of MuJoCo's free joint do.

    @property
    def size(self) -> int:
        return 6 * self.floats + len(self.joints)


class Posture:
    """A *motion* here is each link's angular and linear rate at its pivot, in the world's axes."""

    def __init__(
        self, tree: Topology, chosen: Coordinates, links: Links, at: Placement, velocity: Velocity
    ) -> None:
        self._tree, self._chosen = tree, chosen
        self.links = replace(links, closing=None)
        at, self.velocity, self._pieces, self._welds = met_welds(tree, self.links, at, velocity)
        self.frames = forward_kinematics(tree, self.links, at)
        self.joint_links = own_links(tree, chosen)
        self.alive = rows(links.jointed, self.joint_links)

    def pose(self, body: int) -> tuple[Vec3, Quat]:
        """Return the pose of a body that has a link."""
        own = self.frames.position, self.frames.orientation, self.links.pivot
        position, orientation, pivot = self.of_body(own, body)
        return position - orientation.rotate(pivot), orientation

    def of_body(self, values: Any, body: int) -> Any:
        return jax.tree.map(lambda array: array[self._tree.body_links[body]], values)

    def at_point(self, motion: Spatial, body: int, point: Vec3) -> Spatial:
        own, pivot = self.of_body((motion, self.frames.position), body)
        return Spatial.motion_at(own, point - pivot)

    def with_base(self) -> jax.Array:
        """Tell which links float together with the base."""
        own = self.of_body(self._pieces, self._chosen.base)
        return jnp.asarray((self._pieces == own) & (own != NONE))

    def unit_motions(self) -> Spatial:
        """Return the motion for a unit rate of each coordinate, as `(coordinates, links)`."""
        return lax.map(self.motion, jnp.eye(self._chosen.size, dtype=self.links.mass.dtype))

    def motion(
        self,
        rates: jax.Array,
        drift: Spatial | None = None,
        inwards: Spatial | None = None,
        base: Spatial | None = None,
    ) -> Spatial:
        """Return the motion for these rates. They may be accelerations, with a `drift` to add.

        `inwards` is then each centre of mass's centripetal acceleration about its pivot, and `base`
        is the base's motion when its own coordinates have none.
        """
        tree, chosen, links = self._tree, self._chosen, self.links
        moving = np.flatnonzero(self.joint_links != NONE)
        own = rows(masked(self.alive, rates[6 * chosen.floats :]), moving)
        joint = scattered(own, self.joint_links[moving], len(tree.links))
        motion = link_velocities(tree, links, self.frames, Velocity(joint, Spatial.full(0 * joint)))
        motion = self._followed(motion if drift is None else motion + drift, inwards)
        if chosen.base == NONE:
            return motion
        origin, orientation = self.pose(chosen.base)
        now = self.at_point(motion, chosen.base, origin)
        wanted = zeros_like(now) if base is None else base
        if chosen.floats:
            wanted += Spatial(orientation.rotate(Vec3.of(rates[3:6])), Vec3.of(rates[:3]))
        return motion + masked(
            self.with_base(), (wanted - now).motion_at(self.frames.position - origin)
        )

    def _followed(self, motion: Spatial, inwards: Spatial | None) -> Spatial:
        if self._welds is None:
            return motion
        frames = self.frames

        def follow(motion: Spatial, weld: Any) -> tuple[Spatial, None]:
            moves, (follower, leader) = weld
            centers = motion.motion_at(frames.center)
            centers = centers if inwards is None else centers + inwards
            lacking = rows(centers, leader) - rows(centers, follower)
            meeting = rows(frames.position + frames.center, follower)
            return motion + masked(moves, lacking.motion_at(frames.position - meeting)), None

        return lax.scan(follow, motion, self._welds)[0]


def own_links(tree: Topology, chosen: Coordinates) -> np.ndarray:
    """Return the link of each chosen joint, or NONE for a fixed joint."""
    return axial_links(tree)[np.array(chosen.joints, int)]
