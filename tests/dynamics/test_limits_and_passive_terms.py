import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DOOR_INERTIA, DT, GhostScene, doors, history, mechanics, trace


def motion(sim, ticks):
    return trace(sim, ticks, lambda s: (s.joint("hinge").position, s.joint("hinge").velocity))


@pytest.mark.parametrize("low, high", [(0, 1.5 * math.pi), (-10, 10), (-1e30, 1)])
def test_limits_beat_a_motor_driven_hard(low, high):
    sim = doors(limits=(low, high))
    caps = np.array([1e3, 1e5, 1e9, 1e30])
    sim.joint("hinge").set_motor(100.0, mode="position", max_force=caps, stiffness=1e4)
    angle, speed = motion(sim, 120)
    assert angle.max() < high + 1e-4
    assert_allclose(angle[-1], high, atol=1e-4)
    assert_allclose(speed[-1], 0, atol=1e-3)
    assert_allclose(sim.joint("hinge").motor_force[:2], caps[:2], rtol=1e-5)


def test_a_joint_leaves_its_limit_freely():
    sim = doors(limits=(0, 2))
    sim.joint("hinge").set_force(np.array([-10, 0, 10, 20]))
    sim.step(60)
    assert_allclose(sim.joint("hinge").velocity, np.array([0, 0, 10, 20]) / DOOR_INERTIA, atol=1e-4)


def test_equal_limits_lock_the_axis_and_none_frees_it():
    sim = doors(limits=(0, 0))
    hinge = sim.joint("hinge")
    hinge.set_motor(np.array([-3, 3, -3, 3]), max_force=1e5)
    assert np.abs(motion(sim, 30)[0]).max() < 1e-6
    hinge.set_limits(None)
    sim.step(30)
    assert_allclose(hinge.velocity, (-3, 3, -3, 3), rtol=1e-4)


def test_limits_that_exclude_the_position_bring_it_back_without_a_launch():
    sim = doors()
    low = np.array([0.01, 0.5, 3, -2])
    sim.joint("hinge").set_limits((low, low + 1))
    angle, speed = motion(sim, 120)
    assert np.abs(speed).max() <= 2 + 1e-5
    assert_allclose(angle[-1], (0.01, 0.5, 3, -1), atol=0.01)
    assert np.abs(speed[-1]).max() < 0.005


def test_a_passive_spring_and_damper_follow_their_closed_form():
    sim = doors(stiffness=400, damping=20, armature=3)
    sim.joint("hinge").set_position(0.5)
    inertia, time = DOOR_INERTIA + 3, DT * np.arange(1, 181)
    decay = 20 / (2 * inertia)
    pitch = math.sqrt(400 / inertia - decay**2)
    wave = np.cos(pitch * time) + decay / pitch * np.sin(pitch * time)
    assert_allclose(motion(sim, 180)[0][:, 0], 0.5 * np.exp(-decay * time) * wave, atol=5e-4)


def test_friction_holds_a_weak_force_and_subtracts_from_a_strong_one():
    sim = doors(friction=10)
    sim.joint("hinge").set_force(np.array([9.9, -9.9, 30, -30]))
    sim.step(60)
    assert_allclose(
        sim.joint("hinge").velocity, np.array([0, 0, 20, -20]) / DOOR_INERTIA, rtol=1e-3
    )


def test_friction_stops_a_swing_where_its_work_says():
    sim = doors()
    friction = np.array([10, 20, 40, 80])
    sim.joint("hinge").set_passive(friction=friction)
    sim.joint("hinge").set_velocity(1.0)
    sim.step(120)
    assert_allclose(sim.joint("hinge").position, DOOR_INERTIA / (2 * friction), rtol=2e-3)
    assert not sim.joint("hinge").velocity.any()


def limited_chain():
    scene = GhostScene()
    for k in range(6):
        scene.add_body(f"link{k}", aj.Capsule(0.03, 0.3), mass=1, position=(0, 0, -0.15 - 0.3 * k))
        above = f"link{k - 1}" if k else None
        place = {"anchor": (0, 0, -0.3 * k), "axis": (k % 2, 1, 0.3), "limits": (-0.4, 0.4)}
        scene.add_joint(f"joint{k}", "revolute", body=f"link{k}", connected_to=above, **place)
    return aj.Simulation(scene, worlds=16)


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_caps_and_limits_hold_together_in_a_coupled_chain(seed):
    rng = np.random.default_rng(seed)
    sim = limited_chain()
    joints, shape = sim.joints(), (16, 6)
    caps = 10 ** rng.uniform(-1, 2.5, shape).astype(np.float32)
    sim.entities().set_mass(10 ** rng.uniform(-1, 1, shape))
    joints.set_passive(friction=rng.uniform(0, 2, shape) * rng.integers(2, size=shape))
    for _ in range(30):
        stiffness = 10 ** rng.uniform(1, 6, shape)
        joints.set_motor(
            rng.uniform(-1, 1, shape), mode="position", max_force=caps, stiffness=stiffness
        )
        sim.step(2)
        assert np.abs(joints.position).max() < 0.4 + 1e-3
        assert (np.abs(joints.motor_force) <= caps).all()
    assert not sim.diverged.any()


def test_limits_add_no_energy():
    sim = limited_chain()
    sim.joints().set_velocity(np.random.default_rng(0).uniform(-4, 4, (16, 6)))
    start, later = mechanics(sim)[0].sum(-1), history(sim, 180)[0].sum(-1)
    assert (later.max(axis=0) < start + 0.01).all()
