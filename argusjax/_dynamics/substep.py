"""One substep: drift half way, change the velocities there, and drift on with the new ones.

This is the leapfrog rule, which is second order and does not drain a pendulum's energy, at the
cost of one solve of the tree.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.topology import Topology
from argusjax._dynamics.arrival import Approach, Goals, passed
from argusjax._dynamics.coupling import Coupled, Outside, Situation, couple, is_coupled
from argusjax._dynamics.drives import Drives, with_ball_springs
from argusjax._dynamics.integrate import ball_lag, drift, foreseen, free_spin
from argusjax._dynamics.kinematics import bias, link_velocities, place
from argusjax._dynamics.law import Felt, Law
from argusjax._dynamics.links import Links, Placement, Velocity
from argusjax._dynamics.loops import weld_targets
from argusjax._dynamics.motor_scale import with_scaled_motors
from argusjax._dynamics.solver import Problem, solve
from argusjax._dynamics.thrust import Thrusts, on_links, thrust_loads
from argusjax._dynamics.zigzag import steadied
from argusjax._math.records import record
from argusjax._math.solve import TINY
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class Moving:
    """What the movers have done in this tick."""

    thrust: Spatial | None  # the sum of each one's impulses
    approach: Approach | None


@record
class Progress:
    """What one substep hands to the next."""

    placement: Placement
    velocity: Velocity
    joint_changes: tuple[jax.Array, jax.Array]
    spin_changes: tuple[Vec3, Vec3]
    felt: Felt
    tension: jax.Array
    motor_impulse: jax.Array  # this and the next are sums over the tick
    weld_impulses: Spatial | None
    coupled: Coupled | None
    movers: Moving


@record
class Given:
    """What stays the same through a tick."""

    links: Links
    drives: Drives
    outside: Outside | None
    thrusts: Thrusts | None
    goals: Goals | None


def substep(
    tree: Topology, h: float, given: Given, gravity: jax.Array, time: jax.Array, now: Progress
) -> Progress:
    """`time` is that of its middle, from the start of the tick."""
    links, coupled, impulses = given.links, now.coupled, None
    problem, middle, guess, twist, movers = _pose(tree, h, given, gravity, now)
    if given.outside is not None and coupled is not None and twist is not None:
        travel = middle.travel if tree.tendons else None
        situation = Situation(links, problem, twist, given.outside, time, travel)
        impulses, guess, coupled = couple(tree, h, situation, guess, coupled)
    now, resistance, welds = _kick(tree, h, links, problem, impulses, middle, guess, now)
    if coupled is not None:
        coupled = replace(coupled, resistance=resistance, welds=welds)
    return replace(now, coupled=coupled, movers=movers)


def _pose(
    tree: Topology, h: float, given: Given, gravity: jax.Array, now: Progress
) -> tuple[Problem, Placement, Felt, Spatial | None, Moving]:
    """Drift to mid-step, and gather what acts there. Contacts also need the links' velocities."""
    links, drives, velocity, movers = given.links, given.drives, now.velocity, now.movers
    middle = drift(tree, links, now.placement, velocity, h / 2)
    frames = place(tree, links, middle)
    if given.thrusts is not None and movers.thrust is not None:
        loads = thrust_loads(tree, given.thrusts, frames)
        links = replace(links, load=links.load + on_links(tree, loads))
        movers = replace(movers, thrust=movers.thrust + loads * h)
    if given.goals is not None and movers.approach is not None:
        movers = replace(movers, approach=passed(tree, given.goals, movers.approach, links, frames))

    rates = foreseen(velocity.joint, *now.joint_changes, h)
    spin = foreseen(velocity.root.angular, *now.spin_changes, h)
    midway = Velocity(rates, Spatial(spin, velocity.root.linear))
    forces = bias(tree, links, frames, midway, ball_lag(tree, links, rates), Vec3(*gravity))

    drives = with_ball_springs(tree, with_scaled_motors(tree, drives, links, frames), links, middle)
    # The inertia only tunes how implicit the gains are, so the last substep's will do.
    guess = replace(now.felt, inertia=jnp.maximum(now.felt.inertia, links.least_inertia) + TINY)
    inertia = guess.inertia
    if drives.docked_inertia is not None:
        inertia = jnp.maximum(inertia, drives.docked_inertia)
    law = Law.of(drives, h, velocity.joint, middle.travel, inertia)
    law = steadied(tree, law, links, drives, h * now.tension)

    targets = twist = None
    if tree.weld_count or is_coupled(tree):
        twist = link_velocities(tree, links, frames, velocity)
    if twist is not None and tree.weld_count:
        targets = weld_targets(tree, links, frames, twist, forces.acceleration, law.returning(), h)
    gyroscopic = free_spin(links, frames, velocity.root.angular, h)
    if twist is not None and is_coupled(tree):
        twist = Spatial(twist.angular + gyroscopic, twist.linear)
    else:
        unused: dict[str, Any] = {"position": None, "orientation": None}
        if not tree.weld_count:
            unused["center"] = None
        frames, twist = replace(frames, **unused), None
    problem = Problem(
        replace(frames, creep=None, swept=None), law, forces.push * h, targets, gyroscopic
    )
    return problem, middle, guess, twist, movers


def _kick(
    tree: Topology,
    h: float,
    links: Links,
    problem: Problem,
    impulses: Spatial | None,
    middle: Placement,
    guess: Felt,
    now: Progress,
) -> tuple[Progress, Any, Spatial | None]:
    """Change the velocities, and drift to the end. Also gives what warms up the next `couple`."""
    if impulses is not None:
        problem = replace(problem, impulses=problem.impulses + impulses)
    solution, modes = solve(tree, links, problem, guess)
    change, root = solution.change, now.velocity.root
    root = Spatial(root.angular + problem.gyroscopic, root.linear) + change.root
    velocity = Velocity(now.velocity.joint + change.joint, root)
    motor_impulse = problem.law.motor_impulse(modes, solution.felt, change.joint)
    welds = None if solution.welded is None else solution.welded.impulses
    after = Progress(
        placement=drift(tree, links, middle, velocity, h / 2),
        velocity=velocity,
        joint_changes=(change.joint, now.joint_changes[0]),
        spin_changes=(change.root.angular, now.spin_changes[0]),
        felt=solution.felt,
        tension=solution.tension,
        motor_impulse=now.motor_impulse + motor_impulse,
        weld_impulses=jax.tree.map(jnp.add, now.weld_impulses, welds),
        coupled=None,
        movers=now.movers,
    )
    if impulses is None:
        return after, None, None
    return after, problem.law.resistance(solution.felt, change.joint), welds
