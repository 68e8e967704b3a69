import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax import envs
from tests.envs.tasks import SLIDE, Slide
from tests.support import same_bits

KEY = jax.random.key(0)


@pytest.mark.parametrize("worlds", [4, 100])  # the larger restarts in several batches
def test_each_world_ends_and_starts_afresh_by_itself(worlds):
    env = envs.make(SLIDE, worlds=worlds)
    state, fast = env.reset(KEY), np.arange(worlds) % 2 == 0
    action, starts = np.where(fast, 7.0, 0.1)[:, None], [state.observation[:, 0]]
    assert (env.observation_size, env.action_size, env.dt) == (1, 1, 0.5)
    for step in range(1, 11):
        before, state = state, env.step(state, action)
        assert (state.terminated == (fast & (step % 2 == 0))).all()
        assert (state.truncated == (~fast & (step % 5 == 0))).all()
        assert_allclose(state.reward, np.where(fast, 1, 0.1))
        moved = before.observation + state.reward[:, None] / 2
        assert_allclose(state.final_observation, moved, atol=1e-6)
        assert_allclose(state.info["way"], state.info["episode_return"] / 2, atol=1e-6)
        assert (state.info["episode_steps"] == before.steps + 1).all()
        expected = np.where(state.done, state.memory["start"], state.final_observation[:, 0])
        assert (state.observation[:, 0] == expected).all()
        assert (env.simulation(state).ticks == 2 * state.steps).all()
        starts.append(state.observation[state.done, 0])
    starts = np.concatenate(starts)
    assert len(np.unique(starts)) == len(starts) == 4.5 * worlds and np.abs(starts).max() <= 0.1


def test_it_is_pure_and_runs_in_a_scan():
    env = envs.make(SLIDE, worlds=4)
    start, actions = env.reset(KEY), jax.random.uniform(KEY, (6, 4, 1))
    end, seen = jax.lax.scan(lambda s, a: (env.step(s, a), s.observation), start, actions)
    state = env.reset(KEY)
    for action, expected in zip(actions, seen, strict=True):
        assert_allclose(state.observation, expected, atol=1e-6)
        state = env.step(state, action)
    assert (state.steps == end.steps).all()
    assert (env.reset(jax.random.PRNGKey(1)).observation != start.observation).all()


def test_without_autoreset_it_waits_and_has_a_gradient_and_a_nan_ends_one_world():
    env = envs.make(SLIDE, worlds=4, autoreset=False, max_steps=1)
    start = env.reset(KEY)
    slopes = jax.grad(lambda a: env.step(env.step(start, a), a).observation.sum())
    assert_allclose(slopes(jnp.zeros((4, 1))), 1, rtol=1e-6)
    state = env.step(start, np.array([[0.2], [np.nan], [0.2], [0.2]]))
    assert state.terminated.tolist() == [False, True, False, False] and state.done.all()
    assert np.isfinite(state.reward).all() and (state.steps == 1).all()
    again = env.restart(state, where=state.terminated)
    assert again.steps.tolist() == [1, 0, 1, 1] and same_bits(again.physics, state.physics, [0, 2])


def test_randomisation_is_drawn_for_each_episode_from_the_scenes_own_values():
    ranges = envs.Randomization(
        mass=(0.5, 2), gravity=(1, 2), added_joint_friction=(1, 3), added_center_of_mass=(-0.1, 0)
    )
    env = envs.make("door", worlds=32, randomize=ranges)
    state, masses = env.reset(KEY), []
    for _ in range(10):
        sim = env.simulation(state)
        masses.append(sim.entity("door").mass)
        for values, low, high in (
            (masses[-1], 25, 100),
            (-sim.gravity[:, 2], 9.81, 19.62),
            (sim.joint("hinge").passive.friction, 1, 3),
            (sim.entity("door").center_of_mass, -0.1, 0),
            (sim.state.parameters.shape_friction, 0.3, 0.7),
        ):
            assert low <= values.min() < (low + high) / 2 < values.max() <= high
        state = env.restart(state, where=np.arange(32) > 0)
    assert np.ptp(masses, axis=0)[0] == 0 and np.ptp(masses, axis=0)[1:].min() > 10


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"action_size": None}, "action_size is None"),
        ({"observe": lambda _, e: e.steps}, r"observe gave shape \(4,\); .*column_stack"),
        ({"reward": lambda _, e: e.action}, r"reward gave shape \(4, 1\)"),
        ({"reward": lambda _, e: None}, "reward gave None"),
        ({"act": lambda _, e, a: e.memory.update(last=a)}, "make every entry in reset"),
        ({"act": lambda _, e, a: e.info.update(bad=jnp.ones(3))}, "first axis is"),
    ],
)
def test_a_mistake_in_a_task_is_named_when_it_is_made(changes, words):
    with pytest.raises((ValueError, TypeError), match=words):
        envs.make(type("Faulty", (Slide,), changes)(), worlds=4)


def test_bad_arguments_are_named():
    with pytest.raises(KeyError, match="no task named 'dor'; nearest names: 'door'"):
        envs.make("dor")
    with pytest.raises(TypeError, match="an instance of a Task"):
        envs.make(Slide)
    with pytest.raises(ValueError, match=r"mass is \(0, 1\); give 0 < low <= high"):
        envs.Randomization(mass=(0, 1))
    env = envs.make(SLIDE, worlds=4)
    with pytest.raises(TypeError, match=r"jax.random.key\(seed\)"):
        env.reset(0)
    with pytest.raises(ValueError, match=r"action has shape \(4,\); expected \(4, 1\)"):
        env.step(env.reset(KEY), np.zeros(4))


@pytest.mark.parametrize(
    "name, sizes",
    {
        "dock": (12, 6),
        "push": (8, 2),
        "reacher": (10, 2),
        "ant": (27, 8),
        "humanoid": (45, 17),
    }.items(),
)
def test_the_built_in_tasks_have_their_sizes(name, sizes):
    env = envs.make(name, worlds=2, randomize=True)
    assert (env.observation_size, env.action_size) == sizes


@pytest.mark.slow
@pytest.mark.parametrize("name", ["door", "dock", "push", "cartpole", "reacher", "ant", "humanoid"])
def test_the_built_in_tasks_stay_finite_under_random_actions(name):
    env = envs.make(name, worlds=40, randomize=True, max_steps=30)
    state, random, ends = env.reset(KEY), np.random.default_rng(0), 0
    for _ in range(70):
        state = env.step(state, random.uniform(-1, 1, (40, env.action_size)))
        assert np.isfinite(state.observation).all() and np.isfinite(state.reward).all()
        ends += state.done
    env.simulation(state).check()
    assert ends.min() >= 2 and state.observation.std(axis=0).min() > 0


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("generator", ["threefry2x32", "rbg"])
def test_an_episodes_draws_are_jaxs_own_for_its_keys(generator, wide):
    with jax.enable_x64(wide):
        sim, key = aj.Simulation(aj.Scene(), worlds=3), jax.random.key(5, impl=generator)
        ours, plain = (envs.Episode(sim, key, jnp.array([7, 0, 99]), {}, 0, 0) for _ in range(2))
        uniform = jax.vmap(lambda key: jax.random.uniform(key, (2, 5)))(plain.keys())
        normal = jax.vmap(lambda key: jax.random.normal(key, (50,)))(plain.keys())
        assert (ours.uniform(0, 1, 2, 5) == uniform).all()
        assert_allclose(ours.normal(1, 50), normal, rtol=1e-6)
