"""The quorum rule, by which the pairs of a dock are judged together.

A dock passes a test if all of its mandatory pairs pass, and at least `required` pairs in all. The
arrays are `(pairs, docks)`. Each dock's primary pair comes first, and a dock with fewer pairs is
padded with optional ones that never pass.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.sockets import DockInfo
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking import discovery
from argusjax._docking.alignment import LockLimits, SocketFrames, SocketPairs
from argusjax._math.indexing import NONE, Index, rows


def pair_order(dock: DockInfo) -> list[int]:
    """Return the dock's pairs in the order of the rows, which has the primary pair first."""
    return sorted(range(len(dock.males)), key=lambda pair: pair != dock.primary)


def _pair_table(tree: Topology, field: str, fill: Any) -> np.ndarray:
    table = np.full((max(len(dock.males) for dock in tree.docks), len(tree.docks)), fill)
    for index, dock in enumerate(tree.docks):
        if values := getattr(dock, field):
            table[: len(values), index] = [values[pair] for pair in pair_order(dock)]
    return table


class Groups:
    """The pairs of all docks. `discovered` has the female of each dock that discovers, or NONE."""

    def __init__(
        self,
        tree: Topology,
        state: State,
        frames: SocketFrames,
        limits: LockLimits,
        discovered: jax.Array | None,
    ) -> None:
        males = _pair_table(tree, "males", NONE)
        females: Index = _pair_table(tree, "females", NONE)
        if discovered is not None:
            females = jnp.asarray(females, jnp.int32).at[0, tree.discovering].set(discovered)
        self.female: Index = females[0]
        self.pairs = SocketPairs(rows(frames, males), rows(frames, females), limits)
        self.connected = rows(state.joints.alive, tree.of_docks("joint"))
        self._mandatory = ~_pair_table(tree, "optional", True)
        self._required = tree.of_docks("required")
        self._armed = ~(self.connected | state.docks.spent | state.diverged)

    def attracting(self) -> jax.Array:
        """Tell which docks are within range, and are kept from connecting only by their poses."""
        return self._armed & self._quorum(self.pairs.usable) & self.pairs.in_attraction_range()[0]

    def aligned(self) -> jax.Array:
        """Tell which docks may connect now."""
        return self._armed & self._quorum(self.pairs.aligned())

    def attracted_pairs(self) -> Any:
        """Tell which pairs attract: the mandatory ones, and the nearest others up to the quorum."""
        wanted = self._required - self._mandatory.sum(axis=0)
        if not wanted.any():
            return self._mandatory
        eligible, distance = self.pairs.usable & ~self._mandatory, self.pairs.distance
        # A pair's rank is the number of eligible pairs that are nearer, or as near and earlier.
        order = np.arange(len(distance))
        earlier = (order[:, None] < order)[..., None]
        ahead = jnp.where(earlier, distance[:, None] <= distance, distance[:, None] < distance)
        rank = (ahead & eligible[:, None]).sum(axis=0)
        return self._mandatory | eligible & (rank < wanted)

    def _quorum(self, passing: jax.Array) -> jax.Array:
        return (passing | ~self._mandatory).all(axis=0) & (passing.sum(axis=0) >= self._required)


def attraction_groups(
    tree: Topology, state: State, frames: SocketFrames, limits: LockLimits
) -> Groups:
    """Return the groups, with each discovering male paired with the female that it attracts."""
    discovered = None
    if tree.connection_slots:
        pairs = discovery.all_pairs(tree, frames, limits)
        in_range = pairs.usable & pairs.in_attraction_range()
        eligible = discovery.available_pairs(tree, state) & in_range
        discovered = discovery.matched_females(tree, pairs, eligible)
    return Groups(tree, state, frames, limits, discovered)
