"""The laws that blocks of impulse rows obey: a contact's, a grip's, and a joint's."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from argusjax._dynamics.law import Felt, Law
from argusjax._dynamics.layout import stacked
from argusjax._math.backend import once
from argusjax._math.records import masked, record, select
from argusjax._math.solve import TINY, Factored3
from argusjax._math.vector import Sym3, Vec3

# A contact gives way by this share of the speed that its impulse would give the bodies. That
# bounds the force on what is crushed.
_COMPLIANCE = 1e-5
# Makes a block solvable where joints leave it fewer than three ways to move. It only slows the
# iteration, and does not move its result.
_DAMPING = 1e-4
_UNIT = Sym3(1.0, 1.0, 1.0, 0.0, 0.0, 0.0)


def _factored(mobility: Sym3) -> Factored3:
    return once(Factored3.of(mobility + _UNIT * (_DAMPING * mobility.trace())))


def _within(vector: Vec3, radius: jax.Array) -> Vec3:
    length = once(vector.norm())
    outside = length > radius
    return vector * once(jnp.where(outside, radius / jnp.where(outside, length, 1), 1))


@record
class ContactLaw:
    """No pull, no approach beyond the target, and Coulomb's cone. The first row is the normal."""

    offset: jax.Array  # (3, worlds): the velocity without any impulse, less the target
    friction: jax.Array
    compliance: jax.Array
    mobility: Sym3
    factored: Factored3
    normal_mass: jax.Array
    sliding_mass: jax.Array

    @staticmethod
    def of(mobility: Sym3, offset: Vec3, friction: jax.Array, live: jax.Array) -> ContactLaw:
        """Where it is not `live`, the law gives no impulse."""
        compliance = _COMPLIANCE * mobility.xx
        m = once(select(live, mobility + Sym3(compliance, 0.0, 0.0, 0.0, 0.0, 0.0), _UNIT))
        # Friction opposes the slip exactly only if both tangents share one step length.
        sliding = jnp.maximum(m.yy, m.zz) + jnp.abs(m.yz) + _DAMPING * m.xx
        offset, friction, compliance = masked(live, (offset, friction, compliance))
        return ContactLaw(
            stacked(offset), friction, compliance, m, _factored(m), 1 / m.xx, 1 / sliding
        )

    @property
    def diagonal(self) -> jax.Array:
        return stacked((self.mobility.xx, self.mobility.yy, self.mobility.zz))

    def relaxed(self, impulses: jax.Array, velocities: jax.Array) -> jax.Array:
        now, (along, *across) = Vec3(*impulses), velocities + self.offset
        error, m = Vec3(along + self.compliance * now.x, *across), self.mobility
        stuck = once(now - self.factored.solve(error))
        grip = self.friction * stuck.x
        holds = (stuck.x > 0) & (stuck.y * stuck.y + stuck.z * stuck.z < grip * grip)

        normal = once(jnp.maximum(now.x - error.x * self.normal_mass, 0))
        y = now.y - (error.y + m.xy * (normal - now.x)) * self.sliding_mass
        z = now.z - (error.z + m.xz * (normal - now.x)) * self.sliding_mass
        drag = _within(once(Vec3(y * 0, y, z)), self.friction * normal)
        return stacked(select(holds, stuck, Vec3(normal, drag.y, drag.z)))


@record
class GripLaw:
    """Three rows that meet their target, with an impulse of at most `cap` in any direction."""

    offset: jax.Array
    cap: jax.Array
    diagonal: jax.Array
    factored: Factored3
    sliding_mass: jax.Array

    @staticmethod
    def of(mobility: Sym3, offset: Vec3, cap: jax.Array) -> GripLaw:
        live = mobility.trace() > TINY
        m = once(select(live, mobility, _UNIT))
        sums = jax.tree.map(jnp.abs, m) @ Vec3(1.0, 1.0, 1.0)
        sliding = jnp.maximum(jnp.maximum(sums.x, sums.y), sums.z)
        diagonal = stacked((m.xx, m.yy, m.zz))
        return GripLaw(stacked(offset), masked(live, cap), diagonal, _factored(m), 1 / sliding)

    def relaxed(self, impulses: jax.Array, velocities: jax.Array) -> jax.Array:
        now, error = Vec3(*impulses), Vec3(*(velocities + self.offset))
        held = once(now - self.factored.solve(error))
        slipping = _within(once(now - error * self.sliding_mass), self.cap)
        return stacked(select(held.norm() < self.cap, held, slipping))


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
    def diagonal(self) -> jax.Array:
        return self.mobility[None]

    def _unresisted(self, impulse: jax.Array, velocity: jax.Array) -> jax.Array:
        return self.free_change + velocity - self.mobility * impulse

    def relaxed(self, impulses: jax.Array, velocities: jax.Array) -> jax.Array:
        free = self._unresisted(impulses[0], velocities[0])
        change = self.law.resisted(free, self.inertia, self.mobility)
        return masked(self.law.movable, (change - free) * self.inertia)[None]

    def felt(self, impulse: jax.Array, velocity: jax.Array) -> Felt:
        outside = self.inertia * self._unresisted(impulse, velocity) - self.law.push
        return Felt(self.inertia - self.law.drag, outside)
