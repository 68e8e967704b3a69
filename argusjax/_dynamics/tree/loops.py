"""Closed loops, by cutting a body and solving for the impulses that weld it together again.

The joint that would close a loop carries a *twin* of its body, and six rows weld the twin to the
real body at their centres of mass. So every joint is a joint of the tree, with the same motors and
limits. A unit impulse along each row gives one column of the welds' inverse effective mass `A`
(Featherstone 2008, chapter 8), and `A λ = (the wanted change of velocity)` is solved directly.

Keeping a loop's velocities consistent only takes energy out. Two further parts of the targets may
put energy in. *Repairing* a loop is Baumgarte's stabilisation of a gap, or following a joint that
returns to its limits. *Curving* aims off for the arcs on which the links will travel. Near a toggle
either would take unbounded speeds, so each is scaled down there, and the loop is left open.
"""

from __future__ import annotations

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
from argusjax._dynamics.tree.traversal import outward_pass
from argusjax._math.indexing import rows, summed
from argusjax._math.lists import dot
from argusjax._math.records import if_needed, masked, record, select, zeros_like
from argusjax._math.solve import TINY, FactoredDense, square_root
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# An open loop closes at this speed at most, in m/s and rad/s.
CLOSING_SPEED = 2.0
# A row that the others decide to within this many rounding errors is redundant, as a planar
# linkage's out-of-plane ones are. It gets no impulse, even if its target cannot be met.
_REDUNDANT = 64
# A repair turns a link at this rate at most (rad/s), and the less the more it would need.
_REPAIR_SPIN = 8.0
# A repair and the curving may also take these shares of the fastest link's spin.
_REPAIR_SHARE, _CURVING_SHARE = 0.02, 0.3
# A loop may open by this share of its longest link within a substep, or by this angle (rad).
_SAFE_GAP = 1e-3


@record
class Repair:
    """The parts of the welds' targets that may be given up."""

    change: Spatial
    curving: Spatial
    fastest: jax.Array  # No link spins faster than this.
    most_share: jax.Array  # No more than this share of `change` is made.


@record
class WeldTargets:
    change: Spatial  # Each twin's velocity against its real body should change by this.
    repair: Repair | None

    def within(self, share: jax.Array) -> WeldTargets:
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
    gaps = weld_gaps(tree, links, frames)
    closing = Spatial(
        *((gap * (1 / h)).within(CLOSING_SPEED) for gap in (gaps.angular, gaps.linear))
    )
    at_center, spin = bias.motion_at(frames.center), twist.angular
    centripetal = spin.cross(spin.cross(frames.center))
    curving = _across(tree, links, Spatial(at_center.angular, at_center.linear + centripetal))
    curving = curving * (-h / 2)
    returns = Velocity(returning, zeros_like(twist))
    carried = link_velocities(tree, links, replace(frames, closing=None), returns)
    change, repair = (
        (closing + relative_velocity(tree, links, frames, motion)) * -1.0
        for motion in (twist, carried)
    )
    fastest = square_root(masked(~links.lone, spin.dot(spin)).max())
    return WeldTargets(change + curving, Repair(repair, curving, fastest, links.zero + 1))


def weld_gaps(tree: Topology, links: Links, frames: Frames) -> Spatial:
    """Return each twin's rotation vector and offset from its real body.

    The paths from the roots are summed apart from the roots' own places, so a loop far from the
    origin is as exact as one near it.
    """

    def visit(parent: tuple[Vec3, Vec3], inputs: Any) -> tuple[Any, Any]:
        inherits, base, arm = inputs
        base, path = select(inherits, parent, (base, zeros_like(arm)))
        return ((base, path + arm),) * 2

    origin = Vec3(links.zero, links.zero, links.zero)
    base, path = outward_pass(
        tree, visit, (origin, origin), (links.inherits, links.base, frames.arm)
    )
    twins, reals = weld_ends(tree, links)
    turned = rows(frames.orientation, twins) * rows(frames.orientation, reals).inverse()
    offset = _across(tree, links, base) + _across(tree, links, path + frames.center)
    return Spatial(turned.rotation_vector(), offset)


def loop_excess(
    tree: Topology, links: Links, frames: Frames, targets: WeldTargets | None, h: jax.Array
) -> jax.Array:
    """Return the substep's length over the longest at whose end the loops would still be closed.

    They are closed in the middle of each substep, and the joints move on steadily from there.
    """
    if targets is None or targets.repair is None:
        return links.zero
    live = rows(links.jointed, weld_ends(tree, links)[0])
    gap = masked(live, targets.repair.curving * (h / 4))
    lengths = frames.arm.dot(frames.arm), frames.center.dot(frames.center)
    longest = jnp.maximum(masked(links.inherits, lengths[0]), lengths[1]).max() + 1e-4
    square = jnp.maximum(gap.angular.dot(gap.angular), gap.linear.dot(gap.linear) / longest)
    return square_root(square_root(square.max()) * (1 / _SAFE_GAP))


def stray_work(
    tree: Topology,
    links: Links,
    frames: Frames,
    targets: WeldTargets,
    impulses: Spatial,
    twist: Spatial,
) -> jax.Array:
    """Return the work that each weld does only because the substep cuts the links' arcs short.

    `twist` is the links' mean velocity. Work beyond what the curving explains is a real impact's.
    """
    assert targets.repair is not None
    curving = targets.repair.curving
    most = impulses.angular.norm() * curving.angular.norm()
    most = most + impulses.linear.norm() * curving.linear.norm()
    return jnp.clip(impulses.dot(relative_velocity(tree, links, frames, twist)), -most, most)


def relative_velocity(tree: Topology, links: Links, frames: Frames, twist: Spatial) -> Spatial:
    """Return how each twin's centre of mass moves against the real body's."""
    return _across(tree, links, twist.motion_at(frames.center))


def weld_loads(tree: Topology, links: Links, impulses: Spatial) -> Spatial:
    """Turn an impulse for each weld into one for each link, at its centre of mass."""
    on_twins, on_reals = (summed(impulses, end, len(tree.links)) for end in weld_ends(tree, links))
    return on_twins - on_reals


def flattened(welds: Spatial) -> jax.Array:
    """List one component of all welds after another."""
    return jnp.concatenate(jax.tree.leaves(welds))


def unflattened(array: jax.Array) -> Spatial:
    parts = jnp.split(array, 6)
    return Spatial(Vec3(*parts[:3]), Vec3(*parts[3:]))


@record
class WeldSystem:
    """The welds' inverse effective mass, and the tree's response to a unit impulse in each row."""

    live: jax.Array
    matrix: jax.Array
    factored: FactoredDense
    responses: Response

    @staticmethod
    def of(
        tree: Topology, links: Links, frames: Frames, inertias: ArticulatedInertia
    ) -> WeldSystem:
        twins = weld_ends(tree, links)[0]
        live = rows(links.jointed, twins)

        def respond(impulses: jax.Array) -> tuple[jax.Array, Response]:
            loads = weld_loads(tree, links, masked(live, unflattened(impulses)))
            bias = bias_impulses(tree, links, frames, inertias, loads.force_from(frames.center))
            response = velocity_changes(tree, links, frames, inertias, bias)
            change = relative_velocity(tree, links, frames, response.link)
            return flattened(masked(live, change)), response

        identity = jnp.eye(6 * tree.weld_count, dtype=links.mass.dtype)
        matrix, responses = jax.vmap(respond)(identity)

        # A row that nothing can move has a zero diagonal, so the twin's inverse mass is the floor.
        mass, trace = rows(links.mass, twins), rows(frames.inertia.trace(), twins)
        angular, linear = (1 / jnp.where(live, size + TINY, 1) for size in (trace, mass))
        size = dot(matrix, identity) + jnp.concatenate([angular] * 3 + [linear] * 3)
        factored = FactoredDense.of(matrix, _REDUNDANT * jnp.finfo(size.dtype).eps * size)
        return WeldSystem(live, matrix, factored, responses)

    def impulses(self, change: Spatial) -> Spatial:
        """Return the impulses that change the twins' relative velocities by this much."""
        wanted = flattened(masked(self.live, change))

        def refine(impulses: jax.Array, _: None) -> tuple[jax.Array, None]:
            left = wanted - dot(self.matrix, impulses[:, None])
            return impulses + self.factored.solve(left), None

        impulses = jax.lax.scan(refine, jnp.zeros_like(wanted), length=2)[0]
        return masked(self.live, unflattened(impulses))

    def applied(self, opened: Response, impulses: Spatial) -> Response:
        column = flattened(impulses)[:, None]
        added = jax.tree.map(lambda a, unit: a + dot(unit, column), opened, self.responses)
        return select(self.live.any(), added, opened)

    def share(self, change: Spatial, most_spin: jax.Array) -> jax.Array:
        """Return the share of a change to make: the less, the more spin it needs past the most."""
        needed = self.factored.solve(flattened(masked(self.live, change)))[:, None]
        spins = jax.tree.map(lambda unit: dot(unit, needed), self.responses.link.angular)
        return 1 / jnp.maximum(spins.dot(spins).max() / most_spin**2, 1)


def close_loops(
    tree: Topology,
    links: Links,
    frames: Frames,
    inertias: ArticulatedInertia,
    opened: Response,
    targets: WeldTargets,
) -> tuple[Response, WeldImpulses]:
    """Add the impulses that meet the targets to the response of the `opened` tree."""
    repair, whole = targets.repair, links.zero + 1

    def closed() -> tuple[Response, WeldImpulses]:
        system, share = WeldSystem.of(tree, links, frames, inertias), whole
        wanted = targets.change - relative_velocity(tree, links, frames, opened.link)
        if repair is not None:
            share = system.share(repair.change, _REPAIR_SPIN + _REPAIR_SHARE * repair.fastest)
            share = jnp.where(share <= repair.most_share, share, repair.most_share)
            curves = system.share(repair.curving, 1 + _CURVING_SHARE * repair.fastest)
            wanted = wanted - repair.change * (1 - share) - repair.curving * (1 - curves)
        impulses, pivots = system.impulses(wanted), system.factored.inverse_pivots
        rank = masked(pivots != 0, jnp.ones_like(pivots)).sum()
        return system.applied(opened, impulses), WeldImpulses(impulses, share, rank)

    if not tree.docks_with_twins.any():
        return closed()
    idle = WeldImpulses(zeros_like(targets.change), whole, links.zero)
    return if_needed(rows(links.jointed, weld_ends(tree, links)[0]).any(), closed, (opened, idle))


def _across(tree: Topology, links: Links, value: Any) -> Any:
    twins, reals = weld_ends(tree, links)
    return rows(value, twins) - rows(value, reals)
