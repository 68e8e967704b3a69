"""A task as two pure functions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._backend.devices import placed
from argusjax._data.state import State
from argusjax._handles.divergence import DivergenceWatch
from argusjax._math.records import changes, record, select_worlds, with_changes, zeros_like
from argusjax._scene import checks
from argusjax._simulation import Simulation
from argusjax.envs._randomization import Randomization
from argusjax.envs._task import Episode, Task

# Ended worlds restart in chunks of `_SHARE` of the batch, but of at least `_FEWEST` worlds.
_SHARE, _FEWEST = 1 / 64, 32


@record
class EnvState:
    """What `Env.reset` and `Env.step` return. Every array but `key` has the world axis first."""

    observation: Any
    """Act on this: `(worlds, n)`, or a dict. A world that was just reset shows its new episode."""
    reward: jax.Array
    """This is the last step's reward: `(worlds,)`."""
    terminated: jax.Array
    """This is true where the task ended the episode, or the world failed: `(worlds,)`."""
    truncated: jax.Array
    """This is true where the episode ran out of steps and did not terminate: `(worlds,)`."""
    final_observation: Any
    """This is the observation that the last step led to, before any reset."""
    info: dict[str, jax.Array]
    """This has the task's reports, `"episode_return"` and `"episode_steps"`, before any reset."""
    physics: State
    """This is the simulation's state. Read it through `Env.simulation`."""
    memory: dict[str, Any]
    """These are the arrays that the task keeps in `Episode.memory`."""
    steps: jax.Array
    """This counts the steps of the present episode: `(worlds,)`."""
    total_reward: jax.Array
    """This sums the rewards of the present episode: `(worlds,)`."""
    key: jax.Array
    """One random key serves all worlds."""

    @property
    def done(self) -> jax.Array:
        """Return whether the episode terminated or was truncated in the last step: `(worlds,)`."""
        return self.terminated | self.truncated


class Env:
    """Many worlds of a task, with a pure `reset` and `step`. Get one from `make`.

    It has the attributes `task`, `worlds`, `action_size`, `max_steps`, and `dt`, which is the
    length of a step in seconds.
    """

    def __init__(
        self,
        task: Task,
        *,
        worlds: int = 1,
        max_steps: int | None = None,
        randomize: bool | Callable[[Episode], object] = False,
        autoreset: bool = True,
        devices: Sequence[Any] | None = None,
    ) -> None:
        if not isinstance(task, Task):
            raise TypeError(f"task is {task!r}; give a task's name, or an instance of a Task")
        if not (isinstance(randomize, bool) or callable(randomize)):
            raise TypeError(f"randomize is {randomize!r}; give True, a Randomization or a function")
        name, most = type(task).__name__, 2**31 - 1
        self.task = task
        self.action_size = checks.whole_number(
            f"{name}.action_size", getattr(task, "action_size", None), 1, most
        )
        self.max_steps = checks.whole_number(
            "max_steps", task.max_steps if max_steps is None else max_steps, 1, most
        )
        self._ticks = checks.whole_number(f"{name}.ticks", task.ticks, 1, most)
        self._randomize = (
            (task.randomization or Randomization()) if randomize is True else randomize or None
        )
        self._autoreset = bool(autoreset)
        self._sim = Simulation(task.scene(), worlds=worlds, devices=devices)
        self.worlds, self.dt = self._sim.worlds, self._sim.dt * self._ticks
        self._watch = DivergenceWatch(self._sim.model.topology, once=True)
        self._advance = jax.jit(lambda state, action: changes(self._advanced(state, action), state))
        # Every episode starts through this one function, which is most of a task's compile time.
        self._restart = jax.jit(lambda state, *rest: changes(self._restarted(state, *rest), state))
        self._shapes = jax.eval_shape(self._first, jax.random.key(0), self._sim.state)

    @property
    def observation_size(self) -> Any:
        """Return the `n` of an observation `(worlds, n)`, or a dict of such numbers."""
        return jax.tree.map(lambda array: array.shape[1], self._shapes.observation)

    def simulation(self, state: EnvState) -> Simulation:
        """Return a simulation that holds the worlds of this state, to read, check or show."""
        return self._sim.with_state(state.physics)

    def reset(self, key: jax.Array) -> EnvState:
        """Start an episode in every world."""
        is_key = isinstance(key, jax.Array) and (
            key.shape == () if jnp.issubdtype(key.dtype, jax.dtypes.prng_key) else key.ndim == 1
        )
        if not is_key:
            raise TypeError(f"key is {key!r}; give one key for all worlds: jax.random.key(seed)")
        key = key if key.shape == () else jax.random.wrap_key_data(key)
        state = self.restart(self._blank(key), where=True)
        return replace(state, final_observation=state.observation)

    def _blank(self, key: jax.Array) -> EnvState:
        """A state of the right shapes, in which no episode has started."""
        mesh, shapes = self._sim.model.target.mesh, replace(self._shapes, physics=None, key=None)
        with jax.core.eval_context():
            zeros = jax.tree.map(lambda a: placed(np.zeros(a.shape, a.dtype), mesh), shapes)
        return replace(zeros, physics=self._sim.state, key=key)

    def step(self, state: EnvState, action: Any) -> EnvState:
        """Act with `(worlds, action_size)` numbers, which are clipped to ±1."""
        if not isinstance(state, EnvState):
            raise TypeError(f"state is a {type(state).__name__}; give what reset or step returned")
        action, expected = jnp.asarray(action), (len(state.steps), self.action_size)
        if action.shape != expected:
            raise ValueError(f"action has shape {action.shape}; expected {expected}")
        before, state = state.physics, with_changes(state, self._advance(state, action))
        self._watch.look(before.divergence, state.physics.divergence, wait=False)
        return (
            with_changes(state, self._restart(state, state.done, None))
            if self._autoreset
            else state
        )

    def restart(self, state: EnvState, *, where: Any, seeds: Any = None) -> EnvState:
        """Start new episodes where the mask `(worlds,)` is true. The last step's reports stay.

        With `seeds`, which are `(worlds,)` integers, each start depends on its own seed alone.
        """
        if seeds is not None and np.shape(seeds) != state.steps.shape:
            raise ValueError(f"seeds has shape {np.shape(seeds)}; expected {state.steps.shape}")
        seeds = None if seeds is None else jnp.asarray(seeds, np.uint32)
        mask = jnp.broadcast_to(self.simulation(state)._view.mask(where), state.steps.shape)
        return with_changes(state, self._restart(state, mask, seeds))

    def _first(self, key: jax.Array, physics: State) -> EnvState:
        """A first state, which is only traced for its shapes."""
        start = self._started(key, physics, jnp.arange(len(physics.ticks)))
        never, zero = jnp.zeros_like(physics.diverged), start["total_reward"]
        reports = {"reward": zero, "terminated": never, "truncated": never}
        state = EnvState(**start, **reports, final_observation=None, info={}, key=key)
        # Only the shapes of a step's reports are needed, so it is traced without its physics.
        action = jnp.zeros((len(zero), self.action_size), zero.dtype)
        info = jax.eval_shape(lambda: self._advanced(state, action, moves=False).info)
        return replace(state, final_observation=state.observation, info=zeros_like(info))

    def _started(self, key: jax.Array, physics: State, index: jax.Array) -> dict[str, Any]:
        """The fields of a state that a new episode sets, in the worlds with these indices."""
        sim, dtype = self._sim.with_state(physics), physics.bodies.position.dtype
        steps, action = (
            jnp.zeros_like(physics.ticks),
            jnp.zeros((sim.worlds, self.action_size), dtype),
        )
        sim.reset(parameters=self._randomize is not None)
        episode = Episode(sim, key, index, {}, steps, action)
        if self._randomize is not None:
            self._randomize(episode)
        # The user's own function may have called one. Every trace of a start finds the same.
        self._lasting = episode._randomization
        if self._lasting is not None:
            self._lasting._begin(episode, self.dt)
        self.task.reset(episode)
        observation = self._observed(episode)
        memory = self._per_world("memory", episode.memory, sim.worlds)
        total = jnp.zeros(sim.worlds, dtype)
        return {
            "observation": observation,
            "physics": sim.state,
            "memory": memory,
            "steps": steps,
            "total_reward": total,
        }

    def _advanced(self, state: EnvState, action: jax.Array, moves: bool = True) -> EnvState:
        key, own = jax.random.split(state.key)
        sim, dtype = self.simulation(state), state.total_reward.dtype
        action = jnp.clip(action.astype(dtype), -1, 1)
        episode = Episode(sim, own, jnp.arange(sim.worlds), state.memory, state.steps, action)
        advance = partial(sim.step, self._ticks) if moves else lambda: None
        if self._lasting is not None:
            self._lasting._step(self.task, episode, self.dt, advance)
        else:
            self.task.act(episode, action)
            advance()
        episode.steps = steps = state.steps + 1
        reward = self._one_each("reward", self.task.reward(episode), sim.worlds).astype(dtype)
        ended = self._one_each("terminated", self.task.terminated(episode), sim.worlds)
        observation = self._observed(episode)

        failed = sim.diverged | ~jnp.isfinite(action).all(axis=1)
        reward, ended = jnp.where(failed, 0, reward), ended.astype(bool) | failed
        total = state.total_reward + reward
        info = self._per_world("info", episode.info, sim.worlds)
        return EnvState(
            observation=observation,
            reward=reward,
            terminated=ended,
            truncated=(steps >= self.max_steps) & ~ended,
            final_observation=observation,
            info=info | {"episode_return": total, "episode_steps": steps},
            physics=sim.state,
            memory=self._remembered(episode.memory, state.memory, sim.worlds),
            steps=steps,
            total_reward=total,
            key=key,
        )

    def _restarted(self, state: EnvState, where: jax.Array, seeds: jax.Array | None) -> EnvState:
        """Few worlds end in a step, so only those are gathered, started and put back."""
        key, own = jax.random.split(state.key)
        worlds = len(where)
        if seeds is None:
            seeds = jnp.arange(worlds)
        else:
            key, own = state.key, jax.random.key(0)
        size = min(worlds, max(_FEWEST, int(worlds * _SHARE)))
        names = ("observation", "physics", "memory", "steps", "total_reward")
        fields = {name: getattr(state, name) for name in names}
        rank = jnp.cumsum(where, dtype=jnp.int32)

        def restart(now: tuple[jax.Array, Any]) -> tuple[jax.Array, Any]:
            done, fields = now
            # Indices past the last ended world are out of range, so their writes are dropped.
            index = jnp.searchsorted(rank, done + 1 + jnp.arange(size, dtype=rank.dtype))
            old = jax.tree.map(lambda a: a.at[index].get(mode="clip"), fields["physics"])
            new = self._started(own, old, seeds.at[index].get(mode="clip"))
            written = jax.tree.map(lambda a, b: a.at[index].set(b, mode="drop"), fields, new)
            return done + size, written

        def at_once() -> Any:
            return select_worlds(where, self._started(own, state.physics, seeds), fields)

        if self._sim.model.target.mesh is not None:  # A gather would move worlds between devices.
            return replace(state, key=key, **at_once())
        if size == worlds:
            return replace(state, key=key, **lax.cond(where.any(), at_once, lambda: fields))
        started = lax.while_loop(lambda now: now[0] < rank[-1], restart, (jnp.int32(0), fields))[1]
        return replace(state, key=key, **started)

    def _observed(self, episode: Episode) -> Any:
        observation = self.task.observe(episode)
        parts = observation.values() if isinstance(observation, dict) else [observation]
        for part in parts:
            if not isinstance(part, jax.Array) or part.ndim != 2 or len(part) != episode.sim.worlds:
                found = f"shape {part.shape}" if hasattr(part, "shape") else repr(type(part))
                raise ValueError(
                    f"{type(self.task).__name__}.observe gave {found}; expected (worlds, n), or a "
                    "dict of such arrays: join the parts with jnp.column_stack"
                )
        dtype = episode.sim.state.bodies.position.dtype
        return jax.tree.map(lambda part: part.astype(dtype), observation)

    def _one_each(self, method: str, value: Any, worlds: int) -> jax.Array:
        if value is None or jnp.shape(value) not in ((), (worlds,)):
            found = "None" if value is None else f"shape {jnp.shape(value)}"
            raise ValueError(
                f"{type(self.task).__name__}.{method} gave {found}; expected (worlds,)"
            )
        return jnp.broadcast_to(value, worlds)

    def _per_world(self, what: str, entries: dict[str, Any], worlds: int) -> dict[str, jax.Array]:
        """Give each entry a world axis. A lone number is repeated for all worlds."""
        arrays = {name: jnp.asarray(value) for name, value in entries.items()}
        for name, array in arrays.items():
            if array.shape[:1] not in ((), (worlds,)):
                raise ValueError(
                    f"{what}[{name!r}] of {type(self.task).__name__} has shape {array.shape}; "
                    "give a number, or an array whose first axis is episode.sim.worlds"
                )
        return {
            name: jnp.broadcast_to(array, array.shape or worlds).astype(array.dtype)
            for name, array in arrays.items()
        }

    def _remembered(self, new: dict[str, Any], old: dict[str, Any], worlds: int) -> dict[str, Any]:
        new = self._per_world("memory", new, worlds)
        kinds = [
            {name: f"{array.dtype}{list(array.shape[1:])}" for name, array in sorted(each.items())}
            for each in (new, old)
        ]
        if kinds[0] != kinds[1]:
            raise ValueError(
                f"a step of {type(self.task).__name__} left the memory as {kinds[0]}, but reset "
                f"made {kinds[1]}; make every entry in reset, with the shape and type that it keeps"
            )
        return new

    def __repr__(self) -> str:
        sizes = f"{self.observation_size} observations, {self.action_size} actions"
        return (
            f"<Env {type(self.task).__name__}: {self.worlds:,} worlds, {sizes}, dt {self.dt:g} s>"
        )
