"""Joints as constraints: one row each, for what the motor, friction and limits add.

These rows let the other constraints feel the joints' resistance. Their impulses are not applied,
since the exact solve of the tree finds them again.
"""

from dataclasses import replace
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.base import (
    Blocks,
    Built,
    Constraint,
    FreeMotion,
    MidstepState,
    Solved,
)
from argusjax._dynamics.joints.active_set import TreeProblem, TreeSolution
from argusjax._dynamics.joints.model import EffectiveInertia, JointModel
from argusjax._dynamics.tree.jacobians import PerRow, moving_links
from argusjax._math.indexing import rows, scattered
from argusjax._math.records import masked, record

# A motor that resists this many times as much as its joint's inertia passes loads as a weld does.
_STIFF = 10.0


@record
class JointRowModel:
    is_convex: ClassVar[bool] = True

    joint: JointModel
    free_change: jax.Array  # The joint's velocity changes by this without any constraint.
    mobility: jax.Array  # This is the joint's, while every other one is free.
    inertia: jax.Array  # This is its inverse.

    def response(self, impulses: PerRow) -> PerRow:
        return (self.mobility * impulses[0],)

    def proximal(
        self, center: PerRow, before: PerRow, change: PerRow, softness: jax.Array
    ) -> PerRow:
        free, mobility = self.free_change + before[0], self.mobility * softness
        return JointRowModel(self.joint, free, mobility, 1 / mobility).projected(center, change)

    def unresisted(self, impulses: PerRow, velocities: PerRow) -> jax.Array:
        """Return the change of velocity that all but this row's own impulse give."""
        return self.free_change + velocities[0] - self.mobility * impulses[0]

    def projected(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        free = self.unresisted(impulses, velocities)
        change = self.joint.resisted(free, self.inertia, self.mobility)
        return (masked(self.joint.movable, (change - free) * self.inertia),)


class JointConstraint(Constraint):
    """The memory is each link's `JointModel.resistance` in the last substep."""

    @staticmethod
    def exists(tree: Topology) -> bool:
        return bool(moving_links(tree).size)

    def start(self, state: State) -> jax.Array:
        return state.warm_start.resistance

    def build(
        self, now: MidstepState, free: FreeMotion, memory: jax.Array, detected: None
    ) -> Built:
        assert free.joint_jacobian is not None
        moving = moving_links(self.tree)
        joint, change = rows((now.problem.joints, free.joint), moving)
        mobility = jax.vmap(lambda row: row.mobility(0, 0))(free.joint_jacobian)
        mobility = jnp.where(joint.movable, mobility, 1)
        model = JointRowModel(joint, change, mobility, 1 / mobility)
        start = masked(joint.movable, rows(memory, moving))
        is_stiff = (joint.movable & (joint.motor.impulse.slope * mobility > _STIFF)).any()
        return Built(Blocks(free.joint_jacobian, model, (start,), len(moving)), False, is_stiff)

    def remember(
        self, problem: TreeProblem, solution: TreeSolution, memory: jax.Array
    ) -> jax.Array:
        return problem.joints.resistance(solution.effective, solution.change.joint)

    def store(self, state: State, memory: jax.Array) -> State:
        return replace(state, warm_start=replace(state.warm_start, resistance=memory))


def effective_inertia(tree: Topology, built: Built, solved: Solved) -> EffectiveInertia:
    """Return what the iteration found of each joint, from which the tree's solve guesses modes."""
    model: Any = built.blocks.model
    passive, free = model.joint.passive, model.unresisted(solved.impulses, solved.velocities)
    own = EffectiveInertia(model.inertia - passive.slope, model.inertia * free - passive.constant)
    return scattered(own, moving_links(tree), len(tree.links))
