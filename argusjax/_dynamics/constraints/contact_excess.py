"""Whether a substep was short enough for its contacts, judged after its solve.

Contacts are found for the motion before the solve, and taken as linear in it. A shape can stray
from that: it may be struck, the iteration may fall short, and a turning shape moves on a curve.
Three tests of rising cost follow. The first bounds how far each link strays, the second each shape,
and the last follows the near pairs whose shapes stray by more than their allowance.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._collision.allowance import (
    GROUND,
    LENIENCE,
    SHARE,
    allowance,
    lenient_pairs,
    loose_depth,
    mechanisms,
    thickness,
)
from argusjax._collision.broad_phase import (
    Enabled,
    PlacedShapes,
    core_of,
    families,
    near_pairs,
    swing_of,
)
from argusjax._collision.path_check import Path, deepening
from argusjax._collision.shapes import FAR
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.base import ConstraintInputs, MidstepState
from argusjax._dynamics.tree.colliders import Colliders, place_shapes, shape_links
from argusjax._math.indexing import NONE, rows, take
from argusjax._math.records import Scalar, masked, record, scaled, select
from argusjax._math.solve import TINY
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# A shape that is near another may turn by this much in a substep (rad).
_SAFE_TURN = 0.5
# A scene with a longer substep than this (s) lets a mechanism's limbs stray further in proportion.
_USUAL_SUBSTEP = 1 / 240
# Nothing comes out below a heightfield, so a shape may stray this far (m) however thin it is.
_ON_TERRAIN = 2e-3
# The finest split lets the fastest bodies travel about this far (m).
_STRUCK_REACH = 4e-3
# A world that overflows its budget with this many splits is given up.
_CROWDED_SPLITS = 16
# A depth tells little of how early in the substep an impact came, so no excess is larger than this.
_MOST = 3.0


def struck_reach(shapes: PlacedShapes, h: jax.Array) -> jax.Array:
    """Return the gap up to which a world that splits keeps contacts, in case a body is struck."""
    motion = shapes.motion
    speed = motion.linear.norm() + motion.angular.norm() * shapes.solids.size.norm()
    return lax.stop_gradient(jnp.minimum(2 * h * speed.max(), _STRUCK_REACH))


def crowding_excess(overflowed: jax.Array, h: jax.Array, unsplit_h: float) -> jax.Array:
    """A shorter substep has fewer speculative contacts, so it may fit a budget that overflowed."""
    return jnp.where(overflowed & (h * _CROWDED_SPLITS > unsplit_h), 2, jnp.zeros_like(h))


class StrayCheck:
    """The check of one tick's substeps. An instance holds what stays the same through the tick."""

    def __init__(self, inputs: ConstraintInputs, colliders: Colliders) -> None:
        tree = self._tree = inputs.tree
        gravity = Vec3.of(inputs.state.parameters.gravity)
        self._colliders, self._gravity = lax.stop_gradient((colliders, gravity))
        size, link = Vec3.of(self._colliders.geometry.size), shape_links(tree)
        self._thick = thickness(size, tree.of_shapes("kind") == "capsule")

        members = [np.flatnonzero(link == each) for each in range(len(tree.links))]
        table = np.full((max(1, *map(len, members)), len(members)), NONE)
        for index, own in enumerate(members):
            table[: len(own), index] = own
        offset = self._colliders.offset
        # These are squares: of each link's radius about its pivot, and of how far it may stray.
        self._radius = rows(offset.dot(offset) + size.dot(size), table).max(axis=0) * 2
        self._limit = rows(_limits(tree, self._thick, inputs.h), table, FAR).min(axis=0) ** 2
        self._scenery_turns: Scalar = False
        if tree.bodies_are("kinematic")[tree.of_shapes("body")].any():
            spin = self._colliders.motion.angular
            self._scenery_turns = ((link == NONE) & (spin.dot(spin) > 0)).any()

    def excess(
        self, now: MidstepState, change: Spatial, bias: Spatial, found: jax.Array
    ) -> jax.Array:
        """Return the substep's excess, which is at least what the narrow phase has `found`."""
        tree, colliders = self._tree, self._colliders
        frames, twist, h, time, change, bias = lax.stop_gradient(
            (now.problem.frames, now.twist, now.h, now.time, change, bias)
        )
        spin = twist.angular.dot(twist.angular)
        speed = twist.linear.dot(twist.linear).max() + spin * self._radius / 4
        stray = change.linear.dot(change.linear) + change.angular.dot(change.angular) * self._radius
        strays = ((stray + spin * speed * (h * h)) * (h * h) > self._limit).any()

        def by_shapes() -> jax.Array:
            shapes, arms = place_shapes(tree, colliders, frames, twist, time)
            # On a curve, the mean velocity has half a substep of the centripetal acceleration.
            bending = Spatial(bias.angular, bias.linear + self._gravity)
            own = rows(change + scaled(bending, h / 2), shape_links(tree)).motion_at(arms)
            spin = shapes.motion.angular + own.angular
            centripetal = spin.cross(spin.cross(arms)) * (h / 2)
            after = Spatial(spin, shapes.motion.linear + own.linear + centripetal)
            excess = _by_shapes(tree, colliders.enabled, shapes, after, self._thick, h)
            return jnp.maximum(found, excess)

        return jnp.minimum(lax.cond(strays | self._scenery_turns, by_shapes, lambda: found), _MOST)


def _limits(tree: Topology, thick: jax.Array, h: float) -> jax.Array:
    """Return how far each shape may stray, whichever other it is near."""
    ends, index = np.array([tree.pairs.first, tree.pairs.second]), np.arange(len(tree.shapes))
    strict = np.isin(index, ends[:, ~lenient_pairs(tree)])
    lenience = LENIENCE * max(h / _USUAL_SUBSTEP, 1)
    limit = jnp.where(np.isin(index, ends), lenience * SHARE * thick, FAR)
    bounded = np.flatnonzero(strict & ~np.isin(tree.of_shapes("kind"), GROUND))
    if not bounded.size:
        return limit
    thinnest, is_loose = rows(thick, bounded).min(), mechanisms(tree) == NONE
    loose = jnp.where(is_loose, loose_depth(thinnest) / 2, FAR)
    return jnp.where(strict, jnp.minimum(SHARE * thinnest, loose), limit)


@record
class _Suspects:
    """The pairs whose shapes stray by more than their allowance."""

    enabled: Enabled
    stray: jax.Array  # This and the next two are `(shapes,)`.
    thick: jax.Array
    square: jax.Array  # This is the square of a shape's size.

    def allowance(self, tree: Topology, pair: jax.Array) -> jax.Array:
        first, second = tree.pairs.first, tree.pairs.second
        on_ground = np.isin(tree.of_shapes("kind")[first], GROUND)
        ends = take((np.where(on_ground, second, first), first, second), pair)
        thicks = take(self.thick, ends[0]), take(self.thick, ends[2])
        first_is_smaller = take(self.square, ends[1]) < take(self.square, ends[2])
        return allowance(tree, thicks, first_is_smaller, lambda flags: take(flags, pair))

    def at(self, tree: Topology, pair: jax.Array) -> jax.Array:
        first, second = take((tree.pairs.first, tree.pairs.second), pair)
        stray = take(self.stray, first) + take(self.stray, second)
        return self.enabled.at(tree, pair) & (stray > self.allowance(tree, pair))


def _by_shapes(
    tree: Topology,
    enabled: Enabled,
    shapes: PlacedShapes,
    after: Spatial,
    thick: jax.Array,
    h: jax.Array,
) -> jax.Array:
    kind, solids = tree.of_shapes("kind"), shapes.solids
    is_round = np.isin(kind, ("capsule", "cylinder"))
    core = core_of(kind == "capsule", solids.size)
    extent = core.norm()

    def displacement(motion: Spatial) -> Spatial:
        swing = masked(extent > 0, swing_of(is_round, solids, motion.angular))
        return Spatial(swing * h, motion.linear * h)

    paths = Path(
        replace(solids, size=core),
        solids.size.x - core.x,
        jnp.asarray(kind == "cylinder"),
        displacement(shapes.motion),
        displacement(after),
    )
    before, step = paths.before, paths.after
    turn = jnp.maximum(before.angular.norm(), step.angular.norm())
    stray = (step.linear - before.linear).norm() + (step.angular - before.angular).norm() * extent
    stray += turn * (turn * extent / 2 + step.linear.norm().max())

    first, second = tree.pairs.first, tree.pairs.second
    suspects = _Suspects(enabled, stray, thick, solids.size.dot(solids.size))

    def judge(pair: jax.Array) -> jax.Array:
        ends = take(first, pair), take(second, pair)
        one, other = (take(paths, end) for end in ends)
        depth, gap = deepening(one, other, take(kind[first] == "plane", pair))
        own, (turns, extents) = (
            suspects.allowance(tree, pair),
            take((turn, extent), jnp.stack(ends)),
        )
        if "heightfield" in kind:
            on_terrain = take(kind[first] == "heightfield", pair)
            depth = jnp.where(on_terrain, _off_course(other, extents[1]), depth)
            own = jnp.where(on_terrain, jnp.maximum(own, _ON_TERRAIN), own)
        # The depth grows with the square of a turn.
        excess = jnp.sqrt(jnp.maximum(depth, 0) / own)
        excess = jnp.maximum(excess, jnp.minimum(turns / _SAFE_TURN, 2 * extents / own).max())
        # A shape that is in a trigger cannot miss it.
        senses = tree.of_shapes("trigger")[first] | tree.of_shapes("trigger")[second]
        return masked(~take(senses, pair) | (gap > 0), excess)

    spin = select(turn > step.angular.norm(), shapes.motion.angular, after.angular)
    near = near_pairs(tree, h, PlacedShapes(solids, Spatial(spin, after.linear)), h * 0, suspects)

    def worst(index: jax.Array, excess: jax.Array) -> jax.Array:
        pair = jnp.int32(0)
        for family, own in zip(families(tree), near, strict=True):
            pair = jnp.where(index >= 0, family.pairs.start + own.nth(index), pair)
            index -= own.count
        return jnp.maximum(excess, judge(pair))

    return lax.fori_loop(np.int32(0), sum(own.count for own in near), worst, jnp.zeros_like(h))


def _off_course(path: Path, extent: jax.Array) -> jax.Array:
    """Return how far a shape leaves the path that was searched. Stopping short does not count."""

    def aside(before: Vec3, after: Vec3) -> jax.Array:
        share = jnp.clip(after.dot(before) / (before.dot(before) + TINY), 0, 1)
        return (after - before * share).norm()

    before, after = path.before, path.after
    turned = aside(before.angular, after.angular) + after.angular.dot(after.angular) / 2
    return aside(before.linear, after.linear) + turned * extent
