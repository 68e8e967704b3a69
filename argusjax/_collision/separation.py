"""The direction along which two convex shapes are furthest apart, or overlap least.

Each pair of features that can be closest proposes a direction, of any length and either sign. All
are measured with the shapes' true extents, so a poor proposal can lose but never overstate a gap.
The work is done in the axes of one shape, the home.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import jax.numpy as jnp
from jax import lax

from argusjax._collision.points import (
    along,
    best_of,
    clamp,
    joined,
    larger,
    listed,
    places,
    root,
    signed,
    smaller,
)
from argusjax._collision.solids import FAR, Solid
from argusjax._math.records import Scalar
from argusjax._math.vector import Vec3

# From a size and a direction in the shape's own axes: how far it extends, times that one's length.
Extent = Callable[[Vec3, Vec3], Scalar]


def box_extent(size: Vec3, way: Vec3) -> Scalar:
    return size.x * jnp.abs(way.x) + size.y * jnp.abs(way.y) + size.z * jnp.abs(way.z)


def cylinder_extent(size: Vec3, way: Vec3) -> Scalar:
    return size.x * jnp.sqrt(way.x**2 + way.y**2) + size.z * jnp.abs(way.z)


def axis_extent(size: Vec3, way: Vec3) -> Scalar:
    """That of a capsule's axis."""
    return size.z * jnp.abs(way.z)


def seen_from(home: Solid, other: Solid) -> Solid:
    center = home.axes @ (other.center - home.center)
    return Solid(*(center, other.axes.times_transposed(home.axes)), other.size)


def own_axes(like: Scalar) -> tuple[Vec3, Vec3, Vec3]:
    zero, one = jnp.zeros_like(like), jnp.ones_like(like)
    return Vec3(one, zero, zero), Vec3(zero, one, zero), Vec3(zero, zero, one)


def corners(size: Vec3) -> Vec3:
    """`(8, worlds)`: a box's corners in its own axes."""
    place = places(8)
    return Vec3(
        signed(place & 1 > 0, size.x), signed(place & 2 > 0, size.y), signed(place & 4 > 0, size.z)
    )


def ends(solid: Solid) -> Vec3:
    """`(2, worlds)`: the ends of a capsule's axis."""
    return solid.center + solid.axes.z * signed(places(2) == 1, solid.size.z)


def out_of_box(size: Vec3, point: Vec3) -> Vec3:
    """To a point from the nearest point of a box."""
    return point - Vec3(
        clamp(point.x, -size.x, size.x),
        clamp(point.y, -size.y, size.y),
        clamp(point.z, -size.z, size.z),
    )


def across_edges(lines: Sequence[Vec3]) -> Vec3:
    """The directions across each of the home's axes and each of the lines."""
    rows = []
    for line in lines:
        zero = jnp.zeros_like(line.x)
        rows += [Vec3(zero, -line.z, line.y), Vec3(line.z, zero, -line.x)]
        rows += [Vec3(-line.y, line.x, zero)]
    return listed(rows)


def preference(first: Solid, second: Solid, shares: Sequence[float]) -> Scalar:
    """Handicaps, as shares of the least half size, so that a tie goes to one face."""
    sizes = [first.size.x, first.size.y, first.size.z, second.size.x, second.size.y, second.size.z]
    unit = reduce(smaller, sizes)
    return jnp.asarray(shares, unit.dtype)[:, None] * unit


def separation(
    home: Solid,
    other: Solid,
    extents: tuple[Extent, Extent],
    proposals: Sequence[Vec3],
    handicap: Scalar = 0,
) -> tuple[Vec3, Scalar]:
    """The best unit direction from the home, in the world's axes, and the widest gap of any.

    `other` and the proposals are in the home's axes. `handicap` is taken off each proposal's gap
    in choosing the direction. The gap has no derivative.
    """
    ways = joined(list(proposals))
    way, seen, size = lax.stop_gradient((ways, other, home.size))
    square = way.dot(way)
    reach = extents[0](size, way) + extents[1](seen.size, seen.axes @ way)
    gaps = jnp.where(square > 1e-14, (jnp.abs(way.dot(seen.center)) - reach) / root(square), -FAR)
    # Across a wide gap, a full handicap would let a face win far beyond its edge.
    _, best = best_of(gaps - jnp.where(gaps < 5 * handicap, handicap, 0.01 * handicap), ways)
    widest = reduce(larger, list(gaps))
    scale = signed(best.dot(other.center) >= 0, 1 / root(best.dot(best)))
    return along(home.axes, best) * scale, widest
