"""Whether two convex shapes of a scene overlap, by GJK (Gilbert, Johnson and Keerthi 1988)."""

import numpy as np

from argusjax._extras import need
from argusjax._scene import poses
from argusjax._scene.checks import Array
from argusjax._scene.meshes import Hull
from argusjax._scene.shapes import Shape

_STEPS = 100
_TOUCHING = 1e-6  # m


def overlap(one: Shape, other: Shape, position: Array, rotation: Array) -> bool:
    """Shapes that all but touch overlap too. The pose is the second body's, seen from the first."""
    own, theirs = (poses.matrix(np.array(shape.orientation)) for shape in (one, other))
    theirs, apart = rotation @ theirs, position + rotation @ other.position - one.position
    nnls = need("scipy.optimize", "mesh", "testing shapes for overlap").nnls
    # This point of the Minkowski difference moves towards the origin, unless a plane is in the way.
    nearest, corners = -apart, np.zeros((0, 3))
    for _ in range(_STEPS):
        point = own @ _support(one, -nearest @ own) - theirs @ _support(other, nearest @ theirs)
        if nearest @ (point - apart) > _TOUCHING * np.linalg.norm(nearest):
            return False
        corners = np.vstack([corners, point - apart])
        weights = nnls(np.vstack([corners.T, np.ones(len(corners))]), (0, 0, 0, 1))[0]
        nearest, corners = weights @ corners / weights.sum(), corners[weights > 0]
        if np.linalg.norm(nearest) <= _TOUCHING:
            break
    return True


def _support(shape: Shape, direction: Array) -> Array:
    size = np.array(shape._size())
    scaled = direction * size
    if isinstance(shape, Hull):
        return np.asarray(
            size * shape.polytope.vertices[np.argmax(shape.polytope.vertices @ scaled)]
        )
    end = size * np.sign(direction) * (0, 0, 1)
    match shape._kind:
        case "capsule":
            return np.asarray(end + size[0] * _unit(direction))
        case "cylinder":
            return np.asarray(end + size * _unit(direction * (1, 1, 0)))
        case "ellipsoid":
            return np.asarray(size * _unit(scaled))
    return np.asarray(size * np.sign(direction))


def _unit(vector: Array) -> Array:
    return np.asarray(vector / (np.linalg.norm(vector) or 1))
