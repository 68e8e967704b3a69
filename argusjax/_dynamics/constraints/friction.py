"""The constraint model of a contact: no pull, no approach, and Coulomb's cone of friction.

A sweep solves the normal row and the two rows of friction together, as by Daviet,
Bertails-Descoubes and Boissieux (2011). While the contact is closed, a friction impulse `t` fixes
the normal one, `n₀ - c · t`, and leaves the slip `b + S t`. Friction opposes that slip, so
`t = -(S + γ)⁻¹ b`: with γ = 0 if that is within the cone, and else with the γ that projects it onto
the cone.

Newton's method needs a convex problem. Projecting onto the cone is one, but lifts a sliding body at
μ times its slip. So that speed is added to the normal velocity beforehand (De Saxcé and Feng 1998).
"""

from __future__ import annotations

from typing import ClassVar

import jax
import jax.numpy as jnp

from argusjax._dynamics.constraints.compliance import Give
from argusjax._dynamics.constraints.weld import REGULARISATION
from argusjax._dynamics.tree.jacobians import PerRow
from argusjax._math.bounds import larger, smaller
from argusjax._math.records import masked, record, select
from argusjax._math.solve import TINY, UNIT, square_root
from argusjax._math.vector import Sym3, Vec3

# The cone is taken to allow at least this share of the sticking impulse, which bounds γ.
_SLIPPERY = 1e-3
# A slip is fast if it is this many times what the spring of `proximal` gives under full friction.
_FAST = 10.0
# A slip slower than this (m/s) may be an error of the iteration.
_SLIP_SPEED = 2e-3


@record
class ContactModel:
    """The first row is along the normal."""

    is_convex: ClassVar[bool] = False

    offset: Vec3  # This is the velocity without any constraint, less the target.
    friction: jax.Array
    give: Give
    diagonal: PerRow
    normal_mass: jax.Array  # This is the effective mass along the normal.
    coupling: PerRow  # `c` is the normal impulse that each unit of friction impulse takes away.
    sliding: PerRow  # `S` is the tangents' Schur complement, as yy, zz and yz.

    @staticmethod
    def of(
        mobility: Sym3, offset: Vec3, friction: jax.Array, give: Give, live: jax.Array
    ) -> ContactModel:
        """Where it is not `live`, the model gives no impulse."""
        soft = Sym3(give.spring + give.crush, give.creep, give.creep, 0.0, 0.0, 0.0)
        m = select(live, mobility + soft, UNIT)
        offset, friction = masked(live, (offset, friction))
        mass, extra = masked(live, 1 / m.xx), REGULARISATION * m.trace()
        y, z = m.xy * mass, m.xz * mass
        sliding = (m.yy - m.xy * y + extra, m.zz - m.xz * z + extra, m.yz - m.xy * z)
        return ContactModel(offset, friction, give, (m.xx, m.yy, m.zz), mass, (y, z), sliding)

    def response(self, impulses: PerRow) -> PerRow:
        return tuple(map(jnp.multiply, self.diagonal, impulses))

    def projected(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        (normal, y, z), (cy, cz), (yy, zz, yz) = impulses, self.coupling, self.sliding
        along, slip_y, slip_z = (Vec3(*velocities) + self.offset).parts()
        along = along + self.give.at(normal)
        frictionless = normal + cy * y + cz * z - along * self.normal_mass
        slip_y, slip_z = slip_y + self.give.creep * y, slip_z + self.give.creep * z
        slip_y, slip_z = slip_y - cy * along, slip_z - cz * along
        by, bz = slip_y - yy * y - yz * z, slip_z - yz * y - zz * z
        # At the solution the slip is `-γ t`, so this start makes the solution an exact fixed point.
        gamma = larger((slip_y * y + slip_z * z) * (-1 / (y * y + z * z + TINY)), 0)
        y, z = self._project_friction(by, bz, gamma, self.friction * jnp.maximum(frictionless, 0))
        return masked(frictionless > 0, (frictionless - cy * y - cz * z, y, z))

    def proximal(
        self, center: PerRow, before: PerRow, change: PerRow, softness: jax.Array
    ) -> PerRow:
        (normal, y, z), (xx, yy, zz), friction = center, self.diagonal, self.friction
        earlier, (x, slip_y, slip_z) = Vec3(*before) + self.offset, change
        give = self.give
        earlier = Vec3(earlier.x, earlier.y + give.creep * y, earlier.z + give.creep * z)
        slip = square_root(earlier.y**2 + earlier.z**2)
        secant = jnp.minimum(give.spring, give.most / (normal + TINY)) + give.crush
        along = softness * xx + secant
        across = softness * ((yy + zz) / 2 + REGULARISATION * xx) + give.creep
        bound = friction * normal
        is_fast = slip > _FAST * across * bound
        lift = masked(~is_fast, friction * slip)
        normal = normal - ((earlier.x + give.at(normal) + lift) + x) / along
        y, z = y - (earlier.y + slip_y) / across, z - (earlier.z + slip_z) / across

        # This is the nearest point of the cone, in the metric of the two compliances.
        size, tilt = square_root(y * y + z * z), friction * across / along
        on_cone = (normal + tilt * size) / (1 + tilt * friction)
        normal = jnp.maximum(jnp.where(~is_fast & (size > friction * normal), on_cone, normal), 0)
        bound = jnp.where(is_fast, bound, friction * normal)
        scale = jnp.where(size > bound, bound / (size + TINY), 1)
        return masked(self.normal_mass > 0, (normal, y * scale, z * scale))

    def _project_friction(
        self, by: jax.Array, bz: jax.Array, gamma: jax.Array, limit: jax.Array
    ) -> PerRow:
        """Return `t` for the slip `b`. The cone is `|t| + μ c · t ≤ limit`, which is `μ n₀`.

        A sweep waits for this chain of quotients and roots, so all else is kept beside it.
        """
        (cy, cz), (yy, zz, yz) = self.coupling, self.sliding

        def attempt(gamma: jax.Array) -> tuple[jax.Array, ...]:
            first, second = yy + gamma, zz + gamma
            inverse = 1 / (first * second - yz * yz)
            y, z = (yz * bz - second * by) * inverse, (yz * by - first * bz) * inverse
            square = y * y + z * z
            usage = jnp.sqrt(square) + self.friction * (cy * y + cz * z)
            return y, z, usage, square, (second * y * y - 2 * yz * y * z + first * z * z) * inverse

        # One over the cone's usage is nearly linear in γ, so one step of Newton's method suffices.
        most = (yy + zz) / _SLIPPERY
        gamma = smaller(gamma, most)
        _, _, usage, square, slope = attempt(gamma)
        excess = usage / larger(usage * _SLIPPERY, limit + TINY) - 1
        gamma = larger(gamma + excess * (square / (slope + TINY)), 0)
        y, z, usage, _, _ = attempt(gamma)
        # That step errs towards too much friction, which a last scaling removes.
        scale = jnp.where(usage > limit, limit / (usage + TINY), 1)
        return y * scale, z * scale

    def slides(self, impulses: PerRow, velocities: PerRow) -> jax.Array:
        slip = Vec3(*velocities) + self.offset
        return (impulses[0] * self.friction > 0) & (slip.y**2 + slip.z**2 > _SLIP_SPEED**2)
