"""Where discovered connections lead, which each world has to look up for itself.

In a scene without discovery these indices are fixed, and cost nothing.
"""

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._math.indexing import NONE, Index, looked_up, per_world, rows
from argusjax._math.lists import running_count, total
from argusjax._math.records import masked, record


@record
class Twinning:
    """`(links, worlds)`."""

    body: jax.Array  # that the link carries
    lender: jax.Array  # whose mass it has: the twin of a body that is not dynamic takes the male's
    twins: jax.Array  # the two ends of each weld; the rows after the last weld are spare
    reals: jax.Array


def connected_bodies(tree: Topology, state: State) -> Index:
    """Each joint's `connected_to`."""
    declared = tree.of_joints("connected_to")
    if not tree.connection_slots:
        return declared
    found = looked_up(tree.socket_bodies, rows(state.docks.female, tree.joint_docks, NONE))
    discovered = state.joints.alive & (tree.of_joints("discovers")[:, None] == 1)
    return jnp.where(discovered, found, per_world(declared))


def joint_bodies(tree: Topology, state: State) -> tuple[jax.Array, jax.Array]:
    """`(joints, worlds)`: each joint's `body` and `connected_to`."""
    ends = tree.of_joints("body"), connected_bodies(tree, state)
    body, other = (jnp.broadcast_to(per_world(end), state.joints.alive.shape) for end in ends)
    return body, other


def twinning(tree: Topology, state: State) -> Twinning | None:
    if not tree.connection_slots:
        return None
    joints = np.flatnonzero(tree.of_joints("discovers"))
    links = tree.joint_ends[1, joints]
    joint = np.full(len(tree.links), NONE)
    joint[links] = joints
    found = rows(jnp.asarray(connected_bodies(tree, state)), joint, NONE)
    body = jnp.where(found != NONE, found, per_world(tree.of_links("body")))
    borrows = (found != NONE) & ~looked_up(tree.bodies_are("dynamic"), found, False)
    lender = jnp.where(borrows, per_world(looked_up(tree.of_joints("body"), joint)), body)

    # The connections that are alive fill the slots in order.
    alive = rows(state.joints.alive, joints)
    rank = masked(alive, running_count(alive))[:, None]
    fills = rank == 1 + np.arange(len(tree.links) - len(tree.twins))[:, None]
    twins = total(masked(fills, jnp.asarray(1 + per_world(links)[:, None]))) - 1
    fixed = jnp.broadcast_to(per_world(tree.twins), (len(tree.twins), alive.shape[1]))
    twins = jnp.concatenate([fixed, twins])
    return Twinning(body, lender, twins, looked_up(tree.body_links, rows(body, twins, NONE)))
