"""The force of stepped actuators, with MuJoCo's limits in MuJoCo's order.

Each actuator acts along a *line*: a joint, a tendon, or the contacts of a body. A tendon's range
scales its actuators down together, each is then clipped to its own range, and a joint's range at
last clips all that reaches the joint.

The actuators of a line add up to one `Drive`, which the solver integrates implicitly within its
bounds. That is exact for one servo and any number of direct forces. Where servos share a line, or
reach a joint's range through a tendon, the force before the solve decides which are saturated.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.actuators import Actuator, MuscleCurve
from argusjax._data.state import UNLIMITED
from argusjax._data.tendons import TendonInfo
from argusjax._dynamics.forces.activation import column
from argusjax._dynamics.forces.muscles import active_force, passive_force
from argusjax._dynamics.forces.tendons import Linear
from argusjax._dynamics.joints.spring_damper import LinearImpulse, SpringDamper, bounded_gains
from argusjax._math.indexing import NONE, rows, summed
from argusjax._math.records import masked, record

# A lopsided range is cut down to this many times the present force, plus the force that gives the
# line this acceleration (m/s², rad/s²). Its middle then stays small enough for float32.
_HEADROOM, _ACCELERATION = 32, 1e3


@record
class Drive:
    """All actuators of each line: a linear force, which is clipped to `low` and `high`."""

    linear: Linear
    low: jax.Array
    high: jax.Array
    direct: jax.Array  # This part comes from the actuators without feedback.

    @property
    def force(self) -> jax.Array:
        return jnp.clip(self.linear.force, self.low, self.high)

    def within(self, low: jax.Array, high: jax.Array) -> "Drive":
        return replace(self, low=jnp.clip(self.low, low, high), high=jnp.clip(self.high, low, high))

    def as_motor(
        self, h: jax.Array, rate: jax.Array, inertia: jax.Array
    ) -> tuple[jax.Array, LinearImpulse, jax.Array]:
        """Return a constant impulse, and a motor's impulse and even cap, that add up to this."""
        nearer = jnp.minimum(jnp.minimum(jnp.abs(self.low), jnp.abs(self.high)), UNLIMITED)
        room = _HEADROOM * jnp.abs(self.force) + _ACCELERATION * inertia
        bound = jax.lax.stop_gradient(nearer + room)
        low, high = jnp.maximum(self.low, -bound), jnp.minimum(self.high, bound)
        middle = (low + high) / 2
        rest = replace(self.linear, force=self.linear.force - middle)
        return h * middle, implicit_impulse(rest, h, rate, inertia), h * (high - low) / 2


def implicit_impulse(
    linear: Linear, h: jax.Array, rate: jax.Array, inertia: jax.Array
) -> LinearImpulse:
    zero, gains = jnp.zeros_like(rate), bounded_gains(linear.stiffness, linear.damping)
    return SpringDamper(*gains, zero, rate, linear.force).impulse(h, rate, zero, inertia)


class Lines:
    """Which line each actuator is on. The joints come first, and then the tendons."""

    def __init__(
        self, actuators: Sequence[Actuator], joints: Sequence[str], tendons: Sequence[TendonInfo]
    ) -> None:
        lines = [(name, None) for name in joints] + [(None, each.name) for each in tendons]
        places: dict[Any, int] = {line: place for place, line in enumerate(lines)}
        self.actuators, self.count = actuators, len(lines)
        self.line = np.array([places.get((a.joint, a.tendon), NONE) for a in actuators], int)
        whole = -UNLIMITED, UNLIMITED
        ranges = [whole] * len(joints) + [each.actuator_range or whole for each in tendons]
        self._own_ranges = column(actuators, "force_range", float).reshape(2, -1)
        self._ranges = np.array([*ranges, whole])[self.line].T

    def forces(self, inputs: jax.Array, length: jax.Array, rate: jax.Array) -> Linear:
        """Return each actuator's force before its own range, given its line's length and rate."""

        def field(name: str) -> np.ndarray:
            return column(self.actuators, name, inputs.dtype)

        if not self.actuators:
            return Linear(inputs, inputs, inputs)
        gain, period = field("gain"), field("period")
        if period.any():
            inputs = inputs - period * jnp.round((inputs - length) / np.where(period, period, 1))
        stiffness, damping = (
            field(name) + field(f"{name}_gain") * inputs for name in ("stiffness", "damping")
        )
        push = gain * inputs
        if (joins := column(self.actuators, "joins", int)).any():
            push = summed(push, np.arange(len(joins)) - joins, len(joins))
        force = push + field("bias") - stiffness * length - damping * rate
        active, passive = MuscleCurve(*field("active")), MuscleCurve(*field("passive"))
        if np.any(active.peak) or np.any(passive.peak):

            def pull(length: jax.Array, rate: jax.Array) -> jax.Array:
                return inputs * active_force(active, length, rate) + passive_force(passive, length)

            own, slope = jax.linearize(pull, length, rate)
            one, zero = jnp.ones_like(own), jnp.zeros_like(own)
            force, stiffness = force + own, stiffness - slope(one, zero)
            damping = damping - slope(zero, one)
        # A force that grows with the motion stays explicit.
        return self._shared(Linear(force, jnp.maximum(stiffness, 0), jnp.maximum(damping, 0)))

    def clipped(self, force: jax.Array) -> jax.Array:
        return jnp.clip(force, *self._own_ranges.astype(force.dtype))

    def drives(self, own: Linear) -> Drive:
        servo = column(self.actuators, "is_servo", bool)
        alone = np.array([np.sum(servo & (self.line == line)) == 1 for line in self.line], bool)
        force = self.clipped(own.force)
        follows = servo & (alone | (force == own.force))
        low, high = jnp.where(follows, self._own_ranges.astype(force.dtype), force)
        gains = masked(follows, (own.stiffness, own.damping))
        linear = Linear(jnp.where(follows, own.force, force), *gains)
        return summed(Drive(linear, low, high, masked(~servo, force)), self.line, self.count)

    def _shared(self, own: Linear) -> Linear:
        """Scale a tendon's actuators to its range, which counts their forces before the gear."""
        if (np.abs(self._ranges) >= UNLIMITED).all():
            return own
        gear = column(self.actuators, "gear", own.force.dtype)
        total = rows(summed(own.force / np.where(gear, gear, 1), self.line, self.count), self.line)
        allowed = jnp.clip(total, *self._ranges.astype(gear.dtype))
        within = allowed == total
        share = jnp.where(within, 1, allowed / jnp.where(within, 1, total))
        return Linear(own.force * share, *masked(within, (own.stiffness, own.damping)))
