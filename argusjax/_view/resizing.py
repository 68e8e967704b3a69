"""Shapes whose size differs from the declared one, or from world to world."""

from typing import NamedTuple

import numpy as np

from argusjax._scene import poses
from argusjax._scene.declarations import BodyDeclaration
from argusjax._scene.shapes import Box, Capsule, Cylinder, Ellipsoid, Shape, Sphere
from argusjax._scene.triangles import Triangles

_RESIZABLE = (Sphere, Capsule, Cylinder, Box, Ellipsoid)


class Resize(NamedTuple):
    """This takes a surface in its shape's frame to each world's size, and into the body's frame."""

    position: np.ndarray
    orientation: np.ndarray
    # These are `(worlds, 4)`: a scale along each axis, and the distance by which each half then
    # moves outwards along z, which lengthens a capsule and keeps its ends round.
    factors: np.ndarray

    def points(self, points: np.ndarray) -> np.ndarray:
        """Turn `(n, 3)` points into `(worlds, n, 3)`."""
        scale, stretch = self.factors[:, None, :3], self.factors[:, None, 3:]
        points = points * scale + np.sign(points) * (0, 0, 1) * stretch
        return np.asarray(points @ poses.matrix(self.orientation).T + self.position)

    def normals(self, normals: np.ndarray) -> np.ndarray:
        """Turn `(n, 3)` unit normals into `(worlds, n, 3)`."""
        normals = normals / self.factors[:, None, :3]
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-30
        return np.asarray(normals @ poses.matrix(self.orientation).T)


def resize_of(shape: Shape, sizes: np.ndarray) -> Resize | None:
    """Return what gives a shape its `(worlds, 3)` sizes, or `None` if all are as declared."""
    declared = np.array(shape._size())
    if np.allclose(sizes, declared, rtol=1e-6, atol=0):
        return None
    sizes = np.where(np.isfinite(sizes), sizes, declared)
    if isinstance(shape, Sphere | Capsule):
        scale = sizes[:, 0] / declared[0]
        factors = np.column_stack([scale, scale, scale, sizes[:, 2] - scale * declared[2]])
    else:
        factors = np.column_stack([sizes / declared, np.zeros(len(sizes))])
    return Resize(np.array(shape.position), np.array(shape.orientation, float), factors)


def sizing_piece(body: BodyDeclaration, index: int) -> int | None:
    """Return the index of the piece whose size the body's drawn shape at `index` takes, if any.

    A model file's visual takes the size of a collision shape that coincides with it.
    """
    drawn: Shape | Triangles = (body.shapes if body.visuals is None else body.visuals)[index]
    if not isinstance(drawn, _RESIZABLE):
        return None
    if body.visuals is None:
        return sum(len(shape._pieces()) for shape in body.shapes[:index])

    def form(shape: Shape) -> tuple[object, ...]:
        return (type(shape), *shape._size(), *shape.position, *shape.orientation)

    pieces = body.pieces()
    twins = [k for k, piece in enumerate(pieces) if form(piece) == form(drawn)]
    return min(twins, key=lambda k: pieces[k].name != drawn.name, default=None)
