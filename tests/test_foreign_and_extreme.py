"""States of other scenes, and magnitudes that the precision cannot hold, are refused."""

import io

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.archive.test_saving import edited
from tests.support import G


def lid(name="lid", kind="revolute", size=1.0, mass=1.0, **scene):
    scene = aj.Scene(**scene)
    scene.add_body(name, aj.Box((size, 1, 1)), mass=mass)
    scene.add_joint("joint", kind, body=name)
    return aj.Simulation(scene, worlds=2)


@pytest.mark.parametrize("other", [{"name": "cap"}, {"kind": "prismatic"}, {"size": 2}], ids=str)
def test_a_state_of_another_scene_with_the_same_shapes_is_refused(other):
    sim, state = lid(), lid(**other).state
    ways = [
        sim.with_state,
        lambda state: setattr(sim, "state", state),
        lambda state: aj.step(sim.model, state),
        lambda state: aj.Recording(sim, [state]),
        lambda state: sim.with_state(jax.device_get(state)),
        lambda state: sim.with_state(jax.jit(lambda s: sim.with_state(s).state)(state)),
    ]
    if "size" not in other:
        ways.append(lambda state: jax.eval_shape(aj.step, sim.model, state))
    for way in ways:
        with pytest.raises(ValueError, match="state is of another scene"):
            way(state)


def test_a_state_goes_to_the_same_scene_however_that_was_made(tmp_path):
    sim = lid()
    sim.save(tmp_path / "run.npz")
    for other in (lid(mass=5, substeps=8), aj.Simulation.load(tmp_path / "run.npz")):
        assert other.with_state(sim.state).entity("lid").mass.tolist() == [1, 1]
    with pytest.raises(ValueError, match=r"state.ticks has shape \(\); expected \(worlds\)"):
        sim.with_state(jax.tree.map(lambda array: array[0], sim.state))


@pytest.mark.parametrize(
    "shape, options, words",
    [
        (aj.Sphere(1), {"mass": 1e-20}, "mass 1e-20 kg"),
        (aj.Sphere(1), {"mass": 1e30}, r"mass 1e\+30 kg"),
        (aj.Sphere(1e-6), {}, "mass 4.*e-15 kg"),
        (aj.Sphere(1), {"mass": 1, "inertia": 1e-25}, "inertia 3e-25"),
        (aj.Sphere(1e4), {"mass": 1e14}, r"inertia 1.2e\+22"),
        (aj.Box((1, 1, 1e-40)), {"mass": 1}, "Box that is 1e-40 m"),
        (aj.Sphere(1e20), {"motion": "anchored"}, r"Sphere that is 2e\+20 m"),
    ],
)
def test_a_scene_with_an_extreme_body_is_refused(shape, options, words):
    scene = aj.Scene()
    scene.add_body("odd", shape, **options)
    with pytest.raises(ValueError, match=f"body 'odd' has .*{words}.*precision cannot hold"):
        aj.Simulation(scene)


def test_an_extreme_mass_is_refused_when_it_is_written_or_loaded(tmp_path):
    sim = lid(size=1e3)
    for mass, words in ((1e-20, "give 1e-12"), (1e20, "give 1e-12"), (1e14, "the inertia")):
        with pytest.raises(aj.RangeError, match=f"'lid' was refused in world 1.*{words}"):
            sim.entity("lid").set_mass(np.array([2, mass]))
    assert sim.entity("lid").mass.tolist() == [1, 1]
    sim.save(tmp_path / "run.npz")
    np.save(masses := io.BytesIO(), np.array([[1], [1e60]]))
    members = {"state/parameters/mass.npy": masses.getvalue()}
    with pytest.raises(ValueError, match="body 'lid' has the mass inf"):
        aj.Simulation.load(edited(tmp_path / "run.npz", tmp_path / "odd.npz", members=members))


def test_the_most_extreme_masses_that_are_accepted_move_rightly():
    scene, masses = aj.Scene(), np.array([1.1e-12, 9e14])
    scene.add_ground()
    scene.add_body("crate", aj.Box((0.1, 0.1, 0.1)), position=(0, 0, 0.1))
    sim = aj.Simulation(scene, worlds=2)
    sim.entity("crate").set_mass(masses)
    sim.step(60)
    assert_allclose(sim.entity("crate").position[:, 2], 0.05, atol=1e-3)
    assert_allclose(sim.entity("crate").contact_force[:, 2], masses * G, rtol=0.01)
