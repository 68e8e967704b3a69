"""The constraint model of `BodyPosition`, `BodyVelocity` and `BodyGyro`.

Each is an implicit spring and damper on every world axis, as in `joints.spring_damper`, with a cap
on each axis. With `x` the change of velocity and `L` the inverse mass or inertia of the body's
rigid cluster, its impulse `λ` below the caps obeys `L λ = constant - slope x`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import jax
import jax.numpy as jnp

from argusjax._dynamics.joints.spring_damper import SpringDamper
from argusjax._dynamics.tree.jacobians import PerRow
from argusjax._math.bounds import clamp
from argusjax._math.records import masked, record, select
from argusjax._math.solve import TINY, UNIT, Factored3
from argusjax._math.vector import Sym3, Vec3

# This keeps a stiff mover solvable where joints hold its body. It does not move the result.
_REGULARISATION = 1e-6


@record
class PDModel:
    """`compliance λ + gain u = target` for the rows' velocities `u`, with `λ` within bounds."""

    is_convex: ClassVar[bool] = True

    target: Vec3
    gain: jax.Array
    compliance: Sym3
    mobility: Sym3
    low: Vec3
    high: Vec3

    @staticmethod
    def of(
        h: jax.Array,
        springs: list[SpringDamper],
        velocity: Vec3,
        free_change: Vec3,
        inverse_inertia: Sym3,
        mobility: Sym3,
        cap: Vec3,
    ) -> PDModel:
        one = jnp.ones_like(velocity.x)
        axes = zip(springs, velocity.parts(), strict=True)
        impulses = [spring.impulse(h, speed, 0 * one, one) for spring, speed in axes]
        constant, slope = Vec3(*(impulse.constant for impulse in impulses)), impulses[0].slope
        # Dividing the equation by this keeps its terms finite at any stiffness.
        scale = 1 / (1 + slope)
        target = (constant - free_change * slope) * scale
        return PDModel(target, slope * scale, inverse_inertia * scale, mobility, cap * -h, cap * h)

    def within_speed(self, coasting: Vec3, max_speed: jax.Array) -> PDModel:
        """Where the body would pass its top speed, hold that, with no more force than before."""
        coming = coasting + self.mobility @ Factored3.of(self._matrix()).solve(self.target)
        coming = jax.tree.map(lambda speed, cap: masked(cap > 0, speed), coming, self.high)
        change = coming.within(max_speed) - coasting
        most = (self.target - change * self.gain) * (1 / (self.compliance.xx + TINY))
        most = jax.tree.map(jnp.clip, most, self.low, self.high)
        held = replace(
            self,
            target=change,
            gain=jnp.ones_like(self.gain),
            compliance=self.compliance * _REGULARISATION,
            low=jax.tree.map(lambda way, a, b: jnp.where(way < 0, a, b), coming, most, self.low),
            high=jax.tree.map(lambda way, a, b: jnp.where(way > 0, a, b), coming, most, self.high),
        )
        return select(coming.norm() > max_speed, held, self)

    def response(self, impulses: PerRow) -> PerRow:
        return (self.mobility @ Vec3(*impulses)).parts()

    def proximal(
        self, center: PerRow, before: PerRow, change: PerRow, softness: jax.Array
    ) -> PerRow:
        spring = UNIT * (self.mobility.trace() * softness)
        target = self.target - Vec3(*before) * self.gain
        return replace(self, target=target, mobility=spring).projected(center, change)

    def projected(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        """One axis after the other finds those at a bound. The rest are then solved together."""
        m, now = self._matrix(), Vec3(*impulses)
        left = self.target - Vec3(*velocities) * self.gain - self.compliance @ now
        better, inside = [], []
        axes = zip(impulses, self.low.parts(), self.high.parts(), strict=True)
        for axis, (old, low, high) in enumerate(axes):
            column = (m.full().x, m.full().y, m.full().z)[axis]
            wanted = old + left.parts()[axis] / column.parts()[axis]
            inside.append((low < wanted) & (wanted < high))
            better.append(jnp.clip(wanted, low, high))
            left = left - column * (better[-1] - old)
        x, y, z = inside
        across = masked(x & y, m.xy), masked(x & z, m.xz), masked(y & z, m.yz)
        reduced = Factored3.of(Sym3(m.xx, m.yy, m.zz, *across))
        solved = Vec3(*better) + reduced.solve(Vec3(*map(masked, inside, left.parts())))
        return jax.tree.map(clamp, solved, self.low, self.high).parts()

    def _matrix(self) -> Sym3:
        matrix = self.mobility * self.gain + self.compliance
        return matrix + UNIT * (_REGULARISATION * self.mobility.trace() * self.gain + TINY)
