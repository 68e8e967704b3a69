"""The movers whose force does not depend on the motion: `BodyForce` and `BodyThrust`."""

import jax
import numpy as np
from numpy.typing import NDArray

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.kinematics import Frames
from argusjax._math.indexing import pick, rows, summed, vectors
from argusjax._math.records import masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class Thrusts:
    """What stays the same through a tick. A `BodyThrust`'s vectors are in its body's frame."""

    force: Vec3
    torque: Vec3  # about the centre of mass


def acting(tree: Topology, kinds: NDArray[np.bool_]) -> NDArray[np.int_]:
    """The movers of these kinds whose bodies are dynamic."""
    return np.flatnonzero(kinds & tree.bodies_are("dynamic")[tree.of_movers("body")])


def is_on(tree: Topology, state: State, movers: NDArray[np.int_]) -> jax.Array:
    alive = rows(state.bodies.alive, tree.of_movers("body")[movers])
    return rows(state.movers.enabled, movers) & alive


def mover_links(tree: Topology, movers: NDArray[np.int_]) -> NDArray[np.int_]:
    return tree.body_links[tree.of_movers("body")[movers]]


def thrusting(tree: Topology) -> NDArray[np.int_]:
    return acting(tree, tree.movers_are("BodyForce", "BodyThrust"))


def read_thrusts(tree: Topology, state: State) -> Thrusts | None:
    if not (own := thrusting(tree)).size:
        return None
    force = masked(is_on(tree, state, own), vectors(state.movers.goal, own))
    center = vectors(state.parameters.center_of_mass, tree.of_movers("body")[own])
    lever = masked(tree.movers_are("BodyThrust")[own, None], vectors(state.movers.at, own) - center)
    return Thrusts(force, lever.cross(force))


def thrust_loads(tree: Topology, thrusts: Thrusts, frames: Frames) -> Spatial:
    """Each one's load, at its body's centre of mass."""
    own = thrusting(tree)
    turn = pick(frames.orientation, mover_links(tree, own))
    turns = tree.movers_are("BodyThrust")[own, None]
    force = select(turns, turn.rotate(thrusts.force), thrusts.force)
    return Spatial(turn.rotate(thrusts.torque), force)


def on_links(tree: Topology, loads: Spatial) -> Spatial:
    return summed(loads, mover_links(tree, thrusting(tree)), len(tree.links))
