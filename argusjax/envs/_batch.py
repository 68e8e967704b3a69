"""The mutable worlds behind Gymnasium's interfaces, each with a stream of starts of its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from argusjax._view.frame import frame
from argusjax.envs._env import Env, EnvState
from argusjax.envs._registry import make

_OWN_INFO = ("episode_return", "episode_steps")  # Gymnasium has its own wrapper for these.
# A world's next start has this much more than its last, modulo 2³². The draws hash that number.
_STRIDE = np.uint32(0x9E3779B9)

_cached_make = lru_cache(maxsize=16)(make)


class Options(NamedTuple):
    task: Any
    worlds: int
    max_steps: int | None
    randomize: Any
    width: int
    height: int

    def env(self) -> Env:
        """Return a cached environment, so that the many copies that libraries make compile once."""
        task, worlds, max_steps, randomize = self[:4]
        maker: Callable[..., Env] = _cached_make
        try:
            hash((task, randomize))
        except TypeError:  # A dataclass that is not frozen, for example, cannot be hashed.
            maker = make
        return maker(task, worlds=worlds, max_steps=max_steps, randomize=randomize, autoreset=False)


class Batch:
    def __init__(self, options: Options, on_host: bool = True) -> None:
        self._options, self._on_host, self._env = options, on_host, options.env()
        self._state: EnvState | None = None
        self._streams: Any = np.random.default_rng().integers(
            2**32, size=options.worlds, dtype=np.uint32
        )

    def __getstate__(self) -> Any:
        state = self._state and replace(self._state, key=jax.random.key_data(self._state.key))
        return self._options, self._on_host, jax.device_get((state, self._streams))

    def __setstate__(self, saved: Any) -> None:
        self._options, self._on_host, (state, self._streams) = saved
        self._env, state = self._options.env(), jax.device_put(state)
        self._state = state and replace(state, key=jax.random.wrap_key_data(state.key))

    def description(self) -> tuple[Any, Any, float]:
        """Return one world's observation space and action space, and the length of a step."""
        spaces = jax.tree.map(
            lambda size: gymnasium.spaces.Box(-np.inf, np.inf, (size,), np.float32),
            self._env.observation_size,
        )
        actions = gymnasium.spaces.Box(-1, 1, (self._env.action_size,), np.float32)
        seen = gymnasium.spaces.Dict(spaces) if isinstance(spaces, dict) else spaces
        return seen, actions, self._env.dt

    @property
    def state(self) -> EnvState:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call reset() first")
        return self._state

    def reset(self, seeds: Sequence[int | None], mask: np.ndarray | None) -> None:
        """Start the worlds of the mask, or all. A world without a seed goes on with its stream."""
        where, streams = (
            np.ones(len(seeds), bool) if mask is None else mask,
            np.array(self._streams),
        )
        for world in np.flatnonzero(where).tolist():
            if (seed := seeds[world]) is not None:
                if not isinstance(seed, int | np.integer) or seed < 0:
                    raise ValueError(
                        f"a seed is {seed!r}; give an integer of zero or more, or None"
                    )
                streams[world] = np.random.SeedSequence(seed).generate_state(1)[0]
        self._streams = streams
        if mask is None:
            # The draws within episodes, such as noise, come from one key for all worlds.
            words = np.random.SeedSequence(streams).generate_state(1)
            self._state = self._env._blank(jax.random.key(int(words[0]) // 2))
        self.restart(where)

    def restart(self, where: Any) -> None:
        if not self._on_host or where.any():
            self._state = self._env.restart(self.state, where=where, seeds=self._streams)
            self._streams = self._streams + where.astype(np.uint32) * _STRIDE

    def step(self, actions: Any) -> tuple[Any, Any, Any, dict[str, Any]]:
        if self._on_host and not np.isfinite(actions := np.asarray(actions, np.float32)).all():
            raise ValueError("an action is NaN or infinite; give numbers from -1 to 1")
        self._state = state = self._env.step(self.state, actions)
        info = {name: value for name, value in state.info.items() if name not in _OWN_INFO}
        if not self._on_host:
            return state.reward, state.terminated, state.truncated, info
        flags = np.array(state.terminated), np.array(state.truncated)
        return np.array(state.reward, float), *flags, jax.tree.map(np.array, info)

    def observation(self) -> Any:
        convert: Any = np.array if self._on_host else jnp.asarray
        return jax.tree.map(lambda part: convert(part, np.float32), self.state.observation)

    def picture(self, world: int) -> np.ndarray:
        sim, follow = self._env.simulation(self.state), self._env.task.follow
        size = {"width": self._options.width, "height": self._options.height}
        return frame(sim._declared, sim.model, sim.state, world, follow=follow, **size)


class OneWorld:
    """A batch of one world, without its axis."""

    def __init__(self, options: Options) -> None:
        self._batch = Batch(options)

    def description(self) -> tuple[Any, Any, float]:
        return self._batch.description()

    def reset(self, seed: int | None) -> Any:
        self._batch.reset([seed], None)
        return self._observation()

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, ended, cut, info = jax.tree.map(itemgetter(0), self._batch.step(action[None]))
        return self._observation(), float(reward), bool(ended), bool(cut), info

    def picture(self) -> np.ndarray:
        return self._batch.picture(0)

    def _observation(self) -> Any:
        return jax.tree.map(itemgetter(0), self._batch.observation())
