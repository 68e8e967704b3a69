"""Triangles that are drawn, and their reading from mesh files by trimesh."""

import codecs
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from argusjax._extras import need
from argusjax._scene.xml_text import read_bytes, read_text

_FORMATS = ("stl", "obj", "dae", "ply", "glb", "gltf")


@dataclass(frozen=True, eq=False)
class Triangles:
    """Triangles that are drawn but do not collide."""

    vertices: np.ndarray  # The vertices are `(n, 3)` float32, in the body's frame.
    faces: np.ndarray  # The faces are `(m, 3)` int32.
    color: tuple[float, ...] | None = None  # The channels are red, green, blue and opacity.


def read_triangles(path: Path) -> list[Triangles]:
    """Return the triangles of each material, or raise `FileNotFoundError` or `ValueError`."""
    trimesh = need("trimesh", "mesh", "reading meshes")
    kind = path.suffix[1:].lower()
    if kind not in _FORMATS:
        raise ValueError(f"{path} is of an unknown format; use {', '.join(_FORMATS)}")
    content = _collada(path) if kind == "dae" else _unmarked(read_bytes(path))
    meshes = _parts(trimesh, path, kind, content)
    if kind == "dae" and not meshes:  # pycollada drops any geometry that has a broken material.
        meshes = _parts(trimesh, path, kind, re.sub(rb"(</?)bind_material", rb"\1unused", content))
    if not meshes or not all(np.isfinite(mesh.vertices).all() for mesh in meshes):
        problem = "a point that is not finite" if meshes else "no triangles"
        raise ValueError(f"{path} has {problem}; export it again")
    return meshes


def _unmarked(content: bytes) -> bytes:
    """Return text that has a byte-order mark as plain UTF-8. A reader would drop its first line."""
    # A binary STL file may start with anything, but its size follows from its triangles.
    if len(content) != 84 + 50 * int.from_bytes(content[80:84], "little"):
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return content.decode("utf-16", "replace").encode()
        return content.removeprefix(codecs.BOM_UTF8)
    return content


def _collada(path: Path) -> bytes:
    need("collada", "mesh", "reading DAE meshes")
    return read_text(path).encode()


def _parts(trimesh: Any, path: Path, kind: str, content: bytes) -> list[Triangles]:
    try:
        resolver = trimesh.resolvers.FilePathResolver(str(path))
        if kind == "obj":  # Its materials are in a text file too.
            beside = resolver.get
            resolver.get = lambda name: _unmarked(beside(name))
        scene = trimesh.load_scene(io.BytesIO(content), kind, resolver=resolver, process=False)
        placed = (scene.graph[node] for node in scene.graph.nodes_geometry)
        return [
            _part(trimesh, scene.geometry[name], frame, kind)
            for frame, name in placed
            if len(getattr(scene.geometry[name], "faces", ()))
        ]
    except Exception as error:  # Each of trimesh's readers fails in its own way.
        raise ValueError(f"{path} cannot be read ({error!r}); export it again") from None


def _part(trimesh: Any, geometry: Any, frame: np.ndarray, kind: str) -> Triangles:
    vertices = trimesh.transform_points(geometry.vertices, frame)
    if kind == "dae" and geometry.units:
        # As in ROS, the file's unit applies and its up axis is ignored.
        vertices = vertices * trimesh.units.unit_conversion(geometry.units, "meters")
    if kind in ("glb", "gltf"):  # The format has y up, and RViz 2 turns it to z.
        vertices = vertices[:, [0, 2, 1]] * (1, -1, 1)
    return Triangles(vertices, wound(geometry.faces, frame), _color(geometry.visual))


def joined(parts: list[Triangles]) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and the faces of all parts together."""
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    faces = [part.faces + start for part, start in zip(parts, starts, strict=False)]
    return np.concatenate([part.vertices for part in parts]), np.concatenate(faces)


def wound(faces: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Return the faces, with their winding reversed if the transform mirrors them."""
    return np.array(faces[:, :: -1 if np.linalg.det(transform) < 0 else 1], np.int32)


def _color(visual: Any) -> tuple[float, ...] | None:
    color = getattr(visual, "material", visual).main_color if visual.defined else None
    return None if color is None else tuple((np.asarray(color) / 255).tolist())
