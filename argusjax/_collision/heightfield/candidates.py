"""The candidate contacts of one heightfield cell with a shape, numbered from 0 to at most 30.

A candidate counts if it is a local minimum of the distance, or about to become one. For a face, the
shape's support point must project into the triangle. For an edge or a vertex, the normal must be in
that feature's Voronoi region. The internal edges of a flat surface have no such region, so they
give no ghost collisions.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import and_, or_

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._collision.heightfield.features import (
    Candidate,
    FaceTests,
    FeatureTests,
    LocalShape,
    ShapeTests,
)
from argusjax._collision.heightfield.grid import (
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

# A corner straight above a face counts if the z of the face's normal exceeds this.
_LEAST_NORMAL_Z = 0.7


def is_near(
    shape: ShapeTests, body: LocalShape, grid: Grid, reach: jax.Array, i: jax.Array, j: jax.Array
) -> jax.Array:
    """Whether the shape may be within reach of a cell, which two separating axes can rule out."""
    h00, h01, h10, h11 = (height - grid.z for height in samples(grid.terrain, i, j, CORNERS))
    x, y, top = (i - grid.u) * grid.dx, (j - grid.v) * grid.dy, (h00 + h01 + h10 + h11) / 4

    def separates(axis: Vec3) -> jax.Array:
        along_x, along_y = axis.x * grid.dx, axis.y * grid.dy
        highest = jnp.maximum(
            jnp.maximum(axis.z * h00, axis.z * h01 + along_y),
            jnp.maximum(axis.z * h10, axis.z * h11 + along_y) + along_x,
        )
        gap = -(highest + axis.x * x + axis.y * y) - shape.support(body, axis)
        return gap > (reach + (body.size.x if shape.rounded else 0)) * jnp.sqrt(axis.dot(axis))

    middle = Vec3(x + grid.dx / 2, y + grid.dy / 2, top)
    towards = shape.nearest(body, middle) - middle
    slope_x, slope_y = (h10 + h11 - h00 - h01) * grid.dy, (h01 + h11 - h00 - h10) * grid.dx
    normal = Vec3(-slope_x, -slope_y, 2 * grid.dx * grid.dy)
    # The ground goes on downwards, so the plane must not face down.
    return ~(separates(normal) | separates(replace(towards, z=jnp.maximum(towards.z, 0))))


def screen(shape: ShapeTests, body: LocalShape, patch: Patch, reach: jax.Array) -> jax.Array:
    """A bit for each candidate that may count."""
    words = []
    for test, first, features in _numbered(shape):
        variant = np.arange(test.number, dtype=np.int32)[:, None]
        feature = np.arange(features, dtype=np.int32)
        contact = _evaluate(shape, test, body, patch, reach, feature, variant, thorough=False)
        bits = np.int32(1) << (first + variant * features + feature)
        words.append(jnp.where(contact.valid, bits, 0).sum(dtype=jnp.int32))
    return reduce(or_, words)


def candidate(
    shape: ShapeTests, body: LocalShape, patch: Patch, reach: jax.Array, number: jax.Array
) -> Candidate:
    """One of the candidates that `screen` has let through."""
    result = None
    for test, first, features in _numbered(shape):
        own = jnp.clip(number - first, 0, test.number * features - 1)
        feature, variant = (
            jax.lax.rem(own, np.int32(features)),
            jax.lax.div(own, np.int32(features)),
        )
        contact = _evaluate(shape, test, body, patch, reach, feature, variant, thorough=True)
        result = contact if result is None else select(number >= first, contact, result)
    assert result is not None
    return result


def _numbered(shape: ShapeTests) -> Iterator[tuple[FaceTests | FeatureTests, int, int]]:
    """Each test, its first candidate's number, and how many features of its kind a cell has."""
    first = 0
    for test in shape.tests:
        features = 2 if isinstance(test, FaceTests) else 3 if test.feature == "edge" else 1
        yield test, first, features
        first += test.number * features


def _evaluate(
    shape: ShapeTests,
    test: FaceTests | FeatureTests,
    body: LocalShape,
    patch: Patch,
    reach: jax.Array,
    which: Scalar,
    variant: Scalar,
    *,
    thorough: bool,
) -> Candidate:
    """Compute a candidate. `thorough` adds a slow check of points that lie beyond their face."""
    grid = patch.grid
    if isinstance(test, FeatureTests):
        feature = (edge_of if test.feature == "edge" else vertex_of)(patch, which)
        contact = test.contact(body, feature, variant)
        supported = feature.supports(
            contact.normal, (grid.angle_tolerance + contact.tilt) * grid.cell
        )
        return replace(contact, valid=contact.valid & supported & (contact.gap <= reach), tilt=0.0)

    face = face_of(patch, which)
    point, used = test.point(body, face.normal, variant)
    height = face.normal.dot(point - patch.vertex)
    gap = height - body.size.x if shape.rounded else height
    used = used & face.exists & (gap <= reach)
    foot = point - face.normal * jnp.maximum(height, 0)
    margins = face.margins(foot)
    rounding = 1e-4 + jnp.maximum(height, 0) * (grid.angle_tolerance / grid.cell)
    over = reduce(jnp.minimum, margins) >= -rounding
    if not shape.rounded:
        # Above a convex edge, a corner projects into neither face along that face's normal.
        over |= (reduce(jnp.minimum, face.margins(point)) >= 0) & (face.normal.z > _LEAST_NORMAL_Z)

    # Beyond a concave edge, the face's plane continues inside the ground. A contact there stops a
    # shape at the slope that it is about to hit, and holds a corner in the bottom of a groove.
    if thorough:
        on_plane = replace(foot, z=foot.z - jnp.minimum(height, 0) / face.normal.z)
        return Candidate(gap, face.normal, point, used & (over | is_solid(grid, on_plane)))
    ahead = jnp.minimum((reach - jnp.minimum(height, 0)) * (1 / grid.cell), 1)
    sides = zip(margins, face.concave_edges(), strict=True)
    near = reduce(and_, (margin >= -rounding - concave * ahead for margin, concave in sides))
    return Candidate(gap, face.normal, point, used & (over | near))
