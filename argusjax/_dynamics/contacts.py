"""Contacts as blocks of three rows.

A contact is *speculative*: shapes that are still apart may close their gap by the next mid-step,
and no more. So nothing is too fast or too thin to be stopped.
"""

from functools import partial
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._collision.narrow import Found, Point
from argusjax._collision.solids import MAX_POINTS
from argusjax._data.geometry import FIRST, GEOMETRIC_MEAN, GIVEN, LARGER, SECOND
from argusjax._data.state import Slots
from argusjax._data.topology import Topology
from argusjax._dynamics.block_laws import ContactLaw
from argusjax._dynamics.gauss_seidel import Blocks
from argusjax._dynamics.rows import Paths, Rows, Side, link_rows
from argusjax._dynamics.shapes import Surfaces, shape_links
from argusjax._math.indexing import NONE
from argusjax._math.lists import first_reaching, scan_used, take
from argusjax._math.records import masked, record, select
from argusjax._math.solve import TINY, square_root
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Mat3, Vec3

# Overlap is pushed out at this rate (1/s), up to this speed (m/s). Gravity stops a body as soon as
# that rate does, so nothing is thrown.
_PUSH_RATE, PUSH_SPEED = 20.0, 0.5
# The rate halves under a load that would give the bodies this acceleration (m/s²). The iteration
# passes such loads slowly, and the full rate would shake a heavy body on a light one.
_HEAVY_LOAD = 100.0
# A contact that bears a load is left where it is within this gap or overlap (m). Correcting every
# error of the iteration would feed it back, and rock a tall stack.
_SLOP = 2e-4
_ROUNDING = 2e-5  # m
# A contact gives way by a share of the speed that its impulse would give the bodies. That share
# grows between these depths (m), which bounds the force on what is crushed.
_SOFTNESS, _CRUSHED_SOFTNESS, _CRUSH_DEPTHS = 1e-6, 1e-2, (0.005, 0.03)
# Slower impacts (m/s) do not bounce, so that a bouncing body comes to rest.
BOUNCE_SPEED = 0.2
# Shapes closer than this (m) touch, with or without a force.
TOUCH_GAP = 1e-4
# A contact whose normal is this much harder to move than its tangents is left to the joints.
_IMMOVABLE = 1e-6


@record
class Sites:
    """`(slots, ..., worlds)`: where the contacts are."""

    key: jax.Array
    shapes: jax.Array  # (slots, 2, worlds)
    levers: Vec3  # likewise: from the pivots of their links
    axes: Mat3  # its rows are the normal and two tangents
    close: jax.Array  # they touch even without an impulse
    bridges: jax.Array  # they join two trees that forces move
    rebound: jax.Array


@record
class Surroundings:
    """What a contact needs to know to become a block."""

    surfaces: Surfaces
    centers: Vec3  # of the shapes
    arms: Vec3  # from their links' pivots to those
    paths: Paths
    found: Found
    last: Slots


def contact_blocks(tree: Topology, h: float, around: Surroundings) -> tuple[Blocks, Any, Sites]:
    """The blocks, the impulses that they start from, and their sites."""
    used = jnp.minimum(around.found.count.max(), tree.contact_budget)
    slots = jnp.arange(tree.contact_budget, dtype=jnp.int32)
    rows, law, start, sites = scan_used(partial(_block, tree, h), around, None, slots, used)[1]
    return Blocks(rows, law, used), start, sites


def _block(tree: Topology, h: float, around: Surroundings, _: None, slot: jax.Array) -> Any:
    point = around.found.nth(slot)
    pair = point.key // MAX_POINTS
    shapes = jnp.stack([take(end, pair) for end in (tree.pairs.first, tree.pairs.second)])
    centers = take(around.centers, shapes)
    apart = jax.tree.map(lambda part: part[1] - part, centers)
    levers = take(around.arms, shapes) + apart + point.lever
    axes = Mat3(point.normal, *_tangents(point))

    solid = ~take(tree.of_shapes("trigger"), shapes).any(axis=0)
    rows = _rows(tree, around.paths, shapes, levers, axes)
    mobility = rows.mobilities()
    live = solid & (mobility.xx > _IMMOVABLE * mobility.trace() + TINY)

    place = first_reaching(around.last.key, point.key)
    known = live & (take(around.last.key, place) == point.key)
    start = masked(known, axes @ take(Vec3(*around.last.impulse), place)).parts()
    target, rebound = (
        _closing_speed(point.gap, start[0] * mobility.xx, h),
        jnp.zeros_like(point.gap),
    )
    if tree.bouncy:
        restitution = take(around.surfaces.geometry.restitution, shapes)
        begun = masked(known, take(around.last.rebound, place))
        target, rebound = _bounce(point, jnp.maximum(*restitution), begun, target, h)

    along, *across = (axes @ point.velocity).parts()
    friction = _friction(tree, around.surfaces, pair, shapes)
    crushed = jnp.clip((-point.gap - _CRUSH_DEPTHS[0]) / np.ptp(_CRUSH_DEPTHS).item(), 0, 1)
    softness = _SOFTNESS + _CRUSHED_SOFTNESS * crushed**2
    law = ContactLaw.of(mobility, Vec3(along - target, *across), friction, softness, live)
    close = ~solid | (point.gap < TOUCH_GAP)
    tops = take(_tops(tree), shapes)
    two_trees = (tops[0] != tops[1]) | (rows.root_links[0] != rows.root_links[-1])
    bridges = live & two_trees & (tops != NONE).all(axis=0)
    return None, (rows, law, start, Sites(point.key, shapes, levers, axes, close, bridges, rebound))


def _tops(tree: Topology) -> np.ndarray:
    """For each shape, the first link of its tree as declared, or NONE."""
    tops: list[int] = []
    for index, link in enumerate(tree.links):
        tops.append(index if link.parent == NONE else tops[link.parent])
    return np.array([*tops, NONE], np.int32)[shape_links(tree)]


def _tangents(point: Point) -> tuple[Vec3, Vec3]:
    """Two unit vectors across the normal: the x and y of the least turn from ±z to it."""
    n = point.normal
    sign = jnp.where(n.z < 0, -1, jnp.ones_like(n.z))
    scale = 1 / (1 + jnp.abs(n.z))
    shear = -n.x * n.y * scale
    return (
        Vec3(1 - n.x * n.x * scale, shear, -sign * n.x),
        Vec3(shear, 1 - n.y * n.y * scale, -sign * n.y),
    )


def _rows(tree: Topology, paths: Paths, shapes: jax.Array, levers: Vec3, axes: Mat3) -> Rows:
    own = shape_links(tree)
    links = take(own, shapes)
    ends = [
        (links[k], jnp.full_like(axes.x.x, sign), jax.tree.map(itemgetter(k), levers))
        for k, sign in enumerate((-1, 1))
    ]
    if not ((own[tree.pairs.first] != NONE) & (own[tree.pairs.second] != NONE)).any():
        ends = [select(links[0] != NONE, *ends)]
    sides = []
    for link, sign, lever in ends:
        forces = [axis * sign for axis in (axes.x, axes.y, axes.z)]
        sides.append(Side(link, [Spatial(lever.cross(force), force) for force in forces]))
    return link_rows(tree, paths, sides)


def _friction(tree: Topology, surfaces: Surfaces, pair: jax.Array, shapes: jax.Array) -> jax.Array:
    first, second = take(surfaces.friction, shapes)
    by_rule = {
        GEOMETRIC_MEAN: lambda: square_root(first * second),
        LARGER: lambda: jnp.maximum(first, second),
        FIRST: lambda: first,
        SECOND: lambda: second,
        GIVEN: lambda: take(tree.pairs.friction.astype(first.dtype), pair),
    }
    usual, *others = np.unique(tree.pairs.rule).tolist()
    friction = by_rule[usual]()
    for rule in others:
        friction = jnp.where(take(tree.pairs.rule, pair) == rule, by_rule[rule](), friction)
    return friction


def _closing_speed(gap: jax.Array, load: jax.Array, h: float) -> jax.Array:
    """The least velocity along the normal. `load` is the speed that the last impulse is worth."""
    excess = gap - jnp.clip(gap, -_SLOP, _SLOP)
    rate = _PUSH_RATE / (1 + _PUSH_RATE * h + jnp.maximum(load, 0) * (1 / (h * _HEAVY_LOAD)))
    settling = jnp.minimum(-excess * rate, PUSH_SPEED)
    return jnp.where((load > 0) | (gap < _ROUNDING), settling, -gap / h)


def _bounce(
    point: Point, restitution: jax.Array, begun: jax.Array, target: jax.Array, h: float
) -> tuple[jax.Array, jax.Array]:
    """The least velocity in this substep, and that in the next if a bounce begins now.

    The impact falls somewhere within the coming drift. So that drift takes the mean of the way in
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
