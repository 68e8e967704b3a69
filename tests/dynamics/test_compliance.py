"""Compliant joints against the closed forms of their law, in one compiled scene."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DT, G, GhostScene, history, mechanics, rotations, same_bits, trace

TIME, RATIO, MASSES = 0.1, 0.5, np.array([1e-3, 1, 30, 1e4])
ROD = aj.Box((0.6, 0.02, 0.05))


def rigs():
    scene, soft = GhostScene(), aj.Compliance(time=TIME, damping_ratio=RATIO)
    scene.add_body("target", motion="kinematic")
    scene.add_body("hand", ROD)
    scene.add_joint("wrist", "fixed", body="hand", connected_to="target", compliance=soft)
    scene.add_body("lamp", ROD, mass=2, position=(0.3, 0, 0))
    spring = aj.Compliance(time=TIME, impedance=0)
    scene.add_joint("cord", "ball", body="lamp", compliance=spring, break_force=100)
    scene.add_body("arm", ROD, mass=1, position=(0.3, 1, 0))
    scene.add_joint("shoulder", "revolute", body="arm", anchor=(0, 1, 0), axis=(0, 1, 0))
    scene.add_body("tool", ROD, mass=3, position=(0.9, 1, 0))
    mount = {"anchor": (0.6, 1, 0), "compliance": aj.Compliance(time=0.005)}
    scene.add_joint("mount", "fixed", body="arm", connected_to="tool", **mount)
    sim = aj.Simulation(scene, worlds=4)
    sim.entity("hand").set_mass(MASSES)
    return sim


def decay(ticks):
    """Solve `r'' = -r / (time ratio)² - 2 r' / time`, from one at rest."""
    time, pace = DT * np.arange(1, ticks + 1)[:, None], np.sqrt(1 / RATIO**2 - 1) / TIME
    return np.exp(-time / TIME) * (np.cos(pace * time) + np.sin(pace * time) / (pace * TIME))


def test_a_gap_and_a_turn_close_by_the_documented_equation_at_any_mass():
    sim, axis = rigs(), np.array([0, 0.6, 0.8])
    sim.set_gravity((0, 0, 0))
    sim.entity("target").set_position((0.2, 0, 0))
    sim.entity("hand").set_orientation((np.cos(0.05), *(axis * np.sin(0.05))))
    position, turn = trace(
        sim, 40, lambda s: (s.entity("hand").position, s.entity("hand").orientation)
    )
    assert np.abs(0.2 - position[..., 0] - 0.2 * decay(40)).max() < 0.002
    assert np.abs(2 * turn[..., 1:] @ axis - 0.1 * decay(40)).max() < 0.001


def test_a_load_stretches_it_by_the_share_that_the_impedance_leaves():
    sim = rigs()
    sim.step(120)
    assert_allclose(sim.entity("hand").position[:, 2], -0.05 * G * (TIME * RATIO) ** 2, rtol=1e-3)
    assert_allclose(sim.entity("lamp").position[:, 2], -G * TIME**2, rtol=1e-3)
    assert_allclose(sim.joint("wrist").reaction_force[:, 2], MASSES * G, rtol=1e-3)


def test_a_body_follows_a_moving_target_without_lag():
    sim = rigs()
    sim.set_gravity((0, 0, 0))
    sim.entity("target").set_velocity((1, 0, 0.5))
    sim.entity("target").set_angular_velocity((0, 0, 3))
    sim.step(90)
    hand, target = sim.entity("hand"), sim.entity("target")
    assert_allclose(hand.position, target.position, atol=1e-3)
    assert_allclose(rotations(hand.orientation), rotations(target.orientation), atol=2e-3)


def test_it_reports_its_reaction_and_loads_the_joints_above_it():
    sim = rigs()
    sim.joint("shoulder").set_motor(0, mode="position", max_force=100)
    sim.step(60)
    assert_allclose(sim.joint("mount").reaction_force, [(0, 0, -3 * G)] * 4, atol=0.05)
    assert_allclose(sim.joint("mount").reaction_torque, [(0, 3 * G * 0.3, 0)] * 4, atol=0.02)
    assert_allclose(sim.joint("shoulder").reaction_force[:, 2], 4 * G, rtol=2e-3)
    assert_allclose(sim.joint("shoulder").motor_force, -G * (0.3 + 3 * 0.9), rtol=2e-3)


def test_two_free_bodies_keep_their_momentum_and_gain_no_energy():
    sim = rigs()
    sim.set_gravity((0, 0, 0))
    sim.joint("shoulder").detach()
    kicks = np.random.default_rng(0).normal(size=(4, 3))
    sim.entity("arm").apply_impulse(kicks, at=(0.3, 1.005, 0.01))
    start, later = (
        [a[..., 3:, :].sum(-2) for a in b[1:]] for b in (mechanics(sim), history(sim, 90))
    )
    for first, then in zip(start, later, strict=True):
        assert np.abs(then - first).max() < 0.01 * np.abs(first).max()
    assert (mechanics(sim)[0][:, 3:].sum(-1) < (kicks**2).sum(-1)).all()


def test_it_breaks_and_is_attached_again_and_saved(tmp_path):
    sim = rigs()
    cord, lamp = sim.joint("cord"), sim.entity("lamp")
    lamp.set_mass(np.array([2, 8, 12, 50]))
    sim.step(90)
    assert cord.break_count.tolist() == [0, 0, 1, 1] and cord.alive.tolist() == [1, 1, 0, 0]
    assert (lamp.position[2:, 2] < -1).all() and not cord.reaction_force[2:].any()
    lamp.set_mass(2)
    lamp.set_velocity((0, 0, 0))
    caught = lamp.position[2:, 2]
    cord.attach()
    sim.save(tmp_path / "run.npz")
    resumed = aj.Simulation.load(tmp_path / "run.npz")
    for each in (sim, resumed):
        each.step(90)
    assert same_bits(sim.state, resumed.state)
    assert_allclose(lamp.position[2:, 2], caught - G * TIME**2, atol=1e-3)


@pytest.mark.parametrize(
    "kind, options, error, words",
    [
        ("revolute", {}, ValueError, "only a fixed or a ball joint"),
        ("ball", {"damping": 1}, ValueError, "takes no damping"),
        ("fixed", {"compliance": 0.02}, TypeError, "compliance is 0.02"),
    ],
)
def test_a_compliance_that_does_not_fit_is_refused(kind, options, error, words):
    scene = aj.Scene()
    scene.add_body("rod", ROD)
    with pytest.raises(error, match=words):
        scene.add_joint("joint", kind, body="rod", **{"compliance": aj.Compliance()} | options)
    with pytest.raises(ValueError, match="Compliance time is 0"):
        aj.Compliance(time=0)


@pytest.mark.slow
def test_the_gradient_by_the_target_is_that_of_the_equation():
    sim = rigs()

    def reached(goal):
        s = sim.with_state(sim.state)
        s.entity("target").set_position(goal * np.array([1.0, 0, 0]))
        s.step(6)
        return s.entity("hand").position[:, 0].mean()

    assert_allclose(jax.grad(reached)(0.0), 1 - decay(6)[-1, 0], rtol=0.02)
