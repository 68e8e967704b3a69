"""The exact solve of the tree and its joints, by an active-set method (Nocedal and Wright 2006).

Each joint's mode is guessed from the last substep, and the articulated-body algorithm solves the
tree exactly for those modes. If that puts a joint on another piece of its model, the pass is
repeated. Most substeps need one pass.

Such a search can cycle. After `_OPEN_PASSES`, a mode only changes to keep a cap or a limit, and
never back, and a joint that would reach a limit stops where it is. That ends the search with all of
those respected, and some joint on a neighbouring piece of its model for one substep.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.joints.holding import SOFTER, SOFTEST, softened
from argusjax._dynamics.joints.model import (
    AT_LIMIT,
    SATURATED,
    STUCK,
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

_OPEN_PASSES = 12
# Two pieces whose velocities differ by fewer rounding errors than this are as good as each other.
_TOLERANCE = 64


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
    joints = problem.joints

    def repeat(search: tuple[Any, ...]) -> tuple[Any, ...]:
        count, _, modes, last = search
        solution = _stiffest_pass(tree, _after(problem, last), modes, last)
        result = (
            _at_softness(joints, solution.softness),
            modes,
            solution.effective,
            solution.change.joint,
        )
        better = lax.cond(count < _OPEN_PASSES, _improved, _made_safe, *result)
        moved = (better.regime != modes.regime) | (better.side != modes.side)
        return count + 1, (moved | (better.slip != modes.slip)).any(), better, solution

    def unsettled(search: tuple[Any, ...]) -> jax.Array:
        return search[1] & (search[0] <= _OPEN_PASSES + 2 * len(tree.links))

    zero, targets = jnp.zeros_like(joints.velocity), problem.weld_targets
    still, none = Spatial.full(zero), problem.links.zero
    welds = None if targets is None else WeldImpulses(zeros_like(targets.change), none + 1, none)
    softness = None if joints.motor.softening is None else none
    nothing = TreeSolution(Velocity(zero, still), still, zeros_like(guess), zero, welds, softness)
    start = 0, jnp.array(True), joints.solution(guess)[0], nothing
    _, _, modes, solution = lax.while_loop(unsettled, repeat, start)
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


def _improved(
    joints: JointModel, modes: Mode, effective: EffectiveInertia, change: jax.Array
) -> Mode:
    """Move each joint that is on the wrong piece to the next piece towards the right one."""
    right, own_change = joints.solution(effective)
    driven = jnp.abs(effective.bias) / (effective.inertia + joints.passive.slope)
    size = jnp.abs(joints.velocity) + jnp.abs(change) + driven
    wrong = jnp.abs(own_change - change) > _TOLERANCE * jnp.finfo(size.dtype).eps * size
    # A joint that jumps from one cap or limit to the opposite one tends to jump back, so it stops
    # half way.
    at_a_limit = (right.regime == AT_LIMIT) & (joints.lower < joints.upper)
    extreme = (right.regime == SATURATED) | at_a_limit
    reverses = extreme & (right.regime == modes.regime) & (right.side != modes.side)
    regime = jnp.where(reverses, jnp.where(joints.motor.cap > 0, TRACKING, SATURATED), right.regime)
    slides = (modes.regime < STUCK) & (right.regime < STUCK)
    sticks = slides & (right.slip * modes.slip < 0) & joints.may_stop()
    better = replace(right, regime=jnp.where(sticks, STUCK, regime))
    return select(joints.movable & wrong, better, modes)


def _made_safe(
    joints: JointModel, modes: Mode, effective: EffectiveInertia, change: jax.Array
) -> Mode:
    """Change only the modes that break a cap or meet a limit, and never back."""
    needed = joints.uncapped_impulse(modes, effective, change)
    over_cap = (modes.regime < SATURATED) & (jnp.abs(needed) > joints.motor.cap)
    past = change - jnp.clip(change, joints.lower, joints.upper)
    past_limit = (modes.regime < AT_LIMIT) & (past != 0)
    limited = Mode(AT_LIMIT, jnp.sign(past), modes.slip)
    safe = select(past_limit, limited, Mode(SATURATED, jnp.sign(needed), modes.slip))
    safe = select(joints.movable & (over_cap | past_limit), safe, modes)
    # A limit that cannot let go would drag its joint up to it, at any speed. Stopping never does.
    stops = (safe.regime == AT_LIMIT) & joints.may_stop()
    return replace(safe, regime=jnp.where(stops, STUCK, safe.regime))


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
