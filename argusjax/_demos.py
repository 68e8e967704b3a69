"""The scenes behind `argusjax demo`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from argusjax._handles.behavior import Context
from argusjax._scene.builder import Scene
from argusjax._scene.shapes import Box, Capsule
from argusjax._simulation import Simulation


class Demo(NamedTuple):
    description: str
    seconds: float
    build: Callable[[int, int], Simulation]  # from the number of worlds and a seed
    summary: Callable[[Simulation], dict[str, str]]


_REACH = 2.0  # m


def _open_when_near(ctx: Context) -> None:
    near = ctx.entity.distance_to("player") < _REACH
    assert ctx.joint is not None
    ctx.joint.set_motor(jnp.where(near, math.pi / 2, 0.0), mode="position", max_force=200)
    ctx.memory["visited"] |= near
    ctx.memory["widest"] = jnp.maximum(ctx.memory["widest"], ctx.joint.position)


def _door(worlds: int, seed: int) -> Simulation:
    scene = Scene()
    scene.add_ground()
    scene.add_body("door", Box(size=(1, 0.1, 2)), mass=50, position=(0.5, 0, 1.05))
    scene.add_body("player", Capsule(radius=0.3, length=1.2), motion="kinematic")
    scene.add_joint("hinge", "revolute", body="door", anchor=(0, 0, 1), limits=(0, 2))
    scene.add_behavior("door", _open_when_near, memory={"visited": False, "widest": 0.0})

    # Each world's player walks along the wall, at a pace and a distance of their own.
    sim = Simulation(scene, worlds=worlds, seed=seed)
    pace, aside = np.random.default_rng(seed).uniform((1, 0.5), (2, 2.5), (worlds, 2)).T
    player = sim.entity("player")
    player.set_position(np.stack([np.full(worlds, 5), -aside, np.full(worlds, 0.95)], axis=1))
    player.set_velocity(np.outer(pace, (-1, 0, 0)))
    return sim


def _door_summary(sim: Simulation) -> dict[str, str]:
    memory = sim.entity("door").memory
    visited, widest = np.asarray(memory["visited"]), np.degrees(np.asarray(memory["widest"]))
    closed = np.degrees(np.asarray(sim.joint("hinge").position)) < 1
    rows = {f"player came within {_REACH:g} m": f"{visited.sum():,} worlds"}
    if visited.any():
        rows["widest opening there"] = f"{np.median(widest[visited]):.1f} degrees (median)"
        rows["closed again"] = f"{closed[visited].sum():,} worlds"
    rows["never opened"] = f"{(widest < 1).sum():,} worlds"
    return rows


_CRATES = ("near", "middle", "far")
_SWEEP, _SWEEP_SECONDS = 3.0, 4.0  # m, s


def _sweep(ctx: Context) -> None:
    drive = ctx.world.kinematic_joint("drive")
    share = jnp.minimum((ctx.time + ctx.dt) / _SWEEP_SECONDS, 1)
    drive.set_position(drive.position.at[:, 0].set(_SWEEP * (1 - jnp.cos(math.pi * share)) / 2))
    ctx.memory["peak"] = jnp.maximum(ctx.memory["peak"], drive.force[:, 0])
    ctx.memory["met"] |= ctx.world.entities(_CRATES).touching("gate")


def _gate(worlds: int, seed: int) -> Simulation:
    scene = Scene()
    scene.add_ground()
    scene.add_body("gate", Box(size=(0.1, 4, 1)), mass=1, position=(0, 0, 0.55))
    scene.add_kinematic_joint("drive", body="gate", control_orientation=True)
    for name in _CRATES:
        scene.add_body(name, Box(size=(0.6, 0.6, 0.5)))
    scene.add_behavior("gate", _sweep, memory={"peak": 0.0, "met": [False] * len(_CRATES)})

    # Each world has crates of its own weights, askew, each in its own lane.
    sim, random = Simulation(scene, worlds=worlds, seed=seed), np.random.default_rng(seed)
    crates, shape = sim.entities(_CRATES), (worlds, len(_CRATES))
    lanes = np.array([(0.8, -1.2, 0.25), (1.4, 0, 0.25), (2, 1.2, 0.25)])
    crates.set_position(lanes + random.uniform(-0.15, 0.15, (*shape, 3)) * (1, 1, 0))
    half_turn = random.uniform(0, math.pi / 4, (*shape, 1))
    crates.set_orientation(np.cos(half_turn) * (1, 0, 0, 0) + np.sin(half_turn) * (0, 0, 0, 1))
    crates.set_mass(random.uniform(20, 500, shape))
    return sim


def _gate_summary(sim: Simulation) -> dict[str, str]:
    gate, crates = sim.entity("gate"), sim.entities(_CRATES)
    front, met = np.asarray(gate.position)[:, :1], np.asarray(gate.memory["met"])
    ahead = np.asarray(crates.position)[..., 0] > front
    return {
        "the 1 kg gate moved": f"{np.median(front):.2f} m",
        "crates pushed": f"{met.sum():,} of {met.size:,}, of 20 to 500 kg",
        "left behind it": f"{np.sum(~ahead):,} crates",
        "its greatest force": f"{np.median(np.asarray(gate.memory['peak'])):,.0f} N (median)",
    }


DEMOS = {
    "door": Demo("a door opens while a player walks past", 10.0, _door, _door_summary),
    "gate": Demo("a kinematic gate sweeps crates aside", _SWEEP_SECONDS, _gate, _gate_summary),
}
