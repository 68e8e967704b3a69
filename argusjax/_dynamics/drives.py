"""What acts along a joint's axis: motor, spring, damper, armature, friction and limits.

All are implicit. Over a substep `h`, with `x` the change of the joint's velocity `v`, a spring of
stiffness `k` with error `e` at mid-step and a damper `d` with speed error `s` give the impulse

    h k (e - (1 - β) h x / 4 - β h (v + x))  +  h d (s - θ x).

With β = 0 and θ = 1/2 this is the trapezoid rule, which is second order and adds no damping, but
rings when stiff. So β and θ rise to 1, which is implicit Euler, as the gains grow stiff against
the inertia that the joint feels.

Caps, friction and limits make the total piecewise linear in `x`. A `Mode` names one piece.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import NO_MOTOR, POSITION, TURN, State
from argusjax._data.topology import Topology
from argusjax._dynamics.layout import gather
from argusjax._dynamics.links import Links, Placement
from argusjax._math.backend import once
from argusjax._math.records import record

# A joint outside its limits returns at this speed at most, in rad/s or m/s.
RETURN_SPEED = 2.0
# An overshoot below this is rounding, and is only kept from growing.
_SLOP = 1e-5
# Larger gains and errors act no differently, and their products would overflow float32.
_STIFFEST, _FARTHEST = 1e18, 1e9

# `Mode.regime`. The order matters: see `solver`.
TRACKING, AT_MAX_SPEED, SATURATED, STUCK, AT_LIMIT = 0.0, 1.0, 2.0, 3.0, 4.0


@record
class Gains:
    """A spring and a damper, with targets counted from the start of the tick."""

    stiffness: jax.Array
    damping: jax.Array
    target: jax.Array
    speed: jax.Array | float

    def impulse(
        self, h: float, velocity: jax.Array, travel: jax.Array, inertia: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """`p` and `c` of the impulse `p - c x`."""
        spring, damper = h * h * self.stiffness, h * self.damping
        beta = jnp.square(spring / (inertia + spring))
        theta = (inertia + damper) / (2 * inertia + damper)
        pull = spring * ((self.target - travel) * (1 / h) - beta * velocity)
        return once(
            (pull + damper * (self.speed - velocity), spring * (0.25 + 0.75 * beta) + damper * theta)
        )


@record
class Drives:
    movable: jax.Array
    motor: Gains
    by_inertia: jax.Array  # the motor's gains are accelerations, still to be scaled
    max_force: jax.Array
    max_speed: jax.Array
    passive: Gains
    force: jax.Array
    armature: jax.Array
    friction: jax.Array
    low: jax.Array  # counted from the start of the tick
    high: jax.Array


def read_drives(tree: Topology, state: State, links: Links) -> Drives:
    motors, limits, parameters = state.motors, state.limits, state.parameters
    joint = tree.of_links("joint")
    whole_turns = gather(state.joints.turns, joint).astype(links.mass.dtype) * TURN

    def ahead(position: jax.Array) -> jax.Array:
        distance = (gather(position, joint) - whole_turns) - links.coordinate
        return jnp.clip(distance, -_FARTHEST, _FARTHEST)

    def gains(stiffness: jax.Array, damping: jax.Array) -> tuple[jax.Array, jax.Array]:
        stiffness, damping = gather(stiffness, joint), gather(damping, joint)
        scale = _STIFFEST / jnp.maximum(jnp.maximum(stiffness, damping), _STIFFEST)
        return stiffness * scale, damping * scale

    to_place = gather(motors.mode, joint) == POSITION
    max_speed = jnp.minimum(gather(motors.max_speed, joint), _FARTHEST)
    speed = jnp.clip(gather(motors.target, joint), -max_speed, max_speed)
    stiffness, damping = gains(motors.stiffness, motors.damping)
    return Drives(
        movable=links.jointed & tree.links_are("revolute", "prismatic", "ball")[:, None],
        motor=Gains(
            jnp.where(to_place, stiffness, 0),
            damping,
            ahead(motors.target),
            jnp.where(to_place, 0, speed),
        ),
        by_inertia=gather((motors.mode != NO_MOTOR) & ~motors.force_scaled, joint),
        max_force=gather(motors.max_force, joint),
        max_speed=max_speed,
        passive=Gains(
            *gains(parameters.stiffness, parameters.damping),
            ahead(parameters.spring_position),
            jnp.zeros_like(speed),
        ),
        force=gather(motors.direct_force, joint),
        armature=gather(parameters.armature, joint),
        friction=gather(parameters.friction, joint),
        low=ahead(limits.low),
        high=ahead(limits.high),
    )


def with_ball_springs(tree: Topology, drives: Drives, links: Links, at: Placement) -> Drives:
    """Aim each link of a ball joint's spring at its part of the way back to neutral."""
    if not tree.balls.size:
        return drives
    ball = tree.links_are("ball")
    first = np.arange(len(ball)) - tree.of_links("part")
    turned = once((links.neutral.inverse() * at.rotation).rotation_vector())
    error = -links.axis.dot(jax.tree.map(lambda part: part[first], turned))
    target = jnp.where(ball[:, None], error, drives.passive.target)
    return replace(drives, passive=replace(drives.passive, target=target))


@record
class Mode:
    regime: jax.Array
    side: jax.Array  # the sign of a saturated motor's force, or which bound is reached
    slip: jax.Array  # the sign of the friction force


@record
class Law:
    """One joint over one substep. With an impulse `g` from outside, `x` satisfies

    `inertia x = g + push + clip(drive - grip x, ±cap) + friction + limit`.
    """

    movable: jax.Array
    velocity: jax.Array
    inertia: jax.Array
    push: jax.Array
    drive: jax.Array
    grip: jax.Array
    cap: jax.Array
    max_speed: jax.Array
    friction: jax.Array
    least: jax.Array  # the bounds on x that the limits set
    most: jax.Array

    @staticmethod
    def of(
        drives: Drives, h: float, velocity: jax.Array, travel: jax.Array, felt: jax.Array, tension: jax.Array
    ) -> "Law":
        inertia = felt + drives.armature
        push, drag = drives.passive.impulse(h, velocity, travel, inertia)
        drive, grip = drives.motor.impulse(h, velocity, travel, inertia)
        steadying, calming = _against_zigzag(h * tension, inertia)
        push, drag = push - calming * velocity, drag + steadying + calming
        least, most = _speed_bounds(drives.low - travel, drives.high - travel, h)
        return Law(
            movable=drives.movable,
            velocity=velocity,
            inertia=once(inertia + drag),
            push=push + h * drives.force,
            drive=drive,
            grip=grip,
            cap=h * drives.max_force,
            max_speed=drives.max_speed,
            friction=h * drives.friction,
            least=once(least - velocity),
            most=once(most - velocity),
        )

    def mode(self, outside: jax.Array) -> Mode:
        """The piece on which the solution lies.

        Each term is monotonic, so the solution is a nest of clips: to the motor's top speed, to
        what its cap allows, to standstill if friction can hold it, and to the limits.
        """
        given = outside + self.push
        tracking_mobility, mobility = 1 / (self.inertia + self.grip), 1 / self.inertia

        def slide(friction: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
            tracked = (given + friction + self.drive) * tracking_mobility
            slowed = jnp.clip(tracked, -self.max_speed - self.velocity, self.max_speed - self.velocity)
            weakest, strongest = ((given + friction + s * self.cap) * mobility for s in (-1, 1))
            return tracked, slowed, jnp.clip(slowed, weakest, strongest)

        backwards = slide(self.friction)[2] < -self.velocity
        forwards = slide(-self.friction)[2] > -self.velocity
        slip = once(jnp.where(backwards, 1, jnp.where(forwards, -1, jnp.zeros_like(given))))
        tracked, slowed, capped = once(slide(slip * self.friction))
        stuck = (slip == 0) & (self.friction > 0)
        unlimited = jnp.where(stuck, -self.velocity, capped)

        regime = jnp.where(slowed != tracked, AT_MAX_SPEED, jnp.full_like(given, TRACKING))
        side = tracked - slowed
        regime = jnp.where(capped != slowed, SATURATED, regime)
        side = jnp.where(capped != slowed, slowed - capped, side)
        regime = jnp.where(stuck, STUCK, regime)
        past = unlimited - jnp.clip(unlimited, self.least, self.most)
        regime = jnp.where((past != 0) | (self.least == self.most), AT_LIMIT, regime)
        side = jnp.where(past != 0, past, side)
        return once(Mode(regime, jnp.where(side > 0, 1, -jnp.ones_like(side)), slip))

    def solve(self, mode: Mode, outside: jax.Array) -> tuple[jax.Array, jax.Array]:
        """`x` on the given piece, and its derivative by the outside impulse."""
        saturated = mode.regime == SATURATED
        sliding = self.movable & (saturated | (mode.regime == TRACKING))
        motor = jnp.where(saturated, mode.side * self.cap, self.drive)
        mobility = jnp.where(sliding, 1 / (self.inertia + jnp.where(saturated, 0, self.grip)), 0)
        speed = jnp.where(mode.regime == AT_MAX_SPEED, mode.side * self.max_speed, 0)
        bound = jnp.where(mode.side > 0, self.most, self.least)
        held = jnp.where(self.movable & (mode.regime == AT_LIMIT), bound, speed - self.velocity)
        impulse = outside + self.push + motor + mode.slip * self.friction
        change = jnp.where(sliding, impulse * mobility, jnp.where(self.movable, held, 0))
        return once((change, mobility))

    def motor_impulse(self, mode: Mode, outside: jax.Array, change: jax.Array) -> jax.Array:
        # A stiff motor's own formula is a difference of huge numbers; the balance is exact.
        balance = self.inertia * change - outside - self.push - mode.slip * self.friction
        own = self.drive - self.grip * change
        by_balance = (mode.regime < STUCK) & ((self.grip > self.inertia) | (mode.regime > TRACKING))
        impulse = jnp.clip(jnp.where(by_balance, balance, own), -self.cap, self.cap)
        impulse = jnp.where(mode.regime == SATURATED, mode.side * self.cap, impulse)
        return jnp.where(self.movable, impulse, 0)


def _against_zigzag(stiffness: jax.Array, inertia: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Extra armature and damping for a joint between two light links under great tension.

    Such links zigzag like a taut string, faster than a substep can follow. `stiffness` is that of
    the zigzag, times h². Both terms fade as h⁴ or faster, so other joints do not feel them.
    """
    need = stiffness / (inertia * (1 / 16) + stiffness)
    return stiffness * need, stiffness * need * need


def _speed_bounds(to_low: jax.Array, to_high: jax.Array, h: float) -> tuple[jax.Array, jax.Array]:
    """The velocities that end the next drift within the limits.

    A joint outside them is carried back, ever slower, so that it arrives at rest.
    """
    overshoot = jnp.maximum(to_low, 0) + jnp.minimum(to_high, 0)
    homing = jnp.clip(overshoot * (0.5 / h), -RETURN_SPEED, RETURN_SPEED)
    outside = jnp.abs(overshoot) > _SLOP
    least, most = jnp.minimum(to_low, 0) * (1 / h), jnp.maximum(to_high, 0) * (1 / h)
    return jnp.where(outside, homing, least), jnp.where(outside, homing, most)
