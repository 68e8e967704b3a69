"""The contacts that one cell of a heightfield can have with a shape, numbered from 0 to at most 30.

A candidate counts if it is a local minimum of the distance, or about to become one. Inner edges of
an even surface never are, which is why it feels like a plane.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import and_, or_

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._collision.heightfield_features import Body, Meetings, Probes, Shape, Touch
from argusjax._collision.heightfield_grid import (
    CORNERS,
    Grid,
    Patch,
    edge_of,
    face_of,
    is_solid,
    samples,
    vertex_of,
)
from argusjax._math.records import Scalar, select
from argusjax._math.vector import Vec3

_GENTLE = 0.7  # the least z of a face's normal for a corner straight above to be heading for it


def is_near(
    shape: Shape, body: Body, grid: Grid, reach: jax.Array, i: jax.Array, j: jax.Array
) -> jax.Array:
    """False if a plane shows that the shape is out of reach of the ground under a cell."""
    h00, h01, h10, h11 = (height - grid.z for height in samples(grid.terrain, i, j, CORNERS))
    x, y, top = (i - grid.u) * grid.dx, (j - grid.v) * grid.dy, (h00 + h01 + h10 + h11) / 4

    def clear(way: Vec3) -> jax.Array:
        along_x, along_y = way.x * grid.dx, way.y * grid.dy
        highest = jnp.maximum(
            jnp.maximum(way.z * h00, way.z * h01 + along_y),
            jnp.maximum(way.z * h10, way.z * h11 + along_y) + along_x,
        )
        room = -(highest + way.x * x + way.y * y) - shape.extent(body, way)
        return room > (reach + (body.size.x if shape.rounded else 0)) * jnp.sqrt(way.dot(way))

    middle = Vec3(x + grid.dx / 2, y + grid.dy / 2, top)
    towards = shape.nearest(body, middle) - middle
    slope_x, slope_y = (h10 + h11 - h00 - h01) * grid.dy, (h01 + h11 - h00 - h10) * grid.dx
    normal = Vec3(-slope_x, -slope_y, 2 * grid.dx * grid.dy)
    # The ground goes on downwards, so the plane must not face down.
    return ~(clear(normal) | clear(replace(towards, z=jnp.maximum(towards.z, 0))))


def screen(shape: Shape, body: Body, patch: Patch, reach: jax.Array) -> jax.Array:
    """A bit for each candidate that may count."""
    words = []
    for way, first, features in _numbered(shape):
        variant = np.arange(way.number, dtype=np.int32)[:, None, None]
        feature = np.arange(features, dtype=np.int32)[:, None]
        touch = _touch(shape, way, body, patch, reach, feature, variant, thorough=False)
        # As floats, so that `once` can keep the sum below from compiling a copy for each term.
        weight = np.exp2(variant * features + feature).astype(reach.dtype)
        bits = jnp.where(touch.valid, weight, 0).reshape(-1, *reach.shape)
        words.append(sum(bits[1:], bits[0]).astype(jnp.int32) << first)
    return reduce(or_, words)


def candidate(shape: Shape, body: Body, patch: Patch, reach: jax.Array, number: jax.Array) -> Touch:
    """One of the candidates that `screen` has let through."""
    result = None
    for way, first, features in _numbered(shape):
        own = jnp.clip(number - first, 0, way.number * features - 1)
        feature, variant = (
            jax.lax.rem(own, np.int32(features)),
            jax.lax.div(own, np.int32(features)),
        )
        touch = _touch(shape, way, body, patch, reach, feature, variant, thorough=True)
        result = touch if result is None else select(number >= first, touch, result)
    assert result is not None
    return result


def _numbered(shape: Shape) -> Iterator[tuple[Probes | Meetings, int, int]]:
    """Each way to touch, its first number, and how many features of its kind a cell has."""
    first = 0
    for way in shape.ways:
        features = 2 if isinstance(way, Probes) else 3 if way.crest == "edge" else 1
        yield way, first, features
        first += way.number * features


def _touch(
    shape: Shape,
    way: Probes | Meetings,
    body: Body,
    patch: Patch,
    reach: jax.Array,
    feature: Scalar,
    variant: Scalar,
    *,
    thorough: bool,
) -> Touch:
    """If `thorough`, a point beyond its face is checked against the ground, which is slow."""
    grid = patch.grid
    if isinstance(way, Meetings):
        crest = (edge_of if way.crest == "edge" else vertex_of)(patch, feature)
        touch = way.touch(body, crest, variant)
        supported = crest.supports(touch.normal, (grid.blur + touch.tilt) * grid.cell)
        return replace(touch, valid=touch.valid & supported & (touch.gap <= reach), tilt=0.0)

    face = face_of(patch, feature)
    point, used = way.point(body, face.normal, variant)
    height = face.normal.dot(point - patch.vertex)
    gap = height - body.size.x if shape.rounded else height
    used = used & face.exists & (gap <= reach)
    foot = point - face.normal * jnp.maximum(height, 0)
    margins = face.margins(foot)
    rounding = 1e-4 + jnp.maximum(height, 0) * (grid.blur / grid.cell)
    over = reduce(jnp.minimum, margins) >= -rounding
    if not shape.rounded:
        # Above a crest, a corner is over neither face along its normal.
        over |= (reduce(jnp.minimum, face.margins(point)) >= 0) & (face.normal.z > _GENTLE)

    # Beyond a hollow, the face's plane goes on inside the ground. Counting it there warns a shape
    # of the slope that it is about to run into, and holds a corner in the bottom of a groove.
    if thorough:
        on_plane = replace(foot, z=foot.z - jnp.minimum(height, 0) / face.normal.z)
        return Touch(gap, face.normal, point, used & (over | is_solid(grid, on_plane)))
    ahead = jnp.minimum((reach - jnp.minimum(height, 0)) * (1 / grid.cell), 1)
    sides = zip(margins, face.hollows(), strict=True)
    near = reduce(and_, (margin >= -rounding - hollow * ahead for margin, hollow in sides))
    return Touch(gap, face.normal, point, used & (over | near))
