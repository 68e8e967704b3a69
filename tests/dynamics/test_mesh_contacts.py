"""Meshes and ellipsoids in whole simulations, against statics and closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import argusjax as aj
from tests.support import G, rotations, same_bits, trough

WORLDS = 16
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T * 2.0 - 1
DRUM = [
    (0.06 * np.cos(a), 0.06 * np.sin(a), z) for a in np.arange(24) * np.pi / 12 for z in (0, 0.08)
]
ROCK = np.random.default_rng(0).normal(size=(40, 3)) * 0.08
SLOPE = 0.4
WEDGE = [(x, y, z) for x, z in [(0, 0), (3, 0), (0, 3 * np.tan(SLOPE))] for y in (-1, 1)]
STACKED = [f"{kind}{k}" for kind in ("cube", "drum") for k in range(3)]


def on_wedge(x, height):
    normal = np.array([np.sin(SLOPE), 0, np.cos(SLOPE)])
    position = np.array([x, 0, (3 - x) * np.tan(SLOPE)]) + height * normal
    return {"position": position, "orientation": (np.cos(SLOPE / 2), 0, np.sin(SLOPE / 2), 0)}


def seen(sim, ticks, names, reading):
    """Step one tick at a time, which needs no other compile, and stack the readings."""
    bodies, rows = sim.entity(names) if isinstance(names, str) else sim.entities(names), []
    for _ in range(ticks):
        sim.step()
        rows.append(np.asarray(getattr(bodies, reading)))
    return np.array(rows)


@pytest.fixture(scope="module")
def yard():
    """Several rigs that are far apart, after 5 s. The terrain has a ridge and a pit."""
    scene, heights = aj.Scene(), np.full((41, 21), 0.3)
    heights[[8, 12]] = 0.5
    heights[25:36, 5:16] -= 0.04 * (5 - np.abs(np.indices((11, 11)) - 5).max(axis=0))
    scene.add_ground()
    terrain = aj.Heightfield(heights, (4, 2), friction=0.1)
    scene.add_body("terrain", terrain, position=(0, 10, 0), motion="anchored")
    scene.add_body("wedge", aj.Mesh(WEDGE, friction=0.1), motion="anchored")
    scene.add_body("sled", aj.Mesh(CORNERS * 0.05, friction=0.1), **on_wedge(0.2, 0.05))
    for k in range(3):
        cube = aj.Box((0.1, 0.1, 0.1)) if k else aj.Mesh(CORNERS * 0.05)
        scene.add_body(f"cube{k}", cube, position=(-2, 3, 0.05 + 0.1 * k))
        scene.add_body(f"drum{k}", aj.Mesh(DRUM), position=(-3 + 0.01 * k, 3, 0.08 * k))
    scene.add_body("trough", aj.Mesh(*trough(), name="hollow"), mass=5, position=(-5, 3, 0))
    scene.add_body("egg", aj.Ellipsoid((0.1, 0.07, 0.04)), mass=1, position=(-5, 3, 0.2))
    scene.add_body("rock", aj.Mesh(ROCK), position=(-8, 3, 0.4))
    scene.add_body("plank", aj.Mesh(CORNERS * (0.5, 0.2, 0.02)), position=(-1, 10, 0.6))
    scene.add_body("pebble", aj.Mesh(ROCK), position=(1, 10, 0.6))
    scene.add_body(
        "puck", aj.Mesh(DRUM, friction=0), position=(-0.5, 9.3, 0.3), velocity=(1, 0.1, 0)
    )
    sheet = aj.Mesh(CORNERS[::2] * (1, 1, 0), [(0, 1, 2), (1, 3, 2)])
    scene.add_body("sheet", sheet, position=(20, 0, 1), motion="anchored")
    scene.add_body("shot", aj.Mesh(ROCK / 4), position=(20, 0, 2), velocity=(0, 0, -60))
    sim = aj.Simulation(scene, worlds=WORLDS)
    turns = Rotation.random(WORLDS, 0).as_quat()
    for name in "rock", "pebble", "shot":
        sim.entity(name).set_orientation(turns)
    yaw = np.linspace(0, 1, WORLDS) ** 4
    for name in "cube1", "drum1":
        sim.entity(name).set_orientation(np.stack([np.cos(yaw), 0 * yaw, 0 * yaw, np.sin(yaw)], 1))
    shot = seen(sim, 3, "shot", "position")
    sim.entity("shot").despawn()
    seen(sim, 57, "shot", "position")
    early = {name: np.asarray(sim.entity(name).velocity) for name in ("sled", "puck")}
    for name in early:
        sim.entity(name).despawn()
    seen(sim, 180, "shot", "position")
    return sim, early | {"shot": shot, "stacked": seen(sim, 60, STACKED, "orientation")}


def test_hulls_stack_without_rocking(yard):
    stacked = yard[0].entities(STACKED)
    assert_allclose(
        stacked.position[..., 2] - np.array([0.05, 0.15, 0.25, 0, 0.08, 0.16]), 0, atol=2e-4
    )
    assert np.ptp(yard[1]["stacked"], axis=0).max() < 2e-5


def test_a_hull_slides_down_a_hull_by_coulombs_law(yard):
    speed = G * (np.sin(SLOPE) - 0.1 * np.cos(SLOPE))
    assert_allclose(
        yard[1]["sled"][0], speed * np.array([np.cos(SLOPE), 0, -np.sin(SLOPE)]), atol=0.01
    )


def test_a_hull_glides_over_the_cells_of_flat_terrain_without_bumps(yard):
    assert_allclose(yard[1]["puck"], np.tile((1, 0.1, 0), (WORLDS, 1)), atol=1e-3)


def test_a_fast_hull_does_not_pass_through_a_flat_mesh(yard):
    x, y, z = np.moveaxis(yard[1]["shot"], -1, 0)
    assert (np.hypot(x - 20, y) < 1).all() and (z > 1).all()


def test_a_rock_comes_to_rest_on_a_face_or_in_a_pit_and_a_plank_on_two_ridges(yard):
    sim = yard[0]
    rock, pebble = (
        np.asarray(each.position)[:, None] + ROCK @ rotations(each.orientation).mT
        for each in (sim.entity("rock"), sim.entity("pebble"))
    )
    assert_allclose(np.sort(rock[..., 2])[:, :3], 0, atol=5e-4)
    assert_allclose(sim.entities(["rock", "plank"]).angular_velocity, 0, atol=1e-2)
    assert_allclose(sim.entity("plank").position[:, 2], 0.52, atol=3e-4)
    down = sim.raycast(pebble + (0, 0, 1), (0, 0, -1), ignore="pebble")
    assert_allclose(np.min(down.distance, axis=1), 1, atol=2e-3)


def test_a_concave_mesh_holds_an_ellipsoid_and_is_one_shape_to_its_handle(yard):
    sim = yard[0]
    assert_allclose(sim.entity("egg").position[:, 2], 0.14, atol=0.01)
    hollow = sim.shape("hollow")
    assert_allclose(hollow.contact_force[:, 2], 5 * G, rtol=0.02)
    assert hollow.touching("egg").all() and sim.entity("egg").touching("hollow").all()
    hollow.set_friction(0.9)
    pieces = sim.model.topology.of_shapes("body") == sim.model.topology.body_index("trough")
    assert pieces.sum() >= 3
    assert (np.asarray(sim.state.parameters.shape_friction[0] > 0.8) == pieces).all()


def test_a_saved_mesh_resumes_bit_for_bit(yard, tmp_path):
    sim = yard[0]
    sim.save(tmp_path / "yard.npz")
    loaded = aj.Simulation.load(tmp_path / "yard.npz")
    for each in sim, loaded:
        each.step()
    assert same_bits(sim.state, loaded.state)


def test_rays_meet_hulls_and_ellipsoids_and_have_gradients():
    scene = aj.Scene()
    scene.add_body("wedge", aj.Mesh(WEDGE), motion="anchored")
    scene.add_body("egg", aj.Ellipsoid((1, 2, 3)), position=(-5, 0, 0), motion="anchored")
    sim = aj.Simulation(scene)
    starts = jnp.array(
        [[(1, 0.5, 5), (-4.4, 0, 5), (1, 1.001, 5), (1, 0, 0.1), (-5, 0, 1), (1, 0, 1.0)]]
    )
    hits = sim.raycast(starts, (0, 0, -1))
    assert hits.hit.tolist() == [[True, True, False, False, False, True]]
    assert_allclose(hits.position[0, :2, 2], (2 * np.tan(SLOPE), 2.4), atol=1e-5)
    egg = np.array([0.6, 0, 2.4 / 9]) / np.hypot(0.6, 2.4 / 9)
    assert_allclose(hits.normal[0, :2], [(np.sin(SLOPE), 0, np.cos(SLOPE)), egg], atol=1e-5)
    slopes = jax.grad(lambda s: sim.raycast(s, (0, 0, -1)).distance[0, :2].sum())(starts)
    assert_allclose(slopes[0, :2], [(np.tan(SLOPE), 0, 1), (egg[0] / egg[2], 0, 1)], atol=1e-4)


@pytest.mark.slow
def test_the_gradient_of_a_tumble_on_a_hull_matches_finite_differences(float64):
    scene = aj.Scene()
    scene.add_body("wedge", aj.Mesh(WEDGE), motion="anchored")
    scene.add_body("rock", aj.Mesh(ROCK), **on_wedge(0.5, 0.25))
    scene.add_body(
        "egg", aj.Ellipsoid((0.1, 0.07, 0.04), orientation=(5, 1, 1, 0)), **on_wedge(2, 0.1)
    )
    sim = aj.Simulation(scene, worlds=8)

    def way(velocity):
        own = sim.with_state(sim.state)
        own.entities(["rock", "egg"]).set_velocity(velocity)
        own.step(15)
        return own.entities(["rock", "egg"]).position.sum(axis=2)

    velocity, change = np.random.default_rng(0).normal(size=(2, 8, 2, 3)) * 0.2
    found = (jax.grad(lambda v: way(v).sum())(velocity) * change).sum(axis=2)
    expected = (way(velocity + 1e-5 * change) - way(velocity - 1e-5 * change)) / 2e-5
    assert (np.median(np.abs(found / expected - 1), axis=0) < 0.02).all()
