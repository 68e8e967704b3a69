"""Sharing a load evenly among redundant joints, such as the two hinges of a door.

Such joints can press against each other without moving anything. Those *states of self-stress* are
the null space of the loops' Jacobian (Pellegrino and Calladine 1986), and a rigid model does not
say how much of each there is. This takes the amounts that leave the least sum of squared reactions,
which is what joints of equal, great stiffness would do.
"""

from functools import partial

import jax
import jax.numpy as jnp

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.kinematics import forward_kinematics
from argusjax._dynamics.tree.links import Links, Placement, weld_ends
from argusjax._dynamics.tree.loop_jacobian import LoopJacobian, gram
from argusjax._math.indexing import rows
from argusjax._math.lists import dot
from argusjax._math.records import if_needed, masked
from argusjax._math.solve import FactoredDense
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# A joint resists tilting as if it were as wide as this share of its loop. So a door's two hinges
# hold it up by a pair of forces, and hardly by their torques.
_WIDTH = 0.03
# A pivot below this marks a redundant row. It is the square of an angle of misalignment.
_REDUNDANT = 1e-5


def shared_evenly(
    tree: Topology, links: Links, placement: Placement, anchors: Vec3, reactions: Spatial
) -> Spatial:
    """`reactions` act on each joint's first link, about these anchors, which are from its pivot."""
    index = tree.joint_links

    def shared() -> Spatial:
        jacobian = LoopJacobian.of(tree, links, forward_kinematics(tree, links, placement))
        identity = jnp.eye(len(jacobian.along), dtype=links.mass.dtype)
        least = jnp.full_like(jacobian.row_length, _REDUNDANT)

        # A self-stress loads no joint along its axis, and no free root at all.
        loads, per_length = jacobian.loads, 1 / jacobian.length
        on_roots = masked(links.free, (loads.angular * per_length, loads.linear))
        matrix = gram((jacobian.along, on_roots))
        states = identity - jax.vmap(FactoredDense.of(matrix, least).solve)(matrix)
        is_state = dot(states, identity) > 0.5

        def on_joints(state: jax.Array) -> Spatial:
            stress = jax.tree.map(lambda unit: dot(unit, state[:, None]), loads)
            return rows(masked(links.jointed, stress), index).force_from(-anchors)

        def weighted(load: Spatial) -> Spatial:
            return Spatial(load.angular * (rows(per_length, index) * (1 / _WIDTH)), load.linear)

        def relieved() -> Spatial:
            stresses = jax.lax.map(
                lambda row: if_needed(row[0], partial(on_joints, row[1])), (is_state, states)
            )
            matrix = gram(weighted(stresses))
            factored = FactoredDense.of(matrix, least + dot(matrix, identity) * _REDUNDANT)
            amounts = factored.solve(weighted(stresses).dot(weighted(reactions)).sum(axis=1))
            return reactions - jax.tree.map(lambda each: dot(each, amounts[:, None]), stresses)

        return if_needed(is_state.any(), relieved, reactions)

    return if_needed(rows(links.jointed, weld_ends(tree, links)[0]).any(), shared, reactions)
