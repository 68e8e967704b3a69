import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DT, GhostScene, door_scene

TRACES = []


def door(ctx):
    TRACES.append(ctx)
    player = ctx.world.find("player")
    near = player is not None and ctx.entity.distance_to(player) < 2
    ctx.joint.set_motor(
        jnp.where(near, math.pi / 2, 0.0), mode="position", max_force=ctx.memory["cap"]
    )
    ctx.memory["ticks"] += 1
    ctx.memory["time"] = ctx.time
    ctx.memory["luck"] = jax.random.uniform(ctx.key, ctx.time.shape)
    ctx.memory["cap"] = jnp.where(ctx.world.entity("player").position[:, 2] > 100, -1.0, 200.0)


def build(seed=0):
    scene = door_scene(limits=(0, 2))
    scene.add_behavior("door", door, memory={"ticks": 0, "time": 0.0, "luck": 0.0, "cap": 200.0})
    return aj.Simulation(scene, worlds=4, seed=seed)


@pytest.fixture(scope="module")
def template():
    return build()


@pytest.fixture
def sim(template):
    return template.with_state(template.state)


def test_step_write_despawn_reset_step_compiles_once(caplog):
    jax.clear_caches()
    TRACES.clear()
    sim = build()
    with jax.log_compiles():
        sim.step()
        sim.joint("hinge").set_motor(1.0, mode="velocity", max_force=np.arange(4))
        sim.joint("hinge").set_limits(None)
        sim.entity("door").set_mass(3)
        sim.step(7)
        sim.entity("door").despawn(where=np.arange(4) == 1)
        sim.step(2)
        sim.reset(where=~sim.joint("hinge").alive)
        sim.step(60)
        sim.rollout(3, control=lambda s, tick: s.joint("hinge").set_force(tick))
        sim.with_state(sim.state).step()
    assert len(TRACES) == 1
    finished = "Finished XLA compilation of jit(_ticks)"
    assert sum(finished in line for line in caplog.messages) == 1


def test_the_door_opens_while_the_player_is_near(sim):
    player = sim.entity("player")
    player.set_position(np.outer((1.5, 2.4, 2.6, 1.5), (1, 0, 0)) + (0, 0, 1))
    player.despawn(where=np.arange(4) == 3)
    sim.step(1)
    assert_allclose(sim.joint("hinge").motor.target, np.array([1, 1, 0, 0]) * math.pi / 2)
    sim.step(240)
    assert_allclose(
        sim.joint("hinge").position[np.array([0, 2, 3])], (math.pi / 2, 0, 0), atol=1e-3
    )
    player.set_position((9, 0, 1))
    sim.step(240)
    assert_allclose(sim.joint("hinge").position, 0, atol=1e-3)


def test_writes_are_masked_and_not_counted_where_the_entity_or_its_joint_is_gone(sim):
    sim.world(0).entity("door").despawn()
    sim.world(1).joint("hinge").detach()
    sim.step(5)
    assert sim.entity("door").memory["ticks"].tolist() == [0, 5, 5, 5]
    assert sim.perf()["unwired"]["joint_ignored"] == 0


def test_memory_and_time_are_reset_per_world(sim):
    sim.step(10)
    sim.reset(where=np.arange(4) == 0)
    sim.step(2)
    assert sim.world(0).entity("door").memory["ticks"] == 2
    assert_allclose(sim.entity("door").memory["time"], np.array([2, 12, 12, 12]) * DT, rtol=1e-6)


def test_keys_follow_the_seed_and_no_reset_disturbs_them(template):
    def draws(seed, reset):
        sim = template.with_state(build(seed).state)
        sim.step()
        sim.reset(where=np.arange(4) < reset)
        return np.asarray(sim.rollout(3, record=lambda s: s.entity("door").memory["luck"]))

    assert len(np.unique(draws(0, 0))) == 12
    assert (draws(0, 0) == draws(0, 1)).all() and (draws(0, 0) != draws(1, 0)).all()


def test_a_step_raises_what_its_behaviours_had_refused(sim):
    sim.world(2).entity("player").set_position((0, 0, 200))
    with pytest.raises(aj.RangeError, match="set_motor on joint 'hinge' was refused in world 2"):
        sim.step(5)
    assert sim.ticks.tolist() == [5] * 4


def lone(update, **options):
    scene = GhostScene()
    scene.add_body("ghost", motion="kinematic")
    scene.add_behavior("ghost", update, **options)
    return aj.Simulation(scene, worlds=2)


def test_a_new_simulation_reads_the_behaviours_closure_afresh():
    value = [1]

    def update(ctx):
        ctx.memory["n"] = value[0]

    for value[0] in (1, 2):
        sim = lone(update, memory={"n": 0})
        sim.step()
        assert sim.world(0).entity("ghost").memory == {"n": value[0]}


def test_what_the_scene_lacks_reads_none():
    seen = []
    lone(lambda ctx: seen.append((ctx.joint, ctx.world.find("player"), ctx.dt))).step()
    assert seen == [(None, None, DT)]


@pytest.mark.parametrize(
    "error, message, value",
    [
        (KeyError, "memory={name: start}", {"other": 1}),
        (ValueError, r"shape \(3,\)", {"n": jnp.arange(3)}),
        (TypeError, "holds int32", {"n": 0.5}),
    ],
)
def test_memory_keeps_its_declared_names_shapes_and_types(error, message, value):
    with pytest.raises(error, match=message):
        lone(lambda ctx: ctx.memory.update(value), memory={"n": 0}).step()
