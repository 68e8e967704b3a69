"""Moving bodies at once, rigidly along with a leader, as writes to poses and joints do."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.edits.closure import with_balls_turned
from argusjax._dynamics.tree.kinematics import forward_kinematics, link_velocities, write_bodies
from argusjax._dynamics.tree.links import (
    Links,
    Placement,
    Velocity,
    read_links,
    weld_ends,
    write_joints,
)
from argusjax._dynamics.tree.traversal import outward_pass
from argusjax._math.indexing import NONE, rows
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class FrameMotion:
    """The pose of a frame, and its rates."""

    position: Vec3
    orientation: Quat
    velocity: Vec3
    spin: Vec3

    def following(self, old: FrameMotion, new: FrameMotion) -> FrameMotion:
        """Stay the same in the moving frame of a leader that goes from `old` to `new`."""
        turn = new.orientation * old.orientation.inverse()
        offset = self.position - old.position
        relative = turn.rotate(self.velocity - old.velocity - old.spin.cross(offset))
        offset = turn.rotate(offset)
        return FrameMotion(
            new.position + offset,
            (turn * self.orientation).normalized(),
            new.velocity + new.spin.cross(offset) + relative,
            new.spin + turn.rotate(self.spin - old.spin),
        )


def placed_by_joints(tree: Topology, state: State) -> State:
    """Bring the bodies in line with their joints' positions and velocities."""
    links, placement, velocity = read_links(tree, state)
    if tree.weld_count:
        placement, velocity, *_ = met_welds(tree, links, placement, velocity)
        if tree.balls.size:
            placement, velocity = with_balls_turned(tree, links, placement, velocity)
            state = replace(state, balls=write_joints(tree, state, placement, velocity)[1])
    return replace(state, bodies=write_bodies(tree, state.bodies, links, placement, velocity))


def met_welds(
    tree: Topology, links: Links, placement: Placement, velocity: Velocity
) -> tuple[Placement, Velocity, jax.Array, Any]:
    """Where only a weld joins two pieces, bring the free one, or the lighter one, to the other.

    Welds that close true loops are left to their ball joints, and then to the solver. This also
    returns the root of each link's whole piece, or NONE if that is held, and for each weld the
    links that it moved and its two ends, the follower first.
    """

    def name_by_root(above: jax.Array, link: Any) -> tuple[jax.Array, jax.Array]:
        index, inherits, free = link
        return (jnp.where(inherits, above, jnp.where(free, index, NONE)),) * 2

    indices = np.arange(len(tree.links), dtype=np.int32)
    pieces = outward_pass(tree, name_by_root, jnp.int32(0), (indices, links.inherits, links.free))
    if not tree.weld_count:
        return placement, velocity, pieces, None
    frames = forward_kinematics(tree, links, placement)
    twist = link_velocities(tree, links, frames, velocity).motion_at(frames.center)
    centers = frames.position + frames.center
    motions = FrameMotion(centers, frames.orientation, twist.linear, twist.angular)

    def meet(now: tuple[FrameMotion, jax.Array], weld: Any) -> tuple[Any, Any]:
        (motions, pieces), (ends, alive) = now, weld
        own = rows(pieces, ends, NONE)
        mass = masked(pieces[:, None] == own, links.mass[:, None]).sum(axis=0)
        first_moves = (own[0] != NONE) & ((own[1] == NONE) | (mass[0] < mass[1]))
        ends, own = (jnp.where(first_moves, pair, pair[::-1]) for pair in (ends, own))
        moves = (pieces == own[0]) & alive & (own[0] != own[1])
        moved = motions.following(rows(motions, ends[0]), rows(motions, ends[1]))
        return (select(moves, moved, motions), jnp.where(moves, own[1], pieces)), (moves, ends)

    twins, reals = weld_ends(tree, links)
    welds = jnp.stack([twins, reals], axis=1).astype(jnp.int32), rows(links.jointed, twins)
    (motions, merged), steps = lax.scan(meet, (motions, pieces), welds)

    moved = links.free & (merged != pieces)
    pose = motions.orientation, motions.position - links.base
    rotation, offset = select(moved, pose, (placement.rotation, placement.offset))
    root = select(moved, Spatial(motions.spin, motions.velocity), velocity.root)
    placement = replace(placement, rotation=rotation, offset=offset)
    return placement, replace(velocity, root=root), merged, steps
