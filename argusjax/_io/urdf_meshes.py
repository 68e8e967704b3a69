"""The search for the mesh files that a URDF file names."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from argusjax._scene.triangles import Triangles, read_triangles
from argusjax._scene.xml_text import read_text

_FORMATS = ("stl", "obj", "dae", "ply", "glb", "gltf")


class MeshFiles:
    def __init__(self, urdf: Path, packages: Mapping[str, Path]) -> None:
        # The path is tried both as given and resolved, since workspaces often use symbolic links.
        spellings = Path(os.path.abspath(urdf)), urdf.resolve()
        self._folders = list(dict.fromkeys(f for path in spellings for f in path.parents))
        self._packages = packages
        self._known: dict[Path, list[Triangles]] = {}

    def read(self, name: str) -> list[Triangles]:
        """Return a mesh for each material, or raise `FileNotFoundError` or `ValueError`."""
        path = self._find(name)
        if path not in self._known:
            self._known[path] = read_triangles(path)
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
        yield from (folder for folder in self._folders if _package_name(folder) == package)


def _package_name(folder: Path) -> str:
    """Return the name in a folder's manifest. Without one, `arm-main` is a download of `arm`."""
    with suppress(OSError, ValueError):
        if found := re.search(r"<name>\s*([^<\s]+)", read_text(folder / "package.xml")):
            return found[1]
    return re.sub(r"-(main|master|v?[\d.]+|\w+-devel|ros\d?)$", "", folder.name)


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
