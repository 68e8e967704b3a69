"""The inertia that turns a motor's gains from accelerations into forces.

It is the inertia along the joint with every other joint held still: that of the whole subtree,
less what a free base gives way. With `(n, f)` the subtree's momentum per unit of joint speed,
about the centre of a free tree of mass `M` and inertia `J`, that is `f·f / M + nᵀ J⁻¹ n`.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.topology import Topology
from argusjax._dynamics.drives import Drives
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.links import Links
from argusjax._dynamics.sweep import sweep_down, sweep_up
from argusjax._math.indexing import NONE, pick, rows
from argusjax._math.records import if_needed, masked, record, select, zeros_like
from argusjax._math.solve import TINY, UNIT, Factored3
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3


@record
class _Rigid:
    """A rigid body's mass, and its first and second moments about some point."""

    mass: jax.Array
    moment: Vec3
    inertia: Sym3

    def shifted_from(self, offset: Vec3) -> "_Rigid":
        moment = self.moment + offset * self.mass
        gained = Sym3.point_inertia(self.moment, offset) + Sym3.point_inertia(offset, moment)
        return _Rigid(self.mass, moment, self.inertia + gained)


def with_scaled_motors(tree: Topology, drives: Drives, links: Links, frames: Frames) -> Drives:
    wanted = drives.by_inertia & drives.movable
    inertia = if_needed(wanted.any(), lambda: _felt_inertia(tree, links, frames))
    if drives.docked_inertia is not None:
        inertia = jnp.where(drives.docked_inertia > 0, drives.docked_inertia, inertia)
    scale = jnp.where(wanted, inertia + drives.armature, 1)
    motor = drives.motor
    scaled = replace(motor, stiffness=motor.stiffness * scale, damping=motor.damping * scale)
    if motor.steady is not None:
        scaled = replace(scaled, steady=motor.steady * scale)
    return replace(drives, motor=scaled)


def _felt_inertia(tree: Topology, links: Links, frames: Frames) -> jax.Array:
    subtrees = _subtrees(tree, links, frames)
    turn, slide = frames.axis.turn, frames.axis.slide
    momentum = Spatial(subtrees.inertia @ turn, turn.cross(subtrees.moment))
    if slide is not None:
        momentum = momentum + Spatial(subtrees.moment.cross(slide), slide * subtrees.mass)
    held = frames.axis.component(momentum)
    recoil = if_needed(
        (links.free & ~links.lone).any(), lambda: _recoil(tree, links, frames, subtrees, momentum)
    )
    return jnp.maximum(held - recoil, held * 8 * jnp.finfo(held.dtype).eps)


def _subtrees(tree: Topology, links: Links, frames: Frames) -> _Rigid:
    """Each link with all that hangs on it, about its pivot."""
    own = _Rigid(links.mass, frames.moment, frames.inertia)
    twin_of = tree.of_links("twin_of")
    is_twin = (twin_of != NONE)[:, None]
    if tree.weld_count:
        # A body counts whole at its own link, and at a twin only where that link hangs on nothing.
        counts = (links.share > 0) & ~(is_twin & rows(links.jointed, twin_of))
        weight = jnp.where(counts, 1 / jnp.where(counts, links.share, 1), 0)
        own = jax.tree.map(lambda part: part * weight, own)

    def visit(below: _Rigid, inputs: Any) -> tuple[_Rigid, _Rigid]:
        inherits, arm, own = inputs
        total: _Rigid = jax.tree.map(jnp.add, below, own)
        return masked(inherits, total).shifted_from(arm), total

    zero = zeros_like(jax.tree.map(lambda part: part[0], own))
    subtrees = sweep_up(tree, visit, zero, (links.inherits, frames.arm, own))
    if tree.twins.size:
        real = pick(subtrees, twin_of).shifted_from(frames.center - pick(frames.center, twin_of))
        subtrees = select(is_twin, real, subtrees)
    return subtrees


def _recoil(
    tree: Topology, links: Links, frames: Frames, subtrees: _Rigid, momentum: Spatial
) -> jax.Array:
    Base = tuple[jax.Array, Factored3, Vec3]  # 1 / M, J, and the way from its centre to the pivot

    def visit(parent: Base, inputs: Any) -> tuple[Base, jax.Array]:
        link, arm, subtree, momentum = inputs
        lightness = 1 / jnp.where(link.free, subtree.mass + TINY, 1)
        center = subtree.moment * lightness
        about_center = subtree.inertia - Sym3.point_inertia(subtree.moment, center)
        inertia = Factored3.of(select(link.free, about_center, UNIT))
        own = masked(link.free, (lightness, inertia, -center))
        base = select(link.inherits, (parent[0], parent[1], parent[2] + arm), own)
        angular = momentum.force_from(base[2]).angular
        linear = momentum.linear
        return base, linear.dot(linear) * base[0] + angular.dot(base[1].solve(angular))

    zero = jnp.zeros_like(links.mass[0])
    origin = Vec3(zero, zero, zero)
    start = (zero, Factored3(zero, zero, zero, origin), origin)
    return sweep_down(tree, visit, start, (links, frames.arm, subtrees, momentum))
