"""The method of multipliers, with Newton steps on the velocities (Nocedal and Wright 2006, ch. 17).

Each block is put in series with a stiff spring, by its model's `proximal`. The velocity `u` at
which those springs balance, `u = Σ y λ(u)`, is the minimum of a convex function. Newton's method
with a line search finds it whatever the masses, as in MuJoCo (Todorov 2014) and in Drake's SAP
(Castro, Permenter and Han 2022). The springs are then *centred* on their new impulses, which
removes their stretch, and balanced again. So the result is that of the models alone.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._dynamics.constraints.base import Blocks, ConstraintModel, size_of, weighed
from argusjax._dynamics.constraints.gauss_seidel import Iterate
from argusjax._dynamics.constraints.hessian import Stiffness, inner, solve_hessian, stepped
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, ScaledVelocity
from argusjax._math.lists import scan_used
from argusjax._math.records import if_needed, masked, record, scaled, zeros_like

_MOST_TRIALS = 8
# A spring gives way by this many tolerances if its load doubles. Springs in series then have the
# same stiffness, and none is so stiff that a small error swamps its impulse.
_GIVE, _EARLY_GIVE = 10.0, 0.3
# Every block is taken to bear at least the load that would give it this speed (m/s, rad/s).
_LEAST_LOAD = 1.0
# A spring is at least this many times as stiff as its block's effective mass, and at most as stiff
# as leaves this many rounding errors of that mass.
_LEAST_STIFFNESS, _ROUNDINGS, _NOISE = 30, 4, 30
# A spring whose stretch does not fall grows this much stiffer.
_STIFFENING = 4.0
# Stiff springs turn a long way to their balance into many short steps between kinks. After this
# many steps, each further short one therefore takes a stiffening back.
_PATIENCE = 3
# A line search ends where the slope is within this share of its slope at the start.
_FLAT = 0.1


@record
class _Spring:
    """A block, for the length of one Newton step."""

    model: ConstraintModel
    center: PerRow  # This is the impulse that it gives if it is not stretched.
    before: PerRow  # These were its velocities when it was centred.
    since: PerRow  # They have changed by this since.
    softness: jax.Array

    def impulses(self, change: PerRow) -> PerRow:
        return self.model.proximal(self.center, self.before, change, self.softness)


@record
class _Center:
    impulses: PerRow
    softness: jax.Array
    stretch: jax.Array  # The spring was stretched by this when it was centred.


@record
class _Search:
    centers: list[_Center]
    before: ScaledVelocity  # This was the velocity when the springs were centred.
    since: ScaledVelocity  # It has changed by this since.
    age: jax.Array  # So many steps have been taken since then.
    steps: jax.Array
    error: jax.Array
    unbalanced: jax.Array  # This was the imbalance before the last step, if that was a whole one.


def converged(
    system: list[Blocks], start: Iterate, error: jax.Array, tolerance: jax.Array, steps: int
) -> tuple[list[PerRow], jax.Array, jax.Array]:
    """Return better impulses, their error, and the number of steps that were taken."""
    zero, none, never = jnp.zeros_like(error), jnp.int32(0), jnp.full_like(error, jnp.inf)

    def advance(now: _Search) -> _Search:
        """Centre the springs if they are in balance, and else take a step towards that."""
        velocity, springs, centers = stepped(now.before, now.since, 1), [], []
        sums = scaled(velocity, -1), zero, zero
        give = jnp.maximum(_GIVE * tolerance, _EARLY_GIVE * now.error)
        for blocks, center in zip(system, now.centers, strict=True):
            shared, inputs = (
                (now.before, now.since, tolerance, give),
                (blocks.jacobian, blocks.model, center, blocks.strictness),
            )
            sums, (motion, anew) = scan_used(_evaluate, shared, sums, inputs, blocks.used)
            springs.append(_Spring(blocks.model, center.impulses, *motion))
            centers.append(anew)
        imbalance, error, load = sums
        unbalanced = zero
        for blocks in system:
            rows = blocks.jacobian, blocks.strictness
            unbalanced = scan_used(_fastest, imbalance, unbalanced, rows, blocks.used)[0]
        allowed = jnp.maximum(error, tolerance) + _ROUNDINGS * jnp.finfo(zero.dtype).eps * load

        def step() -> _Search:
            impulses = [own.impulses for own in centers]
            direction, length = _newton_step(system, springs, impulses, imbalance)
            since, left = (
                stepped(now.since, direction, length),
                jnp.where(length < 1, never, unbalanced),
            )
            is_stuck = (now.age >= _PATIENCE) & (length < 1)
            kept = if_needed(
                is_stuck, lambda: list(map(_softened, now.centers, springs)), now.centers
            )
            return _Search(kept, now.before, since, now.age + 1, now.steps + 1, now.error, left)

        def centered() -> _Search:
            return _Search(centers, velocity, zeros_like(velocity), none, now.steps, error, never)

        # What a whole step leaves of the imbalance is rounding, if it is not far above the floor.
        is_noise = (2 * unbalanced > now.unbalanced) & (unbalanced < _NOISE * allowed)
        return lax.cond((now.age > 0) & ((unbalanced <= allowed) | is_noise), centered, step)

    def goes_on(now: _Search) -> jax.Array:
        return (now.error >= tolerance) & (now.steps < steps)

    centers = [
        _Center(own, jnp.full_like(own[0], 1 / _LEAST_STIFFNESS), jnp.full_like(own[0], jnp.inf))
        for own in start.impulses
    ]
    still = zeros_like(start.velocity)
    first = _Search(centers, start.velocity, still, none, none, error, never)
    end = lax.while_loop(goes_on, advance, first)
    return [own.impulses for own in end.centers], end.error, end.steps


def _softened(center: _Center, spring: _Spring) -> _Center:
    return replace(
        center, softness=jnp.minimum(spring.softness * _STIFFENING, 1 / _LEAST_STIFFNESS)
    )


def _evaluate(shared: Any, sums: Any, block: tuple[Jacobian, ConstraintModel, _Center, Any]) -> Any:
    """Add a spring's impulses to the imbalance, and keep the largest error and the largest load."""
    (*velocities, tolerance, give), (imbalance, error, most_load) = shared, sums
    jacobian, model, center, strictness = block
    if strictness is not None:
        tolerance, give = tolerance / strictness, give / strictness
    before, since = map(jacobian.velocities, velocities)
    load = size_of(model.response(center.impulses))
    softness = jnp.minimum(give / (load + _LEAST_LOAD), center.softness)
    softness = jnp.maximum(softness, _ROUNDINGS * jnp.finfo(load.dtype).eps)
    impulses = model.proximal(center.impulses, before, since, softness)

    # The error is the spring's stretch, and how far the model has moved from where it was taken.
    stretch = softness * size_of(
        model.response(tuple(map(jnp.subtract, impulses, center.impulses)))
    )
    moved = 0 if model.is_convex else masked(size_of(impulses) > 0, size_of(since))
    error = jnp.maximum(error, weighed(stretch + moved, strictness))
    is_slow = stretch > jnp.maximum(tolerance, center.stretch / 4)
    anew = _Center(impulses, jnp.where(is_slow, softness / _STIFFENING, softness), stretch)
    sums = jacobian.applied(imbalance, impulses), error, jnp.maximum(most_load, load)
    return sums, ((before, since, softness), anew)


def _fastest(u: ScaledVelocity, most: jax.Array, block: Any) -> tuple[jax.Array, None]:
    jacobian, strictness = block
    return jnp.maximum(most, weighed(size_of(jacobian.velocities(u)), strictness)), None


def _newton_step(
    system: list[Blocks], springs: list[_Spring], impulses: list[PerRow], imbalance: ScaledVelocity
) -> tuple[ScaledVelocity, jax.Array]:
    pairs = list(zip(system, springs, strict=True))
    stiffnesses = [scan_used(_stiffness, None, None, own, blocks.used)[1] for blocks, own in pairs]
    direction = solve_hessian(system, stiffnesses, imbalance)
    changes = [blocks.velocities(direction) for blocks in system]
    inertia, descent = inner(direction, direction), inner(imbalance, direction)

    # The slope along the direction only rises, and mostly at kinks. So Newton's method finds its
    # zero from the far side, and bisection takes over if that leaves the bracket.
    def attempt(search: tuple[Any, ...]) -> tuple[Any, ...]:
        _, count, low, high, length = search
        sums = length * inertia - descent, inertia
        for (blocks, own), change, start in zip(pairs, changes, impulses, strict=True):
            sums = scan_used(_add_slope, length, sums, (own, change, start), blocks.used)[0]
        slope, curvature = sums
        low, high = jnp.where(slope < 0, length, low), jnp.where(slope < 0, high, length)
        better = length - slope / curvature
        better = jnp.where((low < better) & (better < high), better, (low + high) / 2)
        going = (jnp.abs(slope) > _FLAT * descent) & (low < high)
        return (
            going & (count + 1 < _MOST_TRIALS),
            count + 1,
            low,
            high,
            jnp.where(going, better, length),
        )

    one = jnp.ones_like(descent)
    search = lax.while_loop(lambda search: search[0], attempt, (True, 0, 0 * one, one, one))
    return direction, search[-1]


def _stiffness(_: None, __: None, spring: _Spring) -> tuple[None, Stiffness]:
    slope = jax.linearize(spring.impulses, spring.since)[1]
    rows, one = range(len(spring.center)), jnp.ones_like(spring.softness)
    columns = [slope(tuple(one * -(i == j) for i in rows)) for j in rows]
    return None, tuple(tuple(columns[min(i, j)][max(i, j)] for j in rows) for i in rows)


def _add_slope(length: jax.Array, sums: Any, block: tuple[_Spring, PerRow, PerRow]) -> Any:
    (slope, curvature), (spring, change, start) = sums, block
    moved = tuple(map(jnp.add, spring.since, scaled(change, length)))
    impulses, rates = jax.jvp(spring.impulses, (moved,), (change,))
    gained = map(jnp.subtract, impulses, start)
    slope -= sum(map(jnp.multiply, change, gained))
    return (slope, curvature - sum(map(jnp.multiply, change, rates))), None
