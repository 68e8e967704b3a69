"""The JAX primitive that runs a program in every world, and its rules.

JAX's transformations see a whole tick as one equation. Its derivative is another such equation with
a derived program, and so on to any order. The backward pass therefore keeps only a tick's inputs.
"""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

import jax
from jax import lax
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from argusjax._backend.native import call
from argusjax._backend.program import Program, cotangents_of, tangents_of
from argusjax._backend.progress import at_work, include_xla
from argusjax._math.derivatives import filled, is_given

_in_each_world = core.Primitive("in_each_world")
_in_each_world.multiple_results = True


def in_each_world(program: Program, operands: Sequence[Any], *, native: bool) -> list[Any]:
    """Run a program in every world. Results and unshared operands have the world axis first."""
    # Inside a user's `shard_map`, all per-world operands must vary over the same mesh axes.
    axes = frozenset().union(*map(_varying_axes, operands))
    own = [
        lax.pcast(each, tuple(missing), to="varying")
        if (missing := axes - _varying_axes(each))
        else each
        for each in operands[program.shared :]
    ]
    operands = *operands[: program.shared], *own
    return list(_in_each_world.bind(*operands, program=program, native=native))


def _varying_axes(array: Any) -> frozenset[Any]:
    return frozenset(jax.typeof(array).manual_axis_type.varying)


def _results(*operands: Any, program: Program, native: bool) -> list[Any]:
    # A result is spread over the devices as the operands' worlds are.
    like = operands[-1]
    spec = like.sharding.spec[:1]
    return [
        like.update(
            shape=(like.shape[0], *aval.shape),
            dtype=aval.dtype,
            weak_type=False,
            sharding=like.sharding.update(spec=jax.P(*spec, *[None] * len(aval.shape))),
        )
        for aval in program.outputs
    ]


def _portable(program: Program, *operands: Any) -> list[Any]:
    axes = [None if number < program.shared else 0 for number in range(len(operands))]
    once = jax.vmap(core.jaxpr_as_fun(program.jaxpr()), axes)
    if not program.updated:
        return list(once(*operands))

    def again(_: Any, carry: list[Any]) -> list[Any]:
        now = dict(enumerate(operands)) | dict(zip(program.updated, carry, strict=True))
        return list(once(*now.values()))

    return list(lax.fori_loop(0, operands[0], again, [operands[k] for k in program.updated]))


def _register_lowering(platform: str | None, run_natively: Any) -> None:
    def run(*operands: Any, program: Program, native: bool) -> list[Any]:
        return list((run_natively if native else _portable)(program, *operands))

    def lowered(context: Any, *operands: Any, **params: Any) -> Any:
        with at_work():
            results = mlir.lower_fun(run)(context, *operands, **params)
        include_xla()
        return results

    mlir.register_lowering(_in_each_world, lowered, platform=platform)


def _jvp(operands: Any, tangents: Any, *, program: Program, native: bool) -> tuple[Any, Any]:
    results = in_each_world(program, operands, native=native)
    active = tuple(k >= program.shared and is_given(each) for k, each in enumerate(tangents))
    zeros = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    floats = [aval.is_float for aval in program.outputs]
    if not (any(active) and any(floats)):
        return results, zeros
    operands = *operands, *compress(tangents, active)
    found = in_each_world(tangents_of(program, active), operands, native=native)
    return results, filled(found, floats, zeros)


def _transpose(cotangents: Any, *operands: Any, program: Program, native: bool) -> list[Any]:
    assert program.tangent_of is not None
    primal, active = program.tangent_of
    values, tangents = operands[: len(active)], operands[len(active) :]
    wanted, given = tuple(map(ad.is_undefined_primal, tangents)), tuple(map(is_given, cotangents))
    if not any(given):
        return [None] * len(operands)
    backward = cotangents_of(primal, tuple(filled(wanted, active, active)), given)
    found = in_each_world(backward, (*values, *compress(cotangents, given)), native=native)
    return [None] * len(values) + filled(found, wanted, [None] * len(wanted))


def _batch(operands: Any, axes: Any, *, program: Program, native: bool) -> tuple[Any, Any]:
    """Fold a `vmap` axis into the world axis, or loop over it if a shared operand is batched."""
    pairs = list(zip(operands, axes, strict=True))
    size = next(operand.shape[axis] for operand, axis in pairs if axis is not None)
    if any(axis is not None for axis in axes[: program.shared]):
        stacked = [batching.bdim_at_front(*pair, size) for pair in pairs]
        results = lax.map(partial(in_each_world, program, native=native), stacked)
    else:
        own = [batching.bdim_at_front(*pair, size) for pair in pairs[program.shared :]]
        flat = [*operands[: program.shared], *(lax.collapse(each, 0, 2) for each in own)]
        results = in_each_world(program, flat, native=native)
        results = [each.reshape(*own[0].shape[:2], *each.shape[1:]) for each in results]
    return results, [0] * len(results)


_compiled = jax.jit(_in_each_world.bind, static_argnames=("program", "native"))


@_in_each_world.def_impl
def _(*operands: Any, **params: Any) -> Any:
    with jax.disable_jit(False):
        return _compiled(*operands, **params)


_in_each_world.def_abstract_eval(_results)
_register_lowering(None, _portable)
_register_lowering("cpu", call.on_cpu)
_register_lowering("cuda", call.on_cuda)
ad.primitive_jvps[_in_each_world] = _jvp
ad.primitive_transposes[_in_each_world] = _transpose
batching.primitive_batchers[_in_each_world] = _batch
