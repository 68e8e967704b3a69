"""What the joints transmitted over a tick.

A joint's average force is whatever explains the change of momentum of all that hangs on it. That
costs one sweep a tick, and nothing in the substeps.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np

from argusjax._data.state import Bodies, State
from argusjax._data.topology import Topology
from argusjax._dynamics.links import Links, carried
from argusjax._dynamics.sweep import sweep_up
from argusjax._math.indexing import NONE, per_world, pick, quaternions, symmetric, vectors
from argusjax._math.records import masked
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


def reactions(
    tree: Topology, before: State, after: Bodies, links: Links, outside: Spatial, dt: float
) -> Spatial:
    """Each joint's load on its body, about the anchor.

    `outside` is the average load on each link, at its centre of mass, apart from gravity.
    """
    (body, lender), joint = carried(tree, links), tree.of_links("joint")
    # A link without a body refers its loads to its joint's body.
    nearby: Any = tree.of_joints("body")[joint]
    if isinstance(body, np.ndarray):
        nearby = np.where(body != NONE, body, nearby)
    else:
        nearby = jnp.where(body != NONE, body, per_world(nearby))
    parameters = before.parameters
    center = vectors(parameters.center_of_mass, nearby)
    inertia = symmetric(parameters.inertia, lender) * links.share

    def momentum(bodies: Bodies) -> tuple[Vec3, Spatial]:
        rotation = quaternions(bodies.orientation, nearby).matrix()
        spin = vectors(bodies.angular_velocity, nearby)
        offset = rotation @ center
        angular = rotation @ (inertia @ (rotation.transposed() @ spin))
        linear = (vectors(bodies.velocity, nearby) + spin.cross(offset)) * links.mass
        return vectors(bodies.position, nearby) + offset, Spatial(angular, linear)

    (start, first), (end, last) = momentum(before.bodies), momentum(after)
    point = (start + end) * 0.5
    needed = (last - first) * (1 / dt) - outside
    needed = Spatial(needed.angular, needed.linear - Vec3(*parameters.gravity) * links.mass)

    def visit(below: Spatial, inputs: Any) -> tuple[Spatial, Spatial]:
        inherits, arm, own = inputs
        total = below + own
        return masked(inherits, total.force_from(arm)), total

    arm = point - pick(point, tree.of_links("parent"))
    zero = Spatial.full(jnp.zeros_like(links.mass[0]))
    totals = sweep_up(tree, visit, zero, (links.inherits, arm, needed))

    def anchor(bodies: Bodies) -> Vec3:
        own = tree.of_joints("body")
        local = Vec3(*before.mounts.anchor)
        offset = quaternions(bodies.orientation, own).rotate(local)
        return vectors(bodies.position, own) + offset

    index = tree.joint_links
    lever = pick(point, index) - (anchor(before.bodies) + anchor(after)) * 0.5
    sign = np.where(tree.of_links("reverse")[index, None], -1, 1).astype(zero.linear.x.dtype)
    return masked(before.joints.alive, pick(totals, index).force_from(lever) * sign)
