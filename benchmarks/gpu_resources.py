"""What each model's kernel would take of a GPU, by NVIDIA's assembler. This needs no GPU.

pip install -e ".[cuda-tests]"
"""

import argparse
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from importlib import util
from pathlib import Path
from typing import Any

import jax
from jax.extend import core

import argusjax as aj
from argusjax._backend.native import cuda
from argusjax._backend.program import Program
from benchmarks.engines.argusjax import load
from benchmarks.models import MODELS
from benchmarks.report import table
from benchmarks.settings import COMMON_SUBSTEPS


def find_ptxas() -> Path | str | None:
    package = util.find_spec("nvidia")
    folders = (package and package.submodule_search_locations) or []
    found = (path for folder in folders for path in Path(folder).glob("*/bin/ptxas"))
    return next(found, None) or shutil.which("ptxas")


def tick_program(sim: aj.Simulation) -> Program:
    """Return the program of a simulation's physics."""

    def programs(jaxpr: Any) -> Iterator[Program]:
        for equation in jaxpr.eqns:
            if equation.primitive.name == "in_each_world":
                yield equation.params["program"]
            for inner in core.jaxprs_in_params(equation.params):
                yield from programs(inner)

    return next(programs(jax.make_jaxpr(aj.step)(sim.model, sim.state).jaxpr))


def assembled(ptxas: Path | str, code: bytes, card: str) -> str:
    """Return the assembler's report on this PTX."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "tick.ptx")).write_bytes(code)
        command = [ptxas, "-v", f"-arch={card}", path, "-o", path.with_suffix(".cubin")]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_resources", description=__doc__)
    usual = ["chain8", "ant", "humanoid", "go1", "g1"]
    parser.add_argument("--models", nargs="+", choices=MODELS, default=usual)
    parser.add_argument("--card", default="sm_90", help="default: %(default)s, as an H100")
    args, rows = parser.parse_args(), []
    if (ptxas := find_ptxas()) is None:
        parser.error("ptxas was not found; install the cuda-tests extra")
    for model in args.models:
        sim = aj.Simulation(load(MODELS[model](), COMMON_SUBSTEPS), worlds=64, backend="native")
        code, scratch = cuda.compile_kernel(tick_program(sim))
        report = assembled(ptxas, code, args.card)
        counts = (
            re.findall(rf"(\d+) {name}", report) for name in ("registers", "bytes stack frame")
        )
        registers, stack = (str(max(map(int, each))) for each in counts)
        rows.append([model, registers, stack, f"{scratch / cuda.WARP / 1024:.1f}"])
    print(table(["a world's", "registers", "stack, bytes", "scratch, KiB"], rows))


if __name__ == "__main__":
    main()
