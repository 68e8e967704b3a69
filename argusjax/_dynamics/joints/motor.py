"""Motors: a spring and damper towards a target, with a top speed and a cap on the force.

A velocity motor is a damper alone. Gains that are accelerations are turned into forces by the
inertia along the joint, which `motor_inertia` finds. `holding` replaces the spring of a motor that
must not give way to its load.
"""

from __future__ import annotations

from dataclasses import replace

import jax
import jax.numpy as jnp

from argusjax._data.state import NO_MOTOR, POSITION, State
from argusjax._data.topology import Topology
from argusjax._dynamics.joints.spring_damper import (
    FARTHEST,
    LinearImpulse,
    SpringDamper,
    bounded_gains,
    distance_to,
)
from argusjax._math.bounds import clamp
from argusjax._math.indexing import rows
from argusjax._math.records import if_needed, record


@record
class Motor:
    """What stays the same of each motor through a tick."""

    is_on: jax.Array
    gains: SpringDamper
    by_inertia: jax.Array  # The gains are accelerations, which are still to be scaled.
    max_force: jax.Array
    max_speed: jax.Array

    def scaled(self, inertia: jax.Array) -> Motor:
        return replace(self, gains=self.gains.scaled(jnp.where(self.by_inertia, inertia, 1)))

    def model(
        self, h: jax.Array, velocity: jax.Array, travel: jax.Array, inertia: jax.Array
    ) -> MotorModel:
        impulse = if_needed(
            self.is_on.any(), lambda: self.gains.impulse(h, velocity, travel, inertia)
        )
        return MotorModel(impulse, h * self.max_force, self.max_speed)


@record
class Softening:
    """What `holding.softened` needs."""

    in_loop: jax.Array  # The motor holds, and its joint is part of a closed loop.
    wanted: jax.Array  # The motor's equation asks for this change of velocity.
    first_slope: jax.Array  # This is the slope at the first level, and `least` is that at the last.
    least: jax.Array
    carried: jax.Array  # The softened motor gives this impulse when it meets its equation.


@record
class MotorModel:
    """A motor over one substep."""

    impulse: LinearImpulse  # It gives this while it is below its cap and its top speed.
    cap: jax.Array  # No impulse is larger than this.
    max_speed: jax.Array
    softening: Softening | None = None  # This is None in a scene without loops.
    drives: jax.Array | None = None  # The motor holds, and its joint is turning.

    def velocity_changes(
        self, velocity: jax.Array, inertia: jax.Array, mobility: jax.Array, others: jax.Array
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Return the joint's change of velocity: unlimited, speed-limited, and force-limited.

        The last clip is the cap: it keeps the motor's impulse, `inertia x - others`, within ±cap.
        `others` is all other impulse along the joint, and `mobility` is the inertia's inverse.
        `JointModel.solution` tells from the three which limit holds.
        """
        tracking = (others + self.impulse.constant) * (1 / (inertia + self.impulse.slope))
        slowed = clamp(tracking, -velocity - self.max_speed, -velocity + self.max_speed)
        capped = clamp(slowed, (others - self.cap) * mobility, (others + self.cap) * mobility)
        return tracking, slowed, capped


def read_motors(tree: Topology, state: State, movable: jax.Array) -> Motor:
    motors = rows(state.motors, tree.of_links("joint"))
    to_place, is_on = motors.mode == POSITION, motors.mode != NO_MOTOR
    max_speed = jnp.minimum(motors.max_speed, FARTHEST)
    stiffness, damping = bounded_gains(motors.stiffness, motors.damping)
    gains = SpringDamper(
        jnp.where(to_place, stiffness, 0),
        damping,
        distance_to(tree, state, state.motors.target),
        jnp.where(to_place, 0, jnp.clip(motors.target, -max_speed, max_speed)),
    )
    return Motor(is_on, gains, is_on & ~motors.force_scaled & movable, motors.max_force, max_speed)
