"""Moving bodies rigidly along with a leader, as writes to poses and joints do."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.kinematics import link_velocities, place
from argusjax._dynamics.links import Links, Placement, Velocity, weld_ends
from argusjax._dynamics.sweep import sweep_down
from argusjax._math.indexing import NONE, per_world, pick, rows
from argusjax._math.lists import total
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class Flight:
    """A pose and its rates."""

    position: Vec3
    orientation: Quat
    velocity: Vec3
    spin: Vec3

    def following(self, old: "Flight", new: "Flight") -> "Flight":
        """Unchanged in the moving frame of a leader who goes from `old` to `new`."""
        turn = new.orientation * old.orientation.inverse()
        offset = self.position - old.position
        drift = turn.rotate(self.velocity - old.velocity - old.spin.cross(offset))
        offset = turn.rotate(offset)
        return Flight(
            new.position + offset,
            (turn * self.orientation).normalized(),
            new.velocity + new.spin.cross(offset) + drift,
            new.spin + turn.rotate(self.spin - old.spin),
        )


def with_welds_met(
    tree: Topology, links: Links, placement: Placement, velocity: Velocity
) -> tuple[Placement, Velocity]:
    """Where a weld is all that joins two pieces, bring one to the other: the free, or the lighter.

    Welds that close true loops are left to the solver.
    """
    frames = place(tree, links, placement)
    twist = link_velocities(tree, links, frames, velocity).motion_at(frames.center)
    flights = Flight(
        frames.position + frames.center, frames.orientation, twist.linear, twist.angular
    )

    def name(above: jax.Array, link: Any) -> tuple[jax.Array, jax.Array]:
        index, inherits, free = link
        return (jnp.where(inherits, above, jnp.where(free, index, NONE)),) * 2

    def meet(now: tuple[Flight, jax.Array], weld: Any) -> tuple[Any, None]:
        (flights, pieces), (ends, alive) = now, weld
        own = rows(pieces, ends, NONE)
        mass = total(masked(pieces[:, None] == own, links.mass[:, None]))
        first_moves = (own[0] != NONE) & ((own[1] == NONE) | (mass[0] < mass[1]))
        ends, own = (jnp.where(first_moves, pair, pair[::-1]) for pair in (ends, own))
        moves = (pieces == own[0]) & alive & (own[0] != own[1])
        moved = flights.following(pick(flights, ends[:1]), pick(flights, ends[1:]))
        return (select(moves, moved, flights), jnp.where(moves, own[1], pieces)), None

    indices = np.arange(len(tree.links), dtype=np.int32)
    start = jnp.zeros(links.mass.shape[1:], jnp.int32)
    pieces = sweep_down(tree, name, start, (indices, links.inherits, links.free))
    ends, shape = weld_ends(tree, links), (tree.weld_count, len(start))
    both = jnp.stack([jnp.broadcast_to(per_world(end), shape) for end in ends], axis=1)
    flights, merged = lax.scan(meet, (flights, pieces), (both, rows(links.jointed, ends[0])))[0]

    moved = links.free & (merged != pieces)
    pose = flights.orientation, flights.position - links.base
    rotation, offset = select(moved, pose, (placement.rotation, placement.offset))
    root = select(moved, Spatial(flights.spin, flights.velocity), velocity.root)
    return replace(placement, rotation=rotation, offset=offset), replace(velocity, root=root)
