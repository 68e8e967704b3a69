"""Two capsules or spheres, by the closest points of two segments.

The closest point of the two infinite lines is clamped to the first segment, projected onto the
second and clamped, and projected back (Ericson 2005, Real-Time Collision Detection, section 5.1.9).
The gap is the distance between those points, less both radii.
"""

import jax.numpy as jnp

from argusjax._collision.convex.common import manifold, safe_divide, safe_sqrt, slots
from argusjax._collision.shapes import Manifold, Solid
from argusjax._math.bounds import clamp
from argusjax._math.records import Scalar, select
from argusjax._math.vector import Vec3


def capsule_capsule(first: Solid, second: Solid) -> Manifold:
    """The manifold has the closest point, and one more if the capsules lie side by side."""
    a, b, offset = first.axes.z, second.axes.z, second.center - first.center
    half_a, half_b, radii = first.size.z, second.size.z, first.size.x + second.size.x
    cosine, on_a, on_b = a.dot(b), offset.dot(a), offset.dot(b)

    # Cross products keep their precision for nearly parallel axes, where 1 - cosine² has none.
    across = a.cross(b)
    sine2 = across.dot(across)
    s = clamp(safe_divide(offset.cross(b).dot(across), sine2), -half_a, half_a)
    t = clamp(s * cosine - on_b, -half_b, half_b)
    closest = clamp(on_a + t * cosine, -half_a, half_a)

    # The two points are the ends of the second segment's projection onto the first, but the closest
    # point replaces one of them. The thresholds avoid the ties of symmetric poses.
    projected_half = half_b * jnp.abs(cosine)
    low, high = (
        clamp(on_a - projected_half, -half_a, half_a),
        clamp(on_a + projected_half, -half_a, half_a),
    )
    span = high - low
    two = (jnp.abs(cosine) > 0.8) & (span > 0.02 * radii)
    leading = slots(2) == 0
    is_replaced = leading ^ (two & (closest > low + 0.7 * span))
    # Between parallel axes the closest point is arbitrary, so only its gap is used.
    parallel = two & (sine2 * span**2 < (0.05 * radii) ** 2)
    s = jnp.where(is_replaced & ~parallel, closest, jnp.where(leading, low, high))

    def to_second(s: Scalar) -> Vec3:
        return offset + b * clamp(s * cosine - on_b, -half_b, half_b) - a * s

    shortest, between = to_second(closest), to_second(s)
    length = safe_sqrt(between.dot(between))
    gap = jnp.where(is_replaced, safe_sqrt(shortest.dot(shortest)), length) - radii
    # Where the axes meet, `between` is rounding error, and the way out is across both.
    meet = length < 2e-6 * (half_a + half_b + radii) + 1e-7
    out = select(sine2 > 1e-8, across * (1 / safe_sqrt(sine2)), first.axes.x)
    normal = select(meet, out, between * (1 / length))
    position = first.center + a * s + normal * (first.size.x + gap / 2)
    return manifold(leading | two, gap, normal, position)
