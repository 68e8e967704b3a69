"""The derivative of a solved system, by the implicit function theorem.

At the solution, each block's `proximal` returns the impulses `λ` that it is given. So if a change
of the system would move that result by `r`, the solution moves by `δλ = A δλ + B y yᵀ δλ + r`. `A`
and `B` are the block's slopes by its impulses and by its velocities. They say whether a contact is
open, sticks or slides, and whether a motor is at its cap. This linear system is solved once, and
its transpose in reverse mode, however many steps the search took.

Redundant rows make it singular. So whatever is inverted has `A` scaled to just under itself, which
gives a rigid row a slight compliance, and iterative refinement takes that out again. Refinement is
slow where a heavy load passes through something light, so it is `accelerated`. That goes by the
velocities alone, and so leaves the split of a load among redundant rows as it is.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._dynamics.constraints.base import Blocks, ConstraintModel, Solved, any_indexed
from argusjax._dynamics.constraints.gauss_seidel import finished, started
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, ScaledVelocity
from argusjax._math.anderson import accelerated
from argusjax._math.derivatives import fixed_point, guarded_function, with_tangent_of, within_range
from argusjax._math.lists import dot, row_at, scan_used, with_row
from argusjax._math.records import masked, record, scaled, zeros_like
from argusjax._math.solve import TINY, GaussJordan, small_inverse

# The compliance is this share of a row's own mobility. Much less would magnify what the search has
# left unsolved among redundant rows.
_SLIGHT = 1e-3
# Refinement ends when it changes the velocities by this share, or after so many rounds. A round is
# one direct solve, or else a few sweeps, of whose error a change tells less.
_DIRECT_SHARE, _DIRECT_ROUNDS = 3e-3, 12
_SWEPT_SHARE, _SWEPT_ROUNDS, _SWEEPS = 2e-5, 40, 6

_Guess = tuple[ScaledVelocity, list[jax.Array]]  # The unknowns `z`, with `u = yᵀ after z`.


@record
class _Slopes:
    """A block's rows of `own z - before y yᵀ after z = right`. Its matrices are (rows, rows)."""

    own: jax.Array
    before: jax.Array | None  # One of these two is the identity, and left out.
    after: jax.Array | None

    def transposed(self) -> "_Slopes":
        return jax.tree.map(lambda a: a.mT, _Slopes(self.own, self.after, self.before))

    def softened(self) -> jax.Array:
        return self.own * (1 - _SLIGHT) + _SLIGHT * np.eye(len(self.own), dtype=self.own.dtype)

    def residual(self, right: jax.Array, z: jax.Array, speeds: PerRow) -> jax.Array:
        return right - _times(self.own, z) + _times(self.before, jnp.stack(speeds))


def with_derivative(found: list[Solved], system: list[Blocks], rest: ScaledVelocity) -> Any:
    """Return what was found, with the derivative of the exact solution."""
    impulses = fixed_point(_updated, _moved, [own.impulses for own in found], system, rest)
    return with_tangent_of(finished(system, started(system, impulses, rest)), found)


def _proximal(model: ConstraintModel, impulses: PerRow, velocities: PerRow) -> PerRow:
    return model.proximal(impulses, velocities, zeros_like(velocities), jnp.ones_like(impulses[0]))


def _at_each_block(
    function: Callable[..., Any], impulses: list[PerRow], system: list[Blocks], rest: ScaledVelocity
) -> list[Any]:
    def visit(u: ScaledVelocity, _: None, block: tuple[Jacobian, ConstraintModel, PerRow]) -> Any:
        return None, function(block[1], block[2], block[0].velocities(u))

    u = started(system, impulses, rest).velocity
    return [
        scan_used(visit, u, None, (blocks.jacobian, blocks.model, own), blocks.used, is_read=False)[
            1
        ]
        for blocks, own in zip(system, impulses, strict=True)
    ]


_updated = partial(_at_each_block, _proximal)


def _slopes(model: ConstraintModel, impulses: PerRow, velocities: PerRow) -> _Slopes:
    count, dtype = len(impulses), impulses[0].dtype

    def update(both: jax.Array) -> jax.Array:
        return jnp.stack(_proximal(model, tuple(both[:count]), tuple(both[count:])))

    slopes = jax.jacfwd(guarded_function(update))(jnp.stack([*impulses, *velocities]))
    return _Slopes(np.eye(count, dtype=dtype) - slopes[:, :count], slopes[:, count:], None)


def _moved(
    change: list[PerRow], impulses: list[PerRow], system: list[Blocks], rest: ScaledVelocity
) -> list[PerRow]:
    """Return `δλ` for this `r`."""
    slopes = _at_each_block(_slopes, impulses, system, rest)

    def solve(slopes: list[_Slopes], _: Any, right: list[jax.Array]) -> list[jax.Array]:
        # The right side is scaled to a size of one, so that no square overflows.
        right = [_used_rows(blocks, own) for blocks, own in zip(system, right, strict=True)]
        size = jnp.stack([jnp.abs(own).max() for own in right]).max()
        size = jnp.where(size > TINY**2, size, 1)
        problem = system, slopes, scaled(right, 1 / size), rest
        swept, direct = partial(_by_sweeps, *problem), partial(_directly, *problem)
        found = lax.cond(any_indexed(system), swept, direct) if len(rest.dense) else swept()
        return list(map(within_range, scaled(found, size)))

    moved = lax.custom_linear_solve(
        partial(_left_side, system, slopes, rest),
        [jnp.stack(own, axis=1) for own in change],
        partial(solve, slopes),
        partial(solve, [own.transposed() for own in slopes]),
    )
    return [tuple(own.T) for own in moved]


def _times(matrix: jax.Array | None, vector: jax.Array) -> jax.Array:
    """Multiply a vector, or each column of a matrix."""
    if matrix is None:
        return vector
    return dot(matrix.T.reshape(matrix.shape + (1,) * (vector.ndim - 1)), vector[:, None])


def _used_rows(blocks: Blocks, value: Any) -> Any:
    return jax.vmap(masked)(jnp.arange(len(blocks.warm_start[0])) < blocks.used, value)


def _left_side(
    system: list[Blocks], slopes: list[_Slopes], rest: ScaledVelocity, unknowns: list[jax.Array]
) -> list[jax.Array]:
    """Multiply by the system's matrix. Only second derivatives run this, and they transpose it."""
    dense, roots, found = rest.dense, rest.roots, []
    assert roots is not None
    for blocks, own, z in zip(system, slopes, unknowns, strict=True):
        jacobian, own = _used_rows(blocks, (blocks.jacobian, own))
        y, links = jnp.stack(jacobian.dense, axis=1), jnp.maximum(jacobian.root_links, 0)
        y_roots = jnp.stack(jacobian.roots, axis=1)
        dense = dense + (y * z[..., None]).sum((0, 1))
        roots = roots.at[links].add((y_roots * z[..., None]).sum(1).reshape(*links.shape, 6))
        found.append((own, z, y, y_roots, links))
    sides = []
    for own, z, y, y_roots, links in found:
        speeds = (y * dense).sum(2) + (y_roots * roots[links].reshape(len(z), 1, -1)).sum(2)
        sides.append((own.own * z[:, None] - own.before * speeds[:, None]).sum(2))
    return sides


def _speeds(guess: _Guess) -> jax.Array:
    return jnp.concatenate([part.ravel() for part in jax.tree.leaves(guess[0])])


def _directly(
    system: list[Blocks], slopes: list[_Slopes], right: list[jax.Array], rest: ScaledVelocity
) -> list[jax.Array]:
    """Eliminate the blocks' unknowns, and solve for the velocity `u = yᵀ after z`."""

    def gather(_: None, matrix: jax.Array, block: tuple[Jacobian, _Slopes]) -> Any:
        y, slopes = jnp.stack(block[0].dense), block[1]
        inverse = small_inverse(slopes.softened())
        gain = inverse if slopes.before is None else _times(inverse, slopes.before)
        stiffness = _times(slopes.after, gain)

        def added() -> jax.Array:
            pairs = zip(y, _times(stiffness, y), strict=True)
            return matrix - sum(push[:, None] * row for row, push in pairs)

        # An open contact or a saturated motor has no stiffness.
        return lax.cond((stiffness != 0).any(), added, lambda: matrix), (inverse, gain)

    def guess(u: ScaledVelocity, push: ScaledVelocity, block: Any) -> Any:
        jacobian, slopes, (inverse, _), right, z = block
        step = _times(inverse, slopes.residual(right, z, jacobian.velocities(u)))
        return jacobian.applied(push, tuple(_times(slopes.after, step))), z + step

    def correct(change: ScaledVelocity, u: ScaledVelocity, block: Any) -> Any:
        jacobian, slopes, (_, gain), _, z = block
        z += _times(gain, jnp.stack(jacobian.velocities(change)))
        return jacobian.applied(u, tuple(_times(slopes.after, z))), z

    def each(visit: Any, shared: ScaledVelocity, unknowns: list[jax.Array]) -> Any:
        u, better = still, []
        for blocks, *own in zip(system, slopes, inverses, right, unknowns, strict=True):
            u, z = scan_used(visit, shared, u, (blocks.jacobian, *own), blocks.used, zeroed=True)
            better.append(z)
        return u, better

    def refine(now: _Guess) -> Any:
        push, unknowns = each(guess, *now)
        return each(correct, ScaledVelocity(factor.solve(push.dense), None), unknowns)

    still, inverses = ScaledVelocity(rest.dense, None), []
    columns = jnp.eye(len(still.dense), dtype=still.dense.dtype)
    for blocks, own in zip(system, slopes, strict=True):
        columns, found = scan_used(gather, None, columns, (blocks.jacobian, own), blocks.used)
        inverses.append(found)
    factor = GaussJordan.of(columns)
    return accelerated(refine, _speeds, (still, zeros_like(right)), _DIRECT_SHARE, _DIRECT_ROUNDS)[
        1
    ]


def _by_sweeps(
    system: list[Blocks], slopes: list[_Slopes], right: list[jax.Array], rest: ScaledVelocity
) -> list[jax.Array]:
    """Solve by block Gauss-Seidel, whose cost grows only in proportion to the loose bodies."""

    def invert(_: None, __: None, block: tuple[Jacobian, _Slopes]) -> tuple[None, jax.Array]:
        jacobian, slopes = block
        y = jnp.concatenate([jnp.stack(jacobian.dense), jnp.stack(jacobian.roots)], axis=1).T
        mobility = dot(y[:, :, None], y[:, None])
        if slopes.after is not None:
            mobility = _times(mobility, slopes.after)
        return None, small_inverse(slopes.softened() - _times(slopes.before, mobility))

    def relax(_: None, carry: Any, block: Any) -> Any:
        (u, unknowns), (place, jacobian, slopes, inverse, right) = carry, block
        z = row_at(unknowns, place)
        step = _times(inverse, slopes.residual(right, z, jacobian.velocities(u)))
        u = jacobian.applied(u, tuple(_times(slopes.after, step)))
        return (u, with_row(unknowns, place, z + step)), None

    def sweep(search: tuple[Any, ...]) -> tuple[Any, ...]:
        _, count, now, first = search
        u, better = now[0], []
        for blocks, z, *own in zip(system, now[1], slopes, inverses, right, strict=True):
            inputs = jnp.arange(len(z), dtype=jnp.int32), blocks.jacobian, *own
            u, z = scan_used(relax, None, (u, z), inputs, blocks.used)[0]
            better.append(z)
        change = _speeds((u, better)) - _speeds(now)
        first = jnp.where(count == 0, size := dot(change, change), first)
        # Under a very high friction the sweeps may diverge.
        return (count + 1 < _SWEEPS) & (size <= 4 * first), count + 1, (u, better), first

    def refine(now: _Guess) -> Any:
        start = True, 0, now, jnp.zeros((), rest.dense.dtype)
        return lax.while_loop(lambda search: search[0], sweep, start)[2]

    inverses = [
        scan_used(invert, None, None, (blocks.jacobian, own), blocks.used)[1]
        for blocks, own in zip(system, slopes, strict=True)
    ]
    return accelerated(refine, _speeds, (rest, zeros_like(right)), _SWEPT_SHARE, _SWEPT_ROUNDS)[1]
