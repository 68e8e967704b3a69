"""Measure gradients: their cost in forward passes, accuracy through contacts, and memory."""

import argparse
from collections.abc import Callable
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks import process
from benchmarks.models import MODELS, TICK, TICKS, Array, controls
from benchmarks.report import table
from benchmarks.settings import COMMON_SUBSTEPS, DEFAULT_MODEL, PROBE_WORLDS, Setting

WORLDS, LONG_TICKS = 1024, 2000
MOST_PASSES, LEAST_RATIO, MOST_BYTES = 3.5, 5.0, 2 * 2**30
FIRST_SECONDS = 10.0  # from reading the MJCF to the first gradient, with no compiled code on disk
PARTS = ("speed", "mjx", "rollout", "step", "ant", "go1")
# The robots' gradients are taken in float64, over this many ticks, and have targets of their own.
ROBOT_TICKS, ROBOT_PASSES, ROBOT_SECONDS, ROBOT_SHARE = 10, 5.0, 30.0, 0.9
_ROBOT_WORLDS, _NUDGE, _DIRECTIONS = 256, 1e-6, 8

# With more than one iteration, MJX's solver is a loop that reverse mode cannot differentiate.
SETTINGS = {
    "argusjax": Setting("argusjax", "default", COMMON_SUBSTEPS),
    "mjx": Setting("mjx", "newton1", COMMON_SUBSTEPS),
}
# Its best of these counts. Without `remat`, all the worlds would need many gigabytes.
MJX_RUNS = ({"worlds": PROBE_WORLDS, "remat": False}, {"worlds": WORLDS, "remat": True})
_SECONDS = 15.0


def _compiled(function: Callable[..., Any], *arguments: Any) -> tuple[Callable[[], Any], float]:
    import jax

    arguments, start = jax.device_put(arguments), perf_counter()
    executable = jax.jit(function).lower(*arguments).compile()
    return lambda: jax.block_until_ready(executable(*arguments)), perf_counter() - start


def _timed(call: Callable[[], Any]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def _checked(gradient: Array) -> None:
    if not (np.isfinite(gradient).all() and np.any(gradient)):
        raise ArithmeticError("the gradient is zero or not finite")


def gradient_speed(engine: str, worlds: int, **options: Any) -> dict[str, Any]:
    """Time the gradient of all squared angles by every control, in turns with the forward pass."""
    import importlib

    import jax

    model, adapter = (
        MODELS[DEFAULT_MODEL](),
        importlib.import_module(f"benchmarks.engines.{engine}"),
    )
    start = perf_counter()
    run, state = adapter.program(model, SETTINGS[engine], worlds, **options)

    def loss(inputs: jax.Array, state: Any) -> jax.Array:
        return (run(state, inputs) ** 2).sum()

    # The gradient comes first, so that it finds none of the forward pass compiled.
    gradient, compile_seconds = _compiled(jax.grad(loss), controls(model, worlds), state)
    _checked(gradient())
    first_seconds = perf_counter() - start
    forward, _ = _compiled(loss, controls(model, worlds), state)
    rounds: list[tuple[float, float]] = []
    while np.sum(rounds) < _SECONDS:
        rounds.append((_timed(forward), _timed(gradient)))
    return {
        "speed": worlds * TICKS * TICK / min(seconds for _, seconds in rounds),
        "passes": median(both / one for one, both in rounds),
        "compile_seconds": compile_seconds,
        "first_seconds": first_seconds,
    }


def errors_by_world(losses: Callable[[Array], Any], inputs: Array, slopes: Array) -> Array:
    """Return each world's relative error against central differences, along random directions."""
    directions = np.random.default_rng(0).normal(size=(_DIRECTIONS, *inputs.shape))
    ends = np.array([[losses(inputs + sign * _NUDGE * a) for a in directions] for sign in (1, -1)])
    differences = (ends[0] - ends[1]) / (2 * _NUDGE)
    misses = np.linalg.norm((directions * slopes).sum(axis=(1, 3)) - differences, axis=0)
    return misses / np.linalg.norm(differences, axis=0)


def through_contacts(model: str) -> dict[str, Any]:
    """Differentiate a standing robot's last positions by its controls, and check each world."""
    import jax

    from benchmarks.engines.argusjax import program

    jax.config.update("jax_enable_x64", True)
    description, start = MODELS[model](), perf_counter()
    run, state = program(description, SETTINGS["argusjax"], _ROBOT_WORLDS)
    inputs = controls(description, _ROBOT_WORLDS)[:ROBOT_TICKS].astype(float)

    @jax.jit
    def losses(inputs: jax.Array, state: Any) -> jax.Array:
        return (run(state, inputs)[-1] ** 2).sum(axis=1)

    gradient, compile_seconds = _compiled(jax.grad(lambda *a: losses(*a).sum()), inputs, state)
    _checked(slopes := np.asarray(gradient()))
    first_seconds = perf_counter() - start
    forward, _ = _compiled(losses, inputs, state)
    rounds = [(_timed(forward), _timed(gradient)) for _ in range(15)]
    errors = errors_by_world(lambda inputs: losses(inputs, state), inputs, slopes)
    return {
        "speed": _ROBOT_WORLDS * ROBOT_TICKS * TICK / min(seconds for _, seconds in rounds),
        "passes": median(both / one for one, both in rounds),
        "compile_seconds": compile_seconds,
        "first_seconds": first_seconds,
        "share": float(np.mean(errors < 0.01)),
        "median_error": float(np.median(errors)),
    }


def gradient_memory(through: str) -> dict[str, Any]:
    """Differentiate a long run by each world's controls, through `rollout` or `step`."""
    import jax

    import argusjax as aj
    from benchmarks.engines.argusjax import load

    model = MODELS[DEFAULT_MODEL]()
    sim = aj.Simulation(load(model, COMMON_SUBSTEPS), worlds=WORLDS)

    def loss(inputs: jax.Array, state: Any) -> jax.Array:
        s = sim.with_state(state)
        if through == "step":
            s.set_controls(inputs[0])
            s.step(LONG_TICKS)
            return (s.joints().position ** 2).sum()
        return s.rollout(
            LONG_TICKS,
            control=lambda s, tick: s.set_controls(inputs[tick % TICKS]),
            record=lambda s: (s.joints().position ** 2).sum(),
        ).sum()

    gradient, compile_seconds = _compiled(jax.grad(loss), controls(model, WORLDS), sim.state)
    seconds = _timed(lambda: _checked(gradient()))
    return {"speed": WORLDS * LONG_TICKS * TICK / seconds, "compile_seconds": compile_seconds}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gradients", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--core", type=int, help="the core to run on (default: the last one available)")
    add("--timeout", type=float, default=600, help="seconds per process (default: %(default)s)")
    args = parser.parse_args()
    process.pin_or_refuse(parser, args.core)
    rows, verdicts = [], []

    def measured(name: str, job: str, **arguments: Any) -> dict[str, Any] | None:
        print(f"{name} ...", flush=True)
        try:
            result = process.run(job, args.timeout, **arguments)
        except process.JobError as failure:
            rows.append([name, "", "", "", "", str(failure)])
            return None
        peak = f"{result['peak_bytes'] / 2**20:,.0f}" if result["peak_bytes"] else ""
        passes = f"{result['passes']:.2f}" if "passes" in result else ""
        rows.append(
            [name, f"{result['speed']:,.0f}", passes, f"{result['compile_seconds']:.0f}", peak, ""]
        )
        return result

    def judge(what: str, value: float, target: str, met: bool) -> None:
        verdicts.append([what, f"{value:.2f}", target, "met" if met else "MISSED"])

    ours = None
    if "speed" in args.parts:
        ours = measured(
            f"argusjax, {WORLDS} worlds",
            "gradients.gradient_speed",
            engine="argusjax",
            worlds=WORLDS,
        )
    if ours:
        passes = ours["passes"]
        judge("forward passes a gradient", passes, f"<= {MOST_PASSES:g}", passes <= MOST_PASSES)
        first = ours["first_seconds"]
        judge("seconds to the first gradient", first, f"< {FIRST_SECONDS:g}", first < FIRST_SECONDS)
    if "mjx" in args.parts:
        names = (f"MJX, {run['worlds']} worlds{', remat' * run['remat']}" for run in MJX_RUNS)
        peers = [
            measured(name, "gradients.gradient_speed", engine="mjx", **run)
            for name, run in zip(names, MJX_RUNS, strict=True)
        ]
        if ours and any(peers):
            ratio = ours["speed"] / max(peer["speed"] for peer in peers if peer)
            judge("speed over MJX's best", ratio, f">= {LEAST_RATIO:g}", ratio >= LEAST_RATIO)
    for through in (part for part in ("rollout", "step") if part in args.parts):
        name = f"{through} of {LONG_TICKS} ticks"
        long = measured(f"argusjax, {name}", "gradients.gradient_memory", through=through)
        if long and (peak := long["peak_bytes"]):
            judge(f"GiB for a {name}", peak / 2**30, f"< {MOST_BYTES / 2**30:g}", peak < MOST_BYTES)
    for name in (part for part in ("ant", "go1") if part in args.parts):
        if own := measured(f"argusjax, {name}", "gradients.through_contacts", model=name):
            passes, first, share = own["passes"], own["first_seconds"], own["share"]
            judge(f"{name}: passes", passes, f"<= {ROBOT_PASSES:g}", passes <= ROBOT_PASSES)
            judge(f"{name}: seconds to it", first, f"<= {ROBOT_SECONDS:g}", first <= ROBOT_SECONDS)
            what = f"{name}: worlds within 1% (median {own['median_error']:.0e})"
            judge(what, share, f">= {ROBOT_SHARE:g}", share >= ROBOT_SHARE)
    print(f"\n{table(['Gradient', 'Speed', 'Passes', 'Compile, s', 'Peak, MiB', ''], rows)}")
    print(f"\n{table(['Target', 'Measured', 'Bound', ''], verdicts)}")


if __name__ == "__main__":
    main()
