"""The choices that differ between backends. None of them changes the physics."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._math.records import zeros_like

try:
    from jax.experimental.xla_metadata import xla_metadata_call  # type: ignore[attr-defined,unused-ignore]
except ImportError:  # jax 0.10
    from jax.experimental.scheduling_groups import xla_metadata_call  # type: ignore[no-redef,unused-ignore]

T = TypeVar("T")
R = TypeVar("R")

_BARRIERS_HOLD = jax.__version_info__ >= (0, 12)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def once(value: T) -> T:
    """Have a value computed once and stored, however many results depend on it.

    XLA's CPU backend makes one loop per result and repeats all cheap arithmetic in each. A barrier
    stops that, but jax 0.10 drops barriers too early. There a division by one serves: XLA does not
    repeat it, and LLVM removes it. The divisor seems to vary, or it would become a factor.
    """
    if not on_cpu():
        return value
    if _BARRIERS_HOLD:
        return jax.tree.map(lax.optimization_barrier, value)

    def divided(array: jax.Array) -> jax.Array:
        if not jnp.issubdtype(array.dtype, jnp.floating):
            return array
        one = lax.optimization_barrier(jnp.ones((), array.dtype))
        return lax.div(array, jnp.where(array > 0, 1, one))

    return jax.tree.map(divided, value)


def in_one_kernel(function: Callable[..., R], *arguments: Any) -> R:
    """Call a function that on CPU is compiled, loops included, to one native routine.

    Otherwise each of its hundreds of tiny loops is dispatched by XLA's runtime, which costs more
    than the arithmetic. The function may not scatter or sort, nor close over traced values.
    """
    if not on_cpu():
        return function(*arguments)
    function = jax.jit(function, inline=True)  # so that it is traced once, not by every derivative

    @jax.custom_jvp
    def call(arguments: tuple[Any, ...]) -> R:
        leaves, structure = jax.tree.flatten(arguments)
        shapes = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves]

        # jax 0.10 aborts on such a routine if an input is empty or unused. So empty ones stay
        # out, the others are all read, and the barrier keeps JAX from pruning that read.
        @xla_metadata_call(xla_cpu_small_call="true", inlineable="false")
        def kernel(filled: list[Any]) -> tuple[R, jax.Array]:
            pairs = zip(filled, shapes, strict=True)
            inputs = [zeros_like(shape) if leaf is None else leaf for leaf, shape in pairs]
            firsts = [leaf[(0,) * leaf.ndim] for leaf in filled if leaf is not None]
            return function(*jax.tree.unflatten(structure, inputs)), sum(map(jnp.float32, firsts))

        return lax.optimization_barrier(kernel([leaf if leaf.size else None for leaf in leaves]))[0]

    # A derivative's inputs are out of our hands, so it takes the plain function.
    call.defjvp(lambda primals, tangents: jax.jvp(function, primals[0], tangents[0]))
    return call(arguments)


def keep_kernels_apart(ones: jax.Array) -> jax.Array:
    """Return a loop's carried ones, in a way that stops XLA from making the loop one kernel.

    jax 0.12 does that unasked, which doubles the compile time. It cannot with a sort inside.
    """
    return lax.sort(ones) if on_cpu() else ones


def if_needed(needed: jax.Array, compute: Callable[[], T], otherwise: T | None = None) -> T:
    """`compute()`, or on CPU `otherwise` (zeros by default) when no world needs it.

    A world that does not need the result must get the same bits either way.
    """
    if not on_cpu():
        return compute()
    if otherwise is None:
        return lax.cond(needed, compute, lambda: zeros_like(jax.eval_shape(compute)))
    return lax.cond(needed, compute, lambda: otherwise)
