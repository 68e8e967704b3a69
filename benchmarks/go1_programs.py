"""What a user might write for a Go1: a jitted rollout, and a whole task. Each times its start."""

from time import perf_counter

import jax
import jax.numpy as jnp

import argusjax as aj
from argusjax import envs
from benchmarks.engines.argusjax import load
from benchmarks.models import Model, go1
from benchmarks.settings import COMMON_SUBSTEPS


def _reward(sim: aj.Simulation, command: jax.Array, effort: jax.Array, edited: bool) -> jax.Array:
    """The edit changes a weight and adds a term, so the traced program is another."""
    trunk = sim.entity("trunk")
    tracking = jnp.exp(-4 * jnp.sum((trunk.velocity[:, :2] - command) ** 2, axis=1))
    reward = tracking - (0.02 if edited else 0.01) * jnp.sum(effort**2, axis=1)
    return reward - 0.5 * trunk.velocity[:, 2] ** 2 if edited else reward


def _checked(rewards: jax.Array, start: float) -> dict[str, float]:
    jax.block_until_ready(rewards)
    seconds = perf_counter() - start
    if not jnp.isfinite(rewards).all():
        raise ArithmeticError("a reward is not finite")
    return {"seconds": seconds}


def in_jit(worlds: int, edited: bool) -> dict[str, float]:
    """Seconds from reading the file to the reward of one step inside the user's own `jit`."""
    model, start = go1(whole=True), perf_counter()
    sim = aj.Simulation(load(model, COMMON_SUBSTEPS), worlds=worlds)
    sim.reset(keyframe=model.keyframe)

    @jax.jit
    def step(state: aj.State, action: jax.Array) -> tuple[aj.State, jax.Array]:
        s = sim.with_state(state)
        s.set_controls(jnp.array(model.stance) + 0.25 * action)
        s.step()
        return s.state, _reward(s, jnp.array([0.5, 0]), action, edited)

    _, rewards = jax.block_until_ready(step(sim.state, jnp.zeros((worlds, model.actuators))))
    return _checked(rewards, start)


class Walk(envs.Task):
    """Walk at a drawn velocity, from a drawn pose, on noisy observations."""

    action_size = 12

    def __init__(self, model: Model, edited: bool) -> None:
        self.model, self.edited = model, edited

    def scene(self) -> aj.Scene:
        return load(self.model, COMMON_SUBSTEPS)

    def reset(self, episode: envs.Episode) -> None:
        sim, stance = episode.sim, jnp.array(self.model.stance)
        trunk, joints = sim.entity("trunk"), sim.joints(list(self.model.joints))
        trunk.set_position(episode.uniform((-0.5, -0.5, 0.31), (0.5, 0.5, 0.33)))
        trunk.set_orientation(aj.quat.from_euler(episode.uniform((0, 0, -3.1), (0, 0, 3.1))))
        trunk.set_velocity(episode.uniform(-0.2, 0.2, 3))
        joints.set_position(stance + episode.uniform(-0.1, 0.1, self.action_size))
        joints.set_velocity(episode.normal(0.1, self.action_size))
        episode.memory["command"] = episode.uniform(-1, 1, 2)

    def act(self, episode: envs.Episode, action: jax.Array) -> None:
        episode.sim.set_controls(jnp.array(self.model.stance) + 0.25 * action)

    def observe(self, episode: envs.Episode) -> jax.Array:
        trunk, joints = episode.sim.entity("trunk"), episode.sim.joints(list(self.model.joints))
        body = [aj.quat.rotate_inverse(trunk.orientation, trunk.velocity), trunk.gyro]
        sensed = jnp.column_stack([*body, self._up(episode), joints.position, joints.velocity])
        noisy = sensed + episode.normal(0.01, sensed.shape[1])
        return jnp.column_stack([noisy, episode.memory["command"], episode.action])

    def reward(self, episode: envs.Episode) -> jax.Array:
        return _reward(episode.sim, episode.memory["command"], episode.action, self.edited)

    def terminated(self, episode: envs.Episode) -> jax.Array:
        low = episode.sim.entity("trunk").position[:, 2] < 0.15
        return low | (self._up(episode)[:, 2] < 0.5)

    def _up(self, episode: envs.Episode) -> jax.Array:
        orientation = episode.sim.entity("trunk").orientation
        return aj.quat.rotate_inverse(orientation, jnp.array([0.0, 0, 1]))


def environment(worlds: int, edited: bool) -> dict[str, float]:
    """Seconds from reading the file to the end of the first `reset` and `step`."""
    model, start = go1(whole=True), perf_counter()
    env = envs.make(Walk(model, edited), worlds=worlds, randomize=True)
    state = env.reset(jax.random.key(0))
    state = jax.block_until_ready(env.step(state, jnp.zeros((worlds, env.action_size))))
    return _checked(state.reward, start)
