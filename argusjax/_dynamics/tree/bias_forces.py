"""Gravity, and the Coriolis, centrifugal and gyroscopic forces.

This is the outward pass of the recursive Newton-Euler algorithm (Featherstone 2008, section 5.3),
with every joint's and root's acceleration set to zero. Gravity enters as an upward acceleration of
the roots. With `ω`, `α` and `a` a link's angular velocity and its two accelerations, `m` its mass,
`c` its first moment and `I` its inertia, all about its pivot, that motion takes

    force = m a + α × c + ω × (ω × c)        torque = I α + ω × I ω + c × a.

Whatever of that the applied load does not supply is left for the solve to turn into acceleration.
"""

from typing import Any

import jax

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._dynamics.tree.links import Links, Velocity, ball_spin
from argusjax._dynamics.tree.traversal import outward_pass, per_tree
from argusjax._math.records import masked, record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class Bias:
    acceleration: Spatial  # This is each pivot's, less gravity.
    force: Spatial  # This is left unbalanced on each link, about its pivot.


@per_tree
def bias_forces(
    tree: Topology, links: Links, frames: Frames, velocity: Velocity, gravity: Vec3
) -> Bias:
    still = Vec3(links.zero, links.zero, links.zero)

    def visit(parent: tuple[Vec3, Spatial], inputs: Any) -> tuple[tuple[Vec3, Spatial], Bias]:
        link, frame, own, excess = inputs
        carried, above = select(link.inherits, parent, (own.root.angular, Spatial(still, -gravity)))
        arm: Vec3 = masked(link.inherits, frame.arm)
        turning = frame.axis.turn * own.joint
        sliding = None if frame.axis.slide is None else frame.axis.slide * (2 * own.joint)
        spin = carried + turning
        angular = above.angular + carried.cross(turning)
        linear = above.linear + above.angular.cross(arm) + carried.cross(carried.cross(arm))
        if sliding is not None:
            linear = linear + carried.cross(sliding)
        if (closing := frame.closing) is not None:
            spin = spin + closing.angular
            angular = angular + (carried - turning).cross(closing.angular)
            linear = linear + carried.cross(closing.linear * 2)
            if sliding is not None:
                linear = linear + closing.angular.cross(frame.closing_swing + sliding)
        if excess is not None:
            angular = angular - frame.axis.turn * excess

        moment = frame.moment
        force = linear * link.mass + angular.cross(moment) + spin.cross(spin.cross(moment))
        # A lone body's gyroscopic torque is left to `integration.gyroscopic_change`.
        gyroscopic = spin.cross(masked(~link.lone, frame.inertia @ spin))
        torque = frame.inertia @ angular + gyroscopic + moment.cross(linear)
        unbalanced = link.load.force_from(frame.center) - Spatial(torque, force)
        acceleration = Spatial(angular, linear)
        return (spin, acceleration), Bias(acceleration, unbalanced)

    inputs = links, frames, velocity, _gimbal_excess(tree, links, velocity.joint)
    return outward_pass(tree, visit, (still, Spatial.full(links.zero)), inputs)


def _gimbal_excess(tree: Topology, links: Links, rates: jax.Array) -> jax.Array | None:
    """Return the acceleration that three hinges in series have, and a ball joint has not."""
    if not tree.balls.size:
        return None
    spin = ball_spin(tree, rates)
    return links.axis.dot(Vec3(spin.y * spin.z, -spin.x * spin.z, spin.x * spin.y))
