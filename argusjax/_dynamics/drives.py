"""What acts along a joint's axis: motor, spring, damper, armature, friction and limits.

All are implicit. Over a substep `h`, with `x` the change of the joint's velocity `v`, a spring of
stiffness `k` with error `e` at mid-step and a damper `d` with speed error `s` give the impulse

    h k (e - (1 - β) h x / 4 - β h (v + x))  +  h d (s - θ x).

With β = 0 and θ = 1/2 this is the trapezoid rule, which is second order and adds no damping, but
rings when stiff. So β and θ rise to 1, which is implicit Euler, as the gains grow stiff against
the inertia that the joint feels.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import NO_MOTOR, POSITION, TURN, UNLIMITED, State
from argusjax._data.topology import Topology
from argusjax._dynamics.links import Links, Placement
from argusjax._math.indexing import rows
from argusjax._math.records import record

# Larger gains and errors act no differently, and their products would overflow float32.
_STIFFEST, FARTHEST = 1e18, 1e9


def tamed(stiffness: jax.Array, damping: jax.Array) -> tuple[jax.Array, jax.Array]:
    scale = _STIFFEST / jnp.maximum(jnp.maximum(stiffness, damping), _STIFFEST)
    return stiffness * scale, damping * scale


@record
class Gains:
    """A spring and a damper, with targets counted from the start of the tick."""

    stiffness: jax.Array
    damping: jax.Array
    target: jax.Array
    speed: jax.Array | float
    steady: jax.Array | None = None  # a further force: a servo's integral term

    def impulse(
        self, h: float, velocity: jax.Array, travel: jax.Array, inertia: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """`p` and `c` of the impulse `p - c x`."""
        spring, damper = h * h * self.stiffness, h * self.damping
        beta = jnp.square(spring / (inertia + spring))
        theta = (inertia + damper) / (2 * inertia + damper)
        pull = spring * ((self.target - travel) * (1 / h) - beta * velocity)
        if self.steady is not None:
            pull = pull + h * self.steady
        return (
            pull + damper * (self.speed - velocity),
            spring * (0.25 + 0.75 * beta) + damper * theta,
        )


@record
class Drives:
    movable: jax.Array
    has_motor: jax.Array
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
    docked_inertia: jax.Array | None = None  # see `docked_inertia.py`


def read_drives(tree: Topology, state: State, links: Links) -> Drives:
    motors, limits, parameters = state.motors, state.limits, state.parameters
    joint = tree.of_links("joint")
    whole_turns = rows(state.joints.turns, joint).astype(links.mass.dtype) * TURN

    def ahead(position: jax.Array, most: float = FARTHEST) -> jax.Array:
        distance = (rows(position, joint) - whole_turns) - links.coordinate
        return jnp.clip(distance, -most, most)

    def gains(stiffness: jax.Array, damping: jax.Array) -> tuple[jax.Array, jax.Array]:
        return tamed(rows(stiffness, joint), rows(damping, joint))

    to_place = rows(motors.mode, joint) == POSITION
    max_speed = jnp.minimum(rows(motors.max_speed, joint), FARTHEST)
    speed = jnp.clip(rows(motors.target, joint), -max_speed, max_speed)
    stiffness, damping = gains(motors.stiffness, motors.damping)
    return Drives(
        movable=links.jointed & tree.links_are("revolute", "prismatic", "ball")[:, None],
        has_motor=rows(motors.mode, joint) != NO_MOTOR,
        motor=Gains(
            jnp.where(to_place, stiffness, 0),
            damping,
            ahead(motors.target),
            jnp.where(to_place, 0, speed),
        ),
        by_inertia=rows((motors.mode != NO_MOTOR) & ~motors.force_scaled, joint),
        max_force=rows(motors.max_force, joint),
        max_speed=max_speed,
        passive=Gains(
            *gains(parameters.stiffness, parameters.damping),
            ahead(parameters.spring_position),
            jnp.zeros_like(speed),
        ),
        force=rows(motors.direct_force, joint),
        armature=rows(parameters.armature, joint),
        friction=rows(parameters.friction, joint),
        low=ahead(limits.low, UNLIMITED),
        high=ahead(limits.high, UNLIMITED),
    )


def with_ball_springs(tree: Topology, drives: Drives, links: Links, at: Placement) -> Drives:
    """Aim each link of a ball joint's spring at its part of the way back to neutral."""
    if not tree.balls.size:
        return drives
    ball = tree.links_are("ball")
    first = np.arange(len(ball)) - tree.of_links("part")
    turned = (links.neutral.inverse() * at.rotation).rotation_vector()
    error = -links.axis.dot(jax.tree.map(lambda part: part[first], turned))
    target = jnp.where(ball[:, None], error, drives.passive.target)
    return replace(drives, passive=replace(drives.passive, target=target))
