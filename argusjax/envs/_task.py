"""`Task`, which defines an environment, and the `Episode` that its methods are given."""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._scene.builder import Scene
from argusjax._simulation import Simulation
from argusjax.envs._draws import unit_draws


class Episode:
    """The present episodes of some worlds. Every array has the world axis first."""

    sim: Simulation
    """This is the simulation, whose handles the task reads and writes."""
    memory: dict[str, Any]
    """`Task.reset` makes these arrays, and any method may replace them."""
    info: dict[str, Any]
    """These arrays, such as `"success"`, are reported with this step."""
    steps: jax.Array
    """This counts the steps taken so far: `(worlds,)`."""
    action: jax.Array
    """This is the latest action, or zeros at the start: `(worlds, action_size)`."""

    def __init__(
        self,
        sim: Simulation,
        key: jax.Array,
        worlds: jax.Array,
        memory: dict[str, Any],
        steps: jax.Array,
        action: jax.Array,
    ) -> None:
        self.sim, self.memory, self.info = sim, dict(memory), {}
        self.steps, self.action = steps, action
        self._key, self._worlds, self._draws = key, worlds, 0
        self._randomization: Any = None  # A `Randomization` that is called notes itself here.

    def keys(self) -> jax.Array:
        """Return a new random key for each world, to draw with under `jax.vmap`: `(worlds,)`."""
        self._draws += 1
        key = jax.random.fold_in(self._key, self._draws)
        return jax.vmap(jax.random.fold_in, (None, 0))(key, self._worlds)

    def uniform(self, low: Any, high: Any, *shape: int) -> jax.Array:
        """Draw numbers between `low` and `high`: `(worlds, *shape)`.

        The bounds broadcast with `shape`, and are the same for all worlds.
        """
        low, high = jnp.asarray(low, float), jnp.asarray(high, float)
        shape = jnp.broadcast_shapes(shape, low.shape, high.shape)
        return low + (high - low) * self._unit_draws(shape)

    def normal(self, deviation: Any, *shape: int) -> jax.Array:
        """Draw normal numbers about zero, with this standard deviation: `(worlds, *shape)`."""
        deviation = jnp.asarray(deviation, float)
        units = self._unit_draws(jnp.broadcast_shapes(shape, deviation.shape))
        # The interval is open, since the inverse of the error function is infinite at its ends.
        least = np.nextafter(units.dtype.type(-1), 0)
        return math.sqrt(2) * jax.lax.erf_inv(units * 2 + least) * deviation

    def _unit_draws(self, shape: tuple[int, ...]) -> jax.Array:
        if jax.random.key_impl(self._key) != "threefry2x32":
            return jax.vmap(partial(jax.random.uniform, shape=shape))(self.keys())
        self._draws += 1
        return unit_draws(self.sim.model.target, self._key, self._draws, self._worlds, shape)


class Task(ABC):
    """The base class of tasks. All methods but `scene` are traced, for many worlds at once.

    A step calls `act`, advances `ticks` ticks, and calls `reward`, `terminated` and `observe`.
    """

    action_size: int
    """An action has this many numbers in each world."""
    max_steps: int = 1000
    """An episode is truncated after this many steps."""
    ticks: int = 1
    """A step advances the simulation by this many ticks."""
    follow: str | None = None
    """Pictures are centred on the body of this name."""
    randomization: Any = None
    """`randomize=True` uses this `Randomization`, or else the default one."""

    @abstractmethod
    def scene(self) -> Scene:
        """Build the scene that every world starts from."""

    def reset(self, episode: Episode) -> None:  # noqa: B027
        """Draw a start. The simulation has just been reset."""

    @abstractmethod
    def act(self, episode: Episode, action: jax.Array) -> None:
        """Apply `(worlds, action_size)` numbers from -1 to 1."""

    @abstractmethod
    def observe(self, episode: Episode) -> Any:
        """Return the observation: `(worlds, n)`, or a dict of such arrays."""

    @abstractmethod
    def reward(self, episode: Episode) -> jax.Array:
        """Return the reward for the step that was just taken: `(worlds,)`."""

    def terminated(self, episode: Episode) -> jax.Array:
        """Return whether the episode has ended for a reason other than time: `(worlds,)`."""
        return jnp.zeros(episode.sim.worlds, bool)
