"""The back end's reverse mode, against its forward mode and against closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose

from argusjax._math.derivatives import differentiated_as, fixed_point, kept
from argusjax._math.indexing import take
from argusjax._math.lists import row_at, scan_used, with_row
from argusjax._math.records import if_needed, masked
from tests.backend.kernels import through

SIZE = 5


def count_of(x, most):
    """A number from 0 to `most` that differs between worlds."""
    return (jnp.abs(lax.stop_gradient(x[0])) * 37).astype(jnp.int32) % (most + 1)


def random_function(rng, depth):
    """A function of two arrays to a third, made of nested loops, lists, branches and searches."""
    if not depth:
        order = rng.integers(SIZE, size=SIZE)
        return rng.choice(
            [
                lambda x, y: jnp.sin(x * y + y[1]),
                lambda x, y: take(x, order) / (2 + y * y),
                lambda x, y: with_row(x, count_of(y, 4), row_at(x, count_of(x, 4)) * y[2]),
                lambda x, y: jnp.maximum(x, y) * kept(lax.stop_gradient(jnp.cos(x))),
                lambda x, y: y,
            ]
        )
    first, second = (random_function(rng, depth - 1) for _ in range(2))
    backwards = bool(rng.integers(2))

    def visit(y, carry, row):
        return first(carry, y * row), second(y, carry)[1]

    def scanned(x, y):
        end, rows = lax.scan(lambda *now: visit(y, *now), x, y, reverse=backwards)
        return end + rows

    def listed(x, y):
        end, rows = scan_used(visit, y, x, x, used := count_of(y, SIZE))
        return end + masked(jnp.arange(SIZE) < used, rows)

    def repeated(x, y):
        return second(lax.fori_loop(0, count_of(x, 3), lambda _, now: first(now, y), x), x)

    def branched(x, y):
        return if_needed(count_of(y, 1) > 0, lambda: first(x, y), second(y, x))

    def substituted(x, y):
        return second(differentiated_as(first, first, x, y), y)

    return rng.choice([scanned, listed, repeated, branched, substituted])


@pytest.mark.parametrize("seed", range(12))
def test_reverse_mode_is_the_transpose_of_forward_mode(seed):
    rng = np.random.default_rng(seed)
    x, y, dx, dy, weights = rng.uniform(-1, 1, (5, 19, SIZE)).astype(np.float32)
    function = through("native" if seed % 4 else "portable", random_function(rng, 3), x, y)
    forward = jax.jit(lambda: jax.jvp(function, (x, y), (dx, dy))[1][0])()
    by_x, by_y = jax.jit(lambda: jax.vjp(function, x, y)[1]([weights]))()
    expected = (forward * weights).sum(axis=1)
    assert np.abs(expected).max() > 0.1
    assert_allclose((by_x * dx + by_y * dy).sum(axis=1), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("outer", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize("inner", [jax.jacfwd, jax.jacrev])
def test_a_fixed_point_has_the_right_second_derivative(outer, inner):
    def cube_root(a):
        def solve(change, point, a):
            return change / (3 * point**2)

        found = lax.fori_loop(0, 30, lambda _, x: (2 * x + lax.stop_gradient(a) / x**2) / 3, 1.0)
        return fixed_point(lambda x, a: x + a - x**3, solve, found, a)

    function = through("native", cube_root, np.ones(1, np.float32))
    second = jax.jit(outer(inner(lambda a: function(a[None])[0][0])))(np.float32(8))
    assert_allclose(second, -2 / 9 * 8 ** (-5 / 3), rtol=1e-5)
