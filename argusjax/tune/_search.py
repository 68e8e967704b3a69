"""Least squares within a box, from many starts at once.

All starts take their steps together, so that one batch of worlds evaluates them all. SciPy's
`least_squares` drives one start at a time, and cannot hand its steps to an optax optimiser.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax  # type: ignore
from scipy.stats import qmc  # type: ignore
from tqdm.auto import tqdm  # type: ignore

from argusjax._scene import checks
from argusjax._scene.checks import Array
from argusjax.tune._trust_region import gauss_newton

_GAUSS_NEWTON = gauss_newton()
# A start ends after this many trials that leave its loss unchanged.
_PATIENCE = 2
# A start also ends when its step is this short, or when it is this near to a better start.
_SHORTEST, _NEAREST = 1e-5, 0.05


class Trials(NamedTuple):
    """What each start of a search tried. The entries are NaN once that start has ended."""

    loss: Array
    """The loss of each trial is `(iterations, starts)`."""
    values: dict[str, Array]
    """The values tried are `(iterations, starts, ...)`, by name."""


class Local(NamedTuple):
    """The quadratic model of a sum of squares at several points. A failed one has infinite loss."""

    loss: Array
    gradient: Array
    curvature: Array

    @staticmethod
    def of(residuals: Array, jacobian: Array, failed: Any) -> "Local":
        """Build it from `(points, residuals)` and `(points, parameters, residuals)` arrays."""
        sound = ~failed & np.isfinite(residuals).all(axis=1) & np.isfinite(jacobian).all((1, 2))
        residuals = np.where(sound[:, None], residuals, 0)
        jacobian = np.where(sound[:, None, None], jacobian, 0)
        return Local(
            np.where(sound, np.sum(residuals**2, axis=1), np.inf),
            2 * (jacobian @ residuals[..., None])[..., 0],
            2 * jacobian @ jacobian.swapaxes(1, 2),
        )


class Found(NamedTuple):
    point: Array
    loss: float
    bests: Array  # (starts, parameters)
    finished: bool  # This is true if the best start ended before the iteration limit.
    losses: Array  # (iterations, starts)
    points: Array  # (iterations, starts, parameters)

    @property
    def history(self) -> Array:
        return np.fmin.accumulate(np.fmin.reduce(self.losses, axis=1))

    def after(self, earlier: "Found") -> "Found":
        """Prepend the trials of an earlier search, which had as many starts."""
        return self._replace(
            losses=np.concatenate([earlier.losses, self.losses]),
            points=np.concatenate([earlier.points, self.points]),
        )


@dataclass
class Search:
    """The options of a search, checked."""

    name: str
    starts: int
    iterations: int
    seed: int
    optimizer: optax.GradientTransformation | None
    progress: bool

    def __post_init__(self) -> None:
        self.starts = checks.whole_number("starts", self.starts, 1, 10_000)
        self.iterations = checks.whole_number("iterations", self.iterations, 1, 1_000_000)
        self.seed = checks.whole_number("seed", self.seed, 0, 2**32 - 1)
        self._optimizer = _GAUSS_NEWTON if self.optimizer is None else self.optimizer
        fix = "give an optax optimiser without a line search, such as optax.adam(0.1)"
        if not isinstance(self._optimizer, optax.GradientTransformation):
            raise TypeError(f"optimizer is {self.optimizer!r}; {fix}")
        point = np.zeros((1, 1))
        local = Local(point[0], point, point[None])
        if self.optimizer is not None:
            try:
                state = _started(self._optimizer, point)
                _updated.eval_shape(self._optimizer, state, point, local, point[0], point[0])
            except TypeError as error:
                raise TypeError(f"optimizer needs more than gradients; {fix}") from error

    def spread(self, size: int) -> Array:
        """Return `(starts, size)` points in the unit cube: its centre, then a Latin hypercube."""
        scattered = qmc.LatinHypercube(size, rng=self.seed).random(self.starts - 1)
        return np.concatenate([np.full((1, size), 0.5), scattered])

    def run(
        self, evaluate: Callable[[Array], Local], first: Array, box: Array, tolerance: float
    ) -> Found:
        """Minimise from the `(starts, size)` points `first`, within `box`, which is `(low, high)`.

        A change of the loss by less than `tolerance` of it counts as none.
        """
        point = np.clip(first, *box)
        best, least = point.copy(), np.full(self.starts, np.inf)
        active, idle = np.ones(self.starts, bool), np.zeros(self.starts, int)
        state = _started(self._optimizer, point)
        losses: list[Array] = []
        points: list[Array] = []
        with tqdm(desc=self.name, total=self.iterations, disable=not self.progress) as bar:
            while active.any() and len(losses) < self.iterations:
                local = Local(*(_scattered(part, active) for part in evaluate(point[active])))
                losses.append(np.where(active, local.loss, np.nan))
                points.append(np.where(active[:, None], point, np.nan))
                same = np.isclose(losses[-1], least, rtol=tolerance, atol=0)
                idle = np.where(same, idle + 1, 0)
                better = losses[-1] < least
                best[better], least[better] = point[better], local.loss[better]

                moved, state = _updated(self._optimizer, state, point, local, *box)
                point = np.clip(np.asarray(moved, float), *box)
                active &= (idle < _PATIENCE) & (np.abs(point - best).max(axis=1) > _SHORTEST)
                active &= ~_overtaken(best, least)
                bar.set_postfix(loss=f"{least.min():.4g}", starts=active.sum(), refresh=False)
                bar.update()
            bar.total = bar.n
        if np.isinf(least).all():
            raise RuntimeError(
                f"{self.name}: from every start a world diverged, lost one of the joints or had "
                "no finite derivative; step the scene with such a motor to see which, and give "
                "it more substeps, a lower max_force or narrower bounds"
            )
        winner = int(least.argmin())
        trials = np.array(losses), np.array(points)
        return Found(best[winner], float(least[winner]), best, not active[winner], *trials)


def _scattered(rows: Array, active: np.ndarray) -> Array:
    whole = np.zeros((len(active), *rows.shape[1:]))
    whole[active] = rows
    return whole


def _overtaken(points: Array, losses: Array) -> np.ndarray:
    return np.array(
        [
            (np.abs(points[losses < loss] - point).max(axis=1) < _NEAREST).any()
            for point, loss in zip(points, losses, strict=True)
        ]
    )


@partial(jax.jit, static_argnums=0)
def _started(optimizer: Any, points: Any) -> Any:
    return jax.vmap(optimizer.init)(points)


@partial(jax.jit, static_argnums=0)
def _updated(optimizer: Any, state: Any, points: Any, local: Local, low: Any, high: Any) -> Any:
    def update(state: Any, point: jax.Array, local: Any) -> tuple[Any, Any]:
        step, state = optax.with_extra_args_support(optimizer).update(
            local.gradient,
            state,
            point,
            value=local.loss,
            curvature=local.curvature,
            low=low,
            high=high,
        )
        return optax.apply_updates(point, step), state

    return jax.vmap(update)(state, points, local)
