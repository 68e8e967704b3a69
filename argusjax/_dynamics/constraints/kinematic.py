"""Kinematic joints, which dictate a body's pose.

Each has a *kinematic target*, a hidden body that goes evenly to the commanded pose within the tick.
Without a cap, an ordinary joint ties the body to that target, which is exact at any mass. With a
cap, they are tied by a force-limited weld, like Box2D's motor joint, and that is this constraint.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._data.state import Bodies, KinematicJoints, State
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
from argusjax._dynamics.constraints.weld import WeldModel, as_blocks, from_blocks, weld_jacobian
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._math.indexing import NONE, looked_up, rows, scattered, vectors, with_vectors
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, zeros_like
from argusjax._math.solve import TINY, square_root
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3

# A body that lags makes up this share of the way in a substep, if its cap can brake it in time.
_CATCH_UP = 0.5


def aim_kinematic_targets(tree: Topology, dt: float, state: State) -> Bodies:
    """Give each kinematic target the velocity that takes it to the commanded pose."""
    bodies, joints, target = (
        state.bodies,
        state.kinematic_joints,
        tree.of_kinematic_joints("target"),
    )
    if not tree.kinematic_joints:
        return bodies
    position, orientation = bodies.pose(target)
    turn = (Quat.of(joints.orientation) * orientation.inverse()).rotation_vector()
    way = Spatial(masked(_turns(tree), turn), Vec3.of(joints.position) - position)
    twist = masked(joints.alive, way * (1 / dt))
    return replace(
        bodies,
        velocity=with_vectors(bodies.velocity, target, twist.linear),
        angular_velocity=with_vectors(bodies.angular_velocity, target, twist.angular),
    )


def with_reactions(
    tree: Topology, joints: KinematicJoints, reaction: Spatial | None
) -> KinematicJoints:
    """Report what the ordinary joints bear. `KinematicConstraint.store` adds the rest."""
    load = Spatial.full(jnp.zeros_like(joints.max_force))
    if reaction is not None:
        joint = tree.of_kinematic_joints("joint")
        fixed = np.where(looked_up(tree.joints_are("fixed"), joint, False), joint, NONE)
        load = Spatial(rows(reaction.angular, fixed), rows(reaction.linear, joint))
    return replace(joints, force=load.linear.array(), torque=load.angular.array())


class KinematicConstraint(Constraint):
    def __init__(self, inputs: ConstraintInputs) -> None:
        super().__init__(inputs)
        tree, state, joints = inputs.tree, inputs.state, inputs.state.kinematic_joints
        self._own = own = _capped(tree)
        self._link = tree.body_links[tree.of_kinematic_joints("body")[own]]
        target, alive = tree.of_kinematic_joints("target")[own], rows(joints.alive, own)
        self._position, self._orientation = state.bodies.pose(target)
        self._motion = inputs.aimed.twist(target)
        self._last_motion = state.bodies.twist(target)
        self._turns = alive & _turns(tree)[own]
        self._moves = alive & (tree.of_kinematic_joints("joint")[own] == NONE)
        torque = masked(self._turns, rows(joints.max_torque, own))
        force = masked(self._moves, rows(joints.max_force, own))
        self._cap = jnp.concatenate([torque, force])
        zero, gravity = jnp.zeros_like(force), Vec3.of(state.parameters.gravity).norm()
        self._weight = jnp.concatenate([zero, zero + gravity])

    @staticmethod
    def exists(tree: Topology) -> bool:
        return bool(_capped(tree).size)

    def start(self, state: State) -> Accumulated:
        joints = state.kinematic_joints
        torque, force = vectors(joints.torque, self._own), vectors(joints.force, self._own)
        last = Spatial(masked(self._turns, torque), masked(self._moves, force)) * self.unsplit_h
        return Accumulated(last, zeros_like(last))

    def detect(self, now: MidstepState, memory: Accumulated) -> tuple[jax.Array, jax.Array]:
        acts = (self._cap > 0).any()
        return acts, acts

    def build(
        self, now: MidstepState, free: FreeMotion, memory: Accumulated, detected: jax.Array
    ) -> Built:
        levers = self._levers(now.problem.frames)
        jacobian, mobility = weld_jacobian(self.tree, free, [(self._link, levers)])
        actual = as_blocks(rows(now.twist + free.link, self._link).motion_at(levers))
        wanted = self._wanted_velocity(now, levers, mobility)
        model = WeldModel.of(mobility, actual - wanted, now.h * self._cap)
        return Built(
            Blocks(jacobian, model, as_blocks(memory.last).parts(), len(self._cap)), detected
        )

    def apply(
        self, now: MidstepState, built: Built, solved: Solved, memory: Accumulated
    ) -> tuple[Spatial, Accumulated]:
        impulses = from_blocks(solved.impulses)
        at_pivots = impulses.force_from(self._levers(now.problem.frames))
        return scattered(at_pivots, self._link, len(self.tree.links)), memory.after(impulses)

    def idle(self, memory: Accumulated) -> Accumulated:
        return memory.idle()

    def store(self, state: State, memory: Accumulated) -> State:
        joints = state.kinematic_joints
        load = scattered(memory.total * (1 / self.dt), self._own, len(self.tree.kinematic_joints))
        force, torque = joints.force + load.linear.array(), joints.torque + load.angular.array()
        return replace(state, kinematic_joints=replace(joints, force=force, torque=torque))

    def _levers(self, frames: Frames) -> Vec3:
        """Return the way from each link's pivot to its body's origin."""
        return -rows(frames.orientation, self._link).rotate(rows(self.links.pivot, self._link))

    def _wanted_velocity(self, now: MidstepState, levers: Vec3, mobility: Sym3) -> Vec3:
        """Follow the target and close the gap to it, no faster than the cap can stop."""
        frames, link, motion = now.problem.frames, self._link, self._motion
        aim = Quat.turn(motion.angular * now.time) * self._orientation
        turn = (aim * rows(frames.orientation, link).inverse()).rotation_vector()
        way = self._position - rows(frames.position, link) + motion.linear * now.time - levers
        error, target = as_blocks(Spatial(turn, way)), as_blocks(motion)

        def stoppable(way: Vec3) -> jax.Array:
            """Half of what the weight leaves of the cap stops this speed within the way."""
            distance = way.norm()
            direction = way * (1 / (distance + TINY))
            strength = jnp.minimum(self._cap, 1 / TINY) * direction.dot(mobility @ direction)
            return square_root(jnp.maximum(strength - self._weight, 0.2 * strength) * distance)

        wanted = target + (error * (_CATCH_UP / now.h)).within(stoppable(error))
        # A target that has jumped may well stay where it is.
        ahead = error + target * (self.dt - now.time)
        return wanted.within(as_blocks(self._last_motion).norm() + stoppable(ahead))


def _turns(tree: Topology) -> NDArray[np.bool_]:
    return tree.of_kinematic_joints("control_orientation") == 1


def _capped(tree: Topology) -> NDArray[np.int_]:
    joint = tree.of_kinematic_joints("joint")
    swivels = looked_up(tree.joints_are("ball"), joint, False)
    return np.flatnonzero((joint == NONE) | (swivels & _turns(tree)))
