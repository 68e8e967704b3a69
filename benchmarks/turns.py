"""The ratios over MuJoCo C that decide the verdicts, with both engines timed in turn.

The speed of a shared machine can halve from one minute to the next, which spoils a ratio of two
processes' times. Here both engines run in one process, a second or less apart.
"""

import argparse
from importlib import import_module

import numpy as np

from benchmarks import process, processor, unitree
from benchmarks.models import MODELS, controls
from benchmarks.report import table
from benchmarks.settings import PLANS, PROBE_WORLDS, Setting
from benchmarks.timing import best_seconds

# Each has the model, MuJoCo's steps in a tick, and the fewest of ours that have no more error, as
# `python -m benchmarks` finds them. The last two models are compared at the same step.
MATCHES = (
    ("chain8", 1, 1),
    ("ant", 1, 1),
    ("humanoid", 1, 1),
    ("humanoid", 4, 8),
    ("go1", 4, 4),
    ("g1", 4, 4),
)


def _peers(model: str, steps: int) -> list[Setting]:
    settings = PLANS[model].settings("mujoco", False) if model in PLANS else unitree.SETTINGS[1:]
    return [setting for setting in settings if setting.substeps == steps]


def speeds(model: str, steps: int, substeps: int, rounds: int) -> dict[str, list[list[float]]]:
    """Return each round's speeds, ours first. MuJoCo steps worlds one by one, so gets fewer."""
    description, runs = MODELS[model](), []
    worlds = PLANS[model].worlds if model in PLANS else unitree.WORLDS
    for setting in Setting("argusjax", "default", substeps), *_peers(model, steps):
        count = worlds if setting.engine == "argusjax" else PROBE_WORLDS
        engine = import_module(f"benchmarks.engines.{setting.engine}")
        rollout = engine.prepare(description, setting, controls(description, count))
        rollout.compile()
        rollout.run()
        runs.append((count, rollout.run))
    return {"speeds": [[n / best_seconds(run, 1) for n, run in runs] for _ in range(rounds)]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.turns", description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="default: %(default)s")
    parser.add_argument("--core", type=int, help="default: the last one available")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be positive")
    process.pin_or_refuse(parser, args.core)
    rows = []
    for model, steps, substeps in MATCHES:
        match = {"model": model, "steps": steps, "substeps": substeps, "rounds": args.rounds}
        found = np.array(process.run("turns.speeds", 600, **match)["speeds"])
        ours, peer = found[:, 0], found[:, 1 + np.median(found[:, 1:], axis=0).argmax()]
        low, middle, high = np.percentile(ours / peer, (25, 50, 75))
        cells = f"{np.median(ours):,.0f}", f"{np.median(peer):,.0f}", f"{middle:.2f}"
        rows.append([model, f"x{substeps}", f"x{steps}", *cells, f"{low:.1f} to {high:.1f}"])
    header = ["model", "ours", "MuJoCo", "our speed", "its speed", "ratio", "quartiles"]
    print(f"{table(header, rows)}\n{processor.describe(*processor.detect())}")


if __name__ == "__main__":
    main()
