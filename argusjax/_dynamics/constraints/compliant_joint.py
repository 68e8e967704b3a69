"""Compliant joints as constraints: a block for each force, and one for a fixed joint's torque.

Such a joint is no part of the tree, and `joints.compliance` has its law. Its force acts on both
bodies at one point, the anchor on `body`, which keeps the angular momentum. That of a model
file's joint acts at each body's own anchor, as in MuJoCo.
"""

from dataclasses import replace
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import UNLIMITED, State
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.base import (
    Accumulated,
    Blocks,
    Built,
    Constraint,
    ConstraintInputs,
    FreeMotion,
    MidstepState,
    Solved,
)
from argusjax._dynamics.joints.compliance import ComplianceLaw
from argusjax._dynamics.movers.pd import PDModel
from argusjax._dynamics.tree.jacobians import force_jacobian
from argusjax._dynamics.tree.links import dynamic_links
from argusjax._math.indexing import (
    NONE,
    looked_up,
    quaternions,
    rows,
    scattered,
    summed,
    vectors,
)
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record, select, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

T = TypeVar("T")


@record
class _End:
    """One of each joint's two bodies, in the middle of a substep. Motions are at `position`."""

    position: Vec3  # This is its link's pivot, or the origin of a body that is not dynamic.
    orientation: Quat
    twist: Spatial
    change: Spatial  # The twist changes by this without any constraint.
    acceleration: Spatial  # The body has this at constant joint speeds.


class CompliantConstraint(Constraint):
    def __init__(self, inputs: ConstraintInputs) -> None:
        super().__init__(inputs)
        tree, state = inputs.tree, inputs.state
        self._own = own = np.flatnonzero(tree.compliant)
        self._turning = np.flatnonzero(tree.joints_are("fixed")[own])
        # Each block belongs to this one of the joints. The blocks of the torques come first.
        self._joint = np.concatenate([self._turning, np.arange(len(own))])
        self._alive, self._gravity = (
            rows(state.joints.alive, own),
            Vec3.of(state.parameters.gravity),
        )
        self._bodies, self._aimed = (
            [tree.of_joints(end)[own] for end in ("body", "connected_to")],
            inputs.aimed,
        )
        self._links = [looked_up(dynamic_links(tree), body) for body in self._bodies]
        anchors = zip(
            (state.mounts.anchor, state.mounts.connected_anchor), self._links, strict=True
        )
        self._anchors = [vectors(at, own) - rows(self.links.pivot, link) for at, link in anchors]
        self._neutral = quaternions(state.mounts.orientation, own)
        self._law = ComplianceLaw(tree, state, own, self._links)

    @staticmethod
    def exists(tree: Topology) -> bool:
        return bool(tree.compliant.any())

    def start(self, state: State) -> Accumulated:
        loads = state.joints.reaction_torque, state.joints.reaction_force
        last = masked(self._alive, Spatial(*(vectors(load, self._own) for load in loads)))
        return Accumulated(last * self.unsplit_h, zeros_like(last))

    def detect(self, now: MidstepState, memory: Accumulated) -> tuple[jax.Array, jax.Array]:
        acts = self._alive.any()
        return acts, acts

    def build(
        self, now: MidstepState, free: FreeMotion, memory: Accumulated, detected: jax.Array
    ) -> Built:
        body, other = (self._end(now, free, side) for side in range(2))
        lever = body.orientation.rotate(self._anchors[0])
        shared, own = (
            body.position - other.position + lever,
            other.orientation.rotate(self._anchors[1]),
        )
        levers = lever, select(self._law.is_from_file, own, shared)
        turn = other.orientation * self._neutral * body.orientation.inverse()
        error = Spatial(turn.rotation_vector(), own - shared)
        motions = [
            _motions_at(end, at, now.h) for end, at in zip((body, other), levers, strict=True)
        ]
        velocity, change, drift = jax.tree.map(jnp.subtract, *motions)

        count = 1 + int((self._links[1] != NONE).any())
        links = np.stack(self._links[:count], axis=1)[self._joint]
        arms = jax.tree.map(lambda *parts: jnp.stack(parts, axis=1), *levers[:count])
        is_force = np.arange(len(self._joint)) >= len(self._turning)
        jacobian, mobility = force_jacobian(
            self.tree, free.factor, links, rows(arms, self._joint), is_force
        )
        target, compliance = self._law.equations(now.h, error, velocity, change, drift)
        most = rows(self._alive, self._joint).astype(now.h.dtype) * UNLIMITED
        high = Vec3(most, most, most)
        model = PDModel(
            self._stacked(target.angular, target.linear),
            jnp.ones_like(most),
            self._stacked(*compliance),
            mobility,
            -high,
            high,
        )
        start = self._stacked(memory.last.angular, memory.last.linear).parts()
        blocks = Blocks(jacobian, model, start, len(self._joint))
        return Built(blocks, detected, details=levers)

    def apply(
        self, now: MidstepState, built: Built, solved: Solved, memory: Accumulated
    ) -> tuple[Spatial, Accumulated]:
        blocks, count, turning = Vec3(*solved.impulses), len(self._own), self._turning
        torque = scattered(blocks, turning, count)
        impulses = Spatial(torque, rows(blocks, len(turning) + np.arange(count)))
        on_body, on_other = (
            summed(impulses.force_from(lever), link, len(self.tree.links))
            for lever, link in zip(built.details, self._links, strict=True)
        )
        return on_body - on_other, memory.after(impulses)

    def idle(self, memory: Accumulated) -> Accumulated:
        return memory.idle()

    def store(self, state: State, memory: Accumulated) -> State:
        joints = state.joints
        load = scattered(memory.total * (1 / self.dt), self._own, len(self.tree.joints))
        force = joints.reaction_force + load.linear.array()
        torque = joints.reaction_torque + load.angular.array()
        return replace(state, joints=replace(joints, reaction_force=force, reaction_torque=torque))

    def _end(self, now: MidstepState, free: FreeMotion, side: int) -> _End:
        link, body, frames = self._links[side], self._bodies[side], now.problem.frames
        acceleration = Spatial(now.bias.angular, now.bias.linear + self._gravity)
        moving = _End(frames.position, frames.orientation, now.twist, free.link, acceleration)
        (position, orientation), twist = self._aimed.pose(body), self._aimed.twist(body)
        position = position + twist.linear * now.time
        orientation = Quat.turn(twist.angular * now.time) * orientation
        given = _End(position, orientation, twist, zeros_like(twist), zeros_like(twist))
        return select(link != NONE, rows(moving, link), given)

    def _stacked(self, angular: T, linear: T) -> T:
        """List the angular parts of the fixed joints, and then all linear parts."""
        turning = rows(angular, self._turning) if self._turning.size else None
        return (
            linear
            if turning is None
            else jax.tree.map(lambda *parts: jnp.concatenate(parts), turning, linear)
        )


def _motions_at(end: _End, lever: Vec3, h: jax.Array) -> list[Spatial]:
    """Return a point's twist, its free change, and what the motion itself adds to that in `h`."""
    spin, acceleration = end.twist.angular, end.acceleration.motion_at(lever)
    curving = Spatial(acceleration.angular, acceleration.linear + spin.cross(spin.cross(lever)))
    return [end.twist.motion_at(lever), end.change.motion_at(lever), curving * h]
