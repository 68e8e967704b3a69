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

import jax
import jax.numpy as jnp

from argusjax._dynamics.constraints.weld import REGULARISATION
from argusjax._dynamics.tree.jacobians import PerRow
from argusjax._math.records import Scalar, masked, record, select
from argusjax._math.solve import TINY, UNIT, square_root
from argusjax._math.vector import Sym3, Vec3

# The cone is taken to allow at least this share of the sticking impulse, which bounds γ.
_SLIPPERY = 1e-3
# A slip slower than this (m/s) may be an error of the iteration.
_SLIP_SPEED = 2e-3


@record
class Give:
    """Under the normal impulse `n`, a contact closes at `min(spring n, most) + crush n`."""

    spring: jax.Array
    most: jax.Array
    crush: jax.Array

    def at(self, impulse: jax.Array) -> jax.Array:
        return jnp.minimum(self.spring * impulse, self.most) + self.crush * impulse


@record
class ContactModel:
    """The first row is along the normal."""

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
        m = select(live, mobility + Sym3(give.spring + give.crush, 0.0, 0.0, 0.0, 0.0, 0.0), UNIT)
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
        by, bz = slip_y - cy * along - yy * y - yz * z, slip_z - cz * along - yz * y - zz * z
        y, z = self._project_friction(by, bz, self.friction * jnp.maximum(frictionless, 0))
        return masked(frictionless > 0, (frictionless - cy * y - cz * z, y, z))

    def proximal(
        self, center: PerRow, before: PerRow, velocities: PerRow, softness: jax.Array
    ) -> PerRow:
        (normal, y, z), (xx, yy, zz), friction = center, self.diagonal, self.friction
        earlier, now = Vec3(*before) + self.offset, Vec3(*velocities) + self.offset
        give, lift = self.give, friction * square_root(earlier.y**2 + earlier.z**2)
        secant = jnp.minimum(give.spring, give.most / (normal + TINY)) + give.crush
        along, across = softness * xx + secant, softness * ((yy + zz) / 2 + REGULARISATION * xx)
        normal = normal - (now.x + give.at(normal) + lift) / along
        y, z = y - now.y / across, z - now.z / across

        # This is the nearest point of the cone, in the metric of the two compliances.
        size, tilt = square_root(y * y + z * z), friction * across / along
        slides = size > friction * normal
        normal = jnp.where(slides, (normal + tilt * size) / (1 + tilt * friction), normal)
        scale = jnp.where(slides, friction * normal / (size + TINY), 1)
        return masked((normal > 0) & (self.normal_mass > 0), (normal, y * scale, z * scale))

    def _project_friction(self, by: jax.Array, bz: jax.Array, limit: jax.Array) -> PerRow:
        """Return `t` for the slip `b`. The cone is `|t| + μ c · t ≤ limit`, which is `μ n₀`."""
        (cy, cz), (yy, zz, yz) = self.coupling, self.sliding

        def attempt(gamma: Scalar) -> tuple[jax.Array, jax.Array, jax.Array]:
            determinant = (yy + gamma) * (zz + gamma) - yz * yz
            y = (yz * bz - (zz + gamma) * by) / determinant
            z = (yz * by - (yy + gamma) * bz) / determinant
            return y, z, square_root(y * y + z * z) + self.friction * (cy * y + cz * z)

        y, z, usage = attempt(0.0)
        slides = usage > limit
        # The cone's usage is nearly inverse to γ plus S along `t`, which gives γ in one step.
        mobility_along_t = -(y * by + z * bz) / (y * y + z * z + TINY)
        excess = usage / (jnp.maximum(limit, usage * _SLIPPERY) + TINY) - 1
        y, z, usage = attempt(masked(slides, excess * mobility_along_t))
        # A last scaling, by two at most, removes the error of that step.
        scale = jnp.where(slides, limit / (jnp.maximum(usage, limit / 2) + TINY), 1)
        return y * scale, z * scale

    def slides(self, impulses: PerRow, velocities: PerRow) -> jax.Array:
        slip = Vec3(*velocities) + self.offset
        return (impulses[0] * self.friction > 0) & (slip.y**2 + slip.z**2 > _SLIP_SPEED**2)
