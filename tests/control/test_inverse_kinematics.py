"""Inverse kinematics of a UR5e, judged by putting the arm where it says."""

import airo_models
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import GhostScene, same_bits

WORLDS = 1024


@pytest.fixture(scope="module")
def ur5e():
    scene = aj.load_urdf(airo_models.get_urdf_path("ur5e"), fixed_base=True, mesh_collision="hull")
    sim = aj.Simulation(scene, worlds=WORLDS)
    return sim, [name for name in sim.joints().names if sim.joint(name).kind == "revolute"]


def pose_at(sim, names, positions):
    other = sim.with_state(sim.state)
    other.joints(names).set_position(positions)
    return other.entity("tool0").position, other.entity("tool0").orientation


@pytest.mark.parametrize("limit", [None, 1.5])
def test_reachable_poses_are_reached_within_the_limits(ur5e, limit):
    sim, names = ur5e[0].with_state(ur5e[0].state), ur5e[1]
    if limit:
        sim.joints(names).set_limits((-limit, limit))
    (low, high), before = sim.joints(names).limits, sim.state
    position, orientation = pose_at(sim, names, np.random.default_rng(0).uniform(low, high))
    found = sim.entity("tool0").inverse_kinematics(
        sim.joints(names), position=position, orientation=orientation
    )
    reached, turned = pose_at(sim, names, found.positions)
    miss = np.linalg.norm(reached - position, axis=1)
    turn = aj.quat.to_rotation_vector(aj.quat.multiply(aj.quat.inverse(turned), orientation))
    print(found.converged.mean(), (miss < 1e-3).mean())
    assert found.converged.mean() > 0.99 and miss[found.converged].max() < 2e-4
    assert np.linalg.norm(turn, axis=1)[found.converged].max() < 1e-3
    assert_allclose(found.error, miss, atol=1e-5)
    assert ((low <= found.positions) & (found.positions <= high)).all()
    assert same_bits(sim.state, before)


def test_a_near_pose_gets_the_near_solution_and_an_unreachable_one_says_so(ur5e):
    sim, names = ur5e[0].with_state(ur5e[0].state), ur5e[1]
    start = np.array([0.3, -1.2, 1.4, -1.0, -1.3, 0.2])
    sim.joints(names).set_position(start)
    wanted = start + np.random.default_rng(0).uniform(-0.2, 0.2, (WORLDS, 6))
    position, orientation = pose_at(sim, names, wanted)
    found = sim.entity("tool0").inverse_kinematics(
        sim.joints(names), position=position.at[0].set((2, 0, 0.16)), orientation=orientation
    )
    assert not found.converged[0] and 0.9 < found.error[0] < 1.3
    assert_allclose(found.positions[1:], wanted[1:], atol=1e-3)


def test_the_derivative_is_that_of_the_law_of_cosines():
    scene = GhostScene()
    for name, x in (("upper", 0), ("lower", 1)):
        scene.add_body(name, mass=1, inertia=0.1, position=(x + 0.5, 0, 0))
    scene.add_joint("shoulder", "revolute", body="upper", anchor=(0, 0, 0))
    scene.add_joint(
        "elbow", "revolute", body="lower", connected_to="upper", anchor=(1, 0, 0), limits=(0, 3)
    )
    scene.add_site("tip", body="lower", position=(2, 0, 0))
    sim, reach = aj.Simulation(scene, worlds=3), np.float32([0.6, 1.2, 1.8])

    def elbows(reach):
        found = sim.site("tip").inverse_kinematics(
            sim.joints(), position=reach[:, None] * np.eye(3)[1]
        )
        return found.positions[:, 1].sum(), found.positions[:, 1]

    slopes, angles = jax.jit(jax.grad(elbows, has_aux=True))(reach)
    assert_allclose(angles, 2 * np.arccos(reach / 2), atol=1e-3)
    assert_allclose(slopes, -1 / np.sqrt(1 - reach**2 / 4), rtol=1e-3)
