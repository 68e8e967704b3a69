"""Joints, the welds of loops, grips and movers, as blocks of impulse rows."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.state import UNLIMITED
from argusjax._data.topology import Topology
from argusjax._dynamics.articulated import factor, spread
from argusjax._dynamics.block_laws import GripLaw, JointLaw
from argusjax._dynamics.gauss_seidel import Blocks
from argusjax._dynamics.kinematic import Grips, blockwise, grip_law, grip_levers, grip_links
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.law import Law
from argusjax._dynamics.links import Links, weld_ends
from argusjax._dynamics.loops import relative_velocity
from argusjax._dynamics.pulls import Pulls, pull_law, pull_levers, pulling, turning
from argusjax._dynamics.rows import (
    Paths,
    PerRow,
    Rows,
    Side,
    joint_rows,
    link_rows,
    moving_links,
    paths,
)
from argusjax._dynamics.solver import Problem
from argusjax._dynamics.thrust import mover_links
from argusjax._math.indexing import per_world, pick, rows
from argusjax._math.lists import dot
from argusjax._math.records import masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class Free:
    """The substep as it would go with only the joints' passive terms."""

    paths: Paths
    joint: jax.Array  # changes of velocity
    link: Spatial


def unresisted(tree: Topology, links: Links, problem: Problem) -> Free:
    frames = problem.frames
    factors, gathered = factor(tree, links, frames, problem.impulses, problem.law.passive_row())
    response = spread(tree, links, frames, factors, gathered)
    return Free(paths(tree, links, frames, factors), response.joint, response.link)


def joint_blocks(tree: Topology, law: Law, free: Free, last: jax.Array) -> tuple[Blocks, PerRow]:
    """The blocks, and their start from the `last` impulses."""
    moving, along = moving_links(tree), joint_rows(tree, free.paths)
    dense, roots = along.dense[0].swapaxes(0, 1), along.roots[0].swapaxes(0, 1)
    mobility = dot(dense, dense) + dot(roots, roots)
    own = JointLaw.of(*pick((law, free.joint), moving), mobility)
    return Blocks(along, own, jnp.int32(len(moving))), (
        masked(own.law.movable, rows(last, moving)),
    )


def weld_blocks(
    tree: Topology, links: Links, problem: Problem, free: Free, last: Spatial
) -> tuple[Blocks, PerRow]:
    frames, targets = problem.frames, problem.weld_targets
    assert targets is not None
    ends = weld_ends(tree, links)
    sides = [(per_world(end), pick(frames.center, end)) for end in ends]
    both, levers = jax.tree.map(lambda *parts: jnp.stack(parts, axis=1), *sides)
    blocks, mobility = _six_rows(tree, free.paths, both, levers)
    live = rows(links.jointed, ends[0])
    offset = blockwise(relative_velocity(tree, links, frames, free.link) - targets.change)
    cap = jnp.concatenate([live, live]).astype(offset.x.dtype) * UNLIMITED
    law = GripLaw.of(mobility, offset, cap)
    return Blocks(blocks, law, jnp.int32(len(cap))), blockwise(masked(live, last)).parts()


def grip_blocks(
    tree: Topology,
    h: float,
    links: Links,
    frames: Frames,
    free: Free,
    grips: Grips,
    twist: Spatial,
    time: jax.Array,
) -> Blocks:
    levers, held = grip_levers(tree, links, frames), grip_links(tree)
    one_side = jax.tree.map(lambda part: part[:, None], levers)
    blocks, mobility = _six_rows(tree, free.paths, per_world(held)[:, None], one_side)
    law = grip_law(tree, h, grips, frames, levers, twist + free.link, mobility, time)
    return Blocks(blocks, law, jnp.int32(2 * len(held)))


def pull_blocks(
    tree: Topology, h: float, frames: Frames, free: Free, pulls: Pulls, twist: Spatial
) -> Blocks:
    places = per_world(mover_links(tree, pulling(tree))), pull_levers(tree, pulls, frames)
    links, levers = jax.tree.map(lambda part: part[:, None], places)
    blocks, mobility = _three_rows(tree, free.paths, links, levers, ~turning(tree))
    law = pull_law(tree, h, pulls, frames, twist, free.link, mobility)
    return Blocks(blocks, law, jnp.int32(len(pulling(tree))))


def _six_rows(tree: Topology, paths: Paths, links: Any, levers: Vec3) -> tuple[Rows, Any]:
    """Blocks for the torques, then for the forces."""
    links, levers = jax.tree.map(lambda part: jnp.concatenate([part, part]), (links, levers))
    return _three_rows(tree, paths, links, levers, np.arange(len(links)) >= len(links) // 2)


def _three_rows(
    tree: Topology, paths: Paths, links: Any, levers: Vec3, forces: np.ndarray
) -> tuple[Rows, Any]:
    """A block for a force or a torque at each `(items, sides, worlds)` point, with mobilities.

    A second side takes the opposite impulse.
    """
    worlds = levers.x.shape[-1]

    def side(sign: int, link: jax.Array, lever: Vec3, is_force: jax.Array) -> Side:
        units = [Vec3(*(jnp.full_like(lever.x, sign * a) for a in row)) for row in np.eye(3)]
        wrenches = [
            Spatial(select(is_force, lever.cross(a), a), masked(is_force, a)) for a in units
        ]
        return Side(jnp.broadcast_to(link, worlds), wrenches)

    def block(inputs: Any) -> tuple[Rows, Any]:
        own, lever, is_force = inputs
        ends = zip((1, -1), own, map(Vec3, *lever.parts()), strict=False)
        rows = link_rows(tree, paths, [side(*end, is_force) for end in ends])
        return rows, rows.mobilities()

    return lax.map(block, (links, levers, forces))
