"""Testing one pair of shapes along its motion, and judging whether the substep was too long."""

from dataclasses import replace
from functools import partial
from itertools import product

import jax
import jax.numpy as jnp

from argusjax._collision import convex, heightfield, hull
from argusjax._collision.allowance import GROUND, allowance, lenient_pairs, looks_back, thickness
from argusjax._collision.broad_phase import DRIFT, Family, PlacedShapes, core_of, of_pair, swing_of
from argusjax._collision.convex.standing import settled
from argusjax._collision.shapes import Manifold, Solid, Terrain
from argusjax._collision.slabs import cropped, onto_face, passes_edge
from argusjax._collision.sweep import skin_of, sweep
from argusjax._data.geometry import Geometry, ShapeKind
from argusjax._data.topology import Topology
from argusjax._math.bounds import larger
from argusjax._math.indexing import take
from argusjax._math.records import Scalar, if_needed, masked, record, select, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# Heightfields and hulls are searched this many substeps ahead, since the solve may deflect a shape.
_LOOK_AHEAD = 1.5
# A bounce is timed from before its impact, so a shape may only be found this deep (m).
_BOUNCE_DEPTH = 3e-4
# The normal may turn by this much (rad) before a bounce, and before an impact of two moving bodies.
_BOUNCE_TURN, _IMPACT_TURN = 0.02, 0.3

_SLABS: tuple[ShapeKind, ...] = "heightfield", "box"
_ROUND: tuple[ShapeKind, ...] = "capsule", "cylinder"


@record
class Surroundings:
    """What all pairs of a substep share."""

    h: jax.Array
    geometry: Geometry
    shapes: PlacedShapes
    free: Spatial  # This is each shape's unconstrained velocity after the substep.
    reach: jax.Array


class Pair:
    """Two near shapes. The origin is at the second's centre, which keeps the precision."""

    def __init__(
        self, tree: Topology, family: Family, index: jax.Array, around: Surroundings
    ) -> None:
        self._tree, self._kinds, self._around = tree, family.kinds, around
        self._own = partial(of_pair, family=family, pair=index)
        self._ends = take(tree.pairs.first, index), take(tree.pairs.second, index)
        first, second = (take(around.shapes.solids, end) for end in self._ends)
        apart = second.center - first.center
        self._solids = replace(first, center=-apart), replace(second, center=apart * 0)
        self._margin = self._own(tree.pairs.margin.astype(around.h.dtype))
        self._lenient = self._own(lenient_pairs(tree))

        solids, on_ground = self._solids, self._kinds[0] in GROUND
        capsules = self._is(0, "capsule"), self._kinds[1] == "capsule"
        thick = [thickness(a.size, k) for a, k in zip(solids, capsules, strict=True)]
        self._thick = thick[1] if on_ground else thick[0], thick[1]
        squares = [solid.size.dot(solid.size) for solid in solids]
        self._first_is_smaller = False if on_ground else squares[0] < squares[1]
        self._allowed = allowance(tree, self._thick, self._first_is_smaller, self._own)
        self._bounces: Scalar = False
        if tree.bouncy:
            restitutions = (take(around.geometry.restitution, end) for end in self._ends)
            self._bounces = jnp.maximum(*restitutions) > 0

    def _is(self, end: int, kind: ShapeKind) -> Scalar:
        """The family of hulls has shapes of several kinds. In any other, this is a constant."""
        shapes = (self._tree.pairs.first, self._tree.pairs.second)[end]
        return self._own(self._tree.of_shapes("kind")[shapes] == kind)

    def _are(self, first: ShapeKind, second: ShapeKind) -> Scalar:
        kinds, pairs = self._tree.of_shapes("kind"), self._tree.pairs
        return self._own((kinds[pairs.first] == first) & (kinds[pairs.second] == second))

    def may_touch(self) -> jax.Array:
        """Tell from their boxes whether the shapes of a general test can be within reach."""
        if self._kinds[0] in GROUND:
            return jnp.array(True)
        return hull.between_boxes(*self._solids)[0] - self._round_ends() <= self._reach()

    def _round_ends(self) -> jax.Array:
        """Return how far the first shape may stick out of the box that its size gives."""
        return masked(self._is(0, "capsule"), self._solids[0].size.x)

    def _reach(self) -> jax.Array:
        """Return the widest gap that could matter, at the present or the unconstrained velocity."""
        around, second, speeds = self._around, self._solids[1], []
        for motions in around.shapes.motion, around.free:
            spin = take(motions.angular, self._ends[1]) - take(motions.angular, self._ends[0])
            speed = self.velocity(motions, second.center).norm()
            speeds.append(speed + spin.norm() * second.size.norm())
        return around.reach + self._margin + _LOOK_AHEAD * around.h * jnp.maximum(*speeds)

    def velocity(self, motions: Spatial, point: Vec3) -> Vec3:
        """Return the velocity of the second shape relative to the first, at a point."""
        first, second = (take(motions, end) for end in self._ends)
        return (second - first.motion_at(-self._solids[0].center)).motion_at(point).linear

    def arrival(self, points: Manifold) -> jax.Array:
        """Return the normal velocity before the substep."""
        return self.velocity(self._around.shapes.motion, points.position).dot(points.normal)

    def tested(self) -> tuple[Manifold, jax.Array, jax.Array]:
        """Return the points, whether the shapes crossed in their drift, and the excess."""
        kind = self._kinds[0]
        # A plane has no edge to pass, and a mechanism's limbs do not pass each other by far.
        if kind == "heightfield" or not (kind == "plane" or self._lenient is True):
            return self._swept()
        points = self._points(*self._solids)
        crossed = jnp.array(False)
        if self._tree.of_shapes("trigger").any():
            crossed = (self._earlier_gaps(points) < 0).any()
        if kind != "plane" and looks_back(self._tree):
            return points, crossed, self._drift_excess(points)
        is_deep = points.gap.min() < -self._drift_allowance()
        return points, crossed, if_needed(is_deep, lambda: self._drift_excess(points))

    def _points(self, first: Solid, second: Solid) -> Manifold:
        if self._kinds[1] == "cylinder":
            first, second = settled(self._kinds, first, second)
        if self._kinds[1] == "hull":
            kind, geometry, solids = self._kinds[0], self._around.geometry, (first, second)
            points = hull.collide(self._tree, kind, geometry, self._ends, solids, self._reach())
        elif self._kinds[0] == "heightfield":
            around, free = self._around, take(self._around.free, self._ends[1])
            speed = free.linear.norm() + free.angular.norm() * second.size.norm()
            reach = around.reach + self._margin + _LOOK_AHEAD * around.h * speed
            points = heightfield.TESTS[self._kinds](first, second, self._terrain(), reach)
        else:
            points = convex.TESTS[self._kinds](first, second)
        return replace(points, gap=points.gap - self._margin)

    def _terrain(self) -> Terrain:
        geometry = self._around.geometry
        return Terrain(geometry.heights, *take(geometry.grid, self._ends[0]))

    def _swept(self) -> tuple[Manifold, jax.Array, jax.Array]:
        (first, second), kinds, h = self._solids, self._kinds, self._around.h
        origin, skin = masked(self._first_is_smaller, first.center), skin_of(self._allowed)
        stride, turned = self.velocity(self._around.shapes.motion, origin) * h, self._turned()

        boxes = self._is(0, "box"), self._is(1, "box")

        def test(shift: Vec3) -> Manifold:
            one = replace(first, center=first.center - origin)
            other = replace(second, center=shift - origin)
            inset = carried = zeros_like(shift)
            for slab, roller in product(_SLABS, _ROUND):
                if (here := self._are(slab, roller)) is not False:
                    own = masked(here, onto_face((slab, roller), one, other, stride, skin))
                    inset, carried = inset + own, carried + own
                if (here := self._are(roller, slab)) is not False:
                    inset -= masked(here, onto_face((slab, roller), other, one, -stride, skin))
            other = replace(other, center=other.center + inset)
            one = one if boxes[0] is False else select(boxes[0], cropped(one, other), one)
            other = other if boxes[1] is False else select(boxes[1], cropped(other, one), other)
            points = self._points(one, other)
            gap = points.gap - inset.dot(points.normal)
            return Manifold(gap, points.normal, points.position + origin - carried)

        excess, least_travel, needed = jnp.zeros_like(h), None, jnp.array(True)
        if kinds[0] == "heightfield":
            # The search sees a slope from about a cell away.
            terrain, size, least_travel = self._terrain(), first.size, self._thick[1] / 2
            half_cell = jnp.minimum(size.x / (terrain.nx - 1), size.y / (terrain.ny - 1))
            excess = (stride.norm() + turned) / (self._thick[1] + half_cell)
        else:
            slack = self._margin - skin
            if boxes[0] is not False:
                needed &= ~(passes_edge(first, kinds[1], second, stride, turned, slack) & boxes[0])
            if boxes[1] is not False:
                slack += self._round_ends() if kinds[0] == "hull" else 0
                needed &= ~(passes_edge(second, kinds[0], first, -stride, turned, slack) & boxes[1])
        found = sweep(test, stride, skin, needed, least_travel)

        # The points stay with the shape that forces move, or with the smaller of two.
        tree, points, shift = self._tree, found.points, stride * found.time
        dynamic = tree.bodies_are("dynamic")[tree.of_shapes("body")]
        moves = [self._own(dynamic[end]) for end in (tree.pairs.first, tree.pairs.second)]
        both = jnp.logical_and(*moves)
        with_first = jnp.where(both, self._first_is_smaller, moves[0])
        position = select(with_first, points.position, points.position - shift)
        present = Manifold(
            points.gap + larger(-shift.dot(points.normal), 0), points.normal, position
        )

        # The solver takes an impact at the present positions, which must be near enough to it.
        size = select(self._first_is_smaller, first.size, second.size).norm()
        turn = jnp.minimum(found.turn, shift.norm() / (2 * size))
        turn = masked((points.gap < 0).any() & (both | self._bounces), turn)
        excess = jnp.maximum(excess, turn / jnp.where(self._bounces, _BOUNCE_TURN, _IMPACT_TURN))
        excess = jnp.maximum(excess, masked(~found.missed, self._drift_excess(present)))
        return present, found.crossed & (self._earlier_gaps(present) < 0).any(), excess

    def _turned(self) -> jax.Array:
        """Return how far turning can move the two surfaces in a substep."""
        speed = jnp.zeros_like(self._around.h)
        for kind, solid, end in zip(self._kinds, self._solids, self._ends, strict=True):
            if kind not in GROUND:
                spin = take(self._around.shapes.motion.angular, end)
                swing = swing_of(kind in _ROUND, solid, spin)
                speed += swing.norm() * core_of(kind == "capsule", solid.size).norm()
        return speed * self._around.h

    def _earlier_gaps(self, points: Manifold) -> jax.Array:
        return points.gap - DRIFT * self._around.h * self.arrival(points)

    def _drift_allowance(self) -> jax.Array:
        return jnp.where(self._bounces, jnp.minimum(self._allowed, _BOUNCE_DEPTH), self._allowed)

    def _drift_excess(self, points: Manifold) -> jax.Array:
        """Judge the drift up to now. No contact foresaw it if a velocity has just been written."""
        depth = jnp.minimum(points.gap, 0) - jnp.minimum(self._earlier_gaps(points), 0)
        return jnp.abs(depth).max() / self._drift_allowance()
