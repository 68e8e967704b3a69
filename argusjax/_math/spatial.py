"""Spatial algebra: six-dimensional motions, forces and inertias (Featherstone 2008, chapter 2).

All are in world axes, each about a point of its own link. Going from link to link is then a
shift without a rotation, and no quantity grows with the distance to the world's origin.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp

from argusjax._math.records import Scalar, record
from argusjax._math.solve import Factored3
from argusjax._math.tracing import traced_once
from argusjax._math.vector import Mat3, Sym3, Vec3


@record
class Spatial:
    """A motion (spin, and a point's velocity) or a force (torque about a point, and force)."""

    angular: Vec3
    linear: Vec3

    @staticmethod
    def of(array: Scalar) -> Spatial:
        """Unpack an array whose last axis holds the angular part and then the linear one."""
        return Spatial(Vec3.of(array[..., :3]), Vec3.of(array[..., 3:]))

    def array(self) -> jax.Array:
        return jnp.stack(jax.tree.leaves(self), axis=-1)

    @staticmethod
    def full(value: Scalar) -> Spatial:
        return Spatial(Vec3(value, value, value), Vec3(value, value, value))

    @traced_once
    def __add__(self, other: Spatial) -> Spatial:
        return Spatial(self.angular + other.angular, self.linear + other.linear)

    @traced_once
    def __sub__(self, other: Spatial) -> Spatial:
        return Spatial(self.angular - other.angular, self.linear - other.linear)

    @traced_once
    def __mul__(self, scale: Scalar) -> Spatial:
        return Spatial(self.angular * scale, self.linear * scale)

    @traced_once
    def dot(self, other: Spatial) -> Scalar:
        return self.angular.dot(other.angular) + self.linear.dot(other.linear)

    @traced_once
    def motion_at(self, offset: Vec3) -> Spatial:
        """Move this motion's reference point by `offset`."""
        return Spatial(self.angular, self.linear + self.angular.cross(offset))

    @traced_once
    def force_from(self, offset: Vec3) -> Spatial:
        """Take this force about a new point. `offset` leads from the new point to the old."""
        return Spatial(self.angular + offset.cross(self.linear), self.linear)


@record
class Axis:
    """The motion of a joint per unit of its coordinate."""

    turn: Vec3
    slide: Vec3 | None  # The slide is None in a scene without prismatic joints.

    @traced_once
    def added(self, motion: Spatial, rate: Scalar) -> Spatial:
        linear = motion.linear if self.slide is None else motion.linear + self.slide * rate
        return Spatial(motion.angular + self.turn * rate, linear)

    @traced_once
    def component(self, force: Spatial) -> Scalar:
        along = self.turn.dot(force.angular)
        return along if self.slide is None else along + self.slide.dot(force.linear)


@record
class Inertia:
    """A spatial inertia: the symmetric matrix `[[angular, coupling], [couplingᵀ, linear]]`."""

    angular: Sym3
    coupling: Mat3
    linear: Sym3

    def with_body(self, mass: Scalar, moment: Vec3, angular: Sym3) -> Inertia:
        """Add a rigid body, given its first and second moments about the same point."""
        x, y, z = self.coupling.x, self.coupling.y, self.coupling.z
        coupling = Mat3(
            Vec3(x.x, x.y - moment.z, x.z + moment.y),
            Vec3(y.x + moment.z, y.y, y.z - moment.x),
            Vec3(z.x - moment.y, z.y + moment.x, z.z),
        )
        old = self.linear
        linear = Sym3(old.xx + mass, old.yy + mass, old.zz + mass, old.xy, old.xz, old.yz)
        return Inertia(self.angular + angular, coupling, linear)

    @traced_once
    def momentum(self, axis: Axis) -> Spatial:
        transposed = self.coupling.transposed()
        turning = Spatial(self.angular @ axis.turn, transposed @ axis.turn)
        if axis.slide is None:
            return turning
        return turning + Spatial(self.coupling @ axis.slide, self.linear @ axis.slide)

    @traced_once
    def minus_outer(self, left: Spatial, right: Spatial) -> Inertia:
        """Subtract `left rightᵀ`, which is symmetric because the two vectors are parallel."""
        return Inertia(
            self.angular - Mat3.outer(left.angular, right.angular).upper(),
            self.coupling - Mat3.outer(left.angular, right.linear),
            self.linear - Mat3.outer(left.linear, right.linear).upper(),
        )

    @traced_once
    def shifted_from(self, offset: Vec3) -> Inertia:
        """Take this inertia about a new point. `offset` leads from the new point to the old."""
        coupling = self.coupling + self.linear.full().rows_crossed(offset).transposed()
        gained = self.coupling.rows_crossed(offset).transposed() + coupling.rows_crossed(offset)
        return Inertia(self.angular + gained.upper(), coupling, self.linear)

    @traced_once
    def factored(self) -> FactoredInertia:
        linear = Factored3.of(self.linear)
        rows = self.coupling
        lever = Mat3(linear.solve(rows.x), linear.solve(rows.y), linear.solve(rows.z))
        about_centre = self.angular - lever.times_transposed(rows).upper()
        return FactoredInertia(Factored3.of(about_centre), lever, linear)

    @staticmethod
    def zero(like: Scalar) -> Inertia:
        zero = jnp.zeros_like(like)
        symmetric = Sym3(zero, zero, zero, zero, zero, zero)
        return Inertia(symmetric, symmetric.full(), symmetric)


@record
class FactoredInertia:
    """An inertia with its linear block eliminated."""

    angular: Factored3
    lever: Mat3
    linear: Factored3

    @traced_once
    def solve(self, impulse: Spatial) -> Spatial:
        spin = self.angular.solve(impulse.angular - self.lever @ impulse.linear)
        return Spatial(spin, self.linear.solve(impulse.linear) - self.lever.transposed() @ spin)

    @traced_once
    def whitened(self, impulse: Spatial) -> jax.Array:
        """Return a six-vector whose squared norm is `impulse · solve(impulse)`."""
        angular = self.angular.whitened(impulse.angular - self.lever @ impulse.linear)
        return jnp.stack(jax.tree.leaves((angular, self.linear.whitened(impulse.linear))))


@traced_once
def rotated_inertia(rotation: Mat3, inertia: Sym3) -> Sym3:
    """Return `R I Rᵀ`."""
    return rotation.times_transposed(inertia.full()).times_transposed(rotation).upper()
