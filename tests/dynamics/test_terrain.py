"""Heightfields and cylinders, through the solver."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import G, rotations, trace

WORLDS, RADIUS = 4, 0.2
X = np.linspace(-4, 4, 33)[:, None] + np.zeros(33)
ALONG_Y = (math.sqrt(0.5), math.sqrt(0.5), 0, 0)


def terrain(heights):
    scene = aj.Scene()
    field = aj.Heightfield(heights, size=(8, 8), layer="terrain")
    scene.add_body("terrain", field, motion="anchored")
    alone = {"collides_with": ["terrain"]}
    scene.add_body("ball", aj.Sphere(RADIUS, **alone), mass=1, alive=False)
    scene.add_body("drum", aj.Cylinder(RADIUS, 0.6, **alone), mass=1, alive=False)
    scene.add_body("box", aj.Box((1, 0.6, 0.4), **alone), mass=1, alive=False)
    return aj.Simulation(scene, worlds=WORLDS)


@pytest.mark.slow
def test_an_even_slope_acts_as_a_plane_with_no_bumps_between_cells():
    slope = math.radians(10)
    sim, up = terrain(-X * math.tan(slope)), np.array([math.sin(slope), 0, math.cos(slope)])
    start = np.outer(np.linspace(-1, 1, WORLDS), (0, 1.1, 0)) + RADIUS * up
    tilted = (math.cos(slope / 2), 0, math.sin(slope / 2), 0)
    for name, orientation in (("ball", tilted), ("drum", ALONG_Y), ("box", tilted)):
        sim.entity(name).spawn(position=start, orientation=orientation)
    sim.step(90)
    speeds = np.linalg.norm(sim.entities(["ball", "drum", "box"]).velocity, axis=-1)
    shares = np.tile((5 / 7, 2 / 3, 0), (WORLDS, 1))
    assert_allclose(speeds, 1.5 * G * math.sin(slope) * shares, rtol=0.01, atol=1e-3)


@pytest.mark.slow
def test_a_ball_settles_in_a_groove_on_both_its_sides():
    sim = terrain(np.abs(X))
    sim.entity("ball").spawn(
        position=np.outer(np.linspace(0, 0.3, WORLDS), (1, 1, 1)) + (0, 0, 0.4)
    )
    sim.step(240)
    assert_allclose(sim.entity("ball").position[:, 2], RADIUS * math.sqrt(2), atol=1e-3)
    assert_allclose(sim.entity("ball").contact_force[:, 2], G, rtol=0.01)


@pytest.mark.slow
def test_a_box_comes_to_rest_on_rough_ground_with_no_sample_inside_it():
    random = np.random.default_rng(0)
    heights = random.uniform(-0.05, 0.05, X.shape)
    sim = terrain(heights)
    box = sim.entity("box")
    box.spawn(position=random.uniform(-2, 2, (WORLDS, 3)) * (1, 1, 0) + (0, 0, 0.6))
    sim.step(180)
    assert np.abs(box.velocity).max() < 2e-3
    assert_allclose(box.contact_force[:, 2], G, rtol=0.01)
    samples = np.stack([X, X.T, heights], axis=-1).reshape(-1, 1, 3) - np.asarray(box.position)
    local = np.einsum("wji,swj->swi", rotations(box.orientation), samples)
    assert (np.abs(local) - (0.5, 0.3, 0.2)).max(axis=-1).min() > -1e-3


@pytest.mark.slow
def test_a_drum_stands_on_a_slope_just_short_of_tipping():
    slope = 0.9 * RADIUS / 0.3
    sim, angle = terrain(-X * slope), math.atan(slope)
    drum, half = sim.entity("drum"), np.linspace(0, np.pi / 8, WORLDS)
    sim.entities(["terrain", "drum"]).set_friction(1)
    start = 0.3 * np.array([math.sin(angle), 0, math.cos(angle)])
    lean, spin = (math.cos(angle / 2), 0, math.sin(angle / 2), 0), np.eye(4)[[0, 3]]
    turn = np.column_stack([np.cos(half), np.sin(half)]) @ spin
    drum.spawn(position=start, orientation=aj.quat.multiply(np.array(lean), turn))
    sim.step(180)
    assert np.linalg.norm(drum.position - start, axis=1).max() < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ball", "drum", "box"])
def test_nothing_passes_a_narrow_ridge_at_any_speed(name):
    sim, speeds = terrain(3.0 * (X == 1)), np.geomspace(100, 10, WORLDS)
    sim.entity(name).spawn(position=(0, 0.1, 0.5), velocity=np.outer(speeds, (1, 0, 0)))
    assert trace(sim, 6, lambda s: s.entity(name).position[:, 0]).max() < 1


@pytest.mark.slow
def test_what_is_beside_a_field_falls_past_it():
    sim = terrain(0 * X)
    bodies = sim.entities(["ball", "drum", "box"])
    places = np.array([(4.6, 0, 1), (-4.6, 0, 1), (0, 4.6, 1), (0, -4.6, 1)])
    bodies.spawn(position=places[:, None].repeat(3, axis=1))
    sim.step(60)
    assert_allclose(bodies.position[..., 2], 1 - G / 2, atol=1e-3)
