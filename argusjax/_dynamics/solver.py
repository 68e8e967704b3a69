"""One substep's change of velocity, with every joint on the right piece of its law.

Each joint's mode is guessed from what it felt a substep ago, and the tree is solved exactly for
those modes. If what a joint then feels puts it on another piece, the pass is repeated. Most
substeps need one pass.

Such a search can cycle. After `_OPEN_PASSES`, a mode only changes to keep a cap or a limit, and
never back, and a joint that would reach a limit stops where it is. That ends the search with all of
those respected, and some joint on a neighbouring piece of its law for one substep.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.articulated import factor, spread
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.law import AT_LIMIT, SATURATED, STUCK, TRACKING, Felt, Law, Mode
from argusjax._dynamics.links import Links, Velocity
from argusjax._dynamics.loops import Welded, WeldTargets, at_most, close_loops
from argusjax._math.derivatives import differentiated_as, kept, with_tangent_of
from argusjax._math.records import masked, record, select, zeros_like
from argusjax._math.solve import TINY
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

_OPEN_PASSES = 12
# Two pieces whose velocities differ by fewer rounding errors than this are as good as each other.
_TOLERANCE = 64


@record
class Problem:
    frames: Frames
    law: Law
    impulses: Spatial  # on each link, about its pivot
    weld_targets: WeldTargets | None
    gyroscopic: Vec3  # what each lone body's spin gains by itself


@record
class Solution:
    change: Velocity
    felt: Felt
    tension: jax.Array
    welded: Welded | None


def solve(tree: Topology, links: Links, problem: Problem, guess: Felt) -> tuple[Solution, Mode]:
    found, modes = kept(_search(tree, *lax.stop_gradient((links, problem, guess))))
    if found.welded is not None:
        problem = _after(problem, found.welded)

    def last_pass(found: Solution, *given: Any) -> Solution:
        return with_tangent_of(_pass(tree, *given), found)

    # The solution is smooth within its modes, so only the last pass is differentiated.
    return differentiated_as(
        last_pass, lambda found, *_: found, found, links, problem, modes
    ), modes


def _search(tree: Topology, links: Links, problem: Problem, guess: Felt) -> tuple[Solution, Mode]:
    law = problem.law

    def repeat(search: tuple[Any, ...]) -> tuple[Any, ...]:
        count, _, modes, last = search
        solution = _pass(tree, links, _after(problem, last.welded), modes)
        felt, change = solution.felt, solution.change.joint
        better = lax.cond(count < _OPEN_PASSES, _improved, _made_safe, law, modes, felt, change)
        moved = (better.regime != modes.regime) | (better.side != modes.side)
        return count + 1, (moved | (better.slip != modes.slip)).any(axis=0), better, solution

    def unsettled(search: tuple[Any, ...]) -> jax.Array:
        return search[1].any() & (search[0] <= _OPEN_PASSES + 2 * len(tree.links))

    zero = jnp.zeros_like(law.velocity)
    targets = problem.weld_targets
    welds = None if targets is None else Welded(zeros_like(targets.change), jnp.ones_like(zero[0]))
    nothing = Solution(Velocity(zero, Spatial.full(zero)), Felt(zero, zero), zero, welds)
    start = (0, jnp.ones(zero.shape[1:], bool), law.solution(guess)[0], nothing)
    _, _, modes, solution = lax.while_loop(unsettled, repeat, start)
    return solution, modes


def _after(problem: Problem, welded: Welded | None) -> Problem:
    """A repair that one pass has scaled down stays down, or the search would cycle over it."""
    return replace(problem, weld_targets=at_most(problem.weld_targets, welded))


def _improved(law: Law, modes: Mode, felt: Felt, change: jax.Array) -> Mode:
    """For each joint that is on the wrong piece, the next piece towards the right one."""
    right, own_change = law.solution(felt)
    size = (
        jnp.abs(law.velocity) + jnp.abs(change) + jnp.abs(felt.impulse) / (felt.inertia + law.drag)
    )
    wrong = jnp.abs(own_change - change) > _TOLERANCE * jnp.finfo(size.dtype).eps * size
    # What jumps from one cap or limit to the opposite one tends to jump back, so stop half way.
    extreme = (right.regime == SATURATED) | ((right.regime == AT_LIMIT) & (law.least < law.most))
    reverses = extreme & (right.regime == modes.regime) & (right.side != modes.side)
    regime = jnp.where(reverses, jnp.where(law.cap > 0, TRACKING, SATURATED), right.regime)
    slides = (modes.regime < STUCK) & (right.regime < STUCK)
    sticks = slides & (right.slip * modes.slip < 0) & law.may_stop()
    return select(
        law.movable & wrong, replace(right, regime=jnp.where(sticks, STUCK, regime)), modes
    )


def _made_safe(law: Law, modes: Mode, felt: Felt, change: jax.Array) -> Mode:
    """Change only the modes that break a cap or meet a limit, and never back."""
    needed = law.needed_impulse(modes, felt, change)
    over = (modes.regime < SATURATED) & (jnp.abs(needed) > law.cap)
    past = change - jnp.clip(change, law.least, law.most)
    out = (modes.regime < AT_LIMIT) & (past != 0)
    safe = select(
        out,
        Mode(AT_LIMIT, jnp.sign(past), modes.slip),
        Mode(SATURATED, jnp.sign(needed), modes.slip),
    )
    safe = select(law.movable & (over | out), safe, modes)
    # A limit that cannot let go would drag its joint up to it, at any speed. Stopping never does.
    stops = (safe.regime == AT_LIMIT) & law.may_stop()
    return replace(safe, regime=jnp.where(stops, STUCK, safe.regime))


@partial(jax.jit, static_argnums=0, inline=True)
def _pass(tree: Topology, links: Links, problem: Problem, modes: Mode) -> Solution:
    frames = problem.frames
    factors, gathered = factor(tree, links, frames, problem.impulses, problem.law.row(modes))
    response = spread(tree, links, frames, factors, gathered)
    root, welds = gathered.root, None
    if problem.weld_targets is not None:
        response, welds = close_loops(tree, links, frames, factors, response, problem.weld_targets)
        root = masked(links.free, response.link)
    felt = Felt(jnp.maximum(factors.inertia, TINY), response.outside)
    return Solution(Velocity(response.joint, root), felt, gathered.pull, welds)
