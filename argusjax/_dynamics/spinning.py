"""The end of a substep, with the extra care that fast spin takes.

A cheap look at the velocities clears most worlds. In the others, `tree.spin` finds how fast the
equations of motion change. If that is fast, the substep is made symmetric in time by
`tree.midpoint`, its energy and momentum are restored by `tree.conservation`, and it asks to be
split if it was too long. A lone body is left to `tree.tumbling`.
"""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.state import TURN
from argusjax._dynamics.context import StepContext, SubstepState
from argusjax._dynamics.joints.active_set import TreeProblem, TreeSolution
from argusjax._dynamics.joints.geometric_stiffness import bending_inertia, vibration_rate
from argusjax._dynamics.joints.model import Mode
from argusjax._dynamics.tree.articulated_inertia import ArticulatedInertia, articulated_inertia
from argusjax._dynamics.tree.composite import link_momentum
from argusjax._dynamics.tree.conservation import conserved
from argusjax._dynamics.tree.integration import Motion, integrate_positions
from argusjax._dynamics.tree.links import Placement
from argusjax._dynamics.tree.loops import stray_work
from argusjax._dynamics.tree.midpoint import at_midpoint
from argusjax._dynamics.tree.spin import spin_rates
from argusjax._math.indexing import NONE, rows
from argusjax._math.records import if_needed, masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# Motion that changes more slowly than this (rad/s) keeps its energy without extra care.
_CALM = 12.0
# A link that limits keep from spinning on may swing this fast (rad/s) before it is looked at.
_SWING = 30.0
# A substep may take this many radians of the fastest change.
_SAFE_TURN = 0.3


@record
class Solved:
    """A substep that has been solved, and how."""

    problem: TreeProblem
    modes: Mode
    solution: TreeSolution
    middle: Placement
    twist: Spatial  # This is the links' in the middle of the substep, at the old velocities.
    bias: Spatial  # This is the bias force that was taken.
    end: Motion


def with_fast_spin(
    context: StepContext, now: SubstepState, h: jax.Array, solved: Solved
) -> tuple[TreeSolution, Motion, jax.Array]:
    """Return a better solution and end for a substep that began at `now`, and its excess."""
    tree, links, solution = context.tree, solved.problem.links, solved.solution
    plain = solution, solved.end, links.zero
    # A body on one hinge or slide to the world feels no velocity-dependent force.
    if (tree.of_links("parent") == NONE).all():
        return plain
    start, spin = Motion(now.placement, now.velocity), solved.twist.angular + solution.link.angular
    whirls, most = _whirls(context, solved.end.velocity.joint), jnp.where(links.free, _CALM, _SWING)
    is_fast = (whirls | (~links.lone & (spin.dot(spin) > most * most))).any()
    examined = partial(_examined, context, start, h, solved, spin, whirls)
    better, end, excess = if_needed(is_fast, examined, plain)
    # Only what may change is taken from the branch, which copies all that is used of it.
    effective = replace(solution.effective, bias=better.effective.bias)
    solution = replace(solution, change=better.change, effective=effective, welds=better.welds)
    return solution, end, excess


def _whirls(context: StepContext, rates: jax.Array) -> jax.Array:
    """Tell which joints turn fast, with no limits to stop them."""
    tree, limits = context.tree, context.state.limits
    is_endless = rows(limits.high - limits.low, tree.of_links("joint")) > TURN
    is_endless = (is_endless & tree.links_are("revolute")) | tree.links_are("ball")
    # A rotor can make its mount nutate at twice its own speed.
    return is_endless & (jnp.abs(rates) > _CALM / 2)


def _examined(
    context: StepContext, start: Motion, h: jax.Array, solved: Solved, spin: Vec3, whirls: jax.Array
) -> tuple[TreeSolution, Motion, jax.Array]:
    tree, problem = context.tree, solved.problem
    links, frames, joints = problem.links, problem.frames, problem.joints.piece(solved.modes)
    inertias = articulated_inertia(tree, links, frames, problem.impulses, joints)[0]
    rates = spin_rates(
        tree, *lax.stop_gradient((links, frames, inertias, solved.end.velocity.joint, spin))
    )
    armature = masked(
        links.jointed, rows(context.state.parameters.armature, tree.of_links("joint"))
    )
    bending = bending_inertia(tree, links, solved.middle) + 4 * armature
    vibration = vibration_rate(tree, bending, solved.solution.tension / h, whirls)
    solution, end = if_needed(
        jnp.maximum(rates.felt, vibration) > _CALM,
        partial(_with_care, context, start, h, solved, inertias, armature),
        (solved.solution, solved.end),
    )
    return (
        solution,
        end,
        lax.stop_gradient(jnp.maximum(rates.resolved, vibration) * (h / _SAFE_TURN)),
    )


def _with_care(
    context: StepContext,
    start: Motion,
    h: jax.Array,
    solved: Solved,
    inertias: ArticulatedInertia,
    armature: jax.Array,
) -> tuple[TreeSolution, Motion]:
    tree, problem, gravity = context.tree, solved.problem, Vec3.of(context.state.parameters.gravity)
    links, frames = problem.links, problem.frames
    solution, bias = at_midpoint(
        tree, problem, inertias, start.velocity, gravity, h, solved.solution, solved.bias
    )
    velocity = jax.tree.map(jnp.add, start.velocity, solution.change)
    velocity = select(links.lone, solved.end.velocity, velocity)
    end = Motion(integrate_positions(tree, links, solved.middle, velocity, h / 2), velocity)

    # What the bias force does not explain came from joints, constraints and loads.
    twist, load = solved.twist + solution.link * 0.5, links.load.force_from(frames.center)
    impulses, stray = link_momentum(links, frames, solution.link) + (load - bias) * h, None
    if problem.weld_targets is not None and solution.welds is not None:
        welds = problem.weld_targets, solution.welds.impulses
        stray = stray_work(tree, links, frames, *welds, twist)
    return solution, conserved(
        tree, links, frames, armature, gravity, h, start, end, twist, impulses, stray
    )
