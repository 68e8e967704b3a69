import sys

import gymnasium
import jax
import numpy as np
import pytest

from argusjax import envs
from examples import ppo


def trained(name, worlds, iterations):
    env = envs.make(name, worlds=worlds)
    *_, (agent, _) = ppo.train(env, iterations)
    return env, jax.jit(agent.act)


def in_mujoco(name, policy, start, episodes=40, steps=250):
    """The mean return in Gymnasium's own environment, which has the same file and observations."""
    env, total = gymnasium.make(name, max_episode_steps=steps).unwrapped, 0.0
    for episode in range(episodes):
        seen = start(env, episode)
        for _ in range(steps):
            action = np.clip(policy(seen), -1, 1) * env.action_space.high
            seen, reward, fallen, *_ = env.step(action)
            total += reward
            if fallen:
                break
    return total / episodes


def test_a_short_training_beats_random_actions_and_keeps_its_score_in_mujoco():
    env, policy = trained("cartpole", 256, 40)
    random, state = np.random.default_rng(0), env.reset(jax.random.key(5))
    starts, lengths = np.asarray(state.observation, float), []
    for _ in range(50):
        state = env.step(state, random.uniform(-1, 1, (256, 1)))
        lengths += state.info["episode_return"][state.done].tolist()
    score = ppo.evaluate(env, policy, 5)
    assert score["episode_return"] > 20 * np.mean(lengths) and score["success"] > 0.9

    def start(peer, episode):
        peer.set_state(*np.split(starts[episode], 2))
        return starts[episode]

    assert in_mujoco("InvertedPendulum-v5", policy, start) > 0.9 * score["episode_return"]


@pytest.mark.slow
def test_the_reachers_costs_are_within_a_tenth_of_those_in_mujoco():
    env, policy = trained("reacher", 1024, 100)
    score = ppo.evaluate(env, policy, 5)["episode_return"]
    theirs = in_mujoco("Reacher-v5", policy, lambda peer, k: peer.reset(seed=k)[0], 1000, 50)
    idle = ppo.evaluate(env, lambda seen: 0 * seen[:, :2], 5)["episode_return"]
    assert theirs > 1.1 * score and score > idle / 2


@pytest.mark.slow
def test_the_simulators_gradients_teach_the_reacher(monkeypatch):
    monkeypatch.setitem(sys.modules, "ppo", ppo)  # The example imports its neighbour.
    from examples import short_horizon

    *_, (agent, _) = short_horizon.train(envs.make("reacher", worlds=32, autoreset=False), 2000)
    env = envs.make("reacher", worlds=256)
    idle = ppo.evaluate(env, lambda seen: 0 * seen[:, :2], 5)["episode_return"]
    assert ppo.evaluate(env, agent.act, 5)["episode_return"] > idle / 2
