"""The force and torque that each joint transmitted over a tick.

A joint's average load is whatever explains the change of momentum of all that hangs on it. This is
the inward pass of the recursive Newton-Euler algorithm, made once a tick on finite differences, so
it costs the substeps nothing.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np

from argusjax._data.state import Bodies, State
from argusjax._data.topology import Topology
from argusjax._dynamics.readout.sharing import shared_evenly
from argusjax._dynamics.tree.links import Links, Placement, link_bodies
from argusjax._dynamics.tree.traversal import inward_pass
from argusjax._math.indexing import NONE, rows, symmetric, vectors
from argusjax._math.records import masked
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


def joint_reactions(
    tree: Topology,
    dt: float,
    before: State,
    after: Bodies,
    links: Links,
    placement: Placement,
    external: Spatial,
) -> Spatial:
    """Return each joint's load on its body, about the anchor.

    `external` is the average load on each link, at its centre of mass, apart from gravity.
    """
    (body, mass_from), parameters = link_bodies(tree, links.twins), before.parameters
    # A link without a body refers its loads to its joint's body.
    where: Any = np.where if isinstance(body, np.ndarray) else jnp.where
    body = where(body != NONE, body, tree.of_joints("body")[tree.of_links("joint")])
    center = vectors(parameters.center_of_mass, body)
    inertia = symmetric(parameters.inertia, mass_from) * links.share

    def momentum(bodies: Bodies) -> tuple[Vec3, Spatial]:
        (position, orientation), twist = bodies.pose(body), bodies.twist(body)
        rotation = orientation.matrix()
        offset = rotation @ center
        angular = rotation @ (inertia @ (rotation.transposed() @ twist.angular))
        return position + offset, Spatial(angular, twist.motion_at(offset).linear * links.mass)

    (start, first), (end, last) = momentum(before.bodies), momentum(after)
    point = (start + end) * 0.5
    needed = (last - first) * (1 / dt) - external
    needed = Spatial(needed.angular, needed.linear - Vec3.of(parameters.gravity) * links.mass)

    def visit(below: Spatial, inputs: Any) -> tuple[Spatial, Spatial]:
        inherits, arm, own = inputs
        total = below + own
        return masked(inherits, total.force_from(arm)), total

    arm = point - rows(point, tree.of_links("parent"))
    totals = inward_pass(tree, visit, Spatial.full(links.zero), (links.inherits, arm, needed))

    def anchor(bodies: Bodies) -> Vec3:
        position, orientation = bodies.pose(tree.of_joints("body"))
        return position + orientation.rotate(Vec3.of(before.mounts.anchor))

    index = tree.joint_links
    lever = rows(point, index) - (anchor(before.bodies) + anchor(after)) * 0.5
    sign = np.where(tree.of_links("reverse")[index], -1, 1).astype(links.mass.dtype)
    reactions = rows(totals, index).force_from(lever)
    if tree.weld_count:
        # Only a reversed slide has its anchor away from its link's pivot.
        slid = tree.links_are("prismatic") & tree.of_links("reverse")
        axis = after.pose(body)[1].rotate(links.axis)
        anchors = rows(masked(slid, axis * -(links.coordinate + placement.travel)), index)
        reactions = shared_evenly(tree, links, placement, anchors, reactions)
    return masked(before.joints.alive, reactions * sign)
