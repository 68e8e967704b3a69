"""What goes into the test of one pair of shapes, and what comes out.

A test is a function `(first, second) -> Manifold`, over arrays of shape `(worlds,)`.
"""

import jax

from argusjax._math.records import record
from argusjax._math.vector import Mat3, Vec3

FAR = 1e9  # the gap of a point that is not in use
MAX_POINTS = 8


@record
class Solid:
    """A shape in the world."""

    center: Vec3
    axes: Mat3  # its rows are the shape's own x, y and z
    size: Vec3  # as in `Geometry.size`


@record
class Terrain:
    """A heightfield's samples, which span its solid's extent along x and y from edge to edge."""

    heights: jax.Array  # as in `Geometry.heights`, without a world axis
    start: jax.Array
    nx: jax.Array
    ny: jax.Array


@record
class Manifold:
    """`(points, worlds)`: where two shapes touch, or would if they came closer.

    A point keeps its place in the list while the shapes rest or creep, because that place is how
    its impulse is found again in the next substep.
    """

    gap: jax.Array  # along the normal; negative for overlap
    normal: Vec3  # of length one, from the first shape towards the second
    position: Vec3  # half way across the gap
