"""What the joints transmitted over a tick, and which of them that breaks.

A joint's average force is whatever explains the change of momentum of all that hangs on it. That
costs one sweep a tick, and nothing in the substeps.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import Bodies, Joints, State
from argusjax._data.topology import NONE, Topology
from argusjax._dynamics.layout import gather, pick, world_first
from argusjax._dynamics.links import Links
from argusjax._dynamics.sweep import sweep_up
from argusjax._math.backend import once
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3


def with_reactions(
    tree: Topology, before: State, after: State, links: Links, outside: Spatial, dt: float
) -> Joints:
    """`outside` is the average load on each link, at its centre of mass, apart from gravity."""
    body, joint = tree.of_links("body"), tree.of_links("joint")
    # A link without a body refers its loads to its joint's body.
    nearby = np.where(body != NONE, body, tree.of_joints("body")[joint])
    parameters = before.parameters
    center = once(Vec3.of(gather(parameters.center_of_mass, nearby)))
    inertia = Sym3.of(gather(parameters.inertia, body)) * links.share

    def momentum(bodies: Bodies) -> tuple[Vec3, Spatial]:
        rotation = once(once(Quat.of(gather(bodies.orientation, nearby))).matrix())
        spin = once(Vec3.of(gather(bodies.angular_velocity, nearby)))
        offset = once(rotation @ center)
        angular = rotation @ once(inertia @ once(rotation.transposed() @ spin))
        linear = (Vec3.of(gather(bodies.velocity, nearby)) + spin.cross(offset)) * links.mass
        return Vec3.of(gather(bodies.position, nearby)) + offset, Spatial(angular, linear)

    (start, first), (end, last) = momentum(before.bodies), momentum(after.bodies)
    point = once((start + end) * 0.5)
    needed = (last - first) * (1 / dt) - outside
    needed = Spatial(needed.angular, needed.linear - Vec3.of(parameters.gravity) * links.mass)

    def visit(below: Spatial, inputs: Any) -> tuple[Spatial, Spatial]:
        inherits, arm, own = inputs
        total = below + own
        return masked(inherits, total.force_from(arm)), total

    arm = point - pick(point, tree.of_links("parent"))
    zero = Spatial.full(jnp.zeros_like(links.mass[0]))
    totals = sweep_up(tree, visit, zero, (links.inherits, arm, needed))

    def anchor(bodies: Bodies) -> Vec3:
        own = tree.of_joints("body")
        local = Vec3.of(before.mounts.anchor.swapaxes(0, 1))
        offset = Quat.of(gather(bodies.orientation, own)).rotate(local)
        return Vec3.of(gather(bodies.position, own)) + offset

    index = tree.joint_links
    lever = once(pick(point, index) - (anchor(before.bodies) + anchor(after.bodies)) * 0.5)
    sign = np.where(tree.of_links("reverse")[index, None], -1, 1).astype(zero.linear.x.dtype)
    reaction = once(masked(before.joints.alive.T, pick(totals, index).force_from(lever) * sign))
    return replace(
        after.joints,
        reaction_force=world_first(reaction.linear),
        reaction_torque=world_first(reaction.angular),
    )


def overloaded(state: State) -> jax.Array:
    """Whether each joint's last reaction was past one of its break limits."""
    joints, parameters = state.joints, state.parameters
    by_force = Vec3.of(joints.reaction_force).norm() > parameters.break_force
    return by_force | (Vec3.of(joints.reaction_torque).norm() > parameters.break_torque)
