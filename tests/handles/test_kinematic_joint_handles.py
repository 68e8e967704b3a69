"""What writes to kinematic joints do to the state. No step is compiled."""

import math
from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax._handles.behavior import run_behaviors

FIRST = np.array([True, False])


def gates():
    """`drive` has a hidden joint, and `tug` has none."""
    scene = aj.Scene()
    scene.add_body("crate", aj.Box((1, 1, 1)), position=(4, 0, 0))
    scene.add_body("gate", aj.Box((1, 1, 1)), position=(1, 2, 3), orientation=(0, 1, 0, 0))
    scene.add_kinematic_joint("tug", body="crate", max_force=10)
    scene.add_kinematic_joint("drive", body="gate", control_orientation=True)
    return scene


@pytest.fixture
def sim():
    return aj.Simulation(gates(), worlds=2)


def test_targets_start_at_the_bodys_pose_and_are_written_per_world(sim):
    drive = sim.kinematic_joint("drive")
    drive.set_position((7, 8, 9), where=FIRST)
    drive.set_orientation((0, 0, 2, 0), where=~FIRST)
    assert drive.position.tolist() == [[7, 8, 9], [1, 2, 3]]
    assert drive.orientation.tolist() == [[0, 1, 0, 0], [0, 0, 1, 0]]
    assert sim.world(0).entity("gate").position == (1, 2, 3)
    assert sim.world(0).kinematic_joint("tug").position == (4, 0, 0)
    sim.reset()
    assert sim.world(0).kinematic_joint("drive").position == (1, 2, 3)


def test_the_hidden_parts_never_show(sim):
    assert sim.entities().names == ("crate", "gate") and sim.joints().names == ()
    assert sim.find("drive") is None and sim.entity("gate").joint is None
    assert sim.entity("gate").joints == [] and "2 bodies, 0 joints" in repr(sim)
    assert "<KinematicJoint 'drive' on 'gate', 2 worlds;" in repr(sim.kinematic_joint("drive"))
    with pytest.raises(KeyError, match="no joint named 'drive'; there are none"):
        sim.joint("drive")
    with pytest.raises(KeyError, match="no kinematic joint named 'driv'.*'drive'"):
        sim.kinematic_joint("driv")


def test_a_kinematic_joint_may_share_its_name_with_a_body_and_a_joint():
    scene = gates()
    scene.add_body("drive", aj.Sphere(1), position=(0, 0, 9))
    scene.add_joint("drive", "revolute", body="drive")
    world = aj.Simulation(scene).world(0)
    assert (world.entity("drive").position, world.joint("drive").kind) == ((0, 0, 9), "revolute")
    assert world.kinematic_joint("drive").position == (1, 2, 3)


def test_a_behaviour_drives_it_and_has_no_joint():
    def update(ctx):
        assert ctx.joint is None
        ctx.world.kinematic_joint("drive").set_position(ctx.entity.position + 1)

    scene = gates()
    scene.add_behavior("gate", update)
    sim = aj.Simulation(scene, worlds=2)
    sim.state = run_behaviors(sim.model, sim.state)
    assert sim.world(1).kinematic_joint("drive").position == (2, 3, 4)


REFUSED = {
    "set_position on kinematic joint 'tug'.*position has the value nan": lambda s: (
        s.kinematic_joint("tug").set_position((0, math.nan, 0))
    ),
    "kinematic joint 'drive'.*orientation has length 0": lambda s: s.kinematic_joint(
        "drive"
    ).set_orientation((0, 0, 0, 0)),
    r"body 'gate'.*through kinematic_joint\('drive'\)": lambda s: s.entity("gate").set_velocity(
        (1, 0, 0)
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_says_why_at_once_or_after_a_trace(sim, message):
    def run(state):
        inner = sim.with_state(state)
        REFUSED[message](inner)
        return inner.state

    before = sim.state
    with pytest.raises(aj.RangeError, match=message):
        REFUSED[message](sim)
    assert sim.state is before
    with pytest.raises(aj.RangeError, match=message):
        sim.with_state(jax.jit(run)(before)).check()


def test_an_orientation_needs_control_of_it(sim):
    with pytest.raises(ValueError, match="'tug' leaves rotation free.*control_orientation=True"):
        sim.kinematic_joint("tug").set_orientation((1, 0, 0, 0))


def test_what_hangs_on_a_held_body_is_held_too():
    scene = gates()
    scene.add_body("sign", aj.Sphere(1))
    scene.add_joint("hook", "revolute", body="sign", connected_to="gate")
    sim = aj.Simulation(scene)
    with pytest.raises(aj.RangeError, match="'sign'.*kinematic joint 'drive' holds it"):
        sim.entity("sign").set_position((0, 0, 1))
    sim.kinematic_joint("drive").detach()
    sim.entity("sign").set_position((0, 0, 1))
    assert_allclose(sim.entity("gate").position[0], (1, 2, 4))


def test_despawning_ends_it_and_writes_are_then_ignored_and_counted(sim):
    loads = np.ones((2, 2, 3), np.float32)
    held = replace(sim.state.kinematic_joints, force=loads, torque=2 * loads)
    sim.state = replace(sim.state, kinematic_joints=jax.device_put(held))
    drive = sim.kinematic_joint("drive")
    sim.entity("gate").despawn(where=FIRST)
    assert drive.alive.tolist() == sim.state.joints.alive[:, 0].tolist() == [False, True]
    assert (drive.force[:, 0].tolist(), drive.torque[:, 0].tolist()) == ([0, 1], [0, 2])
    assert sim.kinematic_joint("tug").alive.all()
    drive.set_position([(math.nan, 0, 0), (5, 5, 5)])
    drive.attach()
    assert drive.position.tolist() == [[1, 2, 3], [5, 5, 5]]
    assert sim.perf()["unwired"]["joint_ignored"] == 2
    sim.entity("gate").spawn()
    assert drive.alive.tolist() == [False, True]


@pytest.mark.parametrize("name, body, stops", [("drive", "gate", True), ("tug", "crate", False)])
def test_attach_takes_hold_in_the_present_pose(sim, name, body, stops):
    joint, entity = sim.kinematic_joint(name), sim.entity(body)
    joint.detach(where=FIRST)
    assert joint.alive.tolist() == [False, True]
    assert sim.state.joints.alive[:, 0].tolist() == [not stops, True]
    entity.set_position((6, 6, 6), where=FIRST)
    entity.set_orientation((0, 0, 0, 1), where=FIRST)
    entity.set_velocity((1, 0, 0), where=FIRST)
    joint.set_position((5, 5, 5), where=~FIRST)
    joint.attach()
    assert joint.alive.all() and sim.state.joints.alive.all()
    assert joint.position.tolist() == [[6, 6, 6], [5, 5, 5]]
    assert joint.orientation[0].tolist() == [0, 0, 0, 1]
    (hand,) = (info.target for info in sim.model.topology.kinematic_joints if info.name == name)
    assert sim.state.bodies.position[0, hand].tolist() == entity.position[0].tolist() == [6, 6, 6]
    assert_allclose(entity.velocity[0], (not stops, 0, 0), atol=1e-6)


def test_one_whose_body_starts_despawned_starts_gone():
    scene = aj.Scene()
    scene.add_body("gate", aj.Sphere(1), alive=False)
    scene.add_kinematic_joint("drive", body="gate")
    sim = aj.Simulation(scene)
    assert not sim.kinematic_joint("drive").alive.any() and not sim.state.joints.alive.any()
