"""One substep's change of velocity, with every joint on the right piece of its law.

Each joint's mode is guessed from what it felt a substep ago, and the tree is solved exactly for
those modes. If what a joint then feels puts it on another piece, the pass is repeated. Most
substeps need one pass.

Such a search can cycle. After `_OPEN_PASSES`, a joint may only move to a later regime, which ends
the search with every cap and limit respected, at worst with a joint held a substep too long.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.articulated import factor, spread
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.law import AT_LIMIT, Felt, Law, Mode
from argusjax._dynamics.links import Links, Velocity
from argusjax._dynamics.loops import close_loops
from argusjax._math.backend import once
from argusjax._math.records import masked, record, select, zeros_like
from argusjax._math.solve import TINY
from argusjax._math.spatial import Spatial

_OPEN_PASSES = 8
# Two pieces whose velocities differ by fewer rounding errors than this are as good as each other.
_TOLERANCE = 64


@record
class Problem:
    links: Links
    frames: Frames
    law: Law
    impulses: Spatial  # on each link, about its pivot
    weld_targets: Spatial | None


@record
class Solution:
    change: Velocity
    felt: Felt
    tension: jax.Array
    weld_impulses: Spatial | None


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def solve(tree: Topology, problem: Problem, guess: Felt) -> tuple[Solution, Mode]:
    law = problem.law

    def repeat(search: tuple[Any, ...]) -> tuple[Any, ...]:
        count, _, modes, _ = search
        solution = _pass(tree, problem, modes)
        felt, change = solution.felt, solution.change.joint
        better, own_change = law.solution(felt)
        better = once(better)
        size = (
            jnp.abs(law.velocity)
            + jnp.abs(change)
            + jnp.abs(felt.impulse) / (felt.inertia + law.drag)
        )
        wrong = law.movable & (
            jnp.abs(own_change - change) > _TOLERANCE * jnp.finfo(size.dtype).eps * size
        )
        later = better.regime > modes.regime
        other = (
            (better.regime != modes.regime)
            | (better.side != modes.side)
            | (better.slip != modes.slip)
        )
        wrong &= jnp.where(count < _OPEN_PASSES, other, later)
        # A world without a wrong mode keeps its result, bit for bit, whatever its neighbours need.
        return count + 1, wrong.any(), select(wrong, better, modes), solution

    def unsettled(search: tuple[Any, ...]) -> jax.Array:
        return search[1] & (search[0] <= _OPEN_PASSES + AT_LIMIT * len(tree.links))

    zero = jnp.zeros_like(law.velocity)
    nothing = Solution(
        Velocity(zero, Spatial.full(zero)), Felt(zero, zero), zero, zeros_like(problem.weld_targets)
    )
    modes, solution = lax.while_loop(unsettled, repeat, (0, True, law.solution(guess)[0], nothing))[
        2:
    ]
    return solution, modes


@solve.defjvp
def _solve_jvp(tree: Topology, primals: Any, tangents: Any) -> Any:
    # The solution is smooth within its modes, so only the last pass is differentiated.
    modes = solve(tree, *lax.stop_gradient(primals))[1]
    solution, slope = jax.jvp(
        lambda problem: _pass(tree, problem, modes), primals[:1], tangents[:1]
    )
    return (solution, modes), (slope, zeros_like(modes))


def _pass(tree: Topology, problem: Problem, modes: Mode) -> Solution:
    links, frames = problem.links, problem.frames
    factors, gathered = factor(tree, links, frames, problem.impulses, problem.law.row(modes))
    response = spread(tree, links, frames, factors, gathered)
    root, welds = gathered.root, None
    if problem.weld_targets is not None:
        response, welds = close_loops(tree, links, frames, factors, response, problem.weld_targets)
        root = masked(links.free, response.link)
    felt = Felt(jnp.maximum(factors.inertia, TINY), response.outside)
    return Solution(Velocity(response.joint, root), felt, gathered.pull, welds)
