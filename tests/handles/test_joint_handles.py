import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import GhostScene, doors, mechanics, same_bits

ODD = np.array([False, True, False, True])


def ignored(sim):
    return sim.perf()["unwired"]["joint_ignored"]


def test_a_first_motor_is_a_velocity_motor_with_default_gains():
    joint = doors().world(1).joint("hinge")
    assert joint.motor is None
    joint.set_motor(2, max_force=10)
    assert joint.motor[:5] == ("velocity", 2.0, 10.0, 0.0, 50.0)


def test_a_mode_change_takes_the_default_gains_and_keeps_the_cap():
    joint = doors().world(0).joint("hinge")
    joint.set_motor(2, max_force=10, damping=7)
    joint.set_motor(1, mode="position")
    assert joint.motor[:5] == ("position", 1.0, 10.0, 100.0, 20.0)
    joint.set_motor(3, stiffness=5)
    joint.set_motor(4, mode="position")
    assert joint.motor[:5] == ("position", 4.0, 10.0, 5.0, 20.0)


def test_after_stop_motor_the_next_is_a_first_motor():
    joint = doors().world(0).joint("hinge")
    joint.set_motor(1, mode="position", max_force=10, max_speed=1, scaling="force")
    assert (joint.motor.max_speed, joint.motor.scaling) == (1.0, "force")
    joint.stop_motor()
    assert joint.motor is None
    with pytest.raises(aj.RangeError, match="first motor needs max_force"):
        joint.set_motor(1)
    joint.set_motor(1, max_force=3)
    assert (joint.motor.mode, joint.motor.scaling) == ("velocity", "acceleration")


def test_modes_differ_between_worlds_and_read_as_arrays():
    sim = doors()
    hinge = sim.joint("hinge")
    hinge.set_motor(np.arange(4), max_force=5, where=np.arange(4) > 0)
    hinge.set_motor(9, mode="position", where=ODD)
    assert np.asarray(hinge.motor.mode).tolist() == ["none", "position", "velocity", "position"]
    assert hinge.motor.target.tolist() == [0, 9, 2, 9]
    traced = jax.jit(lambda state: sim.with_state(state).joint("hinge").motor.mode == "position")
    assert traced(sim.state).tolist() == ODD.tolist()


calls = st.one_of(
    st.tuples(
        st.just("set_motor"),
        st.fixed_dictionaries(
            {"target": st.sampled_from([1.0, -2.0, math.nan])},
            optional={
                "mode": st.sampled_from(["position", "velocity"]),
                "max_force": st.sampled_from([0.0, 8.0, -1.0]),
                "damping": st.just(3.0),
            },
        ),
    ),
    st.tuples(st.sampled_from(["stop_motor", "detach", "reset"]), st.just({})),
)


@given(st.lists(st.tuples(calls, st.lists(st.booleans(), min_size=4, max_size=4)), max_size=12))
def test_any_sequence_of_writes_follows_a_plain_model_of_the_rules(sequence):
    sim = doors()
    motors, alive, count = [None] * 4, [True] * 4, 0
    defaults = {"position": (100.0, 20.0), "velocity": (0.0, 50.0)}
    for (method, given_), where in sequence:
        call = getattr(sim if method == "reset" else sim.joint("hinge"), method)
        chosen = np.flatnonzero(where)
        live = [world for world in chosen if alive[world]]
        if method == "set_motor":
            bad = math.isnan(given_["target"]) or given_.get("max_force", 0) < 0
            if any(bad or (motors[world] is None and "max_force" not in given_) for world in live):
                with pytest.raises(aj.RangeError):
                    call(**given_, where=where)
                continue
            for world in live:
                old = motors[world] or (None, 0, 0, 0, 0)
                mode = given_.get("mode", old[0] or "velocity")
                stiffness, damping = old[3:] if mode == old[0] else defaults[mode]
                cap, damping = given_.get("max_force", old[2]), given_.get("damping", damping)
                motors[world] = (mode, given_["target"], cap, stiffness, damping)
        else:
            for world in chosen:
                motors[world] = None
                alive[world] = {"reset": True, "detach": False}.get(method, alive[world])
        count += len(chosen) - len(live) if method.endswith("motor") else 0
        call(**given_, where=where)
    read = [sim.world(world).joint("hinge").motor for world in range(4)]
    assert [motor and motor[:5] for motor in read] == motors
    assert ignored(sim) == count


def test_limits_read_back_at_once():
    sim = doors(limits=(0, 2))
    assert sim.world(3).joint("hinge").limits == (0.0, 2.0)
    sim.joint("hinge").set_limits((-1, np.arange(4)))
    sim.joint("hinge").set_limits(None, where=ODD)
    assert [sim.world(k).joint("hinge").limits for k in range(4)] == [(-1, 0), None, (-1, 2), None]
    sim.joint("hinge").set_limits(np.tile([1.0, 3.0], (4, 1)))
    assert sim.joint("hinge").limits[1].tolist() == [3] * 4


def test_a_joint_is_gone_with_either_of_its_bodies():
    sim = doors(limits=(0, 2))
    hinge, screw = sim.world(1).joint("hinge"), sim.world(1).joint("screw")
    hinge.set_motor(1, max_force=10)
    sim.step(10)
    assert (screw.kind, screw.connected_to) == ("fixed", sim.world(1).find("door"))
    assert (hinge.kind, hinge.connected_to) == ("revolute", None) and hinge.position > 0
    assert (screw.position, screw.velocity) == (0, 0)

    sim.entity("door").despawn(where=ODD)
    assert sim.joints().alive.tolist() == [[True, True], [False, False]] * 2
    assert (hinge.kind, hinge.limits, hinge.motor, screw.connected_to) == (None,) * 4
    assert (hinge.position, hinge.velocity, hinge.motor_force) == (0, 0, 0)
    assert sim.world(1).find("door").joint is None and sim.world(1).find("knob").joints == []
    assert sim.world(0).find("door").joint.name == "hinge" and sim.entity("player").joint is None

    sim.reset()
    assert (hinge.kind, hinge.limits) == ("revolute", (0, 2))


def test_writes_to_fixed_or_gone_joints_are_counted_and_not_judged():
    sim = doors()
    sim.entity("door").despawn(where=ODD)
    before = sim.state
    sim.joint("screw").set_motor(math.nan, mode="sideways")
    sim.joint("screw").stop_motor(where=ODD)
    sim.joint("hinge").set_limits((2, 1), where=ODD)
    sim.world(1).joint("hinge").set_motor(1)
    assert ignored(sim) == 4 + 2 + 2 + 1
    assert same_bits((before.motors, before.limits), (sim.state.motors, sim.state.limits))
    sim.reset()
    assert ignored(sim) == 9


def arm():
    scene = GhostScene(gravity=(0, 0, 0))
    for k, name in enumerate(("upper", "lower", "hand")):
        scene.add_body(name, aj.Box(size=(1, 0.1, 0.1)), mass=1, position=(k + 0.5, 0, 0))
    scene.add_joint("shoulder", "revolute", body="upper", anchor=(0, 0, 0))
    scene.add_joint("reach", "prismatic", body="lower", connected_to="upper", axis=(1, 0, 0))
    scene.add_joint("wrist", "ball", body="hand", connected_to="lower", anchor=(2, 0, 0))
    return aj.Simulation(scene, worlds=4)


def test_many_joints_take_one_value_one_each_or_one_per_world():
    sim = arm()
    joints = sim.joints(["reach", "shoulder"])
    joints.set_motor(np.arange(8).reshape(4, 2), mode="position", max_force=(10, 20), damping=1)
    assert sim.world(2).joint("shoulder").motor[:5] == ("position", 5, 20, 100, 1)
    assert sim.world(2).joints(["reach", "shoulder"]).motor.target == (4, 5)
    sim.joints().stop_motor()
    assert ignored(sim) == 4  # the ball joint


def test_set_position_and_velocity_carry_what_hangs_on_the_joint():
    sim = arm()
    before = sim.state
    sim.joints(["shoulder", "reach"]).set_position((2 * math.pi + math.pi / 2, 0.5), where=ODD)
    sim.joint("shoulder").set_velocity(2, where=ODD)
    hand = sim.world(1).entity("hand")
    assert_allclose(hand.position, (0, 3, 0), atol=1e-5)
    assert_allclose(hand.velocity, (-6, 0, 0), atol=1e-5)
    assert_allclose(sim.joint("shoulder").position, ODD * 2.5 * math.pi, rtol=1e-6)
    assert same_bits(before, sim.state, ~ODD)


def catcher(kind):
    scene = GhostScene(gravity=(0, 0, 0))
    scene.add_body("hand", aj.Box(size=(0.4, 0.3, 0.2)), mass=2, orientation=(2, 1, 0, 1))
    motion = {"velocity": (0.5, 1, 0), "angular_velocity": (1, 0, 2)}
    scene.add_body("crate", aj.Box(size=(0.5, 0.2, 0.3)), mass=5, position=(1, 0, 0), **motion)
    scene.add_joint("grip", kind, body="crate", connected_to="hand", active=False)
    return aj.Simulation(scene, worlds=4)


@pytest.mark.parametrize("kind", ["fixed", "revolute", "ball"])
def test_attach_builds_the_joint_in_the_present_pose_and_keeps_momentum(kind):
    sim = catcher(kind)
    grip, bodies = sim.joint("grip"), sim.entities()
    sim.step(30)
    assert not grip.alive.any() and not sim.entity("hand").velocity.any()
    before, pose, momenta = sim.state, bodies.position, mechanics(sim)[1:]
    apart = sim.entity("hand").distance_to("crate")
    grip.attach(where=ODD)
    assert grip.alive.tolist() == ODD.tolist() and not grip.position.any()
    assert same_bits(before, sim.state, ~ODD) and jnp.array_equal(bodies.position, pose)

    sim.step(60)
    for old, new in zip(momenta, mechanics(sim)[1:], strict=True):
        assert_allclose(new.sum(1), old.sum(1), atol=5e-3)
    assert_allclose(sim.entity("hand").distance_to("crate")[ODD], apart[ODD], atol=1e-5)
    grip.detach()
    sim.step(60)
    assert (np.abs(sim.entity("hand").distance_to("crate") - apart) > 0.02).all()


def test_a_spawned_body_has_no_joints_until_they_are_attached():
    sim = doors(limits=(0, 2))
    door, hinge = sim.entity("door"), sim.joint("hinge")
    hinge.set_motor(1, max_force=10)
    door.despawn()
    hinge.attach()
    assert ignored(sim) == 4
    door.spawn(position=(3, 0, 1))
    assert not hinge.alive.any()
    hinge.attach()
    assert sim.world(0).joint("hinge").motor is None
    hinge.set_motor(5, mode="position", max_force=1e4)
    sim.step(120)
    assert_allclose(door.position[0], (2.5 + 0.5 * math.cos(2), 0.5 * math.sin(2), 1), atol=1e-4)
