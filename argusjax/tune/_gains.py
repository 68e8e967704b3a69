"""Tuning position motors."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import optax  # type: ignore
from numpy.typing import ArrayLike

from argusjax._data.state import UNLIMITED
from argusjax._scene import checks
from argusjax._scene.builder import Scene
from argusjax._scene.checks import Array
from argusjax._simulation import Simulation
from argusjax._view.plots import search_figure
from argusjax.tune import _aims
from argusjax.tune._aims import Measures, Step, Trajectory
from argusjax.tune._gain_space import GainSpace
from argusjax.tune._inertia import felt_inertia
from argusjax.tune._inputs import Axes, float_array, own_simulation, require
from argusjax.tune._objective import Objective
from argusjax.tune._parameters import require_servo
from argusjax.tune._search import Found, Search, Trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Status = Literal["converged", "unfinished", "capped", "missed"]

_LOSS_TOLERANCE = 2e-4


@dataclass(frozen=True, eq=False)
class Gains:
    """What `motor_gains` found.

    A gain is a float, or `(joints,)` for a list of joints. The gains in force units and the
    measures have a world axis first if a `Simulation` was given.
    """

    stiffness: Any
    """Give this to `set_motor`, together with `scaling`."""
    damping: Any
    """Give this to `set_motor`, together with `scaling`."""
    integral_gain: Any
    """Give this to `set_servo`. It is `None` unless it was tuned."""
    scaling: str
    """The gains are scaled as an `"acceleration"` or as a `"force"`."""
    status: Status
    """The status is `"converged"`, `"capped"`, `"missed"` or `"unfinished"`."""
    message: str
    """This explains the status in words."""
    force_stiffness: Any = field(repr=False)
    """This is the stiffness in N·m/rad or N/m, in the starting pose."""
    force_damping: Any = field(repr=False)
    """This is the damping in N·m·s/rad or N·s/m, in the starting pose."""
    force_integral_gain: Any = field(repr=False)
    """This is the integral gain in N·m/(rad·s) or N/(m·s), in the starting pose."""
    settle_time: Any = field(repr=False)
    """The settling time is in seconds. It is `None` for a trajectory."""
    overshoot: Any = field(repr=False)
    """The overshoot is a share of the step. It is `None` for a trajectory."""
    rms_error: Any = field(repr=False)
    """The root mean square error is in radians or metres."""
    peak_force: Any = field(repr=False)
    """The motor's largest torque or force is in N·m or N."""
    loss: float = field(repr=False)
    """This is the loss that was minimised, at these gains."""
    history: Array = field(repr=False)
    """This is the least loss so far, after each iteration: `(iterations,)`."""
    trials: Trials = field(repr=False)
    """This records what each start tried."""
    rollouts: int = field(repr=False)
    """This counts every world that was rolled out."""
    _objective: Objective = field(repr=False)

    @property
    def converged(self) -> bool:
        """Return whether the search came to rest with the aim met in every world."""
        return self.status == "converged"

    def plot(self) -> "Figure":
        """Plot what each start tried, by iteration. It needs matplotlib."""
        return search_figure(self.history, *self.trials, "loss")

    def loss_at(
        self, *, stiffness: ArrayLike, damping: ArrayLike, integral_gain: ArrayLike | None = None
    ) -> Any:
        """Return the loss that was minimised, at other gains. Their leading axes broadcast."""
        objective = self._objective
        if integral_gain is not None and self.integral_gain is None:
            raise ValueError("integral_gain was not tuned; leave it out, or use integral=True")
        integral_gain = self.integral_gain if integral_gain is None else integral_gain
        arrays = []
        for kind, value in zip(objective.kinds, (stiffness, damping, integral_gain), strict=False):
            array = float_array(kind, value)
            flat = np.atleast_1d(array)
            require(kind, flat, (flat >= 0) & (flat <= UNLIMITED), "give zero or more, finite")
            arrays.append(array if objective.joints.shape else array[..., None])
        arrays = list(np.broadcast_arrays(*arrays, np.zeros(len(objective.joints))))[:-1]
        gains = np.concatenate(arrays, axis=-1)
        return objective.losses(gains.reshape(-1, gains.shape[-1])).reshape(gains.shape[:-1])[()]


def motor_gains(
    scene: Scene | Simulation,
    joints: str | Sequence[str],
    *,
    max_force: ArrayLike,
    target: ArrayLike | None = None,
    settle_time: ArrayLike | None = None,
    overshoot: ArrayLike | None = None,
    duration: float | None = None,
    trajectory: ArrayLike | None = None,
    tolerance: ArrayLike | None = None,
    effort: float = 0.01,
    integral: bool = False,
    scaling: str = "acceleration",
    bounds: Mapping[str, tuple[ArrayLike, ArrayLike]] | None = None,
    starts: int = 4,
    iterations: int = 100,
    seed: int = 0,
    optimizer: optax.GradientTransformation | None = None,
    progress: bool = True,
) -> Gains:
    """Find the gains of position motors that step to `target`, or follow `trajectory`.

    A step is to be within `tolerance` of the target from `settle_time` on, with the least effort,
    or without a `settle_time` as soon as can be. Given a `Simulation`, one set of gains serves all
    its worlds, from their present state. A result that has not converged gives a warning.

    Positions are in radians or metres, times in seconds, and `max_force` in N·m or N. `overshoot`
    is a share of the step, and `trajectory` has a row for each tick.
    """
    sim = own_simulation(scene)
    axes = Axes(sim, "joints", joints)
    search = Search("motor_gains", starts, iterations, seed, optimizer, progress)
    cap = axes.positive("max_force", max_force, sim.worlds) + np.zeros((sim.worlds, 1))
    effort = checks.not_negative("effort", effort)
    scaling = checks.one_of("scaling", scaling, ("acceleration", "force"))
    kinds = ("stiffness", "damping", "integral_gain")[: 3 if integral else 2]
    for name in axes.names if integral else ():
        require_servo(sim, name, "integral=True")
    if (target is None) == (trajectory is None):
        raise ValueError(
            "give either target=, for a step, or trajectory=, with a row for each tick"
        )
    inertia = felt_inertia(sim, axes)
    of_step: dict[str, Any] = dict(settle_time=settle_time, overshoot=overshoot, duration=duration)  # noqa: C408
    aim: Step | Trajectory
    if trajectory is None:
        aim = _aims.step_aim(
            sim, axes, cap / inertia, target=target, tolerance=tolerance, **of_step
        )
    elif extra := [name for name, value in of_step.items() if value is not None]:
        raise ValueError(f"{extra[0]} belongs to a step; leave it out with trajectory=")
    else:
        aim = _aims.trajectory_aim(sim, axes, trajectory, tolerance)
    units = inertia if scaling == "force" else np.ones_like(inertia)
    space = GainSpace(axes, kinds, bounds, units, aim.pace, sim.dt)

    def objective_with(cap: Any) -> Objective:
        capped = sim.with_state(sim.state)
        motors = capped.joints(axes.names)
        motors.set_motor(motors.position, mode="position", max_force=cap, scaling=scaling)
        return Objective(capped, axes, kinds, aim)

    objective = objective_with(cap)
    first = space.starts(search)
    # A joint that hardly works is measured against the force that would move it a fair way.
    least_force = np.minimum(cap, inertia * 25 * aim.tolerance[:, 0] / aim.pace**2)
    objective.weigh_effort(effort, np.exp(first[0]), least_force)
    objective, found, measures, peak = _searched(search, objective, first, space.box)
    gains = np.exp(found.point)

    # The cap is to blame where the motor reaches it, and could meet the aim without it.
    blamed, rollouts = ~measures.met & (peak >= 0.99 * cap).any(axis=1, keepdims=True), 0
    if blamed.any():
        uncapped = objective_with(UNLIMITED)
        met = [uncapped.judged(each)[0].met.all(axis=1) for each in (gains, *space.stiffest())]
        blamed &= np.logical_or.reduce(met)[:, None]
        rollouts = uncapped.rig.count
    pressed = space.at_bounds(found.point)
    status, message = _verdict(objective, found, measures, blamed, cap, pressed)
    if status != "converged":
        warnings.warn(f"motor_gains: {message}", stacklevel=2)

    def per_world(array: Array | None) -> Any:
        return (
            None if array is None else axes.shown(array[0] if isinstance(scene, Scene) else array)
        )

    tuned = dict(zip(kinds, np.split(gains, len(kinds)), strict=True))
    forces = {kind: gain * inertia / units for kind, gain in tuned.items()}
    tried = np.split(np.exp(found.points), len(kinds), axis=2)
    return Gains(
        stiffness=axes.shown(tuned["stiffness"]),
        damping=axes.shown(tuned["damping"]),
        integral_gain=axes.shown(tuned["integral_gain"]) if integral else None,
        scaling=scaling,
        status=status,
        message=message,
        force_stiffness=per_world(forces["stiffness"]),
        force_damping=per_world(forces["damping"]),
        force_integral_gain=per_world(forces.get("integral_gain")),
        settle_time=per_world(measures.settle_time),
        overshoot=per_world(measures.overshoot),
        rms_error=per_world(measures.rms_error),
        peak_force=per_world(peak),
        loss=found.loss,
        history=found.history,
        trials=Trials(found.losses, dict(zip(kinds, map(axes.shown, tried), strict=True))),
        rollouts=rollouts + objective.rig.count,
        _objective=objective,
    )


def _searched(
    search: Search, objective: Objective, first: Array, box: Array
) -> tuple[Objective, Found, Measures, Array]:
    """Run the search, and return it with the measures and peak forces of its best gains.

    Where those miss a step's deadline or overshoot, a second one puts that before effort.
    """
    found = search.run(objective.local, first, box, _LOSS_TOLERANCE)
    measures, peak = objective.judged(np.exp(found.point))
    if isinstance(objective.aim, Step) and found.finished and not measures.met.all():
        sharp = objective.sharpened()
        again = search.run(sharp.local, found.bests, box, _LOSS_TOLERANCE).after(found)
        judged = sharp.judged(np.exp(again.point))
        if judged[0].met.all():
            return sharp, again, *judged
    return objective, found, measures, peak


def _verdict(
    objective: Objective,
    found: Found,
    measures: Measures,
    blamed: np.ndarray,
    cap: Array,
    at_bounds: list[str],
) -> tuple[Status, str]:
    stopped = f"the search was stopped after {len(found.losses)} iterations; give more"
    if measures.met.all():
        if found.finished:
            return "converged", "the aim is met"
        return "unfinished", f"the aim is met, but {stopped}"

    capped = found.finished and blamed.any()
    faulty = blamed if capped else ~measures.met
    badness = measures.rms_error if measures.settle_time is None else measures.settle_time
    world, joint = map(int, np.unravel_index(np.where(faulty, badness, -1).argmax(), faulty.shape))
    missed = (~measures.met).any(axis=1).sum()
    fault = (
        f"joint {objective.joints.names[joint]!r} {objective.aim.fault(measures, (world, joint))}"
    )
    if len(cap) > 1:
        fault += f", in world {world} ({missed} of {len(cap)} worlds miss the aim)"
    if not found.finished:
        return "unfinished", f"{fault}, and {stopped}"
    if capped:
        return "capped", (
            f"max_force={cap[world, joint]:g} puts the aim out of reach: with the best gains "
            f"found, {fault}. Without the cap it can be met there; raise max_force, or ask for less"
        )
    if at_bounds:
        advice = f"At a bound: {', '.join(at_bounds)}; widen bounds=, or ask for less"
    else:
        advice = "Look for a delay, an obstacle or a max_speed, lower effort=, or give more starts="
    return "missed", f"with the best gains found, {fault}. {advice}"
