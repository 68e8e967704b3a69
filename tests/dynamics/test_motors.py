import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DOOR_INERTIA, DT, G, GhostScene, all_finite, doors, trace

QUARTER = math.pi / 2


def critically_damped(target, ticks):
    time = DT * np.arange(1, ticks + 1)[:, None]
    return target * (1 - (1 + 10 * time) * np.exp(-10 * time))


def assert_default_response(sim, name="hinge"):
    sim.joint(name).set_motor(QUARTER, mode="position", max_force=1e30)
    angles = trace(sim, 120, lambda s: s.joint(name).position)
    assert np.abs(angles[[5, 17, 29, 59]].T - (0.4151, 1.2580, 1.5073, 1.5700)).max() < 0.02
    assert np.abs(angles - critically_damped(QUARTER, 120)).max() < 0.02
    assert angles.max() < QUARTER * 1.005


@pytest.mark.parametrize("hinge_x", [0.5, 0.0, -1.0], ids=["centre", "edge", "outside"])
def test_a_position_motor_has_one_response_for_any_mass_and_hinge(hinge_x):
    sim = doors(hinge_x=hinge_x)
    masses = np.array([0.1, 5, 200, 5000])
    sim.entity("door").set_mass(masses)
    sim.entity("knob").set_mass(masses * 1e-6)
    assert_default_response(sim)


def test_a_heavy_welded_body_leaves_the_response_as_it_is():
    sim = doors()
    sim.entity("knob").set_mass(np.array([1, 50, 5000, 50_000]))
    assert_default_response(sim)


def test_armature_leaves_the_response_as_it_is():
    assert_default_response(doors(armature=100))


def test_the_gains_count_the_recoil_of_a_free_base():
    scene = GhostScene(gravity=(0, 0, 0))
    scene.add_body("base", aj.Box(size=(1, 1, 0.2)), mass=1)
    scene.add_body("arm", aj.Box(size=(1, 1, 0.2)), mass=10, position=(0, 0, 0.3))
    scene.add_joint("hinge", "revolute", body="arm", connected_to="base")
    sim = aj.Simulation(scene, worlds=4)
    sim.entity("base").set_mass(np.array([0.01, 1, 10, 1e4]))
    assert_default_response(sim)


def test_targets_past_half_a_turn_settle_there():
    sim = doors()
    targets = np.array([math.radians(135), math.radians(179), 10, -25])
    sim.joint("hinge").set_motor(targets, mode="position", max_force=1e6)
    sim.step(180)
    assert_allclose(sim.joint("hinge").position, targets, atol=1e-4)
    assert_allclose(sim.entity("door").position[:, 0], 0.5 * np.cos(targets), atol=1e-4)


def test_a_velocity_motor_follows_its_closed_form():
    sim = doors()
    sim.joint("hinge").set_motor(2.0, max_force=1e6)
    speeds = trace(sim, 6, lambda s: s.joint("hinge").velocity)
    assert np.abs(speeds[[0, 2, 5]].T - (1.131, 1.836, 1.987)).max() < 0.01


@given(st.floats(1, 400), st.floats(0, 40))
def test_any_soft_gains_follow_the_second_order_equation(stiffness, damping):
    sim = doors()
    hinge = sim.joint("hinge")
    hinge.set_motor(1.0, mode="position", max_force=1e30, stiffness=stiffness, damping=damping)
    sim.step(30)
    # Half a second of q'' = k (1 - q) - d q', as the exponential of its matrix.
    flow = np.linalg.matrix_power(
        np.eye(2) + np.array([[0, 1], [-stiffness, -damping]]) / 2**31, 2**30
    )
    assert_allclose(hinge.position, 1 - flow[0, 0], atol=0.008)


def test_a_saturated_motor_accelerates_at_its_cap():
    sim = doors()
    caps = np.array([0, 1, 20, 200], np.float32)
    sim.joint("hinge").set_motor(1000.0, mode="position", max_force=caps)
    speed, force = trace(
        sim, 60, lambda s: (s.joint("hinge").velocity, s.joint("hinge").motor_force)
    )
    assert_allclose(speed[-1], caps / DOOR_INERTIA, rtol=1e-3)
    assert_allclose(force, np.broadcast_to(caps, force.shape), rtol=1e-6)


@given(st.floats(-5, 5), st.floats(0.5, 500), st.floats(0, 30), st.floats(0, 30))
def test_no_gains_get_past_the_cap(target, cap, log_stiffness, log_damping):
    sim = doors()
    hinge = sim.joint("hinge")
    gains = {"stiffness": 10**log_stiffness, "damping": 10**log_damping}
    hinge.set_motor(target, mode="position", max_force=cap, **gains)
    for _ in range(20):
        before = hinge.velocity
        sim.step()
        assert (np.abs(hinge.motor_force) <= np.float32(cap)).all()
        assert np.abs(hinge.velocity - before).max() * DOOR_INERTIA / DT <= cap * 1.001


@pytest.mark.parametrize("damping", [0, 20, 1e4])
def test_gains_of_any_size_are_stable(damping):
    sim = doors()
    hinge = sim.joint("hinge")
    stiffness = np.array([1e6, 1e9, 1e20, 1e30])
    hinge.set_motor(1.0, mode="position", max_force=1e30, stiffness=stiffness, damping=damping)
    sim.step(60)
    assert all_finite(sim.state) and not sim.diverged.any()
    assert_allclose(hinge.position, 1, atol=1e-5)
    assert_allclose(hinge.velocity, 0, atol=1e-3)


def test_a_stiff_velocity_motor_does_not_ring():
    sim = doors()
    sim.joint("hinge").set_motor(2.0, max_force=1e30, damping=np.array([1e3, 1e6, 1e12, 1e30]))
    assert_allclose(trace(sim, 5, lambda s: s.joint("hinge").velocity), 2, atol=1e-4)


def test_max_speed_bounds_the_approach():
    sim = doors()
    speeds = np.array([0.25, 0.5, 1, 2])
    sim.joint("hinge").set_motor(2.0, mode="position", max_force=1e4, max_speed=speeds)
    angle, speed = trace(sim, 600, lambda s: (s.joint("hinge").position, s.joint("hinge").velocity))
    assert_allclose(speed.max(axis=0), speeds, rtol=1e-5)
    assert_allclose(angle[29], speeds * 0.5, rtol=0.02)
    assert_allclose(angle[-1], 2, atol=1e-3)


def test_force_scaled_gains_are_in_newton_metres():
    sim = doors()
    gains = {"stiffness": 100 * DOOR_INERTIA, "damping": 20 * DOOR_INERTIA, "scaling": "force"}
    sim.joint("hinge").set_motor(1.0, mode="position", max_force=1e6, **gains)
    angles = trace(sim, 60, lambda s: s.joint("hinge").position)
    assert np.abs(angles - critically_damped(1.0, 60)).max() < 0.002


def test_a_lift_sags_by_gravity_over_its_stiffness_and_reports_the_weight():
    scene = GhostScene()
    scene.add_body("car", aj.Box(size=(1, 1, 1)), mass=300)
    scene.add_joint("lift", "prismatic", body="car", axis=(0, 0, 2))
    sim = aj.Simulation(scene, worlds=3)
    lift = sim.joint("lift")
    stiffness, caps = np.array([100, 1e9, 100]), np.array([1e5, 1e5, 1000])
    lift.set_motor(1.0, mode="position", max_force=caps, stiffness=stiffness)
    sim.step(180)
    assert_allclose(lift.position[:2], 1 - G / stiffness[:2], atol=1e-4)
    assert_allclose(lift.motor_force, (300 * G, 300 * G, 1000), rtol=1e-3)
    assert_allclose(lift.velocity[2], 3 * (1000 / 300 - G), rtol=1e-3)
    assert_allclose(sim.entity("car").position[:, 2], lift.position, atol=1e-5)


def test_a_stopped_motor_frees_the_axis():
    sim = doors()
    hinge = sim.joint("hinge")
    hinge.set_motor(2.0, max_force=1e4)
    sim.step(60)
    hinge.stop_motor()
    sim.step(60)
    assert_allclose(hinge.velocity, 2, rtol=1e-5)
    assert not hinge.motor_force.any()


def test_a_fast_wheel_counts_its_turns():
    sim = doors(hinge_x=0.5)
    sim.joint("hinge").set_velocity(50.0)
    sim.step(36_000)
    assert_allclose(sim.joint("hinge").velocity, 50, rtol=1e-6)
    assert_allclose(sim.joint("hinge").position, 50 * 600, rtol=1e-6)
