"""Conversions between forms of a rotation, by SciPy.

SciPy is imported on first use, because it would add 0.3 s to every `import argusjax`.
"""

import importlib
from typing import Any

import numpy as np

from argusjax._scene.checks import Array


def quaternion_of(matrix: Array) -> Array:
    """Return the `(w, x, y, z)` quaternion of a rotation matrix."""
    return np.asarray(_rotation().from_matrix(matrix).as_quat(scalar_first=True))


def matrix_of(vectors: np.ndarray) -> Array:
    """Return the matrix of one rotation vector, or the matrices of `(n, 3)` of them."""
    return np.asarray(_rotation().from_rotvec(vectors).as_matrix())


def _rotation() -> Any:
    return importlib.import_module("scipy.spatial.transform").Rotation
