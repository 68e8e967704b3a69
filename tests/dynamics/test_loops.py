import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DT, G, GhostScene, history, mechanics, rotations, trace

# A crank-rocker in the x-z plane: the pins A and D are on the ground.
A, B, C, D = np.array([(0, 0, 0), (0, 0, 0.3), (1, 0, 0.8), (1.2, 0, 0)])


def four_bar(balls="", place=(0, 0, 0), **options):
    scene = GhostScene(**options)
    for name, start, end in (("crank", A, B), ("coupler", B, C), ("rocker", C, D)):
        scene.add_body(
            name, aj.Box(size=(0.4, 0.05, 0.4)), mass=1, position=(start + end) / 2 + place
        )
    pins = {
        "a": ("crank", None, A),
        "b": ("coupler", "crank", B),
        "c": ("rocker", "coupler", C),
        "d": ("rocker", None, D),
    }
    for name, (body, other, anchor) in pins.items():
        kind = {"kind": "ball"} if name in balls else {"kind": "revolute", "axis": (0, 1, 0)}
        scene.add_joint(name, body=body, connected_to=other, anchor=anchor + place, **kind)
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
        assert np.abs(speeds).max() < 15
        assert np.abs(sim.joint(name).position - middle).max() < 0.101


def door_on_two_hinges():
    scene = GhostScene()
    scene.add_body("door", aj.Box(size=(1, 0.1, 2)), mass=50, position=(0.5, 0, 1))
    scene.add_body("weight", aj.Sphere(0.1), mass=200, position=(1, 0, 1))
    scene.add_joint("lower", "revolute", body="door", anchor=(0, 0, 0.2))
    scene.add_joint("upper", "revolute", body="door", anchor=(0, 0, 1.8))
    scene.add_joint("weld", "fixed", body="weight", connected_to="door")
    return scene


@pytest.mark.parametrize("driven", ["upper", "lower"])
def test_a_door_on_two_hinges_has_the_response_of_one(driven):
    sim = aj.Simulation(door_on_two_hinges())
    sim.joint(driven).set_motor(1.0, mode="position", max_force=1e6)
    time = DT * np.arange(1, 61)[:, None]
    angles = trace(sim, 60, lambda s: s.joints(["lower", "upper"]).position)[:, 0]
    assert np.abs(angles - 1 + (1 + 10 * time) * np.exp(-10 * time)).max() < 0.005


def test_a_door_on_two_hinges_hangs_evenly_on_both():
    sim = aj.Simulation(door_on_two_hinges())
    sim.step(3)
    hinges, pull = sim.joints(["lower", "upper"]), (50 * 0.5 + 200) * G / 1.6
    expected = [(pull, 0, 125 * G), (-pull, 0, 125 * G)]
    assert_allclose(hinges.reaction_force[0], expected, atol=0.005 * pull)
    assert np.abs(hinges.reaction_torque).max() < 0.005 * pull
    sim.joint("upper").detach()
    sim.step(3)
    assert_allclose(hinges.reaction_force[0], [(0, 0, 250 * G), (0, 0, 0)], atol=0.5)


def turns_of_the_links(crank):
    """The four-bar's closed pose, from where two circles meet: each link's turn about y."""
    a, b, c, d = (complex(z, x) for x, _, z in (A, B, C, D))
    tip, coupler, rocker = b * np.exp(1j * crank), abs(c - b), abs(c - d)
    gap = np.abs(d - tip)
    opening = np.arccos((coupler**2 + gap**2 - rocker**2) / (2 * coupler * gap))
    corner = tip + coupler * (d - tip) / gap * np.exp(-1j * opening)
    return crank, np.angle((corner - tip) / (c - b)), np.angle((corner - d) / (c - d))


@pytest.mark.parametrize("balls", ["d", pytest.param("bc", marks=pytest.mark.slow)])
def test_ball_joints_follow_a_closed_pose_and_its_velocities(balls):
    sim = four_bar(balls=balls)
    sim.set_gravity((0, 0, 0))

    def pose(crank):
        first, second, third = turns_of_the_links(crank)
        return {"a": first, "b": second - first, "c": third - second, "d": third}

    crank, hinges = np.array([0.3, -1.5, 2.2, 3.1]), [name for name in "abcd" if name not in balls]
    for name in hinges:
        sim.joint(name).set_position(pose(crank)[name])
    sim.step(30)
    for name in hinges:
        assert_allclose(sim.joint(name).position, pose(crank)[name], atol=1e-4)

    rates = {name: (pose(crank + 1e-6)[name] - pose(crank)[name]) / 1e-6 * 0.02 for name in hinges}
    sim.joints(hinges).set_velocity(np.stack(list(rates.values()), axis=1))
    sim.step()
    for name in hinges:
        assert_allclose(sim.joint(name).velocity, rates[name], atol=5e-5)


def test_a_loop_far_from_the_origin_moves_as_one_near_it():
    near, far = four_bar(), four_bar(place=(0, 4096, -4096))
    for sim in (near, far):
        sim.step(60)
    assert_allclose(far.joints().position, near.joints().position, atol=1e-5)


def test_a_fast_four_bar_stays_closed_and_keeps_its_energy():
    sim = four_bar()
    sim.set_gravity((0, 0, 0))
    turns = np.array(turns_of_the_links(1e-6)) / 1e-6
    rates = np.append(np.diff(turns, prepend=0), turns[2])
    sim.joints().set_velocity(np.outer([20, 60, 200, 2000], rates))
    start = mechanics(sim)[0].sum(-1)
    assert gap_at_d(sim, 120).max() < 1.5e-3
    assert_allclose(mechanics(sim)[0].sum(-1), start, rtol=0.01)
