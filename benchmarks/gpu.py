"""Run the GPU tests, and then argusjax beside MJX and MuJoCo Warp, all within one deadline.

Without a GPU, everything runs on the default device. The exit status is 1 unless the tests pass
and every row of argusjax's native back end is measured without a fault.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib import util
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from benchmarks import gpu_report, process, settings
from benchmarks.gpu_report import Row
from benchmarks.models import MODELS, TICK, TICKS
from benchmarks.settings import PROBE_WORLDS, Setting
from benchmarks.suite import rms

# The modules that each needs. Jobs start in this order.
ENGINES = {
    "native": ("mujoco",),
    "portable": ("mujoco",),
    "warp": ("mujoco", "warp", "mujoco_warp"),
    "mjx": ("mujoco", "mujoco.mjx"),
}
# Each model's substeps and peers' solver. One substep is where argusjax leads least on a CPU.
# With one iteration, the G1 sinks into the floor.
DEFAULTS = {
    "chain8": (1, "newton1"),
    "ant": (1, "newton1"),
    "humanoid": (1, "newton1"),
    "go1": (4, "newton1"),
    "g1": (4, "newton2"),
}
_NO_CARD, _ON_CPU = "none found", "on the CPU"


def say(text: str) -> None:
    print(text, flush=True)


def card() -> str:
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    try:
        found = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return _NO_CARD
    return "; ".join(found.stdout.splitlines())


def run_tests(seconds: float, folder: str) -> str:
    """Run the tests with their output shown, and say how they ended."""
    command = [sys.executable, "-m", "pytest", "-m", "gpu", "-n", "6", "--maxprocesses", "6"]
    command += ["--tb=short", "-rfEs"]
    environment = os.environ | {"ARGUSJAX_CACHE_DIR": folder, "PYTHONUNBUFFERED": "1"}
    child = subprocess.Popen(command, cwd=process.ROOT, env=environment, process_group=0)
    try:
        status = child.wait(seconds)
    except subprocess.TimeoutExpired:
        # An interrupt lets pytest print the failures that it has seen so far.
        child.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            child.wait(10)
        return f"timed out after {seconds:.0f} s"
    finally:
        # No worker may be left on the GPU.
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    return {0: "passed", 5: "none found"}.get(status, f"FAILED, with exit status {status}")


def _installed(module: str) -> bool:
    try:
        return util.find_spec(module) is not None
    except ImportError:
        return False


def plan(args: argparse.Namespace) -> tuple[list[Row], list[str]]:
    """The rows to measure, and a note on each engine and model that is not installed."""
    engines, rows, notes = [], [], []
    for engine in args.engines:
        if missing := [module for module in ENGINES[engine] if not _installed(module)]:
            notes.append(f"Skipped {engine}, which needs {', '.join(missing)}.")
        else:
            engines.append(engine)
    for model in args.models:
        try:
            MODELS[model]()
        except (ImportError, OSError) as missing:
            notes.append(f"Skipped {model}: {missing}.")
            continue
        substeps, solver = DEFAULTS[model]
        for worlds in args.worlds:
            for count in args.substeps or [substeps]:
                for engine in engines:
                    if engine in ("native", "portable"):
                        rows.append(Row(model, worlds, Setting("argusjax", engine, count)))
                        continue
                    for variant in args.solvers or [solver]:
                        rows.append(Row(model, worlds, Setting(engine, variant, count)))
    return rows, notes


@dataclass
class Jobs:
    """Runs child processes, none of them past the deadline."""

    end: float  # by the monotonic clock
    lock: str
    turn: float
    references: dict[str, Future[dict[str, Any]]] = field(default_factory=dict)

    def run(self, job: str, **arguments: Any) -> dict[str, Any]:
        left = self.end - monotonic()
        if left < 1:
            raise process.JobError("timed out before it started")
        return process.run(job, round(left), **arguments)

    def reference(self, model: str) -> dict[str, Any]:
        return self.run("reference.reference", model=model, substeps=settings.REFERENCE_SUBSTEPS)

    def measure(self, row: Row) -> Row:
        arguments = {"model": row.model, "setting": asdict(row.setting), "worlds": row.worlds}
        try:
            result = self.run("gpu_job.rollout", lock=self.lock, turn=self.turn, **arguments)
        except process.JobError as failure:
            row.note = str(failure)
            return row
        row.set_speed(row.worlds * TICKS * TICK / result["seconds"])
        row.compile_seconds, row.device = result["compile_seconds"], result["device"]
        notes = [result["note"], _ON_CPU * (row.device == "cpu")]
        try:
            reference = np.array(self.references[row.model].result()["positions"])
        except process.JobError as failure:
            notes.append(f"reference {failure}")
        else:
            positions = np.array(result["positions"])[: len(reference)]
            error = rms(positions - reference[:, : min(row.worlds, PROBE_WORLDS)])
            row.error = error if np.isfinite(error) else None
            notes.append("unstable" * (not error <= settings.UNSTABLE_ERROR))
        row.note = ", ".join(filter(None, notes))
        return row


def _urgency(row: Row) -> tuple[bool, int]:
    """If time runs out, what is lost is the largest batches of the other engines."""
    return row.setting.variant != "native", row.worlds


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add, solvers = parser.add_argument, ("newton1", "newton2", "converged")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    add("--engines", nargs="+", choices=ENGINES, default=list(ENGINES), help="default: all")
    add("--models", nargs="+", choices=DEFAULTS, default=list(DEFAULTS), help="default: all")
    add("--worlds", nargs="+", type=int, default=[4096, 65536], help="default: %(default)s")
    add("--substeps", nargs="+", type=int, help="default: 1, or 4 for go1 and g1")
    add("--solvers", nargs="+", choices=solvers, help="the peers' (default: newton1; g1 newton2)")
    add("--no-tests", action="store_true", help="skip the tests")
    add("--no-benchmarks", action="store_true", help="skip the benchmarks")
    add("--deadline", type=float, default=540, help="seconds for it all (default: %(default)s)")
    add("--test-timeout", type=float, help="seconds for the tests (default: half the deadline)")
    add("--turn", type=float, default=30, help="most seconds a job runs (default: %(default)s)")
    add("--jobs", type=int, default=cores or 1, help="processes at once (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write the figures, after every row")
    args = parser.parse_args()
    if args.test_timeout is None:
        args.test_timeout = args.deadline * (1 if args.no_benchmarks else 0.5)
    counts = *args.worlds, *(args.substeps or ()), args.jobs
    if not all(value > 0 for value in (*counts, args.deadline, args.test_timeout, args.turn)):
        parser.error("counts and times must be positive")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json: {args.json.parent} is not a directory")
    return args


def main() -> int:
    args, start = _arguments(), monotonic()
    # Many processes share the card, so none may claim its memory in advance.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    rows, notes = ([], []) if args.no_benchmarks else plan(args)
    run = {"card": card(), "versions": process.versions(), "notes": notes, "tests": "skipped"}
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    say(heading := "\n".join([f"GPU: {run['card']}", versions, *notes]))

    def save() -> None:
        if args.json:
            figures = run | {"rows": [asdict(row) for row in rows]}
            args.json.write_text(json.dumps(figures, indent=2) + "\n")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.jobs) as pool:
        jobs = Jobs(start + args.deadline, str(Path(folder, "lock")), args.turn)
        try:
            # The references need no GPU, so they are made while the tests run.
            for model in dict.fromkeys(row.model for row in rows):
                jobs.references[model] = pool.submit(jobs.reference, model)
            if not args.no_tests:
                seconds = min(args.test_timeout, jobs.end - monotonic())
                run["tests"] = run_tests(seconds, str(Path(folder, "kernels")))
                say(f"[{monotonic() - start:3.0f} s] tests: {run['tests']}")
            save()
            pending = [pool.submit(jobs.measure, row) for row in sorted(rows, key=_urgency)]
            for done in as_completed(pending):
                say(f"[{monotonic() - start:3.0f} s] {gpu_report.line(done.result())}")
                save()
        finally:
            jobs.end = start  # after an interrupt, no waiting job starts

    say(f"\n{heading}")
    if rows:
        devices = ", ".join(sorted({row.device for row in rows if row.device})) or "nothing"
        say(f"Ran on {devices}.\n\n{gpu_report.render(rows)}")
    say(f"Tests: {run['tests']}. In all: {monotonic() - start:.0f} s.")
    native = [row for row in rows if row.setting.variant == "native"]
    harmless = ("", _ON_CPU) if run["card"] == _NO_CARD else ("",)
    sound = all(row.note in harmless for row in native)
    return 0 if sound and run["tests"] in ("passed", "skipped") else 1


if __name__ == "__main__":
    raise SystemExit(main())
