"""The free rotation of a lone body that turns too fast for the leapfrog rule.

Such a body follows its torque-free motion through each half of a substep, and takes its impulses in
between, which is Strang's splitting. As in Poinsot's construction, the angular velocity is a steady
turn about the angular momentum, which is made exactly, plus a remainder, which carries the momentum
round the body. The implicit midpoint rule integrates the remainder in short cycles, and so keeps
the angular momentum and the energy (Hairer, Lubich and Wanner 2006, section VII.5). No other body
pays for those cycles.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._dynamics.tree.integration import Motion
from argusjax._dynamics.tree.links import Links, Placement, Velocity
from argusjax._math.lists import scan_used
from argusjax._math.quaternion import Quat
from argusjax._math.records import if_needed, masked, select
from argusjax._math.solve import TINY, UNIT, Factored3, square_root
from argusjax._math.vector import Sym3, Vec3

# A lone body tumbles freely if it turns by more than this in a substep (rad).
_FAST_TURN = 0.1
# A cycle carries the momentum round by this much at most (rad). Past the most cycles, that slows.
_CYCLE_TURN, _MOST_CYCLES, _ITERATIONS = 0.2, 96, 6


def is_tumbling(links: Links, velocity: Velocity, h: jax.Array) -> jax.Array:
    spin = velocity.root.angular
    return links.lone & (spin.dot(spin) * (h * h) > _FAST_TURN**2)


def with_tumbling(
    links: Links, chosen: jax.Array, start: Placement, end: Motion, time: jax.Array
) -> Motion:
    """Turn the chosen links freely from `start` for `time`, where `end` turned them steadily."""
    steady = end.placement.rotation, end.velocity.root.angular

    def turned() -> tuple[Quat, Vec3]:
        inertia = select(chosen, links.inertia, UNIT)
        free = _tumbled(inertia, start.rotation, masked(chosen, steady[1]), time)
        return select(chosen, free, steady)

    rotation, spin = if_needed(chosen.any(), turned, steady)
    root = replace(end.velocity.root, angular=spin)
    return Motion(replace(end.placement, rotation=rotation), replace(end.velocity, root=root))


@partial(jax.jit, inline=True)
def _tumbled(inertia: Sym3, rotation: Quat, spin: Vec3, time: jax.Array) -> tuple[Quat, Vec3]:
    inertia = inertia * (1 / (inertia.trace() + TINY))
    factored, spin = Factored3.of(inertia), rotation.inverse().rotate(spin)
    momentum = inertia @ spin
    steady = momentum.dot(spin) / (momentum.dot(momentum) + TINY)

    # The momentum goes round no faster than the body turns, and not at all in a sphere.
    uneven = jnp.minimum(36 * (inertia - UNIT * (1 / 3)).square(), 1)
    turn = lax.stop_gradient(square_root(spin.dot(spin) * uneven) * time)
    wanted = jnp.where(turn < 1e9, jnp.ceil(turn * (1 / _CYCLE_TURN) - 1e-4), 0)
    cycles = jnp.minimum(wanted, _MOST_CYCLES)

    shared = factored, steady, time / jnp.maximum(wanted, 1), cycles
    numbers, used = np.arange(_MOST_CYCLES, dtype=np.int32), cycles.max().astype(jnp.int32)
    (rotation, after), _ = scan_used(_cycle, shared, (rotation, momentum), numbers, used)
    rotation = (rotation * Quat.turn(after * (steady * time))).normalized()
    return rotation, rotation.rotate(spin + factored.solve(after - momentum))


def _cycle(shared: Any, now: tuple[Quat, Vec3], number: jax.Array) -> tuple[Any, None]:
    """Turn the body by the remainder, and its momentum, in the body's frame, the opposite way."""
    (factored, steady, time, cycles), (rotation, momentum) = shared, now

    def iterate(last: tuple[Vec3, Vec3], _: None) -> tuple[tuple[Vec3, Vec3], None]:
        gibbs = Quat.small_turn((factored.solve(last[0]) - last[0] * steady) * time).v
        middle = momentum - gibbs.cross(momentum) + gibbs * gibbs.dot(momentum)
        return (middle * (1 / (1 + gibbs.dot(gibbs))), gibbs), None

    middle, gibbs = lax.scan(iterate, (momentum, momentum), length=_ITERATIONS)[0]
    after = rotation * Quat(1.0, gibbs), momentum - gibbs.cross(middle) * 2
    return select(number < cycles, after, now), None
