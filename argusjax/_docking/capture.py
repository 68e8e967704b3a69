"""After a tick's physics: closing gaps, re-arming, and making connections."""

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
from argusjax._docking.alignment import Ends, place_sockets, read_rules
from argusjax._docking.groups import Groups
from argusjax._dynamics.instant import struck_block
from argusjax._dynamics.lumps import Labels, label, welding
from argusjax._math.indexing import (
    NONE,
    Index,
    looked_up,
    per_world,
    pick,
    quaternions,
    rows,
    stacked,
    vectors,
)
from argusjax._math.records import (
    Changes,
    changes,
    changing,
    if_needed,
    masked,
    select,
    with_changes,
)


def captured(tree: Topology, dt: float, state: State) -> Changes:
    docks, stopped = gaps.closed_further(tree, dt, state)
    ends, rules, found = place_sockets(tree, state), read_rules(tree, state), None
    now = replace(state, docks=docks)
    if tree.connection_slots:
        pairs = discovery.all_pairs(tree, ends, rules)
        found = discovery.matched(tree, pairs, discovery.available(tree, now) & pairs.passes())
        stays = pairs.in_zone() | discovery.connections(tree, now)
        docks = replace(docks, spent_pairs=docks.spent_pairs & stays)
    groups = Groups(tree, now, ends, rules, found)
    spent = docks.spent & (groups.pairs.in_zone()[0] | groups.connected)
    now = replace(now, docks=replace(docks, spent=spent, just_connected=jnp.zeros_like(spent)))

    aligned = groups.aligned()
    stirred = (aligned | stopped).any(axis=0)
    settle = jax.jit(partial(_settled, tree, dt), inline=True)
    arguments = now, ends, found, aligned, stirred
    unchanged = changing(now, settle.eval_shape(*arguments))
    settled = if_needed(stirred.any(), lambda: settle(*arguments), unchanged)
    return changes(with_changes(now, settled), state)


def _settled(
    tree: Topology,
    dt: float,
    state: State,
    ends: Ends,
    found: jax.Array | None,
    aligned: jax.Array,
    stirred: jax.Array,
) -> Changes:
    """Connect what is aligned. In the `stirred` worlds, bodies then meet as in a plastic collision.

    That happens between ticks, so no joint counts it as a load.
    """
    female: Any = np.array([(*dock.females, NONE)[dock.primary] for dock in tree.docks])
    if found is not None:
        found = jnp.concatenate([state.docks.female[: -len(found)], found])
        female = jnp.where(aligned, found, state.docks.female)
    new, closes = _admitted(tree, state, aligned, female)
    met = gaps.meeting(tree, state, ends, female)
    coordinate = rows(state.joints.coordinate, tree.of_docks("joint"))
    coordinate = jnp.where(new, gaps.coordinates(tree, met), coordinate)
    gap = gaps.measured(tree, met, coordinate)

    after = _connected(tree, state, new, female, coordinate)
    docks = gaps.opened(dt, after.docks, gap, new, closes)
    if tree.docks_with_twins.any():
        # In a loop, other joints may keep a gap from closing. What is left of it then stays.
        alive = rows(state.joints.alive, tree.of_docks("joint"))
        rests = (
            tree.docks_with_twins[:, None]
            & alive
            & (docks.settling_ticks <= gaps.QUIET_TICKS)
            & stirred
        )
        docks = replace(docks, gap=jnp.where(rests, stacked(gap), docks.gap))
    after = replace(after, docks=docks)
    jolt = changes(struck_block(tree, after, None), after)
    return changes(with_changes(after, select(stirred, jolt, changing(after, jolt))), state)


def _admitted(
    tree: Topology, state: State, aligned: jax.Array, female: Index
) -> tuple[jax.Array, jax.Array]:
    """The docks that connect now, and those among them whose gap can close.

    Between bodies that are welded together already it cannot. Such a dock waits until no other gap
    is closing, and keeps its own.
    """
    if not tree.docks_with_twins.any():
        return aligned, aligned
    joint = tree.of_docks("joint")

    def admit(now: tuple[Labels, jax.Array, jax.Array], dock: Any) -> Any:
        (labels, busy, slots), (aligned, male, female, welds, discovers) = now, dock
        redundant = labels.of(male[None]).is_one_with(labels.of(female[None]))[0]
        new = aligned & ~(redundant & busy) & ~(discovers & (slots <= 0))
        closes = new & ~redundant
        labels = labels.joined(male, female, new & welds)
        return (labels, busy | closes, slots - (new & discovers)), (new, closes)

    closing = (state.docks.settling_ticks > gaps.QUIET_TICKS).any(axis=0)
    start = label(tree, state, welding(tree)), closing, discovery.free_slots(tree, state)
    ends = tree.of_joints("body")[joint], looked_up(tree.socket_bodies, female)
    bodies = [jnp.broadcast_to(per_world(end), aligned.shape) for end in ends]
    kinds = welding(tree)[joint], tree.of_joints("discovers")[joint] == 1
    return lax.scan(admit, start, (aligned, *bodies, *kinds))[1]


def _connected(
    tree: Topology, state: State, new: jax.Array, female: Index, coordinate: jax.Array
) -> State:
    docks, built = state.docks, rows(new, tree.joint_docks)
    discovers = np.isin(np.arange(len(tree.docks)), tree.discovering)[:, None]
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
        state = _with_axes(tree, state, built, coordinate)
    if "ball" in kinds:
        state = _with_balls(tree, state, new, female)
    return _with_partners(tree, state, new, female) if tree.connection_slots else state


def _with_axes(tree: Topology, state: State, built: jax.Array, coordinate: jax.Array) -> State:
    """A new connection has its socket's limits, and no motor."""
    low, high = (rows(bound, tree.joint_docks) for bound in state.docks.limits)
    limits = Limits((low > -UNLIMITED) | (high < UNLIMITED), low, high)
    motors = masked(~built, state.motors)
    coordinate = jnp.where(built, rows(coordinate, tree.joint_docks), state.joints.coordinate)
    return replace(
        state,
        joints=replace(state.joints, coordinate=coordinate),
        motors=replace(motors, max_speed=jnp.where(built, UNLIMITED, motors.max_speed)),
        limits=select(built, limits, state.limits),
    )


def _with_balls(tree: Topology, state: State, new: jax.Array, female: Index) -> State:
    male_body, female_body = (
        quaternions(state.bodies.orientation, looked_up(tree.socket_bodies, socket))
        for socket in (tree.of_docks("male"), female)
    )
    dock = tree.joint_docks[tree.balls]
    turn = stacked(pick(female_body.inverse() * male_body, dock))
    balls = Balls(turn, jnp.zeros_like(state.balls.angular_velocity))
    return replace(state, balls=select(rows(new, dock), balls, state.balls))


def _with_partners(tree: Topology, state: State, new: jax.Array, female: Index) -> State:
    """A discovered female gives the joint its anchor and its frame."""
    sockets, mounts, dock = state.sockets, state.mounts, tree.joint_docks
    turn = quaternions(sockets.orientation, female)
    turn = turn * quaternions(sockets.orientation, tree.of_docks("male")).inverse()
    anchor, orientation = map(stacked, pick((vectors(sockets.position, female), turn), dock))
    built = rows(new, dock)
    state = replace(
        state,
        mounts=replace(
            mounts,
            connected_anchor=jnp.where(built, anchor, mounts.connected_anchor),
            orientation=jnp.where(built, orientation, mounts.orientation),
        ),
        docks=replace(state.docks, female=jnp.where(new, female, state.docks.female)),
    )
    spent = state.docks.spent_pairs | discovery.connections(tree, state)
    return replace(state, docks=replace(state.docks, spent_pairs=spent))
