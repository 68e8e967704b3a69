"""Whether a mover's body has come within its tolerance, anywhere along its path."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from argusjax._data.movers import Movers
from argusjax._data.state import Bodies, State
from argusjax._data.topology import Topology
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.links import Links
from argusjax._dynamics.thrust import is_on, mover_links
from argusjax._math.indexing import NONE, pick, quaternions, rows, scattered, vectors
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record, select
from argusjax._math.solve import TINY
from argusjax._math.vector import Vec3


@record
class Goals:
    position: Vec3
    orientation: Quat


@record
class Approach:
    error: Vec3  # at the last point of the path
    nearest: jax.Array  # the square of the least error so far in this tick


def seeking(tree: Topology) -> NDArray[np.int_]:
    return np.flatnonzero(tree.movers_are("BodyPosition", "BodyGyro"))


def set_out(tree: Topology, state: State) -> tuple[Goals, Approach]:
    own = seeking(tree)
    goals = Goals(vectors(state.movers.goal, own), quaternions(state.movers.orientation, own))
    error = _error_of_bodies(tree, goals, state.bodies)
    return goals, Approach(error, error.dot(error))


def passed(tree: Topology, goals: Goals, last: Approach, links: Links, at: Frames) -> Approach:
    """The approach with one more point. Bodies that forces do not move go straight."""
    own = seeking(tree)
    dynamic = tree.bodies_are("dynamic")[tree.of_movers("body")[own]]
    link = np.where(dynamic, mover_links(tree, own), NONE)
    orientation = pick(at.orientation, link)
    position = pick(at.position, link) - orientation.rotate(pick(links.pivot, link))
    error = select(dynamic[:, None], _error(tree, goals, position, orientation), last.error)
    return _extended(tree, last, error)


def arrived(tree: Topology, before: State, after: Bodies, approach: Approach | None) -> Movers:
    own, movers = seeking(tree), before.movers
    goals, start = set_out(tree, before)
    nearest = _extended(tree, approach or start, _error_of_bodies(tree, goals, after)).nearest
    close = is_on(tree, before, own) & (jnp.sqrt(nearest) <= rows(movers.tolerance, own))
    reached = movers.armed & scattered(close, own, len(tree.movers))
    count = movers.reached_count + reached
    return replace(movers, armed=movers.armed & ~reached, reached=reached, reached_count=count)


def _error_of_bodies(tree: Topology, goals: Goals, bodies: Bodies) -> Vec3:
    body = tree.of_movers("body")[seeking(tree)]
    pose = vectors(bodies.position, body), quaternions(bodies.orientation, body)
    return _error(tree, goals, *pose)


def _error(tree: Topology, goals: Goals, position: Vec3, orientation: Quat) -> Vec3:
    goals, position, orientation = lax.stop_gradient((goals, position, orientation))
    error, turns = goals.position - position, tree.movers_are("BodyGyro")[seeking(tree), None]
    if not turns.any():
        return error
    return select(turns, (goals.orientation * orientation.inverse()).rotation_vector(), error)


def _extended(tree: Topology, last: Approach, error: Vec3) -> Approach:
    step = error - last.error
    length = step.dot(step)
    back = jnp.clip(error.dot(step) / (length + TINY), 0, 1)
    # Half a turn from its goal, a gyro's error flips without passing zero.
    flips = tree.movers_are("BodyGyro")[seeking(tree), None] & (length > np.pi**2)
    closest = error - step * masked(~flips, back)
    return Approach(error, jnp.minimum(last.nearest, closest.dot(closest)))
