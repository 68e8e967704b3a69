"""The state, in the step's layout, seen as a tree of links, and the way back.

Each link has a *pivot*, the point that its quantities refer to: its joint's anchor, or its centre
of mass where it has no live joint. There it is a root, with a pose and a velocity of its own.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import TURN, Balls, Joints, State
from argusjax._data.topology import Topology
from argusjax._dynamics.partners import Twinning, twinning
from argusjax._math.indexing import (
    NONE,
    Index,
    per_world,
    pick,
    quaternions,
    rows,
    spatial,
    stacked,
    symmetric,
    twists,
    vectors,
)
from argusjax._math.quaternion import IDENTITY, Quat
from argusjax._math.records import masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3


@record
class Links:
    """What stays the same through a tick. Vectors are in the link's own frame unless noted."""

    jointed: jax.Array  # its joint is alive
    inherits: jax.Array  # and leads to another link, not to the world
    free: jax.Array  # a root that forces move
    lone: jax.Array  # a free root with nothing jointed to it
    pivot: Vec3
    base: Vec3  # world frame: where `Placement.offset` starts, for a link that inherits nothing
    axis: Vec3
    coordinate: jax.Array  # at the start of the tick
    neutral: Quat  # in the parent's frame, with the joint at zero
    share: jax.Array  # of its body's mass: less than one where the body has twins
    mass: jax.Array
    center: Vec3  # of mass, from the pivot
    inertia: Sym3  # about the pivot
    least_inertia: jax.Array  # its own, along the joint: what hangs on it can only add to that
    zigzag_inertia: jax.Array  # its parent's, about the point half way to this link
    load: Spatial  # world frame: what the user applied, at the centre of mass
    creep: Spatial | None  # in the parent's axes: how a new connection closes its gap
    twinning: Twinning | None


def carried(tree: Topology, links: Links) -> tuple[Index, Index]:
    """Each link's body, and the body whose mass it has."""
    if links.twinning is None:
        return tree.of_links("body"), tree.of_links("body")
    return links.twinning.body, links.twinning.lender


def weld_ends(tree: Topology, links: Links) -> tuple[Index, Index]:
    """For each weld, the twin and the link of the real body."""
    if links.twinning is None:
        return tree.twins, tree.of_links("twin_of")[tree.twins]
    return links.twinning.twins[: tree.weld_count], links.twinning.reals[: tree.weld_count]


@record
class Placement:
    travel: jax.Array  # of the joint's coordinate since the start of the tick
    rotation: Quat  # in the parent's frame, before a revolute joint's own turn
    offset: Vec3  # from the parent's pivot, in its frame, before a prismatic joint's own slide


@record
class Velocity:
    joint: jax.Array
    root: Spatial  # zero for a jointed link


def read_links(tree: Topology, state: State) -> tuple[Links, Placement, Velocity]:
    bodies, parameters, mounts = state.bodies, state.parameters, state.mounts
    joint, parent, found = tree.of_links("joint"), tree.of_links("parent"), twinning(tree, state)
    body, lender = (tree.of_links("body"),) * 2 if found is None else (found.body, found.lender)
    reverse, part = tree.of_links("reverse")[:, None], tree.of_links("part")[:, None]
    is_twin = tree.of_links("twin_of") != NONE
    movable = np.append(tree.bodies_are("dynamic"), False)[tree.of_links("body")] & ~is_twin

    jointed = rows(state.joints.alive, joint)
    inherits = jointed & (parent != NONE)[:, None]
    free = ~jointed & rows(bodies.alive, body) & movable[:, None]

    # A reversed link sees the same joint from its other end.
    anchor = vectors(mounts.anchor, joint)
    attachment = vectors(mounts.connected_anchor, joint)
    axis = vectors(mounts.axis, joint)
    neutral = quaternions(mounts.orientation, joint)
    if reverse.any():
        anchor, attachment, axis, neutral = select(
            reverse,
            (attachment, anchor, -neutral.rotate(axis), neutral.inverse()),
            (anchor, attachment, axis, neutral),
        )
    rotation, rate = neutral, rows(state.joints.velocity, joint)
    if tree.balls.size:
        ball = tree.links_are("ball")[:, None]
        turned, spin = _read_balls(tree, state.balls)
        unit = Vec3.of(np.eye(3, dtype=rate.dtype)[part])
        axis, rate = select(ball, (unit, unit.dot(spin)), (axis, rate))
        rotation = select(ball, select(part == 0, turned, IDENTITY), rotation)
        attachment = select(part > 0, anchor, attachment)

    center = vectors(parameters.center_of_mass, body)
    pivot = select(jointed, anchor, center)
    orientation = quaternions(bodies.orientation, body)
    to_pivot = orientation.rotate(pivot)
    twist = twists(bodies, body)
    share = _shares(tree, jointed, found).astype(rate.dtype)
    mass = rows(parameters.mass, lender) * share
    center = center - pivot
    inertia = symmetric(parameters.inertia, lender) * share
    inertia = inertia + Sym3.point_inertia(center * mass, center)
    offset = masked(inherits, attachment - pick(pivot, parent))
    load = Spatial(vectors(bodies.torque, body), vectors(bodies.force, body))

    lone, creep = free & ~_has_live_joint(tree, state.joints.alive), None
    if found is not None:
        lone &= share == 1
    if tree.docks:
        dock = np.where(part[:, 0] == 0, np.append(tree.joint_docks, NONE)[joint], NONE)
        docks = spatial(state.docks.gap), spatial(state.docks.closing_rate)
        gap, creep = masked(jointed, pick(docks, dock))
        rotation, offset = Quat.turn(gap.angular) * rotation, offset + gap.linear

    links = Links(
        jointed=jointed,
        inherits=inherits,
        free=free,
        lone=lone,
        pivot=pivot,
        base=select(jointed, attachment, vectors(bodies.position, body) + to_pivot),
        axis=axis,
        coordinate=rows(state.joints.coordinate, joint),
        neutral=neutral,
        share=share,
        mass=mass,
        center=center,
        inertia=inertia,
        least_inertia=jnp.where(
            tree.links_are("prismatic")[:, None], mass, axis.dot(inertia @ axis)
        ),
        zigzag_inertia=rows(inertia.trace(), parent) * 0.5
        + rows(mass, parent) * offset.dot(offset * 0.25 - pick(center, parent)),
        load=load * share,
        creep=creep,
        twinning=found,
    )
    placement = Placement(
        travel=jnp.zeros_like(rate),
        rotation=select(jointed, rotation, orientation),
        offset=offset,
    )
    return links, placement, Velocity(rate, masked(~jointed, twist.motion_at(to_pivot)))


def _read_balls(tree: Topology, balls: Balls) -> tuple[Quat, Vec3]:
    slots = {joint: slot for slot, joint in enumerate(tree.balls)}
    index = np.array([slots.get(link.joint, NONE) for link in tree.links])
    return _from_other_end(
        tree.of_links("reverse")[:, None],
        quaternions(balls.orientation, index),
        vectors(balls.angular_velocity, index),
    )


def _from_other_end(reverse: np.ndarray, rotation: Quat, spin: Vec3) -> tuple[Quat, Vec3]:
    return select(reverse, (rotation.inverse(), -rotation.rotate(spin)), (rotation, spin))


def _shares(tree: Topology, jointed: jax.Array, found: Twinning | None) -> jax.Array:
    """A body is divided evenly between its own link and its live twins."""
    if not tree.weld_count:
        return jnp.ones(jointed.shape)
    body: Any = per_world(tree.of_links("body") if found is None else found.body)
    discovering = tree.joint_ends[1, tree.of_joints("discovers") == 1]
    twins = np.concatenate([tree.twins, discovering])
    parts = 1 + jnp.sum((body[:, None] == body[twins]) & rows(jointed, twins), axis=1)
    return jnp.where(jointed | ~np.isin(np.arange(len(body)), twins)[:, None], 1 / parts, 0)


def _has_live_joint(tree: Topology, alive: jax.Array) -> jax.Array:
    """Whether any live joint ends at each link's body."""
    ends: list[list[int]] = [[] for _ in range(len(tree.bodies) + 1)]
    for index, joint in enumerate(tree.joints):
        ends[joint.body].append(index)
        ends[joint.connected_to].append(index)
    ends[NONE] = []
    lists = [ends[link.body] for link in tree.links]
    width = max(1, *map(len, lists))
    table = np.array([joints + [NONE] * (width - len(joints)) for joints in lists])
    return rows(alive, table.ravel()).reshape(*table.shape, -1).any(axis=1)


def ball_spin(tree: Topology, rates: jax.Array) -> Vec3:
    """For each link of a ball joint, the rates of that joint's three links. Zero for others."""
    first = np.arange(len(tree.links)) - tree.of_links("part")
    return Vec3(*(rows(rates, np.where(tree.links_are("ball"), first + k, NONE)) for k in range(3)))


def write_joints(
    tree: Topology, state: State, placement: Placement, velocity: Velocity
) -> tuple[Joints, Balls]:
    joints, balls = state.joints, state.balls
    moving = np.where(tree.joints_are("revolute", "prismatic"), tree.joint_links, NONE)
    coordinate = joints.coordinate + rows(placement.travel, moving)
    # Turns are taken out in pairs, which leave the sign of a quaternion as it is.
    turns = 2 * jnp.round(coordinate * (0.5 / TURN)) * tree.joints_are("revolute")[:, None]
    joints = replace(
        joints,
        turns=joints.turns + turns.astype(joints.turns.dtype),
        coordinate=coordinate - turns * TURN,
        velocity=rows(velocity.joint, moving),
    )
    if tree.balls.size:
        first = tree.joint_links[tree.balls]
        rotation, spin = _from_other_end(
            tree.of_links("reverse")[first, None],
            pick(placement.rotation, first),
            pick(ball_spin(tree, velocity.joint), first),
        )
        balls = Balls(stacked(rotation), stacked(spin))
    return joints, balls
