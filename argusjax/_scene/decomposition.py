"""Cutting a concave mesh into convex pieces, by CoACD.

The method is that of Wei, Liu, Ling and Su 2022 (Approximate Convex Decomposition for 3D Meshes
with Collision-Aware Concavity and Tree Search). It takes seconds, so the cache on disk keeps its
results.
"""

import hashlib
import io
from typing import Any

import numpy as np

from argusjax._backend.store import remembered
from argusjax._extras import need
from argusjax._scene.checks import Array
from argusjax._scene.hulls import ERROR, qhull

# CoACD scales the mesh's longest side to 2, and cuts until no piece is more concave than this.
_SETTINGS = {
    "threshold": 0.05,
    "resolution": 500,
    "mcts_nodes": 10,
    "mcts_iterations": 30,
    "mcts_max_depth": 3,
    "seed": 0,
}


def convex_pieces(vertices: Array, faces: np.ndarray) -> tuple[Array, ...]:
    """Return the vertices of each piece. The mesh's triangles must share their vertices."""
    hull = qhull(vertices)
    if _is_convex(vertices[faces], hull):
        return (hull.points[hull.vertices],)

    def decomposed() -> bytes:
        coacd = need("coacd", "mesh", "cutting a concave mesh into convex pieces")
        coacd.set_log_level("off")
        pieces = coacd.run_coacd(coacd.Mesh(vertices, faces), **_SETTINGS)
        np.savez(file := io.BytesIO(), *(points for points, _ in pieces))
        return file.getvalue()

    content = b"\0".join([vertices.tobytes(), faces.tobytes(), repr(_SETTINGS).encode()])
    with np.load(io.BytesIO(remembered(hashlib.sha256(content).hexdigest(), decomposed))) as saved:
        return tuple(saved.values())


def _is_convex(triangles: Array, hull: Any) -> bool:
    """Whether the triangles cover their hull, and enclose as much as it does."""
    offsets = triangles - triangles.mean(axis=(0, 1))
    a, b, c = offsets.swapaxes(0, 1)
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2
    volume = np.abs(np.linalg.det(offsets)).sum() / 6
    return bool(abs(area / hull.area - 1) < ERROR and abs(volume / hull.volume - 1) < ERROR)
