"""Turning the ball joints of loops until the loops are closed.

A ball joint has no coordinate that users write, so it follows those that they do. This is inverse
kinematics by damped least squares (Wampler 1986), for the positions and the velocities together.
Where the other joints leave a loop open, the ball joints close it as far as they can.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.integration import integrate_positions
from argusjax._dynamics.tree.kinematics import forward_kinematics, link_velocities
from argusjax._dynamics.tree.links import Links, Placement, Velocity
from argusjax._dynamics.tree.loop_jacobian import LoopJacobian, gram
from argusjax._dynamics.tree.loops import flattened, relative_velocity, weld_gaps
from argusjax._math.lists import dot
from argusjax._math.records import if_needed, masked, zeros_like
from argusjax._math.solve import FactoredDense

_DAMPING, _MOST_ITERATIONS = 1e-3, 32
# An iteration turns a joint by this much at most about each axis (rad).
_MOST_TURN = 0.6
# The iteration ends when it changes no angle, and no share of a rate, by more than this.
_TOLERANCE = 1e-5


def with_balls_turned(
    tree: Topology, links: Links, placement: Placement, velocity: Velocity
) -> tuple[Placement, Velocity]:
    def improved(placement: Placement, velocity: Velocity) -> tuple[Any, ...]:
        frames = forward_kinematics(tree, links, placement)
        jacobian = LoopJacobian.of(tree, links, frames)
        along = masked(tree.links_are("ball"), jacobian.along)
        damping = jnp.full_like(jacobian.row_length, _DAMPING)
        matrix = gram(along) + jnp.eye(len(along), dtype=damping.dtype) * _DAMPING
        factored = FactoredDense.of(matrix, damping * 0.5)

        def undoing(error: Any) -> jax.Array:
            weights = factored.solve(flattened(error) * jacobian.row_length)
            return -dot(along, weights[:, None]) / jacobian.unit

        twist = link_velocities(tree, links, frames, velocity)
        turn = undoing(weld_gaps(tree, links, frames))
        faster = undoing(relative_velocity(tree, links, frames, twist))
        largest, rates = jnp.abs(turn).max(), velocity.joint + faster
        step = Velocity(turn, zeros_like(velocity.root))
        share = _MOST_TURN / jnp.maximum(largest, _MOST_TURN)
        placement = integrate_positions(tree, replace(links, closing=None), placement, step, share)
        is_slipping = jnp.abs(faster).max() > _TOLERANCE * (1 + jnp.abs(rates).max())
        return (largest > _TOLERANCE) | is_slipping, placement, replace(velocity, joint=rates)

    def iterate(now: tuple[Any, ...], _: None) -> tuple[tuple[Any, ...], None]:
        return if_needed(now[0], lambda: improved(*now[1:]), now), None

    start = jnp.array(True), placement, velocity
    return lax.scan(iterate, start, length=_MOST_ITERATIONS)[0][1:]
