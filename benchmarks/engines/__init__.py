"""One adapter per engine, imported only by the child process that runs it.

Each has `prepare(model, setting, controls)`, which loads and compiles everything and returns a
`Rollout`: a call that simulates every tick from rest and returns the positions after each,
shaped (ticks, worlds, positions): the joints' angles, then the torso's x, y and z if there is one.
"""

from collections.abc import Callable

from benchmarks.models import Array

Rollout = Callable[[], Array]
