"""Gathering each joint's motor, passive terms and limits into its model for a substep."""

from dataclasses import replace

import jax
import jax.numpy as jnp

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.joints.geometric_stiffness import bending_inertia, steadied
from argusjax._dynamics.joints.holding import HoldingMotors
from argusjax._dynamics.joints.limit import read_limits
from argusjax._dynamics.joints.model import EffectiveInertia, JointModel, JointTerms
from argusjax._dynamics.joints.motor_inertia import docked_inertia, locked_inertia
from argusjax._dynamics.joints.passive import read_passive
from argusjax._dynamics.joints.servo import read_servo_motors
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._dynamics.tree.links import Links, Placement, movable_links
from argusjax._math.records import if_needed
from argusjax._math.solve import TINY


class JointDrives:
    """What stays the same of the joints through a tick."""

    def __init__(
        self, tree: Topology, dt: float, h: float, state: State, links: Links, at: Placement
    ) -> None:
        self._tree, self._links, movable = tree, links, movable_links(tree, links)
        motor, passive = read_servo_motors(tree, dt, state, movable), read_passive(tree, state)
        self._terms = JointTerms(movable, motor, passive, read_limits(tree, state, h))
        self._holding = HoldingMotors(tree, state, links, motor)
        self._needs_inertia = motor.by_inertia | self._holding.holds
        self._docked = docked_inertia(tree, state, links, at, self._needs_inertia)
        self._bending = bending_inertia(tree, links, at) + 4 * passive.armature
        turning = links.axis.dot(links.inertia @ links.axis)
        self._own_inertia = jnp.where(tree.links_are("prismatic"), links.mass, turning)

    def estimate(self, last: EffectiveInertia) -> EffectiveInertia:
        """Start from the last substep's figures. What hangs on a link only adds to its inertia."""
        return replace(last, inertia=jnp.maximum(last.inertia, self._own_inertia) + TINY)

    def model(
        self,
        h: jax.Array,
        at: Placement,
        frames: Frames,
        velocity: jax.Array,
        estimate: EffectiveInertia,
        tension: jax.Array,
    ) -> JointModel:
        tree, links, terms, inertia = self._tree, self._links, self._terms, estimate.inertia
        locked = if_needed(self._needs_inertia.any(), lambda: locked_inertia(tree, links, frames))
        if self._docked is not None:
            locked = jnp.where(self._docked > 0, self._docked, locked)
            inertia = jnp.maximum(inertia, self._docked)
        locked = locked + terms.passive.armature
        passive = terms.passive.with_ball_springs(tree, links, at)
        terms = replace(terms, motor=terms.motor.scaled(locked), passive=passive)
        joints = terms.model(h, velocity, at.travel, inertia)
        if tree.joints_are("revolute", "prismatic").any():
            motor = self._holding.model(joints.motor, h, velocity, at.travel, locked)
            joints = replace(joints, motor=motor)
        return steadied(tree, joints, self._bending, h * tension)
