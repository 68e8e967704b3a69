import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DT, GhostScene, all_finite, door_scene, doors, same_bits

WORLDS = 250  # several blocks, of which the last overlaps its neighbour


def driven_arms(targets):
    scene = GhostScene()
    for k in range(3):
        scene.add_body(f"link{k}", aj.Capsule(0.04, 0.3), mass=1, position=(0, 0, -0.15 - 0.3 * k))
        place = {"anchor": (0, 0, -0.3 * k), "axis": (k % 2, 1, 0.3), "limits": (-0.6, 0.6)}
        above = f"link{k - 1}" if k else None
        scene.add_joint(f"joint{k}", "revolute", body=f"link{k}", connected_to=above, **place)
    sim = aj.Simulation(scene, worlds=len(targets))
    sim.joints().set_motor(targets, mode="position", max_force=4)
    return sim


TARGETS = np.random.default_rng(0).uniform(-1, 1, (WORLDS, 3))


@pytest.mark.slow
def test_a_world_in_a_batch_ends_as_it_does_alone():
    batch = driven_arms(TARGETS)
    batch.step(120)
    assert (batch.ticks == 120).all()
    for world in (0, 87, 88, 165, 175, WORLDS - 1):
        alone = driven_arms(TARGETS[world, None])
        alone.step(120)
        assert_allclose(alone.joints().position[0], batch.joints().position[world], atol=1e-5)
        assert_allclose(alone.entities().position[0], batch.entities().position[world], atol=1e-5)


@pytest.mark.parametrize(
    "disturb",
    [
        lambda world: world.joints().set_motor(50.0, max_force=1e3, max_speed=3),
        lambda world: world.joints().set_passive(friction=1.0),
        lambda world: world.entity("link1").despawn(),
        lambda world: world.joint("joint0").detach(),
        lambda world: world.entity("link2").apply_force((1e30, 1e30, 0)),
    ],
)
@pytest.mark.parametrize("scaling", ["acceleration", "force", None])
def test_what_happens_in_one_world_changes_no_bit_of_another(disturb, scaling):
    calm = driven_arms(TARGETS)
    if scaling:
        calm.joints().set_motor(TARGETS, scaling=scaling)
    else:
        calm.joints().stop_motor()
        calm.joints().set_force(TARGETS)
    calm.step(5)
    disturbed = calm.with_state(calm.state)
    disturb(disturbed.world(3))
    calm.step(30)
    disturbed.step(30)
    assert same_bits(calm.state, disturbed.state, np.arange(WORLDS) != 3)
    assert not same_bits(calm.state, disturbed.state, 3)


def test_a_world_that_blows_up_is_frozen_flagged_and_can_be_reset():
    sim = doors()
    sim.joint("hinge").set_velocity(1.0)
    sim.step(10)
    angle = sim.joint("hinge").position[1]
    sim.world(1).entity("door").apply_torque((0, 0, 3e38))
    poisoned = sim.state.joints.velocity.at[2].set(jnp.nan)
    sim.state = dataclasses.replace(
        sim.state, joints=dataclasses.replace(sim.state.joints, velocity=poisoned)
    )
    sim.step(10)
    assert sim.diverged.tolist() == [False, True, True, False] and sim.perf()["diverged"] == 2
    assert all_finite(sim.state) and sim.joint("hinge").position[1] == angle
    sim.reset(where=sim.diverged)
    sim.step()
    assert not sim.diverged.any() and sim.ticks.tolist() == [21, 1, 1, 21]


def test_reset_restores_everything_but_the_parameters():
    sim = doors(limits=(0, 2))
    start = sim.state
    sim.joint("hinge").set_motor(1, max_force=10)
    sim.joint("hinge").set_limits(None)
    sim.joint("hinge").set_passive(damping=3)
    sim.entity("door").set_mass(7)
    sim.set_gravity((0, 0, -1))
    sim.step(10)
    sim.entity("knob").despawn()
    changed = sim.state
    sim.reset(where=np.arange(4) < 2)
    assert same_bits(sim.state, changed, slice(2, 4))
    assert same_bits(sim.state, dataclasses.replace(start, parameters=changed.parameters), slice(2))
    sim.reset(parameters=True)
    assert same_bits(sim.state, start)


def test_every_leaf_has_the_world_axis_first_and_a_held_state_stays_valid():
    sim = doors()
    held = sim.state
    sim.joint("hinge").set_velocity(1.0)
    sim.step(3)
    assert {len(leaf) for leaf in jax.tree.leaves(sim.state)} == {4}
    assert sim.entity("door").position.dtype == jnp.float32
    assert same_bits(held, doors().state)


def test_a_simulation_takes_a_snapshot_of_its_scene():
    scene = door_scene()
    sim = aj.Simulation(scene)
    scene.add_body("late", aj.Sphere(1))
    assert sim.find("late") is None and aj.Simulation(scene).find("late") is not None


def ramp(s, tick, total):
    s.joint("hinge").set_motor(0.1 * tick, max_force=1e3)
    return total + s.joint("hinge").position


def test_the_pure_step_a_loop_and_both_kinds_of_rollout_agree():
    sim = doors()
    start = sim.state

    def rolled(state):
        s = sim.with_state(state)
        return s.rollout(
            20, control=ramp, carry=jnp.zeros(4), record=lambda s: s.joint("hinge").position
        )

    total, angles = jnp.zeros(4), []
    for tick in range(20):
        total = ramp(sim, tick, total)
        sim.state = aj.step(sim.model, sim.state)
        angles.append(sim.joint("hinge").position)
    assert angles[-1].min() > 0.2
    for carry, records in (rolled(start), jax.jit(rolled)(start)):
        assert_allclose(records, angles, atol=1e-6)
        assert_allclose(carry, total, atol=1e-5)


def test_a_rollout_reads_its_closure_afresh_on_each_call():
    sim, force = doors(), [1.0]

    def control(s, tick):
        s.joint("hinge").set_force(force[0])

    sim.rollout(5, control=control)
    force[0] = -1.0
    assert sim.rollout(5, control=control) is None
    assert_allclose(sim.joint("hinge").velocity, 0, atol=1e-7)
    assert_allclose(sim.time, 10 * DT)


@pytest.mark.slow
def test_handles_and_steps_work_under_vmap():
    sim = doors()

    def final(target):
        s = sim.with_state(sim.state)
        s.joint("hinge").set_motor(target, mode="position", max_force=1e5)
        s.step(120)
        return s.joint("hinge").position

    assert_allclose(jax.vmap(final)(jnp.array([0.5, -1.0])), [[0.5] * 4, [-1] * 4], atol=1e-4)


@pytest.mark.slow
def test_float64_follows_the_x64_setting(float64):
    sim = doors()
    sim.joint("hinge").set_velocity(1 / 3)
    sim.step(60)
    assert sim.joint("hinge").position.dtype == jnp.float64
    assert_allclose(sim.joint("hinge").position, 1 / 3, atol=1e-12)


def test_an_empty_scene_steps():
    sim = aj.Simulation(aj.Scene(), worlds=2)
    sim.joints().stop_motor()
    sim.step(3)
    assert sim.world(1).ticks == 3 and sim.joints().position.shape == (2, 0)
