"""Shapes as triangles, which run anticlockwise when seen from outside."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from argusjax._scene import poses
from argusjax._scene.meshes import Mesh
from argusjax._scene.shapes import Box, Capsule, Cylinder, Ellipsoid, Heightfield, Shape, Sphere
from argusjax._scene.triangles import Triangles

MAX_SAMPLES = 257  # along each side of a heightfield
_SEGMENTS = 24


class Surface(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray
    # A faceted surface is flat-shaded and two-sided. Any other is smooth at shared vertices.
    faceted: bool = False

    def placed(self, position: ArrayLike, orientation: ArrayLike = (1, 0, 0, 0)) -> "Surface":
        turn = poses.matrix(np.array(orientation, float))
        return self._replace(vertices=self.vertices @ turn.T + np.asarray(position))

    def coarsened(self, cell: float) -> "Surface":
        """Simplify by vertex clustering: merge the vertices in each cell of a lattice."""
        _, merged = _unique_rows(np.floor(self.vertices / cell))
        sums = [np.bincount(merged, column) for column in self.vertices.T]
        faces = merged[self.faces]
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        faces = faces[np.sort(_unique_rows(np.sort(faces, axis=1))[0])]
        if not len(faces):
            return self._replace(vertices=self.vertices[self.faces[0]], faces=np.array([(0, 1, 2)]))
        return self._replace(vertices=(np.array(sums) / np.bincount(merged)).T, faces=faces)


def surface_of(shape: Shape | Triangles) -> Surface:
    """Return a shape's surface in its body's frame. Planes are drawn by `checkers` instead."""
    if isinstance(shape, Triangles):
        return Surface(shape.vertices, shape.faces, faceted=True)
    return centered_surface(shape).placed(shape.position, shape.orientation)


def centered_surface(shape: Shape) -> Surface:
    """Return a shape's surface in its own frame."""
    match shape:
        case Sphere():
            return capsule(shape.radius, 0)
        case Capsule():
            # The ends never share a ring of vertices, so that a resize can move them apart.
            return capsule(shape.radius, max(shape.length, 1e-6 * shape.radius))
        case Cylinder():
            return rod(shape.radius, shape.length)
        case Box():
            return box(shape.size)
        case Ellipsoid():
            ball = capsule(1, 0)
            return ball._replace(vertices=ball.vertices * shape.radii)
        case Mesh():
            return Surface(*shape._triangles(), faceted=True)
        case Heightfield():
            return _terrain(shape)
    raise TypeError(f"a {type(shape).__name__} cannot be drawn")


def joined(*surfaces: Surface) -> Surface:
    starts = np.cumsum([0, *(len(surface.vertices) for surface in surfaces)])
    faces = [surface.faces + start for surface, start in zip(surfaces, starts, strict=False)]
    return Surface(np.vstack([surface.vertices for surface in surfaces]), np.vstack(faces))


def turned(*outline: tuple[float, float]) -> Surface:
    """Revolve an outline of `(radius, z)`, from the bottom up, about z. Each point is a crease."""
    return joined(*(_revolved(np.array(pair)) for pair in pairwise(outline)))


def rod(radius: float, length: float) -> Surface:
    return turned((0, -length / 2), (radius, -length / 2), (radius, length / 2), (0, length / 2))


def capsule(radius: float, length: float) -> Surface:
    angles = np.linspace(0, np.pi / 2, _SEGMENTS // 4 + 1)
    cap = np.column_stack([radius * np.cos(angles), radius * np.sin(angles) + length / 2])
    return _revolved(np.vstack([cap[::-1] * (1, -1), cap[0 if length else 1 :]]))


def box(size: ArrayLike) -> Surface:
    top = np.array([(-1, -1, 1), (-1, 1, 1), (1, -1, 1), (1, 1, 1)]) / 2
    sides = [np.roll(top * (1, up, up), k, axis=1) * size for k in range(3) for up in (1, -1)]
    return joined(*(Surface(side, _cells(2, 2).reshape(-1, 3)) for side in sides))


def checkers(low: np.ndarray, high: np.ndarray, square: float) -> tuple[Surface, Surface]:
    """Return the light and the dark squares of a board at z = 0, between two corners."""
    x, y = (
        np.arange(np.floor(a / square), np.floor(b / square) + 2)
        for a, b in zip(low[:2], high[:2], strict=True)
    )
    corners = _lattice(x * square, y * square, 0).clip((*low[:2], 0), (*high[:2], 0))
    cells, dark = _cells(len(x), len(y)), np.add.outer(x[:-1], y[:-1]) % 2 == 1
    light, shaded = (Surface(corners, cells[own].reshape(-1, 3)) for own in (~dark, dark))
    return light, shaded


def _terrain(shape: Heightfield) -> Surface:
    heights = np.asarray(shape.heights)
    i, j = (np.linspace(0, n - 1, min(n, MAX_SAMPLES)).round().astype(int) for n in heights.shape)
    x, y = ((k / k[-1] - 0.5) * size for k, size in zip((i, j), shape.size, strict=True))
    faces = _cells(len(i), len(j)).reshape(-1, 3)
    return Surface(_lattice(x, y, heights[np.ix_(i, j)]), faces, faceted=True)


def _revolved(outline: np.ndarray) -> Surface:
    angles = np.arange(_SEGMENTS)[:, None] * 2 * np.pi / _SEGMENTS
    radius, z = outline.T
    points = np.broadcast_arrays(radius * np.cos(angles), radius * np.sin(angles), z)
    vertices = np.stack(points, axis=-1).reshape(-1, 3)
    return Surface(vertices, _cells(_SEGMENTS + 1, len(z)).reshape(-1, 3) % len(vertices))


def _unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first index of each distinct row, and which distinct row each row equals."""
    order = np.lexsort(rows.T)
    new = np.diff(rows[order], axis=0, prepend=np.inf).any(axis=1)
    return order[new], (np.cumsum(new) - 1)[order.argsort()]


def _lattice(x: np.ndarray, y: np.ndarray, z: ArrayLike) -> np.ndarray:
    return np.stack(np.broadcast_arrays(x[:, None], y, z), axis=-1).reshape(-1, 3)


def _cells(rows: int, columns: int) -> np.ndarray:
    """Return the two faces of each cell of a lattice, split as in a heightfield."""
    first = np.arange(rows * columns).reshape(rows, columns, 1, 1)[:-1, :-1]
    return first + np.array([(0, columns, columns + 1), (0, columns + 1, 1)])
