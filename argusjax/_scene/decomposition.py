"""Cutting a concave mesh into convex pieces.

CoACD (Wei, Liu, Ling and Su 2022) cuts the triangles themselves, so it gives few and exact pieces.
But it takes minutes for a large or open surface. V-HACD (Mamou 2016) cuts voxels instead, and takes
a few seconds for anything. The cache on disk keeps the results of both.
"""

import hashlib
import io
from itertools import combinations
from typing import Any

import numpy as np

from argusjax._backend.store import remembered
from argusjax._extras import need
from argusjax._scene.checks import Array
from argusjax._scene.hulls import ERROR, qhull
from argusjax._scene.surfaces import enclosed, is_closed, part_labels, welded

# CoACD scales the mesh's longest side to 2, and cuts until no piece is more concave than this.
_COACD = {
    "threshold": 0.05,
    "resolution": 500,
    "preprocess_resolution": 30,
    "mcts_nodes": 10,
    "mcts_iterations": 30,
    "mcts_max_depth": 3,
    "seed": 0,
}
_VHACD = {"maxConvexHulls": 48, "resolution": 100_000, "maxRecursionDepth": 8, "asyncACD": False}
_MOST_FOR_COACD = 4000  # It gets closed surfaces of up to this many triangles.
_MOST_PARTS = 128  # A mesh of up to this many closed parts has them cut one by one.
_MERGED = 0.002  # Two of V-HACD's pieces become one if that adds this share of the hull's volume.
_PURPOSE = "cutting a concave mesh into convex pieces"


def convex_pieces(vertices: Array, faces: np.ndarray) -> tuple[Array, ...]:
    """Return the vertices of each piece."""
    # Parts that a file keeps apart may touch, so they are looked for before any welding too.
    for points, triangles in (vertices, faces), welded(vertices, faces):
        labels = part_labels(triangles)
        if labels.max() < _MOST_PARTS:
            parts = [triangles[labels == label] for label in range(labels.max() + 1)]
            # A part that is wound the other way is a cavity in another.
            signs = {enclosed(points[part])[0] > 0 for part in parts}
            if len(signs) == 1 and all(map(is_closed, parts)):
                return tuple(piece for part in parts for piece in _cut(*welded(points, part)))
    return _cut(points, triangles)


def _cut(vertices: Array, faces: np.ndarray) -> tuple[Array, ...]:
    hull = qhull(vertices)
    whole = hull.points[hull.vertices]
    if _is_convex(vertices[faces], hull):
        return (whole,)

    def decomposed() -> bytes:
        is_plain = len(faces) <= _MOST_FOR_COACD and is_closed(faces)
        clouds = _by_coacd(vertices, faces) if is_plain else _by_vhacd(vertices, faces, hull)
        clouds = [_within(hull, cloud) for cloud in clouds] if len(clouds) > 1 else [whole]
        np.savez(file := io.BytesIO(), *clouds)
        return file.getvalue()

    content = vertices.tobytes() + faces.tobytes() + repr((_COACD, _VHACD, _MERGED)).encode()
    with np.load(io.BytesIO(remembered(hashlib.sha256(content).hexdigest(), decomposed))) as saved:
        return tuple(saved.values())


def _by_coacd(vertices: Array, faces: np.ndarray) -> list[Array]:
    coacd = need("coacd", "mesh", _PURPOSE)
    coacd.set_log_level("off")
    pieces = coacd.run_coacd(coacd.Mesh(vertices, faces), **_COACD)
    return [points for points, _ in pieces if len(points)]


def _by_vhacd(vertices: Array, faces: np.ndarray, hull: Any) -> list[Array]:
    """V-HACD gives as many pieces as it may, so those that are convex together are merged."""
    counted = np.insert(faces, 0, 3, axis=1).astype(np.uint32).ravel()
    found = need("vhacdx", "mesh", _PURPOSE).compute_vhacd(vertices, counted, **_VHACD)
    pieces = [qhull(points) for points, _ in found if len(points)]

    def union(one: Any, other: Any) -> tuple[float, Any]:
        both = qhull(np.concatenate([each.points[each.vertices] for each in (one, other)]))
        return both.volume - one.volume - other.volume, both

    unions = {pair: union(*pair) for pair in combinations(pieces, 2)}
    while unions:
        best = min(unions, key=lambda pair: unions[pair][0])
        added, both = unions[best]
        if added > _MERGED * hull.volume:
            break
        pieces = [piece for piece in pieces if piece not in best]
        unions = {pair: each for pair, each in unions.items() if not set(pair) & set(best)}
        unions |= {(piece, both): union(piece, both) for piece in pieces}
        pieces.append(both)
    return [piece.points[piece.vertices] for piece in pieces]


def _within(hull: Any, points: Array) -> Array:
    """Move points back into the mesh's hull, since voxels stick out of it."""
    for _ in range(8):
        heights = points @ hull.equations[:, :3].T + hull.equations[:, 3]
        normals = hull.equations[heights.argmax(axis=1), :3]
        points = points - normals * np.maximum(heights.max(axis=1), 0)[:, None]
    return points


def _is_convex(triangles: Array, hull: Any) -> bool:
    """Whether the triangles cover their hull, and enclose as much as it does."""
    offsets = triangles - triangles.mean(axis=(0, 1))
    a, b, c = offsets.swapaxes(0, 1)
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2
    volume = np.abs(np.linalg.det(offsets)).sum() / 6
    if volume <= 1e-9 * np.abs(offsets).max() ** 3:  # A flat surface needs to cover only one side.
        return bool(area == 0 or 2 * area > (1 - 10 * ERROR) * hull.area)
    return bool(abs(area / hull.area - 1) < ERROR and abs(volume / hull.volume - 1) < ERROR)
