"""Where the sockets are, and how well a male and a female line up."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import UNLIMITED, State
from argusjax._data.topology import Topology
from argusjax._math.indexing import quaternions, rows, twists, vectors
from argusjax._math.quaternion import Quat
from argusjax._math.records import record
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class Ends:
    """Sockets in the world. Limits on angles are the sines of half of them."""

    position: Vec3
    orientation: Quat
    motion: Spatial
    present: jax.Array  # its body is alive
    enabled: jax.Array
    tags: jax.Array
    position_tolerance: jax.Array
    rotation_tolerance: jax.Array


@record
class Rules:
    """What a primary male asks of every pair. Without attraction, there are no limits."""

    attraction_range: jax.Array
    lock_distance: jax.Array
    lock_angle: jax.Array
    max_relative_speed: jax.Array
    max_relative_spin: jax.Array


class Fits(NamedTuple):
    distance: jax.Array
    angle: jax.Array
    speed: jax.Array
    spin: jax.Array


def place_sockets(tree: Topology, state: State) -> Ends:
    sockets, bodies, body = state.sockets, state.bodies, tree.socket_bodies
    orientation = quaternions(bodies.orientation, body)
    arm = orientation.rotate(Vec3(*sockets.position))
    return Ends(
        position=vectors(bodies.position, body) + arm,
        orientation=orientation * quaternions(sockets.orientation, np.arange(len(body))),
        motion=twists(bodies, body).motion_at(arm),
        present=rows(bodies.alive, body),
        enabled=sockets.enabled,
        tags=sockets.tags,
        position_tolerance=sockets.position_tolerance,
        rotation_tolerance=_half_sine(sockets.rotation_tolerance),
    )


def read_rules(tree: Topology, state: State) -> Rules:
    """One row for each dock."""
    male = tree.of_docks("male")
    reach = rows(state.sockets.attraction_range, male)

    def limit(name: str) -> jax.Array:
        return jnp.where(reach > 0, rows(getattr(state.sockets, name), male), UNLIMITED)

    speeds = limit("max_relative_speed"), limit("max_relative_spin")
    return Rules(reach, limit("lock_distance"), _half_sine(limit("lock_angle")), *speeds)


def _half_sine(angle: jax.Array) -> jax.Array:
    sine = Quat.about(Vec3(1.0, 0.0, 0.0), jnp.minimum(angle, np.pi)).v.x
    return jnp.where(angle < np.pi, sine, 2)


class Pairing:
    """Males and females, side by side. Errors are the female's less the male's."""

    def __init__(self, male: Ends, female: Ends, rules: Rules) -> None:
        self.male, self.female, self._rules = male, female, rules
        self.offset = female.position - male.position
        self.distance = self.offset.norm()
        self.turn = female.orientation * male.orientation.inverse()
        self.motion = female.motion - male.motion
        self.present = male.present & female.present
        self.compatible = (male.tags & female.tags != 0) | (male.tags | female.tags == 0)
        self.usable = self.present & male.enabled & female.enabled & self.compatible
        self._tolerance = jnp.minimum(male.position_tolerance, female.position_tolerance)

    def fits(self) -> Fits:
        rules, (spin, velocity) = self._rules, (self.motion.angular, self.motion.linear)
        angle = jnp.minimum(self.male.rotation_tolerance, self.female.rotation_tolerance)
        return Fits(
            self.distance <= jnp.minimum(self._tolerance, rules.lock_distance),
            self.turn.v.norm() <= jnp.minimum(angle, rules.lock_angle),
            velocity.norm() <= rules.max_relative_speed,
            spin.norm() <= rules.max_relative_spin,
        )

    def passes(self) -> jax.Array:
        fits = self.fits()
        return self.usable & fits.distance & fits.angle & fits.speed & fits.spin

    def in_range(self) -> jax.Array:
        reach = self._rules.attraction_range
        return (reach > 0) & (self.distance <= reach)

    def in_zone(self) -> jax.Array:
        """Within the capture zone, which a pair must leave before it docks again."""
        return self.present & (self.in_range() | (self.distance <= self._tolerance))
