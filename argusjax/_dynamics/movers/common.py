"""What all movers have in common."""

from dataclasses import replace

import jax
import numpy as np
from numpy.typing import NDArray

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._math.indexing import rows, with_vectors
from argusjax._math.spatial import Spatial


def acting(tree: Topology, kinds: NDArray[np.bool_]) -> NDArray[np.int_]:
    """Return the movers of these kinds whose bodies are dynamic."""
    return np.flatnonzero(kinds & tree.bodies_are("dynamic")[tree.of_movers("body")])


def is_on(tree: Topology, state: State, movers: NDArray[np.int_]) -> jax.Array:
    alive = rows(state.bodies.alive, tree.of_movers("body")[movers])
    return rows(state.movers.enabled, movers) & alive


def mover_links(tree: Topology, movers: NDArray[np.int_]) -> NDArray[np.int_]:
    return tree.body_links[tree.of_movers("body")[movers]]


def with_loads(state: State, movers: NDArray[np.int_], loads: Spatial) -> State:
    """Report these movers' average loads over the tick."""
    force = with_vectors(state.movers.last_force, movers, loads.linear)
    torque = with_vectors(state.movers.last_torque, movers, loads.angular)
    return replace(state, movers=replace(state.movers, last_force=force, last_torque=torque))
