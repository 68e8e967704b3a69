"""The linear system of a Newton step, and its solution by preconditioned conjugate gradients.

Its matrix is `H = I + Σ yᵀ G y`, in the coordinates of `tree.jacobians`. `G` is a block's
*stiffness*: the impulse that it loses per unit of velocity. The preconditioner is the diagonal
of `H` in blocks: one for all joints and the bases, and one for each other free root. So a robot by
itself needs no iteration. A stack takes as many at any ratio of masses, since the stiffness on
both sides of a light body outweighs its mass (Macklin and others 2020).
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._dynamics.constraints.base import Blocks, any_indexed
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, ScaledVelocity
from argusjax._math.lists import add_at, dot, scan_used
from argusjax._math.records import zeros_like
from argusjax._math.solve import TINY, Cholesky
from argusjax._math.spatial import Inertia, Spatial
from argusjax._math.vector import Mat3, Vec3

Stiffness = tuple[PerRow, ...]
Linear = Callable[[ScaledVelocity], ScaledVelocity]

# The iteration ends when the error has fallen to this share of its start, or after so many steps.
_SHARE, _MOST_STEPS = 1e-3, 100
# A diagonal is raised by this many rounding errors, so that a stiff block stays definite.
_ROUNDINGS = 16
_PANELS = 3
_UPPER = list(combinations_with_replacement(range(6), 2))


def inner(first: ScaledVelocity, second: ScaledVelocity) -> jax.Array:
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    return sum(dot(a.ravel(), b.ravel()) for a, b in pairs)  # type: ignore[return-value]


def stepped(start: ScaledVelocity, direction: ScaledVelocity, length: Any) -> ScaledVelocity:
    return jax.tree.map(lambda a, b: a + b * length, start, direction)


def solve_hessian(
    system: list[Blocks], stiffnesses: list[Stiffness], right: ScaledVelocity
) -> ScaledVelocity:
    """Return `H⁻¹ right`."""
    dense, entries = _diagonal_blocks(system, stiffnesses, right)

    def solve_dense(right: jax.Array) -> jax.Array:
        return right if dense is None else dense.solve(right)

    def iterated() -> ScaledVelocity:
        roots = _as_inertias(entries).factored()

        def preconditioned(right: ScaledVelocity) -> ScaledVelocity:
            return ScaledVelocity(
                solve_dense(right.dense), roots.solve(Spatial.of(right.roots)).array()
            )

        return _conjugate_gradients(
            partial(_times_hessian, system, stiffnesses), preconditioned, right
        )

    def direct() -> ScaledVelocity:
        return ScaledVelocity(solve_dense(right.dense), right.roots)

    return lax.cond(any_indexed(system), iterated, direct)


def _conjugate_gradients(
    times: Linear, preconditioned: Linear, right: ScaledVelocity
) -> ScaledVelocity:
    def iterate(now: tuple[Any, ...]) -> tuple[Any, ...]:
        _, count, solution, residual, direction, last, first = now
        guess = preconditioned(residual)
        error = inner(residual, guess)
        first = jnp.where(count == 0, error, first)
        direction = stepped(guess, direction, error / (last + TINY**2) * (count > 0))
        product = times(direction)
        length = error / (inner(direction, product) + TINY**2)
        going = (error > _SHARE**2 * first) & (count < _MOST_STEPS)
        solution, residual = (
            stepped(solution, direction, length),
            stepped(residual, product, -length),
        )
        return going, count + 1, solution, residual, direction, error, first

    nothing, zero = zeros_like(right), jnp.zeros((), right.dense.dtype)
    start = jnp.array(True), 0, nothing, right, nothing, zero + 1, zero
    return lax.while_loop(lambda now: now[0], iterate, start)[2]


def _times(stiffness: Stiffness, rows: PerRow) -> PerRow:
    return tuple(sum(map(jnp.multiply, line, rows)) for line in stiffness)  # type: ignore[misc]


def _times_hessian(
    system: list[Blocks], stiffnesses: list[Stiffness], vector: ScaledVelocity
) -> ScaledVelocity:
    def add(vector: ScaledVelocity, total: ScaledVelocity, block: Any) -> Any:
        jacobian, stiffness = block
        return jacobian.applied(total, _times(stiffness, jacobian.velocities(vector))), None

    total = vector
    for blocks, own in zip(system, stiffnesses, strict=True):
        total = scan_used(add, vector, total, (blocks.jacobian, own), blocks.used)[0]
    return total


def _diagonal_blocks(
    system: list[Blocks], stiffnesses: list[Stiffness], like: ScaledVelocity
) -> tuple[Cholesky | None, jax.Array]:
    """Return the block of the joints and the bases, and the upper entries that each root gains."""
    assert like.roots is not None
    size, dtype = len(like.dense), like.dense.dtype
    identity = np.eye(size, dtype=dtype)
    lower = [jnp.asarray(identity[rows, : rows.stop]) for rows in _panels(size)]
    sums = lower, jnp.zeros((len(like.roots), len(_UPPER)), dtype)
    for blocks, own in zip(system, stiffnesses, strict=True):
        sums = scan_used(_add_block, None, sums, (blocks.jacobian, own), blocks.used)[0]
    if not size:
        return None, sums[1]
    matrix = jnp.concatenate([jnp.pad(a, ((0, 0), (0, size - a.shape[1]))) for a in sums[0]])
    matrix = matrix * (1 + identity * (_ROUNDINGS * jnp.finfo(dtype).eps))
    return Cholesky.of(matrix, 0.1), sums[1]


def _panels(size: int) -> list[slice]:
    """Cut the rows into a few runs, each of which is kept only up to the diagonal."""
    ends = np.unique(np.linspace(0, size, min(_PANELS, size // 4 + 1) + 1).round().astype(int))
    return list(map(slice, ends[:-1].tolist(), ends[1:].tolist()))


def _as_inertias(entries: jax.Array) -> Inertia:
    """Each root's block has the form of a spatial inertia."""
    entry, more = (
        dict(zip(_UPPER, entries.T, strict=True)),
        1 + _ROUNDINGS * jnp.finfo(entries.dtype).eps,
    )

    def corner(top: int, left: int) -> Mat3:
        def at(i: int, j: int) -> jax.Array:
            return entry[i, j] * more + 1 if i == j else entry[min(i, j), max(i, j)]

        return Mat3(*(Vec3(*(at(top + i, left + j) for j in range(3))) for i in range(3)))

    return Inertia(corner(0, 0).upper(), corner(0, 3), corner(3, 3).upper())


def _add_block(_: None, sums: Any, block: tuple[Jacobian, Stiffness]) -> Any:
    (dense, roots), (jacobian, stiffness) = sums, block

    def add_to_dense() -> list[jax.Array]:
        pairs = list(zip(jacobian.dense, _times(stiffness, jacobian.dense), strict=True))
        return [
            panel + sum(row[rows, None] * stiff[: rows.stop] for row, stiff in pairs)
            for panel, rows in zip(dense, _panels(len(jacobian.dense[0])), strict=True)
        ]

    def add_to_roots() -> jax.Array:
        rows = tuple(row.reshape(-1, 6).T for row in jacobian.roots)
        pairs = list(zip(rows, _times(stiffness, rows), strict=True))
        entries = [sum(a[i] * b[j] for a, b in pairs) for i, j in _UPPER]
        return add_at(roots, jacobian.root_links, jnp.stack(entries, axis=1))

    # An open contact or a saturated motor has no stiffness.
    is_stiff = sum(line[k] for k, line in enumerate(stiffness)) != 0
    dense = lax.cond(is_stiff, add_to_dense, lambda: dense)
    return (dense, lax.cond(is_stiff & jacobian.indexed, add_to_roots, lambda: roots)), None
