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

from argusjax._dynamics.constraints.base import Blocks, ConstraintModel
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, ScaledVelocity
from argusjax._math.lists import scan_used
from argusjax._math.records import record


@record
class Iterate:
    impulses: list[PerRow]
    velocity: ScaledVelocity


@record
class Errors:
    """The largest change of any block's velocity (m/s, rad/s), in the first and the last sweep."""

    first: jax.Array
    last: jax.Array


@record
class _Progress:
    agreement: jax.Array  # This is positive if the sweep went the way of the momentum.
    speed: jax.Array  # No block changed its velocity by more than this.


def started(system: list[Blocks], impulses: list[PerRow], rest: ScaledVelocity) -> Iterate:
    """Return these impulses with the velocity that they give. `rest` is all zeros."""

    def apply(_: None, velocity: ScaledVelocity, block: Any) -> tuple[ScaledVelocity, None]:
        return block[0].applied(velocity, block[1]), None

    for blocks, own in zip(system, impulses, strict=True):
        rest = scan_used(apply, None, rest, (blocks.jacobian, own), blocks.used)[0]
    return Iterate(impulses, rest)


def relaxed(
    system: list[Blocks], start: Iterate, sweeps: jax.Array, is_enough: Any
) -> tuple[Iterate, Errors]:
    """Take so many `sweeps`, or fewer if `is_enough(errors)`."""

    def repeat(search: tuple[Any, ...]) -> tuple[Any, ...]:
        _, count, ahead, last, run, errors = search
        after, progress = _sweep(system, ahead, last.impulses)
        errors = Errors(jnp.where(count == 0, progress.speed, errors.first), progress.speed)
        going = ~is_enough(errors) & (count + 1 < sweeps)
        run = jnp.where(progress.agreement > 0, run + 1, 0)
        momentum = run / (run + 3)
        ahead = jax.tree.map(lambda new, old: new + (new - old) * momentum, after, last)
        return going, count + 1, ahead, after, run, errors

    zero = jnp.zeros((), start.velocity.dense.dtype)
    search = sweeps > 0, 0, start, start, zero, Errors(zero, zero)
    # The result is that of a plain sweep, without momentum, so every model allows its impulses.
    _, _, _, end, _, errors = lax.while_loop(lambda search: search[0], repeat, search)
    return end, errors


def swept(system: list[Blocks], start: Iterate) -> Iterate:
    """Take one plain sweep."""
    return _sweep(system, start, start.impulses)[0]


def _sweep(system: list[Blocks], start: Iterate, last: list[PerRow]) -> tuple[Iterate, _Progress]:
    zero = jnp.zeros((), start.velocity.dense.dtype)
    now, better = (start.velocity, _Progress(zero, zero)), []
    for blocks, impulses, before in zip(system, start.impulses, last, strict=True):
        inputs = blocks.jacobian, blocks.model, impulses, before
        now, projected = scan_used(_solve_block, None, now, inputs, blocks.used)
        better.append(projected)
    return Iterate(better, now[0]), now[1]


def _solve_block(
    _: None,
    now: tuple[ScaledVelocity, _Progress],
    block: tuple[Jacobian, ConstraintModel, PerRow, PerRow],
) -> tuple[tuple[ScaledVelocity, _Progress], PerRow]:
    (velocity, progress), (jacobian, model, impulses, last) = now, block
    better = model.projected(impulses, jacobian.velocities(velocity))
    steps = tuple(map(jnp.subtract, better, impulses))
    speeds = model.response(steps)
    agreement = sum(map(jnp.multiply, speeds, map(jnp.subtract, better, last)), progress.agreement)
    speed = jnp.maximum(progress.speed, sum(map(jnp.abs, speeds)))
    return (jacobian.applied(velocity, steps), _Progress(agreement, speed)), better
