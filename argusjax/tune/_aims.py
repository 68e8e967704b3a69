"""The aims of `motor_gains`. Each has a loss, as residuals, and measures that judge the result.

Positions are `(..., variations, ticks, joints)`, after each tick.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from argusjax._scene import checks
from argusjax._scene.checks import Array
from argusjax._simulation import Simulation
from argusjax.tune._inputs import MAX_TICKS, Axes, float_array, require, tick_count

# A term has residuals, and the derivative of each by the signal that it depends on.
Term = tuple[Array, Array]

_TOLERANCE = 0.02  # The default tolerance is this share of the distance to travel.
_LEAST_OVERSHOOT = 0.05  # An overshoot of this share of the tolerance counts as none.
_LATE = 3.0  # This is the weight of an error after the deadline.
_BRIEFEST, _LONGEST = 10, 600  # These bound the expected duration of a step, in ticks.


class Walls(NamedTuple):
    """The shape of a step's penalties."""

    # Penalties begin at this share of the allowed error, so the optimum is within it.
    margin: float
    softness: float  # This is the width of a penalty's rounded corner, in tolerances.
    overshoot: float  # This is the weight of the penalty on overshoot.


# Soft penalties converge quickly, but their optimum may miss an aim that leaves little room.
SOFT, SHARP = Walls(0.6, 0.1, 30.0), Walls(0.9, 0.01, 3.0)


class Measures(NamedTuple):
    """Each measure is `(..., variations, joints)`."""

    met: np.ndarray
    rms_error: Array
    settle_time: Array | None
    overshoot: Array | None


@dataclass(frozen=True)
class Trajectory:
    commands: Array  # (variations, ticks, joints)
    tolerance: Array  # (variations, 1, joints)
    pace: float  # This time scale, in seconds, sets the first guesses.

    def terms(self, position: Array) -> list[Term]:
        scale = 1 / (self.tolerance * np.sqrt(self.commands.size))
        return [((position - self.commands) * scale, scale + np.zeros_like(position))]

    def measures(self, position: Array) -> Measures:
        error = _rms(position - self.commands)
        return Measures(error <= self.tolerance[:, 0], error, None, None)

    def fault(self, measures: Measures, at: tuple[int, int]) -> str:
        allowed = self.tolerance[:, 0][at]
        return f"has an RMS error of {measures.rms_error[at]:.3g}, not {allowed:.3g}"


@dataclass(frozen=True)
class Step:
    commands: Array
    tolerance: Array
    pace: float
    step: Array  # (variations, 1, joints): from the start to the target
    overshoot: Array  # This has the same shape, and is how far a joint may pass the target.
    settle_time: Array | None  # (joints,); None for as soon as can be
    dt: float
    walls: Walls = SOFT

    @property
    def times(self) -> Array:
        return self.dt * np.arange(1.0, 1 + self.commands.shape[1])[:, None]

    def terms(self, position: Array) -> list[Term]:
        error, side = position - self.commands, np.sign(self.step)
        weight: Any = (self.times / self.pace) ** 2
        if self.settle_time is not None:
            # The penalty starts a tick early, since the joint enters the band between two ticks.
            weight = _LATE * (self.times > self.settle_time - self.dt * (1 - 1e-6))
        margin = self.walls.margin
        return [
            self._penalty(np.abs(error) - margin * self.tolerance, np.sign(error), weight),
            self._penalty(error * side - margin * self.overshoot, side, self.walls.overshoot),
        ]

    def _penalty(self, excess: Array, slope: Array, weight: Any) -> Term:
        """Return a residual whose square is `x² / √(1 + x²)`.

        Here `x` is a softplus of the excess, in tolerances.
        """
        scale, softness = np.sqrt(weight / self.commands.size), self.walls.softness
        excess = excess / (softness * self.tolerance)
        x = softness * np.logaddexp(excess, 0)
        growth = np.exp(excess - x / softness) * (1 + x * x / 2) / (1 + x * x) ** 1.25
        return scale * x / (1 + x * x) ** 0.25, scale * growth * slope / self.tolerance

    def measures(self, position: Array) -> Measures:
        error = position - self.commands
        settled = self._settled(np.abs(error) - self.tolerance)
        past = np.maximum(error * np.sign(self.step), 0).max(axis=-2)
        deadline = _deadline(self.settle_time, self.times[-1])
        share = past / np.where(self.step == 0, 1, np.abs(self.step))[:, 0]
        met = (settled <= deadline) & (past <= self.overshoot[:, 0])
        return Measures(met, _rms(error), settled, share)

    def _settled(self, excess: Array) -> Array:
        """Interpolate when each joint last enters the band. It is infinite if one ends outside."""
        first = np.broadcast_to(np.abs(self.step) - self.tolerance, excess[..., :1, :].shape)
        excess = np.concatenate([first, excess], axis=-2)
        before, after = excess[..., :-1, :], excess[..., 1:, :]
        enters = (before > 0) & (after <= 0)
        times = self.times + self.dt * after / np.where(enters, before - after, 1)
        return np.where(after[..., -1, :] > 0, np.inf, np.where(enters, times, 0).max(axis=-2))

    def fault(self, measures: Measures, at: tuple[int, int]) -> str:
        assert measures.settle_time is not None and measures.overshoot is not None
        time, end = measures.settle_time[at], self.times[-1, 0]
        deadline = _deadline(self.settle_time, end + np.zeros(self.step.shape[2]))[at[1]]
        if time <= deadline:
            allowed = self.overshoot[:, 0][at] / abs(self.step[:, 0][at])
            return f"overshoots by {measures.overshoot[at]:.2%}, not {allowed:.2%}"
        if np.isinf(time):
            return f"has not settled after {end:.3g} s"
        return f"settles in {time:.3g} s, not {deadline:.3g}"


def _deadline(settle_time: Array | None, end: Array) -> Array:
    """Return the deadline. By default, a joint must stay settled for the rollout's last fifth."""
    return 0.8 * end if settle_time is None else settle_time


def _rms(error: Array) -> Array:
    return np.sqrt(np.mean(error**2, axis=-2))


def step_aim(
    sim: Simulation,
    joints: Axes,
    acceleration: Array,
    *,
    target: Any,
    settle_time: Any,
    overshoot: Any,
    tolerance: Any,
    duration: float | None,
) -> Step:
    """Build the aim of a step. `acceleration` is what the force cap gives each unloaded joint."""
    target = joints.numbers("target", target, sim.worlds) + np.zeros((sim.worlds, 1))
    _require_within_limits(sim, joints, target)
    step = (target - np.asarray(sim.joints(joints.names).position, float))[:, None]
    tolerance = _tolerance(joints, tolerance, np.abs(step))
    if overshoot is None:
        allowed = tolerance
    else:
        share = joints.numbers("overshoot", overshoot)
        if ((share < 0) | (share > 1)).any():
            raise ValueError(f"overshoot is {overshoot!r}; give a share of the step, from 0 to 1")
        allowed = np.maximum(share * np.abs(step), _LEAST_OVERSHOOT * tolerance)

    # A bang-bang move, with full force one way and then the other, takes this long.
    needed = 2 * np.sqrt(np.abs(step[:, 0]) / acceleration).max() + _longest_delay(sim, joints)
    pace = span = float(np.clip(needed, _BRIEFEST * sim.dt, _LONGEST * sim.dt))
    if settle_time is not None:
        settle_time = joints.positive("settle_time", settle_time)[0]
        tick_count("settle_time", settle_time.max(), sim.dt)
        pace, span = max(settle_time.min(), needed, sim.dt), max(settle_time.max(), span)
        pace = min(pace, span)
    duration = 3 * span if duration is None else checks.positive("duration", duration)
    if settle_time is not None and duration <= settle_time.max():
        raise ValueError(
            f"duration is {duration:g}, and settle_time {settle_time.max():g}; give a longer "
            "duration, so that the joint is seen to stay"
        )
    commands = np.repeat(target[:, None], tick_count("duration", duration, sim.dt), axis=1)
    return Step(commands, tolerance, pace, step, allowed, settle_time, sim.dt)


def trajectory_aim(sim: Simulation, joints: Axes, trajectory: Any, tolerance: Any) -> Trajectory:
    path = float_array("trajectory", trajectory)
    shapes = (joints.shape, (sim.worlds, *joints.shape))
    if path.ndim == 0 or path.shape[1:] not in shapes or not 2 <= len(path) <= MAX_TICKS:
        shared, each = (", ".join(["ticks", *map(str, shape)]) for shape in shapes)
        raise ValueError(
            f"trajectory has shape {path.shape}; expected ({shared}) for all worlds, or ({each}) "
            f"for one per world, with 2 to {MAX_TICKS:,} ticks"
        )
    require("trajectory", path, np.abs(path) < 1e9, "give finite positions")
    path = path.reshape(len(path), -1, len(joints)) + np.zeros((sim.worlds, 1))
    _require_within_limits(sim, joints, path)
    start = np.asarray(sim.joints(joints.names).position, float)
    travel = np.ptp(np.concatenate([start[None], path]), axis=0)
    # The pace is the time in which the fastest joint covers its range.
    speed = np.abs(np.diff(path, axis=0)).max(axis=0) / np.where(travel > 0, travel, 1)
    pace = sim.dt * np.clip(1 / max(speed.max(), 1 / len(path)), _BRIEFEST, _LONGEST)
    return Trajectory(path.swapaxes(0, 1), _tolerance(joints, tolerance, travel[:, None]), pace)


def _tolerance(joints: Axes, tolerance: Any, travel: Array) -> Array:
    if tolerance is not None:
        return joints.positive("tolerance", tolerance, len(travel))[:, None] + 0 * travel
    farthest = travel.max(axis=2, keepdims=True)
    if (still := farthest.ravel() < 1e-6).any():
        raise ValueError(
            f"in world {still.argmax()} the joints are already where they should go; give another "
            "target, or a tolerance= in radians or metres within which to hold them"
        )
    return _TOLERANCE * np.where(travel > _TOLERANCE * farthest, travel, farthest)


def _require_within_limits(sim: Simulation, joints: Axes, positions: Array) -> None:
    low, high = np.asarray(sim.joints(joints.names).limits, float)
    slack = 1e-6 * (1 + np.abs(positions))
    if (outside := np.argwhere((positions < low - slack) | (positions > high + slack))).size:
        at, place = tuple(outside[0]), tuple(outside[0][-2:])
        raise ValueError(
            f"joint {joints.names[at[-1]]!r} is to reach {positions[at]:g}, outside its limits "
            f"({low[place]:g}, {high[place]:g}); aim within them, or widen them"
        )


def _longest_delay(sim: Simulation, joints: Axes) -> float:
    servos = (sim.joint(name).servo for name in joints.names)
    return max((float(np.max(servo.delay)) for servo in servos if servo is not None), default=0)
