"""The linear system of a Newton step, and its solution by preconditioned conjugate gradients.

Its matrix is `H = I + Σ yᵀ G y`, in the coordinates of `tree.jacobians`. `G` is a block's
*stiffness*: the impulse that it loses per unit of velocity. The preconditioner is the diagonal
of `H` in blocks: one for all joints and the base, and one for each other free root. So a robot by
itself takes one iteration. A stack takes as many at any ratio of masses, since the stiffness on
both sides of a light body outweighs its mass (Macklin and others 2020).
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._dynamics.constraints.base import Blocks
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, ScaledVelocity
from argusjax._math.lists import add_at, dot, scan_used
from argusjax._math.records import record, zeros_like
from argusjax._math.solve import TINY, UNIT, FactoredDense
from argusjax._math.spatial import FactoredInertia, Inertia, Spatial
from argusjax._math.vector import Mat3, Vec3

Stiffness = tuple[PerRow, ...]

# The iteration ends when the error has fallen to this share of its start, or after so many steps.
_SHARE, _MOST_STEPS = 1e-3, 100


def inner(first: ScaledVelocity, second: ScaledVelocity) -> jax.Array:
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    return sum(dot(a.ravel(), b.ravel()) for a, b in pairs)  # type: ignore[return-value]


def stepped(start: ScaledVelocity, direction: ScaledVelocity, length: Any) -> ScaledVelocity:
    return jax.tree.map(lambda a, b: a + b * length, start, direction)


def solve_hessian(
    system: list[Blocks], stiffnesses: list[Stiffness], right: ScaledVelocity
) -> ScaledVelocity:
    """Return `H⁻¹ right`."""
    preconditioner = _Preconditioner.of(system, stiffnesses, right)

    def iterate(now: tuple[Any, ...]) -> tuple[Any, ...]:
        _, count, solution, residual, direction, last, first = now
        guess = preconditioner.solve(residual)
        error = inner(residual, guess)
        first = jnp.maximum(first, error * (count == 0))
        direction = stepped(guess, direction, error / (last + TINY**2) * (count > 0))
        product = _times_hessian(system, stiffnesses, direction)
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


@record
class _Preconditioner:
    dense: FactoredDense | None
    roots: FactoredInertia  # Each root's block has the form of a spatial inertia.

    @staticmethod
    def of(
        system: list[Blocks], stiffnesses: list[Stiffness], like: ScaledVelocity
    ) -> _Preconditioner:
        assert like.roots is not None
        identity = jnp.eye(len(like.dense), dtype=like.dense.dtype)
        sums = identity, jnp.zeros((len(like.roots), len(_UPPER[0])), identity.dtype)
        for blocks, own in zip(system, stiffnesses, strict=True):
            sums = scan_used(_add_block, None, sums, (blocks.jacobian, own), blocks.used)[0]

        # Rounding must not leave a stiff block indefinite.
        more = 1 + 16 * jnp.finfo(identity.dtype).eps
        dense = None
        if len(identity):
            matrix = sums[0] * (1 + identity * (more - 1))
            dense = FactoredDense.of(matrix, jnp.full_like(like.dense, 0.1))
        entry = dict(zip(zip(*_UPPER, strict=True), sums[1].T, strict=True))

        def corner(top: int, left: int) -> Mat3:
            def at(i: int, j: int) -> jax.Array:
                return entry[min(i, j), max(i, j)] * (more if i == j else 1)

            return Mat3(*(Vec3(*(at(top + i, left + j) for j in range(3))) for i in range(3)))

        roots = Inertia(corner(0, 0).upper() + UNIT, corner(0, 3), corner(3, 3).upper() + UNIT)
        return _Preconditioner(dense, roots.factored())

    def solve(self, right: ScaledVelocity) -> ScaledVelocity:
        dense = right.dense if self.dense is None else self.dense.solve(right.dense)
        return ScaledVelocity(dense, self.roots.solve(Spatial.of(right.roots)).array())


_UPPER = tuple(each.tolist() for each in np.triu_indices(6))


def _add_block(_: None, sums: Any, block: tuple[Jacobian, Stiffness]) -> Any:
    (dense, roots), (jacobian, stiffness) = sums, block
    pairs = zip(jacobian.dense, _times(stiffness, jacobian.dense), strict=True)
    dense = dense + sum(row[:, None] * stiff for row, stiff in pairs)

    def add_to_roots() -> jax.Array:
        rows = tuple(row.reshape(-1, 6).T for row in jacobian.roots)
        pairs = list(zip(rows, _times(stiffness, rows), strict=True))
        entries = [sum(a[i] * b[j] for a, b in pairs) for i, j in zip(*_UPPER, strict=True)]
        return add_at(roots, jacobian.root_links, jnp.stack(entries, axis=1))

    return (dense, lax.cond(jacobian.indexed, add_to_roots, lambda: roots)), None
