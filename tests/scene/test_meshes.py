"""Meshes and ellipsoids as they are declared: mass, hulls, convex pieces and bad input."""

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import argusjax as aj
from argusjax._scene import decomposition
from argusjax._scene.hulls import ERROR, polytope
from argusjax._scene.overlap import overlap
from argusjax._scene.shapes import solid
from argusjax._view.surfaces import surface_of
from tests.support import rotations, trough

POSE = {"position": (1, 2, 3), "orientation": (1, 2, 3, 4)}
CUBE = trimesh.creation.box((1, 1, 1))


def assert_same_solid(shapes, expected, rtol=1e-9):
    for found, wanted in zip(solid(shapes), solid(expected), strict=True):
        assert_allclose(found, wanted, atol=rtol * np.abs(wanted).max())


@pytest.mark.parametrize("faces", [CUBE.faces, CUBE.faces[:, ::-1], None])
def test_a_mesh_of_a_box_weighs_as_the_box_however_it_is_wound_or_mirrored(faces):
    mesh = aj.Mesh(CUBE.vertices, faces, scale=(-1, 2, 3), **POSE)
    assert_same_solid([mesh], [aj.Box((1, 2, 3), **POSE)])
    assert len(mesh.pieces) == 1


def test_an_ellipsoid_weighs_and_is_drawn_as_a_fine_mesh_of_one():
    ball, egg = trimesh.creation.icosphere(4), aj.Ellipsoid((1, 2, 3), **POSE)
    mesh = aj.Mesh(ball.vertices, ball.faces, scale=egg.radii, **POSE)
    assert_same_solid([egg], [mesh], 0.005)
    drawn = [trimesh.Trimesh(*surface_of(shape)[:2]) for shape in (egg, mesh)]
    assert_allclose(drawn[0].bounds, drawn[1].bounds, atol=0.05)
    assert_allclose([each.volume for each in drawn], 8 * np.pi, rtol=0.04)


def test_a_concave_mesh_weighs_as_its_parts_and_is_cut_only_once(tmp_path, monkeypatch):
    trimesh.Trimesh(*trough()).export(tmp_path / "trough.stl")
    mesh = aj.Mesh(tmp_path / "trough.stl")
    walls = [aj.Box((0.1, 0.4, 0.2), position=(x, 0, 0.2)) for x in (-0.25, 0.25)]
    assert_same_solid([mesh], [aj.Box((0.6, 0.4, 0.1), position=(0, 0, 0.05)), *walls], 1e-6)
    assert_allclose(sum(ConvexHull(each).volume for each in mesh.pieces), 0.04, rtol=0.1)
    monkeypatch.setattr(decomposition, "need", None)
    assert all(map(np.array_equal, aj.Mesh(tmp_path / "trough.stl", scale=2).pieces, mesh.pieces))
    assert_allclose(solid([aj.Mesh(*trough(), collision="hull")])[0], 0.6 * 0.4 * 0.3)


@pytest.mark.parametrize("radii", [(1, 1, 1), (1, 0.1, 0.001)])
def test_a_large_hull_is_reduced_within_the_stated_error(radii):
    points = np.random.default_rng(0).normal(size=(5000, 3))
    points = Rotation.random(None, 0).apply(
        points / np.linalg.norm(points, axis=1)[:, None] * radii
    )
    hull = polytope(points + 7)
    assert len(hull.vertices) < 1000
    local = (points + 7 - hull.center) @ rotations(hull.orientation) / hull.size
    shrunk = hull.middle + (local - hull.middle) / (1 + 1.02 * ERROR)
    assert (shrunk @ hull.planes[:, :3].T <= hull.planes[:, 3]).all()
    assert_allclose(hull.size.prod(), np.prod(radii), rtol=0.1)


def test_a_turned_box_has_six_faces_and_fills_its_bounding_box():
    fine = trimesh.creation.box((1, 2, 3)).subdivide().subdivide().vertices
    hull = polytope(Rotation.random(None, 1).apply(fine).astype(np.float32))
    assert len(hull.faces) == 6
    assert_allclose(np.sort(hull.size), (0.5, 1, 1.5), atol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_flat_mesh_is_given_a_thickness(count):
    (hull,) = aj.Mesh(np.eye(3)[:count])._pieces()
    assert_allclose(min(hull._size()), 5e-5, rtol=0.5)


def test_convex_parts_that_touch_or_overlap_are_their_own_pieces():
    vertices = np.concatenate([CUBE.vertices + (x, 0, z) for x, z in [(0, 0), (1, 0), (0.3, 0.7)]])
    mesh = aj.Mesh(vertices, np.concatenate([CUBE.faces + 8 * k for k in range(3)]))
    assert_allclose([ConvexHull(piece).volume for piece in mesh.pieces], [1, 1, 1])


def test_an_open_surface_keeps_its_hollow_and_does_not_grow():
    tray = aj.Mesh(CUBE.vertices, CUBE.faces[CUBE.face_normals[:, 2] < 0.5])
    assert np.abs(np.concatenate(tray.pieces)).max() < 0.5 + 1e-6
    assert not any(overlap(p, aj.Sphere(0.45), np.zeros(3), np.eye(3)) for p in tray._pieces())


def test_shapes_overlap_where_they_do_and_not_where_their_boxes_do():
    (wedge,) = aj.Mesh([(x, y, z) for x, z in [(0, 0), (1, 0), (0, 1)] for y in (0, 1)])._pieces()
    up = np.array([1, 0, 1]) / np.sqrt(2)
    for shape, reach in (aj.Sphere(0.1), 0.1), (aj.Cylinder(0.1, 0.2), 0.2 / np.sqrt(2)):
        for gap in -1e-3, 1e-3:
            assert overlap(wedge, shape, 0.5 + up * (reach + gap), np.eye(3)) == (gap < 0)


@pytest.mark.parametrize(
    "arguments, options, error, message",
    [
        (["gone.obj"], {}, FileNotFoundError, "gone.obj does not exist"),
        (["a.obj", CUBE.faces], {}, TypeError, "both the file 'a.obj' and faces"),
        ([None], {}, TypeError, "vertices is not a table of numbers"),
        ([np.zeros((4, 2))], {}, ValueError, r"vertices has shape \(4, 2\)"),
        ([[(0, 0, np.nan)]], {}, ValueError, r"vertices\[0\] is .*give finite"),
        ([CUBE.vertices, CUBE.faces + 1], {}, ValueError, r"faces\[\d+\] is .*count from 0"),
        ([CUBE.vertices, CUBE.faces * 1.0], {}, TypeError, "faces is not a table of whole"),
        ([CUBE.vertices], {"scale": (1, 0, 1)}, ValueError, "scale is .*not zero"),
        ([CUBE.vertices], {"collision": "box"}, ValueError, "'box'; use one of 'exact', 'hull'"),
        ([CUBE.vertices], {"pieces": []}, TypeError, "pieces is not a list of arrays"),
    ],
)
def test_a_mistake_in_a_mesh_is_named(arguments, options, error, message):
    with pytest.raises(error, match=message):
        aj.Mesh(*arguments, **options)
