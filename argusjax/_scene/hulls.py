"""The convex hull of a cloud of points, reduced and put in a tight box.

Qhull finds the hull (Barber, Dobkin and Huhdanpaa 1996, Quickhull). A large one is then built up
again from its most prominent vertices, until what is left out is within `ERROR`.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from argusjax._data.geometry import MAX_CORNERS
from argusjax._extras import need
from argusjax._scene.checks import Array

THINNEST = 1e-4  # A flat shape is given this thickness, in m.
# A reduced hull, enlarged by this share about its centre of volume, holds all of the points.
ERROR = 0.005
# A hull with no more vertices than this only loses those that rounding has lifted off its faces.
_SMALL, _ROUNDING = 64, 1e-5
# Triangles make one face if they are this near to one plane, in half sizes of the box.
_FLAT = 2e-3
_TRIED_FACES = 24  # The box is tried against this many of the largest faces.


@dataclass(frozen=True, eq=False)
class Polytope:
    """A convex polyhedron. Its coordinates run from -1 to 1 across its bounding box."""

    center: Array  # The box has this centre, orientation and half size.
    orientation: Array
    size: Array
    vertices: Array
    middle: Array  # This point is well inside.
    planes: Array  # Each face has a row with its unit normal and its distance from the origin.
    faces: list[np.ndarray]  # A face's vertices run anticlockwise when seen from outside.
    warp: float  # No corner of a face is further from its plane.


def qhull(points: Array) -> Any:
    """Return SciPy's hull of the points, which are given a thickness where they have none."""
    points = np.asarray(points, float)
    offsets = points - points.mean(axis=0)
    for axis in np.linalg.eigh(offsets.T @ offsets)[1].T:
        if np.ptp(points @ axis) <= 1e-6 * np.abs(offsets).max():
            points = np.concatenate([points + axis * THINNEST / 2, points - axis * THINNEST / 2])
    return _spatial().ConvexHull(points, qhull_options="Q12")


def outward_triangles(hull: Any) -> np.ndarray:
    """Return a SciPy hull's triangles, each anticlockwise when seen from outside."""
    inward = np.sum(_areas(hull) * hull.equations[:, :3], axis=1) < 0
    return np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices)


def polytope(points: Array) -> Polytope:
    return _polytope(np.asarray(points, float).tobytes())


@lru_cache(maxsize=4096)
def _polytope(data: bytes) -> Polytope:
    hull = _reduced(qhull(np.frombuffer(data).reshape(-1, 3)))
    axes = _tightest_axes(hull)
    local = hull.points[hull.vertices] @ axes
    middle, size = (local.max(axis=0) + local.min(axis=0)) / 2, np.ptp(local, axis=0) / 2
    unit = qhull((local - middle) / size)
    orientation = _spatial().transform.Rotation.from_matrix(axes).as_quat(scalar_first=True)
    return Polytope(axes @ middle, orientation, size, unit.points, _centroid(unit), *_faces(unit))


def _spatial() -> Any:
    return need("scipy.spatial", "mesh", "finding the convex hull of a mesh")


def _areas(hull: Any) -> Array:
    a, b, c = hull.points[hull.simplices].swapaxes(0, 1)
    return np.asarray(np.cross(b - a, c - a) / 2)


def _centroid(hull: Any) -> Array:
    apex = hull.points[hull.vertices].mean(axis=0)
    corners = hull.points[hull.simplices] - apex
    weights = np.abs(np.linalg.det(corners))
    return np.asarray(apex + np.average(corners.sum(axis=1) / 4, axis=0, weights=weights))


def _reduced(hull: Any) -> Any:
    error = ERROR if len(hull.vertices) > _SMALL else _ROUNDING
    center = _centroid(hull)
    rest = hull.points[hull.vertices] - center
    # The extreme points along the principal axes and their diagonals surround the centre.
    spread, axes = np.linalg.eigh(rest.T @ rest)
    directions = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) / np.sqrt(spread) @ axes.T
    chosen = rest[np.unique((rest @ directions.T).argmax(axis=0))]
    while True:
        hull = qhull(chosen + center)
        normals = hull.equations[:, :3]
        distances = -hull.equations[:, 3] - normals @ center
        duals = normals / np.maximum(distances, 1e-9 * distances.max())[:, None]
        # A point's gauge is the factor by which the hull must grow to reach it.
        parts = np.array_split(rest, 1 + len(rest) * len(duals) // 2**22)
        faces = np.concatenate([(part @ duals.T).argmax(axis=1) for part in parts])
        gauges = np.sum(rest * duals[faces], axis=1)
        order = np.argsort(-gauges)[: np.count_nonzero(gauges > 1 + error)]
        if not len(order):
            return hull
        rest, faces = rest[order], faces[order]
        worst = np.sort(np.unique(faces, return_index=True)[1])
        chosen = np.concatenate([chosen, rest[worst[: 1 + len(worst) // 4]]])


def _tightest_axes(hull: Any) -> Array:
    """Return the axes, as columns, of the least box that is flush with a large face's edge."""
    largest = np.argsort(-np.linalg.norm(_areas(hull), axis=1))[:_TRIED_FACES]
    corners = hull.points[hull.simplices[largest]]
    edges = (corners - np.roll(corners, 1, axis=1)).reshape(1, -1, 3)
    z = np.repeat(hull.equations[largest, None, :3], edges.shape[1], axis=1)
    x = np.cross(edges, z)
    lengths = np.linalg.norm(x, axis=2)
    usable = lengths > 1e-6 * lengths.max()
    x, z = x[usable] / lengths[usable, None], z[usable]
    frames = np.concatenate([[np.eye(3)], np.stack([x, np.cross(z, x), z], axis=2)])
    volumes = np.ptp(frames.mT @ hull.points[hull.vertices].T, axis=2).prod(axis=1)
    # The mesh's own axes are kept unless their box is clearly larger.
    return np.asarray(frames[0 if volumes[0] < 1.02 * volumes.min() else volumes.argmin()])


def _faces(hull: Any) -> tuple[Array, list[np.ndarray], float]:
    """Merge the triangles into polygons, the largest first. Return the planes, faces and warp."""
    points, normals = hull.points, hull.equations[:, :3]
    areas = np.linalg.norm(_areas(hull), axis=1)
    free = areas > 1e-12
    planes, faces, warp = [], [], 0.0
    for seed in np.argsort(-areas):
        if not free[seed]:
            continue
        normal, distance = normals[seed], -hull.equations[seed, 3]
        depths = (distance - points @ normal)[hull.simplices].max(axis=1)
        # A sliver's normal may be anything.
        merged = free & (depths < np.where(normals @ normal > 0.9999, _FLAT, _ROUNDING))
        free, warp = free & ~merged, max(warp, depths[merged].max())
        planes.append([*normal, distance])
        faces.append(_outline(points, np.unique(hull.simplices[merged]), normal))
    return np.array(planes), faces, warp


def _outline(points: Array, corners: np.ndarray, normal: Array) -> np.ndarray:
    if len(corners) == 3:
        a, b, c = points[corners]
        return corners[:: 1 if np.linalg.det([b - a, c - a, normal]) > 0 else -1]
    u = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    flat = points[corners] @ np.array([u, np.cross(normal, u)]).T
    ring = _spatial().ConvexHull(flat).vertices
    while len(ring) > MAX_CORNERS:
        sides = np.stack([flat[np.roll(ring, step)] - flat[ring] for step in (1, -1)], axis=1)
        ring = np.delete(ring, np.abs(np.linalg.det(sides)).argmin())
    return np.asarray(corners[ring])
