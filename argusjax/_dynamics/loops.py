"""Closed loops.

A loop is cut through a body, not through a joint: the joint that would close it carries a twin of
its body, and six rows weld the twin to the real one at their centres of mass. So every joint is a
joint of the tree, with the same motors and limits. All welds are solved together and directly,
against the tree's true response.

Keeping a loop as it is only takes energy out. *Repairing* it puts energy in: closing a gap, or
following a joint that returns to its limits. Near a toggle that would take unbounded speeds, so
the repair alone is scaled down, and the loop is left open rather than thrown about.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.topology import Topology
from argusjax._dynamics.articulated import Factors, Response, gather_impulses, spread
from argusjax._dynamics.kinematics import Frames, link_velocities
from argusjax._dynamics.links import Links, Velocity, weld_ends
from argusjax._math.indexing import pick, rows, summed
from argusjax._math.lists import dot, total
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
    """The part of the targets that may be given up."""

    change: Spatial
    spin: float  # the most that it may give a link
    share: jax.Array  # how much of it is made at most, from 0 to 1


@record
class WeldTargets:
    change: Spatial  # of each twin's relative velocity
    repair: Repair | None


@record
class Welded:
    impulses: Spatial
    share: jax.Array  # of the repair that was made


def weld_targets(
    tree: Topology,
    links: Links,
    frames: Frames,
    twist: Spatial,
    bias: Spatial,
    returning: jax.Array,
    h: float,
) -> WeldTargets:
    """What closes each weld by the next mid-step.

    `bias` is the links' acceleration at constant joint speeds, and `returning` the speed of each
    joint that is carried back to its limits.
    """
    twins, reals = weld_ends(tree, links)
    turned = pick(frames.orientation, twins) * pick(frames.orientation, reals).inverse()
    gap = _across(tree, links, frames.position) + _across(tree, links, frames.center)
    errors = turned.rotation_vector(), gap
    closing = Spatial(*((error * (1 / h)).within(CLOSING_SPEED) for error in errors))
    at_center, spin = bias.motion_at(frames.center), twist.angular
    curving = Spatial(at_center.angular, at_center.linear + spin.cross(spin.cross(frames.center)))
    still = replace(frames, creep=None)
    carried = link_velocities(tree, links, still, Velocity(returning, zeros_like(twist)))
    change, repair = (
        (closing + _across(tree, links, motion.motion_at(frames.center) + curving * (h / 2))) * -1.0
        for motion in (twist, carried)
    )
    return WeldTargets(change, Repair(repair, _REPAIR_TURN / h, jnp.ones_like(returning[0])))


def at_most(targets: WeldTargets | None, welded: Welded | None) -> WeldTargets | None:
    """The targets, with no more of the repair than was made."""
    if targets is None or targets.repair is None or welded is None:
        return targets
    return replace(targets, repair=replace(targets.repair, share=welded.share))


def relative_velocity(tree: Topology, links: Links, frames: Frames, twist: Spatial) -> Spatial:
    """How each twin's centre of mass moves against the real body's."""
    return _across(tree, links, twist.motion_at(frames.center))


def weld_loads(tree: Topology, links: Links, impulses: Spatial) -> Spatial:
    """From an impulse per weld to one per link, at its centre of mass."""
    on_twins, on_reals = (summed(impulses, end, len(tree.links)) for end in weld_ends(tree, links))
    return on_twins - on_reals


def close_loops(
    tree: Topology,
    links: Links,
    frames: Frames,
    factors: Factors,
    free: Response,
    targets: WeldTargets,
) -> tuple[Response, Welded]:
    """Add to a response the weld impulses that meet the targets, and return those too."""
    twins = weld_ends(tree, links)[0]
    live = rows(links.jointed, twins)
    target, repair = targets.change, targets.repair
    whole = jnp.ones_like(links.mass[0])
    structure = jax.tree.structure(target)

    def flat(value: Spatial) -> jax.Array:
        return jnp.concatenate(jax.tree.leaves(masked(live, value)))

    def unflat(array: jax.Array) -> Spatial:
        return masked(live, jax.tree.unflatten(structure, jnp.split(array, 6)))

    def respond(row: jax.Array) -> tuple[jax.Array, Response]:
        loads = weld_loads(tree, links, unflat(row)).force_from(frames.center)
        gathered = gather_impulses(tree, links, frames, factors, loads)
        response = spread(tree, links, frames, factors, gathered)
        return flat(relative_velocity(tree, links, frames, response.link)), response

    def closed() -> tuple[Response, Welded]:
        identity = jnp.eye(6 * tree.weld_count, dtype=links.mass.dtype)[..., None]
        matrix, responses = jax.vmap(respond)(identity * whole)

        # A row that nothing can move has a zero diagonal, so the twin's lightness is the floor.
        mass, trace = rows(links.mass, twins), rows(frames.inertia.trace(), twins)
        angular, linear = (1 / jnp.where(live, size + TINY, 1) for size in (trace, mass))
        size = total(matrix * identity) + jnp.concatenate([angular] * 3 + [linear] * 3)
        factored = FactoredDense.of(matrix, _REDUNDANT * jnp.finfo(size.dtype).eps * size)
        wanted = flat(target - relative_velocity(tree, links, frames, free.link))
        share = whole
        if repair is not None:
            needed = factored.solve(flat(repair.change))[:, None]
            spins = jax.tree.map(lambda unit: dot(unit, needed), responses.link.angular)
            share = 1 / jnp.maximum(spins.dot(spins).max(axis=0) / repair.spin**2, 1)
            share = jnp.where(share <= repair.share, share, repair.share)
            wanted = wanted - flat(repair.change) * (1 - share)

        def refine(impulses: jax.Array, _: None) -> tuple[jax.Array, None]:
            return impulses + factored.solve(wanted - dot(matrix, impulses[:, None])), None

        impulses = jax.lax.scan(refine, jnp.zeros_like(wanted), length=2)[0]
        added = jax.tree.map(lambda a, unit: a + dot(unit, impulses[:, None]), free, responses)
        return select(live.any(axis=0), added, free), Welded(unflat(impulses), share)

    if not tree.docks_with_twins.any():
        return closed()
    return if_needed(live.any(), closed, (free, Welded(zeros_like(target), whole)))


def _across(tree: Topology, links: Links, value: Any) -> Any:
    twins, reals = weld_ends(tree, links)
    return pick(value, twins) - pick(value, reals)
