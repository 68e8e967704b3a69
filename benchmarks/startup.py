"""Seconds to the first step in a new process: with no kernels on disk, and after an edit."""

import argparse
import tempfile
from time import perf_counter
from typing import Any, NamedTuple

from benchmarks import process, processor
from benchmarks.report import table
from benchmarks.settings import PLANS
from benchmarks.suite import progress


class Start(NamedTuple):
    name: str
    target: float  # seconds
    job: str
    arguments: dict[str, Any]


_HUMANOID = PLANS["humanoid"]
_FIRST, _EDITED = {"worlds": 1024, "edited": False}, {"worlds": 2000, "edited": True}
# The starts of one part share a cache folder, which is empty before the first.
PARTS = {
    "door": [Start("door demo, cold", 8, "latency.door_demo", {})],
    "humanoid": [
        Start(
            "humanoid, cold",
            _HUMANOID.first_step_targets["humanoid"],
            "latency.first_step",
            {"model": "humanoid", "worlds": _HUMANOID.worlds},
        )
    ],
    "jit": [
        Start("Go1 in a user's jit, cold", 15, "go1_programs.in_jit", _FIRST),
        Start("  with another reward and number of worlds", 3, "go1_programs.in_jit", _EDITED),
    ],
    "env": [
        Start("Go1 environment, cold", 25, "go1_programs.environment", _FIRST),
        Start("  with another reward and number of worlds", 8, "go1_programs.environment", _EDITED),
    ],
}


def measure(start: Start, cache: str, timeout: float) -> list[str]:
    progress(f"{start.name} ...")
    goal, began = f"< {start.target:g}", perf_counter()
    try:
        seconds = process.run(start.job, timeout, cache=cache, **start.arguments)["seconds"]
    except process.JobError as failure:
        return [start.name, goal, "", "", str(failure)]
    verdict = "met" if seconds < start.target else "MISSED"
    return [start.name, goal, f"{seconds:.1f}", f"{perf_counter() - began:.1f}", verdict]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.startup", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    add("--core", type=int, help="the core to run on (default: the last one available)")
    add("--timeout", type=float, default=300, help="seconds per process (default: %(default)s)")
    args = parser.parse_args()
    process.pin_or_refuse(parser, args.core)
    rows = []
    for part in args.parts:
        with tempfile.TemporaryDirectory() as cache:
            rows += [measure(start, cache, args.timeout) for start in PARTS[part]]
    print("\n{}, vectors {}, one core".format(*processor.detect()))
    print(table(["first step", "goal s", "measured s", "process s", "verdict"], rows))
    print("\nmeasured: from building the scene. process: with Python's start, imports and exit.")


if __name__ == "__main__":
    main()
