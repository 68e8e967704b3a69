"""The component-wise algebra against NumPy's dense matrices."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from argusjax._math.quaternion import Quat
from argusjax._math.solve import FactoredDense, GaussJordan, small_inverse
from argusjax._math.spatial import Inertia, Spatial
from argusjax._math.vector import Mat3, Vec3
from tests.support import rotations

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def flat(value):
    return np.array(jax.tree.leaves(value))


def skew(vector):
    return np.cross(np.eye(3), vector)


def random_inertia(rng):
    root = rng.normal(size=(6, 6))
    dense = root @ root.T + np.eye(6)

    def block(rows, columns):
        return Mat3(*(Vec3.of(jnp.asarray(row)) for row in dense[rows, columns]))

    top, bottom = slice(3), slice(3, 6)
    return dense, Inertia(
        block(top, top).upper(), block(top, bottom), block(bottom, bottom).upper()
    )


@given(st.floats(-20, 20, width=32, allow_subnormal=False))
def test_the_float32_series_match_sine_and_cosine(angle):
    turn = Quat.about(Vec3(0.0, 0.0, 1.0), jnp.float32(angle))
    assert_allclose([turn.w, turn.v.z], [np.cos(angle / 2), np.sin(angle / 2)], atol=1e-6)


@given(generators)
def test_quaternions_compose_like_their_matrices(rng):
    first, second = (q / np.linalg.norm(q) for q in rng.normal(size=(2, 4)))
    vector = rng.normal(size=3)
    turned = (Quat.of(first) * Quat.of(second)).rotate(Vec3.of(vector))
    assert_allclose(flat(turned), rotations(first) @ rotations(second) @ vector, atol=1e-12)


@given(generators)
def test_the_rotation_vector_undoes_a_small_turn(rng):
    vector = rng.uniform(-0.28, 0.28, 3)
    back = Quat.small_turn(Vec3.of(jnp.asarray(vector))).normalized().rotation_vector()
    assert_allclose(flat(back), vector, atol=1e-5)


@given(generators)
def test_shifting_an_inertia_is_a_congruence(rng):
    dense, inertia = random_inertia(rng)
    offset = rng.normal(size=3)
    to_child = np.block([[np.eye(3), np.zeros((3, 3))], [-skew(offset), np.eye(3)]])
    expected = to_child.T @ dense @ to_child
    shifted = inertia.shifted_from(Vec3.of(jnp.asarray(offset)))
    assert_allclose(flat(shifted.angular.full()), expected[:3, :3].ravel(), atol=1e-4)
    assert_allclose(flat(shifted.coupling), expected[:3, 3:].ravel(), atol=1e-4)


@given(generators)
def test_a_factored_inertia_solves_its_six_equations(rng):
    dense, inertia = random_inertia(rng)
    impulse = jnp.asarray(rng.normal(size=6))
    motion = inertia.factored().solve(Spatial(Vec3.of(impulse[:3]), Vec3.of(impulse[3:])))
    assert_allclose(flat(motion), np.linalg.solve(dense, impulse), atol=1e-5)


@jax.vmap
def dense_solve(matrix, floor, right):
    return FactoredDense.of(matrix, floor).solve(right)


def test_the_dense_solve_matches_numpy():
    rng = np.random.default_rng(0)
    roots, right = rng.normal(size=(5, 12, 12)), rng.normal(size=(5, 12))
    matrices = roots @ roots.swapaxes(1, 2) + np.eye(12)
    solved = dense_solve(jnp.asarray(matrices), jnp.full((5, 12), 1e-6), jnp.asarray(right))
    assert_allclose(solved, np.linalg.solve(matrices, right[..., None])[..., 0], atol=1e-4)


def test_the_dense_solve_leaves_out_redundant_rows_even_if_they_cannot_be_met():
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(64, 12, 5)) * 10 ** rng.uniform(-1, 1, (64, 12, 1))
    matrices = roots @ roots.swapaxes(1, 2)
    diagonals = np.einsum("wii->wi", matrices)
    possible = np.einsum("wij,wj->wi", roots, rng.normal(size=(64, 5)))
    for noise in (0, 0.01):
        wanted = possible + noise * np.sqrt(diagonals) * rng.normal(size=(64, 12))
        impulses = np.asarray(dense_solve(*map(jnp.asarray, (matrices, 1e-5 * diagonals, wanted))))
        assert ((impulses != 0).sum(axis=1) == 5).all()
        miss = np.einsum("wij,wj->wi", matrices, impulses) - wanted
        assert np.abs(miss / np.sqrt(diagonals)).max() < 1e-4 + 10 * noise


def test_records_of_two_classes_with_as_many_fields_have_different_structures():
    """JAX finds a cached trace by the structure of its arguments."""
    vector, matrix = Vec3(1.0, 2.0, 3.0), Mat3(1.0, 2.0, 3.0)
    assert jax.tree.structure(vector) != jax.tree.structure(matrix)
    assert type(jax.tree.map(abs, matrix)) is Mat3


@pytest.mark.parametrize("size", [1, 3, 14])
def test_elimination_solves_matrices_that_are_not_symmetric(size):
    rng = np.random.default_rng(size)
    matrix, right = rng.normal(size=(size, size)).astype(np.float32), rng.normal(size=size)
    # The first pivot cannot be on the diagonal, unless there is no other.
    matrix[0, 0] *= size == 1
    found = GaussJordan.of(jnp.asarray(matrix.T)).solve(jnp.asarray(right, np.float32))
    assert_allclose(found, np.linalg.solve(matrix, right), rtol=1e-3, atol=1e-4)
    matrix += 2 * size * np.eye(size, dtype=np.float32)
    assert_allclose(small_inverse(jnp.asarray(matrix)), np.linalg.inv(matrix), atol=1e-6)
