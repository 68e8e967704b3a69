"""Learn from the simulator's gradients, by the short-horizon actor-critic (Xu and others 2022).

python examples/short_horizon.py go1

The policy follows the gradient of a few steps' rewards, through the contacts. A critic says what
the state after them is worth, so no gradient has to cross a whole episode.
"""

import time
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import optax
from ppo import (
    DISCOUNT,
    ROBOTS,
    TRACE,
    Agent,
    command_line,
    new_agent,
    played,
    report_result,
    report_training,
)

from argusjax import envs

HORIZON, CRITIC_STEPS, NOISE = 12, 4, 0.15
REPORT_EVERY = 50  # iterations


@jax.custom_vjp
def tamed(action: jax.Array) -> jax.Array:
    """Pass actions on, but let no world's gradient be far longer than the usual one."""
    return action


def _shortened(_: None, slopes: jax.Array) -> tuple[jax.Array]:
    lengths = jnp.linalg.norm(slopes, axis=1, keepdims=True)
    return (slopes * jnp.minimum(1, 2 * jnp.median(lengths) / (lengths + 1e-20)),)


tamed.defvjp(lambda action: (action, None), _shortened)


def window(policy: Any, env: envs.Env, agent: Agent, state: envs.EnvState, noise: jax.Array) -> Any:
    """Return the loss of a few steps, the state after them, and what the critic learns from."""
    agent = agent._replace(weights=agent.weights | {"policy": policy})

    def step(now: Any, noise: jax.Array) -> Any:
        state, running = now
        after = env.step(state, tamed(agent.act(state.observation) + NOISE * noise))
        ahead = jnp.where(after.terminated, 0, agent.value(after.observation))
        ended = {name: jnp.sum(a * (after.done & running)) for name, a in after.info.items()}
        ended["episodes"] = jnp.sum(after.done & running)
        rows = state.observation, running, after.reward, ahead, after.done
        return (after, running & ~after.done), (rows, ended)

    start = state, jnp.ones(env.worlds, bool)
    (state, running), ((seen, counts, *rows), ended) = jax.lax.scan(step, start, noise)

    def back(later: jax.Array, row: Any) -> Any:
        reward, ahead, done = row
        return (reward + DISCOUNT * jnp.where(done, ahead, ahead + TRACE * (later - ahead)),) * 2

    returns = jax.lax.scan(back, rows[1][-1], rows, reverse=True)[1]
    return -returns[0].mean(), (state, running, (seen, counts, returns), ended)


def train(
    env: envs.Env, iterations: int, seed: int = 0
) -> Iterator[tuple[Agent, dict[str, float]]]:
    """Now and then, the agent and the means over the episodes that ended since the last time."""

    def adam(rate: float, updates: int) -> optax.GradientTransformation:
        rates = optax.linear_schedule(rate, rate / 20, updates)
        return optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rates, 0.7, 0.95))

    actor, critic = adam(2e-3, iterations), adam(2e-3, iterations * CRITIC_STEPS)

    @jax.jit
    def iterate(agent: Agent, moments: Any, state: envs.EnvState, count: int) -> Any:
        shape = HORIZON, env.worlds, env.action_size
        noise, policy = (
            jax.random.normal(jax.random.fold_in(key, count), shape),
            agent.weights["policy"],
        )
        slopes, found = jax.grad(window, has_aux=True)(policy, env, agent, state, noise)
        state, running, (seen, counts, returns), ended = found
        change, own = actor.update(slopes, moments[0])

        def miss(value: Any) -> jax.Array:
            guess = agent._replace(weights={"value": value}).value(seen)
            return jnp.mean(counts * (guess - returns) ** 2)

        def fit(now: Any, _: None) -> Any:
            change, moments = critic.update(jax.grad(miss)(now[0]), now[1])
            return (optax.apply_updates(now[0], change), moments), None

        value, other = jax.lax.scan(fit, (agent.weights["value"], moments[1]), length=CRITIC_STEPS)[
            0
        ]
        weights = agent.weights | {"policy": optax.apply_updates(policy, change), "value": value}
        mean = agent.mean + (seen.mean(axis=(0, 1)) - agent.mean) / count
        square = agent.square + ((seen**2).mean(axis=(0, 1)) - agent.square) / count
        state = env.restart(state, where=~running)
        return Agent(weights, mean, square), (own, other), state, jax.tree.map(jnp.sum, ended)

    key, first, start = jax.random.split(jax.random.key(seed), 3)
    agent, state = new_agent(env, first), env.reset(start)
    moments, sums = (actor.init(agent.weights["policy"]), critic.init(agent.weights["value"])), {}
    for count in range(1, iterations + 1):
        agent, moments, state, ended = iterate(agent, moments, state, count)
        sums = {name: sums.get(name, 0) + float(total) for name, total in ended.items()}
        if count % REPORT_EVERY == 0 or count == iterations:
            episodes = int(sums.pop("episodes"))
            means, sums = {name: total / episodes for name, total in sums.items() if episodes}, {}
            yield agent, {"steps": count * HORIZON * env.worlds, "episodes": episodes, **means}


def main() -> None:
    options = command_line(__doc__, iterations=2000, worlds=32).parse_args()
    start = time.perf_counter()
    # A restart has no gradient, so worlds are restarted between the windows.
    randomize = options.task in ROBOTS
    env = envs.make(options.task, worlds=options.worlds, randomize=randomize, autoreset=False)
    agent, curve = report_training(train(env, options.iterations, options.seed), start)
    env = envs.make(options.task, worlds=1024, randomize=randomize)
    report_result(env, agent, curve, options)
    if options.html:
        played(env, agent.act).save_html(options.html)


if __name__ == "__main__":
    main()
