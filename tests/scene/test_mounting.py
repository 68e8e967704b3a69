"""`add_scene(at=)`: the world of one scene becomes a body of another."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import G, trough

ARM = """<mujoco><option timestep="0.001"/><worldbody>
  <body name="link" pos="0 0 1" euler="10 0 0"><joint name="shoulder" axis="0 1 0"/>
    <geom type="capsule" size="0.04" fromto="0 0 0 0.4 0 0"/>
    <site name="flange" pos="0.4 0 0" euler="0 70 20"/></body>
</worldbody></mujoco>"""
HAND = """<mujoco><option timestep="0.001"/><worldbody><site name="mark" pos="0.1 0.2 0"/>
  <body name="palm" pos="0 0 0.02"><geom size="0.06"/>
    <body name="pad" pos="0.05 0 0"><geom size="0.03"/>
      <body name="finger"><joint name="finger" axis="1 0 0" stiffness="1"/>
        <geom type="capsule" size="0.02" fromto="0 0 0 0 0.05 0.2"/></body></body></body>
  <body name="thumb" pos="-0.05 0 0"><joint name="thumb" type="slide" axis="0 1 0" stiffness="50"/>
    <geom size="0.03"/></body>
</worldbody></mujoco>"""


def loaded(folder, text):
    (path := folder / "model.xml").write_text(text)
    return aj.load_mjcf(path)


def test_a_mounted_hand_moves_as_one_that_mujoco_attaches(tmp_path):
    scene = loaded(tmp_path, ARM)
    scene.add_scene(loaded(tmp_path, HAND), prefix="hand/", at="flange")
    sim, spec = aj.Simulation(scene, worlds=2), mujoco.MjSpec.from_string(ARM)
    spec.attach(mujoco.MjSpec.from_string(HAND), prefix="hand/", site="flange")
    data = mujoco.MjData(model := spec.compile())
    sim.joint("hand/mount").detach(where=np.array([False, True]))
    start = sim.entity("hand/palm").position[1]
    sim.step(300)
    mujoco.mj_step(model, data, 300)
    mujoco.mj_kinematics(model, data)
    for name in ("hand/palm", "hand/pad", "hand/finger", "hand/thumb"):
        assert_allclose(sim.entity(name).position[0], data.body(name).xpos, atol=0.003)
    assert_allclose(sim.site("hand/mark").position[0], data.site("hand/mark").xpos, atol=0.003)
    assert_allclose(
        sim.joints(["shoulder", "hand/finger", "hand/thumb"]).position[0], data.qpos, atol=0.01
    )
    assert not sim.entities().contact_force[0].any()
    assert sim.entity("hand/thumb").position[1, 2] < start[2] - 0.2


def fixed_base_arm():
    arm = aj.Scene()
    arm.add_body("base", aj.Box((0.2, 0.2, 0.2)), mass=5, motion="anchored", collide=False)
    arm.add_body("link", aj.Box((0.4, 0.1, 0.1)), mass=1, position=(0.2, 0, 0), collide=False)
    arm.add_joint("shoulder", "revolute", body="link", connected_to="base", axis=(0, 1, 0))
    return arm


def test_an_arm_rides_on_a_vehicle_and_its_mount_bears_its_weight():
    scene = aj.Scene()
    scene.add_body("cart", motion="kinematic", position=(1, 0, 0), velocity=(2, 0, 0))
    scene.add_scene(fixed_base_arm(), prefix="arm/", at="cart", position=(0, 0, 0.5))
    sim = aj.Simulation(scene)
    sim.joint("arm/shoulder").set_motor(0, mode="position", max_force=100)
    sim.step(60)
    assert_allclose(sim.entity("arm/link").position[0], (3.2, 0, 0.5), atol=1e-4)
    assert_allclose(sim.joint("arm/mount").reaction_force[0], (0, 0, 6 * G), atol=0.02)


def test_at_an_anchored_frame_a_scene_is_only_placed():
    scene = aj.Scene()
    scene.add_site("stand", position=(1, 2, 3), orientation=(1, 0, 0, 1))
    scene.add_scene(fixed_base_arm(), at="stand", position=(1, 0, 0))
    sim = aj.Simulation(scene)
    assert sim.joints().names == ("shoulder",)
    assert_allclose(sim.entity("link").position[0], (1, 3.2, 3), atol=1e-6)


def test_what_cannot_be_mounted_is_refused_by_name():
    scene, floored = aj.Scene(), fixed_base_arm()
    scene.add_body("cart", mass=10, inertia=1)
    floored.add_ground()
    with pytest.raises(ValueError, match="'ground' has a Plane, which cannot ride on 'cart'"):
        scene.add_scene(floored, at="cart")
    with pytest.raises(KeyError, match="no site or body named 'kart'.*'cart'"):
        scene.add_scene(fixed_base_arm(), at="kart")
    scene.add_scene(fixed_base_arm(), prefix="arm/")
    with pytest.raises(ValueError, match=r"'arm/base' is an anchored base.*at='cart'"):
        scene.add_joint("mount", "fixed", body="arm/base", connected_to="cart")
    scene.add_joint("mount", "fixed", body="cart", connected_to="arm/base")


def test_a_files_base_is_known_after_a_mesh_of_several_hulls(tmp_path):
    (tmp_path / "arm.xml").write_text(
        """<mujoco><worldbody><body name="base"><geom size="0.1"/>
        <body name="link" pos="0 0 1"><joint/><geom size="0.1"/></body></body>
        </worldbody></mujoco>"""
    )
    scene = aj.Scene()
    scene.add_body("cart", mesh := aj.Mesh(*trough()), mass=10)
    assert len(mesh.pieces) > 1
    scene.add_scene(aj.load_mjcf(tmp_path / "arm.xml"))
    with pytest.raises(ValueError, match="'base' is an anchored base"):
        scene.add_joint("mount", "fixed", body="base", connected_to="cart")
