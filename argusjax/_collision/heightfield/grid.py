"""A heightfield's faces, edges and vertices, in its own axes and relative to a shape's centre.

Cell `(i, j)` is split from sample `(i, j)` to `(i + 1, j + 1)`. It owns its two faces, the vertex
`(i, j)`, and the three edges that leave that vertex along x, the diagonal and y.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._collision.shapes import Terrain
from argusjax._math.indexing import take
from argusjax._math.records import Scalar, record
from argusjax._math.vector import Vec3

# A sample beyond the border has this height, which makes the border a convex edge.
_BEYOND_BORDER = -1e6
# The border is no wall, which would stop a box on the next tile, so its normals point this far up.
_BORDER_NORMAL_Z = 0.05
# Heights may have been rounded to float32, so a bend below this share of the largest is no bend.
_ROUNDING = 4 * float(np.finfo(np.float32).eps)


@record
class Grid:
    terrain: Terrain
    dx: jax.Array  # `dx` and `dy` are the size of a cell.
    dy: jax.Array
    u: jax.Array  # `u` and `v` locate the shape's centre, in cells from sample (0, 0).
    v: jax.Array
    z: jax.Array
    top: jax.Array  # No sample is further from zero than this.

    @staticmethod
    def of(terrain: Terrain, size: Vec3, center: Vec3) -> "Grid":
        """`size` is the heightfield's, and `center` is the shape's in the heightfield's frame."""
        dx, dy = 2 * size.x / (terrain.nx - 1), 2 * size.y / (terrain.ny - 1)
        u, v = (center.x + size.x) / dx, (center.y + size.y) / dy
        return Grid(terrain, dx, dy, u, v, center.z, size.z)

    @property
    def cell(self) -> jax.Array:
        return jnp.minimum(self.dx, self.dy)

    @property
    def height_tolerance(self) -> jax.Array:
        """How far rounding can move a sum of a few heights."""
        return _ROUNDING * self.top

    @property
    def angle_tolerance(self) -> jax.Array:
        """The angle within which two normals count as one."""
        return 1e-3 + 2 * self.height_tolerance / self.cell


CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))


def samples(
    terrain: Terrain, i: jax.Array, j: jax.Array, offsets: Sequence[tuple[int, int]]
) -> list[jax.Array]:
    """The heights at these offsets from a sample. Beyond the border they are far below."""
    steps = np.array(offsets, np.int32).reshape(-1, 2, *(1,) * i.ndim)
    i, j = i + steps[:, 0], j + steps[:, 1]
    exists = (i >= 0) & (i < terrain.nx) & (j >= 0) & (j < terrain.ny)
    heights = take(terrain.heights, terrain.start + i * terrain.ny + j)
    return list(jnp.where(exists, heights, _BEYOND_BORDER))


def is_solid(grid: Grid, point: Vec3) -> jax.Array:
    """Whether a point is on or below the surface."""
    terrain = grid.terrain
    u, v = grid.u + point.x / grid.dx, grid.v + point.y / grid.dy
    i, j = jnp.clip(jnp.floor(u), 0, terrain.nx - 2), jnp.clip(jnp.floor(v), 0, terrain.ny - 2)
    far, near = jnp.maximum(u - i, v - j), jnp.minimum(u - i, v - j)
    h00, h01, h10, h11 = samples(terrain, i.astype(jnp.int32), j.astype(jnp.int32), CORNERS)
    middle = jnp.where(u - i >= v - j, h10, h01)
    height = (h00 - grid.z) + far * (middle - h00) + near * (h11 - middle)
    within = (u >= 0) & (u <= terrain.nx - 1) & (v >= 0) & (v <= terrain.ny - 1)
    return within & (point.z <= height + grid.height_tolerance)


class Patch(NamedTuple):
    """A cell's vertex, and the rise from it to the samples around, by their offset."""

    grid: Grid
    vertex: Vec3
    rise: dict[tuple[int, int], jax.Array]

    def towards(self, di: int, dj: int) -> Vec3:
        return Vec3(di * self.grid.dx, dj * self.grid.dy, self.rise[di, dj])


NEIGHBOURS = ((0, -1), (1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1))
_AROUND = (*NEIGHBOURS, (2, 1), (1, 2))


def patch_at(grid: Grid, i: jax.Array, j: jax.Array) -> Patch:
    own, *around = samples(grid.terrain, i, j, ((0, 0), *_AROUND))
    rise = [height - own for height in around]
    x, y = (i - grid.u) * grid.dx, (j - grid.v) * grid.dy
    return Patch(grid, Vec3(x, y, own - grid.z), dict(zip(_AROUND, rise, strict=True)))


class Face(NamedTuple):
    patch: Patch
    upper: Scalar  # This is true for the triangle on the side of larger y.
    normal: Vec3

    @property
    def exists(self) -> jax.Array:
        return self.patch.rise[1, 1] > _BEYOND_BORDER / 2

    def margins(self, point: Vec3) -> list[jax.Array]:
        """How far within each of the three edges a point is, seen from above, in cells."""
        grid, vertex = self.patch.grid, self.patch.vertex
        u, v = (point.x - vertex.x) * (1 / grid.dx), (point.y - vertex.y) * (1 / grid.dy)
        far, near = jnp.where(self.upper, v, u), jnp.where(self.upper, u, v)
        return [near, 1 - far, far - near]

    def concave_edges(self) -> list[jax.Array]:
        """Whether the surface is concave at each of the three edges."""
        rise = self.patch.rise

        def at(di: int, dj: int) -> jax.Array:
            return jnp.where(self.upper, rise[dj, di], rise[di, dj])

        bends = [
            at(0, -1) + rise[1, 1] - at(1, 0),
            at(2, 1) - at(1, 0) - rise[1, 1],
            rise[1, 0] + rise[0, 1] - rise[1, 1],
        ]
        return [bend > self.patch.grid.height_tolerance for bend in bends]


def face_of(patch: Patch, which: Scalar) -> Face:
    rise, upper = patch.rise, which == 1
    x = jnp.where(upper, rise[0, 1] - rise[1, 1], -rise[1, 0]) * (1 / patch.grid.dx)
    y = jnp.where(upper, -rise[0, 1], rise[1, 0] - rise[1, 1]) * (1 / patch.grid.dy)
    z = 1 / jnp.sqrt(x * x + y * y + 1)
    return Face(patch, upper, Vec3(x * z, y * z, z))


class EdgeOrVertex(NamedTuple):
    """An edge or a vertex. Only a convex one can touch before the faces around it do."""

    start: Vec3
    span: Vec3  # The span is zero for a vertex.
    neighbours: list[Vec3]  # These run from the start to the neighbouring samples.
    convex: jax.Array

    def supports(self, normal: Vec3, allowance: Scalar) -> jax.Array:
        """Whether the feature is convex, and no neighbour is above the plane with this normal."""
        result = self.convex & (normal.z > 0)
        for neighbour in self.neighbours:
            result &= normal.dot(neighbour) <= allowance
            result &= (neighbour.z > _BEYOND_BORDER / 2) | (normal.z > _BORDER_NORMAL_Z)
        return result


def edge_of(patch: Patch, which: Scalar) -> EdgeOrVertex:
    def spoke(first: int) -> Vec3:
        def choose(a: Scalar, b: Scalar, c: Scalar) -> jax.Array:
            return jnp.where(which == 0, a, jnp.where(which == 1, b, c))

        return jax.tree.map(choose, *(patch.towards(*NEIGHBOURS[first + k]) for k in range(3)))

    right, span, left = spoke(0), spoke(1), spoke(2)
    convex = (span.z > _BEYOND_BORDER / 2) & (
        span.z - left.z - right.z > patch.grid.height_tolerance
    )
    return EdgeOrVertex(patch.vertex, span, [left, right], convex)


def vertex_of(patch: Patch, which: Scalar) -> EdgeOrVertex:
    a, b, c = (patch.rise[di, dj] + patch.rise[-di, -dj] for di, dj in NEIGHBOURS[:3])
    convex = jnp.maximum(jnp.maximum(a, b), c) < -patch.grid.height_tolerance
    neighbours = [patch.towards(*offset) for offset in NEIGHBOURS]
    return EdgeOrVertex(patch.vertex, Vec3(0.0, 0.0, 0.0), neighbours, convex)
