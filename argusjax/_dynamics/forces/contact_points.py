"""What needs a substep's contact points one by one: touch sensors, force plates and adhesion."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.topology import Topology
from argusjax._dynamics.forces.frames import Placed, bodies_of
from argusjax._dynamics.forces.zones import meets
from argusjax._math.indexing import take
from argusjax._math.lists import add_at, scan_used
from argusjax._math.records import masked, record
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# Hard contacts do not sink in, so adhesion holds across a gap of this width (m) in any case.
_CLING = 5e-4


@record
class ContactPoints:
    """A list of contacts. The normal points at the second shape, and the impulse acts on that."""

    shapes: jax.Array  # The shape is `(budget, 2)`.
    position: Vec3
    normal: Vec3
    gap: jax.Array
    impulse: Vec3
    used: Any  # Only this many rows are in use.


def reads_points(tree: Topology) -> bool:
    wanted = tree.file.zones or "contact_torque" in tree.file.sensed or adhesive_reach(tree)
    return bool(wanted and len(tree.pairs))


def no_points(tree: Topology, dtype: Any) -> ContactPoints | None:
    if not reads_points(tree):
        return None
    zero, shapes = jnp.zeros(tree.contact_budget, dtype), (tree.contact_budget, 2)
    vector = Vec3(zero, zero, zero)
    return ContactPoints(jnp.zeros(shapes, jnp.int32), vector, vector, zero, vector, jnp.int32(0))


def adhesive_reach(tree: Topology) -> float:
    """Return the widest gap that adhesion acts across, or zero without any."""
    if not any(actuator.body for actuator in tree.file.actuators):
        return 0.0
    return _CLING + 2 * max((gap for _, gap in tree.file.forces.gaps), default=0)


def touch(tree: Topology, points: ContactPoints, zones: Placed) -> jax.Array:
    """Sum the normal impulses on each zone's body whose point is in the zone, or faces it."""
    infos = tree.file.zones
    owners = bodies_of(tree, [zone.frame for zone in infos])

    def add(zones: Placed, total: jax.Array, point: ContactPoints) -> tuple[jax.Array, None]:
        first, second = _bodies(tree, point)
        back, side = zones.orientation.inverse(), jnp.where(second == owners, -1, 1)
        start = back.rotate(point.position - zones.position)
        heading = back.rotate(point.normal) * side.astype(total.dtype)
        counts = ((first == owners) | (second == owners)) & meets(infos, start, heading)
        return total + masked(counts, point.impulse.dot(point.normal)), None

    return _summed(add, zones, jnp.zeros_like(zones.position.x), points)


def contact_torques(tree: Topology, points: ContactPoints) -> jax.Array:
    """Return the angular impulse on each body, about the world's origin."""

    def add(_: None, total: jax.Array, point: ContactPoints) -> tuple[jax.Array, None]:
        torque = point.position.cross(point.impulse).array()
        return add_at(total, _bodies(tree, point), jnp.stack([-torque, torque])), None

    return _summed(add, None, jnp.zeros((len(tree.bodies), 3), points.gap.dtype), points)


def adhesion(tree: Topology, points: ContactPoints, pull: jax.Array, pivots: Vec3) -> jax.Array:
    """Share each body's `pull` evenly among its contacts. Return `(bodies, 6)`, about `pivots`."""
    gaps = np.zeros(len(tree.bodies), pull.dtype)
    for body, gap in tree.file.forces.gaps:
        gaps[tree.body_index(body)] = gap

    def holds(point: ContactPoints) -> jax.Array:
        solid = ~take(tree.of_shapes("trigger"), point.shapes).any()
        return solid & (point.gap < _CLING + take(gaps, _bodies(tree, point)).sum())

    def count(_: None, total: jax.Array, point: ContactPoints) -> tuple[jax.Array, None]:
        ones = masked(holds(point), jnp.ones((2, 1), total.dtype))
        return add_at(total, _bodies(tree, point), ones), None

    def add(shared: Any, total: jax.Array, point: ContactPoints) -> tuple[jax.Array, None]:
        bodies = _bodies(tree, point)
        share, pivot = take(shared, bodies)
        force = point.normal * (masked(holds(point), share.sum()) * np.array([1, -1], gaps.dtype))
        wrench = Spatial((point.position - pivot).cross(force), force)
        return add_at(total, bodies, wrench.array()), None

    counts = _summed(count, None, jnp.zeros_like(pull)[:, None], points)[:, 0]
    nothing = jnp.zeros((len(pull), 6), pull.dtype)
    return _summed(add, (pull / jnp.maximum(counts, 1), pivots), nothing, points)


def _bodies(tree: Topology, point: ContactPoints) -> jax.Array:
    return take(tree.of_shapes("body").astype(np.int32), point.shapes)


def _summed(add: Any, shared: Any, start: jax.Array, points: ContactPoints) -> jax.Array:
    listed = replace(points, used=None)
    return scan_used(add, shared, start, listed, points.used)[0]
