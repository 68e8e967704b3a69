"""Moving a body together with everything that is jointed to it."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.state import Bodies, State
from argusjax._data.topology import Topology
from argusjax._dynamics.edits.teleport import FrameMotion
from argusjax._dynamics.tree.twins import connected_bodies
from argusjax._handles.single_world import without_world_axis
from argusjax._math.indexing import NONE, Index
from argusjax._math.quaternion import Quat
from argusjax._math.records import select_worlds
from argusjax._math.vector import Vec3


def far_ends(tree: Topology, state: State) -> Index:
    """Return each joint's `connected_to` in the one world that a write sees: `(joints,)`."""
    return connected_bodies(tree, without_world_axis(state))


def assemblies(tree: Topology, state: State) -> jax.Array:
    """`(worlds, bodies)`: a label shared by bodies that live joints join.

    It is `NONE` for a body that is not dynamic, and for all that is jointed to one or to the world.
    """
    body, other = tree.of_joints("body"), far_ends(tree, state)
    count = len(tree.bodies)
    # The world takes the last column, which is where the index NONE points.
    own = np.append(np.where(tree.bodies_are("dynamic"), np.arange(count), NONE), NONE)

    # A compliant joint to what cannot be carried along simply stretches.
    joins = state.joints.alive
    if tree.compliant.any():
        dynamic = np.append(tree.bodies_are("dynamic"), False)
        joins &= ~tree.compliant | (dynamic[body] & dynamic[tree.of_joints("connected_to")])

    def spread(search: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        labels = search[0]
        least = jnp.minimum(labels[:, body], labels[:, other])
        least = jnp.where(joins, least, count)
        merged = labels.at[:, body].min(least).at[:, other].min(least)
        merged = jnp.take_along_axis(merged, merged % (count + 1), axis=1)
        return merged, (merged != labels).any()

    start = jnp.broadcast_to(own.astype(np.int32), (len(state.ticks), count + 1))
    return lax.while_loop(lambda search: search[1], spread, (start, jnp.array(True)))[0][:, :count]


def holders(tree: Topology, state: State) -> jax.Array:
    """`(worlds, bodies)`: the kinematic joint that holds a body or its free assembly, or `NONE`."""
    rigid = np.flatnonzero(tree.of_kinematic_joints("joint") != NONE)
    held = tree.of_kinematic_joints("body")[rigid]
    own = jnp.where(state.kinematic_joints.alive[:, rigid], rigid.astype(np.int32), NONE)
    shown = replace(state.joints, alive=state.joints.alive & (tree.of_joints("hidden") == 0))
    labels = assemblies(tree, replace(state, joints=shown))
    rows = jnp.arange(len(labels))[:, None]
    by_label = jnp.full_like(labels, NONE).at[rows, labels[:, held]].max(own)
    return jnp.where(labels == NONE, NONE, by_label[rows, labels]).at[:, held].max(own)


def carried_along(before: Bodies, after: Bodies, labels: jax.Array, rank: jax.Array) -> Bodies:
    """Keep each assembly as it is in the moving frame of its leader, which moved to `after`.

    The leader is the body of highest `rank`; an assembly whose ranks are all -1 has none.
    """
    worlds, count = labels.shape
    rows = jnp.arange(worlds)[:, None]
    claim = jnp.where(rank >= 0, rank * count + jnp.arange(count, dtype=rank.dtype), -1)
    winner = jnp.full((worlds, count + 1), -1, rank.dtype).at[rows, labels].max(claim)[rows, labels]
    leader = winner % count
    follows = (labels != NONE) & (winner >= 0) & (leader != jnp.arange(count))

    def motion(bodies: Bodies, index: jax.Array) -> FrameMotion:
        return FrameMotion(
            Vec3.of(bodies.position[rows, index]),
            Quat.of(bodies.orientation[rows, index]),
            Vec3.of(bodies.velocity[rows, index]),
            Vec3.of(bodies.angular_velocity[rows, index]),
        )

    moved = motion(before, jnp.arange(count)).following(
        motion(before, leader), motion(after, leader)
    )
    followers = replace(
        after,
        position=moved.position.array(),
        orientation=moved.orientation.array(),
        velocity=moved.velocity.array(),
        angular_velocity=moved.spin.array(),
    )
    return select_worlds(follows, followers, after)
