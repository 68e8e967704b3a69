"""Projected Gauss-Seidel (Catto 2005), accelerated by Nesterov's momentum.

In a *sweep*, each block in turn takes the impulse that its model allows, given all the others.
That alone is slow to pass a load through something light, or down a tall stack. So each sweep
starts ahead of where the last one ended, and that momentum is dropped whenever a sweep turns
against it (O'Donoghue and Candès 2015). The error then falls with the square of the sweeps.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._dynamics.constraints.base import Blocks, ConstraintModel, Solved
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, ScaledVelocity
from argusjax._math.derivatives import differentiated_as, kept, recomputed, with_tangent_of
from argusjax._math.lists import scan_used
from argusjax._math.records import record

# A world gets this many sweeps at most if loads pass between its trees, and else this few.
MANY_SWEEPS, FEW_SWEEPS = 64, 6
# A solve ends when no block changes its velocity by more than this in a sweep (m/s, rad/s), plus
# this share of the largest change in the first sweep.
_TOLERANCE, _SHARE = 1e-5, 0.05
# Derivatives go through this many plain sweeps, which start at the solution.
_DERIVATIVE_SWEEPS = 12


@record
class _Iterate:
    impulses: list[PerRow]
    velocity: ScaledVelocity


@record
class _Progress:
    agreement: jax.Array  # This is positive if the sweep went the way of the momentum.
    speed: jax.Array  # No block changed its velocity by more than this.


def solve_blocks(
    system: list[Blocks], rest: ScaledVelocity, sweeps: jax.Array, one_piece: bool
) -> list[Solved]:
    """Solve the system, in its order, with so many `sweeps` at most. `rest` is all zeros.

    A scene in `one_piece` seldom needs the table of roots, so it also gets a solve without it.
    """

    def solve(system: list[Blocks], rest: ScaledVelocity, sweeps: jax.Array) -> list[Solved]:
        def starting_at(rest: ScaledVelocity) -> list[Solved]:
            return _solved(system, _iterated(system, rest, sweeps))

        if not one_piece:
            return starting_at(rest)
        indexed = jnp.concatenate([blocks.jacobian.indexed for blocks in system]).any()
        dense = ScaledVelocity(rest.dense, None)
        return lax.cond(indexed, lambda: starting_at(rest), lambda: starting_at(dense))

    found = kept(solve(*lax.stop_gradient((system, rest, sweeps))))
    return differentiated_as(_swept_again, lambda found, *_: found, found, system, rest)


def _iterated(system: list[Blocks], rest: ScaledVelocity, sweeps: jax.Array) -> _Iterate:
    def repeat(search: tuple[Any, ...]) -> tuple[Any, ...]:
        _, count, ahead, last, run, tolerance = search
        after, progress = _sweep(system, ahead, last.impulses)
        tolerance = jnp.where(count == 0, _TOLERANCE + _SHARE * progress.speed, tolerance)
        going = (progress.speed > tolerance) & (count + 1 < sweeps)
        run = jnp.where(progress.agreement > 0, run + 1, 0)
        momentum = run / (run + 3)
        ahead = jax.tree.map(lambda new, old: new + (new - old) * momentum, after, last)
        return going, count + 1, ahead, after, run, tolerance

    zero = jnp.zeros((), rest.dense.dtype)
    first = _started(system, [blocks.warm_start for blocks in system], rest)
    # The result is that of a plain sweep, without momentum, so every model allows its impulses.
    search = sweeps > 0, 0, first, first, zero, zero
    return lax.while_loop(lambda search: search[0], repeat, search)[3]


def _sweep(system: list[Blocks], start: _Iterate, last: list[PerRow]) -> tuple[_Iterate, _Progress]:
    zero = jnp.zeros((), start.velocity.dense.dtype)
    now, better = (start.velocity, _Progress(zero, zero)), []
    for blocks, impulses, before in zip(system, start.impulses, last, strict=True):
        inputs = blocks.jacobian, blocks.model, impulses, before
        now, projected = scan_used(_solve_block, None, now, inputs, blocks.used)
        better.append(projected)
    return _Iterate(better, now[0]), now[1]


def _solve_block(
    _: None,
    now: tuple[ScaledVelocity, _Progress],
    block: tuple[Jacobian, ConstraintModel, PerRow, PerRow],
) -> tuple[tuple[ScaledVelocity, _Progress], PerRow]:
    (velocity, progress), (jacobian, model, impulses, last) = now, block
    better = model.projected(impulses, jacobian.velocities(velocity))
    steps = tuple(map(jnp.subtract, better, impulses))
    speeds = list(map(jnp.multiply, steps, model.diagonal))
    agreement = sum(map(jnp.multiply, speeds, map(jnp.subtract, better, last)), progress.agreement)
    speed = jnp.maximum(progress.speed, sum(map(jnp.abs, speeds)))
    return (jacobian.applied(velocity, steps), _Progress(agreement, speed)), better


def _started(system: list[Blocks], impulses: list[PerRow], velocity: ScaledVelocity) -> _Iterate:
    def apply(_: None, velocity: ScaledVelocity, block: Any) -> tuple[ScaledVelocity, None]:
        return block[0].applied(velocity, block[1]), None

    for blocks, own in zip(system, impulses, strict=True):
        velocity = scan_used(apply, None, velocity, (blocks.jacobian, own), blocks.used)[0]
    return _Iterate(impulses, velocity)


def _solved(system: list[Blocks], last: _Iterate) -> list[Solved]:
    def read(velocity: ScaledVelocity, _: None, jacobian: Jacobian) -> tuple[None, PerRow]:
        return None, jacobian.velocities(velocity)

    return [
        Solved(impulses, scan_used(read, last.velocity, None, blocks.jacobian, blocks.used)[1])
        for blocks, impulses in zip(system, last.impulses, strict=True)
    ]


def _swept_again(found: list[Solved], system: list[Blocks], rest: ScaledVelocity) -> list[Solved]:
    """Return what was found, with the derivative of some plain sweeps from there."""

    def sweep(now: _Iterate, _: None) -> tuple[_Iterate, None]:
        return _sweep(system, now, now.impulses)[0], None

    # The warm start's tangent warms this solve up, as the warm start itself does the other.
    warm, solution = [blocks.warm_start for blocks in system], [own.impulses for own in found]
    start = _started(system, with_tangent_of(warm, solution), rest)
    last = lax.scan(recomputed(sweep), start, length=_DERIVATIVE_SWEEPS)[0]
    return with_tangent_of(_solved(system, last), found)
