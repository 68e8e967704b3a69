"""The parts of the leapfrog rule that need no solve (Hairer, Lubich and Wanner 2006, section I.1).

A substep moves the positions half way, changes the velocities there, and moves on with the new
ones. That is second order and does not drain a pendulum's energy, for one solve of the tree.
"""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._data.state import Bodies
from argusjax._data.topology import Topology
from argusjax._dynamics.tree.kinematics import Frames, moved
from argusjax._dynamics.tree.links import Links, Placement, Velocity, ball_spin
from argusjax._dynamics.tree.traversal import per_tree
from argusjax._math.lists import for_each_chosen
from argusjax._math.quaternion import Quat
from argusjax._math.records import record, select, zeros_like
from argusjax._math.solve import TINY, Factored3
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3

Rate = TypeVar("Rate", jax.Array, Vec3)

# A change of velocity that turns a link by more than this in a substep (rad) is not resolved.
_RESOLVED_TURN = 0.05
_GYROSCOPIC_ITERATIONS = 4


@record
class History:
    """The last two changes of velocity, the latest first."""

    joint: tuple[jax.Array, jax.Array]
    spin: tuple[Vec3, Vec3]  # These are the changes of a free root's angular velocity.

    def after(self, change: Velocity) -> "History":
        return History((change.joint, self.joint[0]), (change.root.angular, self.spin[0]))


@record
class Motion:
    placement: Placement
    velocity: Velocity


@per_tree
def integrate_positions(
    tree: Topology, links: Links, at: Placement, velocity: Velocity, h: jax.Array
) -> Placement:
    """Move at constant velocity for `h` seconds."""
    travel, rotation = at.travel + velocity.joint * h, at.rotation
    if tree.balls.size:
        ball = tree.links_are("ball")
        turned = (rotation * Quat.small_turn(ball_spin(tree, velocity.joint) * h)).normalized()
        rotation = select(ball & (tree.of_links("part") == 0), turned, rotation)
        travel = jnp.where(ball, 0, travel)

    floats, motion = ~links.jointed, velocity.root
    if links.closing is not None:
        floats |= links.closing.dot(links.closing) > 0
        motion = motion + links.closing

    def floated(link: tuple[Quat, Vec3, Spatial]) -> tuple[Quat, Vec3]:
        rotation, offset, motion = link
        turned = (Quat.quick_turn(motion.angular * h) * rotation).normalized()
        return turned, offset + motion.linear * h

    pose = rotation, at.offset
    return Placement(travel, *for_each_chosen(floats, floated, (*pose, motion), pose))


def integrate_velocities(velocity: Velocity, gyroscopic: Vec3, change: Velocity) -> Velocity:
    root = Spatial(velocity.root.angular + gyroscopic, velocity.root.linear) + change.root
    return Velocity(velocity.joint + change.joint, root)


def midstep_velocity(velocity: Velocity, history: History, h: jax.Array) -> Velocity:
    """Extrapolate to the middle of the substep, where the velocity-dependent forces are taken."""
    spin = _extrapolated(velocity.root.angular, *history.spin, h)
    rates = _extrapolated(velocity.joint, *history.joint, h)
    return Velocity(rates, Spatial(spin, velocity.root.linear))


def _extrapolated(velocity: Rate, last_change: Rate, change_before: Rate, h: jax.Array) -> Rate:
    """Any two weights that sum to 1/2 are second order.

    The weights (1/2, 0) slowly feed a precessing body, and these leave it slightly damped. Changes
    that are too violent for the substep predict nothing, so they fade out.
    """

    def square(value: Rate) -> jax.Array:
        return value.dot(value) if isinstance(value, Vec3) else value * value

    violence = (square(last_change) + square(change_before)) * (h / _RESOLVED_TURN) ** 2
    return velocity + (last_change * 0.75 - change_before * 0.25) * (1 / (1 + violence))


def gyroscopic_change(chosen: jax.Array, frames: Frames, spin: Vec3, h: jax.Array) -> Vec3:
    """Return what the gyroscopic torque adds to the angular velocity of the chosen lone bodies.

    `spin` should hold half of what other torques will add, which makes the whole second order.
    This iterates the implicit midpoint rule for Euler's equations and restores the energy each
    time, so that no body is too thin. Faster bodies are left to `tumbling`.
    """

    def change(body: tuple[Sym3, Vec3]) -> Vec3:
        inertia, spin = body[0] * (1 / (body[0].trace() + TINY)), body[1]
        factored, energy = Factored3.of(inertia), spin.dot(inertia @ spin) + TINY

        def iterate(after: Vec3, _: None) -> tuple[Vec3, None]:
            middle = (spin + after) * 0.5
            after = spin - factored.solve(middle.cross(inertia @ middle)) * h
            return after * jnp.sqrt(energy / (after.dot(inertia @ after) + TINY)), None

        return lax.scan(iterate, spin, length=_GYROSCOPIC_ITERATIONS)[0] - spin

    return for_each_chosen(chosen, change, (frames.inertia, spin), zeros_like(spin))


def move_kinematic_bodies(tree: Topology, bodies: Bodies, h: float, substeps: int) -> Bodies:
    """Carry kinematic bodies through a tick, in the same half steps that their links take."""
    kinematic = tree.bodies_are("kinematic")
    if not kinematic.any():
        return bodies
    half = Quat.quick_turn(Vec3.of(bodies.angular_velocity) * (h / 2)).normalized()
    start = Quat.of(bodies.orientation)
    turned = lax.scan(lambda turned, _: (half * turned, None), start, length=2 * substeps)[0]
    position = bodies.position + bodies.velocity * (h * substeps)
    return moved(bodies, kinematic, position=position, orientation=turned.normalized().array())
