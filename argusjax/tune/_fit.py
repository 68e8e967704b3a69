"""Fitting a scene's parameters to logs."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import optax  # type: ignore
from numpy.typing import ArrayLike

from argusjax._scene import checks
from argusjax._scene.builder import Scene
from argusjax._scene.checks import Array
from argusjax._simulation import Simulation
from argusjax._view.plots import search_figure
from argusjax.tune._comparison import Comparison
from argusjax.tune._identifiability import identify
from argusjax.tune._inputs import Axes, own_simulation, with_shorter_ticks, with_worlds
from argusjax.tune._logs import Run, read_logs
from argusjax.tune._parameters import Parameter, write
from argusjax.tune._rig import Rig
from argusjax.tune._search import Search, Trials
from argusjax.tune._unknowns import Unknowns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LOSS_TOLERANCE = 1e-5
_HIDDEN_MASS = (
    "; acceleration-based gains hide mass and armature, so log a run in which the motor reaches "
    "a known max_force, or a known force acts"
)


@dataclass(frozen=True, eq=False)
class Fit:
    """What `fit` found. The dicts go by the names of the parameters."""

    values: dict[str, float]
    """These are the fitted values, in the units of the calls that set them."""
    standard_errors: dict[str, float]
    """1.96 of these, either way, are a 95% interval. They are infinite for unidentified parameters.

    They allow for correlated noise, for errors in the starts, and for the simulation's own error.
    """
    unidentified: dict[str, str]
    """The logs do not pin these parameters down, for the reasons given. Do not use their values."""
    at_bounds: tuple[str, ...]
    """These parameters ended on one of their bounds."""
    starts_overruled: bool
    """This is true if the logs contradict the runs' given starts, which were then fitted too."""
    converged: bool
    """This is true if the search came to rest."""
    rms_error: Any
    """The error is in radians or metres. It is a float, or has one for each measured joint."""
    residuals: Any = field(repr=False)
    """These are simulated less logged positions, NaN in gaps, shaped as `positions` for each run.
    """
    history: Array = field(repr=False)
    """This is the least mean square error so far, after each iteration: `(iterations,)`."""
    trials: Trials = field(repr=False)
    """This records what each start tried."""
    rollouts: int = field(repr=False)
    """This counts every world that was rolled out."""

    def plot(self) -> "Figure":
        """Plot what each start tried, by iteration. It needs matplotlib."""
        return search_figure(self.history, *self.trials, "mean square error")

    def apply(self, sim: Simulation) -> None:
        """Write the values to all worlds. Joints whose motors were fitted must have one."""
        parameters = tuple(Parameter(*name.rsplit(".", 1)) for name in self.values)
        written = sim.with_state(sim.state)
        write(written, parameters, np.tile(list(self.values.values()), (sim.worlds, 1)))
        sim.state = written.state


def fit(
    scene: Scene | Simulation,
    joints: str | Sequence[str],
    runs: Run | Sequence[Run],
    *,
    parameters: Mapping[str, tuple[float, float]],
    mode: str = "position",
    max_force: ArrayLike | None = None,
    stiffness: ArrayLike | None = None,
    damping: ArrayLike | None = None,
    scaling: str | None = None,
    measured: str | Sequence[str] | None = None,
    weights: ArrayLike = 1.0,
    guess: Mapping[str, float] | None = None,
    starts: int = 8,
    iterations: int = 100,
    seed: int = 0,
    optimizer: optax.GradientTransformation | None = None,
    progress: bool = True,
) -> Fit:
    """Find the `parameters`, within their bounds, with which the scene best repeats the runs.

    The runs' commands go to `joints`: as the targets of motors, whose known settings are those of
    `set_motor`, or with `mode="force"` as forces. Their positions are those of `measured`, by
    default the same joints. A `Simulation` has one world, or one for each run.
    """
    sim = own_simulation(scene)
    driven = Axes(sim, "joints", joints)
    seen = driven if measured is None else Axes(sim, "measured", measured)
    search = Search("fit", starts, iterations, seed, optimizer, progress)
    by_force = checks.one_of("mode", mode, ("position", "velocity", "force")) == "force"
    logs = read_logs(runs, driven, seen, sim.dt)
    if sim.worlds not in (1, len(logs)):
        raise ValueError(
            f"the simulation has {sim.worlds} worlds and there are {len(logs)} runs; "
            "give one world, or one for each run"
        )
    sim = with_worlds(sim, np.arange(len(logs)) % sim.worlds)
    if any(log.jumps_within_ticks for log in logs):
        sim = with_shorter_ticks(sim)
        logs = read_logs(runs, driven, seen, sim.dt)
    unknowns = Unknowns(sim, parameters, () if by_force else driven.names, seen, logs)
    first, weight = unknowns.starts(search, guess), seen.positive("weights", weights)[0]
    commands = np.array([log.tick_commands(max(log.ticks for log in logs)) for log in logs])
    known = {"max_force": max_force, "stiffness": stiffness, "damping": damping}
    _set_motors(sim, driven, unknowns, commands[:, 0], mode, scaling, known)

    rig = Rig(sim, unknowns.written, commands, driven=driven, measured=seen, by_force=by_force)
    comparison = Comparison(rig, unknowns, logs, weight)
    found = search.run(comparison.local, first, unknowns.box, _LOSS_TOLERANCE)
    each, uncertainty = comparison.judged(found.point)
    if overruled := uncertainty.contradicts_starts():
        freed, first = unknowns.freed(found.bests)
        earlier = found._replace(points=unknowns.freed(found.points)[1])
        unknowns, comparison = freed, Comparison(rig, freed, logs, weight)
        found = search.run(comparison.local, first, unknowns.box, _LOSS_TOLERANCE).after(earlier)
        each, uncertainty = comparison.judged(found.point)
    errors = uncertainty.errors(unknowns.trust(comparison.weight))
    spread, unidentified = identify(unknowns, found.point, *uncertainty.independent(), errors)
    for name, (_, quantity) in zip(unknowns.names, unknowns.parameters, strict=True):
        if name in unidentified and quantity in ("mass", "armature") and _hides_mass(sim, driven):
            unidentified[name] += _HIDDEN_MASS
    ends = unknowns.at_bounds(found.point)
    pressed = [name for name, end in zip(unknowns.names, ends, strict=True) if end]

    if not found.finished:
        warnings.warn(f"fit: stopped after {search.iterations} iterations; give more", stacklevel=2)
    if unidentified:
        listed = "; ".join(f"{name!r} ({reason})" for name, reason in unidentified.items())
        warnings.warn(f"fit: the logs do not identify {listed}", stacklevel=2)
    tried = np.moveaxis(unknowns.values(found.points), 2, 0)
    return Fit(
        values=dict(zip(unknowns.names, unknowns.values(found.point).tolist(), strict=True)),
        standard_errors=dict(zip(unknowns.names, spread.tolist(), strict=True)),
        unidentified=unidentified,
        at_bounds=tuple(name for name in pressed if name not in unidentified),
        starts_overruled=overruled,
        converged=found.finished,
        rms_error=seen.shown(np.sqrt(np.nanmean(np.concatenate(each) ** 2, axis=0))),
        residuals=seen.shown(each[0]) if isinstance(runs, Run) else list(map(seen.shown, each)),
        history=found.history,
        trials=Trials(found.losses, dict(zip(unknowns.names, tried, strict=True))),
        rollouts=rig.count,
    )


def _set_motors(
    sim: Simulation,
    driven: Axes,
    unknowns: Unknowns,
    first: Array,
    mode: str,
    scaling: str | None,
    known: dict[str, Any],
) -> None:
    if mode == "force":
        for name, value in (known | {"scaling": scaling}).items():
            if value is not None:
                raise ValueError(f"{name} belongs to a motor; leave it out with mode='force'")
        sim.joints(driven.names).set_force(first)
        return
    given = {
        name: driven.numbers(name, value, sim.worlds) + np.zeros_like(first)
        for name, value in known.items()
        if value is not None
    }
    for column, name in enumerate(driven.names):
        joint, settings = sim.joint(name), {key: value[:, column] for key, value in given.items()}
        assert joint.motor is not None
        if Parameter(name, "max_force") in unknowns.parameters:
            settings["max_force"] = np.zeros(sim.worlds)  # Each trial overwrites this cap.
        if "max_force" not in settings and np.any(joint.motor.mode == "none"):
            raise ValueError(
                f"the motor of joint {name!r} needs a cap; give max_force= (1e30 for none), "
                f"or fit '{name}.max_force'"
            )
        joint.set_motor(first[:, column], mode=mode, scaling=scaling, **settings)


def _hides_mass(sim: Simulation, driven: Axes) -> bool:
    motor = sim.joints(driven.names).motor
    assert motor is not None
    return bool(np.any((motor.mode != "none") & (motor.scaling == "acceleration")))
