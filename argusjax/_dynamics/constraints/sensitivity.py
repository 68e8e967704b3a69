"""The derivative of a solved system, by the implicit function theorem.

At the solution, each block's `proximal` returns the impulses `λ` that it is given. So if a change
of the system would move that result by `r`, the solution moves by `δλ = A δλ + B y yᵀ δλ + r`. `A`
and `B` are the block's slopes by its impulses and by its velocities. They say whether a contact is
open, sticks or slides, and whether a motor is at its cap. This linear system is solved once, and
its transpose in reverse mode, however many steps the search took.

Redundant rows would make it singular. `A` is therefore scaled to just under itself, which gives a
rigid row the compliance of the square root of the precision.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._dynamics.constraints.base import Blocks, ConstraintModel, Solved, any_indexed
from argusjax._dynamics.constraints.gauss_seidel import started
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, ScaledVelocity
from argusjax._math.derivatives import fixed_point, guarded_function, with_tangent_of
from argusjax._math.lists import dot, row_at, scan_used, with_row
from argusjax._math.records import masked, record, select, zeros_like
from argusjax._math.solve import small_inverse, solve_general

# Sweeps end when their change falls to this share of the first one's, or after so many. They are
# also cut short, and the last one is dropped, if it has grown by this factor.
_SHARE, _MOST_SWEEPS, _DIVERGING = 1e-4, 100, 2.0


@record
class _Slopes:
    """A block's rows of `own z - before y yᵀ after z = right`. Its matrices are (rows, rows)."""

    own: jax.Array
    before: jax.Array | None  # One of these two is the identity, and left out.
    after: jax.Array | None

    def transposed(self) -> "_Slopes":
        return jax.tree.map(lambda a: a.mT, _Slopes(self.own, self.after, self.before))


def with_derivative(found: list[Solved], system: list[Blocks], rest: ScaledVelocity) -> Any:
    """Return what was found, with the derivative of the exact solution."""
    impulses = fixed_point(_updated, _moved, [own.impulses for own in found], system, rest)
    u = started(system, impulses, rest).velocity
    solved = [
        Solved(own, blocks.velocities(u)) for blocks, own in zip(system, impulses, strict=True)
    ]
    return with_tangent_of(solved, found)


def _proximal(model: ConstraintModel, impulses: PerRow, velocities: PerRow) -> PerRow:
    return model.proximal(impulses, velocities, zeros_like(velocities), jnp.ones_like(impulses[0]))


def _at_each_block(
    function: Callable[..., Any], impulses: list[PerRow], system: list[Blocks], rest: ScaledVelocity
) -> list[Any]:
    def visit(u: ScaledVelocity, _: None, block: tuple[Jacobian, ConstraintModel, PerRow]) -> Any:
        return None, function(block[1], block[2], block[0].velocities(u))

    u = started(system, impulses, rest).velocity
    return [
        scan_used(visit, u, None, (blocks.jacobian, blocks.model, own), blocks.used)[1]
        for blocks, own in zip(system, impulses, strict=True)
    ]


_updated = partial(_at_each_block, _proximal)


def _slopes(model: ConstraintModel, impulses: PerRow, velocities: PerRow) -> _Slopes:
    count, dtype = len(impulses), impulses[0].dtype

    def update(both: jax.Array) -> jax.Array:
        return jnp.stack(_proximal(model, tuple(both[:count]), tuple(both[count:])))

    slopes = jax.jacfwd(guarded_function(update))(jnp.stack([*impulses, *velocities]))
    nearly_one = 1 - float(jnp.finfo(dtype).eps) ** 0.5
    own = np.eye(count, dtype=dtype) - nearly_one * slopes[:, :count]
    return _Slopes(own, slopes[:, count:], None)


def _moved(
    change: list[PerRow], impulses: list[PerRow], system: list[Blocks], rest: ScaledVelocity
) -> list[PerRow]:
    """Return `δλ` for this `r`."""
    slopes = _at_each_block(_slopes, impulses, system, rest)

    def solve(slopes: list[_Slopes], _: Any, right: list[jax.Array]) -> list[jax.Array]:
        swept = partial(_by_sweeps, system, slopes, right, rest)
        if not len(rest.dense):
            return swept()
        return lax.cond(any_indexed(system), swept, partial(_directly, system, slopes, right, rest))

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


def _directly(
    system: list[Blocks], slopes: list[_Slopes], right: list[jax.Array], rest: ScaledVelocity
) -> list[jax.Array]:
    """Eliminate the blocks' unknowns, and solve for the velocity `u = yᵀ after z`."""

    def gather(_: None, matrix: jax.Array, block: tuple[Jacobian, _Slopes, jax.Array]) -> Any:
        jacobian, slopes, right = block
        y = jnp.stack(jacobian.dense)
        # These give `z` from `u`, and from a one at its end.
        terms = jnp.concatenate([_times(slopes.before, y), right[:, None]], axis=1)
        terms = _times(small_inverse(slopes.own), terms)
        pushes = _times(slopes.after, terms)

        def added() -> jax.Array:
            return matrix - sum(row[:, None] * push for row, push in zip(y, pushes, strict=True))

        return lax.cond((pushes != 0).any(), added, lambda: matrix), terms

    def read(u: jax.Array, _: None, terms: jax.Array) -> tuple[None, jax.Array]:
        return None, dot(terms[:, :-1].T, u[:, None]) + terms[:, -1]

    size, terms = len(rest.dense), []
    matrix = jnp.eye(size, size + 1, dtype=rest.dense.dtype)
    for blocks, *own in zip(system, slopes, right, strict=True):
        matrix, found = scan_used(gather, None, matrix, (blocks.jacobian, *own), blocks.used)
        terms.append(found)
    u = solve_general(matrix[:, :-1], -matrix[:, -1])
    return [
        _used_rows(blocks, scan_used(read, u, None, own, blocks.used)[1])
        for blocks, own in zip(system, terms, strict=True)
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
        return None, small_inverse(slopes.own - _times(slopes.before, mobility))

    def relax(_: None, carry: Any, block: Any) -> Any:
        (u, most, unknowns), (place, jacobian, slopes, inverse, right) = carry, block
        z, speeds = row_at(unknowns, place), jnp.stack(jacobian.velocities(u))
        step = _times(inverse, right - _times(slopes.own, z) + _times(slopes.before, speeds))
        push = tuple(_times(slopes.after, step))
        energy = sum(jacobian.mobility(k, k) * each**2 for k, each in enumerate(push))
        return (jacobian.applied(u, push), most + energy, with_row(unknowns, place, z + step)), None

    def sweep(search: tuple[Any, ...]) -> tuple[Any, ...]:
        _, count, u, last, first = search
        change, better = zero, []
        for blocks, z, *own in zip(system, last, slopes, inverses, right, strict=True):
            inputs = jnp.arange(len(z), dtype=jnp.int32), blocks.jacobian, *own
            u, change, z = scan_used(relax, None, (u, change, z), inputs, blocks.used)[0]
            better.append(z)
        first = jnp.where(count == 0, change, first)
        is_sound = ~(change > _DIVERGING**2 * first)
        going = is_sound & (change > _SHARE**2 * first) & (count + 1 < _MOST_SWEEPS)
        return going, count + 1, u, select(is_sound, better, last), first

    inverses = [
        scan_used(invert, None, None, (blocks.jacobian, own), blocks.used)[1]
        for blocks, own in zip(system, slopes, strict=True)
    ]
    # The right side is scaled to a size of one, so that the squares above cannot overflow.
    right = [_used_rows(blocks, own) for blocks, own in zip(system, right, strict=True)]
    size = jnp.stack([jnp.abs(own).max() for own in right]).max()
    right = [own / jnp.where(size > 0, size, 1) for own in right]
    zero = jnp.zeros_like(size)
    end = lax.while_loop(lambda now: now[0], sweep, (True, 0, rest, zeros_like(right), zero))
    return [own * size for own in end[3]]
