"""The native back end against the portable one, and what must not change a world's bits."""

import os
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import argusjax as aj
from argusjax._backend.native import cpu, kernel
from benchmarks.gpu_resources import tick_program
from tests.backend import scenes
from tests.backend.kernels import assert_within_bounds
from tests.support import door_scene, same_bits

slow = pytest.mark.slow
# XLA compiles each of the last three for minutes, so they run only if `ALL_SCENES` asks.
KINDS = ["door", "loop", "robot", "pile", "terrain", "machines"][
    : 6 if "ALL_SCENES" in os.environ else 3
]


def test_the_native_back_end_is_the_default_on_a_cpu_and_a_wrong_name_is_refused(tmp_path):
    assert aj.Simulation(door_scene(), devices=jax.devices("cpu")[:1]).backend == "native"
    scenes.door().save(tmp_path / "door.npz")
    assert aj.Simulation.load(tmp_path / "door.npz", backend="portable").backend == "portable"
    with pytest.raises(
        ValueError, match='backend is \'fast\'; give "auto", "native" or "portable"'
    ):
        aj.Simulation(door_scene(), backend="fast")


def assert_same_ticks(sim, parts, tolerance):
    """Each tick starts from the same state, so that rounding cannot grow into another course."""
    portable = replace(sim.model, target=sim.model.target._replace(backend="portable"))
    step = jax.jit(aj.step, compiler_options={"xla_backend_optimization_level": 0})
    for _ in range(15):
        expected = step(portable, sim.state)
        sim.step()
        pairs = map(jax.tree.leaves, (parts(sim.state), parts(expected)))
        for ours, theirs in zip(*pairs, strict=True):
            ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
            assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
    assert not sim.diverged.any()


@pytest.mark.parametrize("kind", ["door", *(pytest.param(k, marks=slow) for k in KINDS[1:])])
def test_the_back_ends_give_the_same_state_in_float64(kind, float64):
    """In float32, a rounding can decide which contacts are kept, or when their solve stops."""
    sim = getattr(scenes, kind)()
    assert_within_bounds(kernel.build(tick_program(sim)))
    sim.step(15 if kind == "robot" else 0)  # By then the ant has landed.
    assert_same_ticks(sim, lambda state: state, 1e-7)
    if kind in ("robot", "pile", "terrain"):
        assert np.asarray(sim.state.contacts.touched).any()


@slow
def test_the_back_ends_give_the_same_motion_in_float32():
    assert_same_ticks(scenes.door(), lambda state: state.bodies, 1e-3)


def of_worlds(sim, index):
    return sim.with_state(jax.tree.map(lambda array: array[np.asarray(index)], sim.state))


@pytest.mark.parametrize("kind", ["robot", "pile"])
def test_a_world_has_the_same_bits_in_any_lane_among_any_neighbours_and_alone(kind):
    sim = getattr(scenes, kind)()
    orders = np.random.default_rng(0).integers(scenes.WORLDS, size=45), [7]
    others = [of_worlds(sim, order) for order in orders]
    sim.step(30)
    for order, other in zip(orders, others, strict=True):
        other.step(30)
        assert same_bits(other.state, of_worlds(sim, order).state)


def test_ticks_give_the_same_bits_together_as_one_by_one():
    together, single = scenes.robot(), scenes.robot()
    together.step(20)
    single.rollout(20)
    assert same_bits(together.state, single.state)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    def stepped(cores):
        monkeypatch.setattr(cpu, "core_count", lambda: cores)
        jax.clear_caches()
        sim = scenes.robot(worlds=301)
        for _ in range(20):
            sim.step()
        return sim.state

    assert same_bits(stepped(5), stepped(1))


@pytest.mark.parametrize("kind", ["robot", "terrain", "machines"])
def test_worlds_of_random_bits_disturb_no_other(kind):
    sim, rng = getattr(scenes, kind)(), np.random.default_rng(0)
    assert_within_bounds(kernel.build(tick_program(sim)))
    sound = np.arange(scenes.WORLDS) % 3 == 0

    def spoiled(array):
        noise = np.frombuffer(rng.bytes(array.nbytes), array.dtype).reshape(array.shape)
        noise = rng.random(array.shape) < 0.5 if array.dtype == bool else noise
        chosen = (np.linspace(0, 1, scenes.WORLDS) ** 3 * ~sound > rng.random(array.shape).T).T
        return jnp.asarray(np.where(chosen, noise, array))

    for _ in range(10):
        bad = replace(jax.tree.map(spoiled, sim.state), log=sim.state.log, origin=sim.state.origin)
        after = aj.step(sim.model, bad)
        sim.step()
        assert same_bits(after, sim.state, sound)


def test_a_batch_of_models_or_of_tick_counts_is_stepped_one_by_one():
    sim = scenes.pile()
    counts, scales = jnp.array([0, 7]), jnp.array([1.0, 0.5])

    def after(count):
        inner = sim.with_state(sim.state)
        inner.step(count)
        return inner.entities().position

    def resized(scale):
        geometry = replace(sim.model.geometry, size=sim.model.geometry.size * scale)
        return aj.step(replace(sim.model, geometry=geometry), later).bodies.velocity

    other = sim.with_state(sim.state)
    other.step(10)
    later = other.state
    for function, values in ((after, counts), (resized, scales)):
        found = jax.vmap(function)(values)
        assert_array_equal(found, [jax.jit(function)(value) for value in values])
        assert (found[0] != found[1]).any()


def test_a_step_has_second_derivatives():
    """Under a constant torque, the angle is inverse to the door's mass."""
    scene = aj.Scene()
    scene.add_body("door", aj.Box(size=(1, 0.1, 2)), mass=50, position=(0.5, 0, 1.05))
    scene.add_joint("hinge", "revolute", body="door", anchor=(0, 0, 1))
    sim = aj.Simulation(scene, worlds=2)
    sim.joint("hinge").set_force(10.0)

    def angle(mass):
        inner = sim.with_state(sim.state)
        inner.entity("door").set_mass(mass)
        inner.step(10)
        return inner.joint("hinge").position[0]

    assert_allclose(jax.jit(jax.hessian(angle))(20.0), 2 * angle(20.0) / 20**2, rtol=1e-3)
