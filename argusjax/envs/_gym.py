"""Gymnasium's two interfaces, over the pure environments. They take and give NumPy arrays."""

from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from argusjax._view.frame import frame
from argusjax.envs._env import Env, EnvState
from argusjax.envs._registry import make
from argusjax.envs._task import Episode, Task

_OWN_INFO = ("episode_return", "episode_steps")  # Gymnasium has its own wrapper for these.


_cached_make = lru_cache(maxsize=16)(make)


def _shared(task: Any, worlds: int, max_steps: int | None, randomize: Any) -> Env:
    """Return a cached environment, so that the many copies that libraries make compile once."""
    maker: Callable[..., Env] = _cached_make
    try:
        hash((task, randomize))
    except TypeError:  # A dataclass that is not frozen, for example, cannot be hashed.
        maker = make
    return maker(task, worlds=worlds, max_steps=max_steps, randomize=randomize, autoreset=False)


class _Batch:
    """The worlds behind either interface."""

    def __init__(self, env: Env, render_mode: str | None, width: int, height: int) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode is {render_mode!r}; use 'rgb_array' or None")
        self.env, self._size = env, {"width": width, "height": height}
        self._state: EnvState | None = None
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / env.dt)}
        self.action_space = gymnasium.spaces.Box(-1, 1, (env.action_size,), np.float32)
        spaces = jax.tree.map(
            lambda size: gymnasium.spaces.Box(-np.inf, np.inf, (size,), np.float32),
            env.observation_size,
        )
        self.observation_space = (
            gymnasium.spaces.Dict(spaces) if isinstance(spaces, dict) else spaces
        )

    @property
    def state(self) -> EnvState:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call reset() first")
        return self._state

    def reset(self, random: np.random.Generator) -> None:
        self._state = self.env.reset(jax.random.key(int(random.integers(2**31))))

    def restart(self, where: np.ndarray) -> None:
        if where.any():
            self._state = self.env.restart(self.state, where=where)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        actions = np.asarray(actions, np.float32)
        if not np.isfinite(actions).all():
            raise ValueError("an action is NaN or infinite; give numbers from -1 to 1")
        self._state = state = self.env.step(self.state, actions)
        info = {
            name: np.array(value) for name, value in state.info.items() if name not in _OWN_INFO
        }
        reward = np.array(state.reward, float)
        return reward, np.array(state.terminated), np.array(state.truncated), info

    def observation(self, world: Any = slice(None)) -> Any:
        return jax.tree.map(lambda part: np.array(part, np.float32)[world], self.state.observation)

    def picture(self, world: int) -> np.ndarray:
        sim, follow = self.env.simulation(self.state), self.env.task.follow
        return frame(sim._declared, sim.model, sim.state, world, follow=follow, **self._size)


class Single(gymnasium.Env[Any, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}

    def __init__(
        self,
        task: str | Task,
        *,
        max_steps: int | None = None,
        randomize: bool | Callable[[Episode], object] = False,
        render_mode: str | None = None,
        width: int = 480,
        height: int = 360,
    ) -> None:
        self._batch = batch = _Batch(
            _shared(task, 1, max_steps, randomize), render_mode, width, height
        )
        self.observation_space, self.action_space = batch.observation_space, batch.action_space
        self.metadata, self.render_mode = batch.metadata, render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._batch.reset(self.np_random)
        return self._batch.observation(0), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != self.action_space.shape:
            raise ValueError(
                f"action has shape {np.shape(action)}; expected {self.action_space.shape}"
            )
        reward, terminated, truncated, info = self._batch.step(np.asarray(action)[None])
        info = {name: value[0] for name, value in info.items()}
        return (
            self._batch.observation(0),
            float(reward[0]),
            bool(terminated[0]),
            bool(truncated[0]),
            info,
        )

    def render(self) -> Any:
        return self._batch.picture(0) if self.render_mode else None


class Vector(VectorEnv[Any, Any, Any]):
    metadata = {**Single.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        task: str | Task,
        *,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        max_steps: int | None = None,
        randomize: bool | Callable[[Episode], object] = False,
        render_mode: str | None = None,
        width: int = 480,
        height: int = 360,
    ) -> None:
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        env = _shared(task, num_envs, max_episode_steps or max_steps, randomize)
        self._batch = batch = _Batch(env, render_mode, width, height)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = {**batch.metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space = batch.observation_space
        self.single_action_space = batch.action_space
        self.observation_space = batch_space(batch.observation_space, num_envs)
        self.action_space = batch_space(batch.action_space, num_envs)
        self._ended = np.zeros(num_envs, bool)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if isinstance(seed, list | tuple):
            seed = int(np.random.SeedSequence([each or 0 for each in seed]).generate_state(1)[0])
        super().reset(seed=seed)
        if options and "reset_mask" in options:
            self._batch.restart(np.asarray(options["reset_mask"]))
            self._ended = self._ended & ~options["reset_mask"]
        else:
            self._batch.reset(self.np_random)
            self._ended = np.zeros(self.num_envs, bool)
        return self._batch.observation(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        batch, stale = self._batch, self._ended
        if self.autoreset_mode == AutoresetMode.DISABLED and stale.any():
            raise gymnasium.error.ResetNeeded(
                f"environment {stale.argmax()} has ended; call reset(options={{'reset_mask': ...}})"
            )
        reward, terminated, truncated, info = batch.step(actions)
        # For a world that ended a step ago, this step only starts the next episode.
        batch.restart(stale)
        reward[stale], terminated[stale], truncated[stale] = 0, False, False
        self._ended = ended = terminated | truncated
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            return batch.observation(), reward, terminated, truncated, _with_masks(info, ~stale)

        report = _with_masks(info, ~ended)
        if ended.any():
            last, seen = np.full(self.num_envs, None), batch.observation()
            for world in np.flatnonzero(ended):
                last[world] = jax.tree.map(itemgetter(world), seen)
            report |= _with_masks(
                {"final_obs": last, "final_info": _with_masks(info, ended)}, ended
            )
        batch.restart(ended)
        self._ended = stale
        return batch.observation(), reward, terminated, truncated, report

    def render(self) -> Any:
        return tuple(map(self._batch.picture, range(self.num_envs))) if self.render_mode else None


def _with_masks(info: dict[str, Any], present: np.ndarray) -> dict[str, Any]:
    return info | {f"_{name}": present.copy() for name in info}
