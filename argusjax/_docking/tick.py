"""One tick of one world: the sockets' attraction, the physics, and then the sockets' capture."""

from argusjax._data.geometry import Geometry
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking.attraction import apply_attraction
from argusjax._docking.capture import capture
from argusjax._dynamics.step import physics


def tick(tree: Topology, dt: float, substeps: int, geometry: Geometry, state: State) -> State:
    """Advance one world by `dt` seconds."""
    if tree.docks:
        state = apply_attraction(tree, dt, state)
    state = physics(tree, dt, substeps, geometry, state)
    return capture(tree, dt, state) if tree.docks else state
