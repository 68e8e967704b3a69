"""The exact solve of the tree and its joints, by an active-set method (Nocedal and Wright 2006).

Each joint's mode is guessed from the last substep, and the articulated-body algorithm solves the
tree exactly for those modes. If that puts a joint on another piece of its model, the pass is
repeated. Most substeps need one pass.

`pivoting` has the rules for the next pass's modes. The quick one can cycle, so after
`_NEWTON_PASSES` the search starts again with the one that cannot.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.joints import pivoting
from argusjax._dynamics.joints.holding import SOFTER, SOFTEST, softened
from argusjax._dynamics.joints.model import (
    TRACKING,
    EffectiveInertia,
    JointModel,
    Mode,
)
from argusjax._dynamics.tree.articulated_inertia import articulated_inertia, velocity_changes
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._dynamics.tree.links import Links, Velocity
from argusjax._dynamics.tree.loops import WeldImpulses, WeldTargets, close_loops
from argusjax._math.derivatives import differentiated_as, kept, with_tangent_of
from argusjax._math.records import masked, record, select, zeros_like
from argusjax._math.solve import TINY
from argusjax._math.spatial import Spatial

_NEWTON_PASSES = 6
# Following a path takes a pass for each corner. In random chains that is at most four for a link.
_PASSES_PER_LINK = 6


@record
class TreeProblem:
    links: Links
    frames: Frames
    joints: JointModel
    impulses: Spatial  # These act on each link, about its pivot.
    weld_targets: WeldTargets | None


@record
class TreeSolution:
    change: Velocity
    link: Spatial  # Each link's velocity changes by this.
    effective: EffectiveInertia
    tension: jax.Array
    welds: WeldImpulses | None
    softness: jax.Array | None = None  # The holding motors of loops were softened by this.


def solve_tree(
    tree: Topology, problem: TreeProblem, guess: EffectiveInertia
) -> tuple[TreeSolution, Mode]:
    found, modes = kept(_search(tree, *lax.stop_gradient((problem, guess))))

    def last_pass(found: TreeSolution, problem: TreeProblem, modes: Mode) -> TreeSolution:
        return with_tangent_of(_pass(tree, _after(problem, found), modes, found.softness), found)

    # The solution is smooth within its modes, so only the last pass is differentiated.
    return differentiated_as(last_pass, lambda found, *_: found, found, problem, modes), modes


def _search(
    tree: Topology, problem: TreeProblem, guess: EffectiveInertia
) -> tuple[TreeSolution, Mode]:
    first_modes, links = problem.joints.solution(guess)[0], len(tree.links)
    last_followed = _NEWTON_PASSES + _PASSES_PER_LINK * links

    def repeat(search: tuple[Any, ...]) -> tuple[Any, ...]:
        count, _, modes, bias, last = search
        solution = _stiffest_pass(tree, _after(problem, last), modes, last)
        joints = _at_softness(problem.joints, solution.softness)
        effective, change = solution.effective, solution.change.joint
        wrong, right = pivoting.wrong_modes(joints, effective, change)

        def cautious() -> tuple[Mode, jax.Array]:
            goal = effective.bias + (guess.inertia - effective.inertia) * change
            followed = pivoting.followed(joints, modes, wrong, replace(guess, bias=bias), goal)
            safe = pivoting.made_safe(joints, modes, effective, change), bias
            return select(count < last_followed, followed, safe)

        quick = pivoting.improved(joints, modes, wrong, right), bias
        better, bias = lax.cond(count < _NEWTON_PASSES, lambda: quick, cautious)
        moved = (better.regime != modes.regime) | (better.side != modes.side)
        moved = (moved | (better.slip != modes.slip)).any()
        better = select(moved & (count == _NEWTON_PASSES - 1), first_modes, better)
        return count + 1, moved, better, bias, solution

    def unsettled(search: tuple[Any, ...]) -> jax.Array:
        return search[1] & (search[0] <= last_followed + 2 * links)

    zero, targets = jnp.zeros_like(guess.bias), problem.weld_targets
    still, none = Spatial.full(zero), problem.links.zero
    welds = None if targets is None else WeldImpulses(zeros_like(targets.change), none + 1, none)
    softness = None if problem.joints.motor.softening is None else none
    nothing = TreeSolution(Velocity(zero, still), still, zeros_like(guess), zero, welds, softness)
    start = 0, jnp.array(True), first_modes, guess.bias, nothing
    _, _, modes, _, solution = lax.while_loop(unsettled, repeat, start)
    return solution, modes


def _after(problem: TreeProblem, last: TreeSolution) -> TreeProblem:
    """A repair that one pass has scaled down stays down, or the search would cycle over it."""
    if problem.weld_targets is None or last.welds is None:
        return problem
    return replace(problem, weld_targets=problem.weld_targets.within(last.welds.share))


def _at_softness(joints: JointModel, softness: jax.Array | None) -> JointModel:
    return joints if softness is None else replace(joints, motor=softened(joints.motor, softness))


def _stiffest_pass(
    tree: Topology, problem: TreeProblem, modes: Mode, like: TreeSolution
) -> TreeSolution:
    """Make a pass with the stiffest holding motors that leave the loops all their rows.

    A first pass with the softest motors, marked by a softness of -1, tells how many rows that is.
    """
    softening, zero = problem.joints.motor.softening, problem.links.zero
    if softening is None:
        return _pass(tree, problem, modes, None)

    def attempt(search: tuple[Any, ...]) -> tuple[Any, ...]:
        _, softness, rank, _ = search
        solution = _pass(tree, problem, modes, jnp.where(softness < 0, SOFTEST, softness))
        assert solution.welds is not None
        rank = jnp.where(softness < 0, solution.welds.rank, rank)
        again = (softness < 0) | ((solution.welds.rank < rank) & (softness < SOFTEST))
        return again, jnp.where(softness > 0, softness * SOFTER, softness + 1), rank, solution

    first = jnp.where((softening.in_loop & (modes.regime == TRACKING)).any(), -1, zero)
    return lax.while_loop(lambda search: search[0], attempt, (True, first, zero, like))[3]


@partial(jax.jit, static_argnums=0, inline=True)
def _pass(
    tree: Topology, problem: TreeProblem, modes: Mode, softness: jax.Array | None
) -> TreeSolution:
    links, frames = problem.links, problem.frames
    joints = _at_softness(problem.joints, softness).piece(modes)
    inertias, bias = articulated_inertia(tree, links, frames, problem.impulses, joints)
    response, root, welds = velocity_changes(tree, links, frames, inertias, bias), bias.root, None
    if problem.weld_targets is not None:
        response, welds = close_loops(tree, links, frames, inertias, response, problem.weld_targets)
        root = masked(links.free, response.link)
    effective = EffectiveInertia(jnp.maximum(inertias.inertia, TINY), response.bias)
    return TreeSolution(
        Velocity(response.joint, root), response.link, effective, bias.tension, welds, softness
    )
