"""How a plain `sim.step` scales with the cores, the worlds and the links."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from time import perf_counter

import jax

import argusjax as aj
from benchmarks import process
from benchmarks.engines.argusjax import load
from benchmarks.latency import doors
from benchmarks.models import MODELS, controls
from benchmarks.report import table
from benchmarks.settings import COMMON_SUBSTEPS, PLANS

PARTS = ("cores", "worlds", "links")
TWO_CORES, MOST_BYTES = 1.7, 2 * 2**30
_SECONDS = 4.0


def _timed(
    sim: aj.Simulation, ticks: int, step: Callable[[], None] | None = None
) -> dict[str, float]:
    """The best seconds a tick, over calls of `sim.step`, or else `step`, for so many ticks."""
    step = step or partial(sim.step, ticks)
    step()
    jax.block_until_ready(sim.state)
    times: list[float] = []
    end = perf_counter() + _SECONDS
    while perf_counter() < end or len(times) < 2:
        start = perf_counter()
        step()
        jax.block_until_ready(sim.state)
        times.append(perf_counter() - start)
    return {"seconds": min(times) / ticks}


def of_model(model: str) -> dict[str, float]:
    description, worlds = MODELS[model](), PLANS[model].worlds
    sim = aj.Simulation(load(description, COMMON_SUBSTEPS), worlds=worlds)
    sim.set_controls(controls(description, worlds)[0])
    sim.step(120)

    @jax.jit
    def tick(state: aj.State) -> aj.State:
        s = sim.with_state(state)
        s.step()
        return s.state

    def jitted() -> None:
        sim.state = tick(sim.state)

    return {
        "step(20)": _timed(sim, 20)["seconds"],
        "step()": _timed(sim, 1)["seconds"],
        "step() under jit": _timed(sim, 1, jitted)["seconds"],
    }


def of_doors(worlds: int) -> dict[str, float]:
    return _timed(doors(worlds), 4)


def of_links(links: int) -> dict[str, float]:
    scene = aj.Scene()
    for k in range(links):
        place = {"position": (0, 0, -0.3 * k - 0.15), "collide": False}
        scene.add_body(f"link{k}", aj.Capsule(0.04, 0.3), mass=1, **place)
        ends = {"body": f"link{k}", "connected_to": f"link{k - 1}" if k else None}
        axis = (k % 2, 1 - k % 2, 0.3)
        scene.add_joint(f"joint{k}", "revolute", anchor=(0, 0, -0.3 * k), axis=axis, **ends)
    sim = aj.Simulation(scene, worlds=224)
    sim.joint("joint0").set_force(1.0)
    return _timed(sim, 4)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--models", nargs="+", choices=PLANS, default=["chain8", "ant"])
    args, cores = parser.parse_args(), sorted(os.sched_getaffinity(0))

    def run(job: str, count: int, **arguments: object) -> dict[str, float]:
        os.sched_setaffinity(0, cores[-count:])
        return process.run(f"scaling.{job}", 600, **arguments)

    if "cores" in args.parts and len(cores) > 1:
        rows = []
        for model in args.models:
            one, two = (run("of_model", count, model=model) for count in (1, 2))
            for call in ("step(20)", "step()", "step() under jit"):
                ratio = one[call] / two[call]
                cells = [f"{each[call] * 1e3:.2f}" for each in (one, two)]
                verdict = "met" if ratio >= TWO_CORES else "MISSED"
                rows.append([f"{model}, {call}", *cells, f"{ratio:.2f}", verdict])
        print(table(["ms a tick", "one core", "two", "ratio", f">= {TWO_CORES}"], rows), flush=True)
    for part, job, sizes, each in (
        ("worlds", "of_doors", (2**10, 2**14, 2**17, 2**20), 1),
        ("links", "of_links", (10, 100, 1000), 224),
    ):
        rows = []
        for size in sizes if part in args.parts else ():
            result = run(job, 1, **{part: size})
            fits = "" if result["peak_bytes"] < MOST_BYTES else "MISSED: over 2 GiB"
            cost, peak = result["seconds"] / size / each * 1e6, result["peak_bytes"] / 2**20
            rows.append([f"{size:,}", f"{cost:.3f}", f"{peak:,.0f}", fits])
        if rows:
            print(table([part, "µs a link-tick", "peak MiB", ""], rows), flush=True)


if __name__ == "__main__":
    main()
