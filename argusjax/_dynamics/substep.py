"""One substep: drift half way, change the velocities there, and drift on with the new ones.

This is the leapfrog rule, which is second order and does not drain a pendulum's energy, at the
cost of one solve of the tree.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.topology import Topology
from argusjax._dynamics.drives import Drives, with_ball_springs
from argusjax._dynamics.integrate import ball_lag, drift, foreseen, free_spin
from argusjax._dynamics.kinematics import bias, link_velocities, place
from argusjax._dynamics.law import Felt, Law
from argusjax._dynamics.links import Links, Placement, Velocity
from argusjax._dynamics.loops import weld_targets
from argusjax._dynamics.motor_scale import with_scaled_motors
from argusjax._dynamics.solver import Problem, solve
from argusjax._dynamics.zigzag import steadied
from argusjax._math.backend import in_one_kernel
from argusjax._math.records import record
from argusjax._math.solve import TINY
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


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


def substep(
    tree: Topology, h: float, links: Links, drives: Drives, gravity: jax.Array, now: Progress
) -> Progress:
    problem, middle, guess = in_one_kernel(partial(_pose, tree, h), links, drives, gravity, now)
    return in_one_kernel(partial(_kick, tree, h), links, problem, middle, guess, now)


def _pose(
    tree: Topology, h: float, links: Links, drives: Drives, gravity: jax.Array, now: Progress
) -> tuple[Problem, Placement, Felt]:
    """Drift to mid-step, and gather what acts there."""
    velocity = now.velocity
    middle = drift(tree, links, now.placement, velocity, h / 2)
    frames = place(tree, links, middle)

    rates = foreseen(velocity.joint, *now.joint_changes, h)
    spin = foreseen(velocity.root.angular, *now.spin_changes, h)
    midway = Velocity(rates, Spatial(spin, velocity.root.linear))
    forces = bias(tree, links, frames, midway, ball_lag(tree, links, rates), Vec3(*gravity))

    drives = with_ball_springs(tree, with_scaled_motors(tree, drives, links, frames), links, middle)
    # The inertia only tunes how implicit the gains are, so the last substep's will do.
    guess = replace(now.felt, inertia=jnp.maximum(now.felt.inertia, links.least_inertia) + TINY)
    law = Law.of(drives, h, velocity.joint, middle.travel, guess.inertia)
    law = steadied(tree, law, links, drives, h * now.tension)

    targets = None
    unused: dict[str, Any] = {"position": None, "orientation": None}
    if tree.twins.size:
        twist = link_velocities(tree, links, frames, velocity)
        targets = weld_targets(tree, frames, twist, forces.acceleration, twist.angular, h)
    else:
        unused["center"] = None
    return Problem(replace(frames, **unused), law, forces.push * h, targets), middle, guess


def _kick(
    tree: Topology,
    h: float,
    links: Links,
    problem: Problem,
    middle: Placement,
    guess: Felt,
    now: Progress,
) -> Progress:
    """Change the velocities, and drift to the end."""
    solution, modes = solve(tree, links, problem, guess)
    change, root = solution.change, now.velocity.root
    gyroscopic = free_spin(links, problem.frames, root.angular, h)
    root = Spatial(root.angular + gyroscopic, root.linear) + change.root
    velocity = Velocity(now.velocity.joint + change.joint, root)
    motor_impulse = problem.law.motor_impulse(modes, solution.felt, change.joint)
    return Progress(
        placement=drift(tree, links, middle, velocity, h / 2),
        velocity=velocity,
        joint_changes=(change.joint, now.joint_changes[0]),
        spin_changes=(change.root.angular, now.spin_changes[0]),
        felt=solution.felt,
        tension=solution.tension,
        motor_impulse=now.motor_impulse + motor_impulse,
        weld_impulses=jax.tree.map(jnp.add, now.weld_impulses, solution.weld_impulses),
    )
