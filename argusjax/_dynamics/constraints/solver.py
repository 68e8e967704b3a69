"""Solving the blocks of a substep: a few sweeps, and Newton's method where those are not enough."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._dynamics.constraints import newton
from argusjax._dynamics.constraints.base import Blocks, Solved, any_indexed
from argusjax._dynamics.constraints.gauss_seidel import Errors, Iterate, finished, relaxed, started
from argusjax._dynamics.constraints.sensitivity import with_derivative
from argusjax._dynamics.tree.jacobians import PerRow, ScaledVelocity
from argusjax._math.derivatives import differentiated_as, kept
from argusjax._math.records import if_needed, masked, record, select


class _Effort(NamedTuple):
    """How far the sweeps go. An error is the largest change of a block's velocity (m/s, rad/s)."""

    sweeps: int  # The solve begins with this many at most, and takes as many after Newton's method.
    # They are enough once the error is within this tolerance, plus this share of the first one's.
    tolerance: float
    share: float
    stalled: float  # They have stalled if the error is still this share of the first one's.


# Float64 is chosen for accuracy, and its solve goes on until finite differences see the solution.
_EFFORTS = {"float32": _Effort(6, 1e-5, 0.05, 0.8), "float64": _Effort(48, 1e-9, 1e-5, 0.05)}
# If Newton's method has left this error, this many more sweeps take its place.
_FAILED, _RESCUE_SWEEPS = 0.02, 26
# A stiff system must also meet this tolerance and share, up to this much: one violent body must
# not excuse the errors of all others.
_STIFF_TOLERANCE, _STIFF_SHARE, _STIFF_MOST = 3e-5, 1e-3, 3e-4
# Any other has not stalled while its error is below this.
_STALLED_SPEED = 3e-3
_HEAP_SWEEPS = 48  # A heap may take this many sweeps.
_NEWTON_STEPS = 80
# A tick starts with this credit of Newton steps. A solve takes none once that is spent, and earns
# one. A failure spends it all, so contradictory constraints are not paid for in every substep.
CREDIT = 4 * _NEWTON_STEPS


@record
class Difficulty:
    """The flags of `Built`, for all blocks together, and the Newton steps that are left."""

    acts: jax.Array
    is_stiff: jax.Array
    may_stall: jax.Array
    is_heap: jax.Array
    credit: jax.Array


def solve_blocks(
    system: list[Blocks], rest: ScaledVelocity, difficulty: Difficulty, one_piece: bool
) -> tuple[list[Solved], jax.Array]:
    """Solve the system, in its order, and return the credit that is left. `rest` is all zeros.

    A scene in `one_piece` seldom needs the table of roots, so it also gets sweeps without it.
    """
    found, steps = kept(_search(*lax.stop_gradient((system, rest, difficulty)), one_piece))
    solved = differentiated_as(with_derivative, lambda found, *_: found, found, system, rest)
    return solved, difficulty.credit + 1 - steps


def _search(
    system: list[Blocks], rest: ScaledVelocity, difficulty: Difficulty, one_piece: bool
) -> tuple[list[Solved], jax.Array]:
    acts, is_stiff, none = difficulty.acts, difficulty.is_stiff, jnp.int32(0)
    effort = _EFFORTS[rest.dense.dtype.name]
    usual = jnp.where(difficulty.is_heap, jnp.int32(_HEAP_SWEEPS), effort.sweeps)

    def strict_tolerance(errors: Errors) -> jax.Array:
        return jnp.minimum(_STIFF_TOLERANCE + _STIFF_SHARE * errors.first, _STIFF_MOST)

    def is_enough(errors: Errors) -> jax.Array:
        is_exact = ~is_stiff | (errors.strict <= strict_tolerance(errors))
        return is_exact & (errors.last <= effort.tolerance + effort.share * errors.first)

    def needs_newton(errors: Errors) -> jax.Array:
        stalled = errors.last > jnp.maximum(effort.stalled * errors.first, _STALLED_SPEED)
        return jnp.where(
            is_stiff, errors.strict > strict_tolerance(errors), stalled & difficulty.may_stall
        )

    def in_full(impulses: list[PerRow], sweeps: jax.Array, errors: Errors) -> Any:
        """Go round at most twice, with Newton's method after the first round's sweeps."""

        def once(search: tuple[Any, ...]) -> tuple[Any, ...]:
            _, is_first, now, sweeps, steps = search
            now, own = relaxed(system, started(system, now.impulses, rest), sweeps, is_enough)
            own = jax.tree.map(jnp.maximum, own, errors)
            again = is_first & needs_newton(own) & (difficulty.credit > 0)

            def by_newton() -> tuple[list[PerRow], jax.Array, jax.Array]:
                found = newton.converged(
                    system, now, own.strict, strict_tolerance(own), _NEWTON_STEPS
                )
                # Contradictory constraints have no solution, and their multipliers only grow.
                return select(found[1] < _FAILED, found[0], now.impulses), *found[1:]

            impulses, error, taken = if_needed(again, by_newton, (now.impulses, own.strict, none))
            sweeps = usual + masked(~(error < _FAILED), jnp.int32(_RESCUE_SWEEPS))
            taken = jnp.where(again & ~(error < _FAILED), difficulty.credit + _NEWTON_STEPS, taken)
            return again, False, Iterate(impulses, now.velocity), sweeps, steps + taken

        start = True, True, Iterate(impulses, rest), sweeps, none
        _, _, end, _, steps = lax.while_loop(lambda search: search[0], once, start)
        return finished(system, end), steps

    warm, sweeps = [blocks.warm_start for blocks in system], masked(acts, usual)
    if not one_piece:
        zero = jnp.zeros((), rest.dense.dtype)
        return in_full(warm, sweeps, Errors(zero, zero, zero))
    indexed = any_indexed(system)
    start = started(system, warm, ScaledVelocity(rest.dense, None))
    now, errors = relaxed(system, start, masked(~indexed, sweeps), is_enough)
    return lax.cond(
        indexed | needs_newton(errors),
        lambda: in_full(now.impulses, masked(indexed, sweeps), errors),
        lambda: (finished(system, now), none),
    )
