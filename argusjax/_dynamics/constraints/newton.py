"""The method of multipliers, with Newton steps on the velocities (Nocedal and Wright 2006, ch. 17).

Each block is replaced by a stiff spring about its present impulse, by its model's `proximal`. The
velocity `u` at which those springs balance, `u = Σ y λ(u)`, is the minimum of a convex function.
Newton's method with a line search finds it whatever the masses, as in MuJoCo (Todorov 2014) and in
Drake's SAP (Castro, Permenter and Han 2022). The springs are then centred on their new impulses,
which removes their stretch, so the result is that of rigid constraints.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._dynamics.constraints.base import Blocks, ConstraintModel
from argusjax._dynamics.constraints.gauss_seidel import Iterate
from argusjax._dynamics.constraints.hessian import Stiffness, inner, solve_hessian, stepped
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, ScaledVelocity
from argusjax._math.lists import scan_used
from argusjax._math.records import record, scaled, select
from argusjax._math.solve import TINY

_MOST_STEPS, _MOST_TRIALS = 24, 8
# A spring gives way at this speed (m/s, rad/s) if its load doubles. Springs in series then have
# the same stiffness, and none is so stiff that a small error swamps its impulse.
_GIVE = 3e-4
# A spring is at least this many times as stiff as its block's effective mass, and at most as stiff
# as leaves this many rounding errors of that mass.
_LEAST_STIFFNESS, _ROUNDINGS = 30, 100
# A line search ends where the slope is within this share of its slope at the start.
_FLAT = 0.1


@record
class _Spring:
    """A block, for the length of one Newton step."""

    model: ConstraintModel
    center: PerRow  # This is the impulse that it gives if it is not stretched.
    before: PerRow  # These were its velocities when it was centred.
    velocities: PerRow

    @property
    def softness(self) -> jax.Array:
        load = sum(map(jnp.abs, self.model.response(self.center)))
        least = _ROUNDINGS * jnp.finfo(self.center[0].dtype).eps
        return jnp.clip(_GIVE / (load + TINY), least, 1 / _LEAST_STIFFNESS)

    def impulses(self, velocities: PerRow) -> PerRow:
        return self.model.proximal(self.center, self.before, velocities, self.softness)

    def along(self, change: PerRow, length: jax.Array) -> PerRow:
        return self.impulses(tuple(map(jnp.add, self.velocities, scaled(change, length))))


def converged(
    system: list[Blocks], start: Iterate, tolerance: jax.Array
) -> tuple[list[PerRow], jax.Array]:
    """Return better impulses, and whether no spring is stretched by more than the tolerance."""

    def step(search: tuple[Any, ...]) -> tuple[Any, ...]:
        count, _, now, centered = search
        imbalance, springs, stiffnesses = scaled(now.velocity, -1), [], []
        for blocks, center in zip(system, now.impulses, strict=True):
            inputs, shared = (blocks.jacobian, blocks.model, center), (now.velocity, centered)
            imbalance, found = scan_used(_linearise, shared, imbalance, inputs, blocks.used)
            springs.append(_Spring(blocks.model, center, *found[0]))
            stiffnesses.append(found[1])
        direction = solve_hessian(system, stiffnesses, imbalance)
        length, impulses, stretch = _line_search(
            system, springs, now.velocity, direction, imbalance
        )

        # A step that the line search has cut short leaves the springs out of balance.
        balanced, velocity = length > 0.9, stepped(now.velocity, direction, length)
        now = Iterate(select(balanced, impulses, now.impulses), velocity)
        return (
            count + 1,
            balanced & (stretch < tolerance),
            now,
            select(balanced, velocity, centered),
        )

    def goes_on(search: tuple[Any, ...]) -> jax.Array:
        return ~search[1] & (search[0] < _MOST_STEPS)

    _, done, end, _ = lax.while_loop(goes_on, step, (0, jnp.array(False), start, start.velocity))
    return end.impulses, done


def _linearise(
    shared: tuple[ScaledVelocity, ScaledVelocity],
    imbalance: ScaledVelocity,
    block: tuple[Jacobian, ConstraintModel, PerRow],
) -> tuple[ScaledVelocity, tuple[tuple[PerRow, PerRow], Stiffness]]:
    jacobian, model, center = block
    velocities, before = map(jacobian.velocities, shared)
    impulses, slope = jax.linearize(_Spring(model, center, before, velocities).impulses, velocities)
    rows, one = range(len(center)), jnp.ones_like(center[0])
    columns = [slope(tuple(one * -(i == j) for i in rows)) for j in rows]
    stiffness = tuple(tuple(columns[min(i, j)][max(i, j)] for j in rows) for i in rows)
    return jacobian.applied(imbalance, impulses), ((before, velocities), stiffness)


def _line_search(
    system: list[Blocks],
    springs: list[_Spring],
    velocity: ScaledVelocity,
    direction: ScaledVelocity,
    imbalance: ScaledVelocity,
) -> tuple[jax.Array, list[PerRow], jax.Array]:
    """Return how far to go, the impulses there, and the largest stretch.

    The slope along the direction only rises, and mostly at kinks. So Newton's method finds its zero
    from the far side, and bisection takes over if that leaves the bracket.
    """
    changes = [blocks.velocities(direction) for blocks in system]
    coasting, inertia = inner(velocity, direction), inner(direction, direction)
    flat = _FLAT * inner(imbalance, direction)

    def attempt(search: tuple[Any, ...]) -> tuple[Any, ...]:
        _, count, low, high, length, _ = search
        sums, impulses = (coasting + length * inertia, inertia, 0 * length), []
        for blocks, own, change in zip(system, springs, changes, strict=True):
            sums, found = scan_used(_add_slope, length, sums, (own, change), blocks.used)
            impulses.append(found)
        slope, curvature, stretch = sums
        low, high = jnp.where(slope < 0, length, low), jnp.where(slope < 0, high, length)
        better = length - slope / curvature
        better = jnp.where((low < better) & (better < high), better, (low + high) / 2)
        going = (jnp.abs(slope) > flat) & (low < high) & (count + 1 < _MOST_TRIALS)
        return going, count + 1, low, high, better, (length, impulses, stretch)

    zero = jnp.zeros_like(flat)
    start = True, 0, zero, zero + 1, zero + 1, (zero, [own.center for own in springs], zero)
    return lax.while_loop(lambda search: search[0], attempt, start)[-1]


def _add_slope(length: jax.Array, sums: Any, block: tuple[_Spring, PerRow]) -> tuple[Any, PerRow]:
    (slope, curvature, stretch), (spring, change) = sums, block
    impulses, rates = jax.jvp(
        lambda a: spring.along(change, a), (length,), (jnp.ones_like(length),)
    )
    gained = spring.model.response(tuple(map(jnp.subtract, impulses, spring.center)))
    own = spring.softness * sum(map(jnp.abs, gained))
    slope, curvature = (
        total - sum(map(jnp.multiply, change, values))
        for total, values in ((slope, impulses), (curvature, rates))
    )
    return (slope, curvature, jnp.maximum(stretch, own)), impulses
