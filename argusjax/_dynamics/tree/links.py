"""The state seen as a tree of links in reduced coordinates, and the way back to its joints.

Each link has a *pivot*, the point that its quantities refer to. That is its joint's anchor. A link
without a live joint is a root, with a pose and a velocity of its own, and pivots at its centre of
mass. So a joint that breaks changes a mask, and not the tree.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import TURN, Balls, Joints, State
from argusjax._data.topology import Topology
from argusjax._dynamics.tree.twins import Twins, find_twins
from argusjax._math.indexing import (
    NONE,
    Index,
    looked_up,
    quaternions,
    rows,
    symmetric,
    vectors,
)
from argusjax._math.quaternion import IDENTITY, Quat
from argusjax._math.records import masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3


@record
class Links:
    """What stays the same through a tick. Vectors are in the link's own frame unless noted."""

    jointed: jax.Array  # Its joint is alive.
    inherits: jax.Array  # Its joint is alive, and leads to another link and not to the world.
    free: jax.Array  # It is a root that forces move.
    lone: jax.Array  # It is a free root with nothing jointed to it.
    pivot: Vec3
    base: Vec3  # For a link that inherits nothing, `Placement.offset` starts at this world point.
    axis: Vec3
    coordinate: jax.Array  # This is the joint's, at the start of the tick.
    neutral: Quat  # This is the rotation in the parent's frame with the joint at zero.
    share: jax.Array  # This share of its body's mass is less than one where the body has twins.
    mass: jax.Array
    center: Vec3  # The centre of mass lies this far from the pivot.
    inertia: Sym3  # This is about the pivot.
    load: Spatial  # The user applied this at the centre of mass, in the world's axes.
    closing: Spatial | None  # A new connection closes its gap at this rate, in the parent's axes.
    twins: Twins | None

    @property
    def zero(self) -> jax.Array:
        """A scalar zero of the simulation's precision."""
        return jnp.zeros((), self.mass.dtype)


@record
class Placement:
    """The generalised positions."""

    travel: jax.Array  # The joint's coordinate has changed by this since the start of the tick.
    rotation: Quat  # This is in the parent's frame, before a revolute joint's own turn.
    offset: Vec3  # This is from the parent's pivot, before a prismatic joint's own slide.


@record
class Velocity:
    """The generalised velocities."""

    joint: jax.Array
    root: Spatial  # This is zero for a jointed link.


def dynamic_links(tree: Topology) -> np.ndarray:
    """Return each body's link, or NONE where forces do not move it."""
    return np.where(tree.bodies_are("dynamic"), tree.body_links, NONE)


def axial_links(tree: Topology) -> np.ndarray:
    """Return each joint's link, or NONE unless the joint is revolute or prismatic."""
    return np.where(tree.joints_are("revolute", "prismatic"), tree.joint_links, NONE)


def movable_links(tree: Topology, links: Links) -> jax.Array:
    return links.jointed & tree.links_are("revolute", "prismatic", "ball")


def link_bodies(tree: Topology, twins: Twins | None) -> tuple[Index, Index]:
    """Return each link's body, and the body whose mass it has."""
    declared = tree.of_links("body")
    return (declared, declared) if twins is None else (twins.body, twins.mass_from)


def weld_ends(tree: Topology, links: Links) -> tuple[Index, Index]:
    """Return the twin of each weld, and the link of its real body."""
    if links.twins is None:
        return tree.twins, tree.of_links("twin_of")[tree.twins]
    return links.twins.twin_links, links.twins.real_links


def read_links(tree: Topology, state: State) -> tuple[Links, Placement, Velocity]:
    bodies, parameters, twins = state.bodies, state.parameters, find_twins(tree, state)
    joint, parent = tree.of_links("joint"), tree.of_links("parent")
    body, mass_from = link_bodies(tree, twins)
    is_dynamic = looked_up(tree.bodies_are("dynamic"), tree.of_links("body"), False)
    jointed = rows(state.joints.alive, joint)
    inherits = jointed & (parent != NONE)
    free = ~jointed & rows(bodies.alive, body) & is_dynamic & (tree.of_links("twin_of") == NONE)

    anchor, attachment, axis, neutral = _read_mounts(tree, state)
    rotation, rate = neutral, rows(state.joints.velocity, joint)
    if tree.balls.size:
        # A ball joint is three links, about x, y and z. The first has all of its rotation.
        ball, part = tree.links_are("ball"), tree.of_links("part")
        turned, spin = _read_balls(tree, state.balls)
        unit = Vec3.of(np.eye(3, dtype=rate.dtype)[part])
        axis, rate = select(ball, (unit, unit.dot(spin)), (axis, rate))
        rotation = select(ball, select(part == 0, turned, IDENTITY), rotation)
        attachment = select(part > 0, anchor, attachment)

    center = vectors(parameters.center_of_mass, body)
    pivot = select(jointed, anchor, center)
    center, offset = center - pivot, masked(inherits, attachment - rows(pivot, parent))
    share = _mass_shares(tree, jointed, body).astype(rate.dtype)
    mass = rows(parameters.mass, mass_from) * share
    inertia = symmetric(parameters.inertia, mass_from) * share

    closing = None
    if tree.docks:
        dock = np.where(tree.of_links("part") == 0, looked_up(tree.joint_docks, joint), NONE)
        docks = Spatial.of(state.docks.gap), Spatial.of(state.docks.closing_rate)
        gap, closing = masked(jointed, rows(docks, dock))
        rotation, offset = Quat.turn(gap.angular) * rotation, offset + gap.linear

    position, orientation = bodies.pose(body)
    to_pivot = orientation.rotate(pivot)
    lone = free & ~_has_live_joint(tree, state.joints.alive)
    links = Links(
        jointed=jointed,
        inherits=inherits,
        free=free,
        lone=lone if twins is None else lone & (share == 1),
        pivot=pivot,
        base=select(jointed, attachment, position + to_pivot),
        axis=axis,
        coordinate=rows(state.joints.coordinate, joint),
        neutral=neutral,
        share=share,
        mass=mass,
        center=center,
        inertia=inertia + Sym3.point_inertia(center * mass, center),
        load=Spatial(vectors(bodies.torque, body), vectors(bodies.force, body)) * share,
        closing=closing,
        twins=twins,
    )
    placement = Placement(jnp.zeros_like(rate), select(jointed, rotation, orientation), offset)
    return (
        links,
        placement,
        Velocity(rate, masked(~jointed, bodies.twist(body).motion_at(to_pivot))),
    )


def _read_mounts(tree: Topology, state: State) -> tuple[Vec3, Vec3, Vec3, Quat]:
    """Return each joint's anchor in the link and in its parent, its axis, and its neutral pose."""
    mounts, joint, reverse = state.mounts, tree.of_links("joint"), tree.of_links("reverse")
    anchor, attachment = vectors(mounts.anchor, joint), vectors(mounts.connected_anchor, joint)
    axis, neutral = vectors(mounts.axis, joint), quaternions(mounts.orientation, joint)
    if not reverse.any():
        return anchor, attachment, axis, neutral
    # A reversed link sees the same joint from its other end.
    from_other_end = attachment, anchor, -neutral.rotate(axis), neutral.inverse()
    return select(reverse, from_other_end, (anchor, attachment, axis, neutral))


def _read_balls(tree: Topology, balls: Balls) -> tuple[Quat, Vec3]:
    slots = {joint: slot for slot, joint in enumerate(tree.balls)}
    index = np.array([slots.get(link.joint, NONE) for link in tree.links])
    rotation, spin = quaternions(balls.orientation, index), vectors(balls.angular_velocity, index)
    return _reversed_where(tree.of_links("reverse"), rotation, spin)


def _reversed_where(reverse: np.ndarray, rotation: Quat, spin: Vec3) -> tuple[Quat, Vec3]:
    return select(reverse, (rotation.inverse(), -rotation.rotate(spin)), (rotation, spin))


def _mass_shares(tree: Topology, jointed: jax.Array, body: Any) -> jax.Array:
    """Divide each body evenly between its own link and its live twins."""
    if not tree.weld_count:
        return jnp.ones(jointed.shape)
    twins = np.concatenate([tree.twins, tree.joint_ends[1, tree.of_joints("discovers") == 1]])
    parts = 1 + jnp.sum((body[:, None] == body[twins]) & rows(jointed, twins), axis=1)
    return jnp.where(jointed | ~np.isin(np.arange(len(body)), twins), 1 / parts, 0)


def _has_live_joint(tree: Topology, alive: jax.Array) -> jax.Array:
    """Tell whether any live joint ends at each link's body."""
    ends: list[list[int]] = [[] for _ in range(len(tree.bodies) + 1)]
    for index, joint in enumerate(tree.joints):
        ends[joint.body].append(index)
        ends[joint.connected_to].append(index)
    ends[NONE] = []
    lists = [ends[link.body] for link in tree.links]
    width = max(1, *map(len, lists))
    table = np.array([joints + [NONE] * (width - len(joints)) for joints in lists])
    return rows(alive, table).any(axis=1)


def ball_spin(tree: Topology, rates: jax.Array) -> Vec3:
    """Give each link of a ball joint the rates of that joint's three links, and others zero."""
    first = np.arange(len(tree.links)) - tree.of_links("part")
    return Vec3(*(rows(rates, np.where(tree.links_are("ball"), first + k, NONE)) for k in range(3)))


def write_joints(
    tree: Topology, state: State, placement: Placement, velocity: Velocity
) -> tuple[Joints, Balls]:
    joints, balls = state.joints, state.balls
    moving = axial_links(tree)
    coordinate = joints.coordinate + rows(placement.travel, moving)
    # Turns are taken out in pairs, which leave the sign of a quaternion as it is.
    turns = 2 * jnp.round(coordinate * (0.5 / TURN)) * tree.joints_are("revolute")
    joints = replace(
        joints,
        turns=joints.turns + turns.astype(joints.turns.dtype),
        coordinate=coordinate - turns * TURN,
        velocity=rows(velocity.joint, moving),
    )
    if tree.balls.size:
        first = tree.joint_links[tree.balls]
        turned = rows((placement.rotation, ball_spin(tree, velocity.joint)), first)
        rotation, spin = _reversed_where(tree.of_links("reverse")[first], *turned)
        balls = Balls(rotation.array(), spin.array())
    return joints, balls
