"""One collision test for every pair that has a hull or an ellipsoid.

`gjk` finds the normal, `clipping` and `touch` the manifold, and `terrain` applies them to the
triangles of a heightfield. None of that is differentiated: `derivative` works from the result.

The search visits the scene's pairs in order, and skips those that are not near. So all worlds read
the same hull at the same time, and a vertex costs one load for a whole vector of worlds.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.broad_phase import Family
from argusjax._collision.convex.common import best_of, signed, stacked
from argusjax._collision.hull.convex import Convex, Roundness, support
from argusjax._collision.hull.derivative import Side, manifold_of
from argusjax._collision.hull.gjk import Closest, closest
from argusjax._collision.hull.terrain import touch_terrain
from argusjax._collision.hull.touch import Touch, blank_touch, touch_of
from argusjax._collision.shapes import FAR, MAX_POINTS, Manifold, Solid, Terrain
from argusjax._data.geometry import Geometry, Hulls
from argusjax._data.topology import Topology
from argusjax._math.indexing import take
from argusjax._math.lists import if_any, row_at, with_row
from argusjax._math.records import record
from argusjax._math.vector import Vec3

# This takes a pair, and returns its two solids and the distance within which they matter.
Place = Callable[[jax.Array], tuple[Solid, Solid, jax.Array]]


@record
class Found:
    pair: jax.Array
    touch: Touch


def search_pairs(
    tree: Topology,
    family: Family,
    geometry: Geometry,
    near_so_far: jax.Array,
    place: Place,
    room: int,
) -> tuple[Found, jax.Array]:
    """List the near pairs that are within reach, and count them, even past the list's room."""
    geometry = lax.stop_gradient(geometry)
    hulls, kind = geometry.hulls, family.kinds[0]
    assert hulls is not None

    def test(pair: jax.Array, listed: Any) -> Any:
        first, second, reach = lax.stop_gradient(place(pair))
        ends = take(tree.pairs.first, pair), take(tree.pairs.second, pair)
        one, other = (
            Convex.of(solid, Roundness.of(tree, end, reach), end)
            for solid, end in zip((first, second), ends, strict=True)
        )

        def add(one: Convex, found: Closest, listed: Any) -> Any:
            return if_any(
                found.distance <= reach,
                lambda listed: _added(listed, Found(pair, touch_of(hulls, one, other, found))),
                listed,
            )

        if kind == "heightfield":
            terrain = Terrain(geometry.heights, *take(geometry.grid, ends[0]))
            touch = touch_terrain(hulls, (first, second), (one, other), terrain, reach)
            return if_any(touch.gap.min() < FAR, partial(_added, found=Found(pair, touch)), listed)
        if kind == "plane":
            return add(*_on_plane(hulls, first, one, other), listed)
        gap, axis = between_boxes(first, second)
        return if_any(
            gap - one.radius <= reach,
            lambda listed: add(one, closest(hulls, one, other, axis, reach), listed),
            listed,
        )

    def visit(index: jax.Array, now: Any) -> Any:
        so_far, pair = row_at(near_so_far, index), index + family.pairs.start
        return so_far, if_any(so_far > now[0], lambda listed: test(pair, listed), now[1])

    none = jnp.int32(0)
    last = jnp.where(near_so_far[-1] > 0, len(near_so_far), none)
    return lax.fori_loop(none, last, visit, (none, (_empty(kind, hulls, room), none)))[1]


def manifold(tree: Topology, found: Found, first: Solid, second: Solid) -> Manifold:
    """The manifold of a row of the list, with its derivative by the pair's solids."""
    ends = take(tree.pairs.first, found.pair), take(tree.pairs.second, found.pair)
    one, other = (
        Side(solid, Roundness.of(tree, end, solid.size.x))
        for solid, end in zip((first, second), ends, strict=True)
    )
    return manifold_of(one, other, found.touch)


def _empty(kind: str, hulls: Hulls, room: int) -> Found:
    """Allocate the list. A spare row takes the pairs that have no room."""
    rough = kind == "heightfield"
    like = Found(
        jnp.int32(0), blank_touch(hulls.warp.dtype, MAX_POINTS if rough else 4, shared=not rough)
    )
    return jax.tree.map(lambda part: lax.empty((room + 1, *part.shape), part.dtype), like)


def _added(listed: tuple[Found, jax.Array], found: Found) -> tuple[Found, jax.Array]:
    rows, count = listed
    return jax.tree.map(lambda array, row: with_row(array, count, row), rows, found), count + 1


def between_boxes(first: Solid, second: Solid) -> tuple[jax.Array, Vec3]:
    """The widest gap between the shapes' bounding boxes along one of their axes, and that axis."""
    axes = stacked([row for s in (first, second) for row in (s.axes.x, s.axes.y, s.axes.z)])
    apart = axes.dot(second.center - first.center)
    extents = (
        jax.tree.map(jnp.abs, solid.axes @ axes).dot(solid.size) for solid in (first, second)
    )
    return best_of(jnp.abs(apart) - sum(extents), axes * signed(apart >= 0, jnp.ones_like(apart)))


def _on_plane(hulls: Hulls, plane: Solid, one: Convex, other: Convex) -> tuple[Convex, Closest]:
    """Return a box that stands for the part of a plane under a shape, and their closest points."""
    up, half = plane.axes.z, 2 * other.lengths().norm()
    point = support(hulls, other, -up)
    foot = other.center - up * up.dot(other.center - plane.center)
    box = replace(one, center=foot - up * half, edges=jax.tree.map(lambda a: a * half, plane.axes))
    return box, Closest(up, up.dot(point - foot), point, (up * 0, up * 0))
