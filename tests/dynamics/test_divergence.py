"""What users are told of a world that diverges."""

import warnings
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import argusjax as aj
from argusjax import envs
from tests.envs.tasks import Slide
from tests.support import doors


def pushed(sim):
    sim.entity("knob").apply_force((0, 1e30, 0), where=np.arange(4) == 2)


def driven(sim):
    sim.joint("hinge").set_force(1e20, where=np.arange(4) == 2)


def written(sim):
    bodies = sim.state.bodies
    sim.state = replace(
        sim.state, bodies=replace(bodies, velocity=bodies.velocity.at[2, 3].set(jnp.nan))
    )


@pytest.mark.parametrize(
    "spoil, words",
    [
        (pushed, "the force, torque or gravity on body 'knob' is far too large"),
        (driven, "the force on a joint of body 'door' is far too large"),
        (written, "body 'player' began the tick with a pose or a velocity that is not finite"),
    ],
)
@pytest.mark.parametrize("run", [lambda sim: sim.step(2), lambda sim: sim.rollout(2)])
def test_a_world_that_diverges_warns_once_with_the_body_and_the_cause(spoil, words, run):
    sim = doors()
    for _ in range(2):
        spoil(sim)
        with pytest.warns(UserWarning, match=f"world 2 diverged: {words}") as caught:
            for _ in range(3):
                run(sim)
        assert [each.filename for each in caught] == [__file__]
        sim.reset()


def test_single_ticks_warn_by_the_next_one_and_traced_ones_at_a_check():
    sim = doors()
    pushed(sim)
    traced = sim.with_state(jax.jit(aj.step)(sim.model, sim.state))
    with pytest.warns(UserWarning, match="world 2 diverged"):
        traced.check()
    with pytest.warns(UserWarning, match="world 2 diverged"):
        sim.step()
        sim.step()
    with warnings.catch_warnings(action="error"):
        sim.step(2)
        sim.check()


def test_an_environment_warns_once_though_its_worlds_restart():
    class Runaway(Slide):
        def act(self, episode, action):
            episode.sim.entity("puck").set_velocity(action * jnp.array([1e7, 0, 0]))

    env = envs.make(Runaway(), worlds=4)
    state = env.reset(jax.random.key(0))
    with pytest.warns(UserWarning, match="world 1 diverged: body 'puck' began") as caught:
        for _ in range(4):
            state = env.step(state, np.array([[0], [1.0], [0], [0]]))
    assert len(caught) == 1 and state.terminated.tolist() == [False, True, False, False]
