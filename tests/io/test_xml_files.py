"""Both readers, on files as people save them, broken ones, and ones past the limits."""

import codecs
import time

import pytest
import trimesh

import argusjax as aj
from argusjax._scene.xml_text import MAX_FILE_BYTES

URDF = """<?xml version="1.0"?>
<robot name="r">
  <link name="bras é"><inertial>
    <mass value="2"/><inertia ixx="1" iyy="1" izz="1"/>
  </inertial></link>
</robot>
"""
MJCF = """<?xml version="1.0"?>
<mujoco>
  <worldbody><body name="bras é">
    <geom size="1" mass="2"/>
  </body></worldbody>
</mujoco>
"""


def declaring(text, encoding):
    return text.replace("?>", f' encoding="{encoding}"?>')


SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: declaring(text, "utf-16").encode("utf-16"),
    "UTF-16 BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "Windows-1252": lambda text: declaring(text, "cp1252").encode("cp1252"),
    "licence first": lambda text: f"\n<!-- A & B -- <c> ----->\n{text}".encode(),
    "BOM and stale declaration": lambda text: declaring(text, "latin1").encode("utf-8-sig"),
    "padded": lambda text: text.encode() + b"\0",
    "BOM and licence": lambda text: f"<!-- A -->\n{text}".encode("utf-8-sig"),
    "Latin-1 and licence": lambda text: f"<!-- © -->\n{declaring(text, 'latin1')}".encode("latin1"),
    "UTF-16 comments": lambda text: text.replace("\n", '<!--<include file="x"/>-->').encode(
        "utf-16"
    ),
    "comments": lambda text: text.replace("\n", '<!-- <include file="x"/> ${y} -->\n').encode(),
    "reference": lambda text: text.replace("é", "&#233;").encode(),
    "doctype": lambda text: text.replace("?>", '?><!DOCTYPE a SYSTEM "absent.dtd">').encode(),
}


@pytest.fixture(params=["urdf", "mjcf", "include"])
def reader(request, tmp_path):
    """The clean text, and a function from a file's content to its bodies."""
    path = tmp_path / "mes modèles" / "le robot.xml"
    path.parent.mkdir()
    main = tmp_path / path.name  # the same name in another folder
    main.write_text(f'<mujoco><include file="mes modèles/{path.name}"/></mujoco>', "utf-8")

    def load(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if request.param == "urdf":
            return aj.load_urdf(path)._declared.bodies
        return aj.load_mjcf(path if request.param == "mjcf" else main)._declared.bodies

    return URDF if request.param == "urdf" else MJCF, load


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them_load(reader, way):
    text, load = reader
    assert {name: body.mass for name, body in load(SAVED[way](text)).items()} == {"bras é": 2}


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda text: "", "is empty"),
        (lambda text: text[: text.index("</")], "line 5: broken XML in <(inertial|body.*)> of"),
        (lambda text: text.replace('"2"', "2"), "line 4: broken XML"),
        (lambda text: text.replace('"2"', '"two"'), "(line 4: <mass>.*'two'|line 4$)"),
        (lambda text: text.encode("cp1252"), "line 3: .*column (20|31); .*save the file as UTF-8"),
        (lambda text: text.encode("utf-32"), "line 1: .*save the file as UTF-8"),
        (lambda text: declaring(text, "utf-16"), "line 1: .*is incorrect; save the file as UTF-8"),
        (lambda text: declaring(text, "klingon"), "line 1: .*klingon.*save the file as UTF-8"),
        (lambda text: declaring(text, "Shift_JIS"), "line 1: .*multi-byte.*save the file as UTF-8"),
        (lambda text: text.replace("/>", "/><xacro:leg/>"), "line 4: <xacro:leg> is unexpanded"),
        (lambda text: text.replace("/>", "/>" + "<a>" * 100_000), "line 4: .*490 levels"),
    ],
)
def test_a_broken_file_is_named_with_the_place_and_the_cause(reader, spoil, message):
    text, load = reader
    with pytest.raises(ValueError, match=f"modèles.le robot.xml.*{message}"):
        load(spoil(text))


@pytest.mark.parametrize("name, encoding", [("R&D", "utf-8"), ("Цапфа", "utf-16")])
def test_a_name_may_hold_the_byte_of_an_ampersand(reader, name, encoding):
    text, load = reader
    assert list(load(text.replace("bras é", name).encode(encoding))) == [name]


def test_entities_are_neither_fetched_nor_expanded(reader, tmp_path):
    text, load = reader
    (tmp_path / "other.txt").write_text("fetched")
    laughs = "".join(f'<!ENTITY e{k} "{f"&e{k + 1};" * 10}">' for k in range(12))
    for entities in (laughs, f'<!ENTITY e0 SYSTEM "{(tmp_path / "other.txt").as_uri()}">'):
        with pytest.raises(ValueError, match="line 1: <!ENTITY e0> is not expanded"):
            load(text.replace("?>", f"?><!DOCTYPE a [{entities}]>").replace("é", "&e0;"))


def test_too_many_bodies_are_refused_quickly(reader):
    text, load = reader
    start = time.process_time()
    many = text.replace("<link", "<link/>" * 10_000 + "<link")
    with pytest.raises(ValueError, match="10,001 (links|bodies), past the limit of 10,000"):
        load(many.replace("<body", "<body/>" * 10_000 + "<body"))
    assert time.process_time() - start < 2


@pytest.mark.parametrize("load", [aj.load_urdf, aj.load_mjcf])
def test_a_huge_file_is_refused_unread(tmp_path, load):
    with open(tmp_path / "huge.xml", "wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="huge.xml has 67,108,865 bytes, past the limit"):
        load(tmp_path / "huge.xml")


def test_a_file_of_the_other_format_points_to_its_reader(tmp_path):
    for text, load, other in ((URDF, aj.load_mjcf, "load_urdf"), (MJCF, aj.load_urdf, "load_mjcf")):
        (tmp_path / "a.xml").write_text(text, "utf-8")
        with pytest.raises(ValueError, match=f"a.xml.*use {other}"):
            load(tmp_path / "a.xml")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(f"<mujoco>{content}</mujoco>".encode("utf-16"))
    return folder / next(iter(files))


def attaching(file, times=1):
    bodies = "".join(
        f'<body name="b{k}"><attach model="m" prefix="{k}/"/></body>' for k in range(times)
    )
    return f'<asset><model name="m" file="{file}"/></asset><worldbody>{bodies}</worldbody>'


def test_nested_includes_and_attached_models_find_their_files(tmp_path, monkeypatch):
    cube = """<asset><mesh name="{0}" file="{0}.stl"/></asset>
        <worldbody><body name="{0}"><geom type="mesh" mesh="{0}"/></body></worldbody>"""
    files = {
        "a/main.xml": '<include file="arm/parts.xml"/>' + attaching("../tool/main.xml"),
        "a/arm/parts.xml": '<include file="hand/parts.xml"/>',
        "a/arm/hand/parts.xml": cube.format("palm"),
        "tool/main.xml": '<include file="bit/parts.xml"/>',
        "tool/bit/parts.xml": cube.format("bit"),
    }
    path = write(tmp_path, files)
    trimesh.creation.box((1, 1, 1)).export(tmp_path / "a/arm/hand/palm.stl")
    trimesh.creation.box((1, 1, 2)).export(tmp_path / "tool/bit.stl")
    monkeypatch.chdir(tmp_path)
    for spelling in (path, "a/main.xml"):
        masses = {k: body.mass for k, body in aj.load_mjcf(spelling)._declared.bodies.items()}
        assert masses == pytest.approx({"palm": 1000, "b0": 0, "0/bit": 2000})


@pytest.mark.parametrize(
    "files, message",
    [
        ({"a": '<include file="b"/>'}, "a, line 1: <include file='b'> names no file"),
        ({"a": '<include file="b"/>', "b": '<include file="a"/>'}, "b, line 1.*part of itself"),
        ({"a.xml": attaching("a.xml")}, "<model file='a.xml'> makes that file part of itself"),
        ({f"{k}": f'<include file="{k + 1}"/>' for k in range(60)}, "limit of 50 files"),
        ({"a": '<replicate count="999"><replicate count="999"><body/></replicate></replicate>'},
         "<replicate> makes 998,001 bodies"),
        ({"a": '<replicate count="9999999"><site/></replicate>'}, "limit of 500,000"),
        ({f"{k}.xml": attaching(f"{k + 1}.xml", 30) if k < 5 else "" for k in range(6)},
         "27,930 bodies"),
    ],
)  # fmt: skip
def test_mjcf_files_that_multiply_themselves_are_refused(tmp_path, files, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        aj.load_mjcf(write(tmp_path, files))


@pytest.mark.parametrize("load, text", [(aj.load_urdf, URDF), (aj.load_mjcf, MJCF)])
def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch, load, text):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "model.xml").write_text(text, encoding="utf-8")
    assert "bras é" in load("~/model.xml")._declared.bodies
