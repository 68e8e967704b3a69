"""Loose modules on a slippery floor find each other's sockets, and join up."""

import math

import numpy as np

from argusjax._scene.builder import Scene
from argusjax._scene.shapes import Sphere
from argusjax._simulation import Simulation

SECONDS = 4.0
_COLORS = {
    "red": (0.85, 0.2, 0.2),
    "green": (0.2, 0.65, 0.3),
    "blue": (0.2, 0.4, 0.85),
    "yellow": (0.95, 0.8, 0.2),
    "white": (0.95, 0.95, 0.95),
}
_MODULES = tuple(_COLORS)
_RADIUS = 0.1  # m


def build(worlds: int, seed: int) -> Simulation:
    scene = Scene()
    scene.add_ground(friction=0.01)
    for name in _MODULES:
        scene.add_body(name, Sphere(radius=_RADIUS, friction=0.01, color=_COLORS[name]), mass=1)
        scene.add_socket(f"{name} port", body=name, polarity="female", position=(_RADIUS, 0, 0))
        scene.add_socket(
            f"{name} plug",
            body=name,
            polarity="male",
            position=(-_RADIUS, 0, 0),
            attraction_range=0.6,
            attraction_force=4,
        )
    scene.discover_sockets(slots=len(_MODULES) - 1)

    # Each world places its modules around a circle, in a random order and with random headings.
    sim, random = Simulation(scene, worlds=worlds, seed=seed), np.random.default_rng(seed)
    modules, shape = sim.entities(_MODULES), (worlds, len(_MODULES))
    bearing = random.random(shape).argsort(axis=1) * 2 * math.pi / len(_MODULES)
    modules.set_position(
        np.stack([0.35 * np.cos(bearing), 0.35 * np.sin(bearing), np.full(shape, _RADIUS)], axis=2)
    )
    half_turn = random.uniform(0, math.pi, (*shape, 1))
    modules.set_orientation(np.cos(half_turn) * (1, 0, 0, 0) + np.sin(half_turn) * (0, 0, 0, 1))
    return sim


def summary(sim: Simulation) -> dict[str, str]:
    partners = np.array([np.asarray(sim.socket(f"{name} plug").partner) for name in _MODULES]).T
    made = (partners != "").sum(axis=1)
    first = sorted(
        f"{a} to {b.split()[0]}" for a, b in zip(_MODULES, partners[0], strict=True) if b
    )
    return {
        "connections made": f"{made.sum():,}, or {made.mean():.1f} a world",
        f"all {len(_MODULES)} in one piece": f"{np.sum(made == len(_MODULES) - 1):,} worlds",
        "different assemblies": f"{len(np.unique(partners, axis=0)):,}",
        "in the first world": ", ".join(first) or "none",
    }
