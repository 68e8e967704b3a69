"""Attraction: one force and one torque for each dock, equal and opposite, held for a tick.

It steers the relative motion of the two lumps towards one that closes the error, and is no faster
than the caps can brake. What else acts (weight, friction, a wall) is learned from how the motion
differs from what was expected. So a pair does not hang short of its goal, and pulls with its full
cap when it is held back.

Lumps are never heavier than what they are part of, so the gains cannot be too high.
"""

import math
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._docking.alignment import place_sockets, read_rules
from argusjax._docking.groups import Groups, in_reach
from argusjax._dynamics.lumps import alone, label, lumps, welding
from argusjax._math.indexing import (
    Index,
    looked_up,
    rows,
    spatial,
    stacked,
    summed,
    twists,
    vectors,
)
from argusjax._math.lists import total
from argusjax._math.records import Changes, changes, if_needed, masked, record, select
from argusjax._math.solve import TINY, UNIT, Factored3, square_root
from argusjax._math.spatial import Inertia, Spatial
from argusjax._math.vector import Mat3, Sym3, Vec3

# The motion follows the wanted one at this rate (1/s). A quarter of it closes the error without
# overshoot, and a third of it learns the other forces.
_RATE = 50.0


@record
class _Side:
    """One of a dock's two lumps. Where it is held, it has no mobility."""

    center: Vec3
    lightness: jax.Array
    agility: Sym3  # the inverse of its inertia
    hauled: jax.Array  # a guess of the least lightness, with all that is jointed or attracted to it


def attracted(tree: Topology, dt: float, state: State) -> Changes:
    """Add the coming tick's attraction to the bodies' forces."""
    groups = in_reach(tree, state, place_sockets(tree, state), read_rules(tree, state))
    active, bodies, docks = groups.attracting(), state.bodies, state.docks

    def pull() -> Any:
        wrench, memory, loads = _attraction(tree, dt, state, groups, active)
        pulled = active.any(axis=0) & tree.bodies_are("dynamic")[:, None]
        force = jnp.where(pulled, bodies.force + stacked(loads.linear), bodies.force)
        torque = jnp.where(pulled, bodies.torque + stacked(loads.angular), bodies.torque)
        return force, torque, stacked(wrench), stacked(masked(active, memory))

    nothing = jnp.zeros_like(docks.attraction)
    idle = bodies.force, bodies.torque, nothing, nothing
    force, torque, wrench, memory = if_needed(active.any(), pull, idle)
    docks = replace(docks, attracting=active, attraction=wrench, disturbance=memory)
    bodies = replace(bodies, force=force, torque=torque)
    return changes(replace(state, bodies=bodies, docks=docks), state)


def _attraction(
    tree: Topology, dt: float, state: State, groups: Groups, active: jax.Array
) -> tuple[Spatial, Spatial, Spatial]:
    """The wrench on each male side, what the next tick must remember, and each body's load."""
    female_body = looked_up(tree.socket_bodies, groups.female)
    ends = tree.socket_bodies[tree.of_docks("male")], female_body
    male, female = _sides(tree, state, ends, active)
    lightness = male.lightness + female.lightness
    male_point, male_motion, error, motion = _averages(groups)

    # The shared point is nearest to the socket of the lighter side, whose lever is then short.
    share = female.lightness / (lightness + TINY)
    point = male_point + error.linear * share
    female_motion = (male_motion + motion).motion_at(error.linear * (share - 1))
    male_motion = male_motion.motion_at(error.linear * share)
    closing = male_motion - female_motion
    mobility = jax.tree.map(jnp.add, _mobility(male, point), _mobility(female, point))
    moves = active & (lightness > 0)

    follow = 1 - math.exp(-_RATE * dt)
    # Where far more mass may follow, the learning must be that much slower, or it would oscillate.
    learning = (male.hauled + female.hauled) / (lightness + TINY) * (follow / 3 / dt)
    remembered = spatial(state.docks.disturbance) + closing * learning
    other = masked(state.docks.attracting, remembered)
    caps = [
        rows(getattr(state.sockets, f"attraction_{name}"), tree.of_docks("male"))
        for name in ("torque", "force")
    ]
    rate = follow / 4 / dt
    wanted = Spatial(
        _approach(error.angular, rate, mobility.angular, caps[0], other.angular),
        _approach(error.linear, rate, UNIT * lightness, caps[1], other.linear),
    )
    needed = (wanted - closing) * (follow / dt) - other
    unit = Inertia.zero(lightness).with_body(1.0, Vec3(0.0, 0.0, 0.0), UNIT)
    wrench = masked(moves, _capped(select(moves, mobility, unit), needed, *caps))
    expected = closing + (_times(mobility, wrench) + other) * dt

    # Levers are those of the middle of the tick, which keeps the angular momentum.
    drift = male_motion.linear - closing.linear * share
    loads = [_load(tree, dt, state, body, point, drift, wrench) for body in ends]
    return wrench, other - expected * learning, loads[0] - loads[1]


def _averages(groups: Groups) -> tuple[Vec3, Spatial, Spatial, Spatial]:
    """The males' position and motion, the error of the pose, and that of the motion."""
    pairs, counted = groups.pairs, groups.counted()
    weight = counted / jnp.maximum(total(jnp.asarray(counted, jnp.int32)), 1)
    weight = weight.astype(pairs.distance.dtype)
    error = Spatial(pairs.turn.rotation_vector(), pairs.offset)
    values = pairs.male.position, pairs.male.motion, error, pairs.motion
    return jax.tree.map(lambda part: total(part * weight), values)


def _sides(
    tree: Topology, state: State, ends: tuple[Index, Index], active: jax.Array
) -> list[_Side]:
    welded = label(tree, state, welding(tree))
    jointed = label(tree, state, np.ones(len(tree.joints), bool))
    one, other = (welded.of(end) for end in ends)
    apart = ~one.is_one_with(other)
    sides = []
    for end, labels in zip(ends, (one, other), strict=True):
        lump, free = lumps(tree, state, welded, end), apart & ~labels.held
        # Attractions on one lump share its mass, so that their gains do not add up.
        rivals = (labels.lump == one.lump[:, None]) | (labels.lump == other.lump[:, None])
        count = jnp.maximum(total((rivals & active[:, None]).astype(lump.mass.dtype)), 1)
        count = masked(free, count)
        whole = lump.mass
        if not welding(tree).all():
            whole = lumps(tree, state, jointed, end).mass
        agility = Factored3.of(select(free, lump.inertia, UNIT)).inverse() * count
        lightness = count / jnp.where(free, lump.mass, 1)
        hauled = masked(free, 1 / jnp.where(free, whole * count**2, 1))
        sides.append(_Side(lump.center, lightness, agility, hauled))
    return sides


def _mobility(side: _Side, point: Vec3) -> Inertia:
    """From a wrench at the point to the acceleration there, in the form of an inertia."""
    lever = point - side.center
    coupling = side.agility.full().rows_crossed(-lever)
    linear = coupling.transposed().rows_crossed(-lever).upper() + UNIT * side.lightness
    return Inertia(side.agility, coupling, linear)


def _times(mobility: Inertia, wrench: Spatial) -> Spatial:
    coupling: Mat3 = mobility.coupling
    return Spatial(
        mobility.angular @ wrench.angular + coupling @ wrench.linear,
        coupling.transposed() @ wrench.angular + mobility.linear @ wrench.linear,
    )


def _approach(error: Vec3, rate: float, mobility: Sym3, cap: jax.Array, other: Vec3) -> Vec3:
    """The wanted speed: at most that from which half of what is left of the cap stops in time."""
    distance = error.norm()
    strength = jnp.minimum(cap, 1e12) * error.dot(mobility @ error) / (distance**2 + TINY)
    spare = jnp.maximum(strength - other.norm(), 0.2 * strength)
    return (error * rate).within(square_root(spare * distance))


def _capped(
    mobility: Inertia, needed: Spatial, max_torque: jax.Array, max_force: jax.Array
) -> Spatial:
    """The wrench for this acceleration. Where a cap binds, the other part does what it can."""
    torque = mobility.factored().solve(needed).angular.within(max_torque)
    left = needed.linear - mobility.coupling.transposed() @ torque
    force = Factored3.of(mobility.linear).solve(left).within(max_force)
    left = needed.angular - mobility.coupling @ force
    return Spatial(Factored3.of(mobility.angular).solve(left).within(max_torque), force)


def _load(
    tree: Topology, dt: float, state: State, body: Index, point: Vec3, drift: Vec3, wrench: Spatial
) -> Spatial:
    """The wrenches on these bodies, summed at each one's centre of mass."""
    center = alone(state, body).center
    arm = center - vectors(state.bodies.position, body)
    velocity = twists(state.bodies, body).motion_at(arm).linear
    lever = point - center + (drift - velocity) * (dt / 2)
    return summed(wrench.force_from(lever), body, len(tree.bodies))
