"""Attraction: cascaded position and velocity control, with a disturbance observer.

Each dock applies one wrench to its two sides, equal and opposite, and holds it for a tick. Let e
be the error of the pose, v the closing velocity, and W the sum of the two sides' inverse inertias
at the point of application. Then

    dv/dt = W wrench + d,

where d is the acceleration from all else, such as weight, friction or a wall. The position loop
asks for a velocity v* in proportion to e, but for no more than the caps can brake from. The
velocity loop solves W wrench = k (v* - v) - d, within the caps. The observer estimates d, by adding
to it a part of the difference between v and its prediction from the last tick. So a pair does not
hang short of its goal, and pulls with its full cap when it is held back.

A side is the rigid cluster of the socket's body, or the mechanism that it is part of (see
`tree.mobility`). Neither is heavier than the truth, so the gains cannot be too high. If joints tie
both sides to the world, as with a door and its frame, W may have no inverse, and clusters stand in.
"""

import math
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking.alignment import lock_limits, socket_frames
from argusjax._docking.groups import Groups, attraction_groups
from argusjax._docking.resistance import joint_resistances
from argusjax._dynamics.tree.clusters import cluster_inertia, find_clusters, lone_bodies, welding
from argusjax._dynamics.tree.mobility import link_mobilities, moved, response
from argusjax._math.indexing import Index, looked_up, rows, summed, vectors
from argusjax._math.records import if_needed, masked, record, select
from argusjax._math.solve import TINY, UNIT, Factored3, square_root
from argusjax._math.spatial import Inertia, Spatial
from argusjax._math.vector import Sym3, Vec3

# This is the velocity loop's bandwidth, in 1/s. The position loop has a quarter of it, which damps
# the error critically, and the observer has a third.
_BANDWIDTH = 50.0


@record
class _Side:
    """One of a dock's two sides. The inverses are zero for a side that cannot move."""

    center: Vec3
    inverse_mass: jax.Array
    mobility: Inertia  # This inverse spatial inertia, at the centre, maps a wrench to a motion.
    least_inverse_mass: jax.Array  # This estimate counts all that is jointed or attracted to it.


def apply_attraction(tree: Topology, dt: float, state: State) -> State:
    """Add the coming tick's attraction to the bodies' forces and torques."""
    groups = attraction_groups(tree, state, socket_frames(tree, state), lock_limits(tree, state))
    active, bodies, docks = groups.attracting(), state.bodies, state.docks

    def attract() -> tuple[jax.Array, ...]:
        wrench, observer, loads = _control(tree, dt, state, groups, active)
        loads = masked(tree.bodies_are("dynamic"), loads)
        force, torque = bodies.force + loads.linear.array(), bodies.torque + loads.angular.array()
        return force, torque, wrench.array(), masked(active, observer).array()

    zeros = jnp.zeros_like(docks.attraction)
    idle: tuple[jax.Array, ...] = bodies.force, bodies.torque, zeros, zeros
    force, torque, wrench, observer = if_needed(active.any(), attract, idle)
    return replace(
        state,
        bodies=replace(bodies, force=force, torque=torque),
        docks=replace(docks, attracting=active, attraction=wrench, disturbance=observer),
    )


def _control(
    tree: Topology, dt: float, state: State, groups: Groups, active: jax.Array
) -> tuple[Spatial, Spatial, Spatial]:
    """Return the wrench on each male side, the observer's next state, and each body's load."""
    male_socket = tree.of_docks("male")
    bodies = tree.socket_bodies[male_socket], looked_up(tree.socket_bodies, groups.female)
    male, female = _sides(tree, dt, state, bodies, active)
    inverse_mass = male.inverse_mass + female.inverse_mass
    male_point, male_twist, error, relative_twist = _mean_of_pairs(groups)

    # The wrench acts nearest to the socket of the lighter side, whose lever is then short.
    share = female.inverse_mass / (inverse_mass + TINY)
    point = male_point + error.linear * share
    female_twist = (male_twist + relative_twist).motion_at(error.linear * (share - 1))
    male_twist = male_twist.motion_at(error.linear * share)
    closing = male_twist - female_twist
    mobility = jax.tree.map(jnp.add, *(moved(s.mobility, point - s.center) for s in (male, female)))
    moves = active & (inverse_mass > 0)

    # If far more mass may follow a cluster, the observer must be that much slower to be stable.
    gain = (1 - math.exp(-_BANDWIDTH * dt)) / dt
    mass_ratio = (male.least_inverse_mass + female.least_inverse_mass) / (inverse_mass + TINY)
    observer_gain = mass_ratio * (gain / 3)
    # The observer's state is the last estimate, less its gain times the predicted velocity.
    estimate = Spatial.of(state.docks.disturbance) + closing * observer_gain
    disturbance = masked(state.docks.attracting, estimate)

    max_torque = rows(state.sockets.attraction_torque, male_socket)
    max_force = rows(state.sockets.attraction_force, male_socket)
    wanted = Spatial(
        _approach(error.angular, gain / 4, mobility.angular, max_torque, disturbance.angular),
        _approach(error.linear, gain / 4, UNIT * inverse_mass, max_force, disturbance.linear),
    )
    acceleration = (wanted - closing) * gain - disturbance
    unit = Inertia.zero(inverse_mass).with_body(1.0, Vec3(0.0, 0.0, 0.0), UNIT)
    invertible = select(moves, mobility, unit)
    wrench = masked(moves, _capped_wrench(invertible, acceleration, max_torque, max_force))
    predicted = closing + (response(mobility, wrench) + disturbance) * dt

    point_velocity = male_twist.linear - closing.linear * share
    loads = [_body_loads(tree, dt, state, body, point, point_velocity, wrench) for body in bodies]
    return wrench, disturbance - predicted * observer_gain, loads[0] - loads[1]


def _mean_of_pairs(groups: Groups) -> tuple[Vec3, Spatial, Spatial, Spatial]:
    """Return the males' mean position and twist, and the mean errors of pose and of twist."""
    pairs = groups.pairs
    counted = jnp.asarray(groups.attracted_pairs(), pairs.distance.dtype)
    weight = counted / jnp.maximum(counted.sum(axis=0), 1)
    error = Spatial(pairs.rotation.rotation_vector(), pairs.offset)
    values = pairs.male.position, pairs.male.twist, error, pairs.twist
    return jax.tree.map(lambda part: (part * weight).sum(axis=0), values)


def _sides(
    tree: Topology, dt: float, state: State, bodies: tuple[Index, Index], active: jax.Array
) -> list[_Side]:
    """Return the male and the female side of each dock."""
    welded = find_clusters(tree, state, welding(tree))
    jointed = find_clusters(tree, state, np.ones(len(tree.joints), bool))
    male, female = (welded.of(body) for body in bodies)
    apart = ~male.is_one_with(female)
    sides, is_jointed = [], []
    for body, own in zip(bodies, (male, female), strict=True):
        cluster, free = cluster_inertia(tree, state, welded, body), apart & ~own.held
        # The docks that pull on one cluster split its mass, so that their gains do not add up.
        shared = (own.label == male.label[:, None]) | (own.label == female.label[:, None])
        count = (shared & active[:, None]).sum(axis=0, dtype=cluster.mass.dtype)
        count = masked(free, jnp.maximum(count, 1))
        whole_mass = cluster.mass
        if not welding(tree).all():
            whole_mass = cluster_inertia(tree, state, jointed, body).mass
        inverse_mass = count / jnp.where(free, cluster.mass, 1)
        inverse_inertia = Factored3.of(select(free, cluster.inertia, UNIT)).inverse() * count
        side = _Side(
            center=cluster.center,
            inverse_mass=inverse_mass,
            mobility=Inertia(inverse_inertia, Inertia.zero(count).coupling, UNIT * inverse_mass),
            least_inverse_mass=masked(free, 1 / jnp.where(free, whole_mass * count**2, 1)),
        )
        sides.append(side)
        is_jointed.append(free & (jointed.of(body).held | (whole_mass > cluster.mass)))
    if welding(tree).all():
        return sides

    wholes = [jointed.of(body) for body in bodies]
    floats = active & ~wholes[0].is_one_with(wholes[1])
    counts = []
    for own, wanted in zip(wholes, is_jointed, strict=True):
        shared = (own.label == wholes[0].label[:, None]) | (own.label == wholes[1].label[:, None])
        count = (shared & active[:, None]).sum(axis=0, dtype=sides[0].inverse_mass.dtype)
        counts.append(masked(floats & wanted, count))
    mechanisms = partial(_with_mechanisms, tree, dt, state, bodies, sides, counts)
    return if_needed((counts[0] + counts[1] > 0).any(), mechanisms, sides)


def _with_mechanisms(
    tree: Topology,
    dt: float,
    state: State,
    bodies: tuple[Index, Index],
    sides: list[_Side],
    counts: list[jax.Array],
) -> list[_Side]:
    """Give each side with a count the mobility of its mechanism, where that is the smaller."""
    mobilities, frames = link_mobilities(tree, state, joint_resistances(tree, dt, state))
    better = []
    for body, side, count in zip(bodies, sides, counts, strict=True):
        mobility, pivot = rows((mobilities, frames.position), looked_up(tree.body_links, body))
        mobility = jax.tree.map(partial(jnp.multiply, count), moved(mobility, side.center - pivot))
        inverse_mass = jnp.maximum(mobility.linear.trace(), 0) * (1 / 3)
        least = jnp.minimum(side.least_inverse_mass, inverse_mass / jnp.maximum(count, 1) ** 3)
        own = _Side(side.center, inverse_mass, mobility, least)
        better.append(select((count > 0) & (inverse_mass < side.inverse_mass), own, side))
    return better


def _approach(error: Vec3, gain: float, mobility: Sym3, cap: jax.Array, disturbance: Vec3) -> Vec3:
    """Return the velocity that the position loop asks for.

    With an acceleration a to spare, half of a stops a speed of sqrt(a * distance) in time.
    """
    distance = error.norm()
    strongest = jnp.minimum(cap, 1e12) * error.dot(mobility @ error) / (distance**2 + TINY)
    spare = jnp.maximum(strongest - disturbance.norm(), 0.2 * strongest)
    return (error * gain).within(square_root(spare * distance))


def _capped_wrench(
    mobility: Inertia, acceleration: Spatial, max_torque: jax.Array, max_force: jax.Array
) -> Spatial:
    """Return the wrench for this acceleration. If one part is capped, the other makes up for it."""
    torque = mobility.factored().solve(acceleration).angular.within(max_torque)
    residual = acceleration.linear - mobility.coupling.transposed() @ torque
    force = Factored3.of(mobility.linear).solve(residual).within(max_force)
    residual = acceleration.angular - mobility.coupling @ force
    return Spatial(Factored3.of(mobility.angular).solve(residual).within(max_torque), force)


def _body_loads(
    tree: Topology,
    dt: float,
    state: State,
    body: Index,
    point: Vec3,
    point_velocity: Vec3,
    wrench: Spatial,
) -> Spatial:
    """Return the sum of the docks' wrenches on each body, about its centre of mass."""
    center = lone_bodies(state, body).center
    arm = center - vectors(state.bodies.position, body)
    velocity = state.bodies.twist(body).motion_at(arm).linear
    # The lever is taken at the middle of the tick, which keeps the angular momentum.
    lever = point - center + (point_velocity - velocity) * (dt / 2)
    return summed(wrench.force_from(lever), body, len(tree.bodies))
