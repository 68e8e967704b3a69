import subprocess
import sys
import warnings

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import GYMNASIUM, same_bits

SERVO = """<?xml version="1.0"?>
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.01" gravity="0 0 0"/>
  <worldbody>
    <body name="bras é">
      <joint name="servo" ref="0.5" range="0 2" armature="0.1"/>
      <geom size="0.1" mass="1"/>
    </body>
    <body pos="1 0 0">
      <joint name="joint1" type="slide" actuatorfrcrange="-3 3"/>
      <joint name="spin"/>
      <geom size="0.1" mass="2" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="push" joint="joint1" gear="2" ctrlrange="-2 1"/>
    <position joint="servo" kp="20" kv="2" gear="2" forcerange="-1 1"/>
    <velocity joint="spin" kv="1"/>
  </actuator>
  <keyframe><key name="home" qpos="1 0.2 0" qvel="0 0.1 0" ctrl="0 2 0"/></keyframe>
</mujoco>
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "servo.xml"
    path.write_text(SERVO, encoding="utf-8")
    return path


def test_a_file_keeps_its_names_coordinates_and_timestep(path):
    with warnings.catch_warnings(action="error"):
        sim = aj.Simulation(aj.load_mjcf(path), worlds=2)
    assert sim.entities().names == ("bras é", "body2")
    assert sim.joints().names == ("servo", "joint1", "spin")
    assert sim.actuators == ("push", "actuator1", "actuator2") and sim.dt == 0.01
    servo = sim.world(0).joint("servo")
    assert (servo.position, servo.limits) == (0.5, (0, 2))
    assert servo.motor[:5] == ("position", 0, 2, 80, 8) and servo.motor.scaling == "force"
    assert [joint.name for joint in sim.entity("body2").joints] == ["joint1", "spin"]


@pytest.mark.parametrize(
    "dt, substeps",
    [
        (1e-9, 1),
        (0.002, 1),
        (1 / 240, 1),
        (0.0042, 2),
        (0.005, 2),
        (1 / 60, 4),
        (0.0166667, 4),
        (np.float32(1 / 60), 4),
        (0.02, 5),
        (0.1 + 0.2, 72),
        (10_000 / 240, 10_000),
    ],
)
def test_a_tick_has_the_fewest_substeps_of_at_most_a_240th_of_a_second(path, dt, substeps):
    assert aj.load_mjcf(path, dt=dt)._declared.substeps == substeps
    path.write_text(SERVO.replace('"0.01"', f'"{float(dt)!r}"'), encoding="utf-8")
    assert aj.load_mjcf(path)._declared.substeps == substeps
    assert aj.load_mjcf(path, substeps=7)._declared.substeps == 7


def test_a_tick_that_needs_too_many_substeps_or_is_no_time_is_refused(path):
    with pytest.raises(ValueError, match="42 s needs more than .* 10,000 substeps.*give substeps"):
        aj.load_mjcf(path, dt=42)
    assert aj.load_mjcf(path, dt=42, substeps=4)._declared.dt == 42
    for dt in (0, -1, np.nan, np.inf, "fast"):
        with pytest.raises((ValueError, TypeError), match="dt is"):
            aj.load_mjcf(path, dt=dt)


def test_controls_are_clamped_geared_and_capped_as_in_mujoco(path):
    sim = aj.Simulation(aj.load_mjcf(path, substeps=4), worlds=2)
    controls = np.array([(5, 3, 2), (-5, 9, -1)])
    sim.set_controls(controls)
    sim.step(100)
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.timestep, model.jnt_solref[:] = 1e-4, (2e-4, 1)
    for world in range(2):
        data = mujoco.MjData(model)
        data.ctrl = controls[world]
        mujoco.mj_step(model, data, 10_000)
        assert_allclose(sim.joints().position[world], data.qpos, atol=2e-3)
    assert sim.controls.tolist() == controls.tolist()
    with pytest.raises(ValueError, match=r"controls has shape \(2,\); expected \(3,\)"):
        sim.set_controls([1, 2])


def test_controls_keep_tuned_gains_and_restart_a_stopped_servo(path):
    sim = aj.Simulation(aj.load_mjcf(path), worlds=2)
    sim.world(0).joint("servo").set_motor(0, stiffness=5)
    sim.world(1).joint("servo").stop_motor()
    sim.set_controls((0, 3, 0))
    motor = sim.joint("servo").motor
    assert (motor.target.tolist(), motor.stiffness.tolist()) == ([1.5, 1.5], [5, 80])


def test_a_keyframe_sets_positions_velocities_and_controls_per_world(path):
    sim = aj.Simulation(aj.load_mjcf(path, substeps=4), worlds=2)
    sim.reset(keyframe="home", where=np.array([False, True]))
    assert sim.keyframes == ("home",)
    assert_allclose(sim.entity("body2").position, [(1, 0, 0), (1, 0, 0.2)])
    sim.step(100)
    assert_allclose(sim.joints().position[1], (1, 0.3, 0), atol=1e-5)


def test_joints_of_one_body_go_and_come_back_together(path):
    sim = aj.Simulation(aj.load_mjcf(path, substeps=4), worlds=2)
    sim.reset(keyframe="home")
    sim.joint("spin").detach()
    assert sim.joints().alive[0].tolist() == [True, False, False]
    sim.step(100)
    sim.joint("joint1").attach()
    sim.step(100)
    assert_allclose(sim.entity("body2").position[0], (1, 0, 0.4), atol=1e-5)
    assert_allclose(sim.joint("joint1").position, 0.1, atol=1e-5)


def test_a_loaded_scene_can_be_added_to(path):
    scene = aj.load_mjcf(path, dt=1 / 60, substeps=2)
    scene.add_body("tool", aj.Sphere(0.05), position=(1, 1, 0))
    scene.add_joint("mount", "fixed", body="tool", connected_to="body2")
    sim = aj.Simulation(scene)
    sim.reset(keyframe="home")
    assert_allclose(sim.entity("tool").position[0], (1, 1, 0.2), atol=1e-6)
    assert (sim.dt, sim.model.substeps) == (1 / 60, 2)


@pytest.mark.parametrize("file", sorted(GYMNASIUM.glob("*.xml")), ids=lambda file: file.stem)
def test_every_gymnasium_file_loads_with_mujocos_masses(file):
    bodies = aj.load_mjcf(file)._declared.bodies
    expected = mujoco.MjModel.from_xml_path(str(file)).body_mass.sum()
    assert_allclose(sum(body.mass for body in bodies.values()), expected)


@pytest.mark.parametrize(
    "content",
    [
        SERVO.encode("utf-8-sig"),
        SERVO.replace("\n", "\r\n").encode(),
        SERVO.encode("utf-16"),
        SERVO.replace('"1.0"?>', '"1.0" encoding="ISO-8859-1"?>').encode("latin-1"),
    ],
    ids=["BOM", "CRLF", "UTF-16", "Latin-1"],
)
def test_files_as_people_save_them_load_like_the_clean_one(path, content):
    other = path.parent / "mon modèle.mjcf"
    other.write_bytes(content)
    clean, saved = (aj.Simulation(aj.load_mjcf(file)) for file in (path, other))
    assert clean.model.topology == saved.model.topology and same_bits(clean.state, saved.state)


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "broken.xml"),
        (b"<mujoco><worldbody>", "broken.xml, line 1: broken XML in <worldbody>"),
        (SERVO.replace('kp="20"', 'kp="soft"').encode(), "broken.xml.*kp"),
        (SERVO.encode("cp1252"), "broken.xml.*line 6.*UTF-8"),
        (SERVO.replace('mass="1"', 'mass="nan"').encode(), "broken.xml"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "broken.xml").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        aj.load_mjcf(tmp_path / "broken.xml")


def test_the_core_imports_without_mujoco_and_names_the_extra():
    code = "import sys; sys.modules['mujoco'] = None; import argusjax; argusjax.load_mjcf('a.xml')"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install mujoco" in result.stderr.splitlines()[-1]
