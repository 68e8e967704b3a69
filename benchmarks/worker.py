"""The child process: runs one job and writes its result as JSON."""

import importlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.engines import Rollout
from benchmarks.models import MODELS, Array, Model, controls
from benchmarks.settings import PROBE_WORLDS, Setting

# Short runs repeat for long enough to outlast a burst of noise; long ones average over it.
MIN_SECONDS, MAX_SECONDS = 2.0, 10.0
# No sound world has a joint, in radians, or a torso, in metres, this far from zero.
BLOWN_UP = 100.0


def adapter(setting: dict[str, Any]) -> Callable[[Model, Array], Rollout]:
    """Import the setting's engine, and return its `prepare` for that setting."""
    module = importlib.import_module(f"benchmarks.engines.{setting['engine']}")
    return lambda model, inputs: module.prepare(model, Setting(**setting), inputs)


def outcome(prepared: Rollout, positions: Array, faults: dict[str, int]) -> dict[str, Any]:
    """The first worlds' positions, and a note of what went wrong in any world."""
    sound = np.logical_and.reduce([(np.abs(tick) < BLOWN_UP).all(axis=1) for tick in positions])
    faults = {"worlds blew up": int(np.count_nonzero(~sound)), **faults}
    return {
        "device": prepared.device,
        "backend": prepared.backend,
        "note": ", ".join(f"{count:,} {what}" for what, count in faults.items() if count),
        "positions": positions[:, :PROBE_WORLDS].tolist(),
    }


def rollout(model: str, setting: dict[str, Any], worlds: int, repeats: int) -> dict[str, Any]:
    """Time one setting."""
    prepare, description = adapter(setting), MODELS[model]()
    inputs = controls(description, worlds)
    start = perf_counter()
    prepared = prepare(description, inputs)
    prepared.compile()
    compile_seconds = perf_counter() - start
    times: list[float] = []
    total = 0.0
    while total < (MAX_SECONDS if len(times) < repeats else MIN_SECONDS):
        start = perf_counter()
        positions = prepared.run()
        times.append(perf_counter() - start)
        total += times[-1]
    timing = {"compile_seconds": compile_seconds, "seconds": min(times)}
    return timing | outcome(prepared, prepared.to_host(positions), prepared.faults())


def peak_bytes() -> int | None:
    """This process's peak resident set, where the OS reports it."""
    # On Linux, ru_maxrss starts from the parent's size; VmHWM does not.
    status = Path("/proc/self/status")
    if status.exists() and "VmHWM:" in (text := status.read_text()):
        return int(text.split("VmHWM:")[1].split()[0]) * 1024
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def main(job: str, arguments: str, output: str) -> None:
    # Imported on demand, so that a job's memory includes no engine but its own.
    module, name = job.split(".")
    function = getattr(importlib.import_module(f"benchmarks.{module}"), name)
    result = function(**json.loads(arguments))
    Path(output).write_text(json.dumps(result | {"peak_bytes": peak_bytes()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
