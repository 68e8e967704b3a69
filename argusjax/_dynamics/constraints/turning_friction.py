"""Torsional and rolling friction: three more rows of a contact, which are torques.

The torque about the normal is at most a length times the normal force, and so is the torque about
the tangents. Each opposes its own part of the relative spin, as sliding friction opposes the slip.
"""

from __future__ import annotations

from typing import ClassVar

import jax
import jax.numpy as jnp

from argusjax._dynamics.constraints.friction import ContactModel
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow
from argusjax._math.records import record
from argusjax._math.solve import TINY
from argusjax._math.vector import Mat3, Vec3


@record
class TurningContactModel:
    is_convex: ClassVar[bool] = False

    forces: ContactModel
    spin: Vec3  # This is the relative spin without any constraint.
    torsional: jax.Array
    rolling: jax.Array
    # These are the torques' mobilities. The two of rolling are one bound on their whole block.
    mobility: Vec3
    coupling: Mat3  # This is the spin per unit of each force row's impulse.

    @staticmethod
    def of(
        forces: ContactModel,
        jacobian: Jacobian,
        spin: Vec3,
        torsional: jax.Array,
        rolling: jax.Array,
    ) -> TurningContactModel:
        entry = jacobian.mobility
        across = jnp.maximum(entry(4, 4), entry(5, 5)) + jnp.abs(entry(4, 5)) + TINY
        # A joint may leave a body one way to turn, and the other torques must stay bounded.
        least = 1e-4 * (entry(3, 3) + across)
        mobility = Vec3(entry(3, 3) + least, across + least, across + least)
        coupling = Mat3(*(Vec3(*(entry(i, j) for j in range(3))) for i in range(3, 6)))
        return TurningContactModel(forces, spin, torsional, rolling, mobility, coupling)

    def response(self, impulses: PerRow) -> PerRow:
        torques = map(jnp.multiply, self.mobility.parts(), impulses[3:])
        return *self.forces.response(impulses[:3]), *torques

    def projected(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        forces = self.forces.projected(impulses[:3], velocities[:3])
        spin = Vec3(*velocities[3:]) + self.coupling @ (Vec3(*forces) - Vec3(*impulses[:3]))
        return *forces, *self._torques(impulses[3:], spin + self.spin, 1, forces[0])

    def proximal(
        self, center: PerRow, before: PerRow, change: PerRow, softness: jax.Array
    ) -> PerRow:
        forces = self.forces.proximal(center[:3], before[:3], change[:3], softness)
        spin = (Vec3(*before[3:]) + self.spin) + Vec3(*change[3:])
        return *forces, *self._torques(center[3:], spin, softness, center[0])

    def slides(self, impulses: PerRow, velocities: PerRow) -> jax.Array:
        return self.forces.slides(impulses[:3], velocities[:3])

    def _torques(
        self, start: PerRow, spin: Vec3, softness: jax.Array | int, normal: jax.Array
    ) -> PerRow:
        rows = zip(start, spin.parts(), self.mobility.parts(), strict=True)
        x, y, z = (torque - rate / (mobility * softness) for torque, rate, mobility in rows)
        most = self.torsional * normal
        rolling = Vec3(0 * x, y, z).within(self.rolling * normal)
        return jnp.clip(x, -most, most), rolling.y, rolling.z
