"""Jacobians, mass matrices and inverse dynamics, against MuJoCo and closed forms."""

import jax
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import G, GhostScene

WORLDS = 6
ROBOT = """<mujoco><compiler angle="radian"/>
<default><geom contype="0" conaffinity="0"/><joint armature="0.02" damping="0.3"/></default>
<worldbody><body name="trunk" pos="0 0 1" euler="0.2 0.1 0.4">{}
  <geom type="box" size="0.2 0.1 0.05" pos="0.03 0.02 0"/>
  <body pos="0.2 0 0"><joint name="joint0" axis="0 1 0.3" pos="0.01 0 0.02" stiffness="2"/>
    <geom type="capsule" fromto="0 0 0 0.3 0 0.1" size="0.03"/>
    <body pos="0.3 0 0.1" euler="0.5 0 0"><joint name="joint1" type="slide" axis="1 0.2 0"/>
      <joint name="joint2" axis="0 0 1"/><geom type="box" size="0.1 0.03 0.02" pos="0.1 0 0"/>
      <site name="tip" pos="0.2 0.05 0" euler="1 0 0"/></body></body>
  <body pos="-0.2 0 0"><joint name="joint3" axis="1 0 0"/><geom size="0.05" pos="0 0.2 0"/></body>
</body></worldbody></mujoco>"""


def posed(floats):
    """A simulation in random motion, and MuJoCo's data for each of its worlds."""
    model = mujoco.MjModel.from_xml_string(ROBOT.format("<freejoint/>" * floats))
    sim, random = aj.Simulation(aj.load_mjcf(model), worlds=WORLDS), np.random.default_rng(0)
    position, velocity = (
        random.normal(size=(WORLDS, model.nq)),
        random.normal(size=(WORLDS, model.nv)),
    )
    position[:, -3] *= 0.1
    if floats:
        position[:, 3:7] /= np.linalg.norm(position[:, 3:7], axis=1, keepdims=True)
        trunk = sim.entity("trunk")
        trunk.set_position(position[:, :3])
        trunk.set_orientation(position[:, 3:7])
        trunk.set_velocity(velocity[:, :3])
        trunk.set_angular_velocity(aj.quat.rotate(position[:, 3:7], velocity[:, 3:6]))
    sim.joints("joint*").set_position(position[:, -4:])
    sim.joints("joint*").set_velocity(velocity[:, -4:])
    worlds = [mujoco.MjData(model) for _ in range(WORLDS)]
    for data, own, rates in zip(worlds, position, velocity, strict=True):
        data.qpos, data.qvel = own, rates
        mujoco.mj_forward(model, data)
    return sim, model, worlds


@pytest.mark.parametrize("floats", [False, True])
def test_all_four_agree_with_mujoco(floats):
    sim, model, worlds = posed(floats)
    arm, base = sim.joints("joint*"), "trunk" if floats else None
    accelerations = np.random.default_rng(1).normal(size=(WORLDS, model.nv))
    found = (
        sim.site("tip").jacobian(arm, base=base),
        arm.mass_matrix(base=base),
        arm.inverse_dynamics(accelerations, base=base),
        arm.gravity_forces(base=base),
    )
    for world, data in enumerate(worlds):
        jacobian, mass = np.zeros((6, model.nv)), np.zeros((model.nv, model.nv))
        mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], 0)
        for row, unit in zip(mass, np.eye(model.nv), strict=True):
            mujoco.mj_mulM(model, data, row, unit)
        data.qacc = accelerations[world]
        mujoco.mj_inverse(model, data)
        forces, data.qvel = data.qfrc_inverse.copy(), 0
        mujoco.mj_forward(model, data)
        for own, expected in zip(found, (jacobian, mass, forces, data.qfrc_bias), strict=True):
            assert_allclose(own[world], expected, atol=1e-4, rtol=1e-6)
    if floats:
        assert_allclose(arm.mass_matrix(), found[1][:, 6:, 6:], atol=1e-5)


@pytest.mark.parametrize("discovered", [False, True])
def test_a_tool_counts_in_the_worlds_where_it_has_docked(discovered):
    scene = GhostScene(gravity=(0, 0, 0))
    scene.add_body("arm", mass=2, inertia=0.1, position=(0.5, 0, 0))
    scene.add_joint("shoulder", "revolute", body="arm", anchor=(0, 0, 0), axis=(0, -1, 0))
    scene.add_body("tool", mass=3, inertia=0.2, position=(1.2, 0, 0))
    scene.add_socket("pin", body="tool", polarity="male", position=(1, 0, 0))
    scene.add_socket("hole", body="arm", polarity="female", position=(1, 0, 0))
    scene.discover_sockets() if discovered else scene.add_socket_pair("mount", "pin", "hole")
    sim = aj.Simulation(scene, worlds=2)
    sim.socket("pin").set(enabled=np.array([True, False]))
    sim.step(2)
    sim.set_gravity((0, 0, -G))
    arm, docked = sim.joints("shoulder"), np.array([1, 0])
    arm.set_velocity(3.0)
    inertia, weight = 0.6 + docked * (0.2 + 3 * 1.2**2), (1 + docked * 3.6) * G
    assert_allclose(arm.mass_matrix()[:, 0, 0], inertia, rtol=1e-5)
    assert_allclose(arm.gravity_forces()[:, 0], weight, rtol=1e-5)
    assert_allclose(arm.inverse_dynamics([2.0])[:, 0], 2 * inertia + weight, rtol=1e-5)
    columns = np.outer(docked, (0, 0, 1.2, 0, -1, 0))
    assert_allclose(sim.entity("tool").jacobian(arm)[..., 0], columns, atol=1e-5)
    found = sim.entity("tool").inverse_kinematics(arm, position=(0, 0, 1.2))
    assert found.converged.tolist() == [True, False]
    assert_allclose(found.positions[:, 0], docked * np.pi / 2, atol=1e-3)


def test_the_derivative_of_the_gravity_force_is_its_closed_form_under_jit():
    scene = GhostScene()
    scene.add_body("arm", mass=2, inertia=0.1, position=(0.5, 0, 0))
    scene.add_joint("shoulder", "revolute", body="arm", anchor=(0, 0, 0), axis=(0, -1, 0))
    sim, angles = aj.Simulation(scene, worlds=3), np.float32([0.1, 0.7, 2])

    def torque(angles):
        arm = sim.with_state(sim.state).joints("shoulder")
        arm.set_position(angles[:, None])
        return arm.gravity_forces().sum()

    assert_allclose(jax.jit(jax.grad(torque))(angles), -G * np.sin(angles), rtol=1e-5)


def test_bad_arguments_are_named():
    sim = posed(False)[0]
    with pytest.raises(TypeError, match=r"joints is \['joint0'\].*sim.joints"):
        sim.site("tip").jacobian(["joint0"])
    with pytest.raises(ValueError, match=r"accelerations has shape \(3,\); expected \(4,\)"):
        sim.joints("joint*").inverse_dynamics([0, 0, 0])
    with pytest.raises(ValueError, match="base 'trunk' is not dynamic"):
        sim.joints("joint*").mass_matrix(base="trunk")
    with pytest.raises(aj.RangeError, match="position has a NaN"):
        sim.site("tip").inverse_kinematics(sim.joints("joint*"), position=(0, np.nan, 0))
