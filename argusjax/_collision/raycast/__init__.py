"""Ray casting, which finds the nearest shape along one ray.

The shapes are tested one by one without derivatives, and only the hit is then differentiated. The
hit point o + t d stays on a surface with the normal n, so n · (δo + t δd + d δt) = 0 in the shape's
frame, which gives the derivative δt of the distance.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._collision.raycast.convex import ENTRIES, NORMALS
from argusjax._collision.raycast.heightfield import enter_heightfield
from argusjax._collision.raycast.hull import enter_hull
from argusjax._collision.shapes import Terrain
from argusjax._data.geometry import Geometry, ShapeKind
from argusjax._data.topology import Topology
from argusjax._math.indexing import NONE, take
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record, select
from argusjax._math.vector import Vec3

_GRAZING = 1e-4  # The derivative of a distance is never divided by a smaller cosine than this.


@record
class Targets:
    """What rays can hit."""

    geometry: Geometry
    position: Vec3  # The poses and `alive` are `(bodies,)`.
    orientation: Quat
    alive: jax.Array
    wanted: jax.Array  # This `(shapes,)` mask selects the shapes to test.


@record
class _Nearest:
    distance: jax.Array
    shape: jax.Array
    ground_normal: Vec3  # This is the normal of a hit on a heightfield or a hull, in its own frame.


def nearest_hit(
    tree: Topology, targets: Targets, origin: Vec3, direction: Vec3, limit: jax.Array
) -> tuple[jax.Array, Vec3, jax.Array]:
    """The distance, the normal and the body. A miss gives `limit`, zeros and NONE.

    `direction` has length one.
    """
    zero = jnp.zeros_like(limit)
    nothing = _Nearest(limit, jnp.int32(NONE), Vec3(zero, zero, zero + 1))
    kinds = {shape.kind for shape in tree.shapes if shape.solid}
    if not kinds:
        return limit, Vec3(zero, zero, zero), nothing.shape

    found = _search(tree, *lax.stop_gradient((targets, origin, direction, nothing)))
    hit, shape = found.shape != NONE, jnp.maximum(found.shape, 0)
    body = _bodies(tree)[shape]
    pose = take((targets.position, targets.orientation), body)
    # If the ray misses, the pose is that of an unrelated body, which may have diverged.
    center, turn = _pose(targets.geometry, shape, *masked(hit, pose))
    start, heading = turn.inverse().rotate(origin - center), turn.inverse().rotate(direction)
    size = Vec3.of(take(targets.geometry.size, shape))

    def normal_at(point: Vec3) -> Vec3:
        normal = found.ground_normal
        for kind, rule in NORMALS.items():
            if kind in kinds:
                is_kind = jnp.asarray(tree.of_shapes("kind") == kind)[shape]
                normal = select(is_kind, rule(point, heading, size), normal)
        return normal

    # To first order the surface is its tangent plane, so the distance makes up for whatever moves
    # the point off that plane. The correction's value is zero.
    distance = jnp.where(hit, found.distance, 0)
    point = start + heading * distance
    normal = lax.stop_gradient(normal_at(point))
    growth = _growth(tree, shape, size, *lax.stop_gradient((point, normal)))
    cosine = jnp.maximum(-normal.dot(lax.stop_gradient(heading)), _GRAZING)
    distance += _derivative_only((normal.dot(point) - growth) / cosine)
    normal = turn.rotate(normal_at(start + heading * distance))
    return jnp.where(hit, distance, limit), masked(hit, normal), jnp.where(hit, body, NONE)


def _growth(tree: Topology, shape: jax.Array, size: Vec3, point: Vec3, normal: Vec3) -> jax.Array:
    """Return a value whose derivative is how far a change of size moves the surface outwards."""
    if not tree.shape_indices:
        return jnp.zeros_like(point.x)
    share = jax.tree.map(lambda a, b: a / lax.stop_gradient(jnp.where(b > 0, b, 1)), point, size)
    stretched = normal.dot(jax.tree.map(jnp.multiply, share, size))
    is_capsule = take(tree.of_shapes("kind") == "capsule", shape)
    return jnp.where(is_capsule, size.x + jnp.abs(normal.z) * size.z, stretched)


@jax.custom_jvp
def _derivative_only(value: jax.Array) -> jax.Array:
    return jnp.zeros_like(value)


_derivative_only.defjvps(lambda tangent, result, value: tangent)


def _bodies(tree: Topology) -> jax.Array:
    return jnp.asarray(tree.of_shapes("body"), jnp.int32)


def _pose(geometry: Geometry, shape: jax.Array, position: Vec3, turn: Quat) -> tuple[Vec3, Quat]:
    """A shape's pose, from its body's."""
    center = position + turn.rotate(Vec3.of(geometry.position[shape]))
    return center, turn * Quat.of(geometry.orientation[shape])


def _search(
    tree: Topology, targets: Targets, origin: Vec3, direction: Vec3, nearest: _Nearest
) -> _Nearest:
    geometry = targets.geometry

    def visit(kind: ShapeKind, nearest: _Nearest, shape: jax.Array) -> tuple[_Nearest, None]:
        wanted = targets.wanted[shape]
        return lax.cond(wanted, partial(tested, kind, nearest, shape), lambda: nearest), None

    def tested(kind: ShapeKind, nearest: _Nearest, shape: jax.Array) -> _Nearest:
        body = _bodies(tree)[shape]
        position, turn, alive = take((targets.position, targets.orientation, targets.alive), body)
        center, turn = _pose(geometry, shape, position, turn)
        axes = turn.inverse().matrix()
        start, heading = axes @ (origin - center), axes @ direction
        size, normal = Vec3.of(geometry.size[shape]), nearest.ground_normal
        if kind == "heightfield":
            terrain = Terrain(geometry.heights, *geometry.grid[shape])
            limit = jnp.where(alive, nearest.distance, -1)
            distance, normal = enter_heightfield(start, heading, size, terrain, limit)
        elif kind == "hull":
            assert geometry.hulls is not None
            limit = jnp.where(alive, nearest.distance, -1)
            distance, normal = enter_hull(start, heading, size, geometry.hulls, shape, limit)
        else:
            distance = ENTRIES[kind](start, heading, size)
        # A hit right at the limit counts, but does not take the place of an earlier one.
        nearer = jnp.where(
            nearest.shape == NONE, distance <= nearest.distance, distance < nearest.distance
        )
        return select(alive & (distance >= 0) & nearer, _Nearest(distance, shape, normal), nearest)

    # Heightfields come last, so that other hits cut their traversal short.
    order: list[ShapeKind] = [*ENTRIES, "hull", "heightfield"]
    for kind in order:
        shapes = np.flatnonzero((tree.of_shapes("kind") == kind) & tree.of_shapes("solid"))
        if len(shapes):
            nearest = lax.scan(partial(visit, kind), nearest, shapes.astype(np.int32))[0]
    return nearest
