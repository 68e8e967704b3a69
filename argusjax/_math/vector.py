"""Three-vectors and 3 by 3 matrices whose components are separate arrays."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from argusjax._math.records import Scalar, record
from argusjax._math.tracing import traced_once


@record
class Vec3:
    x: Scalar
    y: Scalar
    z: Scalar

    @staticmethod
    @traced_once
    def of(array: Scalar) -> Vec3:
        """Unpack an array whose last axis holds the components."""
        return Vec3(array[..., 0], array[..., 1], array[..., 2])

    @traced_once
    def array(self) -> jax.Array:
        return jnp.stack(jnp.broadcast_arrays(self.x, self.y, self.z), axis=-1)

    def parts(self) -> tuple[Scalar, ...]:
        return self.x, self.y, self.z

    @traced_once
    def __add__(self, other: Vec3) -> Vec3:
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    @traced_once
    def __sub__(self, other: Vec3) -> Vec3:
        return Vec3(self.x - other.x, self.y - other.y, self.z - other.z)

    @traced_once
    def __neg__(self) -> Vec3:
        return Vec3(-self.x, -self.y, -self.z)

    @traced_once
    def __mul__(self, scale: Scalar) -> Vec3:
        return Vec3(self.x * scale, self.y * scale, self.z * scale)

    @traced_once
    def dot(self, other: Vec3) -> Scalar:
        return self.x * other.x + self.y * other.y + self.z * other.z

    @traced_once
    def cross(self, other: Vec3) -> Vec3:
        return Vec3(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )

    @traced_once
    def norm(self) -> Scalar:
        """Return the length, whose gradient is zero at the zero vector."""
        square = self.dot(self)
        return jnp.where(square == 0, 0, jnp.sqrt(jnp.where(square == 0, 1, square)))

    @traced_once
    def polar(self) -> tuple[Scalar, Vec3]:
        """Return the length and the direction. A vector of almost no length has no direction."""
        long = self.dot(self) > 1e-18
        length = jnp.sqrt(jnp.where(long, self.dot(self), 1))
        return jnp.where(long, length, 0), self * jnp.where(long, 1 / length, 0)

    @traced_once
    def within(self, radius: Scalar) -> Vec3:
        """Clamp this vector's length to the radius."""
        length = self.norm()
        outside = length > radius
        return self * jnp.where(outside, radius / jnp.where(outside, length, 1), 1)


@record
class Mat3:
    """A general matrix, by rows."""

    x: Vec3
    y: Vec3
    z: Vec3

    @staticmethod
    @traced_once
    def outer(left: Vec3, right: Vec3) -> Mat3:
        return Mat3(right * left.x, right * left.y, right * left.z)

    def transposed(self) -> Mat3:
        x, y, z = self.x, self.y, self.z
        return Mat3(Vec3(x.x, y.x, z.x), Vec3(x.y, y.y, z.y), Vec3(x.z, y.z, z.z))

    @traced_once
    def __add__(self, other: Mat3) -> Mat3:
        return Mat3(self.x + other.x, self.y + other.y, self.z + other.z)

    @traced_once
    def __sub__(self, other: Mat3) -> Mat3:
        return Mat3(self.x - other.x, self.y - other.y, self.z - other.z)

    @traced_once
    def __matmul__(self, vector: Vec3) -> Vec3:
        return Vec3(self.x.dot(vector), self.y.dot(vector), self.z.dot(vector))

    @traced_once
    def times_transposed(self, other: Mat3) -> Mat3:
        return Mat3(other @ self.x, other @ self.y, other @ self.z)

    @traced_once
    def rows_crossed(self, vector: Vec3) -> Mat3:
        """Replace each row by `vector × row`."""
        return Mat3(vector.cross(self.x), vector.cross(self.y), vector.cross(self.z))

    def upper(self) -> Sym3:
        """Return the symmetric matrix that has this matrix's upper triangle."""
        return Sym3(self.x.x, self.y.y, self.z.z, self.x.y, self.x.z, self.y.z)


@record
class Sym3:
    """A symmetric matrix."""

    xx: Scalar
    yy: Scalar
    zz: Scalar
    xy: Scalar
    xz: Scalar
    yz: Scalar

    @staticmethod
    @traced_once
    def of(array: Scalar) -> Sym3:
        """Unpack an array whose last axis holds xx, yy, zz, xy, xz, yz."""
        return Sym3(*(array[..., k] for k in range(6)))

    @staticmethod
    @traced_once
    def point_inertia(moment: Vec3, offset: Vec3) -> Sym3:
        """The inertia of a point mass at `offset`, where `moment` is its mass times `offset`."""
        xx, yy, zz = moment.x * offset.x, moment.y * offset.y, moment.z * offset.z
        xy, xz, yz = moment.x * offset.y, moment.x * offset.z, moment.y * offset.z
        return Sym3(yy + zz, xx + zz, xx + yy, -xy, -xz, -yz)

    def full(self) -> Mat3:
        return Mat3(
            Vec3(self.xx, self.xy, self.xz),
            Vec3(self.xy, self.yy, self.yz),
            Vec3(self.xz, self.yz, self.zz),
        )

    @traced_once
    def __add__(self, other: Sym3) -> Sym3:
        return jax.tree.map(lambda a, b: a + b, self, other)

    @traced_once
    def __sub__(self, other: Sym3) -> Sym3:
        return jax.tree.map(lambda a, b: a - b, self, other)

    @traced_once
    def __mul__(self, scale: Scalar) -> Sym3:
        return jax.tree.map(lambda a: a * scale, self)

    @traced_once
    def __matmul__(self, vector: Vec3) -> Vec3:
        return self.full() @ vector

    @traced_once
    def square(self) -> Scalar:
        """Return the sum of the squares of all nine entries."""
        along, across = Vec3(self.xx, self.yy, self.zz), Vec3(self.xy, self.xz, self.yz)
        return along.dot(along) + 2 * across.dot(across)

    def trace(self) -> Scalar:
        return self.xx + self.yy + self.zz
