"""A hull or an ellipsoid against a heightfield.

On flat or concave ground only the shape's vertices can touch first, so each is tested against the
triangles below as a box's corner is. A triangle with a convex edge is also tested whole, as the top
of a prism. That contact counts only if no neighbouring sample is above its plane, so the edges
inside flat ground give no ghost collisions. `heightfield.search` chooses among the points.
"""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._collision.convex.common import along
from argusjax._collision.heightfield.box import BOX
from argusjax._collision.heightfield.candidates import candidate, is_near, screen
from argusjax._collision.heightfield.features import TILT, Candidate, FaceTests, LocalShape
from argusjax._collision.heightfield.grid import (
    NEIGHBOURS,
    Face,
    Grid,
    face_of,
    patch_at,
    samples,
)
from argusjax._collision.heightfield.search import Selection, cell_window, in_order, offer
from argusjax._collision.hull.convex import Convex, support
from argusjax._collision.hull.gjk import closest
from argusjax._collision.hull.touch import Features, Line, Touch, blank_touch, tangents, touch_of
from argusjax._collision.shapes import FAR, MAX_POINTS, Solid, Terrain
from argusjax._data.geometry import BLOCK, Hulls
from argusjax._math.indexing import take
from argusjax._math.lists import if_any, row_at
from argusjax._math.records import masked, select
from argusjax._math.vector import Mat3, Vec3

# These are the tests of one point, which is passed as the body's size.
_POINT = BOX._replace(tests=(FaceTests(1, lambda body, *_: (body.size, True)),))


def touch_terrain(
    hulls: Hulls,
    solids: tuple[Solid, Solid],
    shapes: tuple[Convex, Convex],
    terrain: Terrain,
    reach: jax.Array,
) -> Touch:
    """Return eight points."""
    (field, solid), (prism, shape) = solids, shapes
    center = field.axes @ (solid.center - field.center)
    grid = Grid.of(terrain, field.size, center)
    box = LocalShape(solid.axes.times_transposed(field.axes), solid.size)
    shape = replace(shape, center=center * 0, edges=shape.edges.times_transposed(field.axes))
    window = cell_window(BOX, box, grid, reach)

    def visit_face(i: jax.Array, j: jax.Array, which: jax.Array, kept: Selection) -> Selection:
        face = face_of(patch_at(grid, i, j), which)
        lowest = face.normal.dot(support(hulls, shape, -face.normal) - face.patch.vertex)
        near = face.exists & (lowest <= reach)
        kept = if_any(near, partial(_vertices, hulls, box, shape, face, reach), kept)
        whole = partial(_triangle, hulls, box, _prism(prism, face, box), shape, face, (i, j), reach)
        return if_any(near & _has_convex_edge(face), whole, kept)

    def visit(cell: jax.Array, kept: Selection) -> Selection:
        i, j = window.at(cell)
        faces = partial(lax.fori_loop, np.int32(0), np.int32(2), partial(visit_face, i, j))
        return if_any(is_near(BOX, box, grid, reach, i, j), faces, kept)

    blank: Any = blank_touch(reach.dtype, MAX_POINTS, shared=False)
    empty: Any = Selection(blank.gap, blank.normal, blank.position, blank.gap, blank.features)
    empty = jax.tree.map(lambda part: part.reshape(2, 4), empty)
    kept: Any = in_order(box, lax.fori_loop(np.int32(0), window.cells, visit, empty))
    middle = kept.core - kept.normal * masked(kept.gap < FAR, kept.gap / 2)
    touch = jax.tree.map(
        lambda part: along(field.axes, part) if isinstance(part, Vec3) else part,
        jax.tree.map(jnp.ravel, Touch(kept.gap, kept.normal, middle, kept.source)),
        is_leaf=lambda part: isinstance(part, Vec3),
    )
    features = replace(touch.features, closest=touch.features.closest + solid.center)
    return replace(touch, position=touch.position + solid.center, features=features)


def _vertices(
    hulls: Hulls, box: LocalShape, shape: Convex, face: Face, reach: jax.Array, kept: Selection
) -> Selection:
    patch, which, no = face.patch, face.upper.astype(jnp.int32), jnp.array(False)
    u, v = (Line(each, no) for each in tangents(face.normal, Vec3(1.0, 0.0, 0.0)))
    bulge, vertices = shape.bulge(-face.normal), hulls.vertices.reshape(-1, 3)

    def visit(index: jax.Array, kept: Selection) -> Selection:
        point = shape.at(Vec3.of(row_at(vertices, index))) + bulge
        body, gap = replace(box, size=point), face.normal.dot(point - patch.vertex)
        features: Any = Features(point, gap, (u, v), ~no, (u, v), (no, ~no))

        def keep(kept: Selection) -> Selection:
            contact = candidate(_POINT, body, patch, reach, which)
            return offer(BOX, box, patch.grid, kept, contact, features)

        def check(kept: Selection) -> Selection:
            return if_any((screen(_POINT, body, patch, reach) >> which) & 1 == 1, keep, kept)

        return if_any((gap <= reach) & (reduce(jnp.minimum, face.margins(point)) > -2), check, kept)

    ranges = take(hulls.ranges, shape.shape)
    return lax.fori_loop(ranges[0] * BLOCK, ranges[1] * BLOCK, visit, kept)


def _has_convex_edge(face: Face) -> jax.Array:
    falls = {offset: -rise for offset, rise in face.patch.rise.items()}
    upside_down = face._replace(patch=face.patch._replace(rise=falls))
    return reduce(jnp.logical_or, upside_down.concave_edges())


def _prism(prism: Convex, face: Face, box: LocalShape) -> Convex:
    patch, across = face.patch, face.patch.towards(1, 1)
    x, y = select(face.upper, (across, patch.towards(0, 1)), (patch.towards(1, 0), across))
    depth = 2 * box.size.norm() + jnp.abs(x.z) + jnp.abs(y.z)
    return replace(prism, center=patch.vertex, edges=Mat3(x, y, Vec3(depth * 0, depth * 0, depth)))


def _triangle(
    hulls: Hulls,
    box: LocalShape,
    prism: Convex,
    shape: Convex,
    face: Face,
    cell: tuple[jax.Array, jax.Array],
    reach: jax.Array,
    kept: Selection,
) -> Selection:
    grid, found = face.patch.grid, closest(hulls, prism, shape, face.normal, reach)

    def keep(kept: Selection) -> Selection:
        touch = touch_of(hulls, prism, shape, found)
        normal, flat = touch.normal, found.flats[1].dot(found.flats[1]) > 0
        tilt = masked((touch.features.on_face | flat) & (shape.round.z == 0), TILT)
        contact = found.point - found.normal * found.distance - face.patch.vertex
        allowance = (grid.angle_tolerance + tilt) * grid.cell
        valid = _is_exposed(grid, cell, contact, normal, allowance)
        valid |= normal.dot(face.normal) > 1 - 1e-6

        def add(kept: Selection, point: Any) -> tuple[Selection, None]:
            core = point.position + point.normal * masked(point.gap < FAR, point.gap / 2)
            each = Candidate(point.gap, point.normal, core, valid & (point.gap <= reach))
            return offer(BOX, box, grid, kept, each, point.features), None

        return lax.scan(add, kept, jax.tree.map(lambda a: jnp.broadcast_to(a, (4,)), touch))[0]

    return if_any(found.distance <= reach, keep, kept)


def _is_exposed(
    grid: Grid, cell: tuple[jax.Array, jax.Array], point: Vec3, normal: Vec3, allowance: jax.Array
) -> jax.Array:
    """Whether the ground around a point, given from its cell's vertex, is below a plane."""
    u, v = point.x / grid.dx, point.y / grid.dy
    own, *around = samples(
        grid.terrain, cell[0] + (u > 0.5), cell[1] + (v > 0.5), ((0, 0), *NEIGHBOURS)
    )
    u, v = u - (u > 0.5), v - (v > 0.5)
    exposed = normal.z > grid.angle_tolerance
    for (i, j), height in zip(NEIGHBOURS, around, strict=True):
        # In this metric the six neighbours make a regular hexagon. A point on an edge then has
        # those behind it that belong to neither of the edge's triangles.
        behind = u * (i - j / 2) + v * (j - i / 2) < -1e-3
        exposed &= behind | (normal.dot(Vec3(i * grid.dx, j * grid.dy, height - own)) <= allowance)
    return exposed
