"""One adapter per engine, imported only by the child process that runs it.

Each has `prepare(model, setting, controls)`, which loads everything onto the device and returns a
`Rollout`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Rollout:
    """A prepared run. `compile` is called first, and `faults` after a `run`."""

    # This simulates every tick from rest, and returns the positions after each, shaped
    # (ticks, worlds, positions): the joints' angles, then the torso's x, y and z if there is one.
    # They stay on the device, so that a GPU is not charged for the copy to the host.
    run: Callable[[], Any]
    compile: Callable[[], None] = lambda: None
    # These are counts of what the engine itself reports as having gone wrong, by description.
    faults: Callable[[], dict[str, int]] = dict
    to_host: Callable[[Any], Any] = lambda positions: positions
    device: str = "cpu"
    backend: str = ""  # of argusjax
