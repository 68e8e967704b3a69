"""The mesh shape, which collides as one or more convex hulls."""

import os
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from argusjax._scene import checks, poses
from argusjax._scene.checks import Array
from argusjax._scene.decomposition import convex_pieces
from argusjax._scene.hulls import Polytope, outward_triangles, polytope, qhull
from argusjax._scene.shapes import Shape
from argusjax._scene.surfaces import enclosed, is_closed, welded
from argusjax._scene.triangles import joined, read_triangles, wound

_LARGEST = 1e12


@dataclass(frozen=True, eq=False, kw_only=True)
class Hull(Shape):
    """One convex piece of a mesh. Its pose and its size are those of its bounding box."""

    _kind = "hull"

    polytope: Polytope

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def _size(self) -> list[float]:
        return list(self.polytope.size)


@dataclass(frozen=True, eq=False)
class Mesh(Shape):
    """A solid that triangles enclose. It needs the `mesh` extra.

    `vertices` is the path of an STL, OBJ, PLY, DAE or glTF file, or else `(n, 3)` points in metres.
    `faces` has the indices `(m, 3)` of each triangle's points. Without it, they give their hull.
    """

    _kind = "hull"

    vertices: str | os.PathLike[str] | ArrayLike = field(repr=False)
    faces: ArrayLike | None = field(default=None, repr=False)
    scale: float | ArrayLike = field(default=1.0, kw_only=True)
    """The vertices are multiplied by this number, or by one for each axis."""
    collision: Literal["exact", "hull"] = field(default="exact", kw_only=True)
    """`"exact"` keeps the hollows, by cutting the mesh into convex pieces. `"hull"` fills them."""
    pieces: tuple[ArrayLike, ...] | None = field(default=None, kw_only=True, repr=False)
    """Each convex piece has points `(n, 3)`, before `scale`. They are found if not given."""

    # The inherited comparison would overlook the vertices.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of("Mesh collision", self.collision, ("exact", "hull"))
        scale = checks.numbers("Mesh scale", self.scale, (), (3,)) * np.ones(3)
        if not scale.all():
            raise ValueError(f"Mesh scale is {self.scale!r}; give numbers that are not zero")
        vertices, faces = _surface(self.vertices, self.faces)
        pieces: Any = self.pieces
        if pieces is not None:
            if not isinstance(pieces, list | tuple) or not pieces:
                raise TypeError("Mesh pieces is not a list of arrays; give one or more, or None")
            pieces = tuple(_points(f"Mesh pieces[{k}]", each) for k, each in enumerate(pieces))
        elif self.collision == "exact":
            pieces = convex_pieces(vertices, faces)
        self._keep(vertices=vertices, faces=faces, scale=tuple(scale.tolist()), pieces=pieces)

    @cached_property
    def _clouds(self) -> list[Array]:
        """The points of each convex piece, in the shape's frame."""
        clouds: Any = self.pieces if self.collision == "exact" else [self.vertices]
        return [cloud * np.array(self.scale) for cloud in clouds]

    @cached_property
    def _hulls(self) -> tuple[Hull, ...]:
        options = {each.name: getattr(self, each.name) for each in fields(Shape)}
        turn, hulls = np.array(self.orientation), []
        for piece in map(polytope, self._clouds):
            options["position"] = self.position + poses.matrix(turn) @ piece.center
            options["orientation"] = poses.product(turn, piece.orientation)
            hulls.append(Hull(polytope=piece, **options))
            options["name"] = None  # The first piece answers for the others.
        return tuple(hulls)

    def _pieces(self) -> tuple[Shape, ...]:
        return self._hulls

    def _triangles(self) -> tuple[Array, np.ndarray]:
        """Return the vertices and the faces in the shape's frame."""
        scale = np.array(self.scale)
        return np.asarray(self.vertices) * scale, wound(np.asarray(self.faces), np.diag(scale))

    def _mass(self) -> tuple[float, Array, Array]:
        vertices, faces = welded(*self._triangles())
        if self.collision == "exact" and is_closed(faces):
            volume, center, inertia = enclosed(vertices[faces])
            if abs(volume) > 1e-9 * np.ptp(vertices, axis=0).max() ** 3:
                return abs(volume), center, inertia * np.sign(volume)
        hulls = map(qhull, self._clouds)
        return enclosed(np.concatenate([hull.points[outward_triangles(hull)] for hull in hulls]))


def _surface(vertices: Any, faces: Any) -> tuple[Array, np.ndarray]:
    """Return checked copies of the vertices and the faces."""
    if isinstance(vertices, str | os.PathLike):
        if faces is not None:
            raise TypeError(f"Mesh has both the file {str(vertices)!r} and faces; give one")
        vertices, faces = joined(read_triangles(Path(os.path.expanduser(vertices))))
    vertices = _points("Mesh vertices", vertices)
    if faces is None:
        hull = qhull(vertices)
        vertices, faces = hull.points, outward_triangles(hull)
    faces = _rows("Mesh faces", faces, "iu", "whole numbers")
    if (bad := (faces < 0) | (faces >= len(vertices))).any():
        row = bad.any(axis=1).argmax()
        raise ValueError(
            f"Mesh faces[{row}] is {faces[row].tolist()}; give indices of its {len(vertices):,} "
            "vertices, which count from 0"
        )
    return vertices, faces.astype(np.int32)


def _rows(what: str, value: Any, kinds: str, numbers: str) -> np.ndarray:
    array = checks.as_array(value)
    if array.dtype.kind not in kinds:
        raise TypeError(f"{what} is not a table of {numbers}; give rows of three")
    if array.ndim != 2 or array.shape[1] != 3 or not len(array):
        raise ValueError(f"{what} has shape {array.shape}; expected (n, 3), with a row or more")
    return array


def _points(what: str, value: Any) -> Array:
    points = _rows(what, value, "iuf", "numbers").astype(np.float64)
    if (bad := ~(np.abs(points) <= _LARGEST).all(axis=1)).any():
        row = bad.argmax()
        raise ValueError(
            f"{what}[{row}] is {points[row].tolist()}; give finite numbers, up to {_LARGEST:g}"
        )
    points.flags.writeable = False
    return points
