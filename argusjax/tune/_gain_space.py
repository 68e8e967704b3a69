"""The bounds and starts of `motor_gains`. They are logarithms, which keep the gains positive."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from argusjax._errors import UnknownName
from argusjax._scene.checks import Array
from argusjax.tune._inputs import Axes
from argusjax.tune._search import Search

# A critically damped joint settles within 2% after this many times 1 / ω.
_SETTLING = 6.0


class GainSpace:
    """`units` is `(worlds, joints)`, and converts acceleration gains to the tuned units."""

    def __init__(
        self,
        joints: Axes,
        kinds: tuple[str, ...],
        bounds: Mapping[str, Any] | None,
        units: Array,
        pace: float,
        dt: float,
    ) -> None:
        self._joints, self._kinds = joints, kinds
        self._units, self._heaviest = np.exp(np.log(units).mean(axis=0)), units.max(axis=0)
        self._frequency = _SETTLING / pace
        slowest, fastest = self._frequency / 20, max(2 / dt, 4 * self._frequency)
        ranges = {
            "stiffness": (slowest**2, fastest**2),
            "damping": (slowest, 4 * fastest),
            "integral_gain": (slowest**3, fastest**3),
        }
        ends = {
            kind: np.array(ranges[kind])[:, None] * (units.min(axis=0), self._heaviest)
            for kind in kinds
        }
        if not isinstance(bounds, Mapping | None):
            raise TypeError(f"bounds is {bounds!r}; give a dict, such as {{'damping': (1, 50)}}")
        for kind, pair in (bounds or {}).items():
            if kind not in kinds:
                raise UnknownName("tuned gain", kind, kinds, "bounds")
            what = f"bounds[{kind!r}]"
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise ValueError(f"{what} is {pair!r}; expected (low, high)")
            ends[kind] = np.concatenate([joints.positive(f"an end of {what}", end) for end in pair])
            if (ends[kind][0] > ends[kind][1]).any():
                raise ValueError(f"{what} is {pair!r}; give (low, high) with low <= high")
        self.box = np.log(np.concatenate(list(ends.values()), axis=1))

    def starts(self, search: Search) -> Array:
        """Return starts around the first, which is critically damped at the aim's pace."""
        count = len(self._joints)
        spread = search.spread(3 * count).reshape(-1, 3, count).swapaxes(0, 1)
        frequency = self._frequency * 4 ** (1.5 * spread[0] - 0.5)
        frequency[0] = self._frequency
        ratio, share = 2 ** (2 * spread[1] - 1), 0.1 * 3 ** (2 * spread[2] - 1)
        gains = (frequency**2, 2 * ratio * frequency, share * frequency**3)[: len(self._kinds)]
        return np.clip(np.log(np.hstack([gain * self._units for gain in gains])), *self.box)

    def stiffest(self) -> list[Array]:
        """Return the stiffest gains within bounds, both critically and lightly damped."""
        low, high = np.exp(self.box)
        count = len(self._joints)
        critical = 2 * np.sqrt(high[:count] * self._heaviest)
        return [
            np.clip(np.concatenate([high[:count], ratio * critical, low[2 * count :]]), low, high)
            for ratio in (1, 0.25)
        ]

    def at_bounds(self, point: Array) -> list[str]:
        names = [f"{joint}.{kind}" for kind in self._kinds for joint in self._joints.names]
        return [names[k] for k in np.flatnonzero((np.abs(point - self.box) < 1e-3).any(axis=0))]
