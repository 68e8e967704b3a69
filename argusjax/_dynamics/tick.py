"""The physics of one tick, for all worlds."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.removal import whole_stacks, without_joints
from argusjax._data.state import State, WarmStart
from argusjax._data.topology import NONE, Topology
from argusjax._dynamics.drives import read_drives
from argusjax._dynamics.integrate import move_kinematic
from argusjax._dynamics.kinematics import write_bodies
from argusjax._dynamics.layout import in_blocks, rows, world_first
from argusjax._dynamics.law import Felt
from argusjax._dynamics.links import read_links, write_joints
from argusjax._dynamics.loops import weld_loads
from argusjax._dynamics.reactions import overloaded, with_reactions
from argusjax._dynamics.substep import Progress, substep
from argusjax._math.backend import single_kernel
from argusjax._math.records import changes, select_worlds, with_changes, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# A world has diverged once a body is faster (m/s, rad/s) or farther (m) than this.
MAX_SPEED, MAX_DISTANCE = 1e6, 1e12


@partial(jax.jit, static_argnums=(0, 1, 2), inline=True)
def _changes_of_tick(tree: Topology, dt: float, substeps: int, state: State) -> Any:
    def run(block: State) -> tuple[Any, jax.Array]:
        after = _unless_diverged(block, _advance(tree, dt, substeps, block))
        return changes(after, block), after.diverged

    kernel = single_kernel(run)
    guarded = jax.custom_jvp(kernel)

    @guarded.defjvp
    def _(primals: tuple[State], tangents: tuple[State]) -> Any:
        # Zero times a diverged world's NaN is NaN, so its inputs are cut off by a selection.
        # The checkpoint has a block's backward pass recompute its substeps, in the cache.
        result = kernel(*primals)

        def cut(tangent: jax.Array) -> jax.Array:
            if tangent.dtype == jax.dtypes.float0:
                return tangent
            return select_worlds(result[1], jnp.zeros_like(tangent), tangent)

        return result, jax.jvp(jax.checkpoint(run), primals, jax.tree.map(cut, tangents))[1]

    return in_blocks(guarded, state)[0]


def physics(tree: Topology, dt: float, substeps: int, state: State) -> State:
    unused: dict[str, Any] = {name: getattr(state, name) for name in ("memory", "controls", "log")}
    needed = replace(state, **dict.fromkeys(unused, cast(Any, None)))
    return replace(with_changes(needed, _changes_of_tick(tree, dt, substeps, needed)), **unused)


def _advance(tree: Topology, dt: float, substeps: int, state: State) -> State:
    h = dt / substeps
    bodies = move_kinematic(tree, state.bodies, h, substeps)
    after = replace(state, ticks=state.ticks + 1, bodies=bodies)
    if not tree.links:
        return after

    links, placement, velocity = read_links(tree, state)
    drives = read_drives(tree, state, links)
    warm = jax.tree.map(lambda array: array.swapaxes(0, 1), state.warm_start)
    zero = jnp.zeros_like(links.mass)
    start = Progress(
        placement,
        velocity,
        joint_changes=(warm.joint_changes[..., 0], warm.joint_changes[..., 1]),
        spin_changes=(Vec3.of(warm.spin_changes[..., :3]), Vec3.of(warm.spin_changes[..., 3:])),
        guess=Felt(warm.inertia, warm.impulse),
        tension=warm.tension,
        motor_impulse=zero,
        weld_impulses=Spatial.full(zero[: tree.twins.size]) if tree.twins.size else None,
    )
    step = partial(substep, tree, h, links, drives, Vec3.of(state.parameters.gravity))
    end = lax.scan(lambda now, _: (step(now), None), start, length=substeps)[0]

    joints, balls = write_joints(tree, state, end.placement, end.velocity)
    motorised = np.where(tree.joints_are("revolute", "prismatic"), tree.joint_links, NONE)
    cap = state.motors.max_force
    motor_force = jnp.clip(world_first(rows(end.motor_impulse, motorised)) / dt, -cap, cap)
    felt = end.guess
    remembered = (end.joint_changes, end.spin_changes, felt.inertia, felt.impulse, end.tension)
    after = replace(
        after,
        bodies=write_bodies(tree, bodies, links, end.placement, end.velocity),
        joints=replace(joints, motor_force=motor_force),
        balls=balls,
        warm_start=WarmStart(*map(world_first, remembered)),
    )
    if not tree.joints:
        return after

    outside = links.load
    if end.weld_impulses is not None:
        outside = outside + weld_loads(tree, end.weld_impulses) * (1 / dt)
    after = replace(after, joints=with_reactions(tree, state, after, links, outside, dt))
    broke = whole_stacks(tree, overloaded(after))
    joints = replace(after.joints, just_broke=broke, break_count=after.joints.break_count + broke)
    return without_joints(tree, replace(after, joints=joints), broke)


def _unless_diverged(before: State, after: State) -> State:
    """Freeze each world that has blown up at its last sound values, and spend one-tick forces."""
    bodies, joints = after.bodies, after.joints
    bounded = (
        (bodies.position, MAX_DISTANCE),
        (bodies.orientation, 2),
        (bodies.velocity, MAX_SPEED),
        (bodies.angular_velocity, MAX_SPEED),
        (joints.reaction_force, jnp.inf),
        (joints.reaction_torque, jnp.inf),
    )
    diverged = before.diverged
    for array, bound in bounded:
        diverged |= ~jnp.all(jnp.abs(array) < bound, axis=(1, 2))

    def finite(old: jax.Array, new: jax.Array) -> jax.Array:
        if old is new or not jnp.issubdtype(old.dtype, jnp.floating):
            return old
        return jnp.where(jnp.isfinite(old), old, 0)

    after = select_worlds(diverged, jax.tree.map(finite, before, after), after)
    force, torque = zeros_like((bodies.force, bodies.torque))
    return replace(
        after,
        diverged=diverged,
        bodies=replace(after.bodies, force=force, torque=torque),
        joints=replace(after.joints, just_broke=joints.just_broke & ~diverged[:, None]),
    )
