"""A heightfield's faces, edges and vertices, along its own axes and from a shape's centre.

Cell `(i, j)` is split from sample `(i, j)` to `(i + 1, j + 1)`. It owns its two faces, the vertex
`(i, j)`, and the three edges that leave that vertex along x, the diagonal and y.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._collision.solids import Terrain
from argusjax._math.records import Scalar, record
from argusjax._math.vector import Vec3

# The height of a sample beyond the border. It makes the border a cliff, and so a convex edge.
_ABYSS = -1e6
# Heights may have been rounded to float32, so a bend below this share of the largest is no bend.
_ROUNDING = 4 * float(np.finfo(np.float32).eps)


@record
class Grid:
    terrain: Terrain
    dx: jax.Array  # the size of a cell
    dy: jax.Array
    u: jax.Array  # the shape's centre, in cells from sample (0, 0)
    v: jax.Array
    z: jax.Array
    top: jax.Array  # no sample is higher, nor lower than its negative

    @property
    def cell(self) -> jax.Array:
        return jnp.minimum(self.dx, self.dy)

    @property
    def noise(self) -> jax.Array:
        """How far rounding can move a sum of a few heights."""
        return _ROUNDING * self.top

    @property
    def blur(self) -> jax.Array:
        """The angle within which two normals count as one."""
        return 1e-3 + 2 * self.noise / self.cell


CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))


def samples(
    terrain: Terrain, i: jax.Array, j: jax.Array, offsets: Sequence[tuple[int, int]]
) -> list[jax.Array]:
    """The heights at these offsets from a sample; far below beyond the border."""
    steps = np.array(offsets, np.int32).reshape(-1, 2, *(1,) * i.ndim)
    i, j = i + steps[:, 0], j + steps[:, 1]
    exists = (i >= 0) & (i < terrain.nx) & (j >= 0) & (j < terrain.ny)
    # The look-up is scalar code, and so is any arithmetic that XLA fuses with it. Having two uses
    # keeps the index out of it.
    index = jnp.where(exists, terrain.start + i * terrain.ny + j, -1)
    found = terrain.heights.at[index].get(mode="clip", wrap_negative_indices=False)
    return list(jnp.where(index >= 0, found, _ABYSS))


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
    return within & (point.z <= height + grid.noise)


class Patch(NamedTuple):
    """A cell's vertex, and the rise from it to the samples around, by their offset."""

    grid: Grid
    vertex: Vec3
    rise: dict[tuple[int, int], jax.Array]

    def towards(self, di: int, dj: int) -> Vec3:
        return Vec3(di * self.grid.dx, dj * self.grid.dy, self.rise[di, dj])


_RING = ((0, -1), (1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1))
_AROUND = (*_RING, (2, 1), (1, 2))


def patch_at(grid: Grid, i: jax.Array, j: jax.Array) -> Patch:
    own, *around = samples(grid.terrain, i, j, ((0, 0), *_AROUND))
    rise = [height - own for height in around]
    x, y = (i - grid.u) * grid.dx, (j - grid.v) * grid.dy
    return Patch(grid, Vec3(x, y, own - grid.z), dict(zip(_AROUND, rise, strict=True)))


class Face(NamedTuple):
    patch: Patch
    upper: Scalar  # it is the half on the side of larger y
    normal: Vec3

    @property
    def exists(self) -> jax.Array:
        return self.patch.rise[1, 1] > _ABYSS / 2

    def margins(self, point: Vec3) -> list[jax.Array]:
        """How far within each of the three edges a point is, seen from above, in cells."""
        grid, vertex = self.patch.grid, self.patch.vertex
        u, v = (point.x - vertex.x) * (1 / grid.dx), (point.y - vertex.y) * (1 / grid.dy)
        far, near = jnp.where(self.upper, v, u), jnp.where(self.upper, u, v)
        return [near, 1 - far, far - near]

    def hollows(self) -> list[jax.Array]:
        """Whether the surface bends upwards at each of those edges."""
        rise = self.patch.rise

        def at(di: int, dj: int) -> jax.Array:
            return jnp.where(self.upper, rise[dj, di], rise[di, dj])

        bends = [
            at(0, -1) + rise[1, 1] - at(1, 0),
            at(2, 1) - at(1, 0) - rise[1, 1],
            rise[1, 0] + rise[0, 1] - rise[1, 1],
        ]
        return [bend > self.patch.grid.noise for bend in bends]


def face_of(patch: Patch, which: Scalar) -> Face:
    rise, upper = patch.rise, which == 1
    x = jnp.where(upper, rise[0, 1] - rise[1, 1], -rise[1, 0]) * (1 / patch.grid.dx)
    y = jnp.where(upper, -rise[0, 1], rise[1, 0] - rise[1, 1]) * (1 / patch.grid.dy)
    z = 1 / jnp.sqrt(x * x + y * y + 1)
    return Face(patch, upper, Vec3(*(x * z, y * z), z))


class Crest(NamedTuple):
    """An edge or a vertex. Only one that sticks out can touch before the faces around it do."""

    start: Vec3
    span: Vec3  # zero for a vertex
    flanks: list[Vec3]  # from the start to the neighbouring samples
    convex: jax.Array

    def supports(self, normal: Vec3, allowance: Scalar) -> jax.Array:
        """Whether it is convex, and no flank rises above the plane with this normal."""
        result = self.convex & (normal.z > 0)
        for flank in self.flanks:
            result &= normal.dot(flank) <= allowance
        return result


def edge_of(patch: Patch, which: Scalar) -> Crest:
    def spoke(first: int) -> Vec3:
        def choose(a: Scalar, b: Scalar, c: Scalar) -> jax.Array:
            return jnp.where(which == 0, a, jnp.where(which == 1, b, c))

        return jax.tree.map(choose, *(patch.towards(*_RING[first + k]) for k in range(3)))

    right, span, left = spoke(0), spoke(1), spoke(2)
    convex = (span.z > _ABYSS / 2) & (span.z - left.z - right.z > patch.grid.noise)
    return Crest(patch.vertex, span, [left, right], convex)


def vertex_of(patch: Patch, which: Scalar) -> Crest:
    a, b, c = (patch.rise[di, dj] + patch.rise[-di, -dj] for di, dj in _RING[:3])
    convex = jnp.maximum(jnp.maximum(a, b), c) < -patch.grid.noise
    flanks = [patch.towards(*offset) for offset in _RING]
    return Crest(patch.vertex, Vec3(0.0, 0.0, 0.0), flanks, convex)
