import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DT, G, GhostScene, history, mechanics, rotations, trace

# A crank-rocker in the x-z plane: the pins A and D are on the ground.
A, B, C, D = np.array([(0, 0, 0), (0, 0, 0.3), (1, 0, 0.8), (1.2, 0, 0)])


def four_bar(**options):
    scene = GhostScene(**options)
    for name, start, end in (("crank", A, B), ("coupler", B, C), ("rocker", C, D)):
        scene.add_body(name, aj.Box(size=(0.4, 0.05, 0.4)), mass=1, position=(start + end) / 2)
    pins = {
        "a": ("crank", None, A),
        "b": ("coupler", "crank", B),
        "c": ("rocker", "coupler", C),
        "d": ("rocker", None, D),
    }
    for name, (body, other, anchor) in pins.items():
        scene.add_joint(
            name, "revolute", body=body, connected_to=other, anchor=anchor, axis=(0, 1, 0)
        )
    return aj.Simulation(scene, worlds=4)


def gap_at_d(sim, ticks):
    position, orientation = trace(
        sim, ticks, lambda s: (s.entity("rocker").position, s.entity("rocker").orientation)
    )
    return np.linalg.norm(position + rotations(orientation) @ (D - C) / 2 - D, axis=-1)


def test_a_driven_four_bar_stays_closed():
    sim = four_bar()
    speeds = np.array([1, -3, 6, 10])
    sim.joint("a").set_motor(speeds, max_force=1e4, damping=1e4)
    assert gap_at_d(sim, 600).max() < 1e-3
    assert_allclose(sim.joint("a").position, speeds * 10, rtol=0.01)
    assert_allclose(
        sim.joint("d").position, np.asarray(sim.joints(["a", "b", "c"]).position).sum(1), atol=2e-3
    )


def test_a_four_bar_stays_closed_at_any_mass_ratio():
    sim = four_bar()
    sim.entity("coupler").set_mass(np.array([1e-2, 1e3, 1, 1]))
    sim.entity("rocker").set_mass(np.array([1, 1, 1e-2, 1e3]))
    sim.joint("a").set_motor(3.0, max_force=1e7, damping=1e5)
    assert gap_at_d(sim, 300).max() < 1e-3


def test_a_swinging_four_bar_keeps_its_energy():
    sim = four_bar()
    start, later = mechanics(sim)[0].sum(-1), history(sim, 600)[0].sum(-1)
    assert np.abs(later - start).max() < 0.01 * 3 * G * 0.3


def test_the_closing_joint_has_a_motor_and_limits_like_any_other():
    sim = four_bar()
    sim.set_gravity((0, 0, 0))
    closing = sim.joint("d")
    closing.set_motor(-0.2, mode="position", max_force=20, stiffness=400, damping=60)
    closing.set_limits((np.array([-1, -1, -0.1, -0.05]), 1))
    assert gap_at_d(sim, 300).max() < 1e-3
    assert_allclose(closing.position, (-0.2, -0.2, -0.1, -0.05), atol=1e-3)


def test_the_ground_pins_carry_a_locked_linkage_between_them():
    sim = four_bar()
    sim.joint("a").set_limits((0, 0))
    sim.step(30)
    forces, torques = (
        np.asarray(getattr(sim.joints(["a", "d"]), name))[0]
        for name in ("reaction_force", "reaction_torque")
    )
    assert_allclose(forces.sum(0), (0, 0, 3 * G), atol=0.02)
    weights = np.cross((A + 2 * B + 2 * C + D) / 2, (0, 0, -G))
    assert_allclose(torques.sum(0) + np.cross(D, forces[1]) + weights, 0, atol=0.02)
    assert abs(torques[1, 1]) < 0.02


@pytest.mark.parametrize("cut", ["a", "b", "d"])
@pytest.mark.slow
def test_a_linkage_opened_anywhere_swings_on_its_other_joints(cut):
    sim = four_bar(substeps=32)  # its free end whips round
    sim.joint(cut).detach()
    start, later = mechanics(sim)[0].sum(-1), history(sim, 60)[0].sum(-1)
    assert np.abs(later - start).max() < 0.02
    if cut != "d":
        assert gap_at_d(sim, 30).max() < 1e-3
    assert np.ptp(trace(sim, 60, lambda s: s.joint("c").position), axis=0).min() > 0.05


def test_an_opened_loop_closes_at_a_bounded_speed():
    sim = four_bar()
    sim.set_gravity((0, 0, 0))
    sim.joint("a").set_position(1.0)
    gap = gap_at_d(sim, 90)
    assert gap[0].min() > 0.5 and gap[-1].max() < 1e-3
    assert -np.diff(gap, axis=0).min() < 3.5 * DT


@pytest.mark.parametrize("name", ["c", "d"])
def test_a_limit_that_the_linkage_cannot_reach_does_not_launch_it(name):
    for seed in range(4):
        sim = four_bar()
        middle = np.array([-1, -1, 1, 1]) * np.random.default_rng(seed).uniform(1, 2.5, 4)
        sim.joint(name).set_limits((middle - 0.1, middle + 0.1))
        speeds = trace(sim, 240, lambda s: s.joints().velocity)
        assert not sim.diverged.any()
        assert np.abs(speeds).max() < 0.5 * 4 / DT  # half a radian a substep
        assert np.abs(sim.joint(name).position - middle).max() < 0.101


@pytest.mark.parametrize("driven", ["upper", "lower"])
def test_a_door_on_two_hinges_has_the_response_of_one(driven):
    scene = GhostScene()
    scene.add_body("door", aj.Box(size=(1, 0.1, 2)), mass=50, position=(0.5, 0, 1))
    scene.add_body("weight", aj.Sphere(0.1), mass=200, position=(1, 0, 1))
    scene.add_joint("lower", "revolute", body="door", anchor=(0, 0, 0.2))
    scene.add_joint("upper", "revolute", body="door", anchor=(0, 0, 1.8))
    scene.add_joint("weld", "fixed", body="weight", connected_to="door")
    sim = aj.Simulation(scene)
    sim.joint(driven).set_motor(1.0, mode="position", max_force=1e6)
    time = DT * np.arange(1, 61)[:, None]
    angles = trace(sim, 60, lambda s: s.joints(["lower", "upper"]).position)[:, 0]
    assert np.abs(angles - 1 + (1 + 10 * time) * np.exp(-10 * time)).max() < 0.005
