"""Tendons, and the couplings of joints, as constraints of one row each.

A tendon's length is a sum of polynomials of joint positions, like that of MuJoCo's fixed tendon.
Its Jacobian is therefore the sum of those joints' Jacobians, each times the derivative of its
polynomial. Along it act a motor, a spring, a damper, friction and limits, by the model of a joint.
"""

from dataclasses import replace
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.base import (
    Blocks,
    Built,
    Constraint,
    ConstraintInputs,
    FreeMotion,
    MidstepState,
    Solved,
)
from argusjax._dynamics.joints.limit import Limit
from argusjax._dynamics.joints.model import JointModel, JointTerms
from argusjax._dynamics.joints.motor import Motor
from argusjax._dynamics.joints.passive import Passive
from argusjax._dynamics.joints.spring_damper import FARTHEST, SpringDamper
from argusjax._dynamics.tree.jacobians import Jacobian, PerRow, moving_links
from argusjax._math.indexing import NONE, pick, rows, summed
from argusjax._math.lists import dot
from argusjax._math.records import masked, record
from argusjax._math.solve import TINY, horner
from argusjax._math.spatial import Spatial


@record
class TendonModel:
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
    """The memory is each tendon's impulse in the last substep."""

    is_internal = True

    def __init__(self, inputs: ConstraintInputs) -> None:
        super().__init__(inputs)
        joints, self._polynomials = _terms(inputs.tree)
        self._link, self._motors = inputs.tree.joint_links[joints], inputs.state.tendons
        self._start = rows(inputs.state.joints.position, joints)
        self._whole = rows(inputs.state.joints.alive, joints).all(axis=0)

    @staticmethod
    def exists(tree: Topology) -> bool:
        return bool(tree.tendons)

    def start(self, state: State) -> jax.Array:
        return state.tendons.last_impulse

    def detect(self, now: MidstepState, memory: jax.Array) -> tuple[jax.Array, None]:
        return self._whole.any(), None

    def build(
        self, now: MidstepState, free: FreeMotion, memory: jax.Array, detected: None
    ) -> Built:
        assert free.joint_jacobian is not None
        length, derivatives = self._lengths(now.travel)
        terms = pick(free.joint_jacobian, np.searchsorted(moving_links(self.tree), self._link))
        jacobian, mobility = _combined(terms, derivatives)
        movable = self._whole & (mobility > TINY)
        mobility = jnp.where(movable, mobility, 1)
        rate, change = (
            dot(rows(a, self._link), derivatives) for a in (now.problem.joints.velocity, free.joint)
        )
        joint = self._as_joints(movable, length).model(
            now.h, rate, jnp.zeros_like(rate), 1 / mobility
        )
        start = (masked(self._whole, memory),)
        blocks = Blocks(jacobian, TendonModel(joint, change, mobility), start, len(length))
        return Built(blocks, self._whole.any(), details=derivatives)

    def apply(
        self, now: MidstepState, built: Built, solved: Solved, memory: jax.Array
    ) -> tuple[Spatial, jax.Array]:
        frames, link, count = now.problem.frames, self._link.ravel(), len(self.tree.links)
        along = summed((built.details * solved.impulses[0]).ravel(), link, count)
        own = frames.axis.added(Spatial.full(jnp.zeros_like(along)), along)
        parent = np.where(np.isin(np.arange(count), link), self.tree.of_links("parent"), NONE)
        reaction = summed(masked(self.links.inherits, own.force_from(frames.arm)), parent, count)
        return own - reaction, solved.impulses[0]

    def idle(self, memory: jax.Array) -> jax.Array:
        return jnp.zeros_like(memory)

    def store(self, state: State, memory: jax.Array) -> State:
        return replace(state, tendons=replace(state.tendons, last_impulse=memory))

    def _lengths(self, travel: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return each tendon's length, and its derivative by each term's joint."""
        position = self._start + rows(travel, self._link)
        length, derivative = horner(self._polynomials.astype(position.dtype), position)
        return length.sum(axis=0), derivative

    def _as_joints(self, movable: jax.Array, length: jax.Array) -> JointTerms:
        """Return what acts along each tendon, with targets counted from its present length."""
        zero, motors = jnp.zeros_like(length), self._motors

        def column(name: str) -> Any:
            return (
                zero + np.array([getattr(each, name) for each in self.tree.tendons], length.dtype).T
            )

        (low, high), (shortest, longest) = column("limits"), column("slack")
        taut = (shortest == longest) | (length < shortest) | (length > longest)
        to_rest = jnp.clip(length, shortest, longest) - length
        spring = SpringDamper(masked(taut, column("stiffness")), column("damping"), to_rest, zero)
        gains = SpringDamper(motors.stiffness, motors.damping, -length, zero, motors.push)
        return JointTerms(
            movable,
            Motor(
                motors.max_force > 0,
                gains,
                jnp.zeros_like(movable),
                motors.max_force,
                zero + FARTHEST,
            ),
            Passive(spring, motors.direct_force, zero, column("friction")),
            Limit(low - length, high - length),
        )


def _terms(tree: Topology) -> tuple[np.ndarray, np.ndarray]:
    """Return the joints as `(terms, tendons)`, and the coefficients as `(powers, terms, tendons)`.

    A short tendon repeats its first joint, with a polynomial of zero.
    """
    width = max(len(tendon.joints) for tendon in tree.tendons)
    joints = np.array([(t.joints + t.joints[:1] * width)[:width] for t in tree.tendons]).T
    powers = max(len(each) for tendon in tree.tendons for each in tendon.polynomials)
    table = np.zeros((max(powers, 2), *joints.shape))
    for index, tendon in enumerate(tree.tendons):
        for term, polynomial in enumerate(tendon.polynomials):
            table[: len(polynomial), term, index] = polynomial
    return joints, table


def _combined(terms: Jacobian, derivatives: jax.Array) -> tuple[Jacobian, jax.Array]:
    """Return the tendons' Jacobians and mobilities. Each term is a side, with a root of its own."""
    dense = (terms.dense[0] * derivatives[..., None]).sum(axis=0)
    roots, root_links = terms.roots[0] * derivatives[..., None], terms.root_links[..., 0]
    mobility = dot(dense.T, dense.T)
    for one, other in product(range(len(roots)), repeat=2):
        mobility += masked(root_links[one] == root_links[other], dot(roots[one].T, roots[other].T))
    sides = jnp.concatenate(list(roots), axis=1)
    return Jacobian((dense,), (sides,), root_links.T, terms.indexed.any(axis=0)), mobility
