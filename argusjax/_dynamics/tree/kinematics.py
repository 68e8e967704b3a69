"""Forward kinematics: where the links are, and how they move, given the joints' coordinates.

Both are outward passes. A link's pose is its parent's, then its joint's fixed offset, then the
joint's own turn or slide. Its velocity is its parent's at its pivot, plus the joint's.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import Bodies
from argusjax._data.topology import Topology
from argusjax._dynamics.tree.links import Links, Placement, Velocity, dynamic_links
from argusjax._dynamics.tree.traversal import outward_pass, per_tree
from argusjax._math.indexing import rows
from argusjax._math.quaternion import IDENTITY, Quat
from argusjax._math.records import record, select
from argusjax._math.spatial import Axis, Inertia, Spatial, rotated_inertia
from argusjax._math.vector import Sym3, Vec3


@record
class Frames:
    """The links in the world's axes."""

    orientation: Quat
    position: Vec3  # This is the pivot's.
    arm: Vec3  # This leads from the parent's pivot to the link's.
    axis: Axis
    center: Vec3  # This leads from the pivot to the centre of mass.
    moment: Vec3  # This is `center` times the mass.
    inertia: Sym3  # This is about the pivot.
    closing: Spatial | None  # A new connection moves the link at this rate, to close its gap.
    closing_swing: Vec3 | None  # This part of that comes from turning the length of a slide.
    added: Inertia | None = None  # Implicit drag adds this to the inertia that the solve sees.


@per_tree
def forward_kinematics(tree: Topology, links: Links, placement: Placement) -> Frames:
    zero = links.zero
    turns = tree.links_are("revolute", "ball").astype(zero.dtype)
    slides = tree.links_are("prismatic").astype(zero.dtype)

    def visit(parent: tuple[Quat, Vec3], inputs: Any) -> tuple[tuple[Quat, Vec3], Frames]:
        link, local, turn, slide = inputs
        above, start = select(link.inherits, parent, (IDENTITY, link.base))
        coordinate = link.coordinate + local.travel
        orientation = above * (local.rotation * Quat.about(link.axis, coordinate * turn))
        matrix = orientation.matrix()
        direction, arm = matrix @ link.axis, above.rotate(local.offset)
        axis = Axis(direction * turn, direction * slide if slides.any() else None)
        if axis.slide is not None:
            arm = arm + axis.slide * coordinate
        closing = swing = None
        if link.closing is not None:
            closing = Spatial(above.rotate(link.closing.angular), above.rotate(link.closing.linear))
            if axis.slide is not None:
                swing = closing.angular.cross(axis.slide * coordinate)
                closing = replace(closing, linear=closing.linear + swing)
        position, center = start + arm, matrix @ link.center
        moment, inertia = center * link.mass, rotated_inertia(matrix, link.inertia)
        frame = Frames(orientation, position, arm, axis, center, moment, inertia, closing, swing)
        return (orientation, position), frame

    origin = Vec3(zero, zero, zero)
    return outward_pass(
        tree, visit, (Quat(zero, origin), origin), (links, placement, turns, slides)
    )


@per_tree
def link_velocities(tree: Topology, links: Links, frames: Frames, velocity: Velocity) -> Spatial:
    """Return each link's angular velocity, and the velocity of its pivot."""

    def visit(parent: Spatial, inputs: Any) -> tuple[Spatial, Spatial]:
        inherits, frame, own = inputs
        twist = frame.axis.added(select(inherits, parent.motion_at(frame.arm), own.root), own.joint)
        if frame.closing is not None:
            twist = twist + frame.closing
        return twist, twist

    return outward_pass(tree, visit, Spatial.full(links.zero), (links.inherits, frames, velocity))


def write_bodies(
    tree: Topology, bodies: Bodies, links: Links, placement: Placement, velocity: Velocity
) -> Bodies:
    """Put every live dynamic body where its link is."""
    frames = forward_kinematics(tree, links, placement)
    to_origin = -frames.orientation.rotate(links.pivot)
    twist = link_velocities(tree, links, frames, velocity).motion_at(to_origin)
    own = dynamic_links(tree)
    return moved(
        bodies,
        tree.bodies_are("dynamic"),
        position=rows(frames.position + to_origin, own).array(),
        orientation=rows(frames.orientation, own).array(),
        velocity=rows(twist.linear, own).array(),
        angular_velocity=rows(twist.angular, own).array(),
    )


def moved(bodies: Bodies, chosen: np.ndarray, **fields: jax.Array) -> Bodies:
    """Give new fields to the chosen bodies that are alive."""
    mask = (bodies.alive & chosen)[:, None]
    new = {name: jnp.where(mask, value, getattr(bodies, name)) for name, value in fields.items()}
    return replace(bodies, **new)
