"""Simulations that between them use every part of the tick, with worlds that differ."""

import numpy as np

import argusjax as aj
from tests.archive.scenes import everything
from tests.support import DT, GYMNASIUM, GhostScene, door_scene

WORLDS = 11


def draws(*shape):
    return np.random.default_rng(0).uniform(-1, 1, (WORLDS, *shape))


def door(**options):
    sim = aj.Simulation(door_scene(limits=(0, 0.3), friction=2), worlds=WORLDS, **options)
    sim.joint("hinge").set_motor(draws(), mode="position", max_force=300)
    sim.joint("screw").detach(where=draws() > 0.5)
    return sim


def loop(**options):
    """A four-bar linkage, with a pendulum on a ball joint."""
    scene = GhostScene()
    for name, size, position in (
        ("crank", (0.1, 0.1, 1), (0, 0, 0.5)),
        ("coupler", (2, 0.1, 0.1), (1, 0, 1)),
        ("rocker", (0.1, 0.1, 1), (2, 0, 0.5)),
        ("bob", (0.1, 0.2, 0.3), (1, 0.3, 0.6)),
    ):
        scene.add_body(name, aj.Box(size), mass=1, position=position)
    for name, body, other, anchor in (
        ("a", "crank", None, (0, 0, 0)),
        ("b", "coupler", "crank", (0, 0, 1)),
        ("c", "rocker", "coupler", (2, 0, 1)),
        ("d", "rocker", None, (2, 0, 0)),
    ):
        scene.add_joint(
            name, "revolute", body=body, connected_to=other, anchor=anchor, axis=(0, 1, 0)
        )
    scene.add_joint("string", "ball", body="bob", connected_to="coupler", anchor=(1, 0, 1))
    sim = aj.Simulation(scene, worlds=WORLDS, **options)
    sim.joint("a").set_motor(draws(), max_force=50)
    sim.entity("bob").apply_impulse(draws(3))
    return sim


def _dropped(ground, shapes, options):
    scene = aj.Scene()
    scene.add_body("ground", ground, motion="anchored")
    for name, shape in shapes.items():
        scene.add_body(name, shape, mass=1)
    sim = aj.Simulation(scene, worlds=WORLDS, **options)
    places = 0.03 * draws(len(shapes), 3) + np.outer(0.25 + 0.4 * np.arange(len(shapes)), (0, 0, 1))
    sim.entities(list(shapes)).set_position(places)
    sim.entities(list(shapes)).set_velocity((0, 0, -2))
    return sim


SHAPES = {
    "box": aj.Box((0.5, 0.5, 0.3)),
    "drum": aj.Cylinder(0.2, 0.3),
    "ball": aj.Sphere(0.15, restitution=0.5),
}


def pile(**options):
    return _dropped(aj.Plane(), SHAPES, options)


def terrain(**options):
    heights = 0.03 * np.random.default_rng(0).random((9, 9))
    return _dropped(aj.Heightfield(heights, (2, 2)), {"box": SHAPES["box"]}, options)


def robot(name="ant", worlds=WORLDS, **options):
    sim = aj.Simulation(aj.load_mjcf(GYMNASIUM / f"{name}.xml", dt=DT), worlds=worlds, **options)
    sim.set_controls(0.3 * np.resize(draws(len(sim.actuators)), (worlds, len(sim.actuators))))
    return sim


def machines(**options):
    """Servos, movers, a kinematic joint, docks, discovery, tendons and a behaviour."""
    scene = everything()
    sim = aj.Simulation(scene, worlds=WORLDS, **options)
    sim.joint("hinge").set_motor(draws(), mode="position", max_force=1e4)
    sim.kinematic_joint("drive").set_position((0, -5, 2) + 0.1 * draws(3))
    sim.set_controls(draws(1))
    return sim
