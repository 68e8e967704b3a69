"""The narrow phase, which turns the near pairs into speculative contact points.

Each pair's test gives a manifold. A point of it becomes a contact if its gap, less the distance
that the shapes would close in this substep, is within reach. That reach allows for the solve to
change their velocities. The solver then limits the approach to the gap, so shapes stop before they
penetrate (Catto 2013, Continuous Collision).
"""

from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.broad_phase import SPARE_SPEED, Family, PlacedShapes, families, of_pair
from argusjax._collision.hull.lockstep import scan_in_lockstep
from argusjax._collision.pair_test import Pair, Surroundings
from argusjax._collision.shapes import MAX_POINTS
from argusjax._collision.sweep import only_least
from argusjax._data.geometry import Geometry
from argusjax._data.topology import Topology
from argusjax._math.bitsets import BitSet
from argusjax._math.indexing import take
from argusjax._math.lists import row_at, running_count, scan_used, with_row
from argusjax._math.records import if_needed, record
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# A family has room for this many near pairs per unit of the contact budget, and at least so many.
_PAIRS_PER_CONTACT, _LEAST_PAIRS = 2, 32
# Other contacts may turn this share of a point's speed towards its normal.
_DEFLECTION = 0.25

_Totals = tuple[jax.Array, jax.Array]  # These are the count of contacts and the largest excess.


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
    """The manifolds of all near pairs, in a list of points for each family."""

    points: tuple[ContactPoint, ...]
    counts: tuple[jax.Array, ...]  # These count the contacts up to the end of each list.
    places: jax.Array  # Each contact is at this place in its list.
    crowded: jax.Array  # This is true if some near pairs had no room.
    excess: jax.Array  # This is the substep's length over the longest that suits these pairs.

    @property
    def count(self) -> jax.Array:
        return self.counts[-1]

    def nth(self, index: jax.Array) -> ContactPoint:
        """The contact with this index, or zeros if there are not that many."""
        point, before, place = None, jnp.zeros_like(self.count), row_at(self.places, index)
        for points, count in zip(self.points, self.counts, strict=True):
            here = (before <= index) & (index < count)
            point, before = if_needed(here, partial(take, points, place), point), count
        return cast(ContactPoint, point)


def find_contacts(
    tree: Topology,
    h: jax.Array,
    geometry: Geometry,
    shapes: PlacedShapes,
    free: Spatial,
    near: tuple[BitSet, ...],
    reach: jax.Array,
) -> Contacts:
    """Test the near pairs. `free` is each shape's unconstrained velocity after this substep."""
    room = max(_PAIRS_PER_CONTACT * tree.contact_budget, _LEAST_PAIRS)
    count, excess, crowded = jnp.int32(0), jnp.zeros_like(h), jnp.array(False)
    around, lists = Surroundings(h, geometry, shapes, free, reach + h * SPARE_SPEED), []
    # A spare row takes the contacts that are over the budget.
    places = lax.empty((tree.contact_budget + 1,), jnp.int32)
    found: tuple[ContactPoint, jax.Array]
    for family, own in zip(families(tree), near, strict=True):
        indices = jnp.arange(min(own.length, room), dtype=jnp.int32)
        totals, wanted = (count, excess), own.count
        if family.kinds[1] == "hull":
            test, quick = partial(_add_pair, tree, family), partial(_may_touch, tree, family)
            totals, found, wanted = scan_in_lockstep(test, quick, around, totals, own, len(indices))
        else:
            test, used = partial(_add_near_pair, tree, family), jnp.minimum(wanted, len(indices))
            totals, found = scan_used(test, (around, own), totals, indices, used, is_read=False)
        used = jnp.minimum(wanted, len(indices)) * found[1].shape[1]
        places = _with_places(places, count, found[1].ravel(), used)
        count, excess = totals
        lists.append((jax.tree.map(jnp.ravel, found[0]), count))
        crowded |= wanted > room
    points, counts = zip(*lists, strict=True)
    return Contacts(points, counts, places, crowded, excess)


def _with_places(places: jax.Array, count: jax.Array, so_far: jax.Array, used: jax.Array) -> Any:
    """Note each point as the next contact. One that is no contact is then overwritten."""

    def note(place: jax.Array, now: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        return with_row(*now, place), row_at(so_far, place)

    return lax.fori_loop(jnp.int32(0), used, note, (places, count))[0]


def _may_touch(tree: Topology, family: Family, around: Surroundings, place: jax.Array) -> jax.Array:
    return Pair(tree, family, place + family.pairs.start, around).may_touch()


def _add_near_pair(
    tree: Topology, family: Family, shared: Any, before: _Totals, index: jax.Array
) -> tuple[_Totals, tuple[ContactPoint, jax.Array]]:
    around, near = shared
    return _add_pair(tree, family, around, before, near.nth(index))


def _add_pair(
    tree: Topology, family: Family, around: Surroundings, before: _Totals, place: jax.Array
) -> tuple[_Totals, tuple[ContactPoint, jax.Array]]:
    """Test the pair at this place in its family, and add its contacts to the count."""
    (count, worst), h, reach = before, around.h, around.reach
    pair = place + family.pairs.start
    two = Pair(tree, family, pair, around)
    points, crossed, excess = two.tested()

    gap, normal, velocity = points.gap, points.normal, two.velocity(around.free, points.position)
    predicted_gap = gap + h * jnp.minimum(velocity.dot(normal), 0)
    is_contact = predicted_gap < reach + _DEFLECTION * h * velocity.norm()
    triggers = tree.of_shapes("trigger")
    reports = triggers[tree.pairs.first] | triggers[tree.pairs.second]
    if reports[family.pairs].any():
        # A trigger only reports, so its nearest point is enough. That is closed if it was crossed.
        senses = of_pair(reports, family, pair)
        crossed, nearest = senses & crossed, only_least(predicted_gap)
        is_contact = jnp.where(senses, nearest & (is_contact | crossed), is_contact)
        gap, excess = jnp.where(crossed, -reach, gap), jnp.where(senses, 0, excess)

    so_far = count + running_count(is_contact)
    key = pair * MAX_POINTS + jnp.arange(len(gap), dtype=jnp.int32)
    arrival = two.arrival(points) if tree.bouncy else None
    found = ContactPoint(key, gap, normal, points.position, velocity, arrival)
    return (so_far[-1], jnp.maximum(worst, lax.stop_gradient(excess))), (found, so_far)
