"""A heightfield against a capsule, a box or a cylinder, by tests between pairs of features.

The surface is a mesh of triangles (`grid`). `search` goes through the cells under the shape, and
`candidates` tests the shape against each cell's faces, convex edges and convex vertices. `capsule`,
`box` and `cylinder` hold those tests for each kind of shape.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.heightfield.box import BOX
from argusjax._collision.heightfield.candidates import candidate
from argusjax._collision.heightfield.capsule import CAPSULE
from argusjax._collision.heightfield.cylinder import CYLINDER
from argusjax._collision.heightfield.features import LocalShape, ShapeTests
from argusjax._collision.heightfield.grid import Grid, patch_at
from argusjax._collision.heightfield.search import search_cells
from argusjax._collision.shapes import FAR, Manifold, Solid, Terrain
from argusjax._data.geometry import ShapeKind
from argusjax._math.derivatives import differentiated_as, kept
from argusjax._math.records import select
from argusjax._math.vector import Vec3

_Points = tuple[
    jax.Array, Vec3, Vec3
]  # These are the gap, the normal and the core of a `Candidate`.


def _collide(
    shape: ShapeTests, field: Solid, solid: Solid, terrain: Terrain, reach: jax.Array
) -> Manifold:
    center = field.axes @ (solid.center - field.center)
    grid = Grid.of(terrain, field.size, center)
    body = LocalShape(solid.axes.times_transposed(field.axes), solid.size)

    gap, normal, core = _points(shape, body, grid, reach)
    depth = jnp.where(gap < FAR, gap / 2 + (solid.size.x if shape.rounded else 0), 0)
    to_world = field.axes.transposed()
    return Manifold(gap, to_world @ normal, solid.center + to_world @ (core - normal * depth))


def _points(shape: ShapeTests, body: LocalShape, grid: Grid, reach: jax.Array) -> _Points:
    """The search has no derivative, so the contacts that it chose are computed again for one."""
    found = kept(search_cells(shape, *lax.stop_gradient((body, grid, reach))))

    def as_found(found: Any, *_: Any) -> _Points:
        return found.gap, found.normal, found.core

    def chosen(found: Any, body: LocalShape, grid: Grid, reach: jax.Array) -> _Points:
        patch = patch_at(grid, *jnp.divmod(found.source >> 5, grid.terrain.ny))
        contact = candidate(shape, body, patch, reach, found.source & 31)
        return select(found.score < FAR, as_found(contact), as_found(found))

    return differentiated_as(chosen, as_found, found, body, grid, reach)


# The last argument is the reach: contacts with a wider gap are left out.
TESTS: dict[tuple[ShapeKind, ShapeKind], Callable[[Solid, Solid, Terrain, jax.Array], Manifold]] = {
    ("heightfield", "capsule"): partial(_collide, CAPSULE),
    ("heightfield", "box"): partial(_collide, BOX),
    ("heightfield", "cylinder"): partial(_collide, CYLINDER),
}
