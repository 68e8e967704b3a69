"""A kernel under JAX's transformations, against the same function under plain `jax.vmap`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose

from argusjax._backend import checkpoints
from argusjax._math.records import if_needed
from tests.backend.kernels import through

X = np.linspace(0.2, 1.9, 60, dtype=np.float32).reshape(20, 3)
Y = np.cos(7 * X)


def one_world(x, y):
    """A search, a loop, a branch, and rows that are fixed or differ between worlds."""
    fixed = lax.stop_gradient(x)
    above = lax.while_loop(lambda k: (k < fixed).any(), lambda k: k + (k < fixed), 0 * fixed)

    def visit(total, row):
        total = total * row[0] + jnp.sqrt(row[0]) / row[1]
        return total, jnp.maximum(total, 1.1)

    total, rows = lax.scan(visit, y[0], (x, above))
    rows += if_needed(y[2] > 0, lambda: x[np.array([2, 2, 0])])
    return [jnp.sin(rows * y + x[jnp.int32(y[1] > 0)]) ** 2 + 0.3, total > 0, y * y]


def loss(tick, x, y):
    def step(x, _):
        x, _, squares = tick(x, y)
        return x, jnp.sum(x * squares)

    return lax.scan(step, x, length=2)[1].sum()


def batch(function):
    return lambda x, y: jax.vmap(function, (0, None))(jnp.stack([x, 0.9 * x]), y)


def along(function):
    return lambda x, y: jax.jvp(function, (x, y), (y, x))[1]


TRANSFORMS = {
    "vmap": batch,
    "grad": partial(jax.grad, argnums=(0, 1)),
    "jacfwd": jax.jacfwd,
    "vmap of grad": lambda f: batch(jax.grad(f)),
    "grad of vmap": lambda f: jax.grad(lambda x, y: batch(f)(x, y).sum()),
    "vmap of jacfwd": lambda f: batch(jax.jacfwd(f)),
    "forward over reverse": lambda f: along(jax.grad(f)),
    "reverse over forward": lambda f: jax.grad(along(f)),
    "reverse over reverse": lambda f: jax.grad(lambda x, y: (jax.grad(f)(x, y) * y).sum()),
    "grad of checkpoint": lambda f: jax.grad(jax.checkpoint(f)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_both_back_ends_compose_with_the_transformations(name):
    def transformed(tick):
        return np.array(jax.jit(TRANSFORMS[name](partial(loss, tick)))(X, Y))

    expected = transformed(jax.vmap(one_world))
    assert np.abs(expected).max() > 1
    for backend in ("native", "portable"):
        found = transformed(through(backend, one_world, X, Y))
        assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_a_kernel_runs_outside_jit_and_with_jit_disabled():
    tick, expected = through("native", one_world, X, Y), jax.vmap(one_world)(X, Y)[0]
    assert_allclose(tick(X, Y)[0], expected, atol=1e-5)
    with jax.disable_jit():
        assert_allclose(tick(X, Y)[0], expected, atol=1e-5)


@pytest.mark.parametrize("backend", ["native", "portable"])
def test_an_unused_root_of_zero_or_quotient_of_tiny_numbers_has_a_gradient_of_zero(backend):
    def selected(x):
        return jnp.where(x > 1, jnp.sqrt(x) + 1e-10 / (x + 1e-25), 0)

    x = jnp.array([0.0, 4.0])
    assert np.isnan(jax.grad(lambda x: selected(x).sum())(x)[0])
    assert_allclose(jax.grad(lambda x: through(backend, selected, x)(x)[0].sum())(x), (0, 0.25))


def decay(rate, ticks):
    """`x' = rate x` in many copies, with a Python number and a random key in the carry."""

    def step(now, tick):
        x, steps, key = now
        return (x * rate, steps + 1, jax.random.fold_in(key, tick)), x.mean() * tick

    start = (jnp.ones(1000), 0, jax.random.key(0))
    (_, steps, _), records = checkpoints.long_scan(step, start, ticks)
    return records.sum(), steps


@pytest.mark.parametrize("ticks", [900, 997])
def test_a_long_scan_keeps_few_states_and_has_the_same_gradient(ticks, monkeypatch):
    monkeypatch.setattr(checkpoints, "MEMORY", 100_000)
    gradient = jax.jit(jax.grad(partial(decay, ticks=ticks), has_aux=True)).lower(0.999).compile()
    slope, steps = gradient(0.999)
    tick = np.arange(ticks)
    assert steps == ticks
    assert_allclose(slope, np.sum(tick**2 * 0.999 ** (tick - 1)), rtol=1e-3)
    assert gradient.memory_analysis().temp_size_in_bytes < 4000 * 3 * np.sqrt(ticks)
