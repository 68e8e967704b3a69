"""The movers whose force does not depend on the motion: `BodyForce` and `BodyThrust`."""

import numpy as np
from numpy.typing import NDArray

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.movers.common import acting, is_on, mover_links
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._math.indexing import rows, summed, vectors
from argusjax._math.records import masked, select
from argusjax._math.spatial import Spatial


def force_movers(tree: Topology) -> NDArray[np.int_]:
    return acting(tree, tree.movers_are("BodyForce", "BodyThrust"))


def mover_forces(tree: Topology, state: State, frames: Frames) -> Spatial:
    """Return each one's load, at its body's centre of mass. A thrust turns with its body."""
    own = force_movers(tree)
    is_thrust = tree.movers_are("BodyThrust")[own]
    force = masked(is_on(tree, state, own), vectors(state.movers.goal, own))
    center = vectors(state.parameters.center_of_mass, tree.of_movers("body")[own])
    torque = masked(is_thrust, vectors(state.movers.at, own) - center).cross(force)
    turn = rows(frames.orientation, mover_links(tree, own))
    return Spatial(turn.rotate(torque), select(is_thrust, turn.rotate(force), force))


def on_links(tree: Topology, loads: Spatial) -> Spatial:
    return summed(loads, mover_links(tree, force_movers(tree)), len(tree.links))
