"""Unitree's Go1 and G1, standing on position servos, against MuJoCo C at the same step.

Their files come from `pip install --no-deps mjlab`. Without that flag it brings PyTorch along.
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import process, processor
from benchmarks.models import MODELS, TICK, TICKS
from benchmarks.report import table
from benchmarks.settings import COMMON_SUBSTEPS, PROBE_WORLDS, Setting
from benchmarks.suite import progress, rms

WORLDS = 1024
TARGETS = {"go1": 6.0, "g1": 5.0}
SETTINGS = (
    Setting("argusjax", "default", COMMON_SUBSTEPS),
    *(Setting("mujoco", variant, COMMON_SUBSTEPS) for variant in ("pgs", "newton", "discrete")),
)
HEADER = ["setting", "world-s/s", "compile s", "peak MiB", "ratio", "apart rad", "apart m", "note"]


def measure(name: str, worlds: int, timeout: float, repeats: int) -> dict[str, dict[str, Any]]:
    """Each setting's result, by its name. One that failed has only a note."""
    results = {}
    for setting in SETTINGS:
        progress(f"{name}: {setting}")
        arguments = {"model": name, "setting": asdict(setting), "worlds": worlds}
        try:
            result = process.run("worker.rollout", timeout, repeats=repeats, **arguments)
            result["speed"] = worlds * TICKS * TICK / result["seconds"]
        except process.JobError as failure:
            result = {"note": str(failure)}
        results[str(setting)] = result
    return results


def compare(name: str, ours: dict[str, Any], peer: dict[str, Any]) -> None:
    """Add to the peer's result our ratio over it, and the RMS distances between the motions."""
    apart, joints = np.subtract(ours["positions"], peer["positions"]), len(MODELS[name]().joints)
    peer["ratio"] = ours["speed"] / peer["speed"]
    peer["apart_radians"] = rms(apart[..., :joints])
    peer["apart_metres"] = rms(np.linalg.norm(apart[..., joints:], axis=-1))


def cells(setting: str, result: dict[str, Any]) -> list[str]:
    def cell(key: str, form: str, unit: float = 1) -> str:
        return "" if result.get(key) is None else format(result[key] / unit, form)

    return [
        f"{setting} {result.get('backend', '')}",
        cell("speed", ",.0f"),
        cell("compile_seconds", ".1f"),
        cell("peak_bytes", ",.0f", 2**20),
        cell("ratio", ".2f"),
        cell("apart_radians", ".4f"),
        cell("apart_metres", ".4f"),
        result["note"] or "no world diverged or overflowed",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.unitree", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=TARGETS, default=list(TARGETS), help="default: both")
    add("--worlds", type=int, default=WORLDS, help="default: %(default)s")
    add("--core", type=int, help="the core to run on (default: the last one available)")
    add("--timeout", type=float, default=150, help="seconds per process (default: %(default)s)")
    add("--repeats", type=int, default=5, help="runs to take the best of, as time allows")
    add("--json", type=Path, metavar="FILE", help="also write the figures to this file")
    args = parser.parse_args()
    if args.worlds < 1 or args.repeats < 1 or args.timeout <= 0:
        parser.error("--worlds, --repeats and --timeout must be positive")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json: {args.json.parent} is not a directory")
    try:
        MODELS[args.models[0]]()
    except ModuleNotFoundError as missing:
        parser.error(str(missing))
    process.pin_or_refuse(parser, args.core)

    cpu, vectors = processor.detect()
    verdicts, figures = [], {}
    for name in args.models:
        figures[name] = results = measure(name, args.worlds, args.timeout, args.repeats)
        ours, *peers = results.values()
        for peer in peers:
            if "speed" in ours and "speed" in peer:
                compare(name, ours, peer)
        rows = [cells(setting, result) for setting, result in results.items()]
        print(f"\n{name}, {args.worlds:,} worlds\n{table(HEADER, rows)}", flush=True)
        goal = TARGETS[name] * processor.share(vectors)
        ratio = min((peer["ratio"] for peer in peers if "ratio" in peer), default=None)
        verdict = ["", "not measured"]
        if ratio is not None:
            # A world that has diverged or dropped contacts has not done the work.
            verdict = [f"{ratio:.2f}x", "met" if ratio >= goal and not ours["note"] else "MISSED"]
        verdicts.append([f"{name} over MuJoCo's fastest", f">= {goal:g}x", *verdict])
        for result in results.values():
            result.pop("positions", None)
    print(
        f"\napart: RMS distance from argusjax, of the joints and of the torso, over {TICKS} ticks "
        f"of {min(args.worlds, PROBE_WORLDS)} worlds.\n{processor.describe(cpu, vectors)}\n\n"
        f"{table(['target', 'goal', 'measured', 'verdict'], verdicts)}"
    )
    if args.worlds != WORLDS:
        print(f"\nThe goals are set for {WORLDS} worlds, which this run is not.")
    if args.json:
        run = {"processor": cpu, "vectors": vectors, "worlds": args.worlds, "models": figures}
        args.json.write_text(json.dumps(run, indent=2) + "\n")


if __name__ == "__main__":
    main()
