"""A heap is solved less strictly than other contacts, which must not show in any result."""

import numpy as np
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import G

HEAP, SIDE = [f"box{k}" for k in range(36)], 0.1
# These are the masses of a stack's upper boxes. The first two stacks are solved as part of a heap.
LOADS = np.array([(1, 25), (25, 600), (1, 300), (1, 10_000)], float)


def test_a_heap_settles_and_a_loaded_stack_beside_it_stands_as_it_does_alone():
    scene, rng = aj.Scene(), np.random.default_rng(0)
    scene.add_ground()
    for k, name in enumerate(HEAP):
        place = np.array([k % 3, k // 3 % 3, k // 9 + 0.6]) * 1.02 * SIDE
        place[:2] += rng.uniform(-0.0009, 0.0009, 2)
        scene.add_body(name, aj.Box((SIDE,) * 3), mass=rng.uniform(0.5, 2), position=place)
    stack = ["low", "middle", "top"]
    for k, name in enumerate(stack):
        scene.add_body(name, aj.Box((0.2,) * 3), mass=1, position=(3, 0, 0.1 + 0.2 * k))
    sim = aj.Simulation(scene, worlds=8)
    sim.entities(stack[1:]).set_mass(np.tile(LOADS, (2, 1)))
    for name in HEAP:
        sim.entity(name).despawn(where=np.arange(8) >= 4)

    heights = sim.rollout(120, record=lambda s: s.entity("top").position[:, 2])
    assert np.abs(heights - 0.5).max() < 2e-3
    assert np.abs(heights[:, :4] - heights[:, 4:]).max() < 2e-4

    names = HEAP + stack
    forces = sim.rollout(30, record=lambda s: s.entities(names).contact_force[:4, :, 2])
    assert_allclose(forces / (sim.entities(names).mass[:4] * G), 1, atol=0.01)
    layers = (np.arange(len(HEAP)) // 9 + 0.5) * SIDE
    assert np.abs(sim.entities(HEAP).position[:4, :, 2] - layers).max() < 1e-3
