"""The unknowns of `fit`: the parameters, then the starting states that the runs do not give."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from argusjax._errors import UnknownName
from argusjax._scene import checks
from argusjax._scene.checks import Array
from argusjax._simulation import Simulation
from argusjax.tune._inputs import Axes
from argusjax.tune._logs import Log
from argusjax.tune._parameters import Parameter, named
from argusjax.tune._search import Search

# A range from zero is searched evenly below this share of it, and by ratios above.
_EVEN_BELOW = 0.02
_BRISK = 0.1  # The unit of starting velocity covers a joint's range in this many seconds.


class Unknowns:
    """A point of the search has a logarithm for each parameter, then scaled starting values."""

    def __init__(
        self,
        sim: Simulation,
        bounds: Mapping[str, Any],
        motors: tuple[str, ...],
        measured: Axes,
        logs: list[Log],
    ) -> None:
        if not isinstance(bounds, Mapping) or not bounds:
            raise ValueError(
                f"parameters is {bounds!r}; give a dict of bounds, "
                f"such as {{'{measured.names[0]}.friction': (0, 10)}}"
            )
        self.names = tuple(bounds)
        self.parameters = tuple(named(sim, name, motors) for name in bounds)
        pairs = zip(self.parameters, bounds.values(), strict=True)
        self.low, self.high = np.array([_range(sim, *pair) for pair in pairs]).T
        self._shift = np.where(self.low > 0, 0, _EVEN_BELOW * self.high)

        # Each run's world takes the parameters, then its joints' positions and velocities.
        self.written = self.parameters + tuple(
            Parameter(name, kind) for kind in ("position", "velocity") for name in measured.names
        )
        self._start = np.array([log.first_motion() for log in logs])
        free = np.ones(self._start.shape, bool)
        for run, log in enumerate(logs):
            for kind, value in enumerate(log.start):
                if value is not None:
                    self._start[run, kind], free[run, kind] = value, False
            # A start that was copied from the first sample has that sample's noise.
            free[run, 0] |= self._start[run, 0] == log.positions[0]
        positions = np.concatenate([log.positions for log in logs])
        self.travel = np.maximum(np.nanmax(positions, 0) - np.nanmin(positions, 0), 1e-6)
        self._unit = np.concatenate([self.travel, self.travel / _BRISK])
        self._intervals = np.array([log.intervals() for log in logs])
        self._start = self._start.reshape(len(logs), -1)
        self._vary(free.reshape(len(logs), -1))

    def _vary(self, free: np.ndarray) -> None:
        self._free = free
        # This marks the unknowns among the parameters and all the starts.
        self.fitted = np.r_[np.ones(len(self.names), bool), free.ravel()]
        self.size = len(self.names) + int(free.sum())
        # Runs are independent, so one world's derivative serves the same start in each.
        self.varied = np.flatnonzero(np.r_[np.ones(len(self.names)), self._free.any(axis=0)])

        self.box = np.tile([[-10.0], [10.0]], self.size)
        self.box[:, : len(self.names)] = np.log(np.array([self.low, self.high]) + self._shift)

    def freed(self, points: Array) -> tuple["Unknowns", Array]:
        """Return unknowns that include the given starts, and these points in terms of them."""
        other = copy.copy(self)
        other._vary(np.ones_like(self._free))
        wider = np.zeros((*points.shape[:-1], other.size))
        wider[..., self.fitted] = points
        return other, wider

    def trust(self, weight: Array) -> Array:
        """Return the weight of each start, were it given, where samples have this `weight`.

        A position counts as one sample, and a velocity as the slope from one to the next. Rest is
        exact. The parameters come first, with no weight.
        """
        at_rest = np.split(self._start, 2, axis=1)[1] == 0
        samples = np.hstack([np.ones(at_rest.shape), np.where(at_rest, np.inf, self._intervals)])
        return np.r_[np.zeros(len(self.names)), (samples * np.tile(weight, 2) * self._unit).ravel()]

    def starts(self, search: Search, guess: Mapping[str, float] | None) -> Array:
        count = len(self.names)
        low, high = self.box[:, :count]
        points = np.zeros((search.starts, self.size))
        points[:, :count] = low + (high - low) * search.spread(count)
        if not isinstance(guess, Mapping | None):
            raise TypeError(f"guess is {guess!r}; give a dict from parameters to numbers")
        for name, given in (guess or {}).items():
            if name not in self.names:
                raise UnknownName("fitted parameter", name, self.names, "guess")
            k, value = self.names.index(name), checks.not_negative(f"guess[{name!r}]", given)
            if not self.low[k] <= value <= self.high[k]:
                raise ValueError(
                    f"guess[{name!r}] is {value:g}; give a value within its bounds, "
                    f"({self.low[k]:g}, {self.high[k]:g})"
                )
            points[0, k] = np.log(value + self._shift[k])
        return points

    def values(self, points: Array) -> Array:
        """Return the parameters' values at these points: `(..., parameters)`."""
        return np.clip(self.rates(points) - self._shift, self.low, self.high)

    def at_bounds(self, point: Array) -> np.ndarray:
        """Return which parameters are on one of their bounds."""
        return (np.abs(point - self.box) < 1e-4).any(axis=0)[: len(self.names)]

    def rates(self, points: Array) -> Array:
        """Return the derivative of each parameter by its coordinate."""
        return np.exp(points[..., : len(self.names)])

    def per_run(self, points: Array) -> Array:
        """Return the values to write to each run's world: `(points, runs, written)`."""
        offsets = np.zeros((len(points), *self._free.shape))
        offsets[:, self._free] = points[:, len(self.names) :]
        shared = np.repeat(self.values(points)[:, None], len(self._free), axis=1)
        return np.concatenate([shared, self._start + offsets * self._unit], axis=2)

    def jacobian(self, points: Array, run: int, slopes: Array) -> Array:
        """Expand a run's `(points, varied, samples)` derivatives to `(points, size, samples)`."""
        count, free = len(self.names), self._free[run]
        first = count + self._free[:run].sum()
        whole = np.zeros((len(points), self.size, slopes.shape[2]))
        whole[:, :count] = slopes[:, :count] * self.rates(points)[..., None]
        own = slopes[:, count:][:, free[self.varied[count:] - count]]
        whole[:, first : first + free.sum()] = own * self._unit[free, None]
        return whole


def _range(sim: Simulation, parameter: Parameter, pair: Any) -> Array:
    what = f"parameters[{str(parameter)!r}]"
    low, high = ends = checks.numbers(what, pair, (2,))
    if not 0 <= low < high:
        raise ValueError(f"{what} is {pair!r}; give (low, high) with 0 <= low < high")
    if parameter.quantity == "mass" and low == 0:
        raise ValueError(f"{what} is {pair!r}; give masses of more than zero")
    if parameter.quantity == "delay":
        servo = sim.joint(parameter.owner).servo
        assert servo is not None
        if high > (most := float(np.min(servo.max_delay))) * (1 + 1e-6):
            raise ValueError(
                f"{what} is {pair!r}, past the servo's max_delay of {most:g}; "
                f"call scene.add_servo({parameter.owner!r}, max_delay={high:g})"
            )
        ends[1] = min(high, most)
    return ends
