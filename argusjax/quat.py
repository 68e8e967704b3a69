"""Quaternions `(..., 4)`, as `(w, x, y, z)`. Leading axes broadcast, and all are differentiable."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from argusjax._math.quaternion import Quat
from argusjax._math.vector import Vec3

__all__ = [
    "from_axis_angle",
    "from_euler",
    "from_rotation_vector",
    "inverse",
    "multiply",
    "rotate",
    "rotate_inverse",
    "to_euler",
    "to_matrix",
    "to_rotation_vector",
]


def _checked(name: str, value: Any, size: int) -> jax.Array:
    array = jnp.asarray(value)
    if array.shape[-1:] != (size,):
        raise ValueError(f"{name} has shape {array.shape}; expected (..., {size})")
    return array.astype(jnp.result_type(array, float))


def _quat(value: Any, name: str = "quaternion") -> Quat:
    return Quat.of(_checked(name, value, 4))


def _vector(value: Any, name: str = "vector") -> Vec3:
    return Vec3.of(_checked(name, value, 3))


def multiply(first: Any, second: Any) -> jax.Array:
    """Return the rotation by `second` and then by `first`. All three are `(..., 4)`."""
    return (_quat(first, "first") * _quat(second, "second")).array()


def inverse(quaternion: Any) -> jax.Array:
    """Return the opposite rotation of a unit quaternion: `(..., 4)`."""
    return _quat(quaternion).inverse().array()


def rotate(quaternion: Any, vector: Any) -> jax.Array:
    """Take a vector `(..., 3)` from the axes of a frame with this orientation to the world's."""
    return _quat(quaternion).rotate(_vector(vector)).array()


def rotate_inverse(quaternion: Any, vector: Any) -> jax.Array:
    """Take a vector `(..., 3)` from the world's axes to those of a frame with this orientation."""
    return _quat(quaternion).inverse().rotate(_vector(vector)).array()


def from_rotation_vector(vector: Any) -> jax.Array:
    """Return the quaternion `(..., 4)` of an axis times an angle in radians, `(..., 3)`."""
    return Quat.turn(_vector(vector)).array()


def to_rotation_vector(quaternion: Any) -> jax.Array:
    """Return the axis times the angle in radians, the shorter way round: `(..., 3)`."""
    return _quat(quaternion).rotation_vector().array()


def from_axis_angle(axis: Any, angle: ArrayLike) -> jax.Array:
    """Return the quaternion `(..., 4)` that turns by `angle` radians about `axis`.

    `axis` is `(..., 3)`, and may have any length but zero.
    """
    along = _vector(axis, "axis")
    return Quat.turn(along * (jnp.asarray(angle) / along.norm())).array()


def from_euler(angles: Any) -> jax.Array:
    """Return the quaternion `(..., 4)` of roll, pitch and yaw `(..., 3)`, in radians.

    These are turns about the fixed x, y and z axes, in that order, as in URDF.
    """
    roll, pitch, yaw = map(from_axis_angle, jnp.eye(3), _vector(angles, "angles").parts())
    return multiply(yaw, multiply(pitch, roll))


def to_euler(quaternion: Any) -> jax.Array:
    """Return roll, pitch and yaw, in radians: `(..., 3)`. The pitch is within ±π/2."""
    turn = _quat(quaternion)
    w, (x, y, z) = turn.w, turn.v.parts()
    # Half the sum and half the difference of roll and yaw stay well defined up to the poles.
    plus, minus = jnp.arctan2(z + x, w - y), jnp.arctan2(z - x, w + y)
    pitch = 2 * jnp.arctan2(jnp.hypot(w + y, z - x), jnp.hypot(w - y, z + x)) - jnp.pi / 2
    roll, yaw = ((a + jnp.pi) % (2 * jnp.pi) - jnp.pi for a in (plus - minus, plus + minus))
    return Vec3(roll, pitch, yaw).array()


def to_matrix(quaternion: Any) -> jax.Array:
    """Return the rotation matrix `(..., 3, 3)`, whose columns are the frame's axes."""
    matrix = _quat(quaternion).matrix()
    return jnp.stack([row.array() for row in (matrix.x, matrix.y, matrix.z)], axis=-2)
