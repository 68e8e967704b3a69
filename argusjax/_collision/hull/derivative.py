"""The derivative of a manifold that a search has found, from its features alone.

The normal n maximises the gap n · (b - a), where a and b are the shapes' support points. So b - a
has no part across n, and n is at right angles to the directions in which a shape is flat. A flat
direction counts as a huge radius of curvature, which makes both one equation. The implicit function
theorem then gives

    (R₁ + R₂ + distance + K Σ f fᵀ) δn = δ(b - a) - K Σ f δ(f · n)

in the tangent plane, where R is the Hessian of a shape's support function. Each point of the
manifold is then carried along by the shapes, and slides along their edges or faces until its two
ends are opposite each other again.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.convex.common import along, total
from argusjax._collision.hull.convex import Convex, Roundness, times
from argusjax._collision.hull.touch import Features, Line, Touch, tangents
from argusjax._collision.shapes import FAR, Manifold, Solid
from argusjax._math.derivatives import differentiated_as, with_tangent_of
from argusjax._math.records import Scalar, masked, record, select
from argusjax._math.vector import Vec3

_PARALLEL = 1e-6  # This squared sine bounds the speed at which two edges' crossing can move.


@record
class Side:
    solid: Solid
    roundness: Roundness

    def carried(self, vector: Vec3) -> Vec3:
        """A fixed vector, with the derivative that it would have as a part of the shape."""
        size = self.solid.size
        fixed = lax.stop_gradient(size)
        growth = jax.tree.map(lambda a, b: 1 + (a - b) / jnp.where(b > 0, b, 1), size, fixed)
        return along(self.solid.axes, times(growth, lax.stop_gradient(self.solid.axes) @ vector))

    def bulge(self, direction: Vec3) -> Vec3:
        convex = Convex.of(self.solid, self.roundness, jnp.int32(0))
        # The round part has no derivative where the direction is at right angles to all of it.
        local = times(convex.round, convex.edges @ direction)
        is_round = local.dot(local) > 1e-8 * self.solid.size.x**2
        return replace(convex, round=masked(is_round, convex.round)).bulge(direction)

    def moved(self, point: Vec3, outward: Vec3, rolls: Scalar) -> Vec3:
        bulge = masked(rolls, self.bulge(outward))
        offset = lax.stop_gradient(point - bulge - self.solid.center)
        return self.solid.center + self.carried(offset) + bulge


def manifold_of(first: Side, second: Side, touch: Touch) -> Manifold:
    """The manifold that a search found for these two, with its derivative."""
    return differentiated_as(_linearized, _as_found, first, second, touch)


def _as_found(first: Side, second: Side, touch: Touch) -> Manifold:
    points = Manifold(touch.gap, touch.normal, touch.position)
    return jax.tree.map(lambda part: jnp.broadcast_to(part, touch.gap.shape), points)


def _linearized(first: Side, second: Side, touch: Touch) -> Manifold:
    touch = lax.stop_gradient(touch)
    features, used = touch.features, touch.gap < FAR
    u, v = tangents(touch.normal, Vec3(0.54, 0.31, 0.78))
    normal = _normal(first, second, touch.normal, u, v, features)

    half = touch.normal * masked(used, touch.gap / 2)
    a = first.moved(touch.position - half, normal, features.rolls[0])
    b = second.moved(touch.position + half, -normal, features.rolls[1])
    apart = b - a - normal * masked(used, touch.gap)
    across = _change(u.dot(apart)), _change(v.dot(apart))
    one, other = ((u.dot(line.direction), v.dot(line.direction)) for line in features.slides)
    # Least squares lets a point have fewer than two directions to slide in.
    shares = _solved(
        _dot(one, one) + _PARALLEL,
        _dot(one, other),
        _dot(other, other) + _PARALLEL,
        (_dot(one, across), _dot(other, across)),
    )
    for line, share in zip(features.slides, shares, strict=True):
        a += line.direction * masked(~line.on_second, share)
        b -= line.direction * masked(line.on_second, share)
    moving = masked(used, Manifold(normal.dot(b - a), normal, (a + b) * 0.5))
    return with_tangent_of(moving, _as_found(first, second, touch))


def _normal(first: Side, second: Side, normal: Vec3, u: Vec3, v: Vec3, features: Features) -> Vec3:
    still = lax.stop_gradient((first, second))
    scale = jnp.minimum(*(total(side.solid.size) for side in still))
    scale = jnp.where(scale > 0, scale, total(still[1].solid.size))
    give = masked(~features.on_face, float(jnp.finfo(scale.dtype).eps) ** 0.5 * 3 / scale)  # 1 / K

    def lean(line: Line) -> Vec3:
        carried = (side.carried(line.direction) for side in (second, first))
        return line.direction * select(line.on_second, *carried).dot(normal)

    def bend(turn: Vec3) -> Vec3:
        bulges = jax.jvp(lambda n: still[0].bulge(n) - still[1].bulge(-n), (normal,), (turn,))[1]
        radius = sum(side.roundness.radius * side.solid.size.x for side in still)
        # Two corners that touch have no normal, so their distance is kept from vanishing.
        spacing = jnp.maximum(features.distance, 1e-4 * scale - radius)
        flat = (line.direction * line.direction.dot(turn) for line in features.flats)
        return sum(flat, (bulges + turn * spacing) * give)

    a = first.moved(features.closest - normal * features.distance, normal, True)
    b = second.moved(features.closest, -normal, True)
    residual = (b - a) * give - lean(features.flats[0]) - lean(features.flats[1])
    along_u, along_v = bend(u), bend(v)
    change = _change(u.dot(residual)), _change(v.dot(residual))
    x, y = _solved(u.dot(along_u), u.dot(along_v), v.dot(along_v), change)
    return normal + u * x + v * y


def _change(value: Scalar) -> Scalar:
    return value - lax.stop_gradient(value)


def _dot(one: tuple[Scalar, Scalar], other: tuple[Scalar, Scalar]) -> Scalar:
    return one[0] * other[0] + one[1] * other[1]


def _solved(a: Scalar, b: Scalar, c: Scalar, right: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
    """Solve with the matrix [[a, b], [b, c]]. A direction that is lost in rounding gets nothing."""
    determinant = a * c - b * b
    regular = determinant > 4 * float(jnp.finfo(determinant.dtype).eps) * a * c + 1e-30
    scale = masked(regular, 1 / jnp.where(regular, determinant, 1))
    return (c * right[0] - b * right[1]) * scale, (a * right[1] - b * right[0]) * scale
