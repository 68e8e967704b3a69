"""Applying a function of one world's arrays to every world. This is the back ends' interface."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import compress
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core
from jax.interpreters import partial_eval
from jax.sharding import Mesh

from argusjax._backend import store
from argusjax._backend.checkpoints import long_repeat
from argusjax._backend.devices import on_each
from argusjax._backend.native import cpu
from argusjax._backend.primitive import in_each_world
from argusjax._backend.program import Aval, Flags, Program, traced
from argusjax._backend.progress import at_work
from argusjax._math.derivatives import differentiated_as, filled
from argusjax._math.records import Changes, changes, with_changes

T = TypeVar("T")
Backend = Literal["native", "portable"]


class Target(NamedTuple):
    """How worlds are stepped, and on which devices if not on JAX's default one."""

    backend: Backend
    mesh: Mesh | None = None


def chosen_target(asked: object = "auto", mesh: Mesh | None = None) -> Target:
    if asked not in ("auto", *get_args(Backend)):
        raise ValueError(f'backend is {asked!r}; give "auto", "native" or "portable"')
    device = jax.device_put(0).device if mesh is None else mesh.devices.flat[0]
    is_cuda = device.platform == "gpu" and "cuda" in device.client.platform_version.lower()
    possible = cpu.is_supported() and (device.platform == "cpu" or is_cuda)
    if asked == "native" and not possible:
        raise ValueError(
            f'backend is "native", which cannot run on {device.device_kind} here; it needs an '
            'x86-64 or Arm processor or an NVIDIA GPU, and Linux or macOS. Give "portable"'
        )
    # On a GPU, the native back end must be asked for until its tests have passed on one.
    is_native = asked == "native" or (asked == "auto" and possible and not is_cuda)
    return Target("native" if is_native else "portable", mesh)


@dataclass(frozen=True)
class Update:
    """`function(*constants, shared, world)` gives one world's arrays after a change.

    Those arrays have no world axis. The function must return each array that it does not change as
    the same object that it was given.

    The cache knows the function by its name and the constants by their values, so the function
    must belong to this package, and depend on nothing else.
    """

    function: Callable[..., Any]
    constants: tuple[Any, ...]
    # `void(world)` returns the flag that, once set, zeroes all of that world's derivatives.
    void: Callable[[Any], Any] | None = None


def updated(
    target: Target, update: Update, shared: Any, worlds: T, times: int | jax.Array = 1
) -> T:
    """Apply an update `times` times to every world. Unchanged arrays are passed through."""
    leaves, structure = jax.tree.flatten((shared, worlds))
    count = len(jax.tree.leaves(shared))
    avals = tuple(Aval(a.shape[k >= count :], a.dtype) for k, a in enumerate(leaves))
    program, used = _program(update, structure, avals, count, jax.config.read("jax_enable_x64"))
    if not program.outputs:
        return worlds
    operands = list(compress(leaves, used))
    common, own = lax.stop_gradient(operands[: program.shared - 1]), operands[program.shared - 1 :]
    fixed, variable = (times, None) if isinstance(times, int) else (None, times)
    run = partial(_repeated, program, target.backend == "native", fixed)
    changed = on_each(target.mesh, run, own, (common, variable))
    return with_changes(worlds, filled(changed, used[count:], [None] * len(used[count:])))


def _repeated(program: Program, native: bool, fixed: Any, own: list[Any], shared: Any) -> Changes:
    places = [program.shared + k in program.updated for k in range(len(own))]

    def run(times: Any, common: list[Any], own: list[Any]) -> Changes:
        results = in_each_world(
            program, [jnp.asarray(times, np.int32), *common, *own], native=native
        )
        return filled(results, places, [None] * len(own))

    def at_once(common: list[Any], variable: Any, own: list[Any]) -> Changes:
        return run(variable if fixed is None else fixed, common, own)

    def one_by_one(common: list[Any], variable: Any, own: list[Any]) -> Changes:
        return long_repeat(partial(run, 1, common), own, variable if fixed is None else fixed)

    if fixed == 1:
        return run(1, shared[0], own)
    return differentiated_as(one_by_one, at_once, *shared, own)


@lru_cache(maxsize=256)
def _program(
    update: Update, structure: Any, avals: tuple[Aval, ...], shared: int, wide: bool
) -> tuple[Program, Flags]:
    """Return the program and which arrays it takes. The disk cache avoids a trace to find those."""
    key = store.key_of(update, str(structure), avals, wide)

    whole = partial(_traced_whole, update, structure, avals, shared, wide)

    def signature() -> bytes:
        closed, changed = whole()
        read = partial_eval.dce_jaxpr(closed.jaxpr, [True] * sum(changed))[1][-len(avals) :]
        used = [(a or b) and aval.size > 0 for a, b, aval in zip(read, changed, avals, strict=True)]
        return json.dumps([used, changed]).encode()

    with at_work():
        used, changed = map(tuple, json.loads(store.remembered(key, signature)))

    def function(times: Any, *operands: Any) -> list[Any]:
        unused = (None if is_used else np.zeros(*a) for a, is_used in zip(avals, used, strict=True))
        return list(core.jaxpr_as_fun(whole()[0])(*filled(operands, used, unused)))

    inputs = (Aval((), np.dtype(np.int32)), *compress(avals, used))
    places = tuple(k for k, is_changed in enumerate(compress(changed, used), 1) if is_changed)
    outputs = tuple(inputs[k] for k in places)
    program = Program(key, function, inputs, outputs, 1 + sum(used[:shared]), places)
    if update.void is not None:
        numbers = filled(range(len(outputs)), changed, [None] * len(changed))
        program = replace(program, void=update.void(jax.tree.unflatten(structure, numbers)[1]))
    return program, used


@lru_cache(maxsize=8)
def _traced_whole(
    update: Update, structure: Any, avals: tuple[Aval, ...], shared: int, wide: bool
) -> tuple[Any, Flags]:
    """Return the jaxpr from all arrays to the changed ones, and a flag for each that changes."""
    changed: list[bool] = []

    def flat(*leaves: Any) -> list[Any]:
        common, world = jax.tree.unflatten(structure, leaves)
        results = changes(update.function(*update.constants, common, world), world)
        changed.extend(result is not None and result.size > 0 for result in results)
        return [result for result in results if result is not None and result.size]

    # The trace is cached for other callers, so this caller's debugging settings must not affect it.
    with (
        jax.enable_x64(wide),
        jax.disable_jit(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        return traced(flat, avals), (*[False] * shared, *changed)
