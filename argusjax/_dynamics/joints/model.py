"""The constraint model of a joint: its impulse over a substep, against its change of velocity `x`.

That impulse is `passive(x) + clip(motor(x), ±cap) + friction + limit`. Each term is monotonic in
`x`, so the whole is piecewise linear, and a `Mode` names one of its pieces. For a joint by itself
the solution is a nest of clips: to the motor's top speed, to what its cap allows, to standstill if
friction can hold it, and to the limits.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp

from argusjax._dynamics.joints.limit import Limit
from argusjax._dynamics.joints.motor import Motor, MotorModel
from argusjax._dynamics.joints.passive import Passive
from argusjax._dynamics.joints.spring_damper import LinearImpulse
from argusjax._dynamics.tree.articulated_inertia import LinearJoint
from argusjax._math.bounds import clamp
from argusjax._math.records import Scalar, if_needed, record

# These are the values of `Mode.regime`. Each overrides those before it.
TRACKING, AT_MAX_SPEED, SATURATED, STUCK, AT_LIMIT = 0.0, 1.0, 2.0, 3.0, 4.0


@record
class EffectiveInertia:
    """The articulated inertia and bias along a joint: `inertia x = bias + the joint's impulse`."""

    inertia: jax.Array
    bias: jax.Array


@record
class Mode:
    regime: Scalar
    side: jax.Array  # This is the sign of a saturated motor's force, or of the bound reached.
    slip: jax.Array  # This is the sign of the friction force.


@record
class JointTerms:
    """All that acts along each link's joint through a tick."""

    movable: jax.Array
    motor: Motor
    passive: Passive
    limit: Limit

    def model(
        self, h: jax.Array, velocity: jax.Array, travel: jax.Array, inertia: jax.Array
    ) -> JointModel:
        """`inertia` only decides how implicit the springs and dampers are."""
        inertia = inertia + self.passive.armature
        return JointModel(
            self.movable,
            velocity,
            self.passive.impulse(h, velocity, travel, inertia),
            self.motor.model(h, velocity, travel, inertia),
            h * self.passive.friction,
            *self.limit.bounds(h, velocity, travel),
        )


@record
class JointModel:
    movable: jax.Array
    velocity: jax.Array
    passive: LinearImpulse
    motor: MotorModel
    friction: jax.Array  # Friction gives at most this impulse.
    lower: jax.Array  # The limits keep `x` between these two.
    upper: jax.Array

    def solution(self, effective: EffectiveInertia) -> tuple[Mode, jax.Array]:
        """Return the `x` of this joint by itself, and the piece on which it lies."""
        others = effective.bias + self.passive.constant
        inertia = effective.inertia + self.passive.slope
        mobility, zero, stop = 1 / inertia, jnp.zeros_like(others), -self.velocity

        def sliding(friction: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
            return self.motor.velocity_changes(self.velocity, inertia, mobility, others + friction)

        def slip_sign() -> jax.Array:
            backwards, forwards = (
                sliding(self.friction)[2] < stop,
                sliding(-self.friction)[2] > stop,
            )
            sign = jnp.where(backwards, 1, jnp.where(forwards, -1, zero))
            return jnp.where(self.friction > 0, sign, 0)

        slip = if_needed((self.friction > 0).any(), slip_sign)
        tracking, slowed, capped = sliding(slip * self.friction)
        stuck = (slip == 0) & (self.friction > 0)
        unlimited = jnp.where(stuck, stop, capped)
        change = clamp(unlimited, self.lower, self.upper)

        regime = jnp.where(slowed != tracking, AT_MAX_SPEED, zero + TRACKING)
        regime = jnp.where(capped != slowed, SATURATED, regime)
        regime = jnp.where(stuck, STUCK, regime)
        regime = jnp.where((change != unlimited) | (self.lower == self.upper), AT_LIMIT, regime)
        side = jnp.where(capped != slowed, slowed - capped, tracking - slowed)
        side = jnp.where(change != unlimited, unlimited - change, side)
        return Mode(regime, jnp.where(side > 0, 1, zero - 1), slip), change

    def resisted(self, free: jax.Array, inertia: jax.Array, mobility: jax.Array) -> jax.Array:
        """Return the `x` of `solution`, given the one that the passive terms alone would leave."""
        unresisted = inertia * free
        slowest, fastest = (
            self.motor.velocity_changes(self.velocity, inertia, mobility, unresisted + friction)[2]
            for friction in (-self.friction, self.friction)
        )
        return clamp(clamp(-self.velocity, slowest, fastest), self.lower, self.upper)

    def may_stop(self) -> jax.Array:
        """Tell whether standing still keeps the limits."""
        return (self.lower <= -self.velocity) & (-self.velocity <= self.upper)

    def return_speed(self) -> jax.Array:
        """Return the speed at which a joint outside its limits is carried back, or else zero."""
        return jnp.where(self.movable & (self.lower == self.upper), self.velocity + self.lower, 0)

    def passive_part(self) -> LinearJoint:
        """Return the joint without its motor, friction and limits."""
        zero, slope = jnp.zeros_like(self.velocity), jnp.where(self.movable, self.passive.slope, 1)
        return LinearJoint(zero + self.movable, slope, self.passive.constant, zero)

    def piece(self, mode: Mode) -> LinearJoint:
        motor, saturated = self.motor, mode.regime == SATURATED
        moves = self.movable & (saturated | (mode.regime == TRACKING))
        driving = jnp.where(saturated, mode.side * motor.cap, motor.impulse.constant)
        slope = self.passive.slope + jnp.where(saturated, 0, motor.impulse.slope)
        speed = jnp.where(mode.regime == AT_MAX_SPEED, mode.side * motor.max_speed, 0)
        bound = jnp.where(mode.side > 0, self.upper, self.lower)
        prescribed = jnp.where(mode.regime == AT_LIMIT, bound, speed - self.velocity)
        return LinearJoint(
            moves=moves.astype(slope.dtype),
            inertia=jnp.where(moves, slope, 1),
            impulse=self.passive.constant + driving + mode.slip * self.friction,
            prescribed=jnp.where(self.movable & ~moves, prescribed, 0),
        )

    def resistance(self, effective: EffectiveInertia, change: jax.Array) -> jax.Array:
        """Return the impulse of the motor, the friction and the limits together."""
        needed = (effective.inertia + self.passive.slope) * change
        return jnp.where(self.movable, needed - effective.bias - self.passive.constant, 0)

    def uncapped_impulse(
        self, mode: Mode, effective: EffectiveInertia, change: jax.Array
    ) -> jax.Array:
        """Return what the motor gives if it is not saturated."""
        # A stiff motor's own formula is a difference of huge numbers, and the balance is not.
        motor, balance = (
            self.motor.impulse,
            self.resistance(effective, change) - mode.slip * self.friction,
        )
        is_stiff = motor.slope > effective.inertia + self.passive.slope
        by_balance = (mode.regime < STUCK) & (is_stiff | (mode.regime > TRACKING))
        return jnp.where(by_balance, balance, motor.constant - motor.slope * change)

    def motor_impulse(
        self, mode: Mode, effective: EffectiveInertia, change: jax.Array
    ) -> jax.Array:
        cap = self.motor.cap
        impulse = jnp.clip(self.uncapped_impulse(mode, effective, change), -cap, cap)
        return jnp.where(
            self.movable, jnp.where(mode.regime == SATURATED, mode.side * cap, impulse), 0
        )
