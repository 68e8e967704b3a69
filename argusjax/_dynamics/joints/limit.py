"""Joint limits, as hard bounds on the change of velocity.

A limit is speculative: the joint may reach it within the coming substep, and go no farther. A joint
that is already outside is carried back by Baumgarte's stabilisation, at a bounded speed.
"""

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import UNLIMITED, State
from argusjax._data.topology import Topology
from argusjax._dynamics.joints.spring_damper import distance_to
from argusjax._math.records import record

# A joint outside its limits returns at this speed at most, in rad/s or m/s.
RETURN_SPEED = 2.0
# An overshoot below this is rounding, and is only kept from growing.
_SLOP = 1e-5


@record
class Limit:
    """The two ends of each joint's range, counted from its position at the start of the tick."""

    low: jax.Array
    high: jax.Array
    longest_h: float  # The next substep may be this long, if this one is split.

    def bounds(
        self, h: jax.Array, velocity: jax.Array, travel: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Return the least and the greatest change of velocity."""
        to_low, to_high = self.low - travel, self.high - travel
        overshoot = jnp.maximum(to_low, 0) + jnp.minimum(to_high, 0)
        # Making up half of the way in each substep brings the joint back to rest at its limit.
        returning = jnp.clip(overshoot * (0.5 / h), -RETURN_SPEED, RETURN_SPEED)
        outside = jnp.abs(overshoot) > _SLOP
        # The new velocity lasts until the middle of the next substep.
        rate = 2 / (h + self.longest_h)
        lower = jnp.where(outside, returning, jnp.minimum(to_low, 0) * rate)
        upper = jnp.where(outside, returning, jnp.maximum(to_high, 0) * rate)
        return lower - velocity, upper - velocity


def read_limits(tree: Topology, state: State, longest_h: float) -> Limit:
    low, high = state.limits.low, state.limits.high
    if margins := dict(tree.file.forces.margins):
        wanted = np.array([margins.get(joint.name, 0) for joint in tree.joints], low.dtype)
        margin = jnp.minimum(wanted, (high - low) / 2)
        low, high = low + margin, high - margin
    return Limit(
        distance_to(tree, state, low, UNLIMITED),
        distance_to(tree, state, high, UNLIMITED),
        longest_h,
    )
