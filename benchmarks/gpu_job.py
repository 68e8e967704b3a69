"""One row of the GPU benchmark: a child process that shares the GPU with others like it."""

import fcntl
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from benchmarks import worker
from benchmarks.models import MODELS, controls

# Runs repeat for this long. A first run that takes longer than the second bound stands alone.
MIN_SECONDS, LONG_SECONDS = 0.5, 3.0


@contextmanager
def _locked(path: str, kind: int) -> Iterator[None]:
    with open(path, "a") as file:
        fcntl.flock(file, kind)
        yield


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    """End the process if this takes longer, so that a hung kernel cannot keep the lock."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def rollout(
    model: str, setting: dict[str, Any], worlds: int, lock: str, turn: float
) -> dict[str, Any]:
    """Load under a shared lock, compile under none, and run alone for at most `turn` seconds."""
    prepare, description = worker.adapter(setting), MODELS[model]()
    inputs = controls(description, worlds)
    with _locked(lock, fcntl.LOCK_SH), _within(3 * turn):
        start = perf_counter()
        prepared = prepare(description, inputs)
        loading = perf_counter() - start
    start = perf_counter()
    prepared.compile()
    compile_seconds = loading + perf_counter() - start

    times: list[float] = []
    with _locked(lock, fcntl.LOCK_EX), _within(turn):
        while not times or (times[0] < LONG_SECONDS and sum(times[1:]) < MIN_SECONDS):
            start = perf_counter()
            positions = prepared.run()
            times.append(perf_counter() - start)
        positions, faults = prepared.to_host(positions), prepared.faults()
    timing = {"compile_seconds": compile_seconds, "seconds": min(times), "runs": len(times)}
    return timing | worker.outcome(prepared, positions, faults)
