"""The mean accelerations of a tick: at each site, and of each body."""

from dataclasses import replace

import jax
import jax.numpy as jnp

from argusjax._data.state import Bodies, Sensors, State
from argusjax._data.topology import Topology
from argusjax._math.quaternion import Quat
from argusjax._math.vector import Vec3


def accelerometers(tree: Topology, dt: float, before: State, after: Bodies) -> jax.Array:
    """Return the mean acceleration less gravity, in the site's axes at the middle of the tick."""
    body, dtype = tree.of_sites("body"), after.position.dtype
    offset = Vec3.of(tree.of_sites("position").astype(dtype))
    own = Quat.of(tree.of_sites("orientation").astype(dtype))

    def motion(bodies: Bodies) -> tuple[Quat, Vec3]:
        turn = bodies.pose(body)[1]
        return turn, bodies.twist(body).motion_at(turn.rotate(offset)).linear

    (start, first), (end, last) = motion(before.bodies), motion(after)
    side = jnp.where(start.w * end.w + start.v.dot(end.v) < 0, -1, 1).astype(dtype)
    middle = Quat(start.w + end.w * side, start.v + end.v * side).normalized() * own
    specific_force = (last - first) * (1 / dt) - Vec3.of(before.parameters.gravity)
    return middle.inverse().rotate(specific_force).array()


def accelerations(dt: float, before: State, after: State) -> Sensors:
    """Keep each body's mean angular acceleration, and that of its origin."""
    first, last = (
        jnp.concatenate([state.bodies.angular_velocity, state.bodies.velocity], axis=1)
        for state in (before, after)
    )
    return replace(after.sensors, accelerations=(last - first) * (1 / dt))
