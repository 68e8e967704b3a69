"""Run argusjax beside MuJoCo, MJX and Brax on the same model and controls."""

import argparse
import json
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from benchmarks import process, report, settings
from benchmarks.models import MODELS
from benchmarks.results import Results
from benchmarks.suite import Suite


def versions() -> dict[str, str]:
    found = {}
    for package in ("argusjax", "jax", "mujoco", "mujoco-mjx", "brax", "gymnasium"):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def main() -> None:
    engines = list(settings.ENGINES)
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--model", choices=MODELS, default=settings.DEFAULT_MODEL, help="default: %(default)s")
    add("--worlds", type=int, help="default: the number that the model's targets are set for")
    add("--engines", nargs="+", choices=engines, default=engines, help="default: all")
    add("--core", type=int, help="the core to run on (default: the last one available)")
    add("--timeout", type=float, default=150, help="seconds per process (default: %(default)s)")
    add("--repeats", type=int, default=5, help="runs to take the best of, as time allows")
    add("--exhaustive", action="store_true", help="run more settings, and all at full size")
    add("--json", type=Path, metavar="FILE", help="also write the figures to this file")
    args = parser.parse_args()
    if args.worlds is None:
        args.worlds = settings.PLANS[args.model].worlds
    if args.worlds < settings.PROBE_WORLDS:
        parser.error(f"--worlds must be at least {settings.PROBE_WORLDS}")
    if args.repeats < 1 or args.timeout <= 0:
        parser.error("--repeats and --timeout must be positive")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json: {args.json.parent} is not a directory")
    try:
        MODELS[args.model]()
    except ModuleNotFoundError as missing:
        parser.error(f"--model {args.model} needs {missing.name}, which is in the bench extra")
    try:
        core = process.pin(args.core)
    except (OSError, ValueError):
        parser.error(f"--core: cannot run on core {args.core}")

    results = Results(args.model, args.worlds, core, versions())
    try:
        Suite(results, args.timeout, args.repeats, args.exhaustive).run(args.engines)
    except process.JobError as failure:
        parser.exit(1, f"Errors are measured against MuJoCo, which gave no reference: {failure}\n")
    print(f"\n{report.render(results)}")
    if args.json:
        args.json.write_text(json.dumps(asdict(results), indent=2) + "\n")


if __name__ == "__main__":
    main()
