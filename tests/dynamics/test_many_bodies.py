import numpy as np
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
