"""The fixed description and the state of body movers."""

from typing import Literal, NamedTuple

import jax

from argusjax._math.records import record

MoverKind = Literal["BodyPosition", "BodyGyro", "BodyVelocity", "BodyForce", "BodyThrust"]


class MoverInfo(NamedTuple):
    name: str
    kind: MoverKind
    body: int


@record
class Movers:
    """The movers' state, `(worlds, movers, ...)`. Each kind of mover uses only some fields."""

    enabled: jax.Array
    goal: jax.Array  # The goal is a position, a velocity or a force.
    orientation: jax.Array
    at: jax.Array  # A `BodyThrust` pushes at this point of the body's frame.
    p: jax.Array
    d: jax.Array
    cap: jax.Array  # The force or torque is limited along each world axis.
    max_speed: jax.Array
    tolerance: jax.Array
    armed: jax.Array  # A mover is armed from when its goal is written until it reaches the goal.
    reached: jax.Array
    reached_count: jax.Array
    last_force: jax.Array
    last_torque: jax.Array
