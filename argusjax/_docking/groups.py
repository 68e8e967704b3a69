"""The pairs of each dock, judged together. Their arrays are `(pairs, docks, worlds)`.

Each dock's primary pair comes first, and docks with fewer pairs are padded.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.sockets import DockInfo
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking import discovery
from argusjax._docking.alignment import Ends, Pairing, Rules
from argusjax._math.indexing import NONE, Index, per_world, pick, rows
from argusjax._math.lists import total


def pair_order(dock: DockInfo) -> list[int]:
    return sorted(range(len(dock.males)), key=lambda pair: pair != dock.primary)


def _table(tree: Topology, field: str, fill: Any) -> np.ndarray:
    table = np.full((max(len(dock.males) for dock in tree.docks), len(tree.docks)), fill)
    for index, dock in enumerate(tree.docks):
        if values := getattr(dock, field):
            table[: len(values), index] = [values[pair] for pair in pair_order(dock)]
    return table


class Groups:
    """`found` has the female of each dock that discovers, or NONE."""

    def __init__(
        self, tree: Topology, state: State, ends: Ends, rules: Rules, found: jax.Array | None
    ) -> None:
        males, females = _table(tree, "males", NONE), _table(tree, "females", NONE)
        chosen: Index = females.ravel()
        self.female: Index = females[0]
        if found is not None:
            fixed = jnp.broadcast_to(per_world(chosen), (len(chosen), found.shape[1]))
            declared, count = len(tree.docks) - len(found), len(tree.docks)
            chosen = jnp.concatenate([fixed[:declared], found, fixed[count:]])
            self.female = chosen[:count]

        def table(index: Index) -> Ends:
            return jax.tree.map(lambda part: part.reshape(*males.shape, -1), pick(ends, index))

        self.pairs = Pairing(table(males.ravel()), table(chosen), rules)
        self.mandatory = ~_table(tree, "optional", True)[..., None]
        self._required = tree.of_docks("required")[:, None]
        self.connected = rows(state.joints.alive, tree.of_docks("joint"))
        self.spent = state.docks.spent
        self._open = ~(self.connected | self.spent | state.diverged)

    def enough(self, passing: jax.Array) -> jax.Array:
        count = total(passing.astype(jnp.int32))
        missing = total((self.mandatory & ~passing).astype(jnp.int32))
        return (missing == 0) & (count >= self._required)

    def ready(self) -> jax.Array:
        """Nothing but their poses keeps them from docking."""
        return self._open & self.enough(self.pairs.usable)

    def attracting(self) -> jax.Array:
        return self.ready() & self.pairs.in_range()[0]

    def aligned(self) -> jax.Array:
        return self._open & self.enough(self.pairs.passes())

    def counted(self) -> Any:
        """The pairs that attraction averages: as many as are required, the nearest first."""
        spare = self._required - self.mandatory.sum(axis=0)
        if not spare.any():
            return self.mandatory
        eligible, distance = self.pairs.usable & ~self.mandatory, self.pairs.distance
        order = np.arange(len(distance))
        earlier = (order[:, None] < order)[..., None, None]
        ahead = jnp.where(earlier, distance[:, None] <= distance, distance[:, None] < distance)
        rank = total((ahead & eligible[:, None]).astype(jnp.int32))
        return self.mandatory | eligible & (rank < spare)


def in_reach(tree: Topology, state: State, ends: Ends, rules: Rules) -> Groups:
    """The groups, with each discovering male beside the female that it attracts."""
    found = None
    if tree.connection_slots:
        pairs = discovery.all_pairs(tree, ends, rules)
        eligible = discovery.available(tree, state) & pairs.usable & pairs.in_range()
        found = discovery.matched(tree, pairs, eligible)
    return Groups(tree, state, ends, rules, found)
