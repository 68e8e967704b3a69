"""Restoring the momentum and the energy of each tree, after a substep in which it spins fast.

This is a projection method (Hairer, Lubich and Wanner 2006, section IV.4). The impulses of a
substep say what a tree's energy should have become, and a free tree's momentum too. The substep
misses those by the cube of its turn, which would add up over thousands of turns.

About its centre of mass, a free tree with the angular momentum `L` and the composite inertia `I`
has the energy `L · I⁻¹ L / 2 + E`, where `E` is the part that only the joints' motion has. The
root's velocity restores the momentum. The energy is restored by the least change that scales `E`
and turns the tree against `L`. A tree on a fixed base has only `E`.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.composite import Composite, composites, link_momentum
from argusjax._dynamics.tree.integration import Motion
from argusjax._dynamics.tree.kinematics import Frames, forward_kinematics, link_velocities
from argusjax._dynamics.tree.links import Links, Placement, Velocity, weld_ends
from argusjax._dynamics.tree.traversal import outward_pass
from argusjax._math.indexing import rows, summed
from argusjax._math.quaternion import Quat
from argusjax._math.records import if_needed, masked, record, scaled, select, zeros_like
from argusjax._math.solve import TINY, Factored3
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3

# A projection changes the joints' energy by this share at most.
_MOST_SCALING = 0.2
# It turns a tree by at most this share of the root's own turn in the substep.
_MOST_TURN = 0.05
# A change that reaches less than this share of the energy is not used to restore it.
_LEAST_REACH = 1e-3
# The energy is known to this many rounding errors.
_ROUNDING = 16


@record
class _Centroidal:
    """A free tree about its centre of mass."""

    center: Vec3  # This leads there from the root's pivot.
    inertia: Sym3
    drift: Vec3  # The joints move the centre of mass at this velocity.
    velocity: Vec3
    of_joints: Vec3  # This is the joints' part of the angular momentum.
    momentum: Vec3
    energy: jax.Array

    @staticmethod
    def of(whole: Composite, root: Spatial) -> "_Centroidal":
        """The momentum and the energy of `whole` are those of the joints' motion alone."""
        spin = root.angular
        center, drift = scaled((whole.moment, whole.momentum.linear), 1 / (whole.mass + TINY))
        inertia = whole.inertia - Sym3.point_inertia(whole.moment, center)
        of_joints, of_root = whole.momentum.force_from(-center).angular, inertia @ spin
        energy = whole.energy - whole.momentum.linear.dot(drift) * 0.5
        energy = energy + spin.dot(of_joints + of_root * 0.5)
        velocity = root.motion_at(center).linear + drift
        return _Centroidal(center, inertia, drift, velocity, of_joints, of_joints + of_root, energy)


@record
class _Totals:
    """The tree below each link at one moment."""

    of_joints: jax.Array  # This would be the energy if the root stood still.
    centroidal: _Centroidal
    offset: Vec3
    root: Spatial


def conserved(
    tree: Topology,
    links: Links,
    frames: Frames,
    armature: jax.Array,
    gravity: Vec3,
    h: jax.Array,
    start: Motion,
    end: Motion,
    twist: Spatial,
    impulses: Spatial,
    stray: jax.Array | None,
) -> Motion:
    """Return `end`, with the energy and the momentum that the substep should have left.

    `frames` and `twist` are the links' in the middle of the substep, and `impulses` act on each
    link there. They include those of the joints, and leave out gravity. `stray` is the work of each
    weld that is an error.
    """

    def totals(motion: Motion) -> _Totals:
        frames, rates = forward_kinematics(tree, links, motion.placement), motion.velocity.joint
        twist = link_velocities(tree, links, frames, Velocity(rates, zeros_like(impulses)))
        momentum = link_momentum(links, frames, twist)
        energy = (twist.dot(momentum) + armature * rates * rates) * 0.5
        whole = composites(tree, links, frames, momentum, energy)
        root = motion.velocity.root
        return _Totals(whole.energy, _Centroidal.of(whole, root), motion.placement.offset, root)

    both = lax.map(totals, jax.tree.map(lambda *ends: jnp.stack(ends), start, end))
    first, last = (
        jax.tree.map(lambda ends, k=k: lax.index_in_dim(ends, k, keepdims=False), both)
        for k in range(2)
    )
    rates = start.velocity.joint, end.velocity.joint
    work = twist.dot(impulses) + armature * (rates[1] - rates[0]) * (rates[1] + rates[0]) * 0.5
    falling = gravity.dot(link_momentum(links, frames, twist).linear) * h

    def from_root(above: Any, link: Any) -> tuple[Any, Any]:
        return (select(link[0], above, link[1]),) * 2

    own = links.inherits, (links.free, last.of_joints + TINY)
    floats, energy = outward_pass(tree, from_root, (jnp.array(False), links.zero), own)
    if stray is not None:
        # The trees at the two ends of a weld make up for it in proportion to their energies.
        ends = weld_ends(tree, links)
        share = stray / (rows(energy, ends[0]) + rows(energy, ends[1]) + TINY)
        work = work - energy * sum(summed(share, each, len(tree.links)) for each in ends)
    # Gravity does no work on the motion about a free tree's centre of mass.
    given = composites(tree, links, frames, impulses, work + masked(~floats, falling))

    def visit(above: jax.Array, inputs: Any) -> tuple[jax.Array, Any]:
        link, rotation, first, given, last = inputs
        # A base that moves does work, so its tree has no energy to keep.
        missing = first.of_joints + given.energy - last.of_joints
        share = masked(last.root.dot(last.root) == 0, missing / (last.of_joints + TINY))
        fixed = jnp.where(link.inherits, above, _scaling(share)), rotation, last.offset, last.root
        own = if_needed(
            link.free & ~link.lone,
            lambda: _free_root(rotation, first, given, last, gravity, h),
            fixed,
        )
        return own[0], own

    inputs = links, end.placement.rotation, first, given, last
    scaling, rotation, offset, root = outward_pass(tree, visit, links.zero, inputs)
    projected = Motion(
        Placement(end.placement.travel, rotation, offset),
        Velocity(rates[1] + rates[1] * scaling, root),
    )
    if links.closing is None:
        return projected
    # A connection that closes its gap does work too.
    return select((links.closing.dot(links.closing) > 0).any(), end, projected)


def _scaling(share: jax.Array) -> jax.Array:
    """Return by what share the joints' rates grow, for their energy to grow by this share."""
    share = jnp.clip(share, -_MOST_SCALING, _MOST_SCALING)
    return share / (1 + jnp.sqrt(1 + share))


def _free_root(
    rotation: Quat, first: _Totals, given: Composite, last: _Totals, gravity: Vec3, h: jax.Array
) -> tuple[jax.Array, Quat, Vec3, Spatial]:
    """Return the scaling of the joints' rates, and the root's orientation, offset and velocity."""
    before, now, spin = first.centroidal, last.centroidal, last.root.angular
    lightness, factored = 1 / (given.mass + TINY), Factored3.of(now.inertia)
    impulse = given.momentum.force_from(given.moment * -lightness)
    velocity = before.velocity + impulse.linear * lightness + gravity * h
    mean = (before.velocity + velocity) * 0.5
    wanted = before.momentum + impulse.angular
    missing = (before.momentum - now.momentum) + impulse.angular
    # The energies are taken as shares, so that their squares fit float32.
    unit = 1 / (jnp.abs(before.energy) + jnp.abs(now.energy) + TINY)
    lost = (before.energy - now.energy) + (given.energy - mean.dot(impulse.linear))
    locked = factored.solve(now.momentum)
    internal = jnp.maximum(now.energy - now.momentum.dot(locked) * 0.5, 0) * unit

    # Where the root's own turning has most of the energy, the momentum's direction is off because
    # the orientation is. A thin tree would answer a change of its velocity far too strongly.
    of_root = now.momentum - now.of_joints
    rigid = spin.dot(of_root) / (spin.dot(of_root) + 2 * last.of_joints + TINY)
    scale = 1 / (jnp.maximum(now.momentum.norm(), of_root.norm()) + TINY)
    turn = (now.momentum * scale).cross(missing * scale) * (rigid * rigid)
    most, rounding = spin.norm() * (h * _MOST_TURN), _ROUNDING * jnp.finfo(unit.dtype).eps

    def change(turn: Vec3) -> Vec3:
        """Return what the momentum gains, as the tree sees it once it is turned."""
        across = wanted.cross(turn)
        return missing + across + across.cross(turn) * 0.5

    def newton(guess: tuple[jax.Array, Vec3], _: None) -> tuple[tuple[jax.Array, Vec3], None]:
        share, turn = guess
        gained = change(turn)
        faster = factored.solve(gained)
        left = (lost - gained.dot(locked + faster * 0.5)) * unit - share * internal
        slope = (locked + faster).cross(now.momentum + gained) * unit
        reach = 1 / (internal * internal + slope.dot(slope) + _LEAST_REACH**2)
        # Turning after rounding errors would stir up a thin tree's spin about its long axis.
        clear = left - jnp.clip(left, -rounding, rounding)
        return (
            share + internal * left * reach,
            (turn + slope * (clear * reach)).within(most),
        ), None

    share, turn = lax.scan(newton, (jnp.zeros_like(lost), turn.within(most)), length=2)[0]
    scaling, turned = _scaling(share), Quat.small_turn(turn).normalized()
    spin = spin + factored.solve(change(turn) - now.of_joints * scaling)
    carried = turned.rotate(spin.cross(now.center) + now.drift * (1 + scaling))
    offset = first.offset + mean * h + (before.center - turned.rotate(now.center))
    root = Spatial(turned.rotate(spin), velocity - carried)
    # The quaternion keeps its length, whose rounding error is part of the totals.
    added = Quat(turned.v.dot(turned.v) * -0.5, turned.v) * rotation
    return scaling, jax.tree.map(jnp.add, rotation, added), offset, root
