"""Whether a mover's body has come within its tolerance, anywhere along its path.

The path is taken as straight between the start of the tick, the middle of each substep and the end,
so a fast body cannot pass through its goal unnoticed.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from argusjax._data.movers import Movers
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.movers.common import is_on, mover_links
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._dynamics.tree.links import Links
from argusjax._math.indexing import NONE, quaternions, rows, scattered, vectors
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record, select
from argusjax._math.solve import TINY
from argusjax._math.vector import Vec3


@record
class Approach:
    error: Vec3  # This is the error at the last point of the path.
    nearest: jax.Array  # This is the square of the least error so far in this tick.


def start_approach(tree: Topology, state: State) -> Approach | None:
    if not _seeking(tree).size:
        return None
    error = _error(tree, state.movers, *state.bodies.pose(_bodies(tree)))
    return Approach(error, error.dot(error))


def continue_approach(
    tree: Topology, movers: Movers, last: Approach, links: Links, frames: Frames
) -> Approach:
    """Add a point to the path of each dynamic body. The other bodies go straight."""
    dynamic = tree.bodies_are("dynamic")[_bodies(tree)]
    link = np.where(dynamic, mover_links(tree, _seeking(tree)), NONE)
    orientation = rows(frames.orientation, link)
    position = rows(frames.position, link) - orientation.rotate(rows(links.pivot, link))
    error = select(dynamic, _error(tree, movers, position, orientation), last.error)
    return _extended(tree, last, error)


def report_arrivals(tree: Topology, state: State, approach: Approach) -> Movers:
    """Close the path at the bodies' present poses, and fire the movers that are armed."""
    own, movers = _seeking(tree), state.movers
    nearest = _extended(
        tree, approach, _error(tree, movers, *state.bodies.pose(_bodies(tree)))
    ).nearest
    close = is_on(tree, state, own) & (jnp.sqrt(nearest) <= rows(movers.tolerance, own))
    reached = movers.armed & scattered(close, own, len(tree.movers))
    count = movers.reached_count + reached
    return replace(movers, armed=movers.armed & ~reached, reached=reached, reached_count=count)


def _seeking(tree: Topology) -> NDArray[np.int_]:
    return np.flatnonzero(tree.movers_are("BodyPosition", "BodyGyro"))


def _bodies(tree: Topology) -> NDArray[np.int_]:
    return tree.of_movers("body")[_seeking(tree)]


def _error(tree: Topology, movers: Movers, position: Vec3, orientation: Quat) -> Vec3:
    own = _seeking(tree)
    movers, position, orientation = lax.stop_gradient((movers, position, orientation))
    error, is_gyro = vectors(movers.goal, own) - position, tree.movers_are("BodyGyro")[own]
    if not is_gyro.any():
        return error
    turn = quaternions(movers.orientation, own) * orientation.inverse()
    return select(is_gyro, turn.rotation_vector(), error)


def _extended(tree: Topology, last: Approach, error: Vec3) -> Approach:
    step = error - last.error
    length = step.dot(step)
    back = jnp.clip(error.dot(step) / (length + TINY), 0, 1)
    # Half a turn from its goal, a gyro's error flips without passing zero.
    flips = tree.movers_are("BodyGyro")[_seeking(tree)] & (length > np.pi**2)
    closest = error - step * masked(~flips, back)
    return Approach(error, jnp.minimum(last.nearest, closest.dot(closest)))
