"""The alignment test: whether a male and a female socket are close enough to connect.

A pair has four errors: its distance, the angle between its frames, and its relative speed and spin.
Each must be within the strictest limit that applies. The vector part of the relative quaternion has
the length sin(angle / 2), which grows with the angle up to pi. So angles are compared by that sine,
and the test needs no inverse trigonometry.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import UNLIMITED, State
from argusjax._data.topology import Topology
from argusjax._math.indexing import rows
from argusjax._math.quaternion import Quat
from argusjax._math.records import record
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class SocketFrames:
    """The sockets' frames in the world, and the settings that each has for itself."""

    position: Vec3
    orientation: Quat
    twist: Spatial
    present: jax.Array  # The socket's body is alive.
    enabled: jax.Array
    tags: jax.Array
    position_tolerance: jax.Array
    rotation_tolerance: jax.Array  # This is the sine of half the angle.


@record
class LockLimits:
    """The limits that a dock's primary male sets for all its pairs, if it attracts."""

    attraction_range: jax.Array
    lock_distance: jax.Array
    lock_angle: jax.Array  # This is the sine of half the angle.
    max_relative_speed: jax.Array
    max_relative_spin: jax.Array


class Checks(NamedTuple):
    """One array for each of the four errors of a pair."""

    distance: jax.Array
    angle: jax.Array
    speed: jax.Array
    spin: jax.Array


def socket_frames(tree: Topology, state: State) -> SocketFrames:
    """Return the frame of every socket."""
    sockets, bodies, body = state.sockets, state.bodies, tree.socket_bodies
    position, orientation = bodies.pose(body)
    arm = orientation.rotate(Vec3.of(sockets.position))
    return SocketFrames(
        position=position + arm,
        orientation=orientation * Quat.of(sockets.orientation),
        twist=bodies.twist(body).motion_at(arm),
        present=rows(bodies.alive, body),
        enabled=sockets.enabled,
        tags=sockets.tags,
        position_tolerance=sockets.position_tolerance,
        rotation_tolerance=_half_sine(sockets.rotation_tolerance),
    )


def lock_limits(tree: Topology, state: State) -> LockLimits:
    """Return the limits of every dock."""
    sockets, male = state.sockets, tree.of_docks("male")
    reach = rows(sockets.attraction_range, male)

    def limit(setting: jax.Array) -> jax.Array:
        return jnp.where(reach > 0, rows(setting, male), UNLIMITED)

    return LockLimits(
        attraction_range=reach,
        lock_distance=limit(sockets.lock_distance),
        lock_angle=_half_sine(limit(sockets.lock_angle)),
        max_relative_speed=limit(sockets.max_relative_speed),
        max_relative_spin=limit(sockets.max_relative_spin),
    )


def _half_sine(angle: jax.Array) -> jax.Array:
    """Return sin(angle / 2). A limit of pi or more gives 2, which every rotation passes."""
    return jnp.where(angle < np.pi, jnp.sin(jnp.minimum(angle, np.pi) * 0.5), 2)


class SocketPairs:
    """Pairs of a male and a female. Each error is the female's value less the male's."""

    def __init__(self, male: SocketFrames, female: SocketFrames, limits: LockLimits) -> None:
        self.male, self.female, self._limits = male, female, limits
        self.offset = female.position - male.position
        self.distance = self.offset.norm()
        self.rotation = female.orientation * male.orientation.inverse()
        self.twist = female.twist - male.twist
        self.present = male.present & female.present
        compatible = (male.tags & female.tags != 0) | (male.tags | female.tags == 0)
        self.usable = self.present & male.enabled & female.enabled & compatible
        self._tolerance = jnp.minimum(male.position_tolerance, female.position_tolerance)

    def within_limits(self) -> Checks:
        """Tell which of the four errors are small enough."""
        limits = self._limits
        angle = jnp.minimum(self.male.rotation_tolerance, self.female.rotation_tolerance)
        return Checks(
            distance=self.distance <= jnp.minimum(self._tolerance, limits.lock_distance),
            angle=self.rotation.v.norm() <= jnp.minimum(angle, limits.lock_angle),
            speed=self.twist.linear.norm() <= limits.max_relative_speed,
            spin=self.twist.angular.norm() <= limits.max_relative_spin,
        )

    def aligned(self) -> jax.Array:
        """Tell which pairs pass the whole alignment test."""
        within = self.within_limits()
        return self.usable & within.distance & within.angle & within.speed & within.spin

    def in_attraction_range(self) -> jax.Array:
        reach = self._limits.attraction_range
        return (reach > 0) & (self.distance <= reach)

    def in_capture_zone(self) -> jax.Array:
        """Tell which pairs are in the zone that they must leave before they can dock again."""
        return self.present & (self.in_attraction_range() | (self.distance <= self._tolerance))
