"""Impulses that act at once, by one solve of the tree without time passing.

The same solve shares out whatever of the bodies' velocities the joints forbid, as in a plastic
collision: the momentum of that excess is the impulse. Motors, friction and limits do not take part,
and act from the next substep.
"""

from dataclasses import replace

import jax.numpy as jnp

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.tree.articulated_inertia import (
    LinearJoint,
    articulated_inertia,
    velocity_changes,
)
from argusjax._dynamics.tree.composite import link_momentum
from argusjax._dynamics.tree.kinematics import forward_kinematics, link_velocities, write_bodies
from argusjax._dynamics.tree.links import (
    Links,
    Placement,
    Velocity,
    link_bodies,
    movable_links,
    read_links,
    write_joints,
)
from argusjax._dynamics.tree.loops import WeldTargets, close_loops, relative_velocity
from argusjax._math.indexing import rows
from argusjax._math.records import masked
from argusjax._math.spatial import Spatial


def apply_impulses(tree: Topology, state: State, impulses: Spatial | None) -> State:
    """Give the bodies these impulses at their centres of mass, and velocities that joints allow."""
    links, placement, velocity = read_links(tree, state)
    if impulses is not None:
        impulses = rows(impulses, link_bodies(tree, links.twins)[0]) * links.share
    velocity = velocity_after_impulses(tree, state, links, placement, velocity, impulses)[0]
    joints, balls = write_joints(tree, state, placement, velocity)
    bodies = write_bodies(tree, state.bodies, links, placement, velocity)
    return replace(
        state,
        joints=replace(state.joints, velocity=joints.velocity),
        balls=replace(state.balls, angular_velocity=balls.angular_velocity),
        bodies=replace(
            state.bodies, velocity=bodies.velocity, angular_velocity=bodies.angular_velocity
        ),
    )


def velocity_after_impulses(
    tree: Topology,
    state: State,
    links: Links,
    placement: Placement,
    velocity: Velocity,
    given: Spatial | None,
) -> tuple[Velocity, Spatial | None]:
    """Return the velocities after an impulse on each link, and the impulses of the welds."""
    frames = forward_kinematics(tree, links, placement)
    actual = state.bodies.twist(link_bodies(tree, links.twins)[0])
    allowed = link_velocities(tree, links, frames, velocity)
    excess = actual.motion_at(frames.orientation.rotate(links.pivot)) - allowed
    impulses = link_momentum(links, frames, excess)
    if given is not None:
        impulses = impulses + given.force_from(frames.center)

    zero, armature = (
        jnp.zeros_like(links.mass),
        rows(state.parameters.armature, tree.of_links("joint")),
    )
    unresisting = LinearJoint(zero + movable_links(tree, links), armature, zero, zero)
    inertias, bias = articulated_inertia(tree, links, frames, impulses, unresisting)
    response, welds = velocity_changes(tree, links, frames, inertias, bias), None
    if tree.weld_count:
        targets = WeldTargets(relative_velocity(tree, links, frames, allowed) * -1.0, None)
        response, welded = close_loops(tree, links, frames, inertias, response, targets)
        welds = welded.impulses
    root = velocity.root + masked(links.free, response.link)
    return Velocity(velocity.joint + response.joint, root), welds
