"""Solving small linear systems: symmetric ones by `L D Lᵀ`, and others by Gauss-Jordan."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._math.indexing import take
from argusjax._math.lists import dot, row_at, with_row
from argusjax._math.records import Scalar, masked, record
from argusjax._math.tracing import traced_once
from argusjax._math.vector import Sym3, Vec3

# TINY replaces a mass or inertia of zero. Gradients form its inverse square, which fits float32.
TINY = 1e-15
UNIT = Sym3(1.0, 1.0, 1.0, 0.0, 0.0, 0.0)


@traced_once
def square_root(value: Scalar) -> Scalar:
    """Return the square root, or zero with a zero gradient where the value is not positive."""
    return jnp.where(value > 0, jnp.sqrt(jnp.where(value > 0, value, 1)), 0)


def _inverse_pivot(pivot: Scalar, diagonal: Scalar) -> Scalar:
    """Invert a pivot, after raising it to at least the rounding error of its diagonal entry."""
    return 1 / jnp.maximum(pivot, jnp.abs(diagonal) * jnp.finfo(pivot.dtype).eps + TINY)


@record
class Factored3:
    """`L D Lᵀ` of a 3 by 3 matrix."""

    yx: Scalar
    zx: Scalar
    zy: Scalar
    inverse_pivots: Vec3

    @staticmethod
    @traced_once
    def of(matrix: Sym3) -> Factored3:
        first = _inverse_pivot(matrix.xx, matrix.xx)
        yx, zx = matrix.xy * first, matrix.xz * first
        second = _inverse_pivot(matrix.yy - yx * matrix.xy, matrix.yy)
        coupling = matrix.yz - zx * matrix.xy
        zy = coupling * second
        third = _inverse_pivot(matrix.zz - zx * matrix.xz - zy * coupling, matrix.zz)
        return Factored3(yx, zx, zy, Vec3(first, second, third))

    @traced_once
    def solve(self, right: Vec3) -> Vec3:
        forward = right.y - self.yx * right.x
        z = (right.z - self.zx * right.x - self.zy * forward) * self.inverse_pivots.z
        y = forward * self.inverse_pivots.y - self.zy * z
        return Vec3(right.x * self.inverse_pivots.x - self.yx * y - self.zx * z, y, z)

    @traced_once
    def inverse(self) -> Sym3:
        x, y, z = (self.solve(Vec3(*unit)) for unit in np.eye(3).tolist())
        return Sym3(x.x, y.y, z.z, y.x, z.x, z.y)

    @traced_once
    def whitened(self, right: Vec3) -> Vec3:
        """Return `D^(-1/2) L⁻¹ right`, whose squared norm is `right · solve(right)`."""
        y = right.y - self.yx * right.x
        z = right.z - self.zx * right.x - self.zy * y
        scales = jax.tree.map(square_root, self.inverse_pivots)
        return Vec3(right.x * scales.x, y * scales.y, z * scales.z)


@record
class FactoredDense:
    """The pivoted `L D Lᵀ` factorisation of an `(n, n)` matrix that may be singular.

    Each step eliminates the row whose pivot is largest relative to its `least_pivots` entry. That
    leaves the redundant rows for last, and they contribute nothing to a solution.
    """

    order: jax.Array  # Step k eliminates row `order[k]`.
    columns: jax.Array  # `columns[k]` is step k's column of L, with a one in the eliminated row.
    inverse_pivots: jax.Array

    @staticmethod
    def of(matrix: jax.Array, least_pivots: jax.Array) -> FactoredDense:
        count = len(matrix)
        rows = jnp.arange(count, dtype=jnp.int32)
        lightness = lax.stop_gradient(1 / least_pivots)

        def eliminate(now: tuple[jax.Array, jax.Array], _: None) -> tuple[Any, FactoredDense]:
            rest, diagonal = now
            merit = diagonal * lightness
            best = jnp.argmax(merit).astype(jnp.int32)
            row = take(rest, best)
            pivot, kept = take(row, best), take(merit, best) > 1
            inverse = masked(kept, 1 / jnp.where(kept, pivot, 1))
            column = masked(diagonal > -jnp.inf, row * inverse)
            diagonal = jnp.where(rows == best, -jnp.inf, diagonal - lax.stop_gradient(column * row))
            return (rest - column[:, None] * row, diagonal), FactoredDense(best, column, inverse)

        diagonal = lax.stop_gradient(matrix.ravel()[:: count + 1])
        return lax.scan(eliminate, (matrix, diagonal), length=count)[1]

    def solve(self, right: jax.Array) -> jax.Array:
        """Solve for an `(n,)` right-hand side."""
        rows = jnp.arange(len(right), dtype=jnp.int32)

        def forwards(values: jax.Array, step: FactoredDense) -> tuple[jax.Array, jax.Array]:
            value = take(values, step.order)
            return values - step.columns * value, value * step.inverse_pivots

        def backwards(values: jax.Array, inputs: Any) -> tuple[jax.Array, None]:
            step, scaled = inputs
            value = scaled - dot(step.columns, values)
            return jnp.where(rows == step.order, value, values), None

        scaled = lax.scan(forwards, right, self)[1]
        return lax.scan(backwards, jnp.zeros_like(right), (self, scaled), reverse=True)[0]


@record
class Cholesky:
    """The `L D Lᵀ` factorisation of a definite `(n, n)` matrix. It has no reverse derivative.

    Its loops run over the triangle only, which takes a sixth of `FactoredDense`'s arithmetic.
    """

    lower: jax.Array  # The entries of L are below the diagonal, and the rest is unused.
    inverse_pivots: jax.Array

    @staticmethod
    def of(matrix: jax.Array, least_pivot: float) -> Cholesky:
        """Read the lower triangle. A row whose pivot is below the least contributes nothing."""

        def add_row(row: jax.Array, now: Cholesky) -> Cholesky:
            # Forward substitution gives this row of `L D`.
            scaled = _forwards(now.lower, row_at(matrix, row), row)
            own = masked(jnp.arange(len(matrix)) < row, scaled * now.inverse_pivots)
            pivot = row_at(scaled, row) - _dot_before(own, scaled, row)
            inverse = masked(pivot > least_pivot, 1 / pivot)
            return with_row(now, row, Cholesky(own, inverse))

        empty = Cholesky(lax.empty(matrix.shape, matrix.dtype), jnp.zeros_like(matrix[0]))
        return lax.fori_loop(np.int32(0), np.int32(len(matrix)), add_row, empty)

    def solve(self, right: jax.Array) -> jax.Array:
        def backwards(values: jax.Array, step: Any) -> tuple[jax.Array, None]:
            row, own = step
            return values - own * row_at(values, row), None

        scaled = _forwards(self.lower, right, np.int32(len(right))) * self.inverse_pivots
        steps = jnp.arange(len(right), dtype=jnp.int32), self.lower
        return lax.scan(backwards, scaled, steps, reverse=True)[0]


def _forwards(lower: jax.Array, right: jax.Array, count: Any) -> jax.Array:
    """Apply the inverse of a unit lower triangle to the first `count` entries."""

    def substitute(row: jax.Array, values: jax.Array) -> jax.Array:
        known = _dot_before(row_at(lower, row), values, row)
        return with_row(values, row, row_at(values, row) - known)

    return lax.fori_loop(np.int32(0), count, substitute, right)


def _dot_before(first: jax.Array, second: jax.Array, count: jax.Array) -> jax.Array:
    def add(place: jax.Array, total: jax.Array) -> jax.Array:
        return total + row_at(first, place) * row_at(second, place)

    return lax.fori_loop(np.int32(0), count, add, jnp.zeros((), first.dtype))


def _inverse_unless_tiny(pivot: jax.Array) -> jax.Array:
    return masked(jnp.abs(pivot) > TINY, 1 / pivot)


@traced_once
def small_inverse(matrix: jax.Array) -> jax.Array:
    """Invert a matrix of a few rows, without exchanging any. It has no derivative."""
    count = len(matrix)
    both = jnp.concatenate([matrix, np.eye(count, dtype=matrix.dtype)], axis=1)
    for k in range(count):
        row = both[k] * _inverse_unless_tiny(both[k, k])
        both = jnp.where((np.arange(count) == k)[:, None], row, both - both[:, k, None] * row)
    return both[:, count:]


@record
class GaussJordan:
    """The elimination of any `(n, n)` matrix, with partial pivoting. It has no derivative."""

    columns: jax.Array  # Step k takes this multiple of its pivot's row off each row.
    order: jax.Array  # That pivot is in row `order[k]`.
    inverse_pivots: jax.Array

    @staticmethod
    def of(columns: jax.Array) -> GaussJordan:
        """Take the matrix by its columns."""
        rows = jnp.arange(len(columns), dtype=jnp.int32)

        def eliminate(now: tuple[jax.Array, jax.Array], place: jax.Array) -> tuple[Any, Any]:
            columns, is_spent = now
            column = row_at(columns, place)
            best = jnp.argmax(jnp.where(is_spent, -1, jnp.abs(column))).astype(jnp.int32)
            # A view of the matrix would keep the loop below from updating that in place.
            others = masked(rows != best, column)
            step = GaussJordan(others, best, _inverse_unless_tiny(take(column, best)))

            def reduce(later: jax.Array, columns: jax.Array) -> jax.Array:
                return with_row(columns, later, step._applied(row_at(columns, later)))

            columns = lax.fori_loop(place + 1, np.int32(len(rows)), reduce, columns)
            return (columns, is_spent | (rows == best)), step

        return lax.scan(eliminate, (columns, jnp.zeros(len(rows), bool)), rows)[1]

    def _applied(self, values: jax.Array) -> jax.Array:
        """Apply a single step."""
        share, rows = take(values, self.order) * self.inverse_pivots, jnp.arange(len(values))
        return jnp.where(rows.astype(jnp.int32) == self.order, share, values - self.columns * share)

    def solve(self, right: jax.Array) -> jax.Array:
        return take(lax.scan(lambda a, step: (step._applied(a), None), right, self)[0], self.order)


def horner(coefficients: Any, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Evaluate a polynomial and its derivative. The coefficients start with the lowest power."""
    value = derivative = jnp.zeros_like(x)
    for coefficient in coefficients[::-1]:
        value, derivative = value * x + coefficient, derivative * x + value
    return value, derivative
