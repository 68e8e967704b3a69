"""Run argusjax beside MuJoCo, MJX, Brax and MuJoCo Warp on the same model and controls."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from benchmarks import process, processor, report, settings
from benchmarks.models import MODELS
from benchmarks.results import Results
from benchmarks.suite import Suite


def main() -> None:
    models, engines = settings.PLANS, list(settings.DEFAULT_ENGINES)
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--model", choices=models, default=settings.DEFAULT_MODEL, help="default: %(default)s")
    add("--worlds", type=int, help="default: what the targets are set for; the ant has one for 1")
    add("--engines", nargs="+", choices=settings.ENGINES, default=engines, help="default: not warp")
    add("--core", type=int, help="the core to run on (default: the last one available)")
    add("--timeout", type=float, default=150, help="seconds per process (default: %(default)s)")
    add("--repeats", type=int, default=5, help="runs to take the best of, as time allows")
    add("--exhaustive", action="store_true", help="run more settings, and all at full size")
    add("--json", type=Path, metavar="FILE", help="also write the figures to this file")
    args = parser.parse_args()
    if args.worlds is None:
        args.worlds = settings.PLANS[args.model].worlds
    if args.worlds < 1 or args.repeats < 1 or args.timeout <= 0:
        parser.error("--worlds, --repeats and --timeout must be positive")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json: {args.json.parent} is not a directory")
    try:
        MODELS[args.model]()
    except ModuleNotFoundError as missing:
        parser.error(f"--model {args.model} needs {missing.name}, which is in the bench extra")
    core = process.pin_or_refuse(parser, args.core)

    results = Results(args.model, args.worlds, core, process.versions(), *processor.detect())
    try:
        Suite(results, args.timeout, args.repeats, args.exhaustive).run(args.engines)
    except process.JobError as failure:
        parser.exit(1, f"Errors are measured against MuJoCo, which gave no reference: {failure}\n")
    print(f"\n{report.render(results)}")
    if args.json:
        args.json.write_text(json.dumps(asdict(results), indent=2) + "\n")


if __name__ == "__main__":
    main()
