"""The gap that a connection is made with, and its closing.

The joint is built at once in its final form, with its link displaced by the gap. The link then
creeps home at a constant rate. That is a motion like any other, so it keeps the momentum, and
contacts feel it.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.sockets import Docks
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking.alignment import Ends
from argusjax._math.indexing import Index, pick, quaternions, rows, stacked
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

CLOSING_SPEED, CLOSING_SPIN = 0.25, 2.0  # m/s, rad/s
# Break limits wait for the closing, and then this long for its end to pass through contacts, limits
# and motors.
QUIET_TICKS = 2

_Z = Vec3(0.0, 0.0, 1.0)


@record
class Meeting:
    """The two primary sockets of each dock, as its link sees them."""

    socket: Quat  # the one above the link, in its body's frame
    turn: Quat  # of the other socket, in this socket's frame
    offset: Vec3  # likewise


def _are(tree: Topology, *kinds: str) -> np.ndarray:
    return np.array([tree.joints[dock.joint].kind in kinds for dock in tree.docks])[:, None]


def _signs(tree: Topology) -> np.ndarray:
    """-1 where the males' body is above the link."""
    reverse = tree.of_links("reverse")[tree.joint_links[tree.of_docks("joint")]]
    return np.where(reverse, -1, 1).astype(np.int32)[:, None]


def meeting(tree: Topology, state: State, ends: Ends, female: Index) -> Meeting:
    def side(socket: Index) -> tuple[Quat, Quat, Vec3]:
        own = quaternions(state.sockets.orientation, socket)
        return own, pick(ends.orientation, socket), pick(ends.position, socket)

    sides = side(female), side(tree.of_docks("male"))
    above, below = select(_signs(tree) > 0, sides, sides[::-1])
    back = above[1].inverse()
    return Meeting(above[0], back * below[1], back.rotate(below[2] - above[2]))


def coordinates(tree: Topology, met: Meeting) -> jax.Array:
    """The joint positions that leave the least gap."""
    w, z = jnp.abs(met.turn.w), jnp.where(met.turn.w < 0, -met.turn.v.z, met.turn.v.z)
    position = jnp.zeros_like(w)
    if _are(tree, "revolute").any():
        position = masked(_are(tree, "revolute"), 2 * jnp.arctan2(z, w + 1e-12))
    position += masked(_are(tree, "prismatic"), met.offset.dot(met.turn.rotate(_Z)))
    return position * _signs(tree)


def measured(tree: Topology, met: Meeting, coordinate: jax.Array) -> Spatial:
    """The gaps, for joints at these positions."""
    along = coordinate * _signs(tree)
    turn = met.turn * Quat.about(_Z, -masked(_are(tree, "revolute"), along))
    offset = met.offset - met.turn.rotate(_Z) * masked(_are(tree, "prismatic"), along)
    angle = masked(~_are(tree, "ball"), turn.rotation_vector())
    return Spatial(met.socket.rotate(angle), met.socket.rotate(offset))


def opened(dt: float, docks: Docks, gap: Spatial, new: jax.Array, closes: jax.Array) -> Docks:
    """The docks with these gaps for the `new` connections."""
    time = jnp.maximum(gap.linear.norm() / CLOSING_SPEED, gap.angular.norm() / CLOSING_SPIN)
    ticks = jnp.clip(jnp.ceil(masked(closes, time) / dt), 1, 1e9)
    rate = masked(closes, gap * (-1 / (ticks * dt)))
    return replace(
        docks,
        gap=jnp.where(new, stacked(gap), docks.gap),
        closing_rate=jnp.where(new, stacked(rate), docks.closing_rate),
        settling_ticks=jnp.where(new, ticks.astype(jnp.int32) + QUIET_TICKS, docks.settling_ticks),
    )


def closed_further(tree: Topology, dt: float, state: State) -> tuple[Docks, jax.Array]:
    """The docks after a tick, and those that have just stopped closing."""
    docks = state.docks
    alive = rows(state.joints.alive, tree.of_docks("joint"))
    closing = alive & (docks.settling_ticks > 0) & ~state.diverged
    ticks = masked(alive, docks.settling_ticks - closing)
    gap = jnp.where(closing, docks.gap + docks.closing_rate * dt, docks.gap)
    docks = replace(docks, gap=gap, closing_rate=masked(ticks > QUIET_TICKS, docks.closing_rate))
    return replace(docks, settling_ticks=ticks), closing & (ticks == QUIET_TICKS)
