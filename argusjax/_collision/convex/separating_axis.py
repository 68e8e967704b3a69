"""The separating axis test (Gregorius 2013, The Separating Axis Test between Convex Polyhedra).

Along a unit axis n, two centrally symmetric convex shapes whose centres differ by d have the gap

    |n · d| - h₁(n) - h₂(n),

where h is a shape's support function. The largest gap over all axes is their signed distance, and
its axis is the contact normal.

Each pair of features that can be closest gives a candidate axis, of any length and either sign. All
are measured with the true support functions, so a poor candidate can lose but never overstate the
gap. The work is done in the frame of one shape, the reference.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import jax.numpy as jnp
from jax import lax

from argusjax._collision.convex.common import (
    along,
    best_of,
    concatenated,
    safe_sqrt,
    signed,
    slots,
    stacked,
)
from argusjax._collision.shapes import FAR, Solid
from argusjax._math.bounds import clamp, smaller
from argusjax._math.records import Scalar
from argusjax._math.vector import Vec3

# A support function takes a size and a direction in the shape's frame. It returns how far the shape
# extends in that direction, times the direction's length.
SupportFunction = Callable[[Vec3, Vec3], Scalar]


def box_support(size: Vec3, axis: Vec3) -> Scalar:
    return size.x * jnp.abs(axis.x) + size.y * jnp.abs(axis.y) + size.z * jnp.abs(axis.z)


def cylinder_support(size: Vec3, axis: Vec3) -> Scalar:
    return size.x * jnp.sqrt(axis.x**2 + axis.y**2) + size.z * jnp.abs(axis.z)


def segment_support(size: Vec3, axis: Vec3) -> Scalar:
    """The support function of a capsule's segment."""
    return size.z * jnp.abs(axis.z)


def in_frame_of(reference: Solid, other: Solid) -> Solid:
    center = reference.axes @ (other.center - reference.center)
    return Solid(center, other.axes.times_transposed(reference.axes), other.size)


def unit_axes(like: Scalar) -> tuple[Vec3, Vec3, Vec3]:
    zero, one = jnp.zeros_like(like), jnp.ones_like(like)
    return Vec3(one, zero, zero), Vec3(zero, one, zero), Vec3(zero, zero, one)


def corners(size: Vec3) -> Vec3:
    """`(8,)`: a box's corners in its own axes."""
    slot = slots(8)
    return Vec3(
        signed(slot & 1 > 0, size.x), signed(slot & 2 > 0, size.y), signed(slot & 4 > 0, size.z)
    )


def ends(solid: Solid) -> Vec3:
    """`(2,)`: the ends of a capsule's axis."""
    return solid.center + solid.axes.z * signed(slots(2) == 1, solid.size.z)


def out_of_box(size: Vec3, point: Vec3) -> Vec3:
    """The vector to a point from the nearest point of a box."""
    return point - Vec3(
        clamp(point.x, -size.x, size.x),
        clamp(point.y, -size.y, size.y),
        clamp(point.z, -size.z, size.z),
    )


def across_edges(lines: Sequence[Vec3]) -> Vec3:
    """The cross products of each of the reference's axes with each of the lines."""
    rows = []
    for line in lines:
        zero = jnp.zeros_like(line.x)
        rows += [Vec3(zero, -line.z, line.y), Vec3(line.z, zero, -line.x)]
        rows += [Vec3(-line.y, line.x, zero)]
    return stacked(rows)


def axis_biases(first: Solid, second: Solid, shares: Sequence[float]) -> Scalar:
    """Biases, given as shares of the least half size, which make one face win a tie."""
    sizes = [first.size.x, first.size.y, first.size.z, second.size.x, second.size.y, second.size.z]
    unit = reduce(smaller, sizes)
    return jnp.asarray(shares, unit.dtype) * unit


def best_axis(
    reference: Solid,
    other: Solid,
    supports: tuple[SupportFunction, SupportFunction],
    candidates: Sequence[Vec3],
    bias: Scalar = 0,
) -> tuple[Vec3, Scalar]:
    """The best unit axis, pointing out of the reference in the world frame, and the widest gap.

    `other` and the candidate axes are in the reference's frame. `bias` is subtracted from each
    candidate's gap when the axis is chosen. The gap has no derivative.
    """
    axes = concatenated(list(candidates))
    axis, local, size = lax.stop_gradient((axes, other, reference.size))
    square = axis.dot(axis)
    reach = supports[0](size, axis) + supports[1](local.size, local.axes @ axis)
    gaps = jnp.where(
        square > 1e-14, (jnp.abs(axis.dot(local.center)) - reach) / safe_sqrt(square), -FAR
    )
    # Across a wide gap, the full bias would let a face win far beyond its edge.
    _, best = best_of(gaps - jnp.where(gaps < 5 * bias, bias, 0.01 * bias), axes)
    widest = gaps.max()
    scale = signed(best.dot(other.center) >= 0, 1 / safe_sqrt(best.dot(best)))
    return along(reference.axes, best) * scale, widest
