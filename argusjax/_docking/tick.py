"""One tick of one world: attraction, physics, capture."""

from argusjax._data.geometry import Geometry
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking.attraction import attracted
from argusjax._docking.capture import captured
from argusjax._dynamics.tick import physics
from argusjax._math.records import with_changes


def tick(tree: Topology, dt: float, substeps: int, geometry: Geometry, state: State) -> State:
    if tree.docks:
        state = with_changes(state, attracted(tree, dt, state))
    state = with_changes(state, physics(tree, dt, substeps, geometry, state))
    return with_changes(state, captured(tree, dt, state)) if tree.docks else state
