"""Where the links are, and how they move, given the joints' coordinates."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import Bodies
from argusjax._data.topology import Topology
from argusjax._dynamics.links import Links, Placement, Velocity
from argusjax._dynamics.sweep import sweep_down
from argusjax._math.indexing import NONE, pick, stacked
from argusjax._math.quaternion import IDENTITY, Quat
from argusjax._math.records import masked, record, select
from argusjax._math.spatial import Axis, Spatial, rotated_inertia
from argusjax._math.vector import Sym3, Vec3


@record
class Frames:
    """The links in the world's axes."""

    orientation: Quat
    position: Vec3  # of the pivot
    arm: Vec3  # from the parent's pivot to this one
    axis: Axis
    center: Vec3  # of mass, from the pivot
    moment: Vec3  # that, times the mass
    inertia: Sym3  # about the pivot
    creep: Spatial | None
    swept: Vec3 | None  # the velocity that the creep's turn gives the pivot, at the end of a slide


def place(tree: Topology, links: Links, placement: Placement) -> Frames:
    zero = jnp.zeros_like(links.mass[0])
    turns = tree.links_are("revolute", "ball").astype(zero.dtype)
    slides = tree.links_are("prismatic").astype(zero.dtype)

    def visit(parent: tuple[Quat, Vec3], inputs: Any) -> tuple[tuple[Quat, Vec3], Frames]:
        link, local, turn, slide = inputs
        above, start = select(link.inherits, parent, (IDENTITY, link.base))
        coordinate = link.coordinate + local.travel
        own = Quat.about(link.axis, coordinate * turn)
        orientation = above * (local.rotation * own)
        matrix = orientation.matrix()
        direction = matrix @ link.axis
        arm = above.rotate(local.offset)
        if slides.any():
            axis = Axis(direction * turn, direction * slide)
            arm = arm + direction * (coordinate * slide)
        else:
            axis = Axis(direction * turn, None)
        inertia = rotated_inertia(matrix, link.inertia)
        center = matrix @ link.center
        creep = swept = None
        if link.creep is not None:
            creep = Spatial(above.rotate(link.creep.angular), above.rotate(link.creep.linear))
            if axis.slide is not None:
                swept = creep.angular.cross(axis.slide * coordinate)
                creep = replace(creep, linear=creep.linear + swept)
        moment = center * link.mass
        frames = Frames(orientation, start + arm, arm, axis, center, moment, inertia, creep, swept)
        return (orientation, frames.position), frames

    origin = Vec3(zero, zero, zero)
    return sweep_down(tree, visit, (Quat(zero, origin), origin), (links, placement, turns, slides))


def link_velocities(tree: Topology, links: Links, frames: Frames, velocity: Velocity) -> Spatial:
    """Each link's spin, and the velocity of its pivot."""

    def visit(parent: Spatial, inputs: Any) -> tuple[Spatial, Spatial]:
        inherits, frame, own = inputs
        carried = select(inherits, parent.motion_at(frame.arm), own.root)
        twist = frame.axis.added(carried, own.joint)
        if frame.creep is not None:
            twist = twist + frame.creep
        return twist, twist

    zero = Spatial.full(jnp.zeros_like(links.mass[0]))
    return sweep_down(tree, visit, zero, (links.inherits, frames, velocity))


def write_bodies(
    tree: Topology, bodies: Bodies, links: Links, placement: Placement, velocity: Velocity
) -> Bodies:
    """The bodies with every live dynamic one where its link is."""
    frames = place(tree, links, placement)
    twist = link_velocities(tree, links, frames, velocity)
    to_origin = -frames.orientation.rotate(links.pivot)
    twist = twist.motion_at(to_origin)
    dynamic = tree.bodies_are("dynamic")
    own = np.where(dynamic, tree.body_links, NONE)
    return moved(
        bodies,
        dynamic,
        position=stacked(pick(frames.position + to_origin, own)),
        orientation=stacked(pick(frames.orientation, own)),
        velocity=stacked(pick(twist.linear, own)),
        angular_velocity=stacked(pick(twist.angular, own)),
    )


def moved(bodies: Bodies, chosen: np.ndarray, **fields: jax.Array) -> Bodies:
    """The bodies, with new fields for the chosen ones that are alive."""
    mask = bodies.alive & chosen[:, None]
    new = {name: jnp.where(mask, value, getattr(bodies, name)) for name, value in fields.items()}
    return replace(bodies, **new)


@record
class Bias:
    """What velocities and gravity do while no joint and no root accelerates."""

    acceleration: Spatial  # of each pivot, less gravity
    push: Spatial  # the force left unbalanced on each link, about its pivot


def bias(
    tree: Topology, links: Links, frames: Frames, velocity: Velocity, lag: Any, gravity: Vec3
) -> Bias:
    """The outward half of Newton and Euler's recursion.

    `lag` is taken off the acceleration along each joint; see `integrate.ball_lag`.
    """
    zero = jnp.zeros_like(links.mass[0])
    still = Vec3(zero, zero, zero)

    def visit(parent: tuple[Vec3, Spatial], inputs: Any) -> tuple[tuple[Vec3, Spatial], Bias]:
        link, frame, own, lag = inputs
        root = (own.root.angular, Spatial(still, -gravity))
        carried, above = select(link.inherits, parent, root)
        arm: Vec3 = masked(link.inherits, frame.arm)
        turning = frame.axis.turn * own.joint
        spin = carried + turning
        angular = above.angular + carried.cross(turning)
        linear = above.linear + above.angular.cross(arm) + carried.cross(carried.cross(arm))
        if frame.axis.slide is not None:
            linear = linear + carried.cross(frame.axis.slide * (2 * own.joint))
        if (creep := frame.creep) is not None:
            angular = angular + (carried - turning).cross(creep.angular)
            linear = linear + carried.cross(creep.linear * 2)
            if frame.swept is not None and frame.axis.slide is not None:
                linear = linear + creep.angular.cross(
                    frame.swept + frame.axis.slide * (2 * own.joint)
                )
            spin = spin + creep.angular
        if lag is not None:
            angular = angular - frame.axis.turn * lag

        moment = frame.moment
        force = linear * link.mass + angular.cross(moment) + spin.cross(spin.cross(moment))
        # A lone body's gyroscopic torque is left to `integrate.free_spin`.
        gyroscopic = spin.cross(masked(~link.lone, frame.inertia @ spin))
        torque = frame.inertia @ angular + gyroscopic + moment.cross(linear)
        push = link.load.force_from(frame.center) - Spatial(torque, force)
        acceleration = Spatial(angular, linear)
        return (spin, acceleration), Bias(acceleration, push)

    return sweep_down(tree, visit, (still, Spatial.full(zero)), (links, frames, velocity, lag))


def momentum(mass: jax.Array, frames: Frames, twist: Spatial) -> Spatial:
    """The momentum of each link, about its pivot."""
    moment = frames.moment
    return Spatial(
        frames.inertia @ twist.angular + moment.cross(twist.linear),
        twist.linear * mass + twist.angular.cross(moment),
    )
