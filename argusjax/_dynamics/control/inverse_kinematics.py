"""Inverse kinematics of one world, by the Levenberg-Marquardt method with restarts.

The damping is the squared error (Sugihara 2011), so steps are short far from the goal and Newton's
near it. A joint on a limit drops out of a step that would press it further. A search that stalls
starts again from the next of a fixed sequence of poses, and the best result is kept. Its derivative
is that of one more step from the solution, by the implicit function theorem.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.state import TURN, State
from argusjax._data.topology import Topology
from argusjax._dynamics.control.dynamics import point_jacobian
from argusjax._dynamics.control.posture import Coordinates, Posture, own_links
from argusjax._dynamics.tree.links import read_links
from argusjax._math.derivatives import differentiated_as, with_tangent_of
from argusjax._math.indexing import NONE, rows, scattered, take
from argusjax._math.lists import dot
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record, select
from argusjax._math.solve import FactoredDense
from argusjax._math.vector import Vec3

# A radian of error counts as this many metres.
LEVER = 0.25
_STARTS, _MOST_STEPS = 48, 100
# A search has stalled once so many steps in a row have not cut the squared error to this share.
_PATIENCE, _PROGRESS = 8, 0.7
_LEAST_DAMPING = 1e-7


@record
class Goal:
    """A frame on a body should have this pose in the world. Either part may be None."""

    point: jax.Array  # This and the next are the frame's pose in the body's.
    turn: jax.Array
    position: jax.Array | None
    orientation: jax.Array | None
    tolerance: jax.Array


@record
class _Search:
    positions: jax.Array
    best: jax.Array
    least: jax.Array  # This is the squared error of `best`.
    mark: jax.Array  # This was the squared error when this search last made progress.
    idle: jax.Array
    steps: jax.Array
    starts: jax.Array


def inverse_kinematics(
    tree: Topology, chosen: Coordinates, body: int, state: State, goal: Goal
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Return the joints' positions, and the distance and the angle that are left."""
    found = _search(_Problem(tree, chosen, body, *lax.stop_gradient((state, goal))))

    def corrected(found: Any, state: State, goal: Goal) -> Any:
        problem, positions = _Problem(tree, chosen, body, state, goal), found[0]
        error, matrix = problem.linearised(positions)
        inside = (problem.low < positions) & (positions < problem.high)
        matrix, damping = lax.stop_gradient((masked(inside, matrix), _damping(error)))
        step = _step(matrix, error, damping)
        left = with_tangent_of(error - (matrix * step).sum(axis=1), error)
        return with_tangent_of((step, *_sizes(left)), found)

    return differentiated_as(corrected, lambda found, *_: found, found, state, goal)


class _Problem:
    def __init__(
        self, tree: Topology, chosen: Coordinates, body: int, state: State, goal: Goal
    ) -> None:
        self._tree, self._chosen, self._body, self.goal = tree, chosen, body, goal
        self._links, self._placement, self._velocity = read_links(tree, state)
        joints, self._own = np.array(chosen.joints, int), own_links(tree, chosen)
        self.start, alive = (
            rows(state.joints.position, joints),
            rows(self._links.jointed, self._own),
        )
        limits = rows((state.limits.low, state.limits.high), joints)
        self.low, self.high = select(alive, limits, (self.start, self.start))
        self.turns = tree.joints_are("revolute")[joints]
        self._base = None if chosen.base == NONE else state.bodies.pose(np.array([chosen.base]))

    def linearised(self, positions: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the error `(6,)`, and its Jacobian, with the angles scaled by `LEVER`."""
        tree, goal, moving = self._tree, self.goal, np.flatnonzero(self._own != NONE)
        travel = scattered(rows(positions - self.start, moving), self._own[moving], len(tree.links))
        at = replace(self._placement, travel=travel)
        posture = Posture(tree, self._chosen, self._links, at, self._velocity)
        origin, orientation = posture.pose(self._body)
        point = origin + orientation.rotate(Vec3.of(goal.point))
        orientation = orientation * Quat.of(goal.turn)
        place = point if goal.position is None else Vec3.of(goal.position)
        turn = orientation if goal.orientation is None else Quat.of(goal.orientation)
        if self._base is not None:
            # The tree's root stays, and the base should. So the goal moves with the base instead.
            before, after = (
                jax.tree.map(lambda a: a[0], self._base),
                posture.pose(self._chosen.base),
            )
            moved = after[1] * before[1].inverse()
            carried = after[0] + moved.rotate(place - before[0]), moved * turn
            place, turn = select(
                posture.of_body(posture.with_base(), self._body), carried, (place, turn)
            )
        errors = place - point, (turn * orientation.inverse()).rotation_vector()
        weights = np.repeat([goal.position is not None, LEVER * (goal.orientation is not None)], 3)
        weights = weights.astype(positions.dtype)
        matrix = point_jacobian(posture, self._body, point)
        return jnp.stack(jax.tree.leaves(errors)) * weights, matrix * weights[:, None]

    def allowed(self, positions: jax.Array) -> jax.Array:
        """Take whole turns towards the start as far as the limits let, and keep within those."""
        turns = jnp.round((self.start - positions) * (1 / TURN))
        fewest, most = ((end - positions) * (1 / TURN) for end in (self.low, self.high))
        fewest, most = jnp.ceil(fewest), jnp.floor(most)
        turns = masked(self.turns & (fewest <= most), jnp.clip(turns, fewest, most))
        return jnp.clip(positions + turns * TURN, self.low, self.high)


def _search(problem: _Problem) -> tuple[jax.Array, jax.Array, jax.Array]:
    start = problem.allowed(problem.start)
    shares = np.random.default_rng(0).random((_STARTS, len(start))).astype(start.dtype)
    low, high = problem.low, problem.high
    is_wide = (high - low > TURN) & (problem.turns | (high - low > 1e6))
    first, span = select(is_wide, (start - TURN / 2, TURN + 0 * start), (low, high - low))
    enough = jnp.square(problem.goal.tolerance / 8)

    def advance(carry: tuple[_Search, jax.Array]) -> tuple[_Search, jax.Array]:
        now, kept = carry
        error, matrix = problem.linearised(now.positions)
        square, push = dot(error, error), dot(matrix, error[:, None])
        blocked = ((now.positions <= low) & (push < 0)) | ((now.positions >= high) & (push > 0))
        step = _step(masked(~blocked, matrix), error, _damping(error))
        # An equally good pose from a later start is no reason to leave the nearer one.
        improves = square < now.least * jnp.where(now.starts > 0, 0.99, 1)
        best, least, kept = select(
            improves, (now.positions, square, error), (now.best, now.least, kept)
        )
        gains = square < _PROGRESS * now.mark
        mark, idle = select(gains, (square, none), (now.mark, now.idle + 1))
        onwards = _Search(now.positions + step, best, least, mark, idle, now.steps + 1, now.starts)
        positions = first + span * take(shares, now.starts)
        anew = _Search(positions, best, least, never, none, none, now.starts + 1)
        stalls = (idle >= _PATIENCE) | (now.steps >= _MOST_STEPS)
        # A search that is within the tolerance, and stalls at the rounding, is done.
        anew = replace(anew, starts=jnp.where(least < 16 * enough, _STARTS + 1, anew.starts))
        after = select(stalls, anew, onwards)
        return replace(after, positions=problem.allowed(after.positions)), kept

    def goes_on(carry: tuple[_Search, jax.Array]) -> jax.Array:
        return (carry[0].least > enough) & (carry[0].starts <= _STARTS)

    never, none = jnp.full((), jnp.inf, start.dtype), jnp.int32(0)
    search = _Search(start, start, never, never, none, none, none)
    end, error = lax.while_loop(goes_on, advance, (search, jnp.full(6, jnp.nan, start.dtype)))
    return end.best, *_sizes(error)


def _sizes(error: jax.Array) -> tuple[jax.Array, jax.Array]:
    return Vec3.of(error[:3]).norm(), Vec3.of(error[3:]).norm() * (1 / LEVER)


def _damping(error: jax.Array) -> jax.Array:
    return dot(error, error) * 0.25 + _LEAST_DAMPING


def _step(matrix: jax.Array, error: jax.Array, damping: jax.Array) -> jax.Array:
    """Return `Jᵀ (J Jᵀ + damping)⁻¹ error`."""
    gram = (matrix[:, None] * matrix[None]).sum(axis=2) + np.eye(6, dtype=error.dtype) * damping
    factored = FactoredDense.of(gram, jnp.full_like(error, _LEAST_DAMPING / 2))
    return dot(matrix, factored.solve(error)[:, None])
