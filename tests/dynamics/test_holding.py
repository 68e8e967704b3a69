"""Motors that hold: each follows its own equation, whatever the load within its cap."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.dynamics.test_loops import four_bar, gap_at_d
from tests.dynamics.test_motors import critically_damped
from tests.support import DOOR_INERTIA, G, GhostScene, doors, trace

ARM = ["shoulder", "elbow", "wrist"]


def arm(worlds=4):
    """Three level links of 1 kg and 0.3 m, with a payload welded to the last."""
    scene, above = GhostScene(), None
    for k, name in enumerate(ARM):
        scene.add_body(name, aj.Box((0.3, 0.03, 0.03)), mass=1, position=(0.3 * k + 0.15, 0, 0))
        hinge = {"anchor": (0.3 * k, 0, 0), "axis": (0, 1, 0)}
        scene.add_joint(name, "revolute", body=name, connected_to=above, **hinge)
        above = name
    scene.add_body("payload", aj.Sphere(0.05), mass=1, position=(0.9, 0, 0))
    scene.add_joint("grip", "fixed", body="payload", connected_to=above)
    return aj.Simulation(scene, worlds=worlds)


def test_every_joint_of_a_loaded_arm_follows_its_own_equation():
    sim, targets = arm(), np.array([0.5, -1, 0.8])
    sim.entity("payload").set_mass(np.array([1e-3, 1, 100, 1e4]))
    sim.joints(ARM).set_passive(damping=2, friction=0.5, stiffness=3)
    caps = np.array([[1e3], [1e30], [1e5], [1e7]]) * np.ones(3)
    sim.joints(ARM).set_motor(targets, mode="position", max_force=caps)
    angles = trace(sim, 120, lambda s: s.joints(ARM).position)
    assert np.abs(angles - critically_damped(targets, 120)[:, None]).max() < 0.002
    assert np.abs(angles[-1] - targets).max() < 2e-5


def test_a_held_arm_reports_its_weight_and_gives_way_only_past_its_cap():
    sim, needed = arm(), G * np.array([0.15 + 0.45 + 0.75 + 0.9, 0.15 + 0.45 + 0.6, 0.15 + 0.3])
    sim.joints(ARM).set_motor(0, mode="position", max_force=np.outer((1e6, 2, 1.01, 0.9), needed))
    sim.step(20)
    assert np.abs(sim.joints(ARM).position[:3]).max() < 2e-5
    assert_allclose(sim.joints(ARM).motor_force[:3], -np.tile(needed, (3, 1)), rtol=1e-3)
    assert sim.joints(ARM).position[3].max() > 0.02


def test_a_load_that_comes_at_once_changes_no_speed():
    sim, speeds = doors(), np.array([1e-3, 0.1, -1, 5])
    hinge = sim.joint("hinge")
    hinge.set_motor(speeds, max_force=1e4)
    sim.step(30)
    hinge.set_force(-9900.0)
    assert np.abs(trace(sim, 30, lambda s: s.joint("hinge").velocity) / speeds - 1).max() < 0.02
    assert_allclose(hinge.motor_force, 9900, rtol=1e-3)


def test_the_top_speed_and_gains_in_force_units_hold_under_load():
    sim, speeds = doors(), np.array([0.5, 1, 1e30, 1e30])
    gains = {"stiffness": 100 * DOOR_INERTIA, "damping": 20 * DOOR_INERTIA, "scaling": "force"}
    sim.joint("hinge").set_force(np.array([3e3, -3e3, 3e3, -3e3]))
    sim.joint("hinge").set_motor(
        1.0, mode="position", max_force=1e4, max_speed=speeds, hold=True, **gains
    )
    angle, speed = trace(sim, 60, lambda s: (s.joint("hinge").position, s.joint("hinge").velocity))
    assert_allclose(speed[5:30, :2], np.tile(speeds[:2], (25, 1)), rtol=1e-4)
    assert np.abs(angle[:, 2:] - critically_damped(1.0, 60)).max() < 0.002


def test_a_stall_winds_nothing_up():
    sim, caps = doors(), np.array([2e3, 1e4, 1e6, 1e30])
    hinge = sim.joint("hinge")
    hinge.set_limits((-1, 0))
    hinge.set_motor(1.0, mode="position", max_force=caps)
    sim.step(300)
    assert_allclose(hinge.motor_force[:3], caps[:3], rtol=1e-5)
    assert np.abs(hinge.position).max() < 1e-5
    hinge.set_limits(None)
    angles = trace(sim, 60, lambda s: s.joint("hinge").position)
    assert np.abs(angles - critically_damped(1.0, 60)).max() < 0.002


def test_a_motor_holds_until_it_is_given_gains_and_a_choice_is_kept():
    hinge = doors().joint("hinge")
    for options, holds in (
        ({"max_force": 10}, True),
        ({"max_speed": 3}, True),
        ({"damping": 5}, False),
        ({}, False),
        ({"mode": "position"}, True),  # A new mode brings its default gains.
        ({"stiffness": 5}, False),
        ({"hold": True}, True),
        ({"stiffness": 7}, True),
        ({"hold": np.array([True, False, True, False])}, [True, False, True, False]),
        ({"mode": "velocity"}, [True, False, True, False]),
    ):
        hinge.set_motor(0.0, **options)
        assert (np.asarray(hinge.motor.hold) == holds).all(), options
    hinge.stop_motor()
    assert not hinge.motor.hold.any()
    hinge.set_motor(0.0, max_force=10)
    assert hinge.motor.hold.all()
    with pytest.raises(TypeError, match="hold has dtype"):
        hinge.set_motor(0.0, hold="yes")


def test_a_motor_without_hold_sags_by_its_load_over_its_gain():
    sim = doors()
    sim.joint("hinge").set_force(DOOR_INERTIA * 10)
    sim.joint("hinge").set_motor(0, mode="position", max_force=1e4, hold=np.arange(4) < 2)
    sim.step(120)
    assert_allclose(sim.joint("hinge").position, (0, 0, 0.1, 0.1), atol=1e-4)


def test_a_light_crank_drives_any_load_through_a_loop():
    sim = four_bar()
    sim.entity("crank").set_mass(np.array([1, 0.01, 1, 1]))
    sim.entity("rocker").set_mass(np.array([1, 100, 1e3, 1]))
    sim.joints(["b", "c", "d"]).set_passive(friction=np.outer((0, 0, 0, 50), np.ones(3)))
    sim.joint("a").set_motor(2.0, mode="position", max_force=1e6)
    angles = trace(sim, 90, lambda s: s.joint("a").position)
    assert np.abs(angles - critically_damped(2.0, 90)).max() < 0.002 * 2
    assert gap_at_d(sim, 2).max() < 1e-4


def test_a_crank_stalls_at_its_cap_when_the_rocker_meets_its_limit():
    sim, caps = four_bar(), np.array([10, 100, 1e4, 1e30])
    sim.joint("d").set_limits((-0.1, 0.1))
    sim.joint("a").set_motor(1.0, max_force=caps)
    assert gap_at_d(sim, 120).max() < 1e-3
    assert_allclose(np.abs(sim.joint("d").position), 0.1, atol=1e-4)
    assert_allclose(sim.joint("a").motor_force[:3], caps[:3], rtol=1e-3)
    assert np.abs(sim.joint("a").velocity).max() < 1e-2


def parallelogram():
    """Two level cranks of 0.3 m, one above the other, carry a platform."""
    scene = GhostScene()
    scene.add_body("platform", aj.Box((0.1, 0.1, 0.6)), mass=1, position=(0.3, 0, 0.25))
    for name, z in (("low", 0), ("high", 0.5)):
        scene.add_body(name, aj.Box((0.3, 0.03, 0.03)), mass=1, position=(0.15, 0, z))
        scene.add_joint(name, "revolute", body=name, anchor=(0, 0, z), axis=(0, 1, 0))
        pin = {"anchor": (0.3, 0, z), "axis": (0, 1, 0)}
        scene.add_joint(f"{name} pin", "revolute", body="platform", connected_to=name, **pin)
    return aj.Simulation(scene, worlds=4)


def test_two_motors_in_one_loop_share_its_load():
    sim, masses = parallelogram(), np.array([1, 10, 1000, 1000])
    cranks, weight = sim.joints(["low", "high"]), (masses + 1) * G * 0.3
    sim.entity("platform").set_mass(masses)
    cranks.set_motor(0.2, mode="position", max_force=np.outer(weight * (3, 30, 3, 30), (1, 1)))
    angles = trace(sim, 180, lambda s: s.joints(["low", "high"]).position)
    assert np.abs(angles - critically_damped(0.2, 180)[..., None]).max() < 0.002
    assert_allclose(cranks.motor_force, np.outer(weight, (-0.5, -0.5)) * np.cos(0.2), rtol=0.02)


def test_of_two_motors_that_fight_in_a_loop_the_stronger_wins():
    sim, caps = parallelogram(), np.array([(100, 20), (20, 100), (1e4, 10), (1e30, 1e30)])
    cranks = sim.joints(["low", "high"])
    cranks.set_motor(np.array([0.3, -0.3]), mode="position", max_force=caps)
    angles = trace(sim, 180, lambda s: s.joints(["low", "high"]).position)
    assert np.abs(angles[..., 0] - angles[..., 1]).max() < 2e-3 and not sim.diverged.any()
    assert_allclose(angles[-1, :3, 0], (0.3, -0.3, 0.3), atol=0.002)
    assert_allclose(cranks.motor_force[np.arange(3), [1, 0, 1]], (-20, 20, -10), rtol=1e-3)


@pytest.mark.slow
def test_a_held_joint_has_the_gradient_of_its_equation():
    sim = arm(worlds=1)

    def angle(target, mass):
        s = sim.with_state(sim.state)
        s.entity("payload").set_mass(mass)
        s.joints(ARM).set_motor(target, mode="position", max_force=1e4)
        s.step(12)
        return s.joint("elbow").position[0]

    by_target, by_mass = jax.grad(angle, (0, 1))(0.5, 3.0)
    assert_allclose(by_target, critically_damped(1.0, 12)[-1, 0], rtol=0.005)
    assert abs(by_mass) < 1e-4
