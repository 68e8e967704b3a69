"""Timing a stretch of ticks, from the same state each time."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import jax

import argusjax as aj


def best_seconds(call: Callable[[], Any], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = perf_counter()
        jax.block_until_ready(call())
        times.append(perf_counter() - start)
    return min(times)


def step_seconds(sim: aj.Simulation, ticks: int, repeats: int) -> float:
    """Return the best time for these ticks, without compiling. `sim` is left at their end."""
    start = sim.state
    sim.step(2)

    def run() -> aj.State:
        sim.state = start
        sim.step(ticks)
        return sim.state

    return best_seconds(run, repeats)
