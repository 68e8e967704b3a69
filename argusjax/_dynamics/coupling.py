"""The impulses of contacts, tendons, grips and movers, which the joints' solve takes as given.

They are found by iteration, together with the motors, limits, friction and loops that resist
them. So a capped door stalls against a block. What the iteration leaves unsolved ends up in the
contacts alone: caps, limits and loops stay exact, and so does momentum.
"""

from dataclasses import replace
from typing import Any, cast

import jax
import jax.numpy as jnp

from argusjax._collision.broad import Placed, near_pairs
from argusjax._collision.narrow import Found, find_points
from argusjax._data.geometry import Geometry
from argusjax._data.state import UNUSED, Bodies, Slots, State
from argusjax._data.topology import Topology
from argusjax._dynamics import kinematic
from argusjax._dynamics.contacts import Sites, Surroundings, contact_blocks
from argusjax._dynamics.gauss_seidel import (
    FEW_SWEEPS,
    MANY_SWEEPS,
    Impulses,
    System,
    Velocities,
    solve_blocks,
)
from argusjax._dynamics.inner_blocks import (
    Free,
    grip_blocks,
    joint_blocks,
    pull_blocks,
    unresisted,
    weld_blocks,
)
from argusjax._dynamics.law import Felt
from argusjax._dynamics.links import Links
from argusjax._dynamics.outcome import outcome
from argusjax._dynamics.pulls import Pulls, pull_levers, pull_wrenches, pulling, read_pulls
from argusjax._dynamics.rows import (
    at_rest,
    is_one_piece,
    moving_links,
)
from argusjax._dynamics.shapes import Surfaces, place_shapes, read_surfaces, shape_links
from argusjax._dynamics.solver import Problem
from argusjax._dynamics.tendons import Strung, lengths, read_tendons, tendon_blocks, tendon_wrenches
from argusjax._dynamics.thrust import mover_links
from argusjax._math.indexing import pick, scattered, spatial, summed
from argusjax._math.records import if_needed, masked, record, select, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# The order of a sweep. Contacts come last, since only they keep its errors.
_JOINTS, _TENDONS, _WELDS, _GRIPS, _PULLS, _CONTACTS = range(6)


@record
class Outside:
    """What stays the same through a tick."""

    surfaces: Surfaces | None
    grips: kinematic.Grips | None
    pulls: Pulls | None
    tendons: Strung | None

    def holding(self) -> jax.Array | bool:
        """The worlds in which anything but a contact can give an impulse."""
        caps = [] if self.pulls is None else list(self.pulls.cap.parts())
        if self.tendons is not None:
            caps.append(self.tendons.whole.astype(self.tendons.positions.dtype))
        if self.grips is not None:
            caps += [self.grips.max_force, self.grips.max_torque]
        return bool(caps) and (jnp.concatenate(caps) > 0).any(axis=0)


@record
class Coupled:
    """What one substep hands to the next."""

    slots: Slots
    touched: jax.Array
    crowded: jax.Array  # the budget has overflowed in this tick
    resistance: jax.Array  # this and the next four are the last substep's impulses
    welds: Spatial | None
    grips: Spatial | None
    pulls: Vec3 | None
    tendons: jax.Array | None
    grip_sum: Spatial | None  # this and the rest are sums over the tick
    pull_sum: Vec3 | None
    shape_sum: Vec3 | None
    link_sum: Spatial  # at the centres of mass


@record
class Situation:
    """The middle of a substep."""

    links: Links
    problem: Problem
    twist: Spatial  # of each link, before the substep's impulses
    outside: Outside
    time: jax.Array
    travel: jax.Array | None  # of the joints since the start of the tick, for tendons


def is_coupled(tree: Topology) -> bool:
    return bool(
        len(tree.pairs) or tree.tendons or kinematic.gripping(tree).size or pulling(tree).size
    )


def begin(
    tree: Topology,
    dt: float,
    h: float,
    geometry: Geometry,
    state: State,
    before: Bodies,
    links: Links,
) -> tuple[Outside, Coupled]:
    surfaces = grips = held = welds = pulls = pulled = None
    if len(tree.pairs):
        surfaces = read_surfaces(tree, geometry, state, links)
    if kinematic.gripping(tree).size:
        grips, loads = kinematic.read_grips(tree, state, before, dt)
        held = loads * h
    if pulling(tree).size:
        pulls, pulled = read_pulls(tree, h, state, links)
    if tree.weld_count:
        welds = spatial(state.warm_start.weld_impulses)
    strung = read_tendons(tree, state) if tree.tendons else None
    return Outside(surfaces, grips, pulls, strung), Coupled(
        slots=state.slots,
        touched=jnp.zeros_like(state.contacts.touched),
        crowded=jnp.zeros_like(state.diverged),
        resistance=state.warm_start.resistance,
        welds=welds,
        grips=held,
        pulls=pulled,
        tendons=state.tendons.last_impulse if tree.tendons else None,
        grip_sum=zeros_like(held),
        pull_sum=zeros_like(pulled),
        shape_sum=None if surfaces is None else zeros_like(surfaces.position),
        link_sum=Spatial.full(jnp.zeros_like(links.mass)),
    )


def couple(
    tree: Topology, h: float, now: Situation, guess: Felt, last: Coupled
) -> tuple[Spatial, Felt, Coupled]:
    """The impulses on the links, about their pivots, and a guess of what the joints will feel."""
    survey, needed, idle = _survey(tree, h, now, last)

    def solved() -> tuple[Spatial, Felt, Coupled]:
        free = unresisted(tree, now.links, now.problem)
        system, start = _inner_blocks(tree, h, now, free, last)
        counts = sites = None
        if survey is not None and (surfaces := now.outside.surfaces) is not None:
            found = _find(tree, h, surfaces, survey, free.link)
            centers = survey.shapes.solids.center
            around = Surroundings(surfaces, centers, survey.arms, free.paths, found, last.slots)
            system[_CONTACTS], start[_CONTACTS], sites = contact_blocks(tree, h, around)
            counts = found.count, found.crowded
        result = _iterate(tree, now.outside, system, start, sites, counts)
        return _report(tree, h, now, system, sites, counts, *result, guess, last)

    return if_needed(needed, solved, (zeros_like(last.link_sum), guess, idle))


@record
class _Survey:
    shapes: Placed
    arms: Vec3
    near: tuple[jax.Array, ...]
    reach: jax.Array


def _survey(
    tree: Topology, h: float, now: Situation, last: Coupled
) -> tuple[_Survey | None, jax.Array, Coupled]:
    """The broad phase, whether there is anything to solve, and the result if not."""
    survey, needed = None, jnp.any(now.outside.holding())
    if (surfaces := now.outside.surfaces) is not None:
        shapes, arms = place_shapes(tree, surfaces, now.problem.frames, now.twist, now.time)
        # A bounce that has begun must be found again, however far it has carried the shapes.
        reach = h * last.slots.rebound.max(axis=0) if tree.bouncy else jnp.zeros_like(arms.x[0])
        near = near_pairs(tree, h, shapes, surfaces.enabled, reach)
        survey = _Survey(shapes, arms, near, reach)
        needed |= jnp.stack([counts[-1] for counts in near]).any()
    slots = replace(zeros_like(last.slots), key=jnp.full_like(last.slots.key, UNUSED))
    grips, pulls, tendons = zeros_like((last.grips, last.pulls, last.tendons))
    return survey, needed, replace(last, slots=slots, grips=grips, pulls=pulls, tendons=tendons)


def _inner_blocks(
    tree: Topology, h: float, now: Situation, free: Free, last: Coupled
) -> tuple[System, Impulses]:
    """All but the contacts."""
    system: System = {}
    start: Impulses = {}
    links, problem = now.links, now.problem
    if moving_links(tree).size:
        system[_JOINTS], start[_JOINTS] = joint_blocks(tree, problem.law, free, last.resistance)
    if now.travel is not None and (strung := now.outside.tendons) is not None:
        system[_TENDONS] = tendon_blocks(tree, h, strung, now.travel, system[_JOINTS])
        start[_TENDONS] = (masked(strung.whole, cast(jax.Array, last.tendons)),)
    if last.welds is not None:
        system[_WELDS], start[_WELDS] = weld_blocks(tree, links, problem, free, last.welds)
    if last.grips is not None and (grips := now.outside.grips) is not None:
        system[_GRIPS] = grip_blocks(
            tree, h, links, problem.frames, free, grips, now.twist, now.time
        )
        start[_GRIPS] = kinematic.blockwise(last.grips).parts()
    if last.pulls is not None and (pulls := now.outside.pulls) is not None:
        system[_PULLS] = pull_blocks(tree, h, problem.frames, free, pulls, now.twist)
        start[_PULLS] = last.pulls.parts()
    return system, start


def _find(tree: Topology, h: float, surfaces: Surfaces, survey: _Survey, change: Spatial) -> Found:
    free = survey.shapes.motion + pick(change, shape_links(tree)).motion_at(survey.arms)
    return find_points(tree, h, surfaces.geometry, survey.shapes, free, survey.near, survey.reach)


def _iterate(
    tree: Topology,
    outside: Outside,
    system: System,
    start: Impulses,
    sites: Sites | None,
    counts: tuple[jax.Array, jax.Array] | None,
) -> tuple[jax.Array, Impulses, Velocities]:
    """The worlds that have anything to solve, and the solution."""
    wanted = jnp.asarray(outside.holding() | (counts is not None and counts[0] > 0))
    bridged = sites is not None and sites.bridges.any(axis=0)
    long_paths = bool(system.keys() - {_JOINTS, _CONTACTS}) or bridged
    sweeps = masked(wanted, jnp.where(long_paths, MANY_SWEEPS, FEW_SWEEPS))
    rest = at_rest(tree, jax.tree.leaves(start)[0])
    return wanted, *solve_blocks(is_one_piece(tree), system, start, rest, sweeps)


def _report(
    tree: Topology,
    h: float,
    now: Situation,
    system: System,
    sites: Sites | None,
    counts: tuple[jax.Array, jax.Array] | None,
    wanted: jax.Array,
    impulses: Impulses,
    velocities: Velocities,
    guess: Felt,
    last: Coupled,
) -> tuple[Spatial, Felt, Coupled]:
    frames = now.problem.frames
    on_links = zeros_like(last.link_sum)

    if sites is not None and counts is not None and last.shape_sum is not None:
        count, crowded = counts
        result = outcome(
            tree,
            h,
            system[_CONTACTS],
            sites,
            impulses[_CONTACTS],
            velocities[_CONTACTS],
            count,
            last.touched,
        )
        on_links = summed(result.on_shapes, shape_links(tree), len(tree.links))
        last = replace(
            last,
            slots=result.slots,
            touched=result.touched,
            crowded=last.crowded | crowded | (count > tree.contact_budget),
            shape_sum=last.shape_sum + result.on_shapes.linear,
        )
    if last.grip_sum is not None:
        halves = (jnp.split(part, 2) for part in masked(wanted, impulses[_GRIPS]))
        held = Spatial(*(Vec3(*half) for half in zip(*halves, strict=True)))
        wrenches = held.force_from(kinematic.grip_levers(tree, now.links, frames))
        on_links = on_links + scattered(wrenches, kinematic.grip_links(tree), len(tree.links))
        last = replace(last, grips=held, grip_sum=last.grip_sum + held)
    if last.pull_sum is not None and (pulls := now.outside.pulls) is not None:
        pulled = Vec3(*masked(wanted, impulses[_PULLS]))
        wrenches = pull_wrenches(tree, pulled).force_from(pull_levers(tree, pulls, frames))
        on_links = on_links + summed(wrenches, mover_links(tree, pulling(tree)), len(tree.links))
        last = replace(last, pulls=pulled, pull_sum=last.pull_sum + pulled)
    if _JOINTS in system:
        joints: Any = system[_JOINTS]
        felt = joints.law.felt(impulses[_JOINTS][0], velocities[_JOINTS][0])
        felt = scattered(felt, moving_links(tree), len(tree.links))
        guess = select(wanted & now.problem.law.movable, felt, guess)

    on_links = masked(wanted, on_links)
    link_sum = select(wanted, last.link_sum + on_links.force_from(-frames.center), last.link_sum)
    # Tendons act within the joints, so they are no part of the outside loads.
    if now.travel is not None and (strung := now.outside.tendons) is not None:
        drawn, slopes = masked(wanted, impulses[_TENDONS][0]), lengths(tree, strung, now.travel)[1]
        on_links = on_links + tendon_wrenches(tree, now.links, frames, slopes, drawn)
        last = replace(last, tendons=drawn)
    return on_links, guess, replace(last, link_sum=link_sum)
