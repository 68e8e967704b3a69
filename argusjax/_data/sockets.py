"""The fixed description and the state of sockets and docks.

A *dock* is one possible connection: a lone pair, a group, or a male socket that *discovers* its
female at run time. Each dock has its own joint, which is alive only while the dock is connected.
"""

from typing import NamedTuple

import jax

from argusjax._math.records import record


class SocketInfo(NamedTuple):
    name: str
    body: int
    male: bool


class DockInfo(NamedTuple):
    name: str  # A discovering dock has the name of its male socket.
    joint: int  # The joint's `body` is the body that carries the males.
    males: tuple[int, ...]
    females: tuple[int, ...]  # A discovering dock has no females. Such docks come last.
    primary: int
    optional: tuple[bool, ...]
    required: int  # At least this many pairs must be aligned.
    collide: bool

    @property
    def male(self) -> int:
        """The socket whose settings are the dock's."""
        return self.males[self.primary]


@record
class Sockets:
    """The sockets' state, `(worlds, sockets, ...)`. Poses are in the body's frame."""

    position: jax.Array
    orientation: jax.Array
    enabled: jax.Array
    tags: jax.Array  # Bit k of each uint32 stands for `Topology.tags[k]`.
    position_tolerance: jax.Array
    rotation_tolerance: jax.Array
    attraction_range: jax.Array  # A dock reads the remaining fields from its primary male only.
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
    """The docks' state, `(worlds, docks, ...)`. Six-vectors have the angular part first.

    A dock is `spent` from when it connects until it leaves its capture zone, and cannot connect
    again meanwhile. Discovering docks keep that flag for each female in `spent_pairs`, which is
    `(worlds, free females, discovering docks)`. `attracting`, `attraction` and `disturbance`
    describe the last tick.
    """

    female: jax.Array  # The index names the primary female of the current or last connection.
    serial: jax.Array  # Each new connection increments the serial number, and a reset keeps it.
    just_connected: jax.Array
    connect_count: jax.Array
    spent: jax.Array
    spent_pairs: jax.Array
    limits: jax.Array  # Each new connection starts with these (low, high) joint limits.
    # The gap is the offset of the joint's link from exact alignment, in its parent's axes.
    gap: jax.Array
    closing_rate: jax.Array
    settling_ticks: jax.Array  # The count runs down while the gap closes and the loads settle.
    attracting: jax.Array
    attraction: jax.Array  # The wrench acts on the body that carries the males.
    # The disturbance observer of `_docking.attraction` keeps its state here.
    disturbance: jax.Array
