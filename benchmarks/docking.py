"""What docking and breaking cost, against the same scene with a plain fixed joint."""

import argparse
import statistics
from collections.abc import Callable
from time import perf_counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import argusjax as aj
from benchmarks import process

TARGET = 1.3
TICKS = 120
SCENES = ("bare", "arm", "carried")
_BLOCK = aj.Box(size=(0.2, 0.3, 0.1))


def build(name: str, docks: bool) -> aj.Scene:
    """A tool at a host: one that is anchored, or the end of an arm. `carried` adds two movers."""
    scene = aj.Scene()
    if name == "arm":
        for k, (body, above) in enumerate([("upper", None), ("lower", "upper"), ("host", "lower")]):
            x = 0.3 * (k - 2)
            scene.add_body(body, _BLOCK, mass=3, position=(x, 0, 0), collide=False)
            axis = (0, k % 2, 1 - k % 2)
            scene.add_joint(
                body, "revolute", body=body, connected_to=above, anchor=(x - 0.15, 0, 0), axis=axis
            )
    else:
        scene.add_body("host", _BLOCK, motion="anchored", collide=False)
    scene.add_body("tool", _BLOCK, mass=2, position=(0.2, 0, 0), collide=False)
    if name == "carried":
        scene.add_mover("carry", aj.BodyPosition(p=100, d=20, max_force=25), body="tool")
        scene.add_mover("level", aj.BodyGyro(p=100, d=20, max_torque=0.5), body="tool")
    if not docks:
        scene.add_joint("mount", "fixed", body="tool", connected_to="host")
        return scene
    for side, y in (("left", 0.1), ("right", -0.1)):
        scene.add_socket(f"host_{side}", body="host", polarity="female", position=(0.1, y, 0))
        pin = {"position": (-0.1, y, 0), "attraction_range": 2, "attraction_force": 60}
        scene.add_socket(f"tool_{side}", body="tool", polarity="male", **pin)
    scene.add_socket_group("mount", [("tool_left", "host_left"), ("tool_right", "host_right")])
    return scene


def prepare(name: str, docks: bool, worlds: int) -> Callable[[], aj.Simulation]:
    """A compiled run, in which a rising load pulls at the tool from half way."""
    sim, random = aj.Simulation(build(name, docks), worlds=worlds), np.random.default_rng(0)
    if name == "arm":
        sim.joints(["upper", "lower", "host"]).set_motor(
            0.0, mode="position", max_force=1e3, stiffness=1e4, damping=200
        )
    if docks:
        offsets = random.uniform(-1, 1, (worlds, 3)) * random.uniform(0, 0.8, (worlds, 1))
        sim.entity("tool").set_position(offsets + (0.2, 0, 0))
        sim.entity("tool").set_orientation((1, 0, 0, 0) + random.normal(size=(worlds, 4)) * 0.2)
        sim.socket("tool_left").set(break_force=random.uniform(40, 280, worlds))

    def load(s: aj.Simulation, tick: Any) -> None:
        s.entity("tool").apply_force((5.0 * jnp.maximum(tick - TICKS // 2, 0), 0, 0))

    @jax.jit
    def run(state: aj.State) -> aj.State:
        s = sim.with_state(state)
        s.rollout(TICKS, control=load)
        return s.state

    return lambda: sim.with_state(jax.block_until_ready(run(sim.state)))


def measure(name: str, worlds: int, repeats: int) -> str:
    runs = [prepare(name, docks, worlds) for docks in (False, True)]
    mount = [run() for run in runs][1].socket_group("mount")
    times = np.zeros((repeats, 2))
    for repeat, which in np.ndindex(times.shape):
        start = perf_counter()
        runs[which]()
        times[repeat, which] = perf_counter() - start
    ratio = statistics.median(times[:, 1] / times[:, 0])
    fixed, docking = times.min(axis=0) / (TICKS * worlds) * 1e6
    shares = (f"{np.mean(np.asarray(c) > 0):.0%}" for c in (mount.connect_count, mount.break_count))
    verdict = "met" if ratio <= TARGET else "missed"
    return (
        f"| {name} | {' | '.join(shares)} | {fixed:.2f} | {docking:.2f} | {ratio:.2f}, {verdict} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.docking", description=__doc__)
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=SCENES, help="default: all")
    parser.add_argument("--worlds", type=int, default=4096, help="default: %(default)s")
    parser.add_argument("--repeats", type=int, default=7, help="default: %(default)s")
    parser.add_argument("--core", type=int, help="default: the last one available")
    args = parser.parse_args()
    if args.worlds < 1 or args.repeats < 1:
        parser.error("--worlds and --repeats must be positive")
    process.pin_or_refuse(parser, args.core)
    print(f"| Scene | Docked | Broke | Fixed, µs | Docking, µs | Ratio, at most {TARGET} |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in args.scenes:
        print(measure(name, args.worlds, args.repeats), flush=True)


if __name__ == "__main__":
    main()
