"""Kinematic joints, and joints under contact. Each test keeps a few bodies of one scene."""

import math

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DT, G, all_finite, rotations, trace

WORLDS = 4
MU, CAP, TORQUE_CAP = 0.5, 400.0, 20.0
START = np.array([0, 0, 0.55])


def works(*kept):
    scene = aj.Scene()
    scene.add_ground()
    panel = {"shapes": aj.Box((0.1, 2, 1)), "mass": 1, "position": START}
    for name in ("gate", "swivel", "weak"):
        scene.add_body(name, **panel)
    scene.add_kinematic_joint("gate", body="gate", control_orientation=True)
    scene.add_kinematic_joint("swivel", body="swivel")
    scene.add_kinematic_joint(
        "weak", body="weak", control_orientation=True, max_force=CAP, max_torque=TORQUE_CAP
    )
    scene.add_body("crate", aj.Box((1, 1, 0.6)), mass=500, position=(0.56, 0, 0.3))
    scene.add_body("wall", aj.Box((0.2, 4, 4)), position=(2, 0, 2), motion="anchored")
    scene.add_body("bob", aj.Box((0.1,) * 3), mass=3, position=START - (0, 0, 1), collide=False)
    scene.add_joint(
        "rod", "revolute", body="bob", connected_to="gate", anchor=START, axis=(0, 1, 0)
    )
    scene.add_body("door", aj.Box((1, 0.1, 2)), mass=50, position=(0.9, -3, 1))
    scene.add_joint("hinge", "revolute", body="door", anchor=(0.4, -3, 0.5))
    scene.add_joint("second hinge", "revolute", body="door", anchor=(0.4, -3, 1.5))
    scene.add_body(
        "block", aj.Box((0.2,) * 3, friction=0), position=(1.3, -2.8, 1), motion="anchored"
    )
    sim = aj.Simulation(scene, worlds=WORLDS)
    sim.entities(set(sim.entities().names) - set(kept)).despawn()
    return sim


def follow(sim, name, ticks, path, read):
    """`path(time)` is the way from the start."""

    def control(s, tick):
        s.kinematic_joint(name).set_position(START + jnp.stack(path((tick + 1) * DT), axis=-1))

    return sim.rollout(ticks, control=control, record=read)


def circle(time):
    return jnp.cos(2 * jnp.pi * time) - 1, jnp.sin(2 * jnp.pi * time), 0 * time


def along(speed):
    return lambda time: (speed * time, 0 * time, 0 * time)


@pytest.mark.parametrize("name", ["gate", "swivel"])
def test_it_follows_a_circle_to_a_tenth_of_a_millimetre_at_any_mass(name):
    sim, mass = works(name), np.array([1, 10, 500, 1e4])
    sim.entity(name).set_mass(mass)

    def read(s):
        return s.entity(name).position, s.entity(name).velocity, s.kinematic_joint(name).force

    position, velocity, force = follow(sim, name, 120, circle, read)
    targets = np.stack(circle(np.arange(121) * DT), axis=-1)[:, None]
    assert np.abs(position - START - targets[1:]).max() < 1e-4
    assert np.abs(velocity - np.diff(targets, axis=0) / DT).max() < 1e-3
    inwards = np.linalg.norm(force[1:, :, :2], axis=-1)
    assert_allclose(inwards / mass, (2 * np.pi) ** 2, rtol=0.01)
    assert_allclose(force[..., 2] / mass, G, rtol=0.01)


def test_adding_it_moves_nothing_and_rotation_stays_free():
    sim = works("swivel")
    body = sim.entity("swivel")
    body.apply_torque((0, 0, 20))
    sim.step(60)
    assert np.abs(body.position - START).max() < 1e-6
    assert_allclose(body.angular_velocity[:, 2], 20 * DT / ((0.1**2 + 2**2) / 12), rtol=1e-3)


def test_it_dictates_orientation_and_reports_the_torque():
    sim = works("gate")
    target = np.random.default_rng(0).normal(size=(WORLDS, 4))
    target /= np.linalg.norm(target, axis=1, keepdims=True)
    drive, gate = sim.kinematic_joint("gate"), sim.entity("gate")
    drive.set_orientation(target)
    sim.step()
    assert_allclose(rotations(gate.orientation), rotations(target), atol=1e-4)
    sim.step(3)
    gate.apply_torque((1, 2, 3))
    sim.step()
    assert_allclose(drive.torque, np.tile((-1, -2, -3), (WORLDS, 1)), atol=0.02)


def test_a_light_gate_pushes_any_crate_and_reports_its_friction():
    sim, mass = works("ground", "gate", "crate"), np.array([5, 500, 1e4, 1e6])
    sim.entity("crate").set_mass(mass)

    def read(s):
        gap = s.entity("crate").position[:, 0] - s.entity("gate").position[:, 0] - 0.55
        return gap, s.kinematic_joint("gate").force[:, 0], s.entity("gate").touching("crate")

    gap, force, touching = follow(sim, "gate", 121, along(1.0), read)
    assert (sim.entity("crate").position[:, 0] > 2.56).all() and gap.min() > -1e-3
    assert_allclose(force[30:] / (MU * mass * G), 1, rtol=0.01)
    assert touching[20:].all()


def test_it_carries_what_rests_on_it():
    sim = works("gate", "crate")
    sim.kinematic_joint("gate").set_orientation((math.sqrt(0.5), 0, math.sqrt(0.5), 0))
    sim.entity("crate").set_position((5, 0, 0))
    sim.step(2)
    sim.entity("crate").set_position(START + (0, 0, 0.35))
    sim.entity("crate").set_velocity((0, 0, 0))
    follow(sim, "gate", 60, lambda time: (time**2, 0 * time, time**2 / 4), None)
    assert np.abs(sim.entity("crate").position - START - np.array((1, 0, 0.6))).max() < 0.02
    assert_allclose(sim.kinematic_joint("gate").force[:, 0], 501 * 2, rtol=0.02)


def test_it_passes_through_walls_and_what_it_crushes_stays_finite():
    sim = works("ground", "gate", "crate", "wall")
    sim.entity("crate").set_mass(np.array([0.1, 10, 500, 1e5]))
    speeds = follow(sim, "gate", 180, along(1.0), lambda s: s.entity("crate").velocity)
    assert_allclose(sim.entity("gate").position[:, 0], 3, atol=1e-4)
    assert all_finite(sim.state) and not sim.diverged.any() and np.abs(speeds).max() < 30


def test_what_hangs_on_it_swings_as_a_pendulum_on_a_moving_pivot():
    sim = works("gate", "bob")
    angle = follow(sim, "gate", 120, along(0.1), lambda s: s.joint("rod").position)
    inertia = 1 + 0.02 / 12
    rate = math.sqrt(G / inertia)
    swing = 0.1 / inertia / rate * np.sin(rate * np.arange(1, 121) * DT)
    assert np.abs(angle - swing[:, None]).max() < 2e-4


def test_with_a_cap_it_lags_and_arrives_without_overshoot():
    sim, mass = works("weak"), np.array([0.1, 1, 10, 25])
    sim.entity("weak").set_mass(mass)
    drive = sim.kinematic_joint("weak")
    drive.set_position(START + (2, 0, 0))
    drive.set_orientation((math.cos(0.5), 0, 0, math.sin(0.5)))

    def read(s):
        return (
            s.entity("weak").position,
            s.kinematic_joint("weak").force,
            s.kinematic_joint("weak").torque,
        )

    position, force, torque = trace(sim, 240, read)
    assert np.linalg.norm(force, axis=-1).max() < CAP * 1.0001
    assert np.linalg.norm(torque, axis=-1).max() < TORQUE_CAP * 1.0001
    assert_allclose(position[0, 2:, 0], CAP / mass[2:] * DT**2 / 2, rtol=0.02)
    assert position[..., 0].max() < 2.02 and np.abs(position[-1] - START - (2, 0, 0)).max() < 1e-4
    assert_allclose(sim.entity("weak").orientation, drive.orientation, atol=1e-4)


def test_with_a_cap_a_wall_stops_it_and_too_heavy_a_crate_does_too():
    sim = works("ground", "weak", "wall", "crate")
    sim.entity("crate").despawn(where=np.arange(WORLDS) == 0)
    sim.entity("crate").set_mass(np.array([1, 20, 100, 500]))
    follow(sim, "weak", 240, along(1.0), None)
    assert_allclose(sim.entity("weak").position[:, 0], (1.85, 0.85, 0.01, 0.01), atol=0.01)
    assert_allclose(np.linalg.norm(sim.kinematic_joint("weak").force, axis=1), CAP, rtol=0.01)


def test_a_body_that_is_let_go_flies_on_and_lands():
    sim = works("ground", "swivel")
    follow(sim, "swivel", 10, along(1.0), None)
    sim.kinematic_joint("swivel").detach()
    sim.step(3)
    assert_allclose(
        sim.entity("swivel").velocity, np.tile((1, 0, -3 * G * DT), (WORLDS, 1)), atol=1e-3
    )
    sim.step(180)
    assert sim.entity("swivel").touching("ground").all()


@pytest.mark.parametrize("second_hinge", [False, True])
@pytest.mark.parametrize("mode, damping", [("position", 20), ("velocity", 50), ("velocity", 1e9)])
def test_a_capped_door_stalls_against_a_block_at_its_cap(mode, damping, second_hinge):
    sim, cap = works("ground", "door", "block"), np.array([5, 50, 200, 500.0])
    if not second_hinge:
        sim.joint("second hinge").detach()
    hinge = sim.joint("hinge")
    hinge.set_motor(1.5, mode=mode, max_force=cap, damping=damping)
    sim.step(120)
    assert_allclose(hinge.motor_force, cap, rtol=1e-4)
    assert np.abs(hinge.velocity).max() < 1e-3
    # The block's nearest corner to the door is 1 m along it and 0.1 m aside.
    angle = math.atan(0.1) - math.asin(0.05 / math.hypot(1, 0.1))
    assert_allclose(hinge.position, angle, atol=1e-3)
    force = sim.entity("door").contact_force
    assert_allclose(np.linalg.norm(force, axis=1), cap / math.sqrt(1.01 - 0.05**2), rtol=0.01)
    reaction = hinge.reaction_force + sim.joint("second hinge").reaction_force
    assert np.abs(reaction + force - np.array((0, 0, 50 * G))).max() < 1


def test_a_door_shoves_a_crate_only_if_its_cap_beats_the_friction():
    sim = works("ground", "door", "crate")
    sim.joint("second hinge").detach()
    crate = sim.entity("crate")
    crate.set_position((1.4, -2.44, 0.3))
    crate.set_mass(40)
    sim.joint("hinge").set_motor(0.5, max_force=np.array([10, 40, 400, 1e30]), damping=1e5)
    sim.step(60)
    assert (sim.joint("hinge").position[:2] < 0.02).all()
    assert_allclose(sim.joint("hinge").velocity[2:], 0.5, rtol=0.01)
    assert (crate.position[2:, 1] > -2.3).all()
