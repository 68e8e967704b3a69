"""Pictures without a screen, a GPU or a browser."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from argusjax._scene.checks import whole_number
from argusjax._view import raster
from argusjax._view.camera import SUN, Camera
from argusjax._view.placement import Placement
from argusjax._view.scenery import BACKGROUND, MARKERS, Part, rotations

MAX_PIXELS = 4096  # This is the limit on each side of a picture.
_SAMPLES = 2  # Each pixel is sampled this many times along each side.
_DETAIL = 1.5  # Meshes lose details that are smaller than this many pixels.
_SHADOW_PIXELS = 1024


def checked_size(width: int, height: int) -> tuple[int, int]:
    width = whole_number("width", width, 16, MAX_PIXELS)
    return width, whole_number("height", height, 16, MAX_PIXELS)


def picture(parts: Sequence[Part], placed: Placement, camera: Camera) -> np.ndarray:
    """Draw the placed worlds, as `(height, width, 3)` bytes. Markers show through bodies."""
    width, height = camera.width, camera.height
    parts = [part.coarsened(_DETAIL / camera.scale) for part in parts]
    camera = Camera(camera.center, camera.scale * _SAMPLES, width * _SAMPLES, height * _SAMPLES)
    bodies = [part for part in parts if part.layer not in MARKERS]
    solid = _Triangles.of([part for part in bodies if part.colors[0][3] == 1], placed, camera)
    glass = _Triangles.of([part for part in bodies if part.colors[0][3] < 1], placed, camera)
    markers = _Triangles.of([part for part in parts if part.layer in MARKERS], placed, camera)

    index, depth = raster.nearest(solid.corners, camera.height, camera.width)
    rows, columns = (axis.astype(np.float32) for axis in np.ogrid[: camera.height, : camera.width])
    image = solid.shaded(index, columns, rows, _sunlit(solid, camera, index, columns, rows, depth))
    for layer in (glass, markers):
        if len(layer.corners):
            own, own_depth = raster.nearest(layer.corners, camera.height, camera.width)
            i, j = np.nonzero((own >= 0) & ((index < 0) | (own_depth > depth) | (layer is markers)))
            over = layer.shaded(own[i, j], j, i, True)
            image[:, i, j] += (over - image[:, i, j]) * layer.colors[own[i, j], 3]
    samples = image.reshape(3, height, _SAMPLES, width, _SAMPLES)
    total = sum(samples[:, :, i, :, j] for i, j in np.ndindex(_SAMPLES, _SAMPLES))
    pixels = np.clip(total * (255 / _SAMPLES**2) + 0.5, 0, 255).astype(np.uint8)
    return np.ascontiguousarray(pixels.transpose(1, 2, 0))


class _Triangles(NamedTuple):
    corners: np.ndarray  # These are `(triangles, 3, 3)`, as the camera projects them.
    normals: np.ndarray  # Each corner has a normal in the world frame, on the visible side.
    colors: np.ndarray  # (triangles, 4)
    casters: np.ndarray  # These are the world-frame corners of the triangles that cast shadows.

    @staticmethod
    def of(parts: Sequence[Part], placed: Placement, camera: Camera) -> "_Triangles":
        none = np.zeros((0, 3, 3))
        found = [_Triangles(none, none, np.zeros((0, 4)), none)]
        for part in parts:
            shown = placed.look[:, part.slot] > 0
            position, orientation, look = placed.at((shown, part.slot))
            turn, (vertices, faces, faceted) = rotations(orientation).mT, part.surface
            normals = part.normals.reshape(-1, 3)
            if (resize := part.resize) is not None:
                vertices, normals = resize.points(vertices)[shown], resize.normals(normals)[shown]
            points = vertices @ turn + position[:, None]
            corners = camera.project(points)[:, faces].reshape(-1, 3, 3)
            normals = (normals @ turn).reshape(-1, 3, 3)
            (ax, bx), (ay, by), _ = (corners[:, 1:] - corners[:, :1]).T
            front = ax * by < bx * ay
            normals[~front] *= -1
            colors = np.array(part.colors)[look - 1].repeat(len(faces), axis=0)
            casters = points[:, faces].reshape(-1, 3, 3) if part.layer == "bodies" else none
            seen = front | faceted
            found.append(_Triangles(corners[seen], normals[seen], colors[seen], casters))
        return _Triangles(*map(np.concatenate, zip(*found, strict=True)))

    def shaded(
        self, index: np.ndarray, columns: np.ndarray, rows: np.ndarray, sunlit: np.ndarray | bool
    ) -> np.ndarray:
        """Return the colours of the pixels that show these triangles, with the channel first."""

        def across(values: np.ndarray, behind: float) -> np.ndarray:
            a, b, c = _table(raster.gradients(self.corners, values), (0, 0, behind))
            return np.asarray(a[index] * columns + b[index] * rows + c[index])

        sky = across(0.62 + self.normals @ (0.05, -0.05, 0.12), 1)
        sun = across(0.32 * np.maximum(self.normals @ SUN[2], 0), 0)
        colors = _table(self.colors.T[:3], BACKGROUND[:3])
        return np.asarray(colors.take(index, axis=1) * (sky + sun * sunlit))


def _table(rows: np.ndarray, behind: Sequence[float]) -> np.ndarray:
    """Append a column for the background, which an empty pixel's index of -1 selects."""
    return np.column_stack([rows, behind]).astype(np.float32)


def _sunlit(
    solid: _Triangles, camera: Camera, index: np.ndarray, *pixels: np.ndarray
) -> np.ndarray:
    """Return whether sunlight reaches the point that each pixel shows."""
    if not len(solid.casters):
        return np.ones(index.shape, bool)
    near = solid.casters.reshape(-1, 3).clip(*camera.reach)
    sun = Camera.fitting(near, _SHADOW_PIXELS, _SHADOW_PIXELS, SUN)
    caster, nearest = raster.nearest(sun.project(solid.casters), sun.height, sun.width)
    nearest = np.pad(np.where(caster < 0, -np.inf, nearest), 1, constant_values=-np.inf)
    matrix = (sun.axes @ camera.axes.T * sun.scale / camera.scale).astype(np.float32)
    shift = (sun.project(camera.center) - matrix @ camera.project(camera.center)).astype(np.float32)
    column, row, depth = (
        a * pixels[0] + d + b * pixels[1] + c * pixels[2]
        for (a, b, c), d in zip(matrix, shift, strict=True)
    )
    row, column = ((axis + 1.5).clip(0, _SHADOW_PIXELS + 1).astype(int) for axis in (row, column))
    # The more a face slants to the sun, the more its depth varies within a pixel of the shadows.
    slack = 1 + 1.5 / np.maximum(solid.normals @ SUN[2], 0.1).min(axis=1)
    return np.asarray(depth + _table(slack[None], (0,))[0, index] >= nearest[row, column])
