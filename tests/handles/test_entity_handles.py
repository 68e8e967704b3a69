import math

import numpy as np
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DOOR_INERTIA, DT, G, GhostScene, doors, mechanics, same_bits

FIRST = np.array([True, False])
QUARTER_TURN = (math.sqrt(0.5), 0, 0, math.sqrt(0.5))


def floating():
    """A free pair, a loose crate with its centre off its origin, and a body not yet alive."""
    scene = GhostScene(gravity=(0, 0, 0))
    scene.add_body("base", aj.Box(size=(1, 1, 1)), mass=6)
    scene.add_body("arm", aj.Box(size=(1, 0.2, 0.2)), mass=2, position=(1, 0, 0))
    scene.add_body("crate", aj.Box(size=(1, 1, 1), position=(1, 0, 0)), mass=6, position=(0, 5, 0))
    scene.add_body("spare", aj.Sphere(0.1), position=(0, 9, 0), velocity=(1, 0, 0), alive=False)
    scene.add_joint("elbow", "revolute", body="arm", connected_to="base", anchor=(0.5, 0, 0))
    return aj.Simulation(scene, worlds=2)


def test_setting_a_pose_carries_what_is_jointed_from_either_end():
    sim = floating()
    before = sim.state
    sim.entity("base").set_position((0, 0, 3), where=FIRST)
    sim.entity("arm").set_orientation(np.multiply(QUARTER_TURN, 2), where=FIRST)
    assert same_bits(before, sim.state, 1)
    for _ in range(2):
        assert_allclose(
            sim.entities().position[0, :3], [(1, -1, 3), (1, 0, 3), (0, 5, 0)], atol=1e-6
        )
        assert_allclose(sim.entities(["base", "arm"]).orientation[0], [QUARTER_TURN] * 2, atol=1e-6)
        sim.step()


def test_setting_a_velocity_keeps_the_joint_velocity():
    sim = floating()
    sim.joint("elbow").set_velocity(2)
    sim.entity("base").set_velocity((1, 0, 0))
    sim.entity("base").set_angular_velocity((0, 0, 1))
    assert_allclose(sim.entity("arm").velocity[0], (1, 1 + 2 * 0.5, 0), atol=1e-6)
    assert_allclose(sim.entity("arm").angular_velocity[0], (0, 0, 3), atol=1e-6)


def test_a_detached_body_is_not_carried():
    sim = floating()
    sim.joint("elbow").detach(where=FIRST)
    sim.entities(["crate", "base"]).set_position([(7, 7, 7), (0, 0, 3)])
    assert sim.entity("arm").position.tolist() == [[1, 0, 0], [1, 0, 3]]
    assert sim.world(1).entity("crate").position == (7, 7, 7)


def test_moving_an_anchored_base_carries_its_arm():
    scene = GhostScene()
    scene.add_body("post", motion="anchored")
    scene.add_body("arm", aj.Sphere(0.1), position=(1, 0, 0))
    scene.add_joint("hinge", "revolute", body="arm", connected_to="post", anchor=(0, 0, 0))
    sim = aj.Simulation(scene, worlds=2)
    sim.entity("post").set_orientation(QUARTER_TURN, where=FIRST)
    assert_allclose(sim.entity("arm").position, [(0, 1, 0), (1, 0, 0)], atol=1e-6)


def test_a_kinematic_cart_that_starts_leaves_its_pendulum_behind():
    scene = GhostScene()
    scene.add_body("cart", motion="kinematic")
    scene.add_body("bob", mass=1, inertia=1e-6, position=(0, 0, -2))
    scene.add_joint(
        "pin", "revolute", body="bob", connected_to="cart", anchor=(0, 0, 0), axis=(0, 1, 0)
    )
    sim = aj.Simulation(scene)
    sim.entity("cart").set_velocity((1, 0, 3))
    assert_allclose(sim.entity("bob").velocity[0], (0, 0, 3), atol=1e-5)
    assert_allclose(sim.joint("pin").velocity, 0.5, rtol=1e-5)


def test_forces_and_torques_add_up_and_last_one_tick():
    sim = floating()
    crate = sim.entity("crate")
    crate.apply_force((0, 0, 6))
    crate.apply_force((0, 0, 6), at=(2, 5, 0), where=FIRST)
    crate.apply_torque((0, 1, 0))
    sim.step(10)
    assert_allclose(mechanics(sim)[1][:, 2, 2], np.array([12, 6]) * DT, rtol=1e-5)
    assert_allclose(crate.angular_velocity[:, 1], np.array([1 - 6, 1]) * DT, rtol=1e-4)


def test_an_impulse_acts_at_once_through_the_joints():
    sim = floating()
    impulse, point = np.array([1, 2, 3]), np.array([1.5, 0, 0.1])
    sim.entity("arm").apply_impulse(impulse, at=point, where=FIRST)
    _, linear, angular = mechanics(sim)
    assert_allclose(linear.sum(1), [impulse, (0, 0, 0)] + linear[:, 3], atol=1e-5)
    assert_allclose(angular[0, :2].sum(0), np.cross(point, impulse), atol=1e-5)

    sim = doors()
    sim.entity("door").apply_impulse((5, 10, 5), at=(1, 0, 1))
    assert_allclose(sim.joint("hinge").velocity, 10 / DOOR_INERTIA, rtol=1e-4)


def test_set_mass_scales_the_inertia():
    sim = floating()
    sim.entity("crate").set_mass(12, where=FIRST)
    sim.entity("crate").apply_torque((0, 0, 60))
    sim.step()
    assert_allclose(sim.entity("crate").angular_velocity[:, 2], (0.5, 1), rtol=1e-5)
    assert sim.entity("crate").mass.tolist() == [12, 6]


def test_a_body_waits_until_it_is_spawned():
    sim = floating()
    spare = sim.entity("spare")
    sim.set_gravity((0, 0, -G))
    sim.step(30)
    assert spare.position.tolist() == [[0, 9, 0]] * 2
    spare.spawn(where=FIRST)
    assert sim.entity("base").distance_to(spare)[1] == math.inf
    sim.step(60)
    assert_allclose(spare.position, [(1, 9, -G / 2), (0, 9, 0)], atol=1e-4)


def test_a_kinematic_body_follows_its_velocity_and_no_force():
    sim = doors()
    player = sim.entity("player")
    player.set_velocity((-1, 0, 0))
    player.set_angular_velocity((0, 0, math.pi / 2))
    player.apply_force((1e6, 0, 0))
    sim.step(60)
    assert_allclose(player.position[0], (4, 0, 0.95), atol=1e-4)
    assert_allclose(player.orientation[0], QUARTER_TURN, atol=1e-5)
