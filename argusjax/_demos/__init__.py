"""The scenes behind `argusjax demo`, one to a module."""

from collections.abc import Callable
from typing import NamedTuple

from argusjax._demos import assembly, dock, door, gate
from argusjax._simulation import Simulation


class Demo(NamedTuple):
    description: str
    seconds: float
    build: Callable[[int, int], Simulation]  # The arguments are the number of worlds and a seed.
    summary: Callable[[Simulation], dict[str, str]]
    worlds: int = 4096


DEMOS = {
    "door": Demo("a door opens while a player walks past", door.SECONDS, door.build, door.summary),
    "gate": Demo("a kinematic gate sweeps crates aside", gate.SECONDS, gate.build, gate.summary),
    "dock": Demo(
        "a tool locks onto a two-pin mount, and is loaded until it breaks off",
        dock.SECONDS,
        dock.build,
        dock.summary,
    ),
    "assembly": Demo(
        "loose modules find each other and join up",
        assembly.SECONDS,
        assembly.build,
        assembly.summary,
        256,
    ),
}
