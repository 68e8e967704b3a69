import re

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

import argusjax as aj
from tests.io.urdf_text import inertial, link, robot, solid
from tests.support import rotations

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
PLACED = '<origin xyz="1 0 0" rpy="0 0 1.5707963267948966"/>'
RED = '<material name="red"><color rgba="1 0 0 0.5"/></material>'


def brick(path):
    """From the origin to (1, 2, 3)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    y_up = path.suffix == ".glb"
    trimesh.creation.box(bounds=[(0, 0, -2 * y_up), (1, 3, 0) if y_up else (1, 2, 3)]).export(path)
    return path


def size(shape):
    (hull,) = shape._pieces()
    return 2 * np.abs(rotations(hull.orientation)) @ hull._size()


def mesh(name, *parts, scale="1 1 1", tag="collision"):
    return solid(f'<mesh filename="{name}" scale="{scale}"/>', *parts, tag=tag)


def body(folder, *parts, **options):
    path = robot(folder, RED, link("a", inertial(1), *parts))
    return aj.load_urdf(path, **options)._declared.bodies["a"]


@pytest.mark.parametrize("kind", ["stl", "obj", "dae", "ply", "glb"])
def test_a_mesh_is_scaled_mirrored_and_placed(tmp_path, kind):
    name = brick(tmp_path / f"brick.{kind}").name
    parts = (
        mesh(name, PLACED, '<material name="red"/>', scale="-2 0.5 1", tag=tag)
        for tag in ("collision", "visual")
    )
    loaded = body(tmp_path, *parts)
    (box,), (drawn,) = loaded.shapes, loaded.visuals
    assert_allclose(box._pieces()[0].position, (0.5, -1, 1.5), atol=1e-6)
    assert_allclose(size(box), (1, 2, 3), atol=1e-6)
    surface = trimesh.Trimesh(drawn.vertices, drawn.faces)
    assert_allclose(surface.bounds, [(0, -2, 0), (1, 0, 3)], atol=1e-6)
    assert surface.volume == pytest.approx(6)  # negative if it were inside out
    assert drawn.color == (1, 0, 0, 0.5)


def test_a_dae_file_keeps_its_unit_and_survives_a_broken_material(tmp_path):
    path = brick(tmp_path / "brick.dae")
    text = path.read_text().replace("<asset>", '<asset><unit name="cm" meter="0.01"/>')
    for content in (text, re.sub(r'(<instance_effect url="#)', r"\1gone", text)):
        path.write_text(content)
        assert_allclose(size(body(tmp_path, mesh(path.name)).shapes[0]), (0.01, 0.02, 0.03))
    path.write_text('<!DOCTYPE a [<!ENTITY e "x">]>' + text)
    with pytest.raises(ValueError, match="brick.dae, line 1: <!ENTITY e> is not expanded"):
        body(tmp_path, mesh(path.name))


def test_a_meshs_own_colours_stay_if_it_has_several(tmp_path):
    (tmp_path / "two.mtl").write_text("newmtl g\nKd 0 1 0\nnewmtl b\nKd 0 0 1\n")
    faces = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nusemtl g\nf 1 2 3\nusemtl b\nf 1 2 4\n"
    (tmp_path / "two.obj").write_text(f"mtllib two.mtl\n{faces}")
    visuals = body(tmp_path, mesh("two.obj", RED, tag="visual")).visuals
    assert {part.color for part in visuals} == {(0, 1, 0, 1), (0, 0, 1, 1)}


def test_primitives_keep_their_sizes_and_placeholders_are_dropped(tmp_path):
    loaded = body(
        tmp_path,
        solid('<cylinder radius="1" length="2"/>').replace("<collision", '<collision name="rim"'),
        solid('<sphere radius="3"/>', RED, tag="visual"),
        solid('<capsule radius="4" length="5"/>'),
        solid('<box size="0 0 0"/>'),
    )
    assert loaded.shapes == (aj.Cylinder(1, 2, name="rim"), aj.Capsule(4, 5))
    assert loaded.visuals == (aj.Sphere(3, color=(1, 0, 0, 0.5)),)


@pytest.mark.parametrize(
    "name, place",
    [
        ("../m/pièce 1.stl", "src/bot/m/pièce 1.stl"),
        ("..\\m\\b.STL", "src/bot/m/b.stl"),
        ("package://bot/m/b.stl", "src/bot/m/b.stl"),
        ("package://sibling/b.stl", "src/sibling/b.stl"),
        ("package://renamed/m/b.stl", "src/bot/m/b.stl"),
        ("package://far/b.stl", "ros/stack/far/b.stl"),
        ("package://far/b.stl", "ament/share/far/b.stl"),
        ("package://given/b.stl", "elsewhere/b.stl"),
        ("{uri}", "mes pièces/b.stl"),
        ("file://{path}", "mes pièces/b#1.stl"),
    ],
)
def test_a_mesh_is_found(tmp_path, monkeypatch, name, place):
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "ros"))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ament"))
    path = brick(tmp_path / place)
    (tmp_path / "src/bot").mkdir(parents=True, exist_ok=True)
    (tmp_path / "src/bot/package.xml").write_text("<package><name> renamed </name></package>")
    collision = mesh(name.format(uri=path.as_uri(), path=path))
    loaded = body(tmp_path / "src/bot/urdf", collision, packages={"given": path.parent})
    assert_allclose(size(loaded.shapes[0]), (1, 2, 3))


@pytest.mark.parametrize(
    "name, error, message",
    [
        ("package://far/b.stl", FileNotFoundError, "not found.*packages={'far': folder}"),
        ("https://example.invalid/b.stl", FileNotFoundError, "is a URL, which is not fetched"),
        ("junk.stl", ValueError, "junk.stl (has no triangles|cannot be read)"),
        ("junk.dae", ValueError, "junk.dae, line 1: broken XML"),
        ("junk.fbx", ValueError, "junk.fbx is of an unknown format"),
    ],
)
def test_a_bad_mesh_is_an_error_for_collisions_and_a_warning_for_visuals(
    tmp_path, name, error, message
):
    if name.startswith("junk"):
        (tmp_path / name).write_text("not a mesh")
    with pytest.raises(error, match=f"robot.urdf: <collision> of link 'a'.*{message}"):
        body(tmp_path, mesh(name))
    with pytest.warns(UserWarning, match=f"robot.urdf: visuals left out.*link 'a'.*{message}"):
        assert body(tmp_path, mesh(name, tag="visual")).visuals is None


def test_a_missing_packages_mesh_is_not_taken_from_the_robots_own(tmp_path):
    brick(tmp_path / "bot-main/m/b.stl")
    assert body(tmp_path / "bot-main/urdf", mesh("package://bot/m/b.stl")).shapes
    with pytest.raises(FileNotFoundError, match="package://hand/m/b.stl was not found"):
        body(tmp_path / "bot-main/urdf", mesh("package://hand/m/b.stl"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_changes_nothing(tmp_path, encoding):
    (tmp_path / "a.mtl").write_text("newmtl g\nKd 0 1 0\n", encoding)
    text = "v 0 0 0\nv 1 0 0\nv 0 2 0\nv 0 0 3\nmtllib a.mtl\nusemtl g\nf 1 2 3\nf 1 2 4\n"
    (tmp_path / "a.obj").write_text(text, encoding)
    (drawn,) = body(tmp_path, mesh("a.obj", tag="visual")).visuals
    assert drawn.vertices[drawn.faces].sum(axis=1).tolist() == [[1, 2, 0], [1, 0, 3]]
    assert drawn.color == (0, 1, 0, 1)


def test_packages_must_map_names_to_folders(tmp_path):
    with pytest.raises(TypeError, match="packages is .*give a dict"):
        body(tmp_path, packages=[tmp_path])
    with pytest.raises(FileNotFoundError, match=r"packages\['a'\] is '.*gone'; give a folder"):
        body(tmp_path, packages={"a": tmp_path / "gone"})
