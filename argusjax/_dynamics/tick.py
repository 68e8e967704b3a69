"""The physics of one tick."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.removal import whole_stacks, without
from argusjax._data.state import State, WarmStart
from argusjax._data.topology import NONE, Topology
from argusjax._dynamics.blocks import in_blocks
from argusjax._dynamics.drives import read_drives
from argusjax._dynamics.integrate import move_kinematic
from argusjax._dynamics.kinematics import write_bodies
from argusjax._dynamics.law import Felt
from argusjax._dynamics.layout import rows, stacked
from argusjax._dynamics.links import read_links, write_joints
from argusjax._dynamics.loops import weld_loads
from argusjax._dynamics.reactions import reactions
from argusjax._dynamics.substep import Progress, substep
from argusjax._math.backend import if_needed
from argusjax._math.records import Changes, changes, repeated, with_changes, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# A world has diverged once a body is faster (m/s, rad/s) or farther (m) than this.
MAX_SPEED, MAX_DISTANCE = 1e6, 1e12


def physics(
    tree: Topology, dt: float, substeps: int, state: State, ticks: int | jax.Array
) -> State:
    """Advance all worlds."""
    blank: dict[str, Any] = dict.fromkeys(("memory", "controls", "log"))
    needed = replace(state, **blank)
    fixed, variable = (ticks, None) if isinstance(ticks, int) else (None, ticks)
    after = with_changes(needed, _all_worlds(tree, dt, substeps, fixed, needed, variable))
    return replace(after, **{name: getattr(state, name) for name in blank})


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _all_worlds(
    tree: Topology, dt: float, substeps: int, fixed: Any, state: State, variable: Any
) -> Changes:
    tick = partial(_one_block, tree, dt, substeps)
    if fixed != 1:
        tick = jax.checkpoint(tick)

    def advance(block: State, variable: Any) -> Changes:
        return repeated(tick, block, fixed if variable is None else variable)

    return in_blocks(advance, state, variable)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _one_block(tree: Topology, dt: float, substeps: int, block: State) -> Changes:
    after = _unless_diverged(block, _advance(tree, dt, substeps, block))
    force, torque = zeros_like((block.bodies.force, block.bodies.torque))
    return changes(replace(after, bodies=replace(after.bodies, force=force, torque=torque)), block)


def _advance(tree: Topology, dt: float, substeps: int, state: State) -> State:
    h = dt / substeps
    bodies = move_kinematic(tree, state.bodies, h, substeps)
    after = replace(state, ticks=state.ticks + 1, bodies=bodies)
    if not tree.links:
        return after

    links, placement, velocity = read_links(tree, state)
    warm, zero = state.warm_start, jnp.zeros_like(links.mass)
    start = Progress(
        placement,
        velocity,
        joint_changes=(warm.joint_changes[0], warm.joint_changes[1]),
        spin_changes=(Vec3(*warm.spin_changes[:3]), Vec3(*warm.spin_changes[3:])),
        felt=Felt(warm.inertia, warm.impulse),
        tension=warm.tension,
        motor_impulse=zero,
        weld_impulses=Spatial.full(zero[: tree.twins.size]) if tree.twins.size else None,
    )
    drives = read_drives(tree, state, links)
    step = partial(substep, tree, h, links, drives, Vec3(*state.parameters.gravity))
    end = lax.scan(lambda now, _: (step(now), None), start, length=substeps)[0]

    joints, balls = write_joints(tree, state, end.placement, end.velocity)
    history = stacked(end.joint_changes), stacked(end.spin_changes)
    after = replace(
        after,
        bodies=write_bodies(tree, bodies, links, end.placement, end.velocity),
        balls=balls,
        warm_start=WarmStart(*history, end.felt.inertia, end.felt.impulse, end.tension),
    )
    if not tree.joints:
        return after

    outside = links.load
    if end.weld_impulses is not None:
        outside = outside + weld_loads(tree, end.weld_impulses) * (1 / dt)
    reaction = reactions(tree, state, after.bodies, links, outside, dt)
    broke = reaction.linear.norm() > state.parameters.break_force
    broke = whole_stacks(tree, broke | (reaction.angular.norm() > state.parameters.break_torque), 0)
    motorised = np.where(tree.joints_are("revolute", "prismatic"), tree.joint_links, NONE)
    cap = state.motors.max_force
    joints = replace(
        joints,
        motor_force=jnp.clip(rows(end.motor_impulse, motorised) / dt, -cap, cap),
        reaction_force=stacked(reaction.linear),
        reaction_torque=stacked(reaction.angular),
        just_broke=broke,
        break_count=joints.break_count + broke,
    )
    return replace(after, joints=without(joints, broke))


def _unless_diverged(before: State, after: State) -> State:
    """Freeze each world that has blown up at its last sound pose and velocity."""
    bodies, joints = after.bodies, after.joints
    sound = ~before.diverged
    for arrays, bound in (
        ((bodies.position,), MAX_DISTANCE),
        ((bodies.orientation, bodies.velocity, bodies.angular_velocity), MAX_SPEED),
        ((joints.reaction_force, joints.reaction_torque), jnp.inf),
    ):
        size = sum(jnp.abs(part) for array in arrays for part in array)
        sound &= jnp.all(size < bound, axis=0)

    def freeze(new: jax.Array, old: jax.Array) -> jax.Array:
        if jnp.issubdtype(old.dtype, jnp.floating):
            old = jnp.where(jnp.isfinite(old), old, 0)
        return jnp.where(sound, new, old)

    def frozen() -> Changes:
        # What only describes the last tick is blanked, which spares reading it.
        passing = ("motor_force", "reaction_force", "reaction_torque", "just_broke")
        blank = {name: zeros_like(getattr(joints, name)) for name in passing}
        last = replace(
            before, joints=replace(before.joints, **blank), warm_start=zeros_like(after.warm_start)
        )
        pairs = zip(changed, jax.tree.leaves(last), strict=True)
        return [None if new is None else freeze(new, old) for new, old in pairs]

    changed = changes(after, before)
    return replace(with_changes(before, if_needed(~sound.all(), frozen, changed)), diverged=~sound)
