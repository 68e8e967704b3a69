"""Gymnasium's two interfaces, over the pure environments."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from argusjax.envs._batch import Batch, OneWorld, Options
from argusjax.envs._forked import in_a_sound_process
from argusjax.envs._registry import task_of
from argusjax.envs._task import Episode, Task

_UNENDING = 2**31 - 1


def _metadata(render_mode: str | None, dt: float) -> dict[str, Any]:
    if render_mode not in (None, "rgb_array"):
        raise ValueError(f"render_mode is {render_mode!r}; use 'rgb_array' or None")
    return {"render_modes": ["rgb_array"], "render_fps": round(1 / dt)}


class Single(gymnasium.Env[Any, Any]):
    """One world. Gymnasium's `TimeLimit` wrapper ends its episodes."""

    metadata = _metadata(None, 1 / 30)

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
        if max_steps is not None and max_steps > task_of(task).max_steps:
            raise ValueError(
                f"max_steps is {max_steps}, but Gymnasium ends this task's episodes after "
                f"{task_of(task).max_steps} steps; give max_episode_steps={max_steps} instead"
            )
        steps = _UNENDING if max_steps is None else max_steps
        self._world = in_a_sound_process(
            OneWorld, Options(task, 1, steps, randomize, width, height)
        )
        self.observation_space, self.action_space, dt = self._world.description()
        self.metadata, self.render_mode = _metadata(render_mode, dt), render_mode
        self._is_seeded = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is None and not self._is_seeded:
            seed = int(self.np_random.integers(2**63))
        self._is_seeded = True
        return self._world.reset(seed), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != self.action_space.shape:
            raise ValueError(
                f"action has shape {np.shape(action)}; expected {self.action_space.shape}"
            )
        return tuple(self._world.step(np.asarray(action)))

    def render(self) -> Any:
        return self._world.picture() if self.render_mode else None


class Vector(VectorEnv[Any, Any, Any]):
    """All worlds at once. World k starts as a `Single` with the k-th seed does."""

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
        arrays: str = "numpy",
        render_mode: str | None = None,
        width: int = 480,
        height: int = 360,
    ) -> None:
        if arrays not in ("numpy", "jax"):
            raise ValueError(f"arrays is {arrays!r}; use 'numpy' or 'jax'")
        self.autoreset_mode, self._on_host = AutoresetMode(autoreset_mode), arrays == "numpy"
        steps = _UNENDING if max_episode_steps == -1 else max_episode_steps
        steps = steps if max_steps is None else max_steps
        options = Options(task, num_envs, steps, randomize, width, height)
        self._batch = batch = Batch(options, self._on_host)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space, self.single_action_space, dt = batch.description()
        self.metadata = _metadata(render_mode, dt) | {"autoreset_mode": self.autoreset_mode}
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.zeros(num_envs, bool)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        count, mask = self.num_envs, (options or {}).get("reset_mask")
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + count)
        seeds = [None] * count if seed is None else list(seed)
        if len(seeds) != count:
            raise ValueError(f"seed has {len(seeds)} entries; give {count}, or one integer")
        if mask is not None and (np.shape(mask) != (count,) or np.asarray(mask).dtype != bool):
            raise ValueError(f"reset_mask is {mask!r}; give {count} booleans")
        self._batch.reset(seeds, None if mask is None else np.asarray(mask))
        self._ended = self._ended & (False if mask is None else ~np.asarray(mask))
        return self._batch.observation(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        batch, stale = self._batch, self._ended
        if self.autoreset_mode == AutoresetMode.DISABLED and stale.any():
            raise gymnasium.error.ResetNeeded(
                f"environment {stale.argmax()} has ended; call reset(options={{'reset_mask': ...}})"
            )
        reward, terminated, truncated, info = batch.step(actions)
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            # For a world that ended a step ago, this step only starts the next episode.
            batch.restart(stale)
            reward = reward.__array_namespace__().where(stale, 0, reward)
            terminated, truncated = terminated & ~stale, truncated & ~stale
            self._ended = terminated | truncated
            return batch.observation(), reward, terminated, truncated, _with_masks(info, ~stale)

        ended, last = terminated | truncated, batch.observation()
        report = _with_masks(info, ~ended)
        if not self._on_host or ended.any():
            if self._on_host:
                seen, last = last, np.full(self.num_envs, None)
                for world in np.flatnonzero(ended):
                    last[world] = jax.tree.map(itemgetter(world), seen)
            final = {"final_obs": last, "final_info": _with_masks(info, ended)}
            report |= _with_masks(final, ended)
        batch.restart(ended)
        return batch.observation(), reward, terminated, truncated, report

    def render(self) -> Any:
        return tuple(map(self._batch.picture, range(self.num_envs))) if self.render_mode else None


def _with_masks(info: dict[str, Any], present: Any) -> dict[str, Any]:
    return info | {f"_{name}": present.copy() for name in info}
