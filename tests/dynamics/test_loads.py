"""How contacts bear loads: grasps, redundant supports, skidding wheels and heavy struts.

All rigs share one scene, each on a layer of its own, so each is also unrelated to the others.
"""

import numpy as np
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import G, trace

WORLDS = 8
ALONG_Y = (1, -1, 0, 0)
CORNERS = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
LEGS, WHEELS = [f"leg {k}" for k in range(4)], [f"wheel {k}" for k in range(4)]
PADS = ["left", "right"]


def workshop():
    def on(layer):
        return {"layer": layer, "collides_with": [layer, "default"], "friction": 1}

    scene = aj.Scene()
    scene.add_ground(friction=1)
    rod = aj.Capsule(0.004, 0.15, orientation=ALONG_Y, **on("hand"))
    scene.add_body("rod", rod, position=(0, 0, 1))
    for name, side in zip(PADS, (-1, 1), strict=True):
        pad = aj.Box((0.01, 0.02, 0.02), **on("hand"))
        scene.add_body(name, pad, mass=0.1, position=(side * 0.009, 0, 1))
        scene.add_joint(name, "prismatic", body=name, axis=(-side, 0, 0))

    legs = [
        aj.Box((0.04, 0.04, 0.7), position=(0.45 * x, 0.25 * y, 0), name=name, **on("table"))
        for name, (x, y) in zip(LEGS, CORNERS, strict=True)
    ]
    scene.add_body("table", legs, mass=8, position=(0, 0, 0.35))

    scene.add_body("cart", mass=19, inertia=(0.15, 0.6, 0.7), position=(0, 0, 0.1))
    for name, (x, y) in zip(WHEELS, CORNERS, strict=True):
        tyre = aj.Cylinder(
            0.1, 0.01, orientation=ALONG_Y, layer="cart", collides_with=["default"], friction=1
        )
        scene.add_body(name, tyre, mass=0.25, position=(0.15 * x, 0.2 * y, 0.1))
        scene.add_joint(name, "revolute", body=name, connected_to="cart", axis=(0, 1, 0))

    scene.add_body("hull", mass=1, inertia=0.1, position=(0, 0, 0.5))
    scene.add_body("foot", aj.Box((0.3, 0.3, 0.1), **on("strut")), mass=1, position=(0, 0, 0.05))
    scene.add_joint("strut", "prismatic", body="foot", connected_to="hull", limits=(-0.1, 0))
    return aj.Simulation(scene, worlds=WORLDS)


def test_a_pinched_rod_stays_put_at_one_newton_as_at_a_hundred():
    sim = workshop()
    mass, offset, force = map(np.ravel, np.meshgrid([0.002, 0.02], [0, 0.02], [1.0, 100.0]))
    start = np.stack([0 * offset, offset, 0 * offset + 1], axis=1)
    sim.entity("rod").set_position(start)
    sim.entity("rod").set_mass(mass)
    sim.joints(PADS).set_force(np.outer(force, (1, 1)))
    path, pushes = trace(
        sim, 300, lambda s: (s.entity("rod").position, s.entities(PADS).contact_force)
    )
    assert np.linalg.norm(path - start, axis=-1).max() < 5e-4
    assert np.abs(-pushes[30:, :, 0, 0] / force - 1).max() < 0.01
    assert_allclose(pushes[-1, :, :, 2], np.outer(mass, (-G / 2, -G / 2)), rtol=0.02)


def test_four_legs_share_a_table_evenly_wherever_and_however_it_lands():
    sim, random = workshop(), np.random.default_rng(0)
    table = sim.entity("table")
    table.set_mass(np.geomspace(0.01, 1e4, WORLDS))
    table.set_position(random.uniform((-20, -20, 0.35), (20, 20, 0.4), (WORLDS, 3)))
    table.set_angular_velocity(random.uniform(-0.3, 0.3, (WORLDS, 3)))
    sim.step(120)
    loads = trace(sim, 30, lambda s: [s.shape(leg).contact_force[:, 2] for leg in LEGS])
    assert_allclose(np.array(loads) / np.asarray(table.mass), G / 4, rtol=0.01)


def test_a_cart_that_skids_turns_at_the_rate_at_which_its_friction_balances():
    """With wheels at (±a, ±b) that differ in speed by 2 v, that rate is v b / (a² + b²)."""
    sim, speeds = workshop(), np.array([0.5, 1, 2, 5, -0.5, -1, -2, -5])
    wheels = sim.joints(WHEELS)
    wheels.set_motor(np.outer(speeds, (-1, 1, -1, 1)), max_force=100)
    sim.step(90)
    rates, loads = trace(
        sim,
        30,
        lambda s: (s.entity("cart").angular_velocity[:, 2], s.entities(WHEELS).contact_force),
    )
    assert_allclose(rates / speeds, 0.1 * 0.2 / (0.15**2 + 0.2**2), rtol=0.02)
    assert_allclose(loads[..., 2], 20 * G / 4, rtol=0.01)


def test_a_light_foot_on_its_stop_bears_ten_thousand_times_its_mass():
    sim, masses = workshop(), np.array([1, 30, 100, 300, 1e3, 3e3, 1e4, 1e4])
    hull = sim.entity("hull")
    hull.set_mass(masses)
    hull.set_position(np.outer(0.5 + 0.05 * (np.arange(WORLDS) == 7), (0, 0, 1)))
    heights = trace(sim, 120, lambda s: s.entity("hull").position[:, 2])
    assert heights.min() > 0.498 and np.abs(heights[30:] - 0.5).max() < 0.002
    assert_allclose(sim.entity("foot").contact_force[:, 2], (masses + 1) * G, rtol=0.01)
