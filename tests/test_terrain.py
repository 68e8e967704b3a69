"""The terrains, and the height scans and depth images that see them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax import terrain

TILE = {"size": 4, "spacing": 0.05}
TILES = [
    [terrain.flat(**TILE), terrain.slope(0.2, **TILE)],
    [terrain.stairs(-0.1, 0.3, **TILE), terrain.rough(0.05, seed=1, **TILE)],
]


def test_tiles_have_their_heights_and_join_at_zero():
    (_, slope), (stairs, rough) = TILES
    for tile in (slope, stairs, rough):
        assert not np.any([tile.heights[[0, -1]], tile.heights.T[[0, -1]]])
    assert_allclose(
        terrain.height_at(slope, [(-1.5, 0), (0, 0)]), np.tan(0.2) * np.array([0.5, 1.5]), 1e-5
    )
    assert_allclose(np.unique(stairs.heights), np.linspace(-0.5, 0, 6), atol=1e-12)
    assert 0.04 < np.abs(rough.heights).max() <= 0.05
    assert (terrain.rough(0.05, seed=2, **TILE).heights != rough.heights).mean() > 0.9
    centers, whole = terrain.centers(TILES), terrain.grid(TILES, friction=1)
    assert whole.size == (8, 8) and whole.friction == 1
    assert_allclose(centers[1, 0], (2, -2, -0.5), atol=1e-6)
    assert_allclose(terrain.height_at(whole, centers[..., :2]), centers[..., 2], atol=1e-5)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: terrain.slope(20), "angle is 20; give radians"),
        (lambda: terrain.stairs(0.1, 0.05), "step_width is 0.05; give at least twice"),
        (lambda: terrain.rough(size=1e6), "samples.*larger spacing"),
        (
            lambda: terrain.grid([terrain.flat(), terrain.flat(size=4)]),
            r"tile \(1, 0\) has the size",
        ),
        (lambda: terrain.grid([]), "list of Heightfields"),
    ],
)
def test_bad_terrains_are_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call()


@pytest.fixture(scope="module")
def sim():
    scene = aj.Scene()
    scene.add_body("hills", terrain.grid(TILES), motion="anchored")
    scene.add_body("trunk", aj.Box((0.4, 0.2, 0.1)), position=(-3.2, 2, 1))
    scene.add_body("leg", aj.Box((0.4, 0.2, 0.1)), position=(-3.2, 2, 0.8))
    scene.add_joint("hip", "revolute", body="leg", connected_to="trunk")
    scene.add_site(
        "camera", position=(-2, -2, 2), orientation=aj.quat.from_euler((np.pi - 0.2, 0, 0))
    )
    return aj.Simulation(scene, worlds=2)


def test_a_scan_turns_with_the_heading_and_passes_its_own_mechanism(sim):
    sim.entity("trunk").set_orientation(
        aj.quat.from_euler(np.array([[0, 0, 0], [0.3, 0.2, np.pi / 2]]))
    )
    scan = sim.entity("trunk").height_scan(size=(0.4, 0.2), spacing=0.1)
    along, across = np.meshgrid(np.linspace(-0.2, 0.2, 5), np.linspace(-0.1, 0.1, 3), indexing="ij")
    assert_allclose(scan, 1 - np.tan(0.2) * (0.8 + np.array([along, -across])), atol=1e-4)
    assert_allclose(sim.entity("trunk").height_scan(size=(0.4, 0.2), spacing=0.1, reach=0.5), 0.5)


def test_a_tilted_camera_sees_a_floor_at_the_depths_of_a_pinhole(sim):
    image = sim.site("camera").depth_image(width=4, height=6, field_of_view=0.6)
    down = (np.arange(6) - 2.5) / 3 * np.tan(0.3)
    depths = 2 / (np.cos(0.2) - down * np.sin(0.2))
    assert_allclose(image, np.broadcast_to(depths[:, None], (2, 6, 4)), rtol=1e-4)
    assert (
        sim.site("camera").depth_image(width=4, height=6, field_of_view=0.6, max_distance=1) == 1
    ).all()
    with pytest.raises(ValueError, match="field_of_view is 60; give radians"):
        sim.site("camera").depth_image(width=4, height=6, field_of_view=60)
