"""The narrow phase, which turns the near pairs into speculative contact points.

Each pair's test gives a manifold. A point of it becomes a contact if its gap, less the distance
that the shapes would close in this substep, is within reach. That reach allows for the solve to
change their velocities. The solver then limits the approach to the gap, so shapes stop before they
penetrate (Catto 2013, Continuous Collision).
"""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp

from argusjax._collision import convex, heightfield, hull
from argusjax._collision.broad_phase import SPARE_SPEED, Family, PlacedShapes, families
from argusjax._collision.hull.lockstep import scan_in_lockstep
from argusjax._collision.shapes import MAX_POINTS, Manifold, Terrain
from argusjax._data.geometry import Geometry
from argusjax._data.topology import Topology
from argusjax._math.indexing import take
from argusjax._math.lists import first_reaching, running_count, scan_used
from argusjax._math.records import if_needed, record
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# A family has room for this many near pairs per unit of the contact budget, and at least so many.
_PAIRS_PER_CONTACT, _LEAST_PAIRS = 2, 32
# Other contacts may turn this share of a point's speed towards its normal.
_DEFLECTION = 0.25
# Heightfields and hulls are searched this many substeps ahead, which covers that deflection too.
_LOOK_AHEAD = 1.5


@record
class ContactPoint:
    """One point of a manifold, with what the solver needs to know about it."""

    key: jax.Array  # The key is the pair times MAX_POINTS, plus the slot in its manifold.
    gap: jax.Array  # The pair's margin has been subtracted.
    normal: Vec3
    lever: Vec3  # The lever runs from the second shape's centre to the point.
    velocity: Vec3  # This is the unconstrained velocity of the second shape relative to the first.
    # This is the normal velocity before the substep, or None if no shape has restitution.
    arrival: jax.Array | None


@record
class Contacts:
    """The manifolds of all near pairs, in a list for each family."""

    points: tuple[ContactPoint, ...]
    so_far: tuple[jax.Array, ...]  # These count the contacts up to each point, through all lists.
    crowded: jax.Array  # This is true if some near pairs had no room.

    @property
    def count(self) -> jax.Array:
        return self.so_far[-1][-1]

    def nth(self, index: jax.Array) -> ContactPoint:
        """The contact with this index, or zeros if there are not that many."""
        point, before = None, jnp.zeros_like(self.count)
        for points, so_far in zip(self.points, self.so_far, strict=True):
            here = (before <= index) & (index < so_far[-1])
            point = if_needed(here, partial(_nth, points, so_far, index), point)
            before = so_far[-1]
        return cast(ContactPoint, point)


def _nth(points: ContactPoint, so_far: jax.Array, index: jax.Array) -> ContactPoint:
    return take(points, first_reaching(so_far, index + 1))


def find_contacts(
    tree: Topology,
    h: jax.Array,
    geometry: Geometry,
    shapes: PlacedShapes,
    free: Spatial,
    near: tuple[jax.Array, ...],
    reach: jax.Array,
) -> Contacts:
    """Test the near pairs. `free` is each shape's unconstrained velocity after this substep."""
    room = max(_PAIRS_PER_CONTACT * tree.contact_budget, _LEAST_PAIRS)
    count, crowded = jnp.int32(0), jnp.array(False)
    parts = []
    manifolds: ContactPoint
    so_far: jax.Array
    for family, near_so_far in zip(families(tree), near, strict=True):
        indices = jnp.arange(min(len(near_so_far), room), dtype=jnp.int32)
        shared = h, geometry, shapes, free, near_so_far, reach
        test = partial(_test_pair, tree, family)
        if family.kinds[1] == "hull":
            quick = partial(_may_touch, tree, family)
            count, found, used = scan_in_lockstep(
                test, quick, shared, count, near_so_far, len(indices)
            )
        else:
            used = near_so_far[-1]
            count, found = scan_used(test, shared, count, indices, jnp.minimum(used, len(indices)))
        manifolds, so_far = found
        parts.append((manifolds, jnp.where(indices[:, None] < used, so_far, count)))
        crowded |= used > room
    points, counts = zip(*jax.tree.map(jnp.ravel, parts), strict=True)
    return Contacts(points, counts, crowded)


def _may_touch(tree: Topology, family: Family, shared: Any, place: jax.Array) -> jax.Array:
    h, _, shapes, free, _, reach = shared
    pair = place + family.pairs.start
    ends = take(tree.pairs.first, pair), take(tree.pairs.second, pair)
    first, second = (take(shapes.solids, end) for end in ends)
    motion = take(free, ends[1]) - take(free, ends[0]).motion_at(second.center - first.center)
    speed = motion.linear.norm() + motion.angular.norm() * second.size.norm()
    reach += h * (SPARE_SPEED + _LOOK_AHEAD * speed) + tree.pairs.margin.max().item()
    return hull.may_touch(tree, family.kinds[0], ends[0], first, second, reach)


def _test_pair(
    tree: Topology, family: Family, shared: Any, count: jax.Array, index: jax.Array
) -> tuple[jax.Array, tuple[ContactPoint, jax.Array]]:
    """Test the family's near pair with this index, and add its contacts to the count."""
    h, geometry, shapes, free, near_so_far, reach = shared
    is_hull = family.kinds[1] == "hull"  # A hull's index counts all of the family's pairs.
    pair = (index if is_hull else first_reaching(near_so_far, index + 1)) + family.pairs.start
    ends = take(tree.pairs.first, pair), take(tree.pairs.second, pair)
    first, second = (take(shapes.solids, end) for end in ends)
    # The origin moves to the second shape, which keeps the precision far from the world's origin.
    apart = second.center - first.center
    first, second = replace(first, center=-apart), replace(second, center=apart * 0)
    margin = take(tree.pairs.margin.astype(reach.dtype), pair) if tree.pairs.margin.any() else 0

    def relative(motion: Spatial) -> Spatial:
        return take(motion, ends[1]) - take(motion, ends[0]).motion_at(apart)

    motion, reach = relative(free), reach + h * SPARE_SPEED
    manifold: Manifold
    speed = motion.linear.norm() + motion.angular.norm() * second.size.norm()
    farthest = reach + margin + _LOOK_AHEAD * h * speed
    if is_hull:
        manifold = hull.collide(tree, family.kinds[0], geometry, ends, (first, second), farthest)
    elif family.kinds[0] == "heightfield":
        terrain = Terrain(geometry.heights, *take(geometry.grid, ends[0]))
        manifold = heightfield.TESTS[family.kinds](first, second, terrain, farthest)
    else:
        manifold = convex.TESTS[family.kinds](first, second)

    gap, normal = manifold.gap - margin, manifold.normal
    velocity = motion.motion_at(manifold.position).linear
    predicted_gap = gap + h * jnp.minimum(velocity.dot(normal), 0)
    is_contact = predicted_gap < reach + _DEFLECTION * h * velocity.norm()
    triggers = tree.of_shapes("trigger")
    reports = triggers[tree.pairs.first] | triggers[tree.pairs.second]
    if reports[family.pairs].any():
        # A trigger only reports that there is an overlap, so slot 0 serves as its flag.
        inside = (predicted_gap < 0).any() & (jnp.arange(len(gap)) == 0)
        is_contact = jnp.where(take(reports, pair), inside, is_contact)

    so_far = count + running_count(is_contact)
    arrival = None
    if tree.bouncy:
        arrival = relative(shapes.motion).motion_at(manifold.position).linear.dot(normal)
    key = pair * MAX_POINTS + jnp.arange(len(gap), dtype=jnp.int32)
    return so_far[-1], (
        ContactPoint(key, gap, normal, manifold.position, velocity, arrival),
        so_far,
    )
