"""Sizes, motor gains, latency and pushes, on a task whose every effect has a closed form."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax import envs

WORLDS, DT = 256, 0.1


class Probe(envs.Task):
    action_size, follow = 1, "ball"

    def scene(self):
        scene = aj.Scene(gravity=(0, 0, 0), dt=DT)
        scene.add_body("ball", aj.Sphere(0.1, name="ball"), collide=False)
        scene.add_body("slider", mass=1, inertia=1)
        scene.add_joint("rail", "prismatic", body="slider")
        return scene

    def act(self, episode, action):
        episode.info["arrived"] = action[:, 0]
        episode.sim.joint("rail").set_force(2.0)

    def observe(self, episode):
        return episode.sim.entity("ball").velocity

    def reward(self, episode):
        return jnp.zeros(episode.sim.worlds)


def test_each_draw_covers_its_range_and_has_its_effect():
    ranges = {"size": (0.5, 2), "motor_gains": (0.5, 1.5), "latency": (0.05, 0.25)}
    randomize = envs.Randomization(mass=(1, 1), push_speed=(1, 2), push_interval=4 * DT, **ranges)
    env = envs.make(Probe(), worlds=WORLDS, randomize=lambda episode: randomize(episode))
    state, arrived, kicks = env.reset(jax.random.key(0)), [], []
    for _ in range(4):
        before, state = state.observation, env.step(state, jnp.ones((WORLDS, 1)))
        arrived.append(state.info["arrived"])
        kicks.append(np.linalg.norm(state.observation - before, axis=1))
    sim, kicks = env.simulation(state), np.ravel(kicks)
    found = {
        "size": sim.shape("ball").size / 0.1,
        "motor_gains": sim.joint("rail").velocity / (2 * 4 * DT),
        "latency": (4 - np.sum(arrived, axis=0)) * DT,
    }
    for name, (low, high) in ranges.items():
        assert_allclose(
            [found[name].min(), found[name].max()], (low, high), atol=0.03 * (high - low)
        )
    assert_allclose(
        sim.entity("ball").mass, 4000 / 3 * np.pi * sim.shape("ball").size ** 3, rtol=1e-5
    )
    assert (state.physics.motors.direct_force == 2).all()
    assert abs(np.mean(kicks > 1e-4) - 0.25) < 0.05
    assert_allclose([kicks[kicks > 1e-4].min(), kicks.max()], (1, 2), atol=0.03)


def test_bad_ranges_are_refused():
    with pytest.raises(ValueError, match=r"size is \(0, 1\); give 0 < low"):
        envs.Randomization(size=(0, 1))
    with pytest.raises(ValueError, match="latency.*at most 10 s"):
        envs.make(Probe(), randomize=envs.Randomization(latency=(0, 20)))
