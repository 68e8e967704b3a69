"""Turning one contact point into a block: its Jacobian, its target velocity and its warm start.

A contact is *speculative* (Catto 2013): shapes that are still apart may close their gap by the
middle of the next substep, and no more. So nothing is too fast or too thin to be stopped. An
overlap is pushed out by Baumgarte's stabilisation, at a bounded speed.
"""

from dataclasses import replace
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._collision.narrow_phase import ContactPoint, Contacts
from argusjax._collision.shapes import FAR, MAX_POINTS
from argusjax._data.geometry import FIRST, GEOMETRIC_MEAN, GIVEN, LARGER, SECOND, SMALLER
from argusjax._data.state import Slots
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.compliance import give_of, push_rate, shape_trees
from argusjax._dynamics.constraints.friction import ContactModel
from argusjax._dynamics.constraints.friction_axes import Ellipses, friction_axes, row_directions
from argusjax._dynamics.constraints.heaps import HeapCensus, with_contact
from argusjax._dynamics.constraints.turning_friction import TurningContactModel
from argusjax._dynamics.forces.contact_points import reads_points
from argusjax._dynamics.tree.colliders import Colliders, shape_links
from argusjax._dynamics.tree.jacobians import Jacobian, MassFactor, Side, wrench_jacobian
from argusjax._math.indexing import NONE, take
from argusjax._math.lists import first_reaching, row_at
from argusjax._math.records import Scalar, if_needed, masked, record, select, zeros_like
from argusjax._math.solve import TINY, square_root
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Mat3, Vec3

# Overlap is pushed out at this speed at most (m/s). Gravity stops a body as soon as the push's rate
# does, so nothing is thrown.
PUSH_SPEED = 0.5
# A contact gives way by a share of the speed that its impulse would give the bodies. That share
# grows between these depths (m), which bounds the force on what is crushed.
_SOFTNESS, _CRUSHED_SOFTNESS, _CRUSH_DEPTHS = 1e-8, 1e-2, (0.005, 0.03)
# A tree may outweigh a contact's effective mass by these factors.
_LIGHT, _VERY_LIGHT = 100.0, 1000.0
# Slower impacts (m/s) do not bounce, so that a bouncing body comes to rest.
BOUNCE_SPEED = 0.2
# Shapes closer than this (m) touch, with or without a force.
TOUCH_GAP = 1e-4
# A contact whose normal is this much harder to move than its tangents is left to the joints.
_IMMOVABLE = 1e-6


@record
class ContactInputs:
    """What all contacts of a substep share."""

    colliders: Colliders
    centers: Vec3  # These are the shapes' centres.
    arms: Vec3  # These lead from the links' pivots to those centres.
    long_axes: Vec3  # These are the shapes' z axes.
    spins: Vec3  # These are their angular velocities without any constraint.
    tree_masses: jax.Array  # These are the masses of their whole trees.
    factor: MassFactor
    contacts: Contacts
    last: Slots
    h: jax.Array


@record
class ContactFrame:
    """Where a contact is, and what else must be known of it after the solve."""

    key: jax.Array
    shapes: jax.Array  # (2,)
    levers: Vec3  # (2,): These lead from the pivots of the shapes' links to the point.
    axes: Mat3  # Its rows are the normal and two tangents.
    is_close: jax.Array  # The shapes touch even without an impulse.
    rebound: jax.Array
    ellipses: Ellipses | None
    free_gap: jax.Array | None  # A trigger's gap ends the substep at this, without constraints.
    is_loose: jax.Array | None  # It is on no jointed body, in a scene that may have a heap.
    place: Any = None  # This is the point in the world and its gap, if the scene `reads_points`.


@record
class Census:
    """What the contacts so far say about the difficulty of their solve."""

    is_stiff: Scalar  # One joins two trees that forces move, or is far lighter than one.
    is_light: Scalar
    heap: HeapCensus


NO_CONTACTS = Census(np.False_, np.False_, HeapCensus(np.int32(0), np.False_))


def contact_block(tree: Topology, inputs: ContactInputs, census: Census, slot: jax.Array) -> Any:
    """Return the Jacobian, the model, the warm start and the frame of the contact in this slot."""
    point, last, h = inputs.contacts.nth(slot), inputs.last, inputs.h
    pair = point.key // MAX_POINTS
    shapes = jnp.stack([take(end, pair) for end in (tree.pairs.first, tree.pairs.second)])
    to_second = jax.tree.map(lambda part: part[1] - part, take(inputs.centers, shapes))
    levers = take(inputs.arms, shapes) + to_second + point.lever
    axes, ellipses = friction_axes(tree, pair, point.normal, take(inputs.long_axes, shapes[1]))

    solid = ~take(tree.of_shapes("trigger"), shapes).any()
    forces, torques = row_directions(tree, axes, ellipses)
    jacobian = _jacobian(tree, inputs.factor, shapes, levers, forces, torques)
    mobility = jacobian.mobilities()
    live = solid & (mobility.xx > _IMMOVABLE * mobility.trace() + TINY)

    has_moved = row_at(last.key, slot) != point.key
    place = if_needed(has_moved, lambda: first_reaching(last.key, point.key), slot)
    known = live & (take(last.key, place) == point.key)
    start = masked(known, axes @ take(Vec3.of(last.impulse), place)).parts()
    target, rebound = _least_speed(point.gap, h), jnp.zeros_like(point.gap)
    is_loaded = known
    if tree.bouncy:
        restitution = jnp.maximum(*take(inputs.colliders.geometry.restitution, shapes))
        begun = masked(known, take(last.rebound, place))
        target, rebound = _bounce(point, restitution, begun, target, h)
        # A bounce is no steady load, so the contact does not give way under it.
        is_loaded &= begun == 0

    along, *across = (forces @ point.velocity).parts()
    friction = _friction(tree, inputs.colliders, pair, shapes)
    crushed = jnp.clip((-point.gap - _CRUSH_DEPTHS[0]) / np.ptp(_CRUSH_DEPTHS).item(), 0, 1)
    crush = (_SOFTNESS + _CRUSHED_SOFTNESS * crushed**2) * mobility.xx
    springs = take((last.sinking, last.softness, last.creeps), place)
    sinking, softness, creeps = masked(is_loaded, springs)
    steady, give = give_of(h, sinking, softness, creeps, crush)
    model: Any = ContactModel.of(
        mobility, Vec3(along - target + steady, *across), friction, give, live
    )
    if torques is not None:
        spins = take(inputs.spins, shapes)
        spin = torques @ jax.tree.map(lambda part: part[1] - part[0], spins)
        lengths = take((tree.pairs.torsional, tree.pairs.rolling.max(axis=1)), pair)
        model = TurningContactModel.of(model, jacobian, spin, *(a.astype(h.dtype) for a in lengths))
        start += masked(known, axes @ take(Vec3.of(last.torque), place)).parts()

    tops, roots = take(shape_trees(tree), shapes), jacobian.root_links
    bridges = live & ((tops[0] != tops[1]) | (roots[0] != roots[-1])) & (tops != NONE).all()
    lightness = masked(live, take(inputs.tree_masses, shapes).max() * mobility.xx)
    is_stiff, is_light = bridges | (lightness > _VERY_LIGHT), lightness > _LIGHT
    is_close, free_gap = point.gap < jnp.where(solid, TOUCH_GAP, 0), None
    if tree.of_shapes("trigger").any():
        free_gap = jnp.where(solid, FAR, point.gap + h / 2 * along)
    load = start[0] * mobility.xx / h
    heap, is_loose = with_contact(tree, census.heap, inputs.tree_masses, shapes, load)
    census = Census(census.is_stiff | is_stiff, census.is_light | is_light, heap)
    frame = ContactFrame(
        point.key, shapes, levers, axes, is_close, rebound, ellipses, free_gap, is_loose
    )
    if reads_points(tree):
        frame = replace(frame, place=(take(inputs.centers, shapes[1]) + point.lever, point.gap))
    return census, (jacobian, model, start, frame)


def _jacobian(
    tree: Topology,
    factor: MassFactor,
    shapes: jax.Array,
    levers: Vec3,
    forces: Mat3,
    torques: Mat3 | None,
) -> Jacobian:
    own = shape_links(tree)
    links = take(own, shapes)
    ends = [
        (links[k], jnp.full_like(forces.x.x, sign), jax.tree.map(itemgetter(k), levers))
        for k, sign in enumerate((-1, 1))
    ]
    if not ((own[tree.pairs.first] != NONE) & (own[tree.pairs.second] != NONE)).any():
        ends = [select(links[0] != NONE, *ends)]
    sides = []
    for link, sign, lever in ends:
        pushes = [axis * sign for axis in (forces.x, forces.y, forces.z)]
        wrenches = [Spatial(lever.cross(force), force) for force in pushes]
        if torques is not None:
            turns = [axis * sign for axis in (torques.x, torques.y, torques.z)]
            wrenches += [Spatial(torque, zeros_like(torque)) for torque in turns]
        sides.append(Side(link, wrenches))
    return wrench_jacobian(tree, factor, sides)


def _friction(
    tree: Topology, colliders: Colliders, pair: jax.Array, shapes: jax.Array
) -> jax.Array:
    first, second = take(colliders.friction, shapes)
    by_rule = {
        GEOMETRIC_MEAN: lambda: square_root(first * second),
        LARGER: lambda: jnp.maximum(first, second),
        SMALLER: lambda: jnp.minimum(first, second),
        FIRST: lambda: first,
        SECOND: lambda: second,
        GIVEN: lambda: take(tree.pairs.friction.astype(first.dtype), pair),
    }
    usual, *others = np.unique(tree.pairs.rule).tolist()
    friction = by_rule[usual]()
    for rule in others:
        friction = jnp.where(take(tree.pairs.rule, pair) == rule, by_rule[rule](), friction)
    return friction


def _least_speed(gap: jax.Array, h: jax.Array) -> jax.Array:
    """Return the least velocity along the normal."""
    return jnp.where(gap < 0, jnp.minimum(-gap * push_rate(h), PUSH_SPEED), -gap * (1 / h))


def _bounce(
    point: ContactPoint, restitution: jax.Array, begun: jax.Array, target: jax.Array, h: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Return the least velocity in this substep, and that in the next if a bounce begins now.

    The impact falls somewhere within the coming move. So that move takes the mean of the way in
    and the way out, which ends it in the right place, and the next one takes the way out.
    """
    assert point.arrival is not None
    closing = -point.velocity.dot(point.normal)
    gain, gap = closing + point.arrival, jnp.maximum(point.gap, 0)
    fast = -point.arrival > jnp.maximum(BOUNCE_SPEED, 2 * jnp.abs(gain))
    hits = fast & (gap < closing * h) & (restitution > 0) & (begun == 0)
    share = gap / (jnp.where(hits, closing, 1) * h)
    out = restitution * (closing + gain * (share - 0.5))
    mean = (1 - share) * (out - gain * (1 - share) / 2) - gap / h
    target = jnp.where(hits, jnp.maximum(target, mean), target)
    target = jnp.where(begun > 0, jnp.maximum(target, begun), target)
    return target, masked(hits, jnp.maximum(out - gain * (1.5 - share), 0))
