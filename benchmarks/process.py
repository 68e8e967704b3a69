"""Runs each job in a fresh child process, with empty caches and under a time limit."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
_PACKAGES = (
    *("argusjax", "jax", "llvmlite", "mujoco", "mujoco-mjx", "mujoco-warp", "warp-lang"),
    *("brax", "gymnasium", "mjlab"),
)


class JobError(Exception):
    """A job gave no result. The message says why, in one line."""


def pin(core: int | None) -> int | None:
    """Pin this process, and so its children, to `core` or else the last one available.

    Returns the core, or None where the OS has no affinity.
    """
    if not hasattr(os, "sched_setaffinity"):
        return None
    if core is None:
        core = max(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {core})
    return core


def pin_or_refuse(parser: argparse.ArgumentParser, core: int | None) -> int | None:
    """Apply the `--core` option, or end with a usage error."""
    try:
        return pin(core)
    except (OSError, ValueError):
        parser.error(f"--core: cannot run on core {core}")


def versions() -> dict[str, str]:
    found = {}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def run(job: str, timeout: float, cache: str | None = None, **arguments: Any) -> dict[str, Any]:
    """Run the function `module.name` of this package, and return its result.

    The job finds no compiled code on disk, but for argusjax's kernels in the folder `cache`.
    """
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {
            "ARGUSJAX_CACHE_DIR": cache or tempfile.mkdtemp(dir=folder),
            "WARP_CACHE_PATH": tempfile.mkdtemp(dir=folder),
            "CUDA_CACHE_PATH": tempfile.mkdtemp(dir=folder),
            "JAX_ENABLE_COMPILATION_CACHE": "false",
            # MJX's manual asks for this flag on a GPU. Every JAX engine gets it; a CPU ignores it.
            "XLA_FLAGS": f"--xla_gpu_triton_gemm_any=true {os.environ.get('XLA_FLAGS', '')}",
        }
        output = Path(folder, "result.json")
        try:
            child = subprocess.run(
                [sys.executable, "-m", "benchmarks.worker", job, json.dumps(arguments), output],
                cwd=ROOT,
                env=environment,
                capture_output=True,
                text=True,
                timeout=timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise JobError(f"timed out after {timeout:g} s") from None
        if child.returncode == 0:
            result: dict[str, Any] = json.loads(output.read_text())
            return result
    if hasattr(signal, "SIGALRM") and child.returncode == -signal.SIGALRM:
        raise JobError("timed out in its turn on the device")
    errors = [line for line in child.stderr.splitlines() if line.split(":")[0].endswith("Error")]
    reason = errors[-1] if errors else f"exit status {child.returncode}"
    if reason.startswith("ModuleNotFoundError"):
        raise JobError(f"missing: {reason.partition(': ')[2]}")
    print(child.stderr[-3000:], file=sys.stderr, flush=True)
    raise JobError(f"failed: {reason[:80]}")
