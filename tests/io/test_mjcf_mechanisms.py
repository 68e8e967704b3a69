"""Tendons, equalities, affine actuators and sensors against MuJoCo, in one compiled scene."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj

DT, FINE = 0.01, 200
SENSED = [f"frame{what}" for what in ("pos", "quat", "xaxis", "yaxis", "zaxis", "linvel", "angvel")]
MODEL = f"""<mujoco><compiler angle="radian"/>
<option timestep="{DT}" integrator="implicitfast"><flag contact="disable"/></option>
<default>
  <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.04"/><joint axis="0 1 0" armature="0.01"/>
  <equality solref="1e-4 1" solimp="0.9999 0.9999 0.001"/>
  <tendon solreflimit="1e-4 1" solimplimit="0.9999 0.9999 0.001"
          solreffriction="1e-4 1" solimpfriction="0.9999 0.9999 0.001"/>
</default>
<worldbody>
  <site name="mark" pos="1 2 3" euler="0.3 0 1"/>
  <body name="palm"><freejoint/><geom name="skin"/><site name="wrist" pos="0 0.1 0" euler="1 0 0"/>
    <body name="left" pos="0.3 0 0"><joint name="left" axis="0 0 1"/><geom/>
      <site name="imu" pos="0.2 0.05 0" euler="0.2 0.4 0.6"/></body>
    <body pos="0 0 0.2"><joint name="right" type="slide" axis="1 0 0.2"/><geom/></body>
  </body>
  <body pos="0 1 0"><joint name="leader" ref="0.2"/><geom/>
    <body pos="0.3 0 0"><joint name="follower" ref="-0.1"/><geom/></body></body>
  <body pos="0 2 0"><joint name="a"/><geom/>
    <body pos="0.3 0 0"><joint name="b"/><geom/></body></body>
  <body pos="0 3 0"><joint name="c"/><geom/></body>
  <body pos="0 3.5 0"><joint name="d"/><geom/></body>
  <body name="crank" pos="0 4 0" euler="0 -1 0"><joint name="crank"/><geom/>
    <body name="rod" pos="0.3 0 0" euler="0 1.2 0"><joint name="pin"/><geom/></body></body>
  <body name="rocker" pos="0.5 4 0"><joint name="rocker"/><geom/></body>
  <body name="hand" mocap="true" pos="0 5 0"/>
  <body name="held" pos="0.1 5 0" euler="0.3 0.2 0"><freejoint/><geom/></body>
  <body pos="0 6 0"><joint name="brake"/><geom/></body>
  <body pos="0 7 0"><joint name="biased"/><geom/></body>
</worldbody>
<tendon>
  <fixed name="split"><joint joint="left" coef="0.5"/><joint joint="right" coef="2"/></fixed>
  <fixed name="cord" range="-0.2 0.5" stiffness="2" damping="0.1" springlength="0.05 0.1"
         frictionloss="0.2"><joint joint="a" coef="1"/><joint joint="b" coef="0.6"/></fixed>
  <fixed name="c"><joint joint="c" coef="2"/></fixed>
  <fixed name="d"><joint joint="d" coef="1"/></fixed>
</tendon>
<equality>
  <joint joint1="follower" joint2="leader" polycoef="0 -0.8 0.3 0 0"/>
  <tendon tendon1="c" tendon2="d" polycoef="0 -0.5 0 0 0"/>
  <connect name="link" body1="rod" body2="rocker" anchor="0.3 0 0"/>
  <weld name="grip" body1="hand" body2="held"/>
  <weld name="spare" body1="palm" active="false"/>
</equality>
<actuator>
  <general tendon="split" gainprm="4" biastype="affine" biasprm="0 -20 -1" forcerange="-2 2"/>
  <motor tendon="cord" gear="0.5"/>
  <position joint="leader" kp="30" kv="2"/>
  <position joint="crank" kp="30" kv="2"/>
  <damper joint="brake" kv="1" ctrlrange="0 1"/>
  <general joint="biased" gear="2" ctrlrange="0 1" gaintype="affine" gainprm="1 -2 0"
           biastype="affine" biasprm="-0.4 -1 -0.1"/>
</actuator>
<sensor>
  <gyro site="imu"/><velocimeter site="imu"/><accelerometer name="shake" site="imu"/>
  {"".join(f'<{kind} objtype="site" objname="imu"/>' for kind in SENSED)}
  {"".join(f'<{k} objtype="xbody" objname="rod" reftype="site" refname="imu"/>' for k in SENSED)}
  <framequat objtype="geom" objname="skin" reftype="site" refname="mark"/>
  <framelinvel objtype="body" objname="left"/><jointpos joint="leader"/><jointvel joint="right"/>
  <subtreecom body="palm"/><subtreelinvel body="crank"/>
</sensor></mujoco>"""
CONTROLS = np.array([(1, 1, 0.6, 0.3, 0.5, 0.8), (-0.3, -4, -0.3, -0.2, 0, 0)])
TICKS = 50


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "mechanisms.xml"
    path.write_text(MODEL)
    return path


@pytest.fixture
def sim(path):
    sim = aj.Simulation(aj.load_mjcf(path, substeps=8), worlds=2)
    sim.set_controls(CONTROLS)
    return sim


@pytest.fixture(scope="module")
def reference(path):
    """MuJoCo's model, and each world's data with its accelerometer's mean over the last tick."""
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.timestep = DT / FINE
    worlds = []
    for controls in CONTROLS:
        data, shakes = mujoco.MjData(model), []
        data.ctrl = controls
        mujoco.mj_step(model, data, (TICKS - 1) * FINE)
        for _ in range(FINE):
            mujoco.mj_step(model, data)
            shakes.append(data.sensor("shake").data.copy())
        mujoco.mj_forward(model, data)
        data.sensor("shake").data = np.mean(shakes, axis=0)
        worlds.append(data)
    return model, worlds


def test_joints_move_as_in_mujoco(sim, reference):
    sim.step(TICKS)
    model, worlds = reference
    names = [model.joint(k).name for k in range(model.njnt) if model.joint(k).name]
    expected = np.array([[data.joint(name).qpos[0] for name in names] for data in worlds])
    start = [model.joint(name).qpos0[0] for name in names]
    assert (np.abs(expected - start).max(axis=0) > 0.02).all()
    assert_allclose(sim.joints(names).position, expected, atol=5e-3)


def test_sensors_read_as_in_mujoco(sim, reference):
    assert_allclose(np.linalg.norm(sim.sensor("shake"), axis=1), 9.81, rtol=1e-5)
    sim.step(TICKS)
    model, worlds = reference
    assert len(sim.sensors) == model.nsensor
    for index, name in enumerate(sim.sensors):
        expected = np.array([data.sensor(index).data for data in worlds])
        found = np.asarray(sim.sensor(name))
        if model.sensor_type[index] == int(mujoco.mjtSensor.mjSENS_FRAMEQUAT):
            found = found * np.sign(np.sum(found * expected, axis=1, keepdims=True))
        assert_allclose(found, expected, atol=0.02 * max(1, np.abs(expected).max()), err_msg=name)
    assert sim.world(1).sensor("shake") == tuple(sim.site("imu").accelerometer[1].tolist())


def test_a_coupling_holds_and_a_write_to_the_leader_moves_the_follower(sim):
    def gap():
        leader, follower = (sim.joints(["leader", "follower"]).position - np.array([0.2, -0.1])).T
        return np.abs(follower + 0.8 * leader - 0.3 * leader**2).max()

    sim.joint("leader").set_position(np.array([1.2, -0.5]))
    sim.joint("leader").set_velocity(1.0)
    assert gap() < 1e-6
    assert_allclose(sim.joint("follower").velocity, -0.8 + 0.6 * np.array([1, -0.7]), atol=1e-6)
    for _ in range(30):
        sim.step()
        assert gap() < 2e-4


def test_a_tendon_lets_go_once_one_of_its_joints_is_gone(sim):
    sim.joint("d").detach(where=np.array([False, True]))
    sim.step(20)
    assert sim.joint("c").position[0] < 0 and sim.joint("c").position[1] > 0.5


def test_a_welded_body_follows_its_mocap_body_and_a_spare_weld_waits(sim):
    start = sim.entity("held").position
    sim.entity("hand").set_position((0.5, 5, 0.2))
    sim.step(40)
    assert_allclose(sim.entity("held").position - start, [(0.5, 0, 0.2)] * 2, atol=1e-5)
    assert sim.joints(["link", "grip", "spare"]).alive[0].tolist() == [True, True, False]
    sim.joint("spare").attach()
    caught = sim.entity("palm").position
    sim.step(40)
    assert_allclose(sim.entity("palm").position, caught, atol=1e-5)


def test_a_copy_that_is_moved_and_turned_about_gravity_runs_alike(path, sim):
    turn, shift = aj.quat.from_euler((0, 0, 2.0)), np.array([3, -1, 0.5])
    scene = aj.Scene(dt=DT, substeps=8)
    scene.add_scene(aj.load_mjcf(path), position=shift, orientation=turn)
    moved = aj.Simulation(scene, worlds=2)
    moved.set_controls(CONTROLS)
    expected = shift + aj.quat.rotate(turn, sim.sites().position)
    assert_allclose(moved.sites().position, expected, atol=1e-5)
    for name in ("anchor", "axis"):
        assert_allclose(*(getattr(s.state.mounts, name) for s in (moved, sim)), atol=1e-5)
    # Sites of the world are part of what is compiled, so the first simulation's step serves.
    moved = sim.with_state(replace(moved.state, origin=sim.state.origin))
    for each in (moved, sim):
        each.step(20)
    assert_allclose(moved.joints().position, sim.joints().position, atol=2e-4)
    expected = shift + aj.quat.rotate(turn, sim.entities().position)
    assert_allclose(moved.entities().position, expected, atol=2e-4)
