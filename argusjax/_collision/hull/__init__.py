"""One collision test for every pair that has a hull or an ellipsoid.

`gjk` finds the normal, `clipping` and `touch` the manifold, and `terrain` applies them to the
triangles of a heightfield. None of that is differentiated: `derivative` works from the result.
`lockstep` orders the pairs so that the worlds share their reads of a hull.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.convex.common import best_of, signed, stacked
from argusjax._collision.hull.convex import Convex, Roundness, support
from argusjax._collision.hull.derivative import Side, manifold_of
from argusjax._collision.hull.gjk import Closest, closest
from argusjax._collision.hull.terrain import touch_terrain
from argusjax._collision.hull.touch import blank_touch, touch_of
from argusjax._collision.shapes import Manifold, Solid, Terrain
from argusjax._data.geometry import Geometry, Hulls, ShapeKind
from argusjax._data.topology import Topology
from argusjax._math.indexing import take
from argusjax._math.lists import if_any
from argusjax._math.vector import Vec3


def collide(
    tree: Topology,
    kind: ShapeKind,
    geometry: Geometry,
    ends: tuple[jax.Array, jax.Array],
    solids: tuple[Solid, Solid],
    reach: jax.Array,
) -> Manifold:
    """Test two shapes, of which the first is a plane, a heightfield, or any that `"hull"` covers.

    `ends` are the shapes' indices. Shapes that are further apart than `reach` have no points.
    """
    sides = [Side(s, Roundness.of(tree, k, reach)) for s, k in zip(solids, ends, strict=True)]
    geometry, (first, second), reach = lax.stop_gradient((geometry, solids, reach))
    one = Convex.of(first, sides[0].roundness, ends[0])
    other = Convex.of(second, sides[1].roundness, ends[1])
    hulls = geometry.hulls
    assert hulls is not None
    if kind == "heightfield":
        terrain = Terrain(geometry.heights, *take(geometry.grid, ends[0]))
        touch = touch_terrain(hulls, (first, second), (one, other), terrain, reach)
    else:
        if kind == "plane":
            one, found = _on_plane(hulls, first, one, other)
        else:
            found = closest(hulls, one, other, between_boxes(first, second)[1], reach)
        nothing = blank_touch(reach.dtype)
        touch = if_any(
            found.distance <= reach, lambda _: touch_of(hulls, one, other, found), nothing
        )
    return manifold_of(sides[0], sides[1], touch)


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
