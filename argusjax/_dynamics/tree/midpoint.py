"""The implicit midpoint rule for the velocity-dependent forces of a tree that spins fast.

A substep takes those forces at a velocity that it extrapolates, which damps nutation and tumbling.
Taken at the mean of the velocities before and after, they make the substep symmetric in time, and
damp nothing (Hairer, Lubich and Wanner 2006, chapter XI). Fixed-point iteration finds that mean,
through articulated inertias that are factored once. The contacts' impulses and the joints' modes
stay as they were solved.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.joints.active_set import TreeProblem, TreeSolution
from argusjax._dynamics.tree.articulated_inertia import (
    ArticulatedInertia,
    bias_impulses,
    velocity_changes,
)
from argusjax._dynamics.tree.bias_forces import bias_forces
from argusjax._dynamics.tree.composite import link_momentum
from argusjax._dynamics.tree.links import Velocity
from argusjax._dynamics.tree.loops import WeldSystem, relative_velocity
from argusjax._math.records import if_needed, masked, scaled, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# The iteration ends when a correction is below this share of the change of velocity.
_TOLERANCE, _MOST_ITERATIONS = 1e-5, 10


def at_midpoint(
    tree: Topology,
    problem: TreeProblem,
    inertias: ArticulatedInertia,
    before: Velocity,
    gravity: Vec3,
    h: jax.Array,
    solution: TreeSolution,
    force: Spatial,
) -> tuple[TreeSolution, Spatial]:
    """Correct a solution that took this bias `force`, and return it with the force it now takes."""
    links, frames = problem.links, problem.frames
    welds = WeldSystem.of(tree, links, frames, inertias) if tree.weld_count else None
    energy = solution.link.dot(link_momentum(links, frames, solution.link))
    enough = masked(~links.lone, energy).sum() * _TOLERANCE**2

    def corrected(last: jax.Array, solution: TreeSolution, force: Spatial) -> tuple[Any, ...]:
        middle = jax.tree.map(jnp.add, before, scaled(solution.change, 0.5))
        better = bias_forces(tree, links, frames, middle, gravity).force
        impulses = (better - force) * h
        bias = bias_impulses(tree, links, frames, inertias, impulses)
        response, welded = velocity_changes(tree, links, frames, inertias, bias), solution.welds
        if welds is not None and welded is not None:
            added = welds.impulses(relative_velocity(tree, links, frames, response.link) * -1.0)
            response = welds.applied(response, added)
            welded = replace(welded, impulses=welded.impulses + added)
        change = Velocity(response.joint, masked(links.free, response.link))
        after = replace(
            solution,
            change=jax.tree.map(jnp.add, solution.change, change),
            link=solution.link + response.link,
            effective=replace(solution.effective, bias=solution.effective.bias + response.bias),
            welds=welded,
        )
        # A correction that does not shrink is rounding, or belongs to a substep that is too long.
        size = lax.stop_gradient(impulses.dot(response.link).sum())
        shrinks = size < last
        return masked(shrinks, size), *select(shrinks, (after, better), (solution, force))

    def iterate(now: tuple[Any, ...], _: None) -> tuple[tuple[Any, ...], None]:
        return if_needed(now[0] > enough, lambda: corrected(*now), now), None

    start = links.zero + jnp.finfo(h.dtype).max, solution, force
    return lax.scan(iterate, start, length=_MOST_ITERATIONS)[0][1:]
