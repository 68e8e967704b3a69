"""The part of a simulation that no write changes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from argusjax._backend.update import Target
from argusjax._data.actuators import Actuator
from argusjax._data.forces import Zone
from argusjax._data.geometry import Fillings, Geometry
from argusjax._data.origin import mismatch
from argusjax._data.state import State
from argusjax._data.tendons import Frame
from argusjax._data.topology import Topology
from argusjax._math.records import record


@dataclass(frozen=True, eq=False)
class Behavior:
    """A body's behaviour. It compares by identity, so a new simulation rereads the closure."""

    body: int
    update: Callable[[Any], object]


class Sensor(NamedTuple):
    """A sensor that a model file declares."""

    name: str
    kind: str  # The kind is the name of the MJCF element.
    # Each subject is a sort, such as "site", "body", "center", "shape" or "joint", and a name. The
    # second subject of a frame sensor is its reference frame.
    subjects: tuple[tuple[str, str], ...]
    frames: tuple[Frame, ...] = ()  # Subject k has frame k, where its sort is "frame" or "center".
    zone: Zone | None = None
    numbers: tuple[float, ...] = ()  # Their meaning depends on the kind.
    size: int = 1  # A reading has this many numbers.
    cutoff: float = 0.0  # This and the next two are zero for a sensor without one.
    delay: float = 0.0
    period: float = 0.0
    phase: float = 0.0  # The last sample before the start was due at this time.
    memory: float = 0.0  # Samples are kept for this long.
    order: int = 0  # Samples are held (0), or joined by lines (1) or by cubics (2).

    @property
    def is_sampled(self) -> bool:
        return self.delay > 0 or self.period > 0


@record
class Model:
    """A compiled scene. Equal models without behaviours share their compiled step."""

    # The initial states have one row for the scene as declared, then one for each keyframe.
    starts: State
    geometry: Geometry
    fillings: Fillings
    topology: Topology = field(metadata={"static": True})
    dt: float = field(metadata={"static": True})
    substeps: int = field(metadata={"static": True})
    behaviors: tuple[Behavior, ...] = field(metadata={"static": True})
    actuators: tuple[Actuator, ...] = field(metadata={"static": True})
    keyframes: tuple[str, ...] = field(metadata={"static": True})
    sensors: tuple[Sensor, ...] = field(metadata={"static": True})
    target: Target = field(metadata={"static": True})


def checked_state(model: Model, state: State) -> State:
    """Return the state, if it is one of this model's scene with its world axis."""
    if not isinstance(state, State):
        raise TypeError(f"state is a {type(state).__name__}; give a State, such as sim.state")
    flat: Any = map(jax.tree.flatten, (state, model.starts))
    (given, structure), (own, expected) = flat
    difference = mismatch(state.origin, model.starts.origin)
    if difference or structure != expected:
        raise ValueError(
            f"the state is of another scene: {difference or 'it has other parts or memory'}. "
            "Give a state of this scene"
        )
    worlds = np.shape(state.ticks)[:1]
    for index, (array, start) in enumerate(zip(given, own, strict=True)):
        if np.shape(array) != (*(worlds or (None,)), *start.shape[1:]):
            name = jax.tree_util.keystr(jax.tree.leaves_with_path(state)[index][0])
            shape = ", ".join(map(str, ("worlds", *start.shape[1:])))
            raise ValueError(
                f"state{name} has shape {np.shape(array)}; expected ({shape}). "
                "Give a state of this scene, with its world axis"
            )
    return state
