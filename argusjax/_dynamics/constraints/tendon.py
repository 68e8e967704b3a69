"""Tendons, and the couplings of joints, as constraints of one row each.

`forces.tendons` gives a tendon's length and terms. Its Jacobian is the sum of its joints'
Jacobians, each times the derivative of its polynomial, and of those of its wrenches on links. Along
it act actuators, a spring, a damper, friction and limits, by the model of a joint.
"""

from dataclasses import replace
from itertools import product
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.state import UNLIMITED, State
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.base import (
    Accumulated,
    Blocks,
    Built,
    Constraint,
    ConstraintInputs,
    FreeMotion,
    MidstepState,
    Solved,
)
from argusjax._dynamics.forces.actuators import implicit_impulse
from argusjax._dynamics.forces.system import solved_tendons
from argusjax._dynamics.forces.tendons import Stretch, TendonPaths
from argusjax._dynamics.joints.limit import Limit
from argusjax._dynamics.joints.model import JointModel
from argusjax._dynamics.joints.motor import MotorModel
from argusjax._dynamics.joints.spring_damper import FARTHEST, LinearImpulse
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, Side, moving_links, wrench_jacobian
from argusjax._math.indexing import NONE, rows, scattered, summed
from argusjax._math.lists import dot
from argusjax._math.records import masked, record
from argusjax._math.solve import TINY
from argusjax._math.spatial import Spatial


@record
class TendonModel:
    is_convex: ClassVar[bool] = True

    joint: JointModel
    free_change: jax.Array  # The tendon's rate changes by this without any constraint.
    mobility: jax.Array

    def response(self, impulses: PerRow) -> PerRow:
        return (self.mobility * impulses[0],)

    def proximal(
        self, center: PerRow, before: PerRow, change: PerRow, softness: jax.Array
    ) -> PerRow:
        spring = TendonModel(self.joint, self.free_change + before[0], self.mobility * softness)
        return spring.projected(center, change)

    def projected(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        # Unlike a joint's, a tendon's passive terms are no part of the free motion.
        passive, own = self.joint.passive, 1 / self.mobility
        unresisted = self.free_change + velocities[0] - self.mobility * impulses[0]
        inertia = own + passive.slope
        mobility = 1 / inertia
        change = self.joint.resisted(
            (unresisted * own + passive.constant) * mobility, inertia, mobility
        )
        return (masked(self.joint.movable, (change - unresisted) * own),)


class TendonConstraint(Constraint):
    """The memory is each row's last impulse, and the sum of its limits' if a sensor reads that."""

    is_internal = True

    def __init__(self, inputs: ConstraintInputs) -> None:
        super().__init__(inputs)
        chosen = solved_tendons(inputs.tree)
        self._paths = TendonPaths(inputs.tree, inputs.state, inputs.links, chosen)

    @staticmethod
    def exists(tree: Topology) -> bool:
        return bool(solved_tendons(tree).size)

    def start(self, state: State) -> Accumulated:
        last = rows(state.tendons.last_impulse, self._paths.chosen)
        is_sensed = "tendon_limits" in self.tree.file.sensed
        return Accumulated(last, jnp.zeros_like(last) if is_sensed else None)

    def detect(self, now: MidstepState, memory: Accumulated) -> tuple[jax.Array, None]:
        return self._paths.whole.any(), None

    def build(
        self, now: MidstepState, free: FreeMotion, memory: Accumulated, detected: None
    ) -> Built:
        paths, stretch = self._paths, self._paths.leading(now.pulls.stretch)
        terms, change = [], jnp.zeros_like(stretch.length)
        if stretch.derivatives is not None:
            assert free.joint_jacobian is not None
            link = paths.joint_links
            place = np.where(link == NONE, NONE, np.searchsorted(moving_links(self.tree), link))
            terms.append(_scaled(rows(free.joint_jacobian, place), stretch.derivatives))
            change += dot(rows(free.joint, link), stretch.derivatives)
        if stretch.wrenches is not None:
            terms.append(self._attached(free, stretch.wrenches))
            # The two twists differ by what the gyroscopic torque does to a lone body.
            change += paths.along(stretch, now.twist - now.pulls.posture.twist + free.link)
        if not terms:  # Nothing that these tendons run between can move.
            still = rows(Spatial.full(self.links.zero[None]), np.zeros(0, int))
            terms.append(self._attached(free, still))
        jacobian, mobility = _combined(jax.tree.map(lambda *a: jnp.concatenate(a), *terms))
        movable = paths.whole & (mobility > TINY)
        mobility = jnp.where(movable, mobility, 1)
        model = TendonModel(self._as_joints(now, stretch, movable, 1 / mobility), change, mobility)
        blocks = Blocks(jacobian, model, (masked(movable, memory.last),), len(change))
        return Built(blocks, paths.whole.any(), details=stretch)

    def apply(
        self, now: MidstepState, built: Built, solved: Solved, memory: Accumulated
    ) -> tuple[Spatial, Accumulated]:
        paths, stretch, (impulse,) = self._paths, built.details, solved.impulses
        total = Spatial.full(jnp.zeros_like(self.links.mass))
        if stretch.derivatives is not None:
            frames, count = now.problem.frames, len(self.tree.links)
            own = frames.axis.added(total, paths.on_joints(stretch, impulse))
            is_term = np.isin(np.arange(count), paths.joint_links)
            parent = np.where(is_term, self.tree.of_links("parent"), NONE)
            reaction = masked(self.links.inherits, own.force_from(frames.arm))
            total = own - summed(reaction, parent, count)
        if stretch.wrenches is not None:
            total += paths.on_links(stretch, impulse)
        if memory.total is None:
            return total, Accumulated(impulse, None)
        return total, Accumulated(impulse, memory.total + _of_limits(built.blocks.model, solved))

    def idle(self, memory: Accumulated) -> Accumulated:
        return memory.idle()

    def store(self, state: State, memory: Accumulated) -> State:
        memory = scattered(memory, self._paths.chosen, len(self.tree.tendons))
        if memory.total is not None:
            sensors = replace(state.sensors, tendon_limits=memory.total / self.dt)
            state = replace(state, sensors=sensors)
        return replace(state, tendons=replace(state.tendons, last_impulse=memory.last))

    def _attached(self, free: FreeMotion, wrenches: Spatial) -> Jacobian:
        """Return the Jacobians of the attachments, as `(terms, tendons, ...)`."""
        paths = self._paths
        members = [np.flatnonzero(paths.owner == row) for row in range(len(paths.chosen))]
        table = np.full((max(1, *map(len, members)), len(members)), NONE)
        for row, own in enumerate(members):
            table[: len(own), row] = own
        # A spare attachment to nothing keeps the list from being empty.
        listed = np.arange(len(paths.link)) if paths.link.size else np.array([NONE])
        links = np.append(paths.link, [NONE])[listed].astype(np.int32)
        sides = Side(jnp.asarray(links), [rows(wrenches, listed)])
        return rows(lax.map(lambda a: wrench_jacobian(self.tree, free.factor, [a]), sides), table)

    def _as_joints(
        self, now: MidstepState, stretch: Stretch, movable: jax.Array, inertia: jax.Array
    ) -> JointModel:
        paths, h, rate, length = self._paths, now.h, stretch.rate, stretch.length
        own, zero = np.arange(len(paths.chosen)), jnp.zeros_like(rate)
        friction, armature = paths.column([(each.friction, each.armature) for each in paths.infos])
        inertia = inertia + armature
        passive = implicit_impulse(rows(now.pulls.passive, own), h, rate, inertia)
        middle, driving, cap = zero, LinearImpulse(zero, zero), zero
        if now.pulls.actuated is not None:
            middle, driving, cap = rows(now.pulls.actuated.tendons, own).as_motor(h, rate, inertia)

        low, high = paths.column([each.limits or (-UNLIMITED, UNLIMITED) for each in paths.infos])
        lower, upper = Limit(low - length, high - length, self.unsplit_h).bounds(h, rate, zero)
        # A swinging rope is always a little too long, and must still be free to go slack.
        shortest, longest = (low - length) / h - rate, (high - length) / h - rate
        lower = jnp.where((length > high) & (low < high), jnp.minimum(shortest, lower), lower)
        upper = jnp.where((length < low) & (low < high), jnp.maximum(longest, upper), upper)
        return JointModel(
            movable,
            rate,
            LinearImpulse(passive.constant + middle, passive.slope + armature),
            MotorModel(driving, cap, zero + FARTHEST),
            h * friction + zero,
            lower,
            upper,
        )


def _of_limits(model: Any, solved: Solved) -> jax.Array:
    """Return the size of each impulse that nothing but a limit explains."""
    joint, change = model.joint, model.free_change + solved.velocities[0]
    passive, motor = (a.constant - a.slope * change for a in (joint.passive, joint.motor.impulse))
    left = solved.impulses[0] - passive - jnp.clip(motor, -joint.motor.cap, joint.motor.cap)
    unlimited = replace(joint, lower=joint.lower - UNLIMITED, upper=joint.upper + UNLIMITED)
    free = replace(model, joint=unlimited).projected(solved.impulses, solved.velocities)
    is_held = free[0] != model.projected(solved.impulses, solved.velocities)[0]
    return masked(is_held, jnp.maximum(jnp.abs(left) - joint.friction, 0))


def _scaled(terms: Jacobian, factors: jax.Array) -> Jacobian:
    dense, roots = ((part[0] * factors[..., None],) for part in (terms.dense, terms.roots))
    return replace(terms, dense=dense, roots=roots)


def _combined(terms: Jacobian) -> tuple[Jacobian, jax.Array]:
    """Return the tendons' Jacobians and mobilities. Each term is a side, with a root of its own."""
    dense, roots, root_links = terms.dense[0].sum(axis=0), terms.roots[0], terms.root_links[..., 0]
    mobility = dot(dense.T, dense.T)
    for one, other in product(range(len(roots)), repeat=2):
        mobility += masked(root_links[one] == root_links[other], dot(roots[one].T, roots[other].T))
    sides = jnp.concatenate(list(roots), axis=1)
    return Jacobian((dense,), (sides,), root_links.T, terms.indexed.any(axis=0)), mobility
