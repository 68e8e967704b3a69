"""Bit sets against NumPy, on both back ends."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from argusjax._math.bitsets import BitSet
from argusjax._math.indexing import take
from tests.backend.kernels import program_of, run


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("length", [1, 13, 32, 33, 3300])
def test_a_bit_set_counts_lists_and_knows_its_members(length, native):
    def described(flags):
        found, numbers = BitSet.where(take, flags, length), np.arange(length, dtype=np.int32)
        return found.count, jax.lax.map(found.nth, numbers), jax.lax.map(found.has, numbers)

    flags = np.random.default_rng(length).random((19, length)) < np.linspace(0, 1, 19)[:, None]
    count, members, has = map(np.asarray, run(program_of(described, flags), flags, native=native))
    assert_array_equal(count, flags.sum(axis=1))
    assert_array_equal(has, flags)
    assert members.min() >= 0 and members.max() < length
    for own, listed in zip(flags, members, strict=True):
        assert_array_equal(listed[: own.sum()], np.flatnonzero(own))
