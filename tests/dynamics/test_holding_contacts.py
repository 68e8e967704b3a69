"""Motors that hold, with their loads passing through contacts. All rigs share one scene."""

import numpy as np
from numpy.testing import assert_allclose

import argusjax as aj
from tests.dynamics.test_motors import critically_damped
from tests.support import G, trace

AXLES, JAWS = [f"axle {k}" for k in range(4)], ["left", "right"]
CAPS = np.array([30, 1e3, 1e5, 1e30])


def yard():
    scene = aj.Scene()
    scene.add_ground(friction=1)
    scene.add_body("cart", aj.Box((0.6, 0.3, 0.08)), mass=19, position=(0, 0, 0.1), collide=False)
    tyre = aj.Cylinder(
        0.1, 0.04, orientation=(1, -1, 0, 0), friction=1, collides_with=["default"], layer="cart"
    )
    for axle, (x, y) in zip(AXLES, np.ndindex(2, 2), strict=True):
        scene.add_body(axle, tyre, mass=0.25, position=(0.4 * x - 0.2, 0.4 * y - 0.2, 0.1))
        scene.add_joint(axle, "revolute", body=axle, connected_to="cart", axis=(0, 1, 0))

    def block(size, layer):
        return aj.Box(size, layer=layer, collides_with=[layer], friction=1)

    scene.add_body("door", block((1, 0.1, 2), "door"), mass=20, position=(0.5, 5, 2))
    scene.add_joint("hinge", "revolute", body="door", anchor=(0, 5, 2))
    stop = {"position": (0.8, 5.2, 2), "motion": "anchored"}
    scene.add_body("stop", block((0.2, 0.2, 0.2), "door"), **stop)
    scene.add_body("cube", block((0.05, 0.05, 0.05), "hand"), mass=0.2, position=(0, 9, 1))
    for jaw, side in zip(JAWS, (1, -1), strict=True):
        scene.add_body(
            jaw, block((0.02, 0.1, 0.1), "hand"), mass=0.1, position=(0.035 * side, 9, 1)
        )
        scene.add_joint(jaw, "prismatic", body=jaw, axis=(-side, 0, 0))
    scene.add_body("fork", block((1, 1, 0.1), "lift"), mass=1, position=(0, -5, 1))
    scene.add_joint("lift", "prismatic", body="fork")
    scene.add_body("crate", block((0.5, 0.5, 0.5), "lift"), position=(0, -5, 1.3))
    return aj.Simulation(scene, worlds=4)


def test_a_cart_climbs_at_its_speed_and_its_wheels_share_the_load():
    sim, masses, slope = yard(), np.array([19, 19, 1000, 1000]), np.radians(10)
    sim.set_gravity((-G * np.sin(slope), 0, -G * np.cos(slope)))
    sim.entity("cart").set_mass(masses)
    sim.joints(AXLES).set_motor(5.0, max_force=np.outer((5, 1e30, 100, 1e5), np.ones(4)))
    sim.step(90)
    assert_allclose(sim.joints(AXLES).velocity, 5, rtol=0.002)
    assert_allclose(sim.entity("cart").velocity[:, 0], 0.5, rtol=0.02)
    torques = np.asarray(sim.joints(AXLES).motor_force)
    assert_allclose(torques.sum(axis=1), (masses + 1) * G * np.sin(slope) * 0.1, rtol=0.02)
    assert_allclose(torques[:, ::2], torques[:, 1::2], rtol=0.05)
    # The lower axle bears more, sinks deeper, and so rolls on a slightly smaller radius.
    assert_allclose(torques / torques.mean(axis=1, keepdims=True), 1, rtol=0.15)


def test_a_lift_raises_a_loose_crate_by_its_equation():
    sim, masses = yard(), np.array([1, 100, 1e3, 1e4])
    sim.entity("crate").set_mass(masses)
    sim.joint("lift").set_motor(0.2, mode="position", max_force=(masses + 1) * 50)
    heights = trace(sim, 90, lambda s: s.joint("lift").position)
    assert np.abs(heights - critically_damped(0.2, 90)).max() < 0.002
    assert_allclose(sim.entity("crate").position[:, 2], 1.5, atol=0.002)
    assert_allclose(sim.joint("lift").motor_force, (masses + 1) * G, rtol=0.02)


def test_a_door_stalls_on_a_stop_with_its_cap_and_leaves_it_by_its_equation():
    sim = yard()
    hinge = sim.joint("hinge")
    hinge.set_motor(0.5, mode="position", max_force=CAPS)
    sim.step(120)
    stalled = np.asarray(hinge.position)
    assert_allclose(stalled, 0.0555, atol=0.002)
    assert_allclose(hinge.motor_force[:3], CAPS[:3], rtol=1e-3)
    hinge.set_motor(stalled - 0.04)
    angles = trace(sim, 60, lambda s: s.joint("hinge").position)
    assert np.abs(angles - stalled + critically_damped(0.04, 60)).max() < 0.002


def test_two_jaws_squeeze_a_cube_with_their_cap_and_keep_it():
    sim, caps = yard(), np.outer((3, 30, 1e4, 1e30), (1, 1))
    sim.joints(JAWS).set_motor(0.02, mode="position", max_force=caps)
    sim.step(120)
    assert np.abs(sim.entity("cube").position - np.array([0, 9, 1])).max() < 0.002
    assert np.abs(sim.joints(JAWS).position).max() < 0.002 and not sim.diverged.any()
    assert_allclose(sim.joints(JAWS).motor_force[:3], caps[:3], rtol=0.01)
