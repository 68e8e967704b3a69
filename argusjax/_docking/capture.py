"""Capture: after a tick's physics, aligned sockets connect in a perfectly plastic collision.

Each dock owns a joint, so to connect is to bring that joint to life. The bodies' velocities are
then projected onto those that the joints allow, by an impulse that keeps the momentum. The same
projection stops a gap that has finished closing (see `gaps`). It happens between ticks, so no joint
counts the impulse as a load.

Capture has hysteresis. A dock that connects is disarmed (`Docks.spent`), and is armed again only
once it is disconnected and has left its capture zone.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.state import UNLIMITED, Balls, Limits, State
from argusjax._data.topology import Topology
from argusjax._docking import discovery, gaps
from argusjax._docking.alignment import SocketFrames, lock_limits, socket_frames
from argusjax._docking.groups import Groups
from argusjax._dynamics.edits.impulses import apply_impulses
from argusjax._dynamics.tree.clusters import Clusters, find_clusters, welding
from argusjax._math.indexing import NONE, Index, looked_up, quaternions, rows, vectors
from argusjax._math.records import (
    Changes,
    changes,
    changing,
    if_needed,
    masked,
    select,
    with_changes,
)


def capture(tree: Topology, dt: float, state: State) -> State:
    """Advance the closing gaps, arm the docks that have parted, and connect the aligned ones."""
    docks, stopped = gaps.advance_closing(tree, dt, state)
    frames, limits, discovered = socket_frames(tree, state), lock_limits(tree, state), None
    if tree.connection_slots:
        pairs = discovery.all_pairs(tree, frames, limits)
        eligible = discovery.available_pairs(tree, state) & pairs.aligned()
        discovered = discovery.matched_females(tree, pairs, eligible)
        together = pairs.in_capture_zone() | discovery.connected_pairs(tree, state)
        docks = replace(docks, spent_pairs=docks.spent_pairs & together)
    groups = Groups(tree, state, frames, limits, discovered)
    disarmed = docks.spent & (groups.pairs.in_capture_zone()[0] | groups.connected)
    docks = replace(docks, spent=disarmed, just_connected=jnp.zeros_like(disarmed))
    state, aligned = replace(state, docks=docks), groups.aligned()

    # Most ticks have nothing to connect or to stop. The branch carries only the arrays that change.
    connect = jax.jit(partial(_connect_and_collide, tree, dt), inline=True)
    arguments = state, frames, discovered, aligned
    unchanged = changing(state, connect.eval_shape(*arguments))
    changed = if_needed((aligned | stopped).any(), lambda: connect(*arguments), unchanged)
    return with_changes(state, changed)


def _connect_and_collide(
    tree: Topology,
    dt: float,
    state: State,
    frames: SocketFrames,
    discovered: jax.Array | None,
    aligned: jax.Array,
) -> Changes:
    """Connect the aligned docks, and give all bodies velocities that the joints allow."""
    joint = tree.of_docks("joint")
    female: Index = np.array([(*dock.females, NONE)[dock.primary] for dock in tree.docks])
    if discovered is not None:
        proposed = state.docks.female.at[tree.discovering].set(discovered)
        female = jnp.where(aligned, proposed, state.docks.female)
    new, closes = _admit(tree, state, aligned, female)
    pose = gaps.relative_pose(tree, state, frames, female)
    coordinate = rows(state.joints.coordinate, joint)
    coordinate = jnp.where(new, gaps.nearest_coordinates(tree, pose), coordinate)
    gap = gaps.measure_gaps(tree, pose, coordinate)

    after = _build_joints(tree, state, new, female, coordinate)
    docks = gaps.start_closing(dt, after.docks, gap, new, closes)
    if tree.docks_with_twins.any():
        # In a loop, other joints may keep a gap from closing. What is left of the gap then stays.
        closed = rows(state.joints.alive, joint) & (docks.settling_ticks <= gaps.QUIET_TICKS)
        keeps_gap = tree.docks_with_twins & closed
        docks = replace(docks, gap=jnp.where(keeps_gap[:, None], gap.array(), docks.gap))
    return changes(apply_impulses(tree, replace(after, docks=docks), None), state)


def _admit(
    tree: Topology, state: State, aligned: jax.Array, female: Index
) -> tuple[jax.Array, jax.Array]:
    """Tell which docks connect now, and which of those can close their gaps.

    A connection within one rigid cluster is redundant, and its gap cannot close. Such a dock waits
    until no other gap is closing, and then keeps its own. Docks are taken in order, since each one
    may merge two clusters or take the last connection slot.
    """
    if not tree.docks_with_twins.any():
        return aligned, aligned

    def admit(carry: tuple[Clusters, jax.Array, jax.Array], dock: Any) -> Any:
        (clusters, any_closing, slots), (aligned, one, other, welds, discovers) = carry, dock
        redundant = clusters.of(one).is_one_with(clusters.of(other))
        new = aligned & ~(redundant & any_closing) & ~(discovers & (slots <= 0))
        closes = new & ~redundant
        clusters = clusters.joined(one, other, new & welds)
        return (clusters, any_closing | closes, slots - (new & discovers)), (new, closes)

    joint = tree.of_docks("joint")
    any_closing = (state.docks.settling_ticks > gaps.QUIET_TICKS).any()
    start = (
        find_clusters(tree, state, welding(tree)),
        any_closing,
        discovery.free_slots(tree, state),
    )
    male_body = jnp.asarray(tree.of_joints("body")[joint], jnp.int32)
    female_body = jnp.asarray(looked_up(tree.socket_bodies, female), jnp.int32)
    welds, discovers = welding(tree)[joint], tree.of_joints("discovers")[joint] == 1
    return lax.scan(admit, start, (aligned, male_body, female_body, welds, discovers))[1]


def _build_joints(
    tree: Topology, state: State, new: jax.Array, female: Index, coordinate: jax.Array
) -> State:
    """Bring the joints of the `new` connections to life."""
    docks, built = state.docks, rows(new, tree.joint_docks)
    discovers = np.isin(np.arange(len(tree.docks)), tree.discovering)
    docks = replace(
        docks,
        serial=docks.serial + new,
        just_connected=new,
        connect_count=docks.connect_count + new,
        spent=docks.spent | new & ~discovers,
    )
    joints = replace(state.joints, alive=state.joints.alive | built)
    state = replace(state, joints=joints, docks=docks)
    kinds = {tree.joints[dock.joint].kind for dock in tree.docks}
    if kinds & {"revolute", "prismatic"}:
        state = _start_axes(tree, state, built, coordinate)
    if "ball" in kinds:
        state = _start_balls(tree, state, new, female)
    return _mount_discovered(tree, state, new, female) if tree.connection_slots else state


def _start_axes(tree: Topology, state: State, built: jax.Array, coordinate: jax.Array) -> State:
    """Start each new revolute or prismatic joint with its socket's limits, and with no motor."""
    bounds = rows(state.docks.limits, tree.joint_docks)
    low, high = bounds[:, 0], bounds[:, 1]
    limits = Limits((low > -UNLIMITED) | (high < UNLIMITED), low, high)
    motors = masked(~built, state.motors)
    coordinate = jnp.where(built, rows(coordinate, tree.joint_docks), state.joints.coordinate)
    return replace(
        state,
        joints=replace(state.joints, coordinate=coordinate),
        motors=replace(motors, max_speed=jnp.where(built, UNLIMITED, motors.max_speed)),
        limits=select(built, limits, state.limits),
    )


def _start_balls(tree: Topology, state: State, new: jax.Array, female: Index) -> State:
    """Start each new ball joint at the present relative orientation of its bodies."""
    male_body, female_body = (
        quaternions(state.bodies.orientation, looked_up(tree.socket_bodies, socket))
        for socket in (tree.of_docks("male"), female)
    )
    dock = tree.joint_docks[tree.balls]
    orientation = rows(female_body.inverse() * male_body, dock).array()
    balls = Balls(orientation, jnp.zeros_like(state.balls.angular_velocity))
    return replace(state, balls=select(rows(new, dock)[:, None], balls, state.balls))


def _mount_discovered(tree: Topology, state: State, new: jax.Array, female: Index) -> State:
    """Take each new joint's anchor and frame from its female, and disarm the connected pairs."""
    sockets, mounts, dock = state.sockets, state.mounts, tree.joint_docks
    male_orientation = quaternions(sockets.orientation, tree.of_docks("male"))
    orientation = quaternions(sockets.orientation, female) * male_orientation.inverse()
    anchor, orientation = rows((vectors(sockets.position, female), orientation), dock)
    built = rows(new, dock)[:, None]
    state = replace(
        state,
        mounts=replace(
            mounts,
            connected_anchor=jnp.where(built, anchor.array(), mounts.connected_anchor),
            orientation=jnp.where(built, orientation.array(), mounts.orientation),
        ),
        docks=replace(state.docks, female=jnp.where(new, female, state.docks.female)),
    )
    disarmed = state.docks.spent_pairs | discovery.connected_pairs(tree, state)
    return replace(state, docks=replace(state.docks, spent_pairs=disarmed))
