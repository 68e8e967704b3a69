"""Changes that take no time: placing bodies by their joints, and impulses."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.articulated import Row, factor, spread
from argusjax._dynamics.carrying import with_welds_met
from argusjax._dynamics.drives import read_drives
from argusjax._dynamics.kinematics import link_velocities, momentum, place, write_bodies
from argusjax._dynamics.links import Links, Placement, Velocity, carried, read_links, write_joints
from argusjax._dynamics.loops import WeldTargets, close_loops, relative_velocity
from argusjax._math.indexing import in_step_layout, pick, twists
from argusjax._math.records import masked, select_worlds
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


def placed_by_joints(tree: Topology, state: State, worlds: jax.Array) -> State:
    """Bring the bodies of the chosen worlds in line with their joints."""
    return select_worlds(worlds, in_step_layout(partial(_placed, tree), state), state)


def _placed(tree: Topology, state: State) -> State:
    links, placement, velocity = read_links(tree, state)
    if tree.weld_count:
        placement, velocity = with_welds_met(tree, links, placement, velocity)
    return replace(state, bodies=write_bodies(tree, state.bodies, links, placement, velocity))


def reconciled(tree: Topology, state: State, worlds: jax.Array) -> State:
    """Share out whatever of the bodies' velocities the joints forbid, as in a plastic collision."""
    nothing = jnp.zeros_like(state.bodies.force)
    return struck(tree, state, worlds, nothing, nothing)


def struck(
    tree: Topology, state: State, worlds: jax.Array, linear: jax.Array, angular: jax.Array
) -> State:
    """Give the bodies `(worlds, bodies, 3)` impulses, at their centres of mass.

    The result is also `reconciled`. Motors, friction and limits act from the next substep.
    """
    impulses = Spatial(Vec3(*angular.T), Vec3(*linear.T))
    after = in_step_layout(lambda inside: struck_block(tree, inside, impulses), state)
    return select_worlds(worlds, after, state)


def struck_block(tree: Topology, state: State, impulses: Spatial | None) -> State:
    """`struck` for all worlds, in the step's layout."""
    links, placement, velocity = read_links(tree, state)
    if impulses is not None:
        impulses = pick(impulses, carried(tree, links)[0]) * links.share
    velocity = jolted(tree, state, links, placement, velocity, impulses)[0]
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


def jolted(
    tree: Topology,
    state: State,
    links: Links,
    placement: Placement,
    velocity: Velocity,
    given: Spatial | None,
) -> tuple[Velocity, Spatial | None]:
    """The links' velocities after impulses per link, and the impulses of the welds."""
    frames = place(tree, links, placement)
    actual = twists(state.bodies, carried(tree, links)[0])
    allowed = link_velocities(tree, links, frames, velocity)
    excess = actual.motion_at(frames.orientation.rotate(links.pivot)) - allowed
    impulses = momentum(links.mass, frames, excess)
    if given is not None:
        impulses = impulses + given.force_from(frames.center)

    drives = read_drives(tree, state, links)
    zero = jnp.zeros_like(links.mass)
    unresisted = Row(drives.movable.astype(zero.dtype), drives.armature, zero, zero)
    factors, gathered = factor(tree, links, frames, impulses, unresisted)
    response, welds = spread(tree, links, frames, factors, gathered), None
    if tree.weld_count:
        target = WeldTargets(relative_velocity(tree, links, frames, allowed) * -1.0, None)
        response, welded = close_loops(tree, links, frames, factors, response, target)
        welds = welded.impulses
    root = velocity.root + masked(links.free, response.link)
    return Velocity(velocity.joint + response.joint, root), welds
