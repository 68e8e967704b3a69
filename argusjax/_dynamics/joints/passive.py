"""A joint's passive terms: its spring, damper, armature and dry friction, and any direct force."""

from __future__ import annotations

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.joints.spring_damper import (
    LinearImpulse,
    SpringDamper,
    bounded_gains,
    distance_to,
)
from argusjax._dynamics.tree.links import Links, Placement
from argusjax._math.indexing import rows
from argusjax._math.records import record


@record
class Passive:
    spring: SpringDamper
    force: jax.Array
    armature: jax.Array
    friction: jax.Array

    def impulse(
        self, h: jax.Array, velocity: jax.Array, travel: jax.Array, inertia: jax.Array
    ) -> LinearImpulse:
        """Return the impulse of all terms but the friction."""
        spring = self.spring.impulse(h, velocity, travel, inertia)
        return LinearImpulse(spring.constant + h * self.force, spring.slope + self.armature)

    def with_ball_springs(self, tree: Topology, links: Links, at: Placement) -> Passive:
        """Aim each link of a ball joint's spring at its part of the way back to neutral."""
        if not tree.balls.size:
            return self
        first = np.arange(len(tree.links)) - tree.of_links("part")
        error = -links.axis.dot(
            rows((links.neutral.inverse() * at.rotation).rotation_vector(), first)
        )
        target = jnp.where(tree.links_are("ball"), error, self.spring.target)
        return replace(self, spring=replace(self.spring, target=target))


def read_passive(tree: Topology, state: State) -> Passive:
    parameters, joint = state.parameters, tree.of_links("joint")
    gains = bounded_gains(rows(parameters.stiffness, joint), rows(parameters.damping, joint))
    return Passive(
        SpringDamper(*gains, distance_to(tree, state, parameters.spring_position), 0.0),
        force=rows(state.motors.direct_force, joint),
        armature=rows(parameters.armature, joint),
        friction=rows(parameters.friction, joint),
    )
