"""One joint over one substep: its impulse as a function of `x`, the change of its velocity.

The cap, the top speed, friction and the limits make that piecewise linear. A `Mode` names a piece.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp

from argusjax._dynamics.articulated import Row
from argusjax._dynamics.drives import Drives
from argusjax._math.records import Scalar, if_needed, record

# A joint outside its limits returns at this speed at most, in rad/s or m/s.
RETURN_SPEED = 2.0
# An overshoot below this is rounding, and is only kept from growing.
_SLOP = 1e-5

# `Mode.regime`. The order matters: each overrides those before it.
TRACKING, AT_MAX_SPEED, SATURATED, STUCK, AT_LIMIT = 0.0, 1.0, 2.0, 3.0, 4.0


@record
class Felt:
    """The rest of the tree, as a joint feels it: `inertia x = impulse + the joint's own`."""

    inertia: jax.Array
    impulse: jax.Array


@record
class Mode:
    regime: Scalar
    side: jax.Array  # the sign of a saturated motor's force, or which bound is reached
    slip: jax.Array  # the sign of the friction force


@record
class Law:
    """The joint's impulse: `push - drag x + clip(drive - grip x, ±cap) + friction + limit`."""

    movable: jax.Array
    velocity: jax.Array
    push: jax.Array
    drag: jax.Array
    drive: jax.Array
    grip: jax.Array
    cap: jax.Array
    max_speed: jax.Array
    friction: jax.Array
    least: jax.Array  # the bounds on x that the limits set
    most: jax.Array

    @staticmethod
    def of(
        drives: Drives, h: float, velocity: jax.Array, travel: jax.Array, inertia: jax.Array
    ) -> Law:
        inertia = inertia + drives.armature
        push, drag = drives.passive.impulse(h, velocity, travel, inertia)
        drive, grip = if_needed(
            drives.has_motor.any(), lambda: drives.motor.impulse(h, velocity, travel, inertia)
        )
        least, most = _speed_bounds(drives.low - travel, drives.high - travel, h)
        return Law(
            movable=drives.movable,
            velocity=velocity,
            push=push + h * drives.force,
            drag=drag + drives.armature,
            drive=drive,
            grip=grip,
            cap=h * drives.max_force,
            max_speed=drives.max_speed,
            friction=h * drives.friction,
            least=least - velocity,
            most=most - velocity,
        )

    def solution(self, felt: Felt) -> tuple[Mode, jax.Array]:
        """The `x` of this joint by itself, and the piece on which it lies.

        Each term is monotonic, so `x` is a nest of clips: to the motor's top speed, to what its
        cap allows, to standstill if friction can hold it, and to the limits.
        """
        given, inertia = felt.impulse + self.push, felt.inertia + self.drag
        mobility, tracking_mobility = 1 / inertia, 1 / (inertia + self.grip)
        zero, stop = jnp.zeros_like(given), -self.velocity

        def slide(friction: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
            tracked = (given + friction + self.drive) * tracking_mobility
            slowed = jnp.clip(tracked, stop - self.max_speed, stop + self.max_speed)
            weakest, strongest = ((given + friction + s * self.cap) * mobility for s in (-1, 1))
            return tracked, slowed, jnp.clip(slowed, weakest, strongest)

        def slip_sign() -> jax.Array:
            backwards, forwards = slide(self.friction)[2] < stop, slide(-self.friction)[2] > stop
            sign = jnp.where(backwards, 1, jnp.where(forwards, -1, zero))
            return jnp.where(self.friction > 0, sign, 0)

        slip = if_needed((self.friction > 0).any(), slip_sign)
        tracked, slowed, capped = slide(slip * self.friction)
        stuck = (slip == 0) & (self.friction > 0)
        unlimited = jnp.where(stuck, stop, capped)
        change = jnp.clip(unlimited, self.least, self.most)

        regime, side = jnp.where(slowed != tracked, AT_MAX_SPEED, zero + TRACKING), tracked - slowed
        regime = jnp.where(capped != slowed, SATURATED, regime)
        side = jnp.where(capped != slowed, slowed - capped, side)
        regime = jnp.where(stuck, STUCK, regime)
        regime = jnp.where((change != unlimited) | (self.least == self.most), AT_LIMIT, regime)
        side = jnp.where(change != unlimited, unlimited - change, side)
        return Mode(regime, jnp.where(side > 0, 1, zero - 1), slip), change

    def resisted(self, free: jax.Array, inertia: jax.Array, mobility: jax.Array) -> jax.Array:
        """The `x` of `solution`, given the one that the passive terms alone would leave."""
        stop, tracking_mobility = -self.velocity, 1 / (inertia + self.grip)

        def slide(friction: jax.Array) -> jax.Array:
            tracked = (inertia * free + friction + self.drive) * tracking_mobility
            slowed = jnp.clip(tracked, stop - self.max_speed, stop + self.max_speed)
            return jnp.clip(slowed, *(free + (friction + s * self.cap) * mobility for s in (-1, 1)))

        unlimited = jnp.clip(stop, slide(-self.friction), slide(self.friction))
        return jnp.clip(unlimited, self.least, self.most)

    def may_stop(self) -> jax.Array:
        """Whether standing still keeps the limits."""
        return (self.least <= -self.velocity) & (-self.velocity <= self.most)

    def returning(self) -> jax.Array:
        """The speed at which a joint outside its limits is carried back, and zero for others."""
        return jnp.where(self.movable & (self.least == self.most), self.velocity + self.least, 0)

    def passive_row(self) -> Row:
        """The joint without its motor, friction and limits."""
        zero = jnp.zeros_like(self.push)
        return Row(zero + self.movable, jnp.where(self.movable, self.drag, 1), self.push, zero)

    def resistance(self, felt: Felt, change: jax.Array) -> jax.Array:
        """The impulse of its motor, friction and limits together."""
        balance = (felt.inertia + self.drag) * change - felt.impulse - self.push
        return jnp.where(self.movable, balance, 0)

    def row(self, mode: Mode) -> Row:
        """The given piece, for the tree's solve."""
        saturated = mode.regime == SATURATED
        sliding = self.movable & (saturated | (mode.regime == TRACKING))
        motor = jnp.where(saturated, mode.side * self.cap, self.drive)
        speed = jnp.where(mode.regime == AT_MAX_SPEED, mode.side * self.max_speed, 0)
        bound = jnp.where(mode.side > 0, self.most, self.least)
        held = jnp.where(mode.regime == AT_LIMIT, bound, speed - self.velocity)
        return Row(
            sliding=sliding.astype(held.dtype),
            inertia=jnp.where(sliding, self.drag + jnp.where(saturated, 0, self.grip), 1),
            impulse=self.push + motor + mode.slip * self.friction,
            held=jnp.where(self.movable & ~sliding, held, 0),
        )

    def needed_impulse(self, mode: Mode, felt: Felt, change: jax.Array) -> jax.Array:
        """What the motor gives if it is not saturated."""
        # A stiff motor's own formula is a difference of huge numbers, and the balance is not.
        inertia = felt.inertia + self.drag
        balance = inertia * change - felt.impulse - self.push - mode.slip * self.friction
        by_balance = (mode.regime < STUCK) & ((self.grip > inertia) | (mode.regime > TRACKING))
        return jnp.where(by_balance, balance, self.drive - self.grip * change)

    def motor_impulse(self, mode: Mode, felt: Felt, change: jax.Array) -> jax.Array:
        impulse = jnp.clip(self.needed_impulse(mode, felt, change), -self.cap, self.cap)
        impulse = jnp.where(mode.regime == SATURATED, mode.side * self.cap, impulse)
        return jnp.where(self.movable, impulse, 0)


def _speed_bounds(to_low: jax.Array, to_high: jax.Array, h: float) -> tuple[jax.Array, jax.Array]:
    """The velocities that end the next drift within the limits.

    A joint outside them is carried back, ever slower, so that it arrives at rest.
    """
    overshoot = jnp.maximum(to_low, 0) + jnp.minimum(to_high, 0)
    homing = jnp.clip(overshoot * (0.5 / h), -RETURN_SPEED, RETURN_SPEED)
    outside = jnp.abs(overshoot) > _SLOP
    least, most = jnp.minimum(to_low, 0) * (1 / h), jnp.maximum(to_high, 0) * (1 / h)
    return jnp.where(outside, homing, least), jnp.where(outside, homing, most)
