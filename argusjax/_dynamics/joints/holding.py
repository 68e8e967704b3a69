"""Holding motors, which follow their equation under any load within their cap.

Over a substep, the equation `q'' = k e - d q'` asks for a change of velocity `x*`, which is that of
a joint of unit inertia with nothing else on it. The motor is then the constraint `x = x*` with a
bounded impulse, regularised as dry friction often is:

    impulse = clip(S (x* - x), ±cap).

`S` is so large that the whole cap changes the joint's acceleration by only `_GIVE`. It is in
proportion to the cap, so motors that share a load do so by their caps. Nothing is integrated, and
so nothing winds up in a stall.

Holding motors can overconstrain a closed loop: there may be more of them than it has freedoms, or
one may press another joint on its limit. The loop's solve would then take one of its own rows for
redundant, and let the loop open. So `active_set` softens the motors of loops, level by level, until
that row is back. A softened motor starts from the force of the last tick, which is the method of
multipliers (Nocedal and Wright 2006, section 17.3), so a steady load still does not move it.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.joints.motor import Motor, MotorModel, Softening
from argusjax._dynamics.joints.spring_damper import FARTHEST, LinearImpulse
from argusjax._dynamics.tree.links import Links, weld_ends
from argusjax._math.indexing import NONE, looked_up, rows
from argusjax._math.records import if_needed, masked, select

# Its whole cap changes a motor's acceleration by this, in rad/s² or m/s², and by `_SOFTENED_GIVE`
# at the first level of softening. That level must not turn a loop's rounding errors into forces.
_GIVE, _SOFTENED_GIVE = 5e-4, 1.0
# The force is at most what gives the inertia along the joint this acceleration. The rounding errors
# of a larger one would move the mechanism. The iterative solver balances less, so a motor that may
# press on a contact has a lower bound, unless it must drive a load through a loop.
_MOST, _MOST_ON_CONTACTS = 1e8, 1e6
# A *softness* divides the first level's `S`. Each level has `SOFTER` times that of the one before,
# and at `SOFTEST`, `S` is the inertia along the joint.
SOFTER, SOFTEST = 16.0, _MOST / _SOFTENED_GIVE
# A softened motor keeps this share of its last force, so motors that have fought come to rest.
_KEPT = 0.99
_TURNING = 0.01  # A joint that is faster than this is taken to turn, in rad/s.


class HoldingMotors:
    """What stays the same of the holding motors through a tick."""

    def __init__(self, tree: Topology, state: State, links: Links, motor: Motor) -> None:
        joint = tree.of_links("joint")
        self._motor = motor
        self.holds = rows(state.motors.hold, joint) & motor.is_on & links.jointed
        self._in_loop = self.holds & _in_loops(tree, links) if tree.weld_count else None
        most = _MOST_ON_CONTACTS if len(tree.pairs) else _MOST
        self._most = most if self._in_loop is None else jnp.where(self._in_loop, _MOST, most)
        self._last_force = rows(state.joints.motor_force, joint)

    def model(
        self,
        springs: MotorModel,
        h: jax.Array,
        velocity: jax.Array,
        travel: jax.Array,
        inertia: jax.Array,
    ) -> MotorModel:
        """Replace the `springs` of the motors that hold. `inertia` scales gains into forces."""
        motor, holds, in_loop = self._motor, self.holds, self._in_loop
        springs = replace(springs, drives=jnp.zeros_like(holds))
        if in_loop is not None:
            zero = jnp.zeros_like(velocity)
            springs = replace(springs, softening=Softening(zero > 0, zero, zero, zero, zero))

        def held() -> MotorModel:
            own = jnp.where(holds, inertia, 1)
            gains = motor.gains.scaled(jnp.where(motor.by_inertia, 1, 1 / own))
            unloaded = gains.impulse(h, velocity, travel, jnp.ones_like(own))
            wanted = unloaded.constant / (1 + unloaded.slope)
            wanted = jnp.clip(wanted, -velocity - motor.max_speed, -velocity + motor.max_speed)
            force = jnp.minimum(motor.max_force, self._most * own)
            slope = jnp.maximum(force * (1 / _GIVE), own)
            softening = None
            if in_loop is not None:
                first, least = lax.stop_gradient((force * (1 / _SOFTENED_GIVE), own))
                softening = Softening(in_loop, wanted, first, least, _KEPT * h * self._last_force)
            impulse = LinearImpulse(slope * wanted, slope)
            unbounded, drives = jnp.full_like(own, FARTHEST), jnp.abs(velocity) > _TURNING
            model = MotorModel(impulse, h * force, unbounded, softening, drives)
            return select(holds, model, springs)

        return if_needed(holds.any(), held, springs)


def softened(motor: MotorModel, softness: jax.Array) -> MotorModel:
    """Return the motors with those of loops softened. A softness of zero changes nothing."""
    own = motor.softening
    if own is None:
        return motor
    slope = jnp.maximum(own.first_slope / jnp.maximum(softness, 1), own.least)
    impulse = LinearImpulse(own.carried + slope * own.wanted, slope)
    return replace(motor, impulse=select(own.in_loop & (softness > 0), impulse, motor.impulse))


def driven_wheels(tree: Topology, motor: MotorModel, links: NDArray[np.int32]) -> jax.Array | bool:
    """Tell which of these links a holding motor turns, directly or through fixed joints.

    Such wheels and the ground are redundant, and would keep any strain that a skid has left.
    """
    if motor.drives is None:
        return False
    axles = np.where(tree.links_are("revolute"), np.arange(len(tree.links)), NONE)
    for index in np.flatnonzero(tree.links_are("fixed") & (tree.of_links("parent") != NONE)):
        axles[index] = axles[tree.links[index].parent]
    return rows(motor.drives, looked_up(axles, links))


def _in_loops(tree: Topology, links: Links) -> jax.Array:
    """Tell which links have one end of a live weld, and not the other, in their subtree."""
    first = np.arange(len(tree.links))
    last = first.copy()
    for index, link in reversed(list(enumerate(tree.links))):
        if link.parent != NONE:
            last[link.parent] = max(last[link.parent], last[index])
    ends = weld_ends(tree, links)
    twin, real = ((first <= end[:, None]) & (end[:, None] <= last) for end in ends)
    return masked(rows(links.jointed, ends[0])[:, None], jnp.asarray(twin != real)).any(axis=0)
