"""The implicit spring and damper behind motors, passive joints, tendons and movers.

Over a substep `h`, let `x` be the change of the velocity `v`. A spring of stiffness `k` with the
error `e` at mid-step, and a damper `d` with the speed error `s`, give the impulse

    h k (e - (1 - β) h x / 4 - β h (v + x))  +  h d (s - θ x).

With β = 0 and θ = 1/2 this is the trapezoid rule, which is second order and adds no damping, but
rings when it is stiff. So β and θ rise to 1, which is implicit Euler and Catto's (2011) soft
constraint, as the gains grow stiff against the inertia along the joint.
"""

from __future__ import annotations

from dataclasses import replace

import jax
import jax.numpy as jnp

from argusjax._data.state import TURN, State
from argusjax._data.topology import Topology
from argusjax._math.indexing import rows
from argusjax._math.records import Scalar, record

# Larger gains and errors act no differently, and their products would overflow float32.
_STIFFEST, FARTHEST = 1e18, 1e9


@record
class LinearImpulse:
    """The impulse `constant - slope x`."""

    constant: jax.Array
    slope: jax.Array


@record
class SpringDamper:
    stiffness: jax.Array
    damping: jax.Array
    target: jax.Array  # This is counted from the position at the start of the tick.
    speed: jax.Array | float
    steady: jax.Array | None = None  # This further force is a servo's integral term.

    def scaled(self, scale: jax.Array) -> SpringDamper:
        steady = None if self.steady is None else self.steady * scale
        stiffness, damping = self.stiffness * scale, self.damping * scale
        return replace(self, stiffness=stiffness, damping=damping, steady=steady)

    def paced(self, h: jax.Array, unsplit_h: float, inertia: Scalar) -> SpringDamper:
        """Keep a spring that is stiff for the scene's substep as slow in a split one.

        It would otherwise close its error within ever shorter substeps, and so ask for more splits.
        """
        spring = unsplit_h**2 * self.stiffness
        lag = jnp.square(spring / (inertia + spring)) * jnp.maximum(unsplit_h - h, 0)
        return replace(self, damping=self.damping + self.stiffness * lag)

    def impulse(
        self, h: jax.Array, velocity: jax.Array, travel: jax.Array, inertia: jax.Array
    ) -> LinearImpulse:
        spring, damper = h * h * self.stiffness, h * self.damping
        beta = jnp.square(spring / (inertia + spring))
        theta = (inertia + damper) / (2 * inertia + damper)
        constant = spring * ((self.target - travel) * (1 / h) - beta * velocity)
        if self.steady is not None:
            constant = constant + h * self.steady
        constant = constant + damper * (self.speed - velocity)
        return LinearImpulse(constant, spring * (0.25 + 0.75 * beta) + damper * theta)


def bounded_gains(stiffness: jax.Array, damping: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Scale huge gains down together, which keeps their ratio."""
    scale = _STIFFEST / jnp.maximum(jnp.maximum(stiffness, damping), _STIFFEST)
    return stiffness * scale, damping * scale


def distance_to(
    tree: Topology, state: State, positions: jax.Array, most: float = FARTHEST
) -> jax.Array:
    """Return how far each link's joint is from these positions at the start of the tick."""
    joints = state.joints
    distance = (positions - joints.turns.astype(positions.dtype) * TURN) - joints.coordinate
    return jnp.clip(rows(distance, tree.of_links("joint")), -most, most)
