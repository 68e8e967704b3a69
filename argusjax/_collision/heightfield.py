"""A heightfield against a capsule, a box or a cylinder."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.heightfield_box import BOX
from argusjax._collision.heightfield_candidates import candidate
from argusjax._collision.heightfield_capsule import CAPSULE
from argusjax._collision.heightfield_cylinder import CYLINDER
from argusjax._collision.heightfield_features import Body, Shape
from argusjax._collision.heightfield_grid import Grid, patch_at
from argusjax._collision.heightfield_search import search
from argusjax._collision.solids import FAR, Manifold, Solid, Terrain
from argusjax._data.geometry import ShapeKind
from argusjax._math.records import select
from argusjax._math.vector import Vec3

_Points = tuple[jax.Array, Vec3, Vec3]  # gap, normal and core, as in `Touch`


def _collide(
    shape: Shape, field: Solid, solid: Solid, terrain: Terrain, reach: jax.Array
) -> Manifold:
    center = field.axes @ (solid.center - field.center)
    dx, dy = 2 * field.size.x / (terrain.nx - 1), 2 * field.size.y / (terrain.ny - 1)
    u, v = (center.x + field.size.x) / dx, (center.y + field.size.y) / dy
    grid = Grid(terrain, dx, dy, u, v, center.z, field.size.z)
    body = Body(solid.axes.times_transposed(field.axes), solid.size)

    gap, normal, core = _points(shape, body, grid, reach)
    depth = jnp.where(gap < FAR, gap / 2 + (solid.size.x if shape.rounded else 0), 0)
    to_world = field.axes.transposed()
    return Manifold(gap, to_world @ normal, solid.center + to_world @ (core - normal * depth))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _points(shape: Shape, body: Body, grid: Grid, reach: jax.Array) -> _Points:
    kept = search(shape, body, grid, reach)
    return kept.gap, kept.normal, kept.core


@_points.defjvp
def _(shape: Shape, primals: Any, tangents: Any) -> tuple[_Points, _Points]:
    """Only a derivative pays for computing the chosen contacts a second time."""
    kept = search(shape, *lax.stop_gradient(primals))

    def chosen(body: Body, grid: Grid, reach: jax.Array) -> _Points:
        patch = patch_at(grid, *jnp.divmod(kept.source >> 5, grid.terrain.ny))
        touch = candidate(shape, body, patch, reach, kept.source & 31)
        again = touch.gap, touch.normal, touch.core
        return select(kept.score < FAR, again, (kept.gap, kept.normal, kept.core))

    return jax.jvp(chosen, primals, tangents)


# The last argument is the reach: contacts with a wider gap are left out.
TESTS: dict[tuple[ShapeKind, ShapeKind], Callable[[Solid, Solid, Terrain, jax.Array], Manifold]] = {
    ("heightfield", "capsule"): partial(_collide, CAPSULE),
    ("heightfield", "box"): partial(_collide, BOX),
    ("heightfield", "cylinder"): partial(_collide, CYLINDER),
}
