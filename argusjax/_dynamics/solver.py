"""One substep's change of velocity, with every joint on the right piece of its law.

A pass picks each joint's mode on the way up, from the impulse that its subtree gives and a guess
at the `drag` that its parent's motion and the loops will add, and then solves the tree exactly.
If the true drag puts some joint on another piece, the pass is repeated with that drag. Most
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
from argusjax._dynamics.drives import AT_LIMIT, Drives, Law, Mode
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.links import Links, Velocity
from argusjax._dynamics.loops import close_loops
from argusjax._math.records import masked, record, select, zeros_like
from argusjax._math.spatial import Spatial

_OPEN_PASSES = 8
# Two pieces whose velocities differ by fewer rounding errors than this are as good as each other.
_TOLERANCE = 64


@record
class Problem:
    links: Links
    frames: Frames
    drives: Drives
    velocity: jax.Array  # of the joints
    travel: jax.Array
    impulses: Spatial  # on each link, about its pivot
    weld_targets: Spatial | None


@record
class Solution:
    change: Velocity
    motor_impulse: jax.Array
    weld_impulses: Spatial | None
    drag: jax.Array


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def solve(tree: Topology, h: float, problem: Problem, drag: jax.Array) -> Solution:
    """`drag` is the first guess, best taken from the substep before."""
    return _search(tree, h, problem, drag)[0]


@solve.defjvp
def _solve_jvp(tree: Topology, h: float, primals: Any, tangents: Any) -> tuple[Solution, Solution]:
    # The solution is smooth within its modes, so only the last pass is differentiated.
    modes = _search(tree, h, *lax.stop_gradient(primals))[1]

    def last_pass(problem: Problem) -> Solution:
        return _pass(tree, h, problem, None, modes, None)[0]

    return jax.jvp(last_pass, primals[:1], tangents[:1])


def _search(tree: Topology, h: float, problem: Problem, drag: jax.Array) -> tuple[Solution, Mode]:
    def repeat(search: Any) -> Any:
        count, settled, solution, modes = search
        late = count >= _OPEN_PASSES
        # A settled world keeps its modes, and so its result, whatever its neighbours need.
        bar = jnp.where(settled, AT_LIMIT + 1, jnp.where(late, 1, -AT_LIMIT)).astype(drag.dtype)
        solution, modes, better = _pass(tree, h, problem, solution.drag, modes, bar)
        wrong = better >= jnp.where(count + 1 >= _OPEN_PASSES, 1, -AT_LIMIT)
        return count + 1, settled | ~wrong.any(axis=0), solution, modes

    def unsettled(search: Any) -> jax.Array:
        return ~search[1].all() & (search[0] < _OPEN_PASSES + AT_LIMIT * len(tree.links))

    zero = jnp.zeros_like(drag)
    start = Solution(
        Velocity(zero, Spatial.full(zero)), zero, zeros_like(problem.weld_targets), drag
    )
    search = (0, jnp.zeros(drag.shape[1:], bool), start, Mode(zero, zero, zero))
    return lax.while_loop(unsettled, repeat, search)[2:]


def _pass(
    tree: Topology,
    h: float,
    problem: Problem,
    drag: jax.Array | None,
    modes: Mode,
    bar: jax.Array | None,
) -> tuple[Solution, Mode, jax.Array]:
    """Solve the tree once. A joint leaves its mode only for one at least `bar` regimes later.

    Also returns, for each joint whose mode turns out wrong, by how many regimes.
    """
    links, frames = problem.links, problem.frames

    def joint_law(inputs: Any, felt: jax.Array, along: jax.Array, tension: jax.Array) -> Any:
        drives, velocity, travel, drag, mode = inputs
        law = Law.of(drives, h, velocity, travel, felt, tension)
        if bar is not None:
            chosen = law.mode(along - drag)
            mode = select(chosen.regime - mode.regime >= bar, chosen, mode)
        return *law.solve(mode, along), (law, mode)

    inputs = (problem.drives, problem.velocity, problem.travel, drag, modes)
    factors, gathered, (law, modes) = factor(
        tree, links, frames, problem.impulses, joint_law, inputs
    )
    response = spread(tree, links, frames, factors, gathered)
    root, welds = gathered.root, None
    if problem.weld_targets is not None:
        response, welds = close_loops(tree, links, frames, factors, response, problem.weld_targets)
        root = masked(links.free, response.link)

    right = law.mode(response.outside)
    error = jnp.abs(law.solve(right, response.outside)[0] - response.joint)
    size = jnp.abs(law.velocity) + jnp.abs(response.joint) + jnp.abs(response.outside) / law.inertia
    differs = (right.regime != modes.regime) | (right.side != modes.side) | (right.slip != modes.slip)
    wrong = differs & (error > _TOLERANCE * jnp.finfo(size.dtype).eps * size)
    solution = Solution(
        change=Velocity(response.joint, root),
        motor_impulse=law.motor_impulse(modes, response.outside, response.joint),
        weld_impulses=welds,
        drag=gathered.along - response.outside,
    )
    return solution, modes, jnp.where(wrong, right.regime - modes.regime, -AT_LIMIT - 1)
