"""The normal and the signed distance of two convex shapes, by GJK with a moving target.

Along a unit axis n the shapes overlap by h(n), the support function of their Minkowski difference
M. The least h over all axes is minus their signed distance, and its axis is the contact normal.

GJK (Gilbert, Johnson and Keerthi 1988) finds the point of M that is nearest to a target outside it.
While the shapes are apart, the target is the origin. Otherwise it is held just beyond the best
support plane so far, above the origin, and moves whenever a better plane is found. So one loop with
a triangle for its simplex serves both cases, and the normal is well defined when the distance is
zero.

That descent finds a local minimum, which could be a far side of M. So while the overlap seems deep,
the target first comes down the ray from the middle of M through the origin, as in a GJK ray cast.
The ray leaves M close to the origin whenever the true overlap is shallow.
"""

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.convex.common import slots
from argusjax._collision.hull.convex import Convex, support, tolerance_of, unit
from argusjax._data.geometry import Hulls
from argusjax._math.indexing import take
from argusjax._math.records import Scalar, masked, record, select
from argusjax._math.vector import Vec3

_MOST_STEPS = {4: 40, 8: 120}  # These are by the bytes of a float. Only round shapes need many.
_MOST_STALLS = 3
_CLEARANCE = 64  # The target stays this many tolerances outside M.
_SHALLOW = 0.01  # An overlap below this share of the least half size needs no ray.


@record
class Closest:
    normal: Vec3
    distance: jax.Array  # The distance and the point include the shapes' radii.
    point: Vec3  # This is on the second shape.
    # The shapes are flat along these vectors at that point. Each may be zero.
    flats: tuple[Vec3, Vec3]


@record
class _Corner:
    difference: Vec3  # This is the first shape's support point less the second's.
    second: Vec3


@record
class _Search:
    direction: Vec3  # This is the next to try.
    normal: Vec3  # This is the best so far, and has this overlap.
    overlap: jax.Array
    on_ray: jax.Array
    ahead: jax.Array  # A target on the ray is this far from the origin.
    corners: tuple[_Corner, _Corner, _Corner]
    weights: tuple[jax.Array, jax.Array]  # The nearest point has these shares of the last two.
    distance: jax.Array  # The simplex is this far from the target.
    steps: jax.Array
    stalls: jax.Array
    done: jax.Array


def closest(hulls: Hulls, first: Convex, second: Convex, guess: Vec3, reach: Scalar) -> Closest:
    """Search from a unit axis. Shapes that prove further apart than `reach` get a lower bound."""
    tolerance, radii = tolerance_of(first, second), first.radius + second.radius
    clearance = _CLEARANCE * tolerance
    middles = [each.at(Vec3.of(take(hulls.middle, each.shape))) for each in (first, second)]
    ray = unit(middles[1] - middles[0] + guess * tolerance)
    shallow = _SHALLOW * jnp.minimum(_thickness(first), _thickness(second))

    def step(now: _Search) -> _Search:
        direction = now.direction
        far = support(hulls, second, -direction)
        new = _Corner(support(hulls, first, direction) - far, far)
        overlap = direction.dot(new.difference)
        improves = overlap < now.overlap
        normal, least = select(improves, (direction, overlap), (now.normal, now.overlap))

        cosine = direction.dot(ray)
        crossing = (overlap + clearance) / jnp.maximum(cosine, 1e-6)
        advances = now.on_ray & (cosine > 1e-6) & (crossing < now.ahead)
        ahead = jnp.where(advances, crossing, now.ahead)
        on_ray = now.on_ray & (least > shallow)
        target = select(on_ray, ray * ahead, normal * jnp.maximum(least + clearance, 0))

        old = select(now.steps == 0, (new,) * 3, now.corners)
        corners, weights, way = _nearest(new, old, target, tolerance)
        distance = way.norm()
        stalls = jnp.where(improves | advances | (distance < now.distance), 0, now.stalls + 1)
        allowed = jnp.where(on_ray, clearance / 2 + 0.01 * least, tolerance)
        arrived = (distance <= jnp.maximum(clearance, -least) + allowed) | (stalls >= _MOST_STALLS)
        spent = now.steps >= _MOST_STEPS[distance.dtype.itemsize]
        # A NaN fails the comparison, so a shape that has diverged costs one step.
        done = (arrived & ~on_ray) | spent | ~(-least - radii <= reach)
        return _Search(
            direction=select(distance > tolerance, unit(way), normal),
            normal=normal,
            overlap=least,
            on_ray=on_ray & ~arrived,
            ahead=ahead,
            corners=corners,
            weights=weights,
            distance=jnp.where(arrived, jnp.inf, distance),
            steps=now.steps + 1,
            stalls=jnp.where(arrived, 0, stalls),
            done=done,
        )

    zero, none, yes = jnp.zeros_like(tolerance), jnp.int32(0), jnp.array(True)
    beyond = 4 * (first.lengths() + second.lengths()).norm()
    blank = (_Corner(guess, guess),) * 3
    start = _Search(
        guess, guess, zero + jnp.inf, yes, beyond, blank, (zero, zero), zero, none, none, ~yes
    )
    found = lax.while_loop(lambda now: ~now.done, step, start)

    (a, b, c), (u, v) = found.corners, found.weights
    point = a.second + (b.second - a.second) * u + (c.second - a.second) * v
    on_first = [each.difference + each.second for each in found.corners]
    on_second = [each.second for each in found.corners]
    shares = 1 - u - v, u, v
    flats = _flat(first, on_first, shares, tolerance), _flat(second, on_second, shares, tolerance)
    normal = found.normal
    return Closest(normal, -found.overlap - radii, point - normal * second.radius, flats)


def _thickness(convex: Convex) -> Scalar:
    lengths = convex.lengths()
    return jnp.maximum(jnp.minimum(jnp.minimum(lengths.x, lengths.y), lengths.z), convex.radius)


def _nearest(
    new: _Corner, old: tuple[_Corner, _Corner, _Corner], target: Vec3, tolerance: Scalar
) -> tuple[tuple[_Corner, _Corner, _Corner], tuple[jax.Array, jax.Array], Vec3]:
    """Of the triangles with the new corner, the nearest, its weights and its way to the target."""
    slot = slots(3)

    def rolled(a: _Corner, b: _Corner, c: _Corner) -> _Corner:
        return select(slot == 0, a, select(slot == 1, b, c))

    left, right = rolled(*old), rolled(*old[1:], old[0])
    way = target - new.difference
    edge, other = left.difference - new.difference, right.difference - new.difference
    scale = 1 / jnp.maximum(edge.dot(edge), tolerance**2)
    share, skew = way.dot(edge) * scale, other.dot(edge) * scale
    on_edge = jnp.clip(share, 0, 1)
    from_edge = way - edge * on_edge
    # The way is short beside the edge, so rounding would tilt it without a second projection.
    from_edge -= edge * masked(on_edge == share, from_edge.dot(edge) * scale)

    across = other - edge * skew
    width = across.dot(across)
    v = (way - edge * share).dot(across) / jnp.maximum(width, tolerance**2)
    u = share - v * skew
    inside = (jnp.minimum(jnp.minimum(u, v), 1 - u - v) > -1e-5) & (width > tolerance**2)
    inside &= edge.dot(edge) > tolerance**2
    normal = unit(unit(edge).cross(across))
    way = select(inside, normal * normal.dot(way), from_edge)
    weights = jnp.where(inside, u, on_edge), masked(inside, v)
    # A triangle gives the more exact direction, so it wins a tie with an edge.
    each = way.norm() - masked(inside, tolerance / 2), (left, right, weights, way)
    best = jax.tree.map(lambda part: part[0], each)
    for k in 1, 2:
        best = select(each[0][k] < best[0], jax.tree.map(lambda part, k=k: part[k], each), best)
    left, right, weights, way = best[1]
    return (new, left, right), weights, way


def _flat(
    convex: Convex, points: list[Vec3], shares: tuple[Scalar, ...], tolerance: Scalar
) -> Vec3:
    """The unit vector along the polytope's edge that the simplex spans, or zero."""
    edge = points[0] * 0
    for k in range(3):
        span = masked((shares[k] > 0) & (shares[k - 1] > 0), points[k] - points[k - 1])
        edge = select(span.dot(span) > edge.dot(edge), span, edge)
    axis = unit(convex.edges.z)
    edge = select(convex.round.x > 0, axis * (axis.dot(edge) * (1 - convex.round.z)), edge)
    return masked(edge.norm() > _CLEARANCE * tolerance, unit(edge))
