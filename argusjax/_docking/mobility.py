"""How a body of a mechanism gives way to a wrench: its inverse operational-space inertia.

The mobility `Ω` maps an impulse on a link to its change of velocity. A free root's is the inverse
of its articulated inertia, and a link's follows from its parent's in one outward pass. In the terms
of `tree.articulated_inertia`, with `m` the joint's mobility and `P = 1 - m U Sᵀ`,

    Ω = Pᵀ (the parent's Ω, at this pivot) P + m S Sᵀ.

A joint's motor, spring, damper and friction count as the inertia that resists as much over a tick.
Closed loops and contacts are left out, so a mechanism is never taken for heavier than it is.
"""

from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.state import POSITION, State
from argusjax._data.topology import Topology
from argusjax._dynamics.joints.terms import movable_links
from argusjax._dynamics.tree.articulated_inertia import LinearJoint, articulated_inertia
from argusjax._dynamics.tree.kinematics import forward_kinematics
from argusjax._dynamics.tree.links import read_links
from argusjax._dynamics.tree.traversal import outward_pass
from argusjax._math.indexing import pick, rows
from argusjax._math.records import if_needed, masked, select
from argusjax._math.spatial import FactoredInertia, Inertia, Spatial
from argusjax._math.vector import Mat3, Vec3

# A bounded force counts as the inertia that it could give this acceleration, in rad/s² or m/s².
_BRISK = 50.0


def link_mobilities(tree: Topology, dt: float, state: State) -> tuple[Inertia, Vec3]:
    """Return each link's mobility, and the point of the world that it refers to."""
    links, placement, _ = read_links(tree, state)
    frames, zero = forward_kinematics(tree, links, placement), jnp.zeros_like(links.mass)
    locked = rows(state.limits.low == state.limits.high, tree.of_links("joint"))
    moves = movable_links(tree, links) & ~locked
    joints = LinearJoint(zero + moves, _resistance(tree, dt, state), zero, zero)
    inertias = articulated_inertia(tree, links, frames, Spatial.full(zero), joints)[0]

    def visit(parent: Inertia, inputs: Any) -> tuple[Inertia, Inertia]:
        link, frame, own = inputs
        root = if_needed(link.free, lambda: _inverse(own.root))
        carried = select(link.inherits, moved(parent, frame.arm), root)
        axis = frame.axis.added(Spatial.full(link.zero), 1.0)
        dragged = response(carried, own.coupling) * own.mobility
        half = dragged - axis * (own.mobility * (1 + own.coupling.dot(dragged)) / 2)
        mobility = carried.minus_outer(half, axis).minus_outer(axis, half)
        return mobility, mobility

    return outward_pass(
        tree, visit, Inertia.zero(links.zero), (links, frames, inertias)
    ), frames.position


def moved(mobility: Inertia, offset: Vec3) -> Inertia:
    """Move a mobility's reference point by `offset`."""
    # Motions shift as forces do, but with their angular and linear parts exchanged.
    return _exchanged(_exchanged(mobility).shifted_from(-offset))


def response(mobility: Inertia, wrench: Spatial) -> Spatial:
    return Spatial(
        mobility.angular @ wrench.angular + mobility.coupling @ wrench.linear,
        mobility.coupling.transposed() @ wrench.angular + mobility.linear @ wrench.linear,
    )


def _exchanged(matrix: Inertia) -> Inertia:
    return Inertia(matrix.linear, matrix.coupling.transposed(), matrix.angular)


def _inverse(inertia: FactoredInertia) -> Inertia:
    angular, lever = inertia.angular.inverse(), inertia.lever.transposed()
    turning = angular.full().times_transposed(lever)
    linear = inertia.linear.inverse() + lever.times_transposed(turning.transposed()).upper()
    return Inertia(angular, Mat3(-turning.x, -turning.y, -turning.z), linear)


def _resistance(tree: Topology, dt: float, state: State) -> jax.Array:
    """Return the inertia that stands for all that acts along each link's joint."""
    joint, given = tree.of_links("joint"), state.parameters
    motors = pick(state.motors, joint)
    gains = dt * motors.damping + dt * dt * masked(motors.mode == POSITION, motors.stiffness)
    spring = jnp.minimum(gains, 1e12) * jnp.where(motors.force_scaled, 1, state.warm_start.inertia)
    most = jnp.minimum(motors.max_force, 1e12) * (1 / _BRISK)
    passive = given.armature + dt * given.damping + dt * dt * given.stiffness
    passive = jnp.minimum(passive + given.friction * (1 / _BRISK), 1e12)
    return rows(passive, joint) + jnp.where(motors.hold, most, jnp.minimum(spring, most))
