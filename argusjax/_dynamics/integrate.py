"""Advancing positions, and the parts of the velocity update that need no solve."""

from typing import TypeVar

import jax
import jax.numpy as jnp

from argusjax._data.state import Bodies
from argusjax._data.topology import Topology
from argusjax._dynamics.kinematics import Frames, moved
from argusjax._dynamics.links import Links, Placement, Velocity, ball_spin
from argusjax._math.indexing import stacked
from argusjax._math.quaternion import Quat
from argusjax._math.records import if_needed, masked, select
from argusjax._math.solve import TINY, UNIT, Factored3
from argusjax._math.vector import Vec3

Rate = TypeVar("Rate", jax.Array, Vec3)

_RESOLVED_TURN = 0.05  # rad: a change of velocity times the substep
_SPIN_ITERATIONS = 4


def drift(tree: Topology, links: Links, at: Placement, velocity: Velocity, h: float) -> Placement:
    """Move at constant velocity for a time `h`."""
    travel, rotation = at.travel + velocity.joint * h, at.rotation
    if tree.balls.size:
        ball = tree.links_are("ball")
        turned = (rotation * Quat.small_turn(ball_spin(tree, velocity.joint) * h)).normalized()
        rotation = select((ball & (tree.of_links("part") == 0))[:, None], turned, rotation)
        travel = jnp.where(ball[:, None], 0, travel)

    loose, motion = ~links.jointed, velocity.root
    if links.creep is not None:
        loose |= links.creep.dot(links.creep) > 0
        motion = motion + links.creep

    def move_loose() -> tuple[Quat, Vec3]:
        turned = (Quat.small_turn(motion.angular * h) * rotation).normalized()
        return select(loose, (turned, at.offset + motion.linear * h), (rotation, at.offset))

    return Placement(travel, *if_needed(loose.any(), move_loose, (rotation, at.offset)))


def foreseen(velocity: Rate, last_change: Rate, change_before: Rate, h: float) -> Rate:
    """The velocity at mid-step, which the velocity-dependent forces need.

    Any two weights that sum to 1/2 are second order. (1/2, 0) slowly feeds a precessing body, and
    these leave it slightly damped. Changes too violent for the substep foretell nothing.
    """

    def square(value: Rate) -> jax.Array:
        return value.dot(value) if isinstance(value, Vec3) else value * value

    wild = (square(last_change) + square(change_before)) * (h / _RESOLVED_TURN) ** 2
    return velocity + (last_change * 0.75 - change_before * 0.25) * (1 / (1 + wild))


def ball_lag(tree: Topology, links: Links, rates: jax.Array) -> jax.Array | None:
    """The acceleration that three hinges in series have, and a ball joint has not."""
    if not tree.balls.size:
        return None
    spin = ball_spin(tree, rates)
    return links.axis.dot(Vec3(spin.y * spin.z, -spin.x * spin.z, spin.x * spin.y))


def free_spin(links: Links, frames: Frames, spin: Vec3, h: float) -> Vec3:
    """What gyroscopic torque adds to the spin of each lone body over a substep.

    This iterates the implicit midpoint rule and restores the energy each time, so that no spin is
    too fast and no body too thin.
    """

    def change() -> Vec3:
        inertia = select(links.lone, frames.inertia, UNIT)
        inertia = inertia * (1 / (inertia.trace() + TINY))
        factored = Factored3.of(inertia)
        energy = spin.dot(inertia @ spin) + TINY

        def iterate(after: Vec3, _: None) -> tuple[Vec3, None]:
            middle = (spin + after) * 0.5
            after = spin - factored.solve(middle.cross(inertia @ middle)) * h
            return after * jnp.sqrt(energy / (after.dot(inertia @ after) + TINY)), None

        return masked(links.lone, jax.lax.scan(iterate, spin, length=_SPIN_ITERATIONS)[0] - spin)

    return if_needed(links.lone.any(), change)


def move_kinematic(tree: Topology, bodies: Bodies, h: float, substeps: int) -> Bodies:
    """Carry kinematic bodies through a tick, in the same half steps that their links take."""
    kinematic = tree.bodies_are("kinematic")
    if not kinematic.any():
        return bodies
    half = Quat.small_turn(Vec3(*bodies.angular_velocity) * (h / 2)).normalized()
    start = Quat(bodies.orientation[0], Vec3(*bodies.orientation[1:]))
    turned = jax.lax.scan(lambda turned, _: (half * turned, None), start, length=2 * substeps)[0]
    return moved(
        bodies,
        kinematic,
        position=bodies.position + bodies.velocity * (h * substeps),
        orientation=stacked(turned.normalized()),
    )
