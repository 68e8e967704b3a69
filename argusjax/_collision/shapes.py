"""The inputs and the output of a collision test, which is `(first, second) -> Manifold`."""

import jax

from argusjax._math.records import record
from argusjax._math.vector import Mat3, Vec3

FAR = 1e9  # This is the gap of a manifold's unused points.
MAX_POINTS = 8


@record
class Solid:
    """A shape with its pose in the world."""

    center: Vec3
    axes: Mat3  # The rows are the shape's own x, y and z axes.
    size: Vec3  # The components are those of `Geometry.size`.


@record
class Terrain:
    """A heightfield's samples, which span its solid's extent along x and y from edge to edge."""

    heights: jax.Array  # This holds the samples of all heightfields, as `Geometry.heights` does.
    start: jax.Array
    nx: jax.Array
    ny: jax.Array


@record
class Manifold:
    """`(points,)`: the points at which two shapes touch, or would if they came closer.

    A point keeps its slot while the shapes rest or creep, because warm starting finds its impulse
    by that slot in the next substep.
    """

    gap: jax.Array  # The gap is measured along the normal, and is negative in penetration.
    normal: Vec3  # The unit normal points from the first shape to the second.
    position: Vec3  # The point is half way across the gap.
