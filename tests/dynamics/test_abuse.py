"""Extreme scenes, long runs, too many worlds and interrupts."""

import _thread
import threading
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax import _simulation
from tests.support import all_finite, door_scene, doors, same_bits

WORLDS = 16


def extreme(structure, seed):
    """Bodies that overlap, with joints outside their limits and some redundant.

    Scenes of one `structure` differ only in their numbers, and so share a compiled step.
    """
    shape, random = np.random.default_rng(structure), np.random.default_rng(seed)
    scene, names = aj.Scene(), [f"body{k}" for k in range(5)]
    scene.add_ground()
    scale = 10 ** random.uniform(-2, 2)
    for name in names:
        size = np.clip(scale * 10 ** random.uniform(-0.5, 0.5, 3), 0.01, 100)
        solids = aj.Capsule(size[0] / 2, size[1]), aj.Box(size), aj.Cylinder(size[0] / 2, size[1])
        pose = {"position": scale * random.uniform(-1, 1, 3), "orientation": random.normal(size=4)}
        scene.add_body(name, solids[shape.integers(structure + 1)], **pose)
    joints = []
    for body, other in ((1, 0), (2, 1), (3, 2), (3, 0)):
        low = random.uniform(-1, 1)
        joints.append(
            {
                "kind": str(shape.choice(["revolute", "revolute", "prismatic"])),
                "body": names[body],
                "connected_to": names[other],
                "anchor": scale * random.uniform(-1, 1, 3),
                "axis": random.normal(size=3),
                "limits": (low, low + random.choice([0, 1, 1])),
            }
        )
    for k, joint in enumerate([*joints, joints[0]]):
        scene.add_joint(f"joint{k}", **joint)

    sim = aj.Simulation(scene, worlds=WORLDS)
    masses = 10 ** random.uniform(-3, 3, (WORLDS, 5)) * scale**2
    sim.entities(names).set_mass(masses)
    stiffness, damping = 10 ** random.uniform(0, 9, (2, WORLDS, 5))
    weight = 9.81 * masses.sum(axis=1, keepdims=True) * scale
    sim.joints().set_motor(
        random.uniform(-1, 1, (WORLDS, 5)),
        mode="position",
        stiffness=stiffness,
        damping=damping,
        max_force=weight * 10 ** random.uniform(-3, 1, (WORLDS, 5)),
    )
    return sim


@pytest.mark.slow
@pytest.mark.parametrize("structure", range(3))
def test_extreme_scenes_stay_finite_and_a_nan_world_changes_no_bit_of_the_others(structure):
    """A few of these worlds, of bodies of a few centimetres, whirl or are frozen."""
    moving = 0
    for seed in range(3):
        sim = extreme(structure, seed)
        sim.step(5)
        spin = sim.state.bodies.angular_velocity.at[3].set(jnp.nan)
        other = sim.with_state(
            replace(sim.state, bodies=replace(sim.state.bodies, angular_velocity=spin))
        )
        for each in (sim, other):
            each.step(20)
        assert all_finite(sim.state) and all_finite(other.state) and other.diverged[3]
        assert same_bits(sim.state, other.state, np.arange(WORLDS) != 3)
        spin = np.linalg.norm(sim.state.bodies.angular_velocity, axis=-1).max(axis=1)
        moving += int((~sim.diverged & (spin < 300)).sum())
    assert moving > 0.9 * 3 * WORLDS


@pytest.mark.slow
def test_a_wheel_keeps_its_speed_and_its_angle_for_an_hour():
    sim, speeds = doors(hinge_x=0.5), np.array([50, -50, 49.9, 0.3])
    sim.joint("hinge").set_velocity(speeds)
    sim.step(3600 * 60)
    assert_allclose(sim.joint("hinge").velocity, speeds, rtol=1e-6)
    assert_allclose(sim.joint("hinge").position[:3], 3600 * speeds[:3], rtol=1e-6)


def test_more_worlds_than_memory_holds_are_refused_with_the_estimate(monkeypatch):
    assert 2**28 < _simulation.memory_bytes(None) < 2**50
    monkeypatch.setattr(_simulation, "memory_bytes", lambda _: 2.0**30)
    monkeypatch.setattr(_simulation, "placed", None)
    words = r"16,000,000 worlds .* about \d+\.\d GiB, and there are 1.0; use at most [\d,]+ worlds"
    with pytest.raises(MemoryError, match=words):
        aj.Simulation(door_scene(), worlds=16_000_000)


def test_an_interrupt_ends_a_long_step_and_leaves_a_usable_simulation():
    sim = doors()
    sim.joint("hinge").set_velocity(1.0)
    sim.step(0)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        sim.step(2_000_000_000)
    (ticks,) = set(sim.ticks.tolist())
    sim.step(3)
    assert 0 < ticks < 10_000_000 and (sim.ticks == ticks + 3).all()
    assert_allclose(sim.joint("hinge").position, sim.time, rtol=1e-3)
