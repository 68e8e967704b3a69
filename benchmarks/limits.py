"""How far the step is from what the hardware can do."""

import argparse
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np

import argusjax as aj
from argusjax import _step
from argusjax._backend import update
from argusjax._backend.native import ir, kernel
from argusjax._backend.primitive import in_each_world
from argusjax._backend.program import Aval, Program
from benchmarks import process
from benchmarks.engines.argusjax import simulation
from benchmarks.models import MODELS, controls
from benchmarks.report import table
from benchmarks.settings import COMMON_SUBSTEPS, Setting
from benchmarks.timing import best_seconds, step_seconds

_OPERATIONS = {"add": 1, "sub": 1, "mul": 1, "div": 1, "sqrt": 1, "multiply_add": 2}
_FLOAT = np.dtype(np.float32)
_WORLDS, _TICKS, _REPEATS = 512, 20, 8


def _counting(block: ir.Block) -> ir.Block:
    """Make a kernel's last result the number of float operations that the world has needed."""
    total = ir.Buffer(1, _FLOAT, in_register=True)

    def access(op: str, buffer: ir.Buffer, *args: ir.Node) -> ir.Node:
        return ir.Node(op, args, _FLOAT, buffer=buffer)

    def constant(value: int) -> ir.Node:
        return ir.Node("constant", (), _FLOAT, np.float32(value))

    for own in [block, *(inner for each in ir.walk(block) for inner in ir.blocks_of(each))]:
        floats = [each for each in own if isinstance(each, ir.Node) and each.dtype == _FLOAT]
        if count := sum(_OPERATIONS.get(each.op, 0) for each in floats):
            more = ir.Node("add", (before := access("load", total), constant(count)), _FLOAT)
            own[:0] = before, more, access("store", total, more)
    *body, delivery = block
    assert isinstance(delivery, ir.Transfer)
    start, end = access("store", total, constant(0)), access("load", total)
    return [start, *body, end, access("store", delivery.buffer, end), delivery]


def _operations(sim: aj.Simulation) -> float:
    """Count the operations of a world's tick, on average, by running a kernel that counts."""
    counts, build = [], kernel.build

    def counted(program: Program, operands: Any, *, native: bool) -> list[Any]:
        twin = replace(
            program,
            key=f"{program.key}counted",
            function=lambda *arrays: [*program.function(*arrays), jnp.float32(0)],
            outputs=(*program.outputs, Aval((), _FLOAT)),
            updated=(),
        )
        *results, count = in_each_world(twin, operands, native=native)
        counts.append(count.mean())
        return results

    @jax.jit
    def tick(state: aj.State) -> tuple[aj.State, jax.Array]:
        return _step._physics(sim.model, state, 1), counts.pop()

    state, total = sim.state, 0.0
    with (
        patch.object(update, "in_each_world", counted),
        patch.object(kernel, "build", lambda program: _counting(build(program))),
    ):
        for _ in range(_TICKS):
            state, count = tick(state)
            total += float(count)
    return total / _TICKS


def roofline(model: str) -> dict[str, float]:
    description, square = MODELS[model](), jnp.ones((1024, 1024))
    sim = simulation(description, Setting("argusjax", "default", COMMON_SUBSTEPS), _WORLDS)
    sim.set_controls(controls(description, _WORLDS)[0])
    start = sim.state
    seconds, sim.state = step_seconds(sim, _TICKS, _REPEATS) / (_TICKS * _WORLDS), start
    peak = 2 * 1024**3 / best_seconds(lambda: square @ square, _REPEATS)
    return {"operations": _operations(sim), "seconds": seconds, "peak": peak}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.limits", description=__doc__)
    usual = ["chain8", "ant", "humanoid", "go1", "g1"]
    parser.add_argument("--models", nargs="+", choices=MODELS, default=usual)
    parser.add_argument("--core", type=int, help="default: the last one available")
    args, rows = parser.parse_args(), []
    process.pin_or_refuse(parser, args.core)
    for model in args.models:
        found = process.run("limits.roofline", 900, model=model)
        rate, peak = found["operations"] / found["seconds"], found["peak"]
        cells = f"{rate / 1e9:.1f}", f"{peak / 1e9:.0f}", f"{rate / peak:.0%}"
        rows.append([model, f"{found['operations']:,.0f}", *cells])
    print(table(["", "operations a world-tick", "GFLOP/s", "a matrix product's", "share"], rows))


if __name__ == "__main__":
    main()
