"""Sums over all that hangs on each link, as in the composite-rigid-body algorithm.

That is one inward pass (Featherstone 2008, section 6.2).
"""

from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._dynamics.tree.links import Links
from argusjax._dynamics.tree.traversal import inward_pass, per_tree
from argusjax._math.records import masked, record, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3


@record
class Composite:
    """A link and all below it, about the link's pivot."""

    mass: jax.Array
    moment: Vec3
    inertia: Sym3
    momentum: Spatial  # This and the next are sums of what the caller gives.
    energy: jax.Array


@per_tree
def composites(
    tree: Topology, links: Links, frames: Frames, momentum: Spatial, energy: jax.Array
) -> Composite:
    def visit(below: Composite, inputs: Any) -> tuple[Composite, Composite]:
        inherits, arm, own = inputs
        whole = jax.tree.map(jnp.add, below, own)
        half = whole.moment + arm * (whole.mass * 0.5)
        inertia = whole.inertia + Sym3.point_inertia(half, arm) + Sym3.point_inertia(arm, half)
        moment = whole.moment + arm * whole.mass
        moved = Composite(whole.mass, moment, inertia, whole.momentum.force_from(arm), whole.energy)
        return masked(inherits, moved), whole

    own = Composite(links.mass, frames.moment, frames.inertia, momentum, energy)
    zero = zeros_like(jax.tree.map(lambda a: jax.ShapeDtypeStruct((), a.dtype), own))
    return inward_pass(tree, visit, zero, (links.inherits, frames.arm, own))


def link_momentum(links: Links, frames: Frames, twist: Spatial) -> Spatial:
    """Return each link's own momentum, about its pivot."""
    return Spatial(
        frames.inertia @ twist.angular + frames.moment.cross(twist.linear),
        twist.linear * links.mass + twist.angular.cross(frames.moment),
    )
