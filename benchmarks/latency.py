"""The argusjax-only measurements: time to the first step, and the cost of eager calls."""

import statistics
from importlib import metadata
from time import perf_counter

import jax

import argusjax as aj
from benchmarks.engines.argusjax import load
from benchmarks.models import MODELS, TICK
from benchmarks.settings import COMMON_SUBSTEPS


def door_demo() -> dict[str, float]:
    """Seconds that `argusjax demo door` takes for one tick, after its imports."""
    (script,) = metadata.entry_points(group="console_scripts", name="argusjax")
    command, start = script.load(), perf_counter()
    if status := command(["demo", "door", "--seconds", str(TICK)]):
        raise RuntimeError(f"the demo ended with exit status {status}")
    return {"seconds": perf_counter() - start}


def first_step(model: str, worlds: int) -> dict[str, float]:
    """Seconds from reading the MJCF to the end of the first step, compilation included."""
    description = MODELS[model]()
    start = perf_counter()
    sim = aj.Simulation(load(description, COMMON_SUBSTEPS), worlds=worlds)
    if description.keyframe:
        sim.reset(keyframe=description.keyframe)
    sim.step()
    jax.block_until_ready(sim.state)
    return {"seconds": perf_counter() - start}


def doors(worlds: int) -> aj.Simulation:
    scene = aj.Scene()
    scene.add_body("door", aj.Box(size=(1, 0.1, 2)), mass=50, position=(0.5, 0, 1.05))
    scene.add_joint("hinge", "revolute", body="door", anchor=(0, 0, 1), limits=(0, 2))
    sim = aj.Simulation(scene, worlds=worlds)
    sim.joint("hinge").set_motor(1.0, mode="position", max_force=200)
    return sim


def eager_overhead(worlds: int, iterations: int = 500, warmup: int = 20) -> dict[str, float]:
    """Median seconds that an eager `set_motor` and `step` of a door add to the jitted step."""
    sim = doors(worlds)
    hinge = sim.joint("hinge")
    step = jax.jit(aj.step)

    eager_times, jitted_times = [], []
    for i in range(warmup + iterations):
        start = perf_counter()
        hinge.set_motor(1.0 + 0.001 * i, mode="position", max_force=200)
        sim.step()
        jax.block_until_ready(sim.state)
        middle = perf_counter()
        jax.block_until_ready(step(sim.model, sim.state))
        jitted_times.append(perf_counter() - middle)
        eager_times.append(middle - start)
    eager, jitted = (statistics.median(times[warmup:]) for times in (eager_times, jitted_times))
    return {"seconds": eager - jitted, "eager_seconds": eager, "jitted_seconds": jitted}
