"""The compiler against XLA's CPU back end, and against NumPy."""

import os
from contextlib import contextmanager

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend import core
from numpy.testing import assert_allclose, assert_array_equal

from argusjax._backend.native import cpu, ir, kernel, llvm
from argusjax._backend.native.lower import RULES
from argusjax._backend.native.passes import unrolling, waterfalls
from argusjax._backend.native.passes.divergence import mark_varying
from argusjax._math.indexing import take
from argusjax._math.records import if_needed
from tests.backend import random_programs
from tests.backend.kernels import assert_within_bounds, program_of, run

NARROW = [np.float32, np.int32, np.uint32, np.bool_]
WIDE = [np.float64, np.int64, np.uint64, *NARROW]
SEEDS = range(int(os.environ.get("RANDOM_PROGRAMS", "24")))
WORLDS = 37  # This fills no vector and no warp evenly.


@contextmanager
def lanes_of(count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu, "lane_count", lambda *_: count)
        yield


def each_width():
    """A GPU has only the one."""
    for count in (1, 4, 8, 16) if jax.default_backend() == "cpu" else (1,):
        with lanes_of(count):
            yield count


def random_program(seed):
    dtypes = WIDE if seed % 3 == 0 else NARROW
    arrays = random_programs.inputs(seed, WORLDS, dtypes)
    return program_of(random_programs.function(seed, dtypes), *arrays), arrays


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_gives_what_xla_gives_at_every_width(seed, monkeypatch):
    monkeypatch.setattr(unrolling, "_DEPTH", seed % 2 * 3)  # Few of the loops would count as hot.
    # Any host can run both ways of gathering, since LLVM writes out the instructions that it lacks.
    monkeypatch.setattr(cpu, "has_masks", lambda _: seed % 4 < 2)
    monkeypatch.setattr(waterfalls, "_WORTH", 1)
    with jax.enable_x64(seed % 3 == 0):
        program, arrays = random_program(seed)
        with jax.default_device(jax.devices("cpu")[0]):
            expected = jax.jit(lambda *a: lax.map(lambda one: program.function(*one), a))(*arrays)
        assert_within_bounds(kernel.build(program))
        for lanes in each_width():
            for number, pair in enumerate(zip(run(program, *arrays), expected, strict=True)):
                assert_array_equal(*map(np.asarray, pair), f"result {number}, {lanes} lanes")


def primitives(jaxpr):
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        for inner in core.jaxprs_in_params(equation.params):
            yield from primitives(inner)


def test_the_random_programs_use_every_primitive():
    used = set()
    for seed in SEEDS:
        with jax.enable_x64(seed % 3 == 0):
            used |= set(primitives(random_program(seed)[0].jaxpr().jaxpr))
    rounded = {"sin", "cos", "atan2", "rsqrt"}  # The next test has these.
    inside_jax = {
        "closed_call",
        "custom_vjp_call",
        "empty",
        "empty2",
        "name",
        "reduce_precision",
        "reshard",
    }  # These pass values on.
    recent = {name for name in ("stack", "unstack") if not hasattr(lax, name)}
    used |= {
        "custom_linear_solve",
        "custom_vmap_call",
    }  # The tests below and of bit sets have these.
    assert set(RULES) - used - rounded - inside_jax - recent == set()


def test_a_linear_solve_and_its_transpose_each_get_their_own_constants():
    def solved(x, y):
        def solve(right):
            return lax.custom_linear_solve(
                lambda z: z * x * y, right, lambda _, b: b / x / y, lambda _, b: b / (x * y)
            )

        return solve(x + y), jax.linear_transpose(solve, x)(y)[0]

    x, y = np.random.default_rng(0).uniform(1, 2, (2, WORLDS, 3)).astype(np.float32)
    assert_allclose(run(program_of(solved, x, y), x, y), [(x + y) / (x * y), 1 / x], rtol=1e-6)


@pytest.mark.parametrize("dtype, largest", [(np.float32, 1e4), (np.float64, 1e8)])
def test_rounded_functions_are_within_a_few_roundings(dtype, largest):
    def functions(np, x, y):
        return np.sin(x), np.cos(x), np.arctan2(y, x), y**-2

    rng, special = np.random.default_rng(0), [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan]
    drawn = rng.choice([-1, 1], (2, 4000)) * np.exp(rng.uniform(-9, np.log(largest), (2, 4000)))
    x, y = np.hstack([drawn, np.reshape(np.meshgrid(special, special), (2, -1))]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = *functions(np, x.astype(float), y.astype(float)), 1 / np.sqrt(x.astype(float))
    with jax.enable_x64(dtype == np.float64):
        program = program_of(lambda x, y: (functions(jnp, x, y), lax.rsqrt(x)), x, y)
        results = []
        for _ in each_width():
            results.append(np.array(run(program, x, y)))
            assert_array_equal(results[-1], results[0])
        huge = run(program, *np.full((2, 2), 1e30, dtype))
    assert_allclose(results[0], expected, rtol=4 * np.finfo(dtype).eps, atol=np.finfo(dtype).eps)
    assert (np.abs(huge[:2]) <= 1).all()


def test_an_index_that_breaks_its_promise_stays_inside_its_own_world():
    def wild(row, index):
        written = row.at[index].add(100, mode="promise_in_bounds", wrap_negative_indices=False)
        return row.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False), written

    rows = np.arange(WORLDS * 5, dtype=np.float32).reshape(WORLDS, 5)
    index = np.resize(np.array([5, -1, 2**31 - 1, -(2**31), 2**28], np.int32), WORLDS)
    program = program_of(wild, rows, index)
    for _ in each_width():
        read, written = run(program, rows, index)
        assert_array_equal(read, np.where(index < 0, rows[:, 0], rows[:, -1]))
        assert_array_equal(written, rows)


def test_a_lane_that_is_masked_off_does_not_keep_a_loop_going():
    def countdown(x):
        return lax.cond(
            x >= 0, lambda: lax.while_loop(lambda k: k != 0, lambda k: k - 1, x), lambda: x
        )

    x = np.resize(np.array([3, -1, np.nan, 0], np.float32), WORLDS)
    for _ in each_width():
        assert_array_equal(run(program_of(countdown, x), x)[0], np.where(x >= 0, 0, x))


@pytest.mark.parametrize(
    "function, name",
    [
        (jnp.sort, "the primitive 'sort'"),
        (lambda x: x.astype(jnp.float16), "values of type float16"),
    ],
)
def test_what_is_not_supported_is_named(function, name):
    x = np.ones((3, 4), np.float32)
    with pytest.raises(NotImplementedError, match=f'cannot compile {name}; use backend="portable"'):
        run(program_of(function, x), x)


@pytest.mark.parametrize(
    "triple, name, features, lanes, register",
    [
        ("x86_64-unknown-linux-gnu", "x86-64-v4", "+avx512f,+avx512vl,+avx512dq", 16, b"%zmm"),
        ("x86_64-unknown-linux-gnu", "x86-64-v3", "+avx2,+fma", 8, b"%ymm"),
        ("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon", 4, b".4s"),
        ("arm64-apple-darwin", "apple-m1", "+neon", 4, b".4s"),
    ],
)
def test_each_processor_gets_its_widest_vectors(
    triple, name, features, lanes, register, monkeypatch
):
    processor = llvm.Processor(triple, name, features)
    monkeypatch.setattr(llvm, "host", lambda: processor)
    assert cpu.lane_count(100, 4) == lanes
    text = cpu.module_text(random_program(1)[0], lanes, processor)[0]
    assert register in llvm.compiled(text, processor, assembly=True)


def test_sums_that_are_written_out_count_each_term_once(monkeypatch):
    monkeypatch.setattr(unrolling, "_DEPTH", 0)
    x = np.random.default_rng(0).integers(-9, 9, (WORLDS, 3, 11)).astype(np.float32)
    found = run(program_of(lambda x: ((x * x).sum(), x[0].sum(), x.max()), x), x)
    assert_array_equal(found, ((x * x).sum((1, 2)), x[:, 0].sum(1), x.max((1, 2))))


def test_one_branch_leaves_alone_what_the_other_updates_in_place():
    def search(x, period):
        def step(now):
            count, total = now
            total = lax.cond(count % period == 0, lambda: jnp.zeros_like(total), lambda: total + x)
            return count + 1, total

        return lax.while_loop(lambda now: now[0] < 7, step, (jnp.int32(1), x * 2))[1]

    x = np.arange(160, dtype=np.float32).reshape(16, 10)
    period = np.arange(2, 18, dtype=np.int32)
    (found,) = run(program_of(search, x, period), x, period)
    assert (found == jax.vmap(search)(x, period)).all()


@pytest.mark.parametrize("has_masks", [False, True])
@pytest.mark.parametrize("distinct", [1, 3, 20])
def test_rows_at_one_index_are_read_and_added_to_however_many_values_the_lanes_have(
    distinct, has_masks, monkeypatch
):
    def rows(table, index, wanted):
        def use():
            fields = [table[::-1, k].at[index].get(mode="clip") for k in range(8)]
            row = table.at[index].get(mode="clip")
            return jnp.stack(fields) + row, table.at[index].add(row, mode="clip")

        return lax.cond(wanted, use, lambda: (table[0], table))

    monkeypatch.setattr(cpu, "has_masks", lambda _: has_masks)
    random = np.random.default_rng(distinct)
    table = random.integers(-99, 99, (WORLDS, 20, 8)).astype(np.float32)
    arrays = table, random.integers(distinct, size=WORLDS, dtype=np.int32), table[:, 0, 0] > -50
    program, expected = program_of(rows, *arrays), jax.vmap(rows)(*arrays)
    block = kernel.build(program)
    waterfalls.add_waterfalls(block, mark_varying(block))
    found = [each.body[0] for each in ir.walk(block) if isinstance(each, ir.Waterfall)]
    assert ir.Loop in set(map(type, found))
    for _ in each_width():
        for pair in zip(run(program, *arrays), expected, strict=True):
            assert_array_equal(*pair)


@pytest.mark.parametrize("has_masks", [False, True])
def test_the_fields_of_a_record_are_gathered_together(has_masks, monkeypatch):
    def fields(table, index, wanted):
        parts = [table[::-1, k] for k in range(8)] + [np.arange(20) % 3 == 0, np.arange(20.0)]
        return if_needed(wanted, lambda: take(parts, index))

    monkeypatch.setattr(cpu, "has_masks", lambda _: has_masks)
    random = np.random.default_rng(0)
    table = random.integers(-99, 99, (WORLDS, 20, 8)).astype(np.float32)
    arrays = table, random.integers(20, size=WORLDS, dtype=np.int32), table[:, 0, 0] > -50
    program, expected = program_of(fields, *arrays), jax.vmap(fields)(*arrays)
    block = kernel.build(program)
    waterfalls.add_waterfalls(block, mark_varying(block))
    assert max(len(each.body) for each in ir.walk(block) if isinstance(each, ir.Waterfall)) == 8
    for _ in each_width():
        for pair in zip(run(program, *arrays), expected, strict=True):
            assert_array_equal(*pair)
