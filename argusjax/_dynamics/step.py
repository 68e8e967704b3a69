"""The physics of one tick of one world, stage by stage. `_docking.tick` adds the sockets."""

from dataclasses import replace

import jax
import jax.numpy as jnp

from argusjax._data.geometry import Geometry
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.base import MidstepState
from argusjax._dynamics.constraints.kinematic import aim_kinematic_targets
from argusjax._dynamics.constraints.system import (
    constraint_excess,
    found_by_iteration,
    remember_solution,
    solve_constraints,
)
from argusjax._dynamics.context import StepContext, SubstepState, read_state, write_state
from argusjax._dynamics.forces.frames import Posture
from argusjax._dynamics.joints.active_set import TreeProblem, solve_tree
from argusjax._dynamics.joints.breaking import break_overloaded
from argusjax._dynamics.joints.servo import advance_servos
from argusjax._dynamics.movers.arrival import continue_approach, report_arrivals, start_approach
from argusjax._dynamics.movers.force import mover_forces, on_links
from argusjax._dynamics.readout.accelerometers import accelerations, accelerometers
from argusjax._dynamics.readout.divergence import unless_diverged
from argusjax._dynamics.readout.loads import write_loads
from argusjax._dynamics.spinning import Solved, with_fast_spin
from argusjax._dynamics.splitting import take_substeps
from argusjax._dynamics.tree import integration
from argusjax._dynamics.tree.bias_forces import bias_forces
from argusjax._dynamics.tree.integration import Motion
from argusjax._dynamics.tree.kinematics import forward_kinematics, link_velocities
from argusjax._dynamics.tree.loops import loop_excess, weld_targets
from argusjax._dynamics.tree.tumbling import is_tumbling, with_tumbling
from argusjax._math.records import zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


def physics(tree: Topology, dt: float, substeps: int, geometry: Geometry, before: State) -> State:
    """Advance one world by `dt` seconds."""
    # Move the bodies that forces do not move.
    h, aimed = dt / substeps, aim_kinematic_targets(tree, dt, before)
    bodies = integration.move_kinematic_bodies(tree, aimed, h, substeps)
    state = replace(before, ticks=before.ticks + 1, bodies=bodies)

    # Take the substeps, and write back their motion and their average loads.
    if tree.links:
        context, start = read_state(tree, dt, h, geometry, before, aimed)
        end, splits = take_substeps(substep, context, start, substeps)
        state = write_loads(context, write_state(context, state, end, splits), end)
        mover_approach = end.mover_approach
    else:
        mover_approach = start_approach(tree, before)

    # Break joints, fire events and read sensors.
    if tree.joints:
        state = replace(state, joints=break_overloaded(tree, state))
    if mover_approach is not None:
        state = replace(state, movers=report_arrivals(tree, state, mover_approach))
    if tree.servos:
        state = replace(state, servos=advance_servos(tree, dt, before, state.joints))
    if tree.sites:
        state = replace(state, accelerometers=accelerometers(tree, dt, before, state.bodies))
    if "accelerations" in tree.file.sensed:
        state = replace(state, sensors=accelerations(dt, before, state))
    state = unless_diverged(tree, dt, before, state)

    # The forces that the user applied last for one tick.
    force, torque = zeros_like((bodies.force, bodies.torque))
    return replace(state, bodies=replace(state.bodies, force=force, torque=torque))


def substep(
    context: StepContext, now: SubstepState, h: jax.Array, time: jax.Array
) -> tuple[SubstepState, jax.Array]:
    """Advance by `h` seconds with the leapfrog rule. `time` is the midpoint, within the tick.

    This also returns the substep's excess: its length over the longest that would have been safe.
    """
    tree, state, links = context.tree, context.state, context.links

    # Move half way, and place the links there.
    moved = integration.integrate_positions(tree, links, now.placement, now.velocity, h / 2)
    tumbles = is_tumbling(links, now.velocity, h)
    middle = with_tumbling(links, tumbles, now.placement, Motion(moved, now.velocity), h / 2)
    placement, now = middle.placement, replace(now, velocity=middle.velocity)
    frames = forward_kinematics(tree, links, placement)
    twist = link_velocities(tree, links, frames, now.velocity)
    if now.mover_approach is not None:
        approach = continue_approach(tree, state.movers, now.mover_approach, links, frames)
        now = replace(now, mover_approach=approach)

    # Gather the forces that need no solve.
    if now.mover_impulses is not None:
        thrust = mover_forces(tree, state, frames)
        links = replace(links, load=links.load + on_links(tree, thrust))
        now = replace(now, mover_impulses=now.mover_impulses + thrust * h)
    mid_velocity = integration.midstep_velocity(now.velocity, now.history, h)
    bias = bias_forces(tree, links, frames, mid_velocity, Vec3.of(state.parameters.gravity))
    slow = links.lone & ~tumbles
    gyroscopic = integration.gyroscopic_change(slow, frames, mid_velocity.root.angular, h)

    # Model each joint's motor, friction and limits, and find what would close each loop.
    estimate = context.drives.estimate(now.effective_inertia)
    joints = context.drives.model(h, placement, frames, now.velocity.joint, estimate, now.tension)
    loops = None
    if tree.weld_count:
        loops = weld_targets(
            tree, links, frames, twist, bias.acceleration, joints.return_speed(), h
        )
    problem, memory = TreeProblem(links, frames, joints, bias.force * h, loops), now.constraints

    # Add the forces of model files: tendons, stepped actuators, fluids and gravity compensation.
    pulls, forces = None, now.forces
    if context.forces is not None:
        posture = Posture(frames, twist, placement.travel, now.velocity.joint, time)
        problem, pulls, forces = context.forces.before_solve(
            problem, posture, estimate.inertia, h, forces
        )
        joints = problem.joints

    # Detect collisions, and solve the contacts and the other constraints by iteration.
    if context.constraints:
        twist = Spatial(twist.angular + gyroscopic, twist.linear)
        midstep = MidstepState(problem, twist, bias.acceleration, placement.travel, time, h, pulls)
        impulses, estimate, memory = solve_constraints(
            context.constraints, midstep, estimate, memory
        )
        problem = replace(problem, impulses=problem.impulses + impulses)

    # Solve the tree exactly, with its motors, limits and loops, and move on with the new velocity.
    solution, modes = solve_tree(tree, problem, estimate)
    velocity = integration.integrate_velocities(now.velocity, gyroscopic, solution.change)
    moved = integration.integrate_positions(tree, links, placement, velocity, h / 2)

    # Take extra care of whatever spins fast.
    solved = Solved(problem, modes, solution, placement, twist, bias.force, Motion(moved, velocity))
    solution, end, excess = with_fast_spin(context, now, h, solved)
    tumbles |= is_tumbling(links, velocity, h / 2)
    end = with_tumbling(links, tumbles, placement, end, h / 2)

    # Hand on what the next substep and the readings need.
    motor_impulses = joints.motor_impulse(modes, solution.effective, solution.change.joint)
    welds = None if solution.welds is None else solution.welds.impulses
    if context.forces is not None and pulls is not None:
        found = found_by_iteration(context.constraints, memory)
        forces = context.forces.after_solve(problem, pulls, (solution, modes), *found, h, forces)
    after = replace(
        now,
        placement=end.placement,
        velocity=end.velocity,
        history=now.history.after(solution.change),
        effective_inertia=solution.effective,
        tension=solution.tension,
        constraints=remember_solution(context.constraints, problem, solution, memory),
        forces=forces,
        motor_impulses=now.motor_impulses + motor_impulses,
        weld_impulses=jax.tree.map(jnp.add, now.weld_impulses, welds),
    )
    excess = jnp.maximum(excess, loop_excess(tree, links, frames, loops, h))
    if context.constraints:
        found = constraint_excess(
            context.constraints, midstep, solution.link, bias.acceleration, memory
        )
        excess = jnp.maximum(excess, found)
    return after, excess
