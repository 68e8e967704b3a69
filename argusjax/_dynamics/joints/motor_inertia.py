"""The inertia that turns a motor's gains from accelerations into forces.

It is the inertia along the joint with every other joint held still. That is the diagonal of the
composite-rigid-body algorithm (Featherstone 2008, section 6.2), less what a free base gives way.
Let `(n, f)` be the subtree's momentum per unit of joint speed, about the centre of a free tree of
mass `M` and inertia `J`. The base then gives way by `f·f / M + nᵀ J⁻¹ n`.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.tree.clusters import RigidCluster, cluster_inertia, find_clusters
from argusjax._dynamics.tree.kinematics import Frames, forward_kinematics
from argusjax._dynamics.tree.links import Links, Placement, read_links
from argusjax._dynamics.tree.traversal import inward_pass, outward_pass
from argusjax._dynamics.tree.twins import joint_bodies
from argusjax._math.indexing import NONE, rows, scattered
from argusjax._math.records import if_needed, masked, record, select, zeros_like
from argusjax._math.solve import TINY, UNIT, Factored3
from argusjax._math.spatial import Axis, Inertia, Spatial
from argusjax._math.vector import Sym3, Vec3


@record
class _Composite:
    """A rigid body's mass, and its first and second moments about some point."""

    mass: jax.Array
    moment: Vec3
    inertia: Sym3

    def shifted_from(self, offset: Vec3) -> _Composite:
        moment = self.moment + offset * self.mass
        gained = Sym3.point_inertia(self.moment, offset) + Sym3.point_inertia(offset, moment)
        return _Composite(self.mass, moment, self.inertia + gained)


def motor_inertia(tree: Topology, state: State) -> jax.Array:
    """Return the inertia along each link's joint in the present pose, with its armature."""
    links, placement, _ = read_links(tree, state)
    inertia = locked_inertia(tree, links, forward_kinematics(tree, links, placement))
    return inertia + rows(state.parameters.armature, tree.of_links("joint"))


def locked_inertia(tree: Topology, links: Links, frames: Frames) -> jax.Array:
    subtrees, turn, slide = _subtrees(tree, links, frames), frames.axis.turn, frames.axis.slide
    momentum = Spatial(subtrees.inertia @ turn, turn.cross(subtrees.moment))
    if slide is not None:
        momentum = momentum + Spatial(subtrees.moment.cross(slide), slide * subtrees.mass)
    diagonal, floats = frames.axis.component(momentum), (links.free & ~links.lone).any()
    recoil = if_needed(floats, lambda: _recoil(tree, links, frames, subtrees, momentum))
    return jnp.maximum(diagonal - recoil, diagonal * 8 * jnp.finfo(diagonal.dtype).eps)


def _subtrees(tree: Topology, links: Links, frames: Frames) -> _Composite:
    """Return each link with all that hangs on it, about its pivot."""
    own, twin_of = _Composite(links.mass, frames.moment, frames.inertia), tree.of_links("twin_of")
    if tree.weld_count:
        # A body counts whole at its own link, and at a twin only where that link hangs on nothing.
        counts = (links.share > 0) & ~rows(links.jointed, twin_of)
        weight = jnp.where(counts, 1 / jnp.where(counts, links.share, 1), 0)
        own = jax.tree.map(lambda part: part * weight, own)

    def visit(below: _Composite, inputs: Any) -> tuple[_Composite, _Composite]:
        inherits, arm, own = inputs
        total: _Composite = jax.tree.map(jnp.add, below, own)
        return masked(inherits, total).shifted_from(arm), total

    zero = jax.tree.map(lambda _: links.zero, own)
    subtrees = inward_pass(tree, visit, zero, (links.inherits, frames.arm, own))
    if not tree.twins.size:
        return subtrees
    real = rows(subtrees, twin_of).shifted_from(frames.center - rows(frames.center, twin_of))
    return select(twin_of != NONE, real, subtrees)


def _recoil(
    tree: Topology, links: Links, frames: Frames, subtrees: _Composite, momentum: Spatial
) -> jax.Array:
    Base = tuple[jax.Array, Factored3, Vec3]  # These are 1 / M, J, and the way to the pivot.

    def visit(parent: Base, inputs: Any) -> tuple[Base, jax.Array]:
        link, arm, subtree, momentum = inputs
        inverse_mass = 1 / jnp.where(link.free, subtree.mass + TINY, 1)
        center = subtree.moment * inverse_mass
        about_center = subtree.inertia - Sym3.point_inertia(subtree.moment, center)
        inertia = Factored3.of(select(link.free, about_center, UNIT))
        own = masked(link.free, (inverse_mass, inertia, -center))
        base = select(link.inherits, (parent[0], parent[1], parent[2] + arm), own)
        angular, linear = momentum.force_from(base[2]).angular, momentum.linear
        return base, linear.dot(linear) * base[0] + angular.dot(base[1].solve(angular))

    zero = links.zero
    origin = Vec3(zero, zero, zero)
    start = zero, Factored3(zero, zero, zero, origin), origin
    return outward_pass(tree, visit, start, (links, frames.arm, subtrees, momentum))


def docked_inertia(
    tree: Topology, state: State, links: Links, placement: Placement, wanted: jax.Array
) -> jax.Array | None:
    """Return the same inertia where a weld holds a docked body on, which the tree cannot see.

    Each side of the joint is then one rigid cluster, and they are weighed once a tick. If the two
    sides are one cluster, the joint is part of a loop, and the result is zero.
    """
    joints = np.flatnonzero(tree.joints_are("revolute", "prismatic"))
    if not (joints.size and tree.docks_with_twins.any()):
        return None
    alive, stack, own = state.joints.alive, tree.of_joints("stack"), tree.joint_links[joints]
    wanted = rows(wanted, own) & rows(alive, tree.of_docks("joint")[tree.docks_with_twins]).any()

    def of_one(inputs: Any) -> jax.Array:
        its_stack, ends, pivot, axis = inputs
        clusters = find_clusters(tree, state, ~tree.compliant, alive & (its_stack != stack))
        sides = _about(pivot, cluster_inertia(tree, state, clusters, ends))
        is_a_loop = clusters.of(ends[0]).is_one_with(clusters.of(ends[1]))
        return masked(~is_a_loop, _between(sides, clusters.of(ends).held, axis))

    def of_all() -> jax.Array:
        frames = rows(forward_kinematics(tree, links, placement), own)
        ends = rows(jnp.stack(joint_bodies(tree, state), axis=1), joints)
        return masked(wanted, lax.map(of_one, (stack[joints], ends, frames.position, frames.axis)))

    return scattered(if_needed(wanted.any(), of_all), own, len(tree.links))


def _about(point: Vec3, cluster: RigidCluster) -> Inertia:
    offset = cluster.center - point
    moment = offset * cluster.mass
    angular = cluster.inertia + Sym3.point_inertia(moment, offset)
    return Inertia.zero(cluster.mass).with_body(cluster.mass, moment, angular)


def _between(sides: Inertia, held: jax.Array, axis: Axis) -> jax.Array:
    """Return the inertia along an axis between two sides, of which at most one is held."""
    momenta = sides.momentum(axis)
    first, second = (jax.tree.map(lambda part, k=k: part[k], momenta) for k in range(2))
    both = jax.tree.map(lambda part: part[0] + part[1], sides)
    unit = zeros_like(both).with_body(1.0, Vec3(0.0, 0.0, 0.0), UNIT)
    recoiling = first.dot(select(held.any(), unit, both).factored().solve(second))
    return jnp.where(held.any(), axis.component(select(held[0], second, first)), recoiling)
