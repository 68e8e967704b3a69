"""The impulses of contacts and grips, which the exact solve of the joints then takes as given.

They are found by iteration, together with the motors, limits, friction and loops that resist
them. So a capped door stalls against a block. What the iteration leaves unsolved ends up in the
contacts alone: caps, limits and loops stay exact, and so does momentum.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._collision.broad import Placed, near_pairs
from argusjax._collision.narrow import Found, find_points
from argusjax._data.geometry import Geometry
from argusjax._data.state import UNLIMITED, UNUSED, Bodies, Slots, State
from argusjax._data.topology import Topology
from argusjax._dynamics import contacts, kinematic
from argusjax._dynamics.articulated import factor, spread
from argusjax._dynamics.block_laws import GripLaw, JointLaw
from argusjax._dynamics.gauss_seidel import (
    FEW_SWEEPS,
    MANY_SWEEPS,
    Blocks,
    Impulses,
    System,
    solve_blocks,
)
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.law import Felt
from argusjax._dynamics.layout import pick, rows, scattered
from argusjax._dynamics.links import Links
from argusjax._dynamics.loops import relative_velocity
from argusjax._dynamics.outcome import link_impulses, outcome
from argusjax._dynamics.rows import (
    Paths,
    PerRow,
    Rows,
    at_rest,
    joint_rows,
    link_rows,
    moving_links,
    paths,
)
from argusjax._dynamics.shapes import Surfaces, place_shapes, read_surfaces, shape_links
from argusjax._dynamics.solver import Problem
from argusjax._math.backend import if_needed, in_one_kernel, once
from argusjax._math.records import masked, record, select, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class Outside:
    """What stays the same through a tick."""

    surfaces: Surfaces | None
    grips: kinematic.Grips | None


@record
class Coupled:
    """What one substep hands to the next."""

    slots: Slots
    touched: jax.Array
    crowded: jax.Array  # the budget has overflowed in this tick
    resistance: jax.Array  # this and the next two are the last substep's impulses
    welds: Spatial | None
    grips: Spatial | None
    grip_sum: Spatial | None  # this and the next two are sums over the tick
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


def is_coupled(tree: Topology) -> bool:
    return bool(len(tree.pairs) or kinematic.gripping(tree).size)


def begin(
    tree: Topology,
    dt: float,
    h: float,
    geometry: Geometry,
    state: State,
    before: Bodies,
    links: Links,
) -> tuple[Outside, Coupled]:
    surfaces = grips = held = welds = None
    if len(tree.pairs):
        surfaces = read_surfaces(tree, geometry, state, links)
    if kinematic.gripping(tree).size:
        grips, loads = kinematic.read_grips(tree, state, before, dt)
        held = loads * h
    if tree.twins.size:
        last = state.warm_start.weld_impulses
        welds = Spatial(Vec3(*last[:3]), Vec3(*last[3:]))
    return Outside(surfaces, grips), Coupled(
        slots=state.slots,
        touched=jnp.zeros_like(state.contacts.touched),
        crowded=jnp.zeros_like(state.diverged),
        resistance=state.warm_start.resistance,
        welds=welds,
        grips=held,
        grip_sum=zeros_like(held),
        shape_sum=None if surfaces is None else zeros_like(surfaces.position),
        link_sum=Spatial.full(jnp.zeros_like(links.mass)),
    )


def couple(
    tree: Topology, h: float, now: Situation, guess: Felt, last: Coupled
) -> tuple[Spatial, Felt, Coupled]:
    """The impulses on the links, about their pivots, and a guess of what the joints will feel."""
    survey, needed, idle = in_one_kernel(partial(_survey, tree, h), now, last)

    def solved() -> tuple[Spatial, Felt, Coupled]:
        free, found = in_one_kernel(partial(_unresisted, tree, h), now, survey)
        built = in_one_kernel(partial(_build, tree, h), now, survey, free, found, last)
        return in_one_kernel(partial(_resolve, tree, h), now, *built, found, guess, last)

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
    survey, needed = None, _gripped(now).any()
    if (surfaces := now.outside.surfaces) is not None:
        shapes, arms = place_shapes(tree, surfaces, now.problem.frames, now.twist, now.time)
        # A bounce that has begun must be found again, however far it has carried the shapes.
        reach = h * last.slots.rebound.max(axis=0) if tree.bouncy else jnp.zeros_like(arms.x[0])
        near = near_pairs(tree, h, shapes, surfaces.enabled, reach)
        survey, needed = _Survey(shapes, arms, near, reach), needed | sum(n[-1] for n in near).any()
    slots = replace(zeros_like(last.slots), key=jnp.full_like(last.slots.key, UNUSED))
    return survey, needed, replace(last, slots=slots, grips=zeros_like(last.grips))


def _gripped(now: Situation) -> jax.Array:
    if (grips := now.outside.grips) is None:
        return jnp.zeros(now.links.mass.shape[1:], bool)
    return ((grips.max_force > 0) | (grips.max_torque > 0)).any(axis=0)


@record
class _Free:
    """The substep as it would go with only the joints' passive terms."""

    paths: Paths
    joint: jax.Array  # changes of velocity
    link: Spatial


def _unresisted(
    tree: Topology, h: float, now: Situation, survey: _Survey | None
) -> tuple[_Free, Found | None]:
    links, frames, law = now.links, now.problem.frames, now.problem.law
    factors, gathered = factor(tree, links, frames, now.problem.impulses, law.passive_row())
    response = spread(tree, links, frames, factors, gathered)
    free = _Free(paths(tree, links, frames, factors), response.joint, response.link)
    if survey is None or now.outside.surfaces is None:
        return free, None
    change = pick(response.link, shape_links(tree)).motion_at(survey.arms)
    motion, geometry = once(survey.shapes.motion + change), now.outside.surfaces.geometry
    return free, find_points(tree, h, geometry, survey.shapes, motion, survey.near, survey.reach)


def _build(
    tree: Topology,
    h: float,
    now: Situation,
    survey: _Survey | None,
    free: _Free,
    found: Found | None,
    last: Coupled,
) -> tuple[System, Impulses, contacts.Sites | None]:
    # The keys give the order of a sweep. Contacts come last, since only they keep its errors.
    system: System = {}
    start: Impulses = {}
    sites = None
    if (moving := moving_links(tree)).size:
        along = joint_rows(tree, free.paths)
        mobility = lax.map(lambda rows: rows.mobility(0, 0), along)
        law = JointLaw.of(*pick((now.problem.law, free.joint), moving), mobility)
        system[_JOINTS] = Blocks(along, law, jnp.int32(len(moving)))
        start[_JOINTS] = (masked(law.law.movable, rows(last.resistance, moving)),)
    if last.welds is not None:
        system[_WELDS], start[_WELDS] = _welds(tree, now, free, last.welds)
    if last.grips is not None:
        system[_GRIPS], start[_GRIPS] = _grips(tree, h, now, free), _flat(last.grips)
    if survey is not None and found is not None and now.outside.surfaces is not None:
        centers = survey.shapes.solids.center
        around = contacts.Surroundings(
            now.outside.surfaces, centers, survey.arms, free.paths, found, last.slots
        )
        system[_CONTACTS], start[_CONTACTS], sites = contacts.contact_blocks(tree, h, around)
    return system, start, sites


_JOINTS, _WELDS, _GRIPS, _CONTACTS = range(4)


def _flat(impulses: Spatial) -> PerRow:
    return kinematic.blockwise(impulses).parts()


def _six_rows(tree: Topology, paths: Paths, links: np.ndarray, levers: Vec3) -> tuple[Rows, Any]:
    """Blocks for torques, then for forces at `(items, sides, worlds)` points, with mobilities.

    A second side takes the opposite impulse.
    """
    items, sides, worlds = levers.x.shape
    dtype = levers.x.dtype
    unit = Vec3(*(np.eye(3)[..., None, None] * np.array([[1], [-1]])[:sides]).astype(dtype))

    def block(inputs: Any) -> tuple[Rows, Any]:
        own, lever, is_force = inputs
        wrench = Spatial(select(is_force, lever.cross(unit), unit), masked(is_force, unit))
        wrench = jax.tree.map(lambda part: jnp.broadcast_to(part, (3, sides, worlds)), wrench)
        rows = link_rows(tree, paths, jnp.broadcast_to(own[:, None], (sides, worlds)), wrench)
        return rows, rows.mobilities()

    twice = jax.tree.map(lambda part: jnp.concatenate([part, part]), (np.int32(links), levers))
    return lax.map(block, (*twice, np.arange(2 * items) >= items))


def _welds(tree: Topology, now: Situation, free: _Free, last: Spatial) -> tuple[Blocks, PerRow]:
    frames, targets = now.problem.frames, now.problem.weld_targets
    assert targets is not None
    ends = np.stack([tree.twins, tree.of_links("twin_of")[tree.twins]], axis=1)
    levers = jax.tree.map(lambda part: part[ends], frames.center)
    blocks, mobility = _six_rows(tree, free.paths, ends, levers)
    live = rows(now.links.jointed, tree.twins)
    offset = kinematic.blockwise(relative_velocity(tree, frames, free.link) - targets)
    cap = jnp.concatenate([live, live]).astype(offset.x.dtype) * UNLIMITED
    law = GripLaw.of(mobility, offset, cap)
    return Blocks(blocks, law, jnp.int32(len(cap))), _flat(masked(live, last))


def _grips(tree: Topology, h: float, now: Situation, free: _Free) -> Blocks:
    frames, grips = now.problem.frames, now.outside.grips
    assert grips is not None
    levers, links = kinematic.grip_levers(tree, now.links, frames), kinematic.grip_links(tree)
    one_side = jax.tree.map(lambda part: part[:, None], levers)
    blocks, mobility = _six_rows(tree, free.paths, links[:, None], one_side)
    motion = now.twist + free.link
    law = kinematic.grip_law(tree, h, grips, frames, levers, motion, mobility, now.time)
    return Blocks(blocks, law, jnp.int32(2 * len(links)))


def _resolve(
    tree: Topology,
    h: float,
    now: Situation,
    system: System,
    start: Impulses,
    sites: contacts.Sites | None,
    found: Found | None,
    guess: Felt,
    last: Coupled,
) -> tuple[Spatial, Felt, Coupled]:
    frames: Frames = now.problem.frames
    wanted = _gripped(now) if found is None else _gripped(now) | (found.rank[-1] > 0)
    long_paths = _WELDS in system or _GRIPS in system or (sites and sites.bridges.any(axis=0))
    sweeps = masked(wanted, jnp.where(long_paths, MANY_SWEEPS, FEW_SWEEPS))
    impulses, motion = solve_blocks(system, start, at_rest(tree, now.links.mass), sweeps)
    on_links = zeros_like(last.link_sum)

    if sites is not None and found is not None and last.shape_sum is not None:
        counts = found.rank[-1]
        result = outcome(
            tree, h, system[_CONTACTS], sites, impulses[_CONTACTS], motion, counts, last.touched
        )
        on_links = link_impulses(tree, result.on_shapes)
        last = replace(
            last,
            slots=result.slots,
            touched=result.touched,
            crowded=last.crowded | found.crowded | (counts > tree.contact_budget),
            shape_sum=last.shape_sum + result.on_shapes.linear,
        )
    if last.grip_sum is not None:
        halves = (jnp.split(part, 2) for part in masked(wanted, impulses[_GRIPS]))
        held = Spatial(*(Vec3(*half) for half in zip(*halves, strict=True)))
        wrenches = held.force_from(kinematic.grip_levers(tree, now.links, frames))
        on_links = on_links + scattered(wrenches, kinematic.grip_links(tree), len(tree.links))
        last = replace(last, grips=held, grip_sum=last.grip_sum + held)
    if _JOINTS in system:
        joints: Any = system[_JOINTS]
        velocities = lax.map(lambda rows: rows.velocities(motion)[0], joints.rows)
        felt = joints.law.felt(impulses[_JOINTS][0], velocities)
        felt = scattered(felt, moving_links(tree), len(tree.links))
        guess = select(wanted & now.problem.law.movable, felt, guess)

    on_links = once(masked(wanted, on_links))
    link_sum = select(wanted, last.link_sum + on_links.force_from(-frames.center), last.link_sum)
    return on_links, guess, replace(last, link_sum=link_sum)
