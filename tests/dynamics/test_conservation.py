import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DT, G, GhostScene, history, mechanics, trace


def pendulum():
    scene = GhostScene()
    scene.add_body("bob", mass=1, inertia=1e-6, position=(1, 0, 0))
    scene.add_joint("pivot", "revolute", body="bob", anchor=(0, 0, 0), axis=(0, 1, 0))
    return aj.Simulation(scene)


def test_a_pendulum_keeps_its_energy():
    assert np.abs(history(pendulum(), 600)[0]).max() < 0.001 * G


def test_a_pendulum_keeps_its_period():
    swing = trace(pendulum(), 600, lambda s: s.joint("pivot").position)[:, 0] - math.pi / 2
    before = np.flatnonzero((swing[:-1] < 0) & (swing[1:] >= 0))
    crossings = DT * (before + swing[before] / (swing[before] - swing[before + 1]))
    complete_elliptic_integral = 1.854074677
    assert_allclose(np.diff(crossings), 4 * complete_elliptic_integral / math.sqrt(G), rtol=5e-4)


@pytest.mark.parametrize(
    "substeps, kind, link",
    [
        (4, "revolute", aj.Capsule(0.02, 0.46)),
        (8, "revolute", aj.Sphere(0.05)),
        (8, "ball", aj.Capsule(0.02, 0.46)),
    ],
    ids=["rods", "beads", "ball joints"],
)
def test_a_light_chain_swings_a_heavy_load_without_gaining_energy(substeps, kind, link):
    scene = GhostScene(substeps=substeps)
    for k in range(20):
        scene.add_body(f"link{k}", link, mass=1, position=(0, 0, -0.25 - 0.5 * k))
        place = {"anchor": (0, 0, -0.5 * k), "axis": (0, 1, 0)}
        above = f"link{k - 1}" if k else None
        scene.add_joint(
            f"joint{k}", kind if k else "revolute", body=f"link{k}", connected_to=above, **place
        )
    scene.add_body("load", aj.Sphere(0.3), mass=1000, position=(0, 0, -10.25))
    scene.add_joint("hook", "fixed", body="load", connected_to="link19")
    sim = aj.Simulation(scene, worlds=4)
    at_rest = mechanics(sim)[0].sum(-1)
    sim.joint("joint0").set_position(np.radians([10, 30, 60, 90]))
    swing = mechanics(sim)[0].sum(-1) - at_rest

    left = (history(sim, 600)[0].sum(-1) - at_rest) / swing
    assert left.max() < 1 + 1e-4  # float32 resolves the smallest swing's energy to 1e-5
    assert left.min() > 0.98
    centers = np.asarray(sim.entities().position)[:, :20]
    assert np.linalg.norm(np.diff(centers, axis=1), axis=-1).max() < 0.5 + 1e-5


@pytest.mark.parametrize("kind", ["revolute", "prismatic"])
def test_a_free_pair_with_a_motor_keeps_its_momentum(kind):
    scene = GhostScene(gravity=(0, 0, 0))
    scene.add_body("base", aj.Box(size=(1, 0.4, 0.2)), mass=3)
    scene.add_body(
        "arm", aj.Box(size=(0.8, 0.1, 0.3), position=(0.1, 0.1, 0)), mass=2, position=(0.9, 0, 0.2)
    )
    scene.add_joint(
        "joint", kind, body="arm", connected_to="base", anchor=(0.5, 0, 0), axis=(1, 2, 3)
    )
    sim = aj.Simulation(scene, worlds=2)
    sim.world(0).joint("joint").set_motor(1.5, mode="position", max_force=50)
    sim.world(1).joint("joint").set_motor(3.0 if kind == "revolute" else 0.2, max_force=50)
    for carried in history(sim, 600)[1:]:
        total, parts = np.linalg.norm(carried.sum(2), axis=-1), np.linalg.norm(carried, axis=-1)
        assert (total.max(axis=0) < 0.01 * parts.max(axis=0).min(axis=-1)).all()


def loose(shape, spins):
    scene = GhostScene(gravity=(0, 0, 0))
    scene.add_body("body", shape, mass=1)
    sim = aj.Simulation(scene, worlds=len(spins))
    sim.entity("body").set_angular_velocity(spins)
    return sim


def test_a_thrown_body_with_an_offset_centre_follows_a_parabola():
    sim = loose(aj.Box(size=(1, 2, 3), position=(1, 0, 0)), [(3, 1, 2), (0, 0, 0)])
    sim.set_gravity((0, 0, -G))
    start = mechanics(sim)[1][:, 0]
    sim.step(120)
    assert_allclose(mechanics(sim)[1][:, 0], start + (0, 0, -2 * G), atol=1e-3)
    assert_allclose(sim.entity("body").position[1], (0, 0, -G * 2**2 / 2), atol=1e-3)


def test_a_body_spun_about_its_middle_axis_flips_and_keeps_its_angular_momentum():
    sim = loose(aj.Box(size=(0.1, 0.5, 1)), [(0.01, 10, 0.01), (10, 0.01, 0.01)])
    energy, _, spin = mechanics(sim)
    bodies = sim.rollout(600, record=lambda s: s.state.bodies)
    later = mechanics(sim, bodies)
    assert_allclose(later[0] / energy, 1, atol=1e-3)
    assert np.abs(later[2] - spin).max() < 2e-3 * np.abs(spin).max()
    x, z = np.asarray(bodies.orientation)[:, 0, 0, 1], np.asarray(bodies.orientation)[:, 0, 0, 3]
    assert (1 - 2 * (x * x + z * z)).min() < -0.99  # its own y axis has turned upside down


@pytest.mark.parametrize(
    "shape", [aj.Capsule(0.002, 2), aj.Box(size=(1, 0.6, 0.001))], ids=["rod", "sheet"]
)
def test_thin_bodies_spin_stably_at_any_speed(shape):
    sim = loose(shape, [(5, 3, 50), (700, -200, 3000)])
    assert_allclose(history(sim, 600)[0] / mechanics(sim)[0], 1, atol=0.01)
    assert not sim.diverged.any()


def test_a_fast_top_precesses_at_the_textbook_rate():
    scene = GhostScene()
    lying = (math.sqrt(0.5), 0, math.sqrt(0.5), 0)
    wheel = aj.Cylinder(0.3, 0.02, orientation=lying)
    rate = G * 0.1 / (0.3**2 / 2 * 60)
    motion = {"angular_velocity": (60, 0, rate), "velocity": (0, 0.1 * rate, 0)}
    scene.add_body("top", wheel, mass=2, position=(0.1, 0, 0), **motion)
    scene.add_joint("tip", "ball", body="top", anchor=(0, 0, 0))
    sim = aj.Simulation(scene)
    energy = mechanics(sim)[0]
    sim.step(240)
    x, y, z = sim.world(0).entity("top").position
    assert_allclose(math.atan2(y, x), 4 * rate, rtol=0.02)
    assert abs(z) < 0.002
    assert_allclose(mechanics(sim)[0], energy, rtol=0.01)
