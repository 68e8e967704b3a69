"""Grippers that lift a cube by friction, and robots from packages that grasp and stand."""

from importlib import metadata
from xml.etree import ElementTree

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

# Gymnasium-Robotics has its Panda only as parts of a kitchen, so this puts them together.
PANDA = """<mujoco><include file="{folder}/assets.xml"/><compiler meshdir="{folder}/meshes"/>
<worldbody><include file="{folder}/chain.xml"/></worldbody><include file="{folder}/actuator.xml"/>
<keyframe><key name="home" qpos="{home}" ctrl="{home}"/></keyframe></mujoco>"""


def packaged(package, path):
    """The path of a package's file. The package is not imported."""
    return metadata.distribution(package).locate_file(path)


def glide(sim, start, end, seconds):
    for share in np.linspace(0, 1, round(seconds / sim.dt)):
        sim.set_controls(start + (np.array(end) - start) * share * share * (3 - 2 * share))
        sim.step()


def slip_over_five_seconds(sim, hand="hand"):
    def in_hand():
        body = sim.entity(hand)
        return aj.quat.rotate_inverse(body.orientation, sim.entity("cube").position - body.position)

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


@pytest.mark.filterwarnings("ignore:.*torsional")
def test_the_panda_picks_up_a_cube_and_holds_it_for_five_seconds(tmp_path):
    folder = packaged(
        "gymnasium-robotics", "gymnasium_robotics/envs/assets/kitchen_franka/franka_assets"
    )
    file = tmp_path / "panda.xml"
    file.write_text(PANDA.format(folder=folder, home="0 0 0 -1.57 0 0 0 0.04 0.04"), "utf-8")
    scene = aj.load_mjcf(file, dt=0.02, substeps=4)
    scene.add_ground()
    scene.add_body("cube", aj.Box((0.04, 0.04, 0.04)), mass=0.1, position=(0.5, 0, 0.02))
    sim = aj.Simulation(scene, worlds=4)
    sim.reset(keyframe="home")
    home = np.asarray(sim.controls[0])
    model = mujoco.MjModel.from_xml_path(str(file))
    above, around = (reaching(model, home, (0.5, 0, height)) for height in (0.395, 0.27))
    closed = np.r_[np.ones(7), 0, 0]
    path = home, above, around, around * closed, above * closed
    for start, end in zip(path, path[1:], strict=False):
        glide(sim, start, end, 1.2)
        sim.step(25)  # The file's joints are heavily damped, and lag behind their servos.
    assert (slip_over_five_seconds(sim, "panda0_link7") < 2e-4).all()
    assert (sim.entity("cube").position[:, 2] > 0.12).all()
    assert sim.perf()["contact_overflow"] == 0


def reaching(model, home, goal):
    """The Panda's controls that hold its wrist there against gravity, pointing down."""
    data, controls, slopes = mujoco.MjData(model), home.copy(), np.zeros((3, model.nv))
    ways = np.array([(0, 1, 0, 0, 0, 1, 0), (0, 0, 0, 1, 0, -1, 0)]).T
    for _ in range(30):
        data.qpos[:7] = controls[:7]
        mujoco.mj_forward(model, data)
        mujoco.mj_jacBody(model, data, slopes, None, model.body("panda0_link7").id)
        error = goal - data.body("panda0_link7").xpos
        controls[:7] += ways @ np.linalg.lstsq(slopes[:, :7] @ ways, error)[0] / 2
    controls[:7] += data.qfrc_bias[:7] / model.actuator_gainprm[:7, 0]
    return controls


def standing_ant(condim):
    """Gymnasium's Ant, with soft position servos, a keyframe and an accelerometer."""
    root = ElementTree.parse(
        packaged("gymnasium", "gymnasium/envs/mujoco/assets/ant.xml")
    ).getroot()
    for geom in root.iter("geom"):
        geom.set("condim", str(condim))
    actuators = root.find("actuator")
    actuators.clear()
    for joint in root.iterfind(".//joint[@type='hinge']"):
        ElementTree.SubElement(actuators, "position", joint=joint.get("name"), kp="5", kv="4")
    ElementTree.SubElement(root.find("worldbody/body"), "site", name="imu")
    ElementTree.SubElement(ElementTree.SubElement(root, "sensor"), "accelerometer", site="imu")
    legs = "0 1 0 -1 0 -1 0 1"
    keyframes = ElementTree.SubElement(root, "keyframe")
    ElementTree.SubElement(keyframes, "key", name="home", qpos=f"0 0 0.6 1 0 0 0 {legs}", ctrl=legs)
    return ElementTree.tostring(root)


@pytest.mark.parametrize("condim", [3, 1], ids=["friction holds the legs", "the servos do"])
def test_the_ant_stands_as_in_mujoco(tmp_path, condim):
    path = tmp_path / "ant.xml"
    path.write_bytes(standing_ant(condim))
    sim = aj.Simulation(aj.load_mjcf(path, dt=0.02, substeps=4), worlds=4)
    sim.reset(keyframe="home")
    sim.step(150)
    model = mujoco.MjModel.from_xml_path(str(path))
    # Without this, MuJoCo's soft friction lets the feet creep apart, by 0.03 rad in these 3 s.
    model.opt.noslip_iterations = 20
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, round(3 / model.opt.timestep))
    assert data.ncon == 4
    assert_allclose(sim.joints(sim.actuated_joints).position[0], data.qpos[7:], atol=0.02)
    assert_allclose(sim.entity("torso").position[0, 2], data.qpos[2], atol=0.005)
    assert_allclose(np.linalg.norm(sim.sites().accelerometer, axis=2), G, rtol=0.01)
