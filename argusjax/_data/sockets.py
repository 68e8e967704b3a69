"""Sockets and their docks: what is fixed of them, and what can change.

A *dock* is one connection that can come about: a lone pair, a group, or a male socket that looks
for a female by itself. Each has a joint of its own, which is alive just while it is connected.
"""

from typing import NamedTuple

import jax

from argusjax._math.records import record


class SocketInfo(NamedTuple):
    name: str
    body: int
    male: bool


class DockInfo(NamedTuple):
    name: str  # that of its male, if it discovers
    joint: int  # its `body` is the males' body
    males: tuple[int, ...]
    females: tuple[int, ...]  # none, if it discovers; such docks come last
    primary: int
    optional: tuple[bool, ...]
    required: int  # how many pairs must pass
    collide: bool

    @property
    def male(self) -> int:
        """The socket whose settings are the dock's."""
        return self.males[self.primary]


@record
class Sockets:
    """`(worlds, sockets, ...)`."""

    position: jax.Array  # in the body's frame
    orientation: jax.Array
    enabled: jax.Array
    tags: jax.Array  # uint32: bit k stands for `Topology.tags[k]`
    position_tolerance: jax.Array
    rotation_tolerance: jax.Array
    attraction_range: jax.Array  # from here on, only a primary male's count
    attraction_force: jax.Array
    attraction_torque: jax.Array
    lock_distance: jax.Array
    lock_angle: jax.Array
    max_relative_speed: jax.Array
    max_relative_spin: jax.Array
    break_force: jax.Array
    break_torque: jax.Array


@record
class Docks:
    """`(worlds, docks, ...)`. Arrays of six have the angular part first."""

    female: jax.Array  # the primary female of the present or the last connection
    serial: jax.Array  # tells one connection from the next; a reset keeps it
    just_connected: jax.Array
    connect_count: jax.Array
    spent: jax.Array  # A declared dock has docked, and has not left its capture zone since.
    spent_pairs: jax.Array  # (worlds, free females, discovering docks): the same, for each pair
    limits: jax.Array  # (..., 2): what each new connection starts with
    # How far the joint's link is from where the sockets' frames would put it, in its parent's axes.
    gap: jax.Array
    closing_rate: jax.Array
    settling_ticks: jax.Array  # This counts down until the gap has closed and the loads are calm.
    attracting: jax.Array  # in the last tick, as are the next two
    attraction: jax.Array  # on the males' body
    disturbance: jax.Array  # This is the state of the observer in `_docking.attraction`.
