"""Anderson's acceleration against a dense solve."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from argusjax._math.anderson import accelerated


@jax.jit
def fixed_point(slope, offset):
    return accelerated(lambda x: slope @ x + offset, lambda x: x, jnp.zeros_like(offset), 1e-11, 40)


@pytest.mark.parametrize("seed", range(8))
def test_directions_that_would_take_thousands_of_rounds_take_a_few(seed):
    random = np.random.default_rng(seed)
    rates = np.concatenate([1 - 10 ** random.uniform(-4, -2, 3), random.uniform(-0.1, 0.1, 27)])
    basis = np.eye(30) + random.normal(size=(30, 30)) * 0.05
    slope, offset = basis * rates @ np.linalg.inv(basis), random.normal(size=30)
    expected = np.linalg.solve(np.eye(30) - slope, offset)
    with jax.enable_x64():
        assert_allclose(fixed_point(slope, offset), expected, atol=1e-5 * np.abs(expected).max())
        assert not fixed_point(slope, 0 * offset).any()


def test_a_system_without_a_solution_stays_bounded():
    slope, offset = np.diag([1 - 1e-12, 0.5, 0.1]), np.ones(3)
    with jax.enable_x64():
        assert np.abs(fixed_point(slope, offset)).max() <= 1e5
