"""The loads of a tick, as users read them, and the joints that they break."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np

from argusjax._data.removal import without
from argusjax._data.state import Contacts, Joints, State
from argusjax._data.topology import Topology
from argusjax._dynamics.breaking import overloaded
from argusjax._dynamics.coupling import Coupled
from argusjax._dynamics.kinematic import loaded_kinematic_joints
from argusjax._dynamics.links import Links
from argusjax._dynamics.loops import weld_loads
from argusjax._dynamics.pulls import pull_wrenches, pulling
from argusjax._dynamics.reactions import reactions
from argusjax._dynamics.substep import Progress
from argusjax._dynamics.thrust import on_links, thrusting
from argusjax._math.indexing import NONE, rows, scattered, stacked
from argusjax._math.spatial import Spatial


def with_loads(
    tree: Topology, dt: float, before: State, after: State, links: Links, end: Progress
) -> State:
    outside, reaction, grips = links.load, None, None
    if end.weld_impulses is not None:
        outside = outside + weld_loads(tree, links, end.weld_impulses) * (1 / dt)
    if (coupled := end.coupled) is not None:
        outside = outside + coupled.link_sum * (1 / dt)
        grips = None if coupled.grip_sum is None else coupled.grip_sum * (1 / dt)
        after = _with_contacts(after, coupled, dt)
    if end.movers.thrust is not None:
        outside = outside + on_links(tree, end.movers.thrust) * (1 / dt)
    if tree.movers:
        after = _with_movers(tree, after, end, dt)
    if tree.joints:
        reaction = reactions(tree, before, after.bodies, links, outside, dt)
        after = replace(after, joints=_loaded_joints(tree, dt, after, reaction, end))
    if tree.kinematic_joints:
        loaded = loaded_kinematic_joints(tree, after.kinematic_joints, reaction, grips)
        after = replace(after, kinematic_joints=loaded)
    return after


def _with_contacts(state: State, coupled: Coupled, dt: float) -> State:
    warm = replace(state.warm_start, resistance=coupled.resistance)
    if coupled.welds is not None:
        warm = replace(warm, weld_impulses=stacked(coupled.welds))
    if coupled.tendons is not None:
        state = replace(state, tendons=replace(state.tendons, last_impulse=coupled.tendons))
    if coupled.shape_sum is None:
        return replace(state, warm_start=warm)
    overflow = state.contacts.overflow + coupled.crowded
    contacts = Contacts(stacked(coupled.shape_sum) / dt, coupled.touched, overflow)
    return replace(state, warm_start=warm, contacts=contacts, slots=coupled.slots)


def _with_movers(tree: Topology, state: State, end: Progress, dt: float) -> State:
    count, loads = len(tree.movers), Spatial.full(jnp.zeros_like(state.movers.p))
    if end.movers.thrust is not None:
        loads = loads + scattered(end.movers.thrust, thrusting(tree), count)
    if end.coupled is not None and end.coupled.pull_sum is not None:
        loads = loads + scattered(pull_wrenches(tree, end.coupled.pull_sum), pulling(tree), count)
    force, torque = stacked(loads.linear) / dt, stacked(loads.angular) / dt
    return replace(state, movers=replace(state.movers, last_force=force, last_torque=torque))


def _loaded_joints(
    tree: Topology, dt: float, state: State, reaction: Spatial, end: Progress
) -> Joints:
    """The joints with the tick's average loads, less those that the loads break."""
    broke = overloaded(tree, state, reaction)
    motorised = np.where(tree.joints_are("revolute", "prismatic"), tree.joint_links, NONE)
    cap = state.motors.max_force
    joints = replace(
        state.joints,
        motor_force=jnp.clip(rows(end.motor_impulse, motorised) / dt, -cap, cap),
        reaction_force=stacked(reaction.linear),
        reaction_torque=stacked(reaction.angular),
        just_broke=broke,
        break_count=state.joints.break_count + broke,
    )
    return without(joints, broke)
