"""Kinematic joints.

Each has a hand, which goes evenly to the target within the tick. A joint without a cap ties its
body to the hand like any other joint, so it is exact at any mass. One with a cap is a *grip*: two
blocks of impulse rows, for the force and for the torque.
"""

from dataclasses import field, replace

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._data.state import Bodies, KinematicJoints, State
from argusjax._data.topology import Topology
from argusjax._dynamics.block_laws import GripLaw
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.links import Links
from argusjax._math.indexing import (
    NONE,
    pick,
    quaternions,
    rows,
    scattered,
    stacked,
    twists,
    vectors,
)
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record
from argusjax._math.solve import TINY, square_root
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3

# A body that lags makes up this share of the way in a substep, if its cap can brake it in time.
_CATCH_UP = 0.5


def with_hands_moving(tree: Topology, state: State, dt: float) -> State:
    """Give each hand the velocity that takes it to its target."""
    if not tree.kinematic_joints:
        return state
    bodies, joints, hand = state.bodies, state.kinematic_joints, tree.of_kinematic_joints("hand")
    way = Vec3(*joints.position) - vectors(bodies.position, hand)
    target = quaternions(joints.orientation, np.arange(len(hand)))
    turn = (target * quaternions(bodies.orientation, hand).inverse()).rotation_vector()
    turns = tree.of_kinematic_joints("control_orientation")[:, None] == 1
    count = len(tree.bodies)

    def put(velocities: jax.Array, change: Vec3) -> jax.Array:
        rates = stacked(scattered(masked(joints.alive, change * (1 / dt)), hand, count))
        return jnp.where(np.isin(np.arange(count), hand)[:, None], rates, velocities)

    linear, angular = put(bodies.velocity, way), put(bodies.angular_velocity, masked(turns, turn))
    return replace(state, bodies=replace(bodies, velocity=linear, angular_velocity=angular))


def gripping(tree: Topology) -> NDArray[np.int_]:
    """The kinematic joints that have a cap."""
    joint = tree.of_kinematic_joints("joint")
    swivels = np.append(tree.joints_are("ball"), False)[joint]
    turns = tree.of_kinematic_joints("control_orientation") == 1
    return np.flatnonzero((joint == NONE) | (swivels & turns))


def grip_links(tree: Topology) -> NDArray[np.int_]:
    return tree.body_links[tree.of_kinematic_joints("body")[gripping(tree)]]


@record
class Grips:
    """`(grips, worlds)`: the hands at the start of the tick, and the caps."""

    position: Vec3
    orientation: Quat
    motion: Spatial
    last_motion: Spatial
    max_torque: jax.Array  # zero for what is gone, not dictated, or left to a hidden joint
    max_force: jax.Array
    gravity: Vec3
    dt: float = field(metadata={"static": True})


def read_grips(tree: Topology, state: State, before: Bodies, dt: float) -> tuple[Grips, Spatial]:
    """The grips, and their loads in the last tick, in which the hands moved as in `before`."""
    bodies, joints, own = state.bodies, state.kinematic_joints, gripping(tree)
    hand, alive = tree.of_kinematic_joints("hand")[own], rows(joints.alive, own)
    turns = alive & (tree.of_kinematic_joints("control_orientation")[own, None] == 1)
    moves = alive & (tree.of_kinematic_joints("joint")[own, None] == NONE)
    grips = Grips(
        position=vectors(bodies.position, hand),
        orientation=quaternions(bodies.orientation, hand),
        motion=twists(bodies, hand),
        last_motion=twists(before, hand),
        max_torque=masked(turns, rows(joints.max_torque, own)),
        max_force=masked(moves, rows(joints.max_force, own)),
        gravity=Vec3(*state.parameters.gravity),
        dt=dt,
    )
    torque, force = vectors(joints.torque, own), vectors(joints.force, own)
    return grips, Spatial(masked(turns, torque), masked(moves, force))


def grip_levers(tree: Topology, links: Links, frames: Frames) -> Vec3:
    """From the pivot of each gripped link to its body's origin."""
    link = grip_links(tree)
    return -pick(frames.orientation, link).rotate(pick(links.pivot, link))


def grip_law(
    tree: Topology,
    h: float,
    grips: Grips,
    frames: Frames,
    levers: Vec3,
    free: Spatial,
    mobility: Sym3,
    time: jax.Array,
) -> GripLaw:
    """All torque blocks, then all force blocks. `free` is each link's unresisted motion."""
    link = grip_links(tree)
    aim = Quat.turn(grips.motion.angular * time) * grips.orientation
    turn = (aim * pick(frames.orientation, link).inverse()).rotation_vector()
    way = grips.position - pick(frames.position, link) + grips.motion.linear * time - levers
    error = blockwise(Spatial(turn, way))
    cap = jnp.concatenate([grips.max_torque, grips.max_force])

    def stoppable(way: Vec3) -> jax.Array:
        """The speed from which half of what the weight leaves of the cap stops it in that way."""
        distance = way.norm()
        direction = way * (1 / (distance + TINY))
        strength = jnp.minimum(cap, 1 / TINY) * direction.dot(mobility @ direction)
        return square_root(jnp.maximum(strength - weight, 0.2 * strength) * distance)

    zero, hand = jnp.zeros_like(grips.max_force), blockwise(grips.motion)
    weight = jnp.concatenate([zero, zero + grips.gravity.norm()])
    wanted = hand + (error * (_CATCH_UP / h)).within(stoppable(error))
    # A target that has jumped may well stay where it is.
    fastest = blockwise(grips.last_motion).norm() + stoppable(error + hand * (grips.dt - time))
    actual = blockwise(pick(free, link).motion_at(levers))
    return GripLaw.of(mobility, actual - wanted.within(fastest), h * cap)


def blockwise(value: Spatial) -> Vec3:
    """All angular parts, then all linear ones."""
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), value.angular, value.linear)


def loaded_kinematic_joints(
    tree: Topology, joints: KinematicJoints, reaction: Spatial | None, grips: Spatial | None
) -> KinematicJoints:
    """With the tick's average loads: the reactions of all joints, and the loads of the grips."""
    load = Spatial.full(jnp.zeros_like(joints.max_force))
    if reaction is not None:
        joint = tree.of_kinematic_joints("joint")
        fixed = np.where(np.append(tree.joints_are("fixed"), False)[joint], joint, NONE)
        load = Spatial(pick(reaction.angular, fixed), pick(reaction.linear, joint))
    if grips is not None:
        load = load + scattered(grips, gripping(tree), len(tree.kinematic_joints))
    return replace(joints, force=stacked(load.linear), torque=stacked(load.angular))
