"""Symmetric positive definite solves, one system per world."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._math.records import Scalar, record
from argusjax._math.vector import Sym3, Vec3

# Stands in for a mass or inertia of zero. Its inverse square, which gradients form, fits float32.
TINY = 1e-15


def square_root(value: Scalar) -> Scalar:
    """Zero, with a gradient of zero, for what is not positive."""
    return jnp.where(value > 0, jnp.sqrt(jnp.where(value > 0, value, 1)), 0)


def _inverse_pivot(pivot: Scalar, diagonal: Scalar) -> Scalar:
    """Rounding can take all of a pivot's digits; it then gets the size of that rounding."""
    return 1 / jnp.maximum(pivot, jnp.abs(diagonal) * jnp.finfo(pivot.dtype).eps + TINY)


@record
class Factored3:
    """`L D Lᵀ` of a 3 by 3 matrix."""

    yx: Scalar
    zx: Scalar
    zy: Scalar
    inverse_pivots: Vec3

    @staticmethod
    def of(matrix: Sym3) -> Factored3:
        first = _inverse_pivot(matrix.xx, matrix.xx)
        yx, zx = matrix.xy * first, matrix.xz * first
        second = _inverse_pivot(matrix.yy - yx * matrix.xy, matrix.yy)
        coupling = matrix.yz - zx * matrix.xy
        zy = coupling * second
        third = _inverse_pivot(matrix.zz - zx * matrix.xz - zy * coupling, matrix.zz)
        return Factored3(yx, zx, zy, Vec3(first, second, third))

    def solve(self, right: Vec3) -> Vec3:
        forward = right.y - self.yx * right.x
        z = (right.z - self.zx * right.x - self.zy * forward) * self.inverse_pivots.z
        y = forward * self.inverse_pivots.y - self.zy * z
        return Vec3(right.x * self.inverse_pivots.x - self.yx * y - self.zx * z, y, z)

    def whitened(self, right: Vec3) -> Vec3:
        """`D^(-1/2) L⁻¹ right`, whose square is `right · solve(right)`."""
        y = right.y - self.yx * right.x
        z = right.z - self.zx * right.x - self.zy * y
        scales = jax.tree.map(square_root, self.inverse_pivots)
        return Vec3(right.x * scales.x, y * scales.y, z * scales.z)


@record
class FactoredDense:
    """`L D Lᵀ` of an `(n, n, worlds)` matrix."""

    columns: jax.Array  # (n, n, worlds): column k of L, below the diagonal
    inverse_pivots: jax.Array  # (n, worlds)

    @staticmethod
    def of(matrix: jax.Array, least_pivots: jax.Array) -> FactoredDense:
        rows = jnp.arange(len(matrix))[:, None]

        def eliminate(rest: jax.Array, k: jax.Array) -> tuple[jax.Array, FactoredDense]:
            row = rest[k]
            inverse = 1 / jnp.maximum(row[k], least_pivots[k])
            column = jnp.where(rows > k, row * inverse, 0)
            return rest - column[:, None] * row[None], FactoredDense(column, inverse)

        return lax.scan(eliminate, matrix, rows[:, 0])[1]

    def solve(self, right: jax.Array) -> jax.Array:
        """Solve for an `(n, worlds)` right-hand side."""
        index = jnp.arange(len(right))

        def substitute(values: jax.Array, step: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
            k, column = step
            return values - column * values[k], None

        forward = lax.scan(substitute, right, (index, self.columns))[0] * self.inverse_pivots
        return lax.scan(substitute, forward, (index, self.columns.swapaxes(0, 1)), reverse=True)[0]
