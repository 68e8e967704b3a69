import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import G

TOWERS, FLOORS = 20, 3


def test_sixty_balls_fit_a_budget_far_below_their_pairs():
    scene = aj.Scene(contact_budget=64)
    scene.add_ground()
    names = np.array([[f"{tower}.{k}" for k in range(FLOORS)] for tower in range(TOWERS)])
    for (tower, floor), name in np.ndenumerate(names):
        scene.add_body(str(name), aj.Sphere(0.5), mass=2, position=(2 * tower, 0, 0.5 + floor))
    sim = aj.Simulation(scene, worlds=2)
    sim.entity("19.2").despawn(where=np.array([False, True]))
    sim.step(10)

    weights = np.array([60, 59]) * 2 * G
    assert_allclose(-sim.entity("ground").contact_force[:, 2], weights, rtol=0.01)
    touching = sim.entities(names.ravel().tolist()).touching("19.1")
    assert [names.ravel()[row].tolist() for row in np.asarray(touching)] == [
        ["19.0", "19.2"],
        ["19.0"],
    ]
    assert sim.perf()["contact_overflow"] == 0


@pytest.mark.slow
def test_the_default_budget_holds_a_flush_block_and_the_pile_that_it_falls_into():
    scene, edge = aj.Scene(), 0.1
    scene.add_ground()
    for place in np.ndindex(3, 3, 3):
        scene.add_body(str(place), aj.Box((edge,) * 3), position=edge * np.add(place, (0, 0, 0.5)))
    sim = aj.Simulation(scene, worlds=2)
    cubes, thrown = sim.entities([str(place) for place in np.ndindex(3, 3, 3)]), np.arange(2) == 1
    start = np.asarray(cubes.position)
    turns = np.random.default_rng(0).normal(size=(2, 27, 4))
    cubes.spawn(position=start * (1.75, 1.75, 2), orientation=turns, where=thrown)
    sim.step(60)
    assert not sim.diverged.any() and sim.perf()["contact_overflow"] == 0
    assert_allclose(cubes.position[0], start[0], atol=1e-3)
    places = np.asarray(cubes.position[1])
    apart = np.linalg.norm(places[:, None] - places, axis=-1) + np.eye(27)
    assert apart.min() > edge - 2e-3 and places[:, 2].min() > edge / 2 - 2e-3
