"""The Jacobian of the loops' welds, which knows their geometry and not their masses.

By virtual work, a joint moves a weld along one of its rows as much as a unit load in that row loads
the joint along its axis. So one inward pass for each row finds it. Turns and torques are measured
at the size of their loop, so every entry is a pure number, of the order of one.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._dynamics.tree.links import Links, weld_ends
from argusjax._dynamics.tree.loops import unflattened, weld_loads
from argusjax._dynamics.tree.traversal import inward_pass
from argusjax._math.indexing import rows
from argusjax._math.lists import dot
from argusjax._math.records import if_needed, masked, record
from argusjax._math.solve import TINY, square_root
from argusjax._math.spatial import Spatial


@record
class LoopJacobian:
    loads: Spatial  # `(rows, links)`: each link passes this to its parent, about its pivot.
    along: jax.Array  # `(rows, links)`: this is the part along the joint's axis, over `unit`.
    row_length: jax.Array  # This is the size of an angular row's loop, and one for a linear row.
    length: jax.Array  # This is the size of the largest loop through each link, or else one.
    unit: jax.Array  # This is `length` for a joint that turns, and one for a joint that slides.

    @staticmethod
    def of(tree: Topology, links: Links, frames: Frames) -> LoopJacobian:
        twins, count = weld_ends(tree, links)[0], tree.weld_count
        live = rows(links.jointed, twins)

        def visit(below: Spatial, inputs: Any) -> tuple[Spatial, Spatial]:
            inherits, arm, own = inputs
            return masked(inherits, (below + own).force_from(arm)), below + own

        def passed(row: jax.Array) -> Spatial:
            own = weld_loads(tree, links, masked(live, unflattened(row))).force_from(frames.center)
            inputs = links.inherits, frames.arm, own
            return inward_pass(tree, visit, Spatial.full(links.zero), inputs)

        loads = jax.vmap(passed)(jnp.eye(6 * count, dtype=links.mass.dtype))
        levers = loads.angular.dot(loads.angular)[3 * count :].max(axis=1).reshape(3, count)
        gyration = rows(frames.inertia.trace() / (links.mass + TINY), twins)
        size = jnp.where(live, square_root(jnp.maximum(levers.max(axis=0), gyration)) + TINY, 1)
        length = masked(loads.angular.x[:count] != 0, size[:, None]).max(axis=0)
        length = jnp.where(length > 0, length, 1)
        row_length = jnp.concatenate([size] * 3 + [jnp.ones_like(size)] * 3)
        loads, unit = loads * row_length[:, None], jnp.where(tree.links_are("prismatic"), 1, length)
        along = masked(links.jointed, frames.axis.component(loads)) / unit
        return LoopJacobian(loads, along, row_length, length, unit)


def gram(parts: Any) -> jax.Array:
    """Return the inner products of the rows, summed over `(rows, columns)` arrays of one shape."""
    blocks = jnp.stack([part.T for part in jax.tree.leaves(parts)], axis=1)

    # In a large scene most links are in no loop, and their columns are zero.
    def add(total: jax.Array, block: jax.Array) -> tuple[jax.Array, None]:
        def added() -> jax.Array:
            return total + dot(block[:, :, None], block[:, None, :])

        return if_needed((block != 0).any(), added, total), None

    return jax.lax.scan(add, jnp.zeros(blocks.shape[2:] * 2, blocks.dtype), blocks)[0]
