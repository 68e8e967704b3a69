"""The laws that blocks of impulse rows obey: a contact's, a grip's, and a joint's."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from argusjax._dynamics.law import Felt, Law
from argusjax._dynamics.rows import PerRow
from argusjax._math.records import Scalar, masked, record, select
from argusjax._math.solve import TINY, UNIT, Factored3, square_root
from argusjax._math.vector import Sym3, Vec3

# Makes a block solvable where joints leave it fewer than three ways to move. It only slows the
# iteration, and does not move its result.
_DAMPING = 1e-4
_SLIPPERY = 1e-3  # friction below this share of what would stick no longer turns the slip
_SLIP_SPEED = 2e-3  # m/s: anything slower may be an error of the iteration


def _factored(mobility: Sym3) -> Factored3:
    return Factored3.of(mobility + UNIT * (_DAMPING * mobility.trace()))


@record
class ContactLaw:
    """No pull, no approach beyond the target, and Coulomb's cone. The first row is the normal.

    While the contact is closed, a friction impulse `t` fixes the normal one, `n₀ - c · t`, and
    leaves the slip `b + S t`. Friction opposes that slip, so `t = -(S + γ)⁻¹ b`: with γ = 0 if that
    is within the cone, and else with the γ that puts it on the cone.
    """

    offset: Vec3  # the velocity without any impulse, less the target
    friction: jax.Array
    compliance: jax.Array
    diagonal: PerRow
    normal_mass: jax.Array
    coupling: PerRow  # c
    sliding: PerRow  # S: its two diagonal entries, then the other

    @staticmethod
    def of(
        mobility: Sym3, offset: Vec3, friction: jax.Array, softness: jax.Array, live: jax.Array
    ) -> ContactLaw:
        """Where it is not `live`, the law gives no impulse."""
        compliance = softness * mobility.xx
        m = select(live, mobility + Sym3(compliance, 0.0, 0.0, 0.0, 0.0, 0.0), UNIT)
        offset, friction, compliance = masked(live, (offset, friction, compliance))
        mass, damping = masked(live, 1 / m.xx), _DAMPING * m.trace()
        y, z = m.xy * mass, m.xz * mass
        sliding = (m.yy - m.xy * y + damping, m.zz - m.xz * z + damping, m.yz - m.xy * z)
        diagonal = m.xx, m.yy, m.zz
        return ContactLaw(offset, friction, compliance, diagonal, mass, (y, z), sliding)

    def relaxed(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        (normal, y, z), (along, slip_y, slip_z) = (
            impulses,
            (Vec3(*velocities) + self.offset).parts(),
        )
        (cy, cz), (yy, zz, yz) = self.coupling, self.sliding
        along = along + self.compliance * normal
        pressure = normal + cy * y + cz * z - along * self.normal_mass
        by, bz = slip_y - cy * along - yy * y - yz * z, slip_z - cz * along - yz * y - zz * z
        limit = self.friction * jnp.maximum(pressure, 0)

        def attempt(gamma: Scalar) -> tuple[jax.Array, jax.Array, jax.Array]:
            """`t`, and what it must keep below the limit."""
            determinant = (yy + gamma) * (zz + gamma) - yz * yz
            y = (yz * bz - (zz + gamma) * by) / determinant
            z = (yz * by - (yy + gamma) * bz) / determinant
            return y, z, square_root(y * y + z * z) + self.friction * (cy * y + cz * z)

        y, z, load = attempt(0.0)
        slides = load > limit
        # The load is nearly inverse to γ plus S along `t`, which gives γ in one step.
        stiffness = -(y * by + z * bz) / (y * y + z * z + TINY)
        excess = load / (jnp.maximum(limit, load * _SLIPPERY) + TINY) - 1
        y, z, load = attempt(masked(slides, excess * stiffness))
        scale = jnp.where(slides, limit / (jnp.maximum(load, limit / 2) + TINY), 1)
        y, z = y * scale, z * scale
        return masked(pressure > 0, (pressure - cy * y - cz * z, y, z))

    def slides(self, impulses: PerRow, velocities: PerRow) -> jax.Array:
        slip = Vec3(*velocities) + self.offset
        return (impulses[0] * self.friction > 0) & (slip.y**2 + slip.z**2 > _SLIP_SPEED**2)


@record
class GripLaw:
    """Three rows that meet their target, with an impulse of at most `cap` in any direction."""

    offset: Vec3
    cap: jax.Array
    diagonal: PerRow
    factored: Factored3
    sliding_mass: jax.Array

    @staticmethod
    def of(mobility: Sym3, offset: Vec3, cap: jax.Array) -> GripLaw:
        live = mobility.trace() > TINY
        m = select(live, mobility, UNIT)
        sums = jax.tree.map(jnp.abs, m) @ Vec3(1.0, 1.0, 1.0)
        sliding = jnp.maximum(jnp.maximum(sums.x, sums.y), sums.z)
        diagonal = m.xx, m.yy, m.zz
        return GripLaw(offset, masked(live, cap), diagonal, _factored(m), 1 / sliding)

    def relaxed(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        now, error = Vec3(*impulses), Vec3(*velocities) + self.offset
        held = now - self.factored.solve(error)
        slipping = (now - error * self.sliding_mass).within(self.cap)
        return select(held.norm() < self.cap, held, slipping).parts()


@record
class JointLaw:
    """One row for what a joint's motor, friction and limits add to its passive terms."""

    law: Law
    free_change: jax.Array  # of its velocity, without any of the rows' impulses
    mobility: jax.Array  # of the joint, with every other one free
    inertia: jax.Array

    @staticmethod
    def of(law: Law, free_change: jax.Array, mobility: jax.Array) -> JointLaw:
        mobility = jnp.where(law.movable, mobility, 1)
        return JointLaw(law, free_change, mobility, 1 / mobility)

    @property
    def diagonal(self) -> PerRow:
        return (self.mobility,)

    def _unresisted(self, impulse: jax.Array, velocity: jax.Array) -> jax.Array:
        return self.free_change + velocity - self.mobility * impulse

    def relaxed(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        free = self._unresisted(impulses[0], velocities[0])
        change = self.law.resisted(free, self.inertia, self.mobility)
        return (masked(self.law.movable, (change - free) * self.inertia),)

    def felt(self, impulse: jax.Array, velocity: jax.Array) -> Felt:
        outside = self.inertia * self._unresisted(impulse, velocity) - self.law.push
        return Felt(self.inertia - self.law.drag, outside)
