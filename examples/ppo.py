"""PPO on optax, with the environment and the updates in one jitted function.

python examples/ppo.py door
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import argusjax as aj
from argusjax import envs

HORIZON, EPOCHS, MINIBATCHES = 32, 4, 8
DISCOUNT, TRACE, CLIP = 0.98, 0.95, 0.2
ITERATIONS = {"door": 60, "cartpole": 60, "dock": 200, "ant": 200}  # 150 for the others
ITERATIONS |= {"go1": 200, "go1_rough": 200, "lift": 100, "tool": 250}
WORLDS = {"lift": 256, "tool": 256}  # 1,024 for the others
ROBOTS = "go1", "go1_rough", "lift", "tool"  # These learn with their randomisation.


class Agent(NamedTuple):
    weights: dict[str, Any]
    mean: jax.Array  # this and the next scale the observations
    square: jax.Array

    @staticmethod
    def load(path: str) -> "Agent":
        """Read what `--policy` wrote."""
        layers = [(0, 0)] * 3
        like: Any = {"policy": layers, "value": layers, "log_spread": 0}, 0, 0
        with np.load(path) as arrays:
            return Agent(*jax.tree.unflatten(jax.tree.structure(like), list(arrays.values())))

    def network(self, name: str, observation: jax.Array) -> jax.Array:
        spread = jnp.sqrt(jnp.maximum(self.square - self.mean**2, 1e-4))
        x = jnp.clip((observation - self.mean) / spread, -5, 5)
        *hidden, (matrix, bias) = self.weights[name]
        for inner, offset in hidden:
            x = jnp.tanh(x @ inner + offset)
        return x @ matrix + bias

    def act(self, observation: jax.Array) -> jax.Array:
        return self.network("policy", observation)

    def value(self, observation: jax.Array) -> jax.Array:
        return self.network("value", observation)[..., 0] / (1 - DISCOUNT) ** 0.5

    def log_density(self, observation: jax.Array, action: jax.Array) -> jax.Array:
        spread = jnp.exp(self.weights["log_spread"])
        return jax.scipy.stats.norm.logpdf(action, self.act(observation), spread).sum(axis=-1)


def new_agent(env: envs.Env, key: jax.Array, width: int = 64) -> Agent:
    def layers(key: jax.Array, outputs: int) -> list[Any]:
        sizes = (env.observation_size, width), (width, width), (width, outputs)
        triples = zip(jax.random.split(key, 3), sizes, (1, 1, 0.01), strict=True)
        return [(jax.random.normal(k, s) * g / s[0] ** 0.5, jnp.zeros(s[1])) for k, s, g in triples]

    policy, value = jax.random.split(key)
    weights = {"policy": layers(policy, env.action_size), "value": layers(value, 1)}
    weights["log_spread"] = jnp.full(env.action_size, -1.0, float)
    return Agent(weights, jnp.zeros(env.observation_size), jnp.ones(env.observation_size))


def collect(env: envs.Env, agent: Agent, state: envs.EnvState, key: jax.Array) -> Any:
    """The next state, a batch to learn from, and sums over the episodes that ended."""

    def step(state: envs.EnvState, noise: jax.Array) -> Any:
        action = agent.act(state.observation) + noise * jnp.exp(agent.weights["log_spread"])
        after = env.step(state, action)
        # An episode that only ran out of time is worth what its last observation is.
        ahead = jnp.where(after.terminated, 0, agent.value(after.final_observation))
        ended = {name: jnp.sum(value * after.done) for name, value in after.info.items()}
        rows = state.observation, action, after.reward + DISCOUNT * ahead, after.done
        return after, (rows, ended | {"episodes": after.done.sum()})

    noise = jax.random.normal(key, (HORIZON, env.worlds, env.action_size))
    state, ((seen, actions, targets, done), ended) = jax.lax.scan(step, state, noise)
    values = agent.value(seen)

    def back(later: jax.Array, row: Any) -> Any:
        return (row[0] + DISCOUNT * TRACE * jnp.where(row[1], 0, later),) * 2

    advantages = jax.lax.scan(back, 0 * values[0], (targets - values, done), reverse=True)[1]
    batch = seen, actions, agent.log_density(seen, actions), advantages, advantages + values
    batch = jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:]), batch)
    return state, batch, jax.tree.map(jnp.sum, ended)


def loss(weights: dict[str, Any], agent: Agent, batch: Any) -> jax.Array:
    (seen, actions, before, advantages, returns), agent = batch, agent._replace(weights=weights)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    ratio = jnp.exp(agent.log_density(seen, actions) - before)
    gain = jnp.minimum(ratio * advantages, jnp.clip(ratio, 1 - CLIP, 1 + CLIP) * advantages)
    return (1 - DISCOUNT) * jnp.mean((agent.value(seen) - returns) ** 2) - gain.mean()


def train(
    env: envs.Env, iterations: int, seed: int = 0
) -> Iterator[tuple[Agent, dict[str, float]]]:
    """After each iteration, the agent and the means over the episodes that ended in it."""
    rate = optax.linear_schedule(2e-3, 1e-4, iterations * EPOCHS * MINIBATCHES)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate))

    @jax.jit
    def iterate(agent: Agent, moments: Any, state: envs.EnvState, count: int) -> Any:
        acting, shuffling = jax.random.split(jax.random.fold_in(key, count))
        state, batch, ended = collect(env, agent, state, acting)

        def update(now: Any, rows: jax.Array) -> Any:
            gradient = jax.grad(loss)(now[0], agent, jax.tree.map(lambda a: a[rows], batch))
            change, moments = optimizer.update(gradient, now[1])
            return (optax.apply_updates(now[0], change), moments), None

        order = jnp.tile(jax.random.permutation(shuffling, len(batch[0])), EPOCHS)
        rows = order.reshape(EPOCHS * MINIBATCHES, -1)
        weights, moments = jax.lax.scan(update, (agent.weights, moments), rows)[0]
        mean = agent.mean + (batch[0].mean(axis=0) - agent.mean) / count
        square = agent.square + ((batch[0] ** 2).mean(axis=0) - agent.square) / count
        return Agent(weights, mean, square), moments, state, ended

    key, first, start = jax.random.split(jax.random.key(seed), 3)
    agent, state = new_agent(env, first), env.reset(start)
    moments = optimizer.init(agent.weights)
    for count in range(1, iterations + 1):
        agent, moments, state, ended = iterate(agent, moments, state, count)
        episodes = int(ended.pop("episodes"))
        means = {name: float(total) / episodes for name, total in ended.items() if episodes}
        yield agent, {"steps": count * HORIZON * env.worlds, "episodes": episodes, **means}


def evaluate(env: envs.Env, policy: Callable[[Any], jax.Array], seed: int) -> dict[str, float]:
    """The means of what each world's first episode reports at its end."""
    state, policy = env.reset(jax.random.key(seed)), jax.jit(policy)
    info, running = state.info, jnp.ones(env.worlds, bool)
    while running.any():
        state = env.step(state, policy(state.observation))
        info = {name: jnp.where(running, state.info[name], info[name]) for name in info}
        running &= ~state.done
    return {name: float(value.mean()) for name, value in info.items()}


def played(env: envs.Env, policy: Callable[[Any], jax.Array]) -> aj.Playback:
    """A playback of an episode in each of the first four worlds."""
    first, policy = env.reset(jax.random.key(0)), jax.jit(policy)

    def states(state: envs.EnvState) -> Iterator[aj.State]:
        for _ in range(min(env.max_steps, 250)):
            yield state.physics
            state = env.step(state, policy(state.observation))

    recording = aj.Recording(env.simulation(first), states(first), worlds=4, dt=env.dt)
    return aj.show(recording, follow=env.task.follow)


def command_line(
    description: str | None, iterations: int | None = None, worlds: int | None = None
) -> argparse.ArgumentParser:
    """The options that the learning examples share, with these defaults."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("task", choices=envs.NAMES)
    parser.add_argument("--iterations", type=int, default=iterations)
    parser.add_argument("--worlds", type=int, default=worlds)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", type=Path, help="write the learning curve here")
    parser.add_argument("--html", type=Path, help="write a playback of the policy here")
    return parser


def line(numbers: dict[str, float]) -> str:
    return "  ".join(f"{name} {value:.4g}" for name, value in numbers.items())


def report_training(
    training: Iterator[tuple[Agent, dict[str, float]]], start: float
) -> tuple[Agent, list[dict[str, float]]]:
    """Print the learning curve as it grows, and return the last agent and the curve."""
    curve = []
    for agent, means in training:  # noqa: B007
        curve.append({"seconds": time.perf_counter() - start, **means})
        print(line(curve[-1]), flush=True)
    return agent, curve


def report_result(
    env: envs.Env, agent: Agent, curve: list[dict[str, float]], options: argparse.Namespace
) -> None:
    """Print the agent's score on fresh seeds, and write it with the curve for `--json`."""
    print("on fresh seeds:", line(final := evaluate(env, agent.act, options.seed + 1000)))
    if options.json:
        options.json.write_text(json.dumps({"curve": curve, "final": final}))


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--policy", type=Path, help="write the policy here, as .npz")
    options, start = parser.parse_args(), time.perf_counter()
    worlds = options.worlds or WORLDS.get(options.task, 1024)
    env = envs.make(options.task, worlds=worlds, randomize=options.task in ROBOTS)
    iterations = options.iterations or ITERATIONS.get(options.task, 150)
    agent, curve = report_training(train(env, iterations, options.seed), start)
    report_result(env, agent, curve, options)
    if options.policy:
        np.savez(options.policy, *jax.tree.leaves(agent))
    if options.html:
        played(env, agent.act).save_html(options.html)


if __name__ == "__main__":
    main()
