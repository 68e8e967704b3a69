"""What a surface of triangles is made of: its separate parts, and whether they are closed."""

import numpy as np

from argusjax._extras import need
from argusjax._scene.checks import Array


def welded(vertices: Array, faces: np.ndarray) -> tuple[Array, np.ndarray]:
    """Merge equal vertices, and drop those that no triangle uses."""
    points, places = np.unique(vertices[faces.ravel()] + 0.0, axis=0, return_inverse=True)
    return points, places.reshape(-1, 3).astype(np.int32)


def is_closed(faces: np.ndarray) -> bool:
    """Whether each edge is run through as often in one direction as in the other."""
    starts, ends = (each.astype(np.int64).ravel() for each in (faces, np.roll(faces, 1, axis=1)))
    return np.array_equal(np.sort(starts << 32 | ends), np.sort(ends << 32 | starts))


def part_labels(faces: np.ndarray) -> np.ndarray:
    """Number each triangle's part. Triangles that share a vertex are in one part."""
    sparse = need("scipy.sparse", "mesh", "finding the parts of a mesh")
    edges, count = (faces[:, :2].ravel(), faces[:, 1:].ravel()), faces.max() + 1
    graph = sparse.coo_array((np.ones(len(edges[0])), edges), shape=(count, count))
    labels = sparse.csgraph.connected_components(graph, directed=False)[1]
    return np.asarray(np.unique(labels[faces[:, 0]], return_inverse=True)[1])


def enclosed(triangles: Array) -> tuple[float, Array, Array]:
    """Return the volume, its centre, and its inertia at unit density.

    They are sums over the signed tetrahedra from one point to each triangle. A surface that is
    inside out has a negative volume and inertia.
    """
    apex = triangles.mean(axis=(0, 1))
    corners = triangles - apex
    volumes = np.linalg.det(corners) / 6
    volume, sums = float(volumes.sum()), corners.sum(axis=1)
    center = volumes @ sums / (4 * volume or 1)
    terms = np.concatenate([corners, sums[:, None]], axis=1)
    second = np.einsum("t,tki,tkj->ij", volumes / 20, terms, terms)
    second -= volume * np.outer(center, center)
    return volume, apex + center, np.trace(second) * np.eye(3) - second
