"""Grippers that lift a cube by friction, and robots of MuJoCo Menagerie.

The latter need a clone of it, named by the environment variable `MUJOCO_MENAGERIE`.
"""

import os
from pathlib import Path

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import G

FINGER = " ".join(f"{x} {y} {z}" for x in (-0.01, 0.01) for y in (0, 0.01) for z in (-0.05, 0))
ARM = f"""<mujoco><compiler angle="radian"/><option timestep="0.02"/>
<asset><mesh name="finger" vertex="{FINGER}"/></asset>
<default><joint armature="0.1" damping="1" axis="0 1 0"/><position kp="2000" kv="200"/></default>
<worldbody><geom type="plane" size="1 1 1"/>
  <body pos="-0.6 0 0.06"><joint name="shoulder"/>
    <geom type="box" size="0.1 0.02 0.02" pos="0.1 0 0" contype="0" conaffinity="0"/>
    <body name="hand" pos="0.6 0 0"><joint name="wrist"/><geom type="box" size="0.02 0.05 0.005"/>
      <body><joint name="left" type="slide" range="0 0.04"/><geom type="mesh" mesh="finger"/></body>
      <body euler="0 0 3.14159265"><joint name="right" type="slide" range="0 0.04"/>
        <geom type="mesh" mesh="finger"/></body>
</body></body></worldbody>
<tendon>
  <fixed name="split"><joint joint="left" coef="0.5"/><joint joint="right" coef="0.5"/></fixed>
</tendon><equality><joint joint1="left" joint2="right"/></equality>
<actuator><position joint="shoulder"/><position joint="wrist"/>
  <position tendon="split" kp="100" kv="10" forcerange="-100 100"/></actuator>
<keyframe><key name="open" qpos="0 0 0.04 0.04" ctrl="0 0 0.04"/></keyframe></mujoco>"""


def menagerie(name):
    if "MUJOCO_MENAGERIE" not in os.environ:
        pytest.skip("MUJOCO_MENAGERIE does not name a clone of MuJoCo Menagerie")
    return Path(os.environ["MUJOCO_MENAGERIE"], name)


def glide(sim, start, end, seconds):
    for share in np.linspace(0, 1, round(seconds / sim.dt)):
        sim.set_controls(start + (np.array(end) - start) * share * share * (3 - 2 * share))
        sim.step()


def slip_over_five_seconds(sim):
    def in_hand():
        hand = sim.entity("hand")
        return aj.quat.rotate_inverse(hand.orientation, sim.entity("cube").position - hand.position)

    start = in_hand()
    sim.step(round(5 / sim.dt))
    return np.linalg.norm(in_hand() - start, axis=1)


def test_a_gripper_holds_a_cube_for_five_seconds_if_and_only_if_friction_suffices(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    scene = aj.load_mjcf(tmp_path / "arm.xml", substeps=4)
    scene.add_body("cube", aj.Box((0.04, 0.04, 0.04)), position=(0, 0.005, 0.02))
    sim = aj.Simulation(scene, worlds=3)
    # The servo is 2 cm short of its goal, so the two fingers together press with 2 N.
    sim.entity("cube").set_mass(np.array([0.1, 0.8, 1.2]) * 2 / G)
    sim.reset(keyframe="open")
    glide(sim, np.array([0, 0, 0.04]), (0, 0, 0), 1)
    glide(sim, np.zeros(3), (-0.3, 0.3, 0), 1.5)
    sim.step(10)
    assert (slip_over_five_seconds(sim)[:2] < 2e-4).all()
    assert (sim.entity("cube").position[:, 2] > 0.15).tolist() == [True, True, False]
    assert_allclose(sim.joints(["left", "right"]).position[:2], 0.02, atol=3e-4)


@pytest.mark.slow
def test_the_panda_picks_up_a_cube_and_holds_it_for_five_seconds():
    scene = aj.load_mjcf(menagerie("franka_emika_panda/panda.xml"), dt=0.02, substeps=4)
    scene.add_ground()
    scene.add_body("cube", aj.Box((0.04, 0.04, 0.04)), mass=0.1, position=(0.5, 0, 0.02))
    sim = aj.Simulation(scene, worlds=4)
    sim.reset(keyframe="home")
    home = np.asarray(sim.controls[0])
    model = mujoco.MjModel.from_xml_path(str(menagerie("franka_emika_panda/panda.xml")))
    above, around = (reaching(model, home, (0.5, 0, height)) for height in (0.25, 0.125))
    closed = np.r_[np.ones(7), 0]
    path = home, above, around, around * closed, above * closed
    for start, end in zip(path, path[1:], strict=False):
        glide(sim, start, end, 1.2)
    sim.step(25)
    assert (slip_over_five_seconds(sim) < 2e-4).all()
    assert (sim.entity("cube").position[:, 2] > 0.12).all()
    assert sim.perf()["contact_overflow"] == 0


def reaching(model, home, goal):
    """The Panda's controls that put its hand there, pointing down."""
    data, controls, slopes = mujoco.MjData(model), home.copy(), np.zeros((3, model.nv))
    ways = np.array([(0, 1, 0, 0, 0, 1, 0), (0, 0, 0, 1, 0, -1, 0)]).T
    for _ in range(30):
        data.qpos[:7] = controls[:7]
        mujoco.mj_forward(model, data)
        mujoco.mj_jacBody(model, data, slopes, None, model.body("hand").id)
        error = goal - data.body("hand").xpos
        controls[:7] += ways @ np.linalg.lstsq(slopes[:, :7] @ ways, error)[0] / 2
    return controls


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*torsional")
def test_the_go1_stands_as_in_mujoco():
    path = menagerie("unitree_go1/scene.xml")
    sim = aj.Simulation(aj.load_mjcf(path, dt=0.02, substeps=4), worlds=4)
    sim.reset(keyframe="home")
    sim.step(150)
    model = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, round(3 / model.opt.timestep))
    assert_allclose(sim.joints(sim.actuated_joints).position[0], data.qpos[7:], atol=0.02)
    # The file's feet are so soft that they sink into MuJoCo's floor.
    sunk = -np.mean(data.contact.dist)
    assert_allclose(sim.entity("trunk").position[0, 2], data.qpos[2] + sunk, atol=0.005)
    assert_allclose(np.linalg.norm(sim.sites().accelerometer, axis=2), G, rtol=0.01)
