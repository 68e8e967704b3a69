"""A tool is carried to a two-pin mount, locks on, and is loaded until it breaks off."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from argusjax._handles.behavior import Context
from argusjax._scene.builder import Scene
from argusjax._scene.movers import BodyForce, BodyGyro, BodyPosition
from argusjax._scene.shapes import Box
from argusjax._simulation import Simulation

SECONDS = 6.0
_LOADING = 300.0  # N/s
_LIMITS = 400.0, 800.0  # N


def _work(ctx: Context) -> None:
    mount, memory = ctx.world.socket_group("mount"), ctx.memory
    for name in ("carry", "level"):
        ctx.world.mover(name).set(enabled=~mount.connected)
    memory["locked_at"] = jnp.where(mount.just_connected, ctx.time, memory["locked_at"])
    load = jnp.where(mount.connected, (ctx.time - memory["locked_at"]) * _LOADING, 0)
    ctx.world.mover("load").set(force=jnp.outer(load, jnp.array([1, 0, 0])))
    assert mount.connection is not None
    carried = jnp.linalg.norm(mount.connection.reaction_force, axis=1)
    memory["broke_under"] = jnp.where(mount.just_broke, carried, memory["broke_under"])


def add_mount(scene: Scene, **attraction: Any) -> None:
    """Add the socket group "mount": two pins behind the body "tool", two holes ahead of "host"."""
    for side, y in (("left", 0.1), ("right", -0.1)):
        scene.add_socket(f"host_{side}", body="host", polarity="female", position=(0.1, y, 0))
        pin = {"position": (-0.1, y, 0), **attraction}
        scene.add_socket(f"tool_{side}", body="tool", polarity="male", **pin)
    scene.add_socket_group("mount", [("tool_left", "host_left"), ("tool_right", "host_right")])


def build(worlds: int, seed: int) -> Simulation:
    scene = Scene()
    block = Box(size=(0.2, 0.3, 0.1))
    scene.add_body("host", block, position=(0, 0, 1), motion="anchored", collide=False)
    scene.add_body("tool", block, mass=2, collide=False)
    # The movers stop short, and the attraction overpowers them for the rest of the way.
    carry = BodyPosition(position=(0.35, 0, 1), p=400, d=40, max_force=40, max_speed=1)
    scene.add_mover("carry", carry, body="tool")
    scene.add_mover("level", BodyGyro(p=100, d=20, max_torque=0.5), body="tool")
    scene.add_mover("load", BodyForce(), body="tool")
    add_mount(scene, attraction_range=0.25, attraction_force=100)
    scene.add_behavior("tool", _work, memory={"locked_at": 0.0, "broke_under": 0.0})

    # Each world's tool starts in a pose of its own, and has its own break limit.
    sim, random = Simulation(scene, worlds=worlds, seed=seed), np.random.default_rng(seed)
    sim.entity("tool").set_position(random.uniform((1, -1, 0.5), (2, 1, 1.5), (worlds, 3)))
    sim.entity("tool").set_orientation(random.normal(size=(worlds, 4)))
    sim.socket("tool_left").set(break_force=random.uniform(*_LIMITS, worlds))
    return sim


def summary(sim: Simulation) -> dict[str, str]:
    mount, memory = sim.socket_group("mount"), sim.entity("tool").memory
    locked, broke = np.asarray(mount.connect_count) > 0, np.asarray(mount.break_count) > 0
    rows = {"locked on": f"{locked.sum():,} worlds"}
    if locked.any():
        times = np.asarray(memory["locked_at"])[locked]
        rows["last locked after"] = f"{times.min():.2f} to {times.max():.2f} s"
    rows["broke off"] = f"{broke.sum():,} worlds, with limits of {_LIMITS[0]:g} to {_LIMITS[1]:g} N"
    if broke.any():
        excess = np.asarray(memory["broke_under"] / sim.socket("tool_left").break_force - 1)
        rows["load over the limit"] = f"{100 * excess[broke].max():.1f}% at most"
    return rows
