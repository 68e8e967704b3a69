"""A door opens while a player walks past."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from argusjax._handles.behavior import Context
from argusjax._scene.builder import Scene
from argusjax._scene.shapes import Box, Capsule, Cylinder
from argusjax._simulation import Simulation

SECONDS = 10.0
_REACH = 2.0  # m
_ZONE = "opens the door"  # The player's legend shows this name beside the circle's colour.


def _open_when_near(ctx: Context) -> None:
    near = ctx.world.entity(_ZONE).distance_to("player") < _REACH
    assert ctx.joint is not None
    ctx.joint.set_motor(jnp.where(near, math.pi / 2, 0.0), mode="position", max_force=200)
    ctx.memory["visited"] |= near
    ctx.memory["widest"] = jnp.maximum(ctx.memory["widest"], ctx.joint.position)


def build(worlds: int, seed: int) -> Simulation:
    scene = Scene()
    scene.add_ground()
    scene.add_body("door", Box(size=(1, 0.1, 2)), mass=50, position=(0.5, 0, 1.05))
    scene.add_body("player", Capsule(radius=0.3, length=1.2), motion="kinematic")
    posts = [Box(size=(0.5, 0.16, 2.1), position=(x, 0, 1.05)) for x in (-0.8, 0.8)]
    lintel = Box(size=(2.1, 0.16, 0.25), position=(0, 0, 2.225))
    scenic: dict[str, Any] = {"motion": "anchored", "collide": False}
    scene.add_body("wall", [*posts, lintel], position=(0.5, 0, 0), **scenic)
    # The zone's origin is level with the player's, so the circle on the floor shows its true reach.
    circle = Cylinder(
        _REACH, 0.04, position=(0, 0, -0.92), trigger=True, color=(1, 0.75, 0.1, 0.45)
    )
    scene.add_body(_ZONE, circle, position=(0.5, 0, 0.95), **scenic)
    scene.add_joint("hinge", "revolute", body="door", anchor=(0, 0, 1), limits=(0, 2))
    scene.add_behavior("door", _open_when_near, memory={"visited": False, "widest": 0.0})

    # Each world's player walks along the wall, at a pace and a distance of their own. Every
    # fourth keeps well outside the circle, and the others pass well inside it.
    sim = Simulation(scene, worlds=worlds, seed=seed)
    pace, aside = np.random.default_rng(seed).uniform((0.6, 0.5), (0.8, 1.3), (worlds, 2)).T
    aside = np.where(np.arange(worlds) % 4 == 3, 2.8 + aside / 4, aside)
    player = sim.entity("player")
    player.set_position(np.stack([np.full(worlds, 3), -aside, np.full(worlds, 0.95)], axis=1))
    player.set_velocity(np.outer(pace, (-1, 0, 0)))
    return sim


def summary(sim: Simulation) -> dict[str, str]:
    memory = sim.entity("door").memory
    visited, widest = np.asarray(memory["visited"]), np.degrees(np.asarray(memory["widest"]))
    closed = np.degrees(np.asarray(sim.joint("hinge").position)) < 1
    rows = {f"player came within {_REACH:g} m": f"{visited.sum():,} worlds"}
    if visited.any():
        rows["widest opening there"] = f"{np.median(widest[visited]):.1f} degrees (median)"
        rows["closed again"] = f"{closed[visited].sum():,} worlds"
    rows["never opened"] = f"{(widest < 1).sum():,} worlds"
    return rows
