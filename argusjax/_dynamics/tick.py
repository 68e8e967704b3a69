"""The physics of one tick."""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.geometry import Geometry
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.accelerometers import accelerometers
from argusjax._dynamics.arrival import arrived, seeking, set_out
from argusjax._dynamics.coupling import begin, is_coupled
from argusjax._dynamics.docked_inertia import with_docked_inertia
from argusjax._dynamics.instant import jolted
from argusjax._dynamics.integrate import move_kinematic
from argusjax._dynamics.kinematic import with_hands_moving
from argusjax._dynamics.kinematics import write_bodies
from argusjax._dynamics.law import Felt
from argusjax._dynamics.links import Links, read_links, write_joints
from argusjax._dynamics.loads import with_loads
from argusjax._dynamics.servos import served_drives, servos_after
from argusjax._dynamics.substep import Given, Moving, Progress, substep
from argusjax._dynamics.thrust import read_thrusts
from argusjax._math.derivatives import recomputed
from argusjax._math.indexing import stacked
from argusjax._math.records import Changes, changes, if_needed, with_changes, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# A world has diverged once a body is faster (m/s, rad/s) or farther (m) than this.
MAX_SPEED, MAX_DISTANCE = 1e6, 1e12


def physics(tree: Topology, dt: float, substeps: int, geometry: Geometry, state: State) -> Changes:
    """Advance one world, which is in the step's layout."""
    h, links, end = dt / substeps, None, None
    if tree.links:
        given, start = _prepare(tree, dt, h, geometry, state)
        links = given.links

        def advance(now: Progress, time: jax.Array) -> tuple[Progress, None]:
            return substep(tree, h, given, state.parameters.gravity, time, now), None

        middles = (jnp.arange(substeps, dtype=links.mass.dtype) + 0.5) * h
        end = lax.scan(recomputed(advance), start, middles)[0]
    return _finish(tree, dt, substeps, state, links, end)


def _prepare(
    tree: Topology, dt: float, h: float, geometry: Geometry, state: State
) -> tuple[Given, Progress]:
    before, state = state.bodies, with_hands_moving(tree, state, dt)
    links, placement, velocity = read_links(tree, state)
    warm, zero = state.warm_start, jnp.zeros_like(links.mass)
    welds = Spatial.full(zero[: tree.weld_count]) if tree.weld_count else None
    if any(joint.hidden for joint in tree.joints):
        velocity, welds = jolted(tree, state, links, placement, velocity, None)
    outside = coupled = None
    if is_coupled(tree):
        outside, coupled = begin(tree, dt, h, geometry, state, before, links)
    thrusts = read_thrusts(tree, state)
    thrust = None if thrusts is None else zeros_like(Spatial(thrusts.force, thrusts.force))
    goals, approach = set_out(tree, state) if seeking(tree).size else (None, None)
    start = Progress(
        placement,
        velocity,
        joint_changes=(warm.joint_changes[0], warm.joint_changes[1]),
        spin_changes=(Vec3(*warm.spin_changes[:3]), Vec3(*warm.spin_changes[3:])),
        felt=Felt(warm.inertia, warm.impulse),
        tension=warm.tension,
        motor_impulse=zero,
        weld_impulses=welds,
        coupled=coupled,
        movers=Moving(thrust, approach),
    )
    drives = served_drives(tree, dt, state, links)
    drives = with_docked_inertia(tree, state, links, placement, drives)
    return Given(links, drives, outside, thrusts, goals), start


def _finish(
    tree: Topology,
    dt: float,
    substeps: int,
    state: State,
    links: Links | None,
    end: Progress | None,
) -> Changes:
    bodies = with_hands_moving(tree, state, dt).bodies
    bodies = move_kinematic(tree, bodies, dt / substeps, substeps)
    after = replace(state, ticks=state.ticks + 1, bodies=bodies)
    if links is not None and end is not None:
        joints, balls = write_joints(tree, state, end.placement, end.velocity)
        warm_start = replace(
            state.warm_start,
            joint_changes=stacked(end.joint_changes),
            spin_changes=stacked(end.spin_changes),
            inertia=end.felt.inertia,
            impulse=end.felt.impulse,
            tension=end.tension,
        )
        after = replace(
            after,
            bodies=write_bodies(tree, bodies, links, end.placement, end.velocity),
            joints=joints,
            balls=balls,
            warm_start=warm_start,
        )
    if seeking(tree).size:
        approach = None if end is None else end.movers.approach
        after = replace(after, movers=arrived(tree, state, after.bodies, approach))
    if links is not None and end is not None:
        after = with_loads(tree, dt, state, after, links, end)
    if tree.servos:
        after = replace(after, servos=servos_after(tree, dt, state, after.joints))
    if tree.sites:
        after = replace(after, accelerometers=accelerometers(tree, dt, state, after.bodies))
    after = _unless_diverged(state, after)
    force, torque = zeros_like((bodies.force, bodies.torque))
    return changes(replace(after, bodies=replace(after.bodies, force=force, torque=torque)), state)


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
        if last.movers is not None:
            last = replace(
                last, movers=replace(last.movers, reached=zeros_like(last.movers.reached))
            )
        pairs = zip(changed, jax.tree.leaves(last), strict=True)
        return [None if new is None else freeze(new, old) for new, old in pairs]

    changed = changes(after, before)
    return replace(with_changes(before, if_needed(~sound.all(), frozen, changed)), diverged=~sound)
