"""The gap that a connection is made with, and its closing at a constant rate.

Sockets connect within a tolerance, so their frames differ by a small rigid displacement. The part
of it that the joint allows becomes the joint's coordinate, and the rest is the gap. The joint is
built at once in its final form, with its link displaced by the gap. The gap then shrinks linearly
to zero over a whole number of ticks. That is a prescribed relative motion, so it keeps the
momentum, and contacts respond to it.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._data.sockets import Docks
from argusjax._data.state import State
from argusjax._data.topology import JointKind, Topology
from argusjax._docking.alignment import SocketFrames
from argusjax._math.indexing import Index, quaternions, rows
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

CLOSING_SPEED, CLOSING_SPIN = 0.25, 2.0  # m/s, rad/s
# Break limits are suspended while a gap closes, and for this many ticks more. In that time, the
# impulse that ends the closing passes through contacts, limits and motors.
QUIET_TICKS = 2

_Z = Vec3(0.0, 0.0, 1.0)


@record
class RelativePose:
    """For each dock, the pose of the child link's primary socket in the frame of the parent's."""

    parent_socket: Quat  # This is the orientation of the parent's socket in its body's frame.
    rotation: Quat
    offset: Vec3


def _docks_are(tree: Topology, kind: JointKind) -> NDArray[np.bool_]:
    return tree.joints_are(kind)[tree.of_docks("joint")]


def _signs(tree: Topology) -> NDArray[np.int32]:
    """Return -1 for each dock whose males are on the parent's side of the link, and else 1."""
    reverse = tree.of_links("reverse")[tree.joint_links[tree.of_docks("joint")]]
    return np.where(reverse, -1, 1).astype(np.int32)


def relative_pose(
    tree: Topology, state: State, frames: SocketFrames, female: Index
) -> RelativePose:
    def side(socket: Index) -> tuple[Quat, Quat, Vec3]:
        in_body = quaternions(state.sockets.orientation, socket)
        return in_body, rows(frames.orientation, socket), rows(frames.position, socket)

    sides = side(female), side(tree.of_docks("male"))
    parent, child = select(_signs(tree) > 0, sides, sides[::-1])
    (in_body, parent_orientation, parent_position), (_, orientation, position) = parent, child
    to_parent = parent_orientation.inverse()
    offset = to_parent.rotate(position - parent_position)
    return RelativePose(in_body, to_parent * orientation, offset)


def nearest_coordinates(tree: Topology, pose: RelativePose) -> jax.Array:
    """Return the joint positions that leave the least gap: the twist about z, or the slide."""
    rotation, revolute = pose.rotation, _docks_are(tree, "revolute")
    position = masked(_docks_are(tree, "prismatic"), pose.offset.dot(rotation.rotate(_Z)))
    if revolute.any():
        w, z = jnp.abs(rotation.w), jnp.where(rotation.w < 0, -rotation.v.z, rotation.v.z)
        position += masked(revolute, 2 * jnp.arctan2(z, w + 1e-12))
    return position * _signs(tree)


def measure_gaps(tree: Topology, pose: RelativePose, coordinate: jax.Array) -> Spatial:
    """Return the gaps in the parent body's axes, for joints at these positions."""
    along = coordinate * _signs(tree)
    rotation = pose.rotation * Quat.about(_Z, -masked(_docks_are(tree, "revolute"), along))
    offset = pose.offset - pose.rotation.rotate(_Z) * masked(_docks_are(tree, "prismatic"), along)
    angle = masked(~_docks_are(tree, "ball"), rotation.rotation_vector())
    return Spatial(pose.parent_socket.rotate(angle), pose.parent_socket.rotate(offset))


def start_closing(
    dt: float, docks: Docks, gap: Spatial, new: jax.Array, closes: jax.Array
) -> Docks:
    """Give the `new` connections these gaps, and a closing rate to each one that `closes`."""
    time = jnp.maximum(gap.linear.norm() / CLOSING_SPEED, gap.angular.norm() / CLOSING_SPIN)
    ticks = jnp.clip(jnp.ceil(masked(closes, time) / dt), 1, 1e9)
    rate = masked(closes, gap * (-1 / (ticks * dt)))
    return replace(
        docks,
        gap=jnp.where(new[:, None], gap.array(), docks.gap),
        closing_rate=jnp.where(new[:, None], rate.array(), docks.closing_rate),
        settling_ticks=jnp.where(new, ticks.astype(jnp.int32) + QUIET_TICKS, docks.settling_ticks),
    )


def advance_closing(tree: Topology, dt: float, state: State) -> tuple[Docks, jax.Array]:
    """Return the docks one tick later, and tell which of them have just stopped closing."""
    docks = state.docks
    alive = rows(state.joints.alive, tree.of_docks("joint"))
    settling = alive & (docks.settling_ticks > 0) & ~state.diverged
    ticks = masked(alive, docks.settling_ticks - settling)
    docks = replace(
        docks,
        gap=jnp.where(settling[:, None], docks.gap + docks.closing_rate * dt, docks.gap),
        closing_rate=masked(ticks[:, None] > QUIET_TICKS, docks.closing_rate),
        settling_ticks=ticks,
    )
    return docks, settling & (ticks == QUIET_TICKS)
