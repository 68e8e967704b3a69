"""Closed loops, by cutting a body and solving for the impulses that weld it together again.

The joint that would close a loop carries a *twin* of its body, and six rows weld the twin to the
real body at their centres of mass. So every joint is a joint of the tree, with the same motors and
limits. A unit impulse along each row gives one column of the welds' inverse effective mass `A`
(Featherstone 2008, chapter 8), and `A λ = (the wanted change of velocity)` is solved directly.

Keeping a loop as it is only takes energy out. *Repairing* it puts energy in: that is Baumgarte's
stabilisation of a gap, or following a joint that returns to its limits. Near a toggle a repair
would take unbounded speeds, so it alone is scaled down, and the loop is left open.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.articulated_inertia import (
    ArticulatedInertia,
    Response,
    bias_impulses,
    velocity_changes,
)
from argusjax._dynamics.tree.kinematics import Frames, link_velocities
from argusjax._dynamics.tree.links import Links, Velocity, weld_ends
from argusjax._math.indexing import pick, rows, summed
from argusjax._math.lists import dot
from argusjax._math.records import if_needed, masked, record, select, zeros_like
from argusjax._math.solve import TINY, FactoredDense
from argusjax._math.spatial import Spatial

# An open loop closes at this speed at most, in m/s and rad/s.
CLOSING_SPEED = 2.0
# A row that the others decide to within this many rounding errors is redundant, as a planar
# linkage's out-of-plane ones are. It gets no impulse, even if its target cannot be met.
_REDUNDANT = 64
# A repair turns a link by at most this in a substep (rad), and the less the more it would need.
_REPAIR_TURN = 0.1


@record
class Repair:
    """The part of the welds' targets that may be given up."""

    change: Spatial
    most_spin: jax.Array  # It may give no link more angular velocity than this.
    most_share: jax.Array  # No more than this share of it is made.


@record
class WeldTargets:
    change: Spatial  # Each twin's velocity against its real body should change by this.
    repair: Repair | None

    def within(self, share: jax.Array) -> "WeldTargets":
        assert self.repair is not None
        return replace(self, repair=replace(self.repair, most_share=share))


@record
class WeldImpulses:
    impulses: Spatial
    share: jax.Array  # This share of the repair was made.
    rank: jax.Array  # This many of the rows were not redundant.


def weld_targets(
    tree: Topology,
    links: Links,
    frames: Frames,
    twist: Spatial,
    bias: Spatial,
    returning: jax.Array,
    h: jax.Array,
) -> WeldTargets:
    """Return what closes each weld by the middle of the next substep.

    `bias` is the links' acceleration at constant joint speeds, and `returning` is the speed of
    each joint that is carried back to its limits.
    """
    twins, reals = weld_ends(tree, links)
    turned = pick(frames.orientation, twins) * pick(frames.orientation, reals).inverse()
    gap = _across(tree, links, frames.position) + _across(tree, links, frames.center)
    errors = turned.rotation_vector(), gap
    closing = Spatial(*((error * (1 / h)).within(CLOSING_SPEED) for error in errors))
    at_center, spin = bias.motion_at(frames.center), twist.angular
    curving = Spatial(at_center.angular, at_center.linear + spin.cross(spin.cross(frames.center)))
    returns = Velocity(returning, zeros_like(twist))
    carried = link_velocities(tree, links, replace(frames, closing=None), returns)
    change, repair = (
        (closing + _across(tree, links, motion.motion_at(frames.center) + curving * (h / 2))) * -1.0
        for motion in (twist, carried)
    )
    return WeldTargets(change, Repair(repair, _REPAIR_TURN / h, links.zero + 1))


def relative_velocity(tree: Topology, links: Links, frames: Frames, twist: Spatial) -> Spatial:
    """Return how each twin's centre of mass moves against the real body's."""
    return _across(tree, links, twist.motion_at(frames.center))


def weld_loads(tree: Topology, links: Links, impulses: Spatial) -> Spatial:
    """Turn an impulse for each weld into one for each link, at its centre of mass."""
    on_twins, on_reals = (summed(impulses, end, len(tree.links)) for end in weld_ends(tree, links))
    return on_twins - on_reals


def close_loops(
    tree: Topology,
    links: Links,
    frames: Frames,
    inertias: ArticulatedInertia,
    opened: Response,
    targets: WeldTargets,
) -> tuple[Response, WeldImpulses]:
    """Add the impulses that meet the targets to the response of the `opened` tree."""
    twins, repair = weld_ends(tree, links)[0], targets.repair
    live, whole = rows(links.jointed, twins), links.zero + 1
    structure = jax.tree.structure(targets.change)

    def flat(value: Spatial) -> jax.Array:
        return jnp.concatenate(jax.tree.leaves(masked(live, value)))

    def unflat(array: jax.Array) -> Spatial:
        return masked(live, jax.tree.unflatten(structure, jnp.split(array, 6)))

    def respond(impulses: jax.Array) -> tuple[jax.Array, Response]:
        loads = weld_loads(tree, links, unflat(impulses)).force_from(frames.center)
        bias = bias_impulses(tree, links, frames, inertias, loads)
        response = velocity_changes(tree, links, frames, inertias, bias)
        return flat(relative_velocity(tree, links, frames, response.link)), response

    def closed() -> tuple[Response, WeldImpulses]:
        identity = jnp.eye(6 * tree.weld_count, dtype=whole.dtype)
        matrix, responses = jax.vmap(respond)(identity)

        # A row that nothing can move has a zero diagonal, so the twin's inverse mass is the floor.
        mass, trace = rows(links.mass, twins), rows(frames.inertia.trace(), twins)
        angular, linear = (1 / jnp.where(live, size + TINY, 1) for size in (trace, mass))
        size = dot(matrix, identity) + jnp.concatenate([angular] * 3 + [linear] * 3)
        factored = FactoredDense.of(matrix, _REDUNDANT * jnp.finfo(size.dtype).eps * size)
        wanted = flat(targets.change - relative_velocity(tree, links, frames, opened.link))
        share = whole
        if repair is not None:
            needed = factored.solve(flat(repair.change))[:, None]
            spins = jax.tree.map(lambda unit: dot(unit, needed), responses.link.angular)
            share = 1 / jnp.maximum(spins.dot(spins).max() / repair.most_spin**2, 1)
            share = jnp.where(share <= repair.most_share, share, repair.most_share)
            wanted = wanted - flat(repair.change) * (1 - share)

        def refine(impulses: jax.Array, _: None) -> tuple[jax.Array, None]:
            return impulses + factored.solve(wanted - dot(matrix, impulses[:, None])), None

        impulses = jax.lax.scan(refine, jnp.zeros_like(wanted), length=2)[0]
        added = jax.tree.map(lambda a, unit: a + dot(unit, impulses[:, None]), opened, responses)
        rank = masked(factored.inverse_pivots != 0, jnp.ones_like(size)).sum()
        return select(live.any(), added, opened), WeldImpulses(unflat(impulses), share, rank)

    if not tree.docks_with_twins.any():
        return closed()
    idle = WeldImpulses(zeros_like(targets.change), whole, links.zero)
    return if_needed(live.any(), closed, (opened, idle))


def _across(tree: Topology, links: Links, value: Any) -> Any:
    twins, reals = weld_ends(tree, links)
    return pick(value, twins) - pick(value, reals)
