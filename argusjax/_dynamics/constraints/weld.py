"""Welds as constraints: a block for the torque, and one for the force.

The welds that close loops take part so that the other constraints feel the loops. Their impulses
are not applied, since `tree.loops` finds them again, exactly.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import UNLIMITED, State
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.base import Blocks, Built, Constraint, FreeMotion, MidstepState
from argusjax._dynamics.joints.active_set import TreeProblem, TreeSolution
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, force_jacobian
from argusjax._dynamics.tree.links import weld_ends
from argusjax._dynamics.tree.loops import relative_velocity
from argusjax._math.indexing import rows
from argusjax._math.records import masked, record, select
from argusjax._math.solve import TINY, UNIT, Factored3
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3

# This regularisation makes a block solvable where joints leave it fewer than three ways to move.
# It only slows the iteration, and does not move its result.
REGULARISATION = 1e-4


@record
class WeldModel:
    """Three rows that meet their target, with an impulse of at most `cap` in any direction."""

    is_convex: ClassVar[bool] = True

    offset: Vec3  # This is the velocity without any constraint, less the target.
    cap: jax.Array
    mobility: Sym3
    factored: Factored3
    sliding_mass: jax.Array  # A step of this size is safe in every direction.

    @staticmethod
    def of(mobility: Sym3, offset: Vec3, cap: jax.Array) -> WeldModel:
        live = mobility.trace() > TINY
        m = select(live, mobility, UNIT)
        sums = jax.tree.map(jnp.abs, m) @ Vec3(1.0, 1.0, 1.0)
        largest = jnp.maximum(jnp.maximum(sums.x, sums.y), sums.z)
        factored = Factored3.of(m + UNIT * (REGULARISATION * m.trace()))
        return WeldModel(offset, masked(live, cap), m, factored, 1 / largest)

    def response(self, impulses: PerRow) -> PerRow:
        return (self.mobility @ Vec3(*impulses)).parts()

    def proximal(
        self, center: PerRow, before: PerRow, change: PerRow, softness: jax.Array
    ) -> PerRow:
        error = (Vec3(*before) + self.offset) + Vec3(*change)
        return (Vec3(*center) - error * (self.sliding_mass / softness)).within(self.cap).parts()

    def projected(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        now, error = Vec3(*impulses), Vec3(*velocities) + self.offset
        held = now - self.factored.solve(error)
        slipping = (now - error * self.sliding_mass).within(self.cap)
        return select(held.norm() < self.cap, held, slipping).parts()


class WeldConstraint(Constraint):
    """The memory is each weld's impulse in the last substep."""

    @staticmethod
    def exists(tree: Topology) -> bool:
        return tree.weld_count > 0

    def start(self, state: State) -> Spatial:
        return Spatial.of(state.warm_start.weld_impulses)

    def build(self, now: MidstepState, free: FreeMotion, memory: Spatial, detected: None) -> Built:
        tree, links, frames, targets = (
            self.tree,
            self.links,
            now.problem.frames,
            now.problem.weld_targets,
        )
        assert targets is not None
        ends = weld_ends(tree, links)
        jacobian, mobility = weld_jacobian(
            tree, free, [(end, rows(frames.center, end)) for end in ends]
        )
        live = rows(links.jointed, ends[0])
        offset = as_blocks(relative_velocity(tree, links, frames, free.link) - targets.change)
        cap = jnp.concatenate([live, live]).astype(offset.x.dtype) * UNLIMITED
        start = as_blocks(masked(live, memory)).parts()
        return Built(Blocks(jacobian, WeldModel.of(mobility, offset, cap), start, len(cap)), False)

    def remember(self, problem: TreeProblem, solution: TreeSolution, memory: Spatial) -> Spatial:
        assert solution.welds is not None
        return solution.welds.impulses

    def store(self, state: State, memory: Spatial) -> State:
        return replace(state, warm_start=replace(state.warm_start, weld_impulses=memory.array()))


def weld_jacobian(tree: Topology, free: FreeMotion, sides: list[Any]) -> tuple[Jacobian, Sym3]:
    """Return the blocks and their mobilities. Each side is links, and levers from their pivots."""
    links, levers = jax.tree.map(lambda *ends: jnp.concatenate([jnp.stack(ends, 1)] * 2), *sides)
    is_force = np.arange(len(links)) >= len(links) // 2
    return force_jacobian(tree, free.factor, links, levers, is_force)


def as_blocks(value: Spatial) -> Vec3:
    """List all angular parts, and then all linear ones."""
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), value.angular, value.linear)


def from_blocks(parts: PerRow) -> Spatial:
    angular, linear = zip(*(jnp.split(part, 2) for part in parts), strict=True)
    return Spatial(Vec3(*angular), Vec3(*linear))
