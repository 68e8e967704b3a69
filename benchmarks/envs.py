"""What an environment's step costs, against its physics alone."""

import argparse
from time import perf_counter
from typing import Any

import jax
import numpy as np

from argusjax import envs
from benchmarks import process

TARGET = 1.15
# The windows are short, so that the bare physics stays near the states that the environment has.
WINDOW, WINDOWS = 6, 40


def measure(name: str, worlds: int) -> str:
    env = envs.make(name, worlds=worlds)
    sim, random = env.simulation(state := env.reset(jax.random.key(0))), np.random.default_rng(0)

    @jax.jit
    def whole(state: envs.EnvState, actions: jax.Array) -> Any:
        def step(state: envs.EnvState, action: jax.Array) -> Any:
            state = env.step(state, action)
            return state, (state.observation, state.reward, state.done)

        return jax.lax.scan(step, state, actions)

    @jax.jit
    def bare(state: envs.EnvState, actions: jax.Array) -> Any:
        """The physics takes the same actions, since a body that is left alone costs less."""

        def step(physics: Any, action: jax.Array) -> Any:
            s = sim.with_state(physics)
            episode = envs.Episode(
                s, state.key, np.arange(worlds), state.memory, state.steps, action
            )
            env.task.act(episode, action)
            s.step(env.task.ticks)
            return s.state, None

        return jax.lax.scan(step, state.physics, actions)[0]

    times, ended = np.zeros((1 + WINDOWS, 2)), 0
    for row in times:
        actions = jax.device_put(random.uniform(-1, 1, (WINDOW, worlds, env.action_size)))
        start = perf_counter()
        jax.block_until_ready(bare(state, actions))
        middle = perf_counter()
        state, (_, _, done) = jax.block_until_ready(whole(state, actions))
        row[:], ended = (middle - start, perf_counter() - middle), ended + int(done.sum())
    steps, ratio = WINDOWS * WINDOW * worlds, times[1:, 1].sum() / times[1:, 0].sum()
    physics = times[1:, 0].mean() / (WINDOW * worlds) * 1e6
    verdict = "met" if ratio <= TARGET else "missed"
    cells = f"{ended / steps:.1%} | {physics:.2f} | {physics * ratio:.2f} | {ratio:.2f}, {verdict}"
    return f"| {name} | {cells} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.envs", description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=envs.NAMES, default=envs.NAMES)
    parser.add_argument("--worlds", type=int, default=1024, help="default: %(default)s")
    parser.add_argument("--core", type=int, help="default: the last one available")
    args = parser.parse_args()
    process.pin_or_refuse(parser, args.core)
    print(f"| Task | Resets a step | Physics, µs | Environment, µs | Ratio, at most {TARGET} |")
    print("|---|--:|--:|--:|--:|")
    for name in args.tasks:
        print(measure(name, args.worlds), flush=True)


if __name__ == "__main__":
    main()
