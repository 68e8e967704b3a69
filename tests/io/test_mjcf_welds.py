"""MJCF's soft `weld` and `connect` against MuJoCo, and mocap bodies as targets."""

from pathlib import Path

import gymnasium_robotics
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import trace

FETCH = Path(gymnasium_robotics.__file__).parent / "envs/assets/fetch/pick_and_place.xml"
WELDS = """<mujoco><option timestep="0.0005"><flag contact="disable"/></option>
<default><geom type="box" size="0.1 0.05 0.03"/></default>
<worldbody>
  <site name="hook" pos="0 3 0.1" euler="0 10 0"/>
  <body name="target" mocap="true"/>
  <body name="plain" pos="0.2 0 0"><freejoint/><geom/></body>
  <body name="soft" pos="0 0.3 0"><freejoint/><geom/></body>
  <body name="posed" pos="0 0.6 0"><freejoint/><geom pos="0.1 0 0"/></body>
  <body name="hung" pos="0 3 0"><freejoint/><geom/><site name="eye" pos="0.02 0 0.05"/></body>
  <body name="swing" pos="0.4 4 0"><freejoint/><geom/></body>
  <body name="upper" pos="0 5 0"><joint axis="0 1 0"/><geom pos="0.2 0 0"/></body>
  <body name="lower" pos="0.6 5 0"><freejoint/><geom/></body>
  <body name="loose" pos="0 6 0"><freejoint/><geom/></body>
</worldbody><equality>
  <weld body1="target" body2="plain"/>
  <weld body1="soft" body2="target" solref="0.05 0.4" solimp="0.2 0.7 0.05 0.3 2.5"
        torquescale="0.3" anchor="0 0.3 0"/>
  <weld body1="target" body2="posed" relpose="0.05 0.6 0 1 0.1 0 0" solref="-900 -40"/>
  <weld site1="hook" site2="eye" solref="0.04 1" solimp="0.5 0.8 0"/>
  <connect body1="swing" anchor="-0.4 0 0" solref="0.05 1"/>
  <connect body1="lower" body2="upper" anchor="-0.2 0 0" solref="0.03 1" solimp="0.5 0.5"/>
  <weld body1="loose" active="false"/>
</equality></mujoco>"""
ARM = """<mujoco><default><geom type="capsule" size="0.03"/></default>
<option timestep="0.004"/><worldbody>
  <geom type="box" pos="0.4 0 -0.4" size="0.5 0.5 0.2"/>
  <body name="target" mocap="true" pos="0.52 0 0"/>
  <body><joint axis="0 0 1"/><joint axis="0 1 0"/><geom fromto="0 0 0 0.26 0 0.15"/>
    <body pos="0.26 0 0.15"><joint axis="0 1 0"/><geom fromto="0 0 0 0.26 0 -0.15"/>
      <body name="hand" pos="0.26 0 -0.15"><joint type="ball"/>
        <geom type="box" size="0.05 0.05 0.05"/></body></body></body>
</worldbody><equality><weld body1="target" body2="hand"/></equality></mujoco>"""


def loaded(folder, text, worlds=1, **options):
    (path := folder / "model.xml").write_text(text)
    return aj.Simulation(aj.load_mjcf(path, **options), worlds=worlds)


def test_welds_and_connects_move_as_in_mujoco(tmp_path):
    sim, model = loaded(tmp_path, WELDS, dt=0.01, substeps=5), mujoco.MjModel.from_xml_string(WELDS)
    data, names = mujoco.MjData(model), [model.body(k).name for k in range(2, model.nbody)]
    data.mocap_pos[0], data.mocap_quat[0] = (0.05, 0, 0.1), (np.cos(0.1), 0, np.sin(0.1), 0)
    sim.entity("target").set_position(data.mocap_pos[0])
    sim.entity("target").set_orientation(data.mocap_quat[0])
    bodies, model.opt.timestep = sim.entities(names), 5e-5
    for _ in range(10):
        sim.step(5)
        mujoco.mj_step(model, data, 1000)
        mujoco.mj_kinematics(model, data)
        assert_allclose(bodies.position[0], data.xpos[2:], atol=0.002)
        assert_allclose(bodies.orientation[0], data.xquat[2:], atol=0.004)


def test_an_arm_stops_at_the_table_and_stays_calm_when_its_target_is_out_of_reach(tmp_path):
    sim = loaded(tmp_path, ARM, worlds=6)
    goals = np.array(
        [(0.4, 0, -0.3), (0.4, 0.1, -1), (0.7, 0, 0), (0.6, 0.6, 0.4), (2, 0, 1), (-3, 9, 4)]
    )
    sim.entity("target").set_position(goals)
    sim.step(500)
    speeds = trace(sim, 100, lambda s: s.entities().angular_velocity)
    hand = np.asarray(sim.entity("hand").position)
    assert np.abs(speeds).max() < 0.05 and not sim.diverged.any()
    assert_allclose(hand[:2, 2], -0.15, atol=0.002)
    nearest = 0.6 * goals / np.linalg.norm(goals, axis=1, keepdims=True)
    assert_allclose(hand[2:], nearest[2:], atol=0.005)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_fetch_picks_and_places_through_its_mocap_body():
    sim = aj.Simulation(aj.load_mjcf(FETCH), worlds=2)
    mocap, cube, weld = sim.entity("robot0:mocap"), sim.entity("object0"), sim.joints().names[-1]
    sim.joints([f"robot0:slide{k}" for k in range(3)]).set_position((0.405, 0.48, 0))
    # The environment also moves the mocap body onto the gripper, and welds them there.
    sim.joint(weld).detach()
    mocap.set_position(sim.entity("robot0:gripper_link").position)
    sim.joint(weld).attach()
    mocap.set_orientation((1, 0, 1, 0))
    cube.set_position((1.3, 0.7, 0.425))

    def go(goal, opening, steps=10):
        start = np.asarray(mocap.position)
        sim.set_controls((opening, opening))
        for step in range(1, steps + 1):
            # The second world's target jumps.
            mocap.set_position(start + (goal - start) * np.array([[step / steps], [1]]))
            sim.step(20)
        sim.step(150)

    go((1.3, 0.7, 0.6), 0.05)
    go((1.3, 0.7, 0.445), 0.05)
    go((1.3, 0.7, 0.445), 0, steps=1)
    go((1.3, 0.7, 0.6), 0)
    assert_allclose(cube.position[:, 2], 0.58, atol=0.01)
    go((1.35, 0.9, 0.6), 0)
    go((1.35, 0.9, 0.447), 0)
    go((1.35, 0.9, 0.447), 0.05, steps=1)
    go((1.35, 0.9, 0.6), 0.05)
    assert_allclose(cube.position, [(1.35, 0.9, 0.425)] * 2, atol=0.01)
