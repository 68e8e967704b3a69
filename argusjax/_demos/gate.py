"""A kinematic gate sweeps crates aside."""

import math

import jax.numpy as jnp
import numpy as np

from argusjax._handles.behavior import Context
from argusjax._scene.builder import Scene
from argusjax._scene.shapes import Box
from argusjax._simulation import Simulation

_CRATES = ("near", "middle", "far")
_SWEEP, SECONDS = 3.0, 4.0  # m, s


def _sweep(ctx: Context) -> None:
    drive = ctx.world.kinematic_joint("drive")
    share = jnp.minimum((ctx.time + ctx.dt) / SECONDS, 1)
    drive.set_position(drive.position.at[:, 0].set(_SWEEP * (1 - jnp.cos(math.pi * share)) / 2))
    ctx.memory["peak"] = jnp.maximum(ctx.memory["peak"], drive.force[:, 0])
    ctx.memory["met"] |= ctx.world.entities(_CRATES).touching("gate")


def build(worlds: int, seed: int) -> Simulation:
    scene = Scene()
    scene.add_ground()
    scene.add_body("gate", Box(size=(0.1, 4, 1)), mass=1, position=(0, 0, 0.55))
    scene.add_kinematic_joint("drive", body="gate", control_orientation=True)
    for name in _CRATES:
        scene.add_body(name, Box(size=(0.6, 0.6, 0.5)))
    scene.add_behavior("gate", _sweep, memory={"peak": 0.0, "met": [False] * len(_CRATES)})

    # Each world gives its crates random masses and headings, and each crate has its own lane.
    sim, random = Simulation(scene, worlds=worlds, seed=seed), np.random.default_rng(seed)
    crates, shape = sim.entities(_CRATES), (worlds, len(_CRATES))
    lanes = np.array([(0.8, -1.2, 0.25), (1.4, 0, 0.25), (2, 1.2, 0.25)])
    crates.set_position(lanes + random.uniform(-0.15, 0.15, (*shape, 3)) * (1, 1, 0))
    half_turn = random.uniform(0, math.pi / 4, (*shape, 1))
    crates.set_orientation(np.cos(half_turn) * (1, 0, 0, 0) + np.sin(half_turn) * (0, 0, 0, 1))
    crates.set_mass(random.uniform(20, 500, shape))
    return sim


def summary(sim: Simulation) -> dict[str, str]:
    gate, crates = sim.entity("gate"), sim.entities(_CRATES)
    front, met = np.asarray(gate.position)[:, :1], np.asarray(gate.memory["met"])
    ahead = np.asarray(crates.position)[..., 0] > front
    return {
        "the 1 kg gate moved": f"{np.median(front):.2f} m",
        "crates pushed": f"{met.sum():,} of {met.size:,}, of 20 to 500 kg",
        "left behind it": f"{np.sum(~ahead):,} crates",
        "its greatest force": f"{np.median(np.asarray(gate.memory['peak'])):,.0f} N (median)",
    }
