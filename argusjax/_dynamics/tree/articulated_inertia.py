"""The articulated-body algorithm, for impulses (Featherstone 2008, chapter 7).

It gives the tree's exact response in linear time. In the inward pass, each link gathers the
articulated inertia `I` and the bias impulse `P` of what hangs on it. Along its axis `S`, with
`U = I S` and `D = Sᵀ U`, a change `x` of joint velocity needs the impulse

    D x = Sᵀ P - Uᵀ (the parent's change of velocity) + (the joint's own impulse).

The joint's own impulse is linear in `x`, so `x` can be eliminated, and what is left of `I` and `P`
goes to the parent. A free root solves all six of its equations. In the outward pass, each parent's
change of velocity gives its children's.
"""

from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._dynamics.tree.links import Links
from argusjax._dynamics.tree.traversal import inward_pass, outward_pass, per_tree
from argusjax._math.records import if_needed, masked, record, select
from argusjax._math.solve import TINY
from argusjax._math.spatial import FactoredInertia, Inertia, Spatial


@record
class LinearJoint:
    """A joint gives the impulse `impulse - inertia x`, or else its `x` is prescribed."""

    moves: jax.Array  # This is one, or zero where `x` is prescribed.
    inertia: jax.Array
    impulse: jax.Array
    prescribed: jax.Array  # This is zero for a joint that moves.


@record
class ArticulatedInertia:
    coupling: Spatial  # U
    inertia: jax.Array  # D
    mobility: jax.Array  # This is `x` per unit of impulse, and zero where `x` is prescribed.
    root: FactoredInertia


@record
class BiasImpulses:
    along: jax.Array  # Sᵀ P
    change: jax.Array  # This would be `x` if the parent's velocity did not change.
    root: Spatial  # A free root's velocity changes by this. It is zero for other links.
    tension: jax.Array  # This is the impulse that is passed to the parent, dotted with the arm.


@record
class Response:
    joint: jax.Array  # x
    link: Spatial  # Each link's angular velocity, and its pivot's velocity, change by this.
    bias: jax.Array  # All but the joint itself give this impulse along it.


@per_tree
def articulated_inertia(
    tree: Topology, links: Links, frames: Frames, impulses: Spatial, joints: LinearJoint
) -> tuple[ArticulatedInertia, BiasImpulses]:
    """Make the inward pass, for the inertias and these impulses together."""

    def visit(below: tuple[Inertia, Spatial], inputs: Any) -> tuple[tuple[Inertia, Spatial], Any]:
        link, frame, own, joint = inputs
        inertia, impulse = (
            below[0].with_body(link.mass, frame.moment, frame.inertia),
            below[1] + own,
        )
        if frame.added is not None:
            inertia = jax.tree.map(jnp.add, inertia, frame.added)
        coupling = inertia.momentum(frame.axis)
        diagonal, along = frame.axis.component(coupling), frame.axis.component(impulse)
        mobility = joint.moves / (jnp.maximum(diagonal, TINY) + joint.inertia)
        change = (along + joint.impulse) * mobility + joint.prescribed

        def solve_root() -> tuple[FactoredInertia, Spatial]:
            factored = inertia.factored()
            return factored, factored.solve(impulse)

        factored, root = if_needed(link.free, solve_root)
        left = inertia.minus_outer(coupling, coupling * mobility), impulse - coupling * change
        inertia_left, passed = masked(link.inherits, left)
        return (inertia_left.shifted_from(frame.arm), passed.force_from(frame.arm)), (
            ArticulatedInertia(coupling, diagonal, mobility, factored),
            BiasImpulses(along, change, root, passed.linear.dot(frame.arm)),
        )

    zero = Inertia.zero(links.zero), Spatial.full(links.zero)
    return inward_pass(tree, visit, zero, (links, frames, impulses, joints))


@per_tree
def bias_impulses(
    tree: Topology, links: Links, frames: Frames, inertias: ArticulatedInertia, impulses: Spatial
) -> BiasImpulses:
    """Make the inward pass for further impulses, through inertias that are already known."""

    def visit(below: Spatial, inputs: Any) -> tuple[Spatial, BiasImpulses]:
        link, frame, inertia, own = inputs
        impulse = below + own
        along = frame.axis.component(impulse)
        change = along * inertia.mobility
        root = masked(link.free, inertia.root.solve(impulse))
        passed = masked(link.inherits, impulse - inertia.coupling * change)
        tension = passed.linear.dot(frame.arm)
        return passed.force_from(frame.arm), BiasImpulses(along, change, root, tension)

    return inward_pass(tree, visit, Spatial.full(links.zero), (links, frames, inertias, impulses))


@per_tree
def velocity_changes(
    tree: Topology, links: Links, frames: Frames, inertias: ArticulatedInertia, bias: BiasImpulses
) -> Response:
    """Make the outward pass."""

    def visit(parent: Spatial, inputs: Any) -> tuple[Spatial, Response]:
        inherits, frame, inertia, own = inputs
        carried = select(inherits, parent.motion_at(frame.arm), own.root)
        drag = inertia.coupling.dot(carried)
        change = own.change - inertia.mobility * drag
        twist = frame.axis.added(carried, change)
        return twist, Response(change, twist, own.along - drag)

    inputs = links.inherits, frames, inertias, bias
    return outward_pass(tree, visit, Spatial.full(links.zero), inputs)
