"""Logged runs, and the interpolation between their timestamps and the simulation's ticks."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from argusjax._scene.checks import Array
from argusjax.tune._inputs import Axes, float_array, require, tick_count
from argusjax.tune._rig import Motion

_ABRUPT = 0.1  # A jump of this share of a command's range counts as abrupt.


@dataclass(frozen=True, eq=False)
class Run:
    """One log: rising `times` in seconds, and for each a row of `commands` and of `positions`.

    Positions are in radians or metres. A command holds until the next. NaN marks a command or a
    position that was not logged. `start_position` and `start_velocity` are those of the measured
    joints at the first time. They are fitted where they are `None`, or if the logs contradict them.
    So is a `start_position` that merely repeats the first of `positions`.
    """

    times: ArrayLike
    commands: ArrayLike
    positions: ArrayLike
    _: KW_ONLY
    start_position: ArrayLike | None = None
    start_velocity: ArrayLike | None = 0.0


class Log:
    """A run, checked, with time counted from its start."""

    def __init__(self, what: str, run: Run, driven: Axes, measured: Axes, dt: float) -> None:
        times = float_array(f"{what}.times", run.times)
        if times.ndim != 1 or len(times) < 2:
            raise ValueError(f"{what}.times has shape {times.shape}; expected (2 or more samples,)")
        require(f"{what}.times", times, np.isfinite(times), "give finite seconds")
        rising = np.diff(times, prepend=-np.inf) >= 0
        require(f"{what}.times", times, rising, "that is before the one above; sort the rows")
        self.times, self._dt = times - times[0], dt
        if self.times[-1] == 0:
            raise ValueError(
                f"{what}.times are all {times[0]:g}; give each row's time, as float64 seconds"
            )
        self.ticks = tick_count(f"the length of {what}", self.times[-1], dt)
        self.commands = _table(f"{what}.commands", run.commands, len(times), driven)
        self.positions = _table(f"{what}.positions", run.positions, len(times), measured)
        self.seen = ~np.isnan(self.positions)
        self.start = [
            None if value is None else measured.numbers(f"{what}.start_{name}", value)[0]
            for name, value in (("position", run.start_position), ("velocity", run.start_velocity))
        ]

    @property
    def jumps_within_ticks(self) -> bool:
        """Return whether a command jumps so far inside a tick that the tick's mean hides it."""
        for column in self.commands.T:
            given = ~np.isnan(column)
            phase = self.times[given][1:] / self._dt % 1
            hidden = np.abs(np.diff(column[given])) * 4 * phase * (1 - phase)
            if (hidden > _ABRUPT * np.ptp(column[given])).any():
                return True
        return False

    def tick_commands(self, ticks: int) -> Array:
        """Return each tick's mean command: `(ticks, joints)`.

        The first command also holds before it was given.
        """
        edges, columns = self._dt * np.arange(ticks + 1), []
        for column in self.commands.T:
            given = ~np.isnan(column)
            knots = np.concatenate([[0], self.times[given][1:], [edges[-1] + self._dt]])
            area = np.concatenate([[0], np.cumsum(column[given] * np.diff(knots))])
            columns.append(np.diff(np.interp(edges, knots, area)) / self._dt)
        return np.stack(columns, axis=1)

    def sampled(self, motion: Motion) -> Array:
        """Interpolate `(..., 1 + ticks, joints)` of motion at the timestamps, by Hermite cubics.

        Straight lines would flatten every swing, which a fit would take for damping.
        """
        tick = np.minimum(self.times // self._dt, self.ticks - 1).astype(int)
        s = (self.times / self._dt - tick)[:, None]
        (start, end), (leaving, arriving) = (
            (part[..., tick, :], part[..., tick + 1, :]) for part in motion[:2]
        )
        bend = self._dt * s * (1 - s) * ((1 - s) * leaving - s * arriving)
        return start + (end - start) * s * s * (3 - 2 * s) + bend

    def intervals(self) -> Array:
        """Return the mean time between each joint's logged positions."""
        return self.times[-1] / np.maximum(self.seen.sum(axis=0) - 1, 1)

    def first_motion(self) -> Array:
        """Estimate the starting position and velocity: `(2, joints)`."""
        guess = np.zeros((2, self.positions.shape[1]))
        for joint, seen in enumerate(self.seen.T):
            times, positions = self.times[seen][:5], self.positions[seen, joint][:5]
            guess[0, joint] = positions[0]
            if times[-1] > times[0]:
                guess[1, joint] = (positions[-1] - positions[0]) / (times[-1] - times[0])
        return guess


def read_logs(runs: Any, driven: Axes, measured: Axes, dt: float) -> list[Log]:
    example = "give a Run(times, commands, positions), or a list of them"
    if isinstance(runs, Run):
        return [Log("the run", runs, driven, measured, dt)]
    if not isinstance(runs, Sequence):
        raise TypeError(f"runs is a {type(runs).__name__}; {example}")
    if not runs:
        raise ValueError(f"runs is empty; {example}")
    for index, run in enumerate(runs):
        if not isinstance(run, Run):
            raise TypeError(f"runs[{index}] is a {type(run).__name__}; {example}")
    return [Log(f"runs[{index}]", run, driven, measured, dt) for index, run in enumerate(runs)]


def _table(what: str, value: Any, rows: int, joints: Axes) -> Array:
    table = float_array(what, value)
    if table.shape != (rows, *joints.shape):
        raise ValueError(
            f"{what} has shape {table.shape}; expected {(rows, *joints.shape)}, a row for each time"
        )
    require(what, table, ~(np.abs(table) > 1e9), "give a finite number, or NaN for a gap")
    table = table.reshape(rows, -1)
    if (empty := np.isnan(table).all(axis=0)).any():
        raise ValueError(
            f"{what} of joint {joints.names[empty.argmax()]!r} are all NaN; give at least one, or "
            "leave the joint out (joints are those commanded, measured= those with positions)"
        )
    return table
