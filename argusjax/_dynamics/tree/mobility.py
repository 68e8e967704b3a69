"""How a body of a mechanism gives way to a wrench: its inverse operational-space inertia.

The mobility `Ω` maps an impulse on a link to its change of velocity. A free root's is the inverse
of its articulated inertia, and a link's follows from its parent's in one outward pass. In the terms
of `articulated_inertia`, with `m` the joint's mobility and `P = 1 - m U Sᵀ`,

    Ω = Pᵀ (the parent's Ω, at this pivot) P + m S Sᵀ.

Closed loops and contacts are left out, so a mechanism is never taken for heavier than it is.
"""

from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.tree.articulated_inertia import LinearJoint, articulated_inertia
from argusjax._dynamics.tree.kinematics import Frames, forward_kinematics
from argusjax._dynamics.tree.links import movable_links, read_links
from argusjax._dynamics.tree.traversal import outward_pass
from argusjax._math.records import if_needed, select
from argusjax._math.spatial import FactoredInertia, Inertia, Spatial
from argusjax._math.vector import Mat3, Vec3


def link_mobilities(tree: Topology, state: State, armature: jax.Array) -> tuple[Inertia, Frames]:
    """Return each link's mobility at its pivot, with this added inertia along each link's joint."""
    links, placement, _ = read_links(tree, state)
    frames, zero = forward_kinematics(tree, links, placement), jnp.zeros_like(links.mass)
    joints = LinearJoint(zero + movable_links(tree, links), armature, zero, zero)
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

    inputs = links, frames, inertias
    return outward_pass(tree, visit, Inertia.zero(links.zero), inputs), frames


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
