"""How far the step is from what the hardware can do."""

import argparse
import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

import argusjax as aj
from benchmarks import process
from benchmarks.engines.argusjax import load
from benchmarks.models import MODELS, controls
from benchmarks.settings import COMMON_SUBSTEPS, PLANS

_ARITHMETIC = {"add", "sub", "mul", "div", "sqrt", "max", "min", "square", "integer_pow"}
# A count of operations would be far off for contacts, whose work depends on the state.
_CHAINS = ("chain8", "chain100")
_TICKS = 20


def _simulation(model: str) -> aj.Simulation:
    description, worlds = MODELS[model](), PLANS[model].worlds
    sim = aj.Simulation(load(description, COMMON_SUBSTEPS), worlds=worlds)
    sim.set_controls(controls(description, worlds)[0])
    return sim


def _best(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(8):
        start = perf_counter()
        jax.block_until_ready(call())
        times.append(perf_counter() - start)
    return min(times)


def _operations(jaxpr: Any) -> int:
    """A world has at least so many: a search counts as one pass, and a branch as its cheapest."""
    count = 0
    for equation in jaxpr.eqns:
        inner = [_operations(each) for each in core.jaxprs_in_params(equation.params)]
        if equation.primitive.name == "in_each_world":
            inner = [_operations(equation.params["program"].jaxpr().jaxpr)]
        if equation.primitive.name in _ARITHMETIC:
            aval = equation.outvars[0].aval
            count += math.prod(aval.shape) * jnp.issubdtype(aval.dtype, jnp.floating)
        count += (min if equation.primitive.name == "cond" else sum)(inner) * equation.params.get(
            "length", 1
        )
    return count


def roofline(model: str) -> dict[str, float]:
    sim = _simulation(model)
    square, long = jnp.ones((1024, 1024)), jnp.ones(2**25)
    operations = sim.worlds * _operations(jax.make_jaxpr(aj.step)(sim.model, sim.state).jaxpr)
    seconds = _best(lambda: (sim.step(_TICKS), sim.state)) / _TICKS
    return {
        "operations a world-tick": operations / sim.worlds,
        "GFLOP/s of the step": operations / seconds / 1e9,
        "GFLOP/s of a matrix product": 2 * 1024**3 / _best(lambda: square @ square) / 1e9,
        "GB/s to read and write the state each tick": 2e-9
        * sum(a.nbytes for a in jax.tree.leaves(sim.state))
        / seconds,
        "GB/s of a large copy": 2e-9 * long.nbytes / _best(lambda: long + 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.limits", description=__doc__)
    parser.add_argument("--model", choices=_CHAINS, default="chain8", help="default: %(default)s")
    parser.add_argument("--core", type=int, help="default: the last one available")
    args = parser.parse_args()
    process.pin_or_refuse(parser, args.core)
    result = process.run("limits.roofline", 900, model=args.model)
    del result["peak_bytes"]
    print(*(f"{name}: {value:,.1f}" for name, value in result.items()), sep="\n")


if __name__ == "__main__":
    main()
