"""Unit quaternions, `(w, x, y, z)`."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from argusjax._math.records import Scalar, record
from argusjax._math.tracing import traced_once
from argusjax._math.vector import Mat3, Vec3


@record
class Quat:
    w: Scalar
    v: Vec3

    @staticmethod
    @traced_once
    def of(array: Scalar) -> Quat:
        return Quat(array[..., 0], Vec3.of(array[..., 1:]))

    @staticmethod
    @traced_once
    def about(axis: Vec3, angle: Scalar) -> Quat:
        half = angle * 0.5
        return Quat(jnp.cos(half), axis * jnp.sin(half))

    @staticmethod
    @traced_once
    def turn(rotation: Vec3) -> Quat:
        """Return the quaternion of a rotation vector of any length."""
        angle = jnp.sqrt(rotation.dot(rotation) + 1e-20)
        return Quat.about(rotation * (1 / angle), angle)

    @staticmethod
    @traced_once
    def small_turn(rotation: Vec3) -> Quat:
        """Approximate the unnormalised quaternion of a rotation vector, to 2e-6 rad at 0.5 rad.

        The vector part is the series of the half-angle tangent, which is not singular at zero.
        """
        square = rotation.dot(rotation)
        return Quat(1.0, rotation * (0.5 + square * (1 / 24 + square * (1 / 240))))

    @staticmethod
    @traced_once
    def quick_turn(rotation: Vec3) -> Quat:
        """Double a small turn twice, which is right to 3e-5 rad at 2 rad, and to 3e-3 at 4."""
        square = rotation.dot(rotation)
        bounded = jnp.minimum(square, 64.0)
        tangent = 0.125 + bounded * (1 / 1536 + bounded * (1 / 245760))
        cosine, sine = 1 - tangent * tangent * square, 2 * tangent
        return Quat(cosine * cosine - sine * sine * square, rotation * (2 * sine * cosine))

    def array(self) -> jax.Array:
        return jnp.stack(jnp.broadcast_arrays(self.w, self.v.x, self.v.y, self.v.z), axis=-1)

    @traced_once
    def __mul__(self, other: Quat) -> Quat:
        return Quat(
            self.w * other.w - self.v.dot(other.v),
            other.v * self.w + self.v * other.w + self.v.cross(other.v),
        )

    def inverse(self) -> Quat:
        return Quat(self.w, -self.v)

    @traced_once
    def normalized(self) -> Quat:
        scale = 1 / jnp.sqrt(self.w * self.w + self.v.dot(self.v))
        return Quat(self.w * scale, self.v * scale)

    @traced_once
    def rotate(self, vector: Vec3) -> Vec3:
        twice = self.v.cross(vector) * 2
        return vector + twice * self.w + self.v.cross(twice)

    @traced_once
    def matrix(self) -> Mat3:
        w, x, y, z = self.w, self.v.x, self.v.y, self.v.z
        return Mat3(
            Vec3(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
            Vec3(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
            Vec3(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
        )

    @traced_once
    def rotation_vector(self) -> Vec3:
        """Return the axis times the angle of the shorter of the two equivalent rotations."""
        sine = self.v.norm()
        tiny = sine < 1e-6
        safe = jnp.where(tiny, 1, sine)
        scale = jnp.where(tiny, 2, 2 * jnp.arctan2(safe, jnp.abs(self.w)) / safe)
        return self.v * jnp.where(self.w < 0, -scale, scale)


IDENTITY = Quat(1.0, Vec3(0.0, 0.0, 0.0))
