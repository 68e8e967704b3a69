"""Projected Gauss-Seidel (Catto 2005), accelerated by Nesterov's momentum.

In a *sweep*, each block in turn takes the impulse that its model allows, given all the others.
Each sweep starts ahead of where the last one ended, and that momentum is dropped whenever a sweep
turns against it (O'Donoghue and Candès 2015). A sweep is cheap, and a few of them settle a robot on
the ground. They stall where a load must pass through something light.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._dynamics.constraints.base import Blocks, ConstraintModel, Solved, size_of, weighed
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, ScaledVelocity
from argusjax._math.lists import row_at, scan_used, with_row
from argusjax._math.records import masked, record


@record
class Iterate:
    impulses: list[PerRow]
    velocity: ScaledVelocity


@record
class Errors:
    """The largest change of any block's velocity (m/s, rad/s), in the first and the last sweep."""

    first: jax.Array
    last: jax.Array
    strict: jax.Array  # This is the last, with each block's change `weighed`.


@record
class _Progress:
    agreement: jax.Array  # This is positive if the sweep went the way of the momentum.
    speed: jax.Array  # No block changed its velocity by more than this.
    strict: jax.Array


def started(system: list[Blocks], impulses: list[PerRow], rest: ScaledVelocity) -> Iterate:
    """Return these impulses with the velocity that they give. `rest` is all zeros."""

    def apply(_: None, velocity: ScaledVelocity, block: Any) -> tuple[ScaledVelocity, None]:
        return block[0].applied(velocity, block[1]), None

    for blocks, own in zip(system, impulses, strict=True):
        rest = scan_used(apply, None, rest, (blocks.jacobian, own), blocks.used)[0]
    return Iterate(impulses, rest)


def finished(system: list[Blocks], last: Iterate) -> list[Solved]:
    pairs = zip(system, last.impulses, strict=True)
    return [Solved(impulses, blocks.velocities(last.velocity)) for blocks, impulses in pairs]


def relaxed(
    system: list[Blocks], start: Iterate, sweeps: jax.Array, is_enough: Any
) -> tuple[Iterate, Errors]:
    """Take so many `sweeps`, or fewer if `is_enough(errors)`."""

    def repeat(search: tuple[Any, ...]) -> tuple[Any, ...]:
        _, count, ahead, last, histories, run, errors = search
        now, recent = (ahead, _Progress(zero, zero, zero)), []
        for blocks, history in zip(system, histories, strict=True):
            places = jnp.arange(len(blocks.warm_start[0]), dtype=jnp.int32)
            inputs = places, blocks.jacobian, blocks.model, blocks.strictness
            now, history = scan_used(_advance, _momentum(run), (now, history), inputs, blocks.used)[
                0
            ]
            recent.append(history)
        after, progress = now
        first = jnp.where(count == 0, progress.speed, errors.first)
        errors = Errors(first, progress.speed, progress.strict)
        going = ~is_enough(errors) & (count + 1 < sweeps)
        run = jnp.where(progress.agreement > 0, run + 1, 0)
        ahead = jax.tree.map(lambda new, old: new + (new - old) * _momentum(run), after, last)
        return going, count + 1, ahead, after, recent, run, errors

    zero, velocity = jnp.zeros((), start.velocity.dense.dtype), start.velocity
    histories = [(own, tuple(lax.empty(a.shape, a.dtype) for a in own)) for own in start.impulses]
    search = sweeps > 0, 0, velocity, velocity, histories, zero, Errors(zero, zero, zero)
    # The result is that of a plain sweep, without momentum, so every model allows its impulses.
    *_, velocity, histories, _, errors = lax.while_loop(lambda search: search[0], repeat, search)
    return Iterate([last for last, _ in histories], velocity), errors


def _momentum(run: jax.Array) -> jax.Array:
    return run / (run + 3)


def _advance(momentum: jax.Array, carry: Any, block: Any) -> Any:
    """Solve a block from ahead of its last two impulses, and update those in place."""
    (now, history), (place, jacobian, model, strictness) = carry, block
    last, before = row_at(history, place)
    gained = masked(momentum > 0, tuple(map(jnp.subtract, last, before)))
    ahead = tuple(own + gain * momentum for own, gain in zip(last, gained, strict=True))
    now, better = _solve_block(now, (jacobian, model, ahead, last), strictness)
    return (now, with_row(history, place, (better, last))), None


def _solve_block(
    now: tuple[ScaledVelocity, _Progress],
    block: tuple[Jacobian, ConstraintModel, PerRow, PerRow],
    strictness: jax.Array | None,
) -> tuple[tuple[ScaledVelocity, _Progress], PerRow]:
    (velocity, progress), (jacobian, model, impulses, last) = now, block
    better = model.projected(impulses, jacobian.velocities(velocity))
    steps = tuple(map(jnp.subtract, better, impulses))
    speeds = model.response(steps)
    agreement = sum(map(jnp.multiply, speeds, map(jnp.subtract, better, last)), progress.agreement)
    speed = size_of(speeds)
    strict = jnp.maximum(progress.strict, weighed(speed, strictness))
    progress = _Progress(agreement, jnp.maximum(progress.speed, speed), strict)
    return (jacobian.applied(velocity, steps), progress), better
