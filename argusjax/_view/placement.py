"""The pose and the colour of everything that is drawn, read from a state.

Each thing has a *slot*: the bodies come first, then the joints, the movers, the kinematic joints
and the sockets, all in the topology's order.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking.status import STATES, dock_status
from argusjax._math.quaternion import Quat
from argusjax._math.records import select
from argusjax._math.vector import Vec3

SOCKET_STATES = (*STATES, "disabled")


class Placement(NamedTuple):
    """The arrays are `(worlds, slots, ...)`. A recording puts an axis of frames first."""

    position: Any
    orientation: Any
    look: Any  # This is 0 for a hidden slot, and otherwise 1 + the index of its colour.

    def at(self, index: Any) -> "Placement":
        return Placement(*(array[index] for array in self))


def slot_count(tree: Topology) -> int:
    return sum(
        map(len, (tree.bodies, tree.joints, tree.movers, tree.kinematic_joints, tree.sockets))
    )


def placement(tree: Topology, state: State, worlds: np.ndarray) -> Placement:
    """Return the placement of these worlds, in NumPy."""
    unused: dict[str, Any] = dict.fromkeys(("memory", "warm_start", "slots", "contacts", "log"))
    state = jax.tree.map(lambda array: np.asarray(array)[worlds], replace(state, **unused))
    with jax.core.eval_context():
        placed: Placement = jax.device_get(_placement(tree, state))
    return placed


@partial(jax.jit, static_argnums=0)
def _placement(tree: Topology, state: State) -> Placement:
    held = state.kinematic_joints
    groups = [Placement(state.bodies.position, state.bodies.orientation, state.bodies.alive)]
    groups += [_joints(tree, state)] if tree.joints else []
    groups += [_movers(tree, state)] if tree.movers else []
    groups += [Placement(held.position, held.orientation, held.alive)]
    groups += [_sockets(tree, state)] if tree.sockets else []
    position, orientation, look = (
        jnp.concatenate(own, axis=1) for own in zip(*groups, strict=True)
    )
    return Placement(
        position.astype("float32"), orientation.astype("float32"), look.astype("uint8")
    )


def _joints(tree: Topology, state: State) -> Placement:
    mounts, position = state.mounts, state.joints.position
    anchor, axis = Vec3.of(mounts.anchor), Vec3.of(mounts.axis)
    origin, turn = frame = _frames(state, tree.of_joints("body"))
    # The frame of an earlier joint in a stack is found by undoing the motion of the later ones.
    stack = tree.of_joints("stack")
    continued = np.append(stack[1:] == stack[:-1], False)
    own = Quat.of(mounts.orientation) * Quat.about(axis, position * tree.joints_are("revolute"))
    own = Quat.of(own.array().at[:, tree.balls].set(state.balls.orientation))
    unslid = anchor - axis * (position * tree.joints_are("prismatic"))
    for _ in range(np.bincount(stack).max() - 1):
        before = turn * own.inverse()
        start = origin + turn.rotate(unslid) - before.rotate(Vec3.of(mounts.connected_anchor))
        later = jax.tree.map(lambda array: jnp.roll(array, -1, axis=1), (start, before))
        origin, turn = select(continued, later, frame)
    place = origin + turn.rotate(anchor)
    return Placement(place.array(), _pointing(turn.rotate(axis)), state.joints.alive)


def _movers(tree: Topology, state: State) -> Placement:
    movers, bodies = state.movers, tree.of_movers("body")
    origin, turn = _frames(state, bodies)
    goal, thrusts = Vec3.of(movers.goal), tree.movers_are("BodyThrust")
    place = select(thrusts, origin + turn.rotate(Vec3.of(movers.at)), origin)
    place = select(tree.movers_are("BodyPosition"), goal, place)
    arrows = ~tree.movers_are("BodyPosition", "BodyGyro")
    along = _pointing(select(thrusts, turn.rotate(goal), goal))
    orientation = jnp.where(tree.movers_are("BodyGyro")[:, None], movers.orientation, along)
    orientation = orientation.at[:, tree.movers_are("BodyPosition")].set(np.eye(4)[0])
    shown = movers.enabled & state.bodies.alive[:, bodies] & (~arrows | movers.goal.any(axis=2))
    return Placement(place.array(), orientation, shown * (1 + ~(movers.armed | arrows)))


def _sockets(tree: Topology, state: State) -> Placement:
    sockets, indices = state.sockets, np.arange(len(tree.sockets))
    origin, turn = _frames(state, tree.socket_bodies)
    codes = jnp.zeros(sockets.enabled.shape, int)
    if tree.docks:
        status = jax.vmap(partial(dock_status, tree))(state)
        members = np.array([np.isin(indices, dock.males + dock.females) for dock in tree.docks])
        members = members | (status.female[..., None] == indices)
        codes = (members * status.state[..., None]).max(axis=1)
    off = ~sockets.enabled & (codes != STATES.index("connected"))
    return Placement(
        (origin + turn.rotate(Vec3.of(sockets.position))).array(),
        (turn * Quat.of(sockets.orientation)).array(),
        state.bodies.alive[:, tree.socket_bodies] * (1 + jnp.where(off, len(STATES), codes)),
    )


def _frames(state: State, bodies: np.ndarray) -> tuple[Vec3, Quat]:
    return Vec3.of(state.bodies.position[:, bodies]), Quat.of(state.bodies.orientation[:, bodies])


def _pointing(direction: Vec3) -> jax.Array:
    """Return the orientation that turns z into this direction."""
    x, y, z = jnp.moveaxis(direction.array() / (direction.norm()[..., None] + 1e-30), -1, 0)
    down = z < -1 + 1e-6
    return Quat(1 + z, Vec3(jnp.where(down, 1, -y), x, 0 * z)).normalized().array()
