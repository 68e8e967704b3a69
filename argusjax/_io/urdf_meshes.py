"""The search for the mesh files that a URDF file names, and their reading by trimesh."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np

from argusjax._extras import need
from argusjax._io.xml_text import read_bytes, read_text
from argusjax._scene.declarations import Mesh

_FORMATS = ("stl", "obj", "dae", "ply", "glb", "gltf")


class MeshFiles:
    def __init__(self, urdf: Path, packages: Mapping[str, Path]) -> None:
        # The path is tried both as given and resolved, since workspaces often use symbolic links.
        spellings = Path(os.path.abspath(urdf)), urdf.resolve()
        self._folders = list(dict.fromkeys(f for path in spellings for f in path.parents))
        self._packages = packages
        self._known: dict[Path, list[Mesh]] = {}

    def read(self, name: str) -> list[Mesh]:
        """Return a mesh for each material, or raise `FileNotFoundError` or `ValueError`."""
        path = self._find(name)
        if path not in self._known:
            self._known[path] = _read(path)
        return self._known[path]

    def _find(self, name: str) -> Path:
        scheme, _, rest = name.strip().replace("\\", "/").rpartition("://")
        if scheme in ("package", "model"):
            package, _, inside = rest.lstrip("/").partition("/")
            places = (folder / inside.lstrip("/") for folder in self._homes(package))
            advice = f"say where its package is, with packages={{{package!r}: folder}}"
        elif scheme in ("", "file"):
            spellings = [rest, url2pathname(urlsplit(name).path)] if scheme else [rest]
            places = (folder / path for folder in self._folders for path in spellings)
            advice = "give its path from the URDF file's folder"
        else:
            raise FileNotFoundError(f"{name} is a URL, which is not fetched; give a file's path")
        for place in places:
            if found := _in_any_case(place):
                return found
        raise FileNotFoundError(f"{name} was not found; {advice}")

    def _homes(self, package: str) -> Iterator[Path]:
        """Yield the folders in which a package may be, the likeliest first."""
        if package in self._packages:
            yield self._packages[package]
            return
        yield from (folder / package for folder in self._folders)
        for folder in _listed("AMENT_PREFIX_PATH"):
            yield folder / "share" / package
        for folder in _listed("ROS_PACKAGE_PATH"):
            yield from (parent / package for parent in (folder, folder.parent, *folder.glob("*/")))
        # A download often renames the package's folder, as in `arm_description-main`.
        yield from self._folders[:3]


def _listed(variable: str) -> list[Path]:
    return [Path(folder) for folder in os.environ.get(variable, "").split(os.pathsep) if folder]


def _in_any_case(path: Path) -> Path | None:
    """Files written on Windows or macOS may say `base.STL` for `base.stl`."""
    if os.path.isfile(path):
        return path
    if not (os.path.isdir(path.parent) and os.access(path.parent, os.R_OK)):
        return None
    alike = [other for other in path.parent.iterdir() if other.name.lower() == path.name.lower()]
    return alike[0] if len(alike) == 1 and alike[0].is_file() else None


def _read(path: Path) -> list[Mesh]:
    trimesh = need("trimesh", "urdf", "reading meshes")
    kind = path.suffix[1:].lower()
    if kind not in _FORMATS:
        raise ValueError(f"{path} is of an unknown format; use {', '.join(_FORMATS)}")
    content = _collada(path) if kind == "dae" else read_bytes(path)
    meshes = _parts(trimesh, path, kind, content)
    if kind == "dae" and not meshes:  # pycollada drops any geometry that has a broken material.
        meshes = _parts(trimesh, path, kind, re.sub(rb"(</?)bind_material", rb"\1unused", content))
    if not meshes or not all(np.isfinite(mesh.vertices).all() for mesh in meshes):
        problem = "a point that is not finite" if meshes else "no triangles"
        raise ValueError(f"{path} has {problem}; export it again")
    return meshes


def _collada(path: Path) -> bytes:
    need("collada", "urdf", "reading DAE meshes")
    return read_text(path).encode()


def _parts(trimesh: Any, path: Path, kind: str, content: bytes) -> list[Mesh]:
    try:
        resolver = trimesh.resolvers.FilePathResolver(str(path))
        scene = trimesh.load_scene(io.BytesIO(content), kind, resolver=resolver, process=False)
        placed = (scene.graph[node] for node in scene.graph.nodes_geometry)
        return [
            _part(trimesh, scene.geometry[name], frame, kind)
            for frame, name in placed
            if len(getattr(scene.geometry[name], "faces", ()))
        ]
    except Exception as error:  # Each of trimesh's readers fails in its own way.
        raise ValueError(f"{path} cannot be read ({error!r}); export it again") from None


def _part(trimesh: Any, geometry: Any, frame: np.ndarray, kind: str) -> Mesh:
    vertices = trimesh.transform_points(geometry.vertices, frame)
    if kind == "dae" and geometry.units:
        # As in ROS, the file's unit applies and its up axis is ignored.
        vertices = vertices * trimesh.units.unit_conversion(geometry.units, "meters")
    return Mesh(vertices, wound(geometry.faces, frame), _color(geometry.visual))


def wound(faces: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Return the faces, with their winding reversed if the transform mirrors them."""
    return np.array(faces[:, :: -1 if np.linalg.det(transform) < 0 else 1], np.int32)


def _color(visual: Any) -> tuple[float, ...] | None:
    color = getattr(visual, "material", visual).main_color if visual.defined else None
    return None if color is None else tuple((np.asarray(color) / 255).tolist())
