"""How the step scales with loose boxes and free sockets, and a pile of boxes against MuJoCo C."""

import argparse
import math
from time import perf_counter
from typing import Any

import numpy as np

import argusjax as aj
from benchmarks import process
from benchmarks.models import TICK, Array
from benchmarks.report import table
from benchmarks.settings import COMMON_SUBSTEPS
from benchmarks.timing import step_seconds

PARTS = ("boxes", "sockets", "pile")
FEW, MANY, MOST_GROWTH = 50, 500, 2.0
WORLDS, PILE, PILE_TICKS = 16, 60, 120
_SIDE = 0.1


def _grid(count: int) -> Array:
    """Return places on the floor, three sides apart, in an order that says nothing of them."""
    rows = np.divmod(np.random.default_rng(0).permutation(count), math.isqrt(count) + 1)
    return np.stack([*rows, np.full(count, 1 / 6)], axis=1) * 3 * _SIDE


def boxes(count: int) -> aj.Simulation:
    """The boxes slide a little way, and come to rest."""
    scene = aj.Scene()
    scene.add_ground()
    speeds = np.random.default_rng(1).uniform(-0.7, 0.7, (count, 3)) * (1, 1, 0)
    for k, place in enumerate(_grid(count)):
        scene.add_body(f"box{k}", aj.Box((_SIDE,) * 3), position=place, velocity=speeds[k])
    return aj.Simulation(scene, worlds=WORLDS)


def sockets(count: int) -> aj.Simulation:
    """Each socket drifts on a body of its own. Half are male, and two pairs attract and dock."""
    scene, places = aj.Scene(gravity=(0, 0, 0)), _grid(count)
    places[[1, 3]] = places[[0, 2]] + (0.03, 0, 0)
    speeds = np.random.default_rng(1).uniform(-0.03, 0.03, (count, 3))
    for k, place in enumerate(places):
        name, shape = f"module{k}", aj.Sphere(_SIDE / 2)
        scene.add_body(name, shape, position=place, velocity=speeds[k], collide=False)
        kind: Any = (
            {
                "polarity": "male",
                "attraction_range": 0.05,
                "attraction_force": 5.0,
                "attraction_torque": 0.1,
            }
            if k % 2
            else {"polarity": "female"}
        )
        scene.add_socket(f"socket{k}", body=name, **kind)
    scene.discover_sockets(slots=4)
    return aj.Simulation(scene, worlds=WORLDS)


def per_item(part: str, count: int) -> dict[str, float]:
    sim, ticks = {"boxes": boxes, "sockets": sockets}[part](count), 30
    return {"seconds": step_seconds(sim, ticks, 3) / (WORLDS * ticks * count)}


def pile_file() -> str:
    """Boxes at random angles fall from a column of three by three into a bin."""
    rng, wall = np.random.default_rng(0), 2.8 * _SIDE
    bodies = [
        f'<body name="box{k}" pos="{(k % 3 - 1) * 0.18} {(k // 3 % 3 - 1) * 0.18} '
        f'{0.1 + k // 9 * 0.18}" quat="{" ".join(map(str, rng.normal(size=4)))}"><freejoint/>'
        f'<geom type="box" size="{_SIDE / 2} {_SIDE / 2} {_SIDE / 2}"/></body>'
        for k in range(PILE)
    ]
    walls = [
        f'<geom type="plane" size="0 0 1" pos="{-x * wall} {-y * wall} 0" zaxis="{x} {y} {z}"/>'
        for x, y, z in ((0, 0, 1), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0))
    ]
    return (
        f'<mujoco><option timestep="{TICK / COMMON_SUBSTEPS}"/><default><geom friction="0.5"/>'
        f"</default><worldbody>{''.join(walls + bodies)}</worldbody></mujoco>"
    )


def _nudges() -> Array:
    """Return the boxes' first velocities, which make each world's pile its own."""
    return np.random.default_rng(1).uniform(-0.2, 0.2, (WORLDS, PILE, 3))


def our_pile() -> aj.Simulation:
    scene = aj.load_mjcf(pile_file(), dt=TICK, substeps=COMMON_SUBSTEPS)
    sim = aj.Simulation(scene, worlds=WORLDS)
    sim.entities("box*").set_velocity(_nudges())
    return sim


def pile(engine: str) -> dict[str, float]:
    """Time the fall and the first rest. `engine` is "argusjax", or one of MuJoCo's solvers."""
    if engine == "argusjax":
        sim = our_pile()
        seconds = step_seconds(sim, PILE_TICKS, 1) / WORLDS
        return {"seconds": seconds, "height": float(sim.entities("box*").position[..., 2].mean())}
    import mujoco

    m, heights = mujoco.MjModel.from_xml_string(pile_file()), []
    m.opt.solver = getattr(mujoco.mjtSolver, f"mjSOL_{engine.upper()}")
    start = perf_counter()
    for velocities in _nudges()[:4]:
        data = mujoco.MjData(m)
        data.qvel.reshape(PILE, 6)[:, :3] = velocities
        mujoco.mj_step(m, data, PILE_TICKS * COMMON_SUBSTEPS)
        heights.append(data.xpos[1:, 2].mean())
    return {"seconds": (perf_counter() - start) / len(heights), "height": float(np.mean(heights))}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.crowds", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--core", type=int, help="default: the last one available")
    args = parser.parse_args()
    process.pin_or_refuse(parser, args.core)
    rows = []
    for part in (each for each in args.parts if each != "pile"):
        few, many = (
            process.run("crowds.per_item", 600, part=part, count=count)["seconds"] * 1e6
            for count in (FEW, MANY)
        )
        verdict = "met" if many <= MOST_GROWTH * few else "MISSED"
        rows.append([part, f"{few:.2f}", f"{many:.2f}", f"{many / few:.2f}", verdict])
    if rows:
        header = ["µs each, a tick", str(FEW), str(MANY), "growth", f"<= {MOST_GROWTH:g}"]
        print(table(header, rows), flush=True)
    if "pile" in args.parts:
        found = {a: process.run("crowds.pile", 600, engine=a) for a in ("argusjax", "newton", "cg")}
        ours, rows = found["argusjax"]["seconds"], []
        for engine, own in found.items():
            speed, ratio = PILE_TICKS * TICK / own["seconds"], own["seconds"] / ours
            verdict = "" if engine == "argusjax" else "met" if ratio >= 1 else "MISSED"
            rows.append([engine, f"{speed:.2f}", f"{own['height']:.3f}", f"{ratio:.2f}", verdict])
        print(table([f"{PILE} boxes", "world-s/s", "mean height, m", "ratio", ">= 1"], rows))


if __name__ == "__main__":
    main()
