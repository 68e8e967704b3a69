"""Rotations of single NumPy vectors, in float64, for building scenes."""

import math

import jax
import numpy as np

from argusjax._math.quaternion import Quat
from argusjax._scene.checks import Array


def matrix(orientation: Array) -> Array:
    return np.reshape(jax.tree.leaves(Quat.of(orientation).matrix()), (3, 3))


def product(first: Array, second: Array) -> Array:
    return np.array(jax.tree.leaves(Quat.of(first) * Quat.of(second)))


def inverse(orientation: Array) -> Array:
    return orientation * (1, -1, -1, -1)


def about(axis: Array, angle: float) -> Array:
    return np.array([math.cos(angle / 2), *(axis * math.sin(angle / 2))])
