"""Tendons, and the couplings of joints, as impulse rows.

A tendon's row is the sum of its joints' rows, each times the slope of the length by that joint.
Along it act a motor, a spring, a damper, friction and limits, by the law of a joint.
"""

from __future__ import annotations

from itertools import product
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.tendons import Tendons
from argusjax._data.topology import Topology
from argusjax._dynamics.block_laws import JointLaw
from argusjax._dynamics.drives import FARTHEST, Drives, Gains
from argusjax._dynamics.gauss_seidel import Blocks
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.law import Law
from argusjax._dynamics.links import Links
from argusjax._dynamics.rows import PerRow, Rows, moving_links
from argusjax._math.indexing import NONE, rows, summed
from argusjax._math.lists import dot, total
from argusjax._math.records import masked, record, zeros_like
from argusjax._math.solve import TINY
from argusjax._math.spatial import Spatial


@record
class Strung:
    """What stays the same through a tick."""

    positions: jax.Array  # (terms, tendons, worlds): of the joints, at its start
    whole: jax.Array  # all its joints are alive
    actuated: Tendons


@record
class TendonLaw:
    law: Law
    free_change: jax.Array  # of its rate, without any of the rows' impulses
    mobility: jax.Array

    @property
    def diagonal(self) -> PerRow:
        return (self.mobility,)

    def relaxed(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        law, own = self.law, 1 / self.mobility
        unresisted = self.free_change + velocities[0] - self.mobility * impulses[0]
        mobility = 1 / (own + law.drag)
        change = law.resisted((unresisted * own + law.push) * mobility, own + law.drag, mobility)
        return (masked(law.movable, (change - unresisted) * own),)


def _joints(tree: Topology) -> np.ndarray:
    """`(terms, tendons)`. Short tendons repeat their first joint, with a polynomial of zero."""
    width = max(len(tendon.joints) for tendon in tree.tendons)
    return np.array([(t.joints + t.joints[:1] * width)[:width] for t in tree.tendons]).T


def _polynomials(tree: Topology) -> np.ndarray:
    """`(powers, terms, tendons, 1)`."""
    powers = max(len(each) for tendon in tree.tendons for each in tendon.polynomials)
    table = np.zeros((max(powers, 2), *_joints(tree).shape, 1))
    for index, tendon in enumerate(tree.tendons):
        for term, polynomial in enumerate(tendon.polynomials):
            table[: len(polynomial), term, index, 0] = polynomial
    return table


def _by_term(array: jax.Array, index: np.ndarray) -> jax.Array:
    return rows(array, index.ravel()).reshape(*index.shape, *array.shape[1:])


def read_tendons(tree: Topology, state: State) -> Strung:
    joints = _joints(tree)
    whole = _by_term(state.joints.alive, joints).all(axis=0)
    return Strung(_by_term(state.joints.position, joints), whole, state.tendons)


def lengths(tree: Topology, strung: Strung, travel: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each tendon's length after the links' `travel`, and its slope by each term's joint."""
    position = strung.positions + _by_term(travel, tree.joint_links[_joints(tree)])
    length = slope = jnp.zeros_like(position)
    for coefficient in _polynomials(tree)[::-1].astype(position.dtype):
        length, slope = length * position + coefficient, slope * position + length
    return total(length), slope


def tendon_blocks(
    tree: Topology, h: float, strung: Strung, travel: jax.Array, joints: Blocks
) -> Blocks:
    """`joints` are the blocks of the moving links."""
    length, slopes = lengths(tree, strung, travel)
    index = np.searchsorted(moving_links(tree), tree.joint_links[_joints(tree)])
    along, own = joints.rows, cast(JointLaw, joints.law)
    dense = total(_by_term(along.dense[0], index) * slopes[:, :, None])
    roots = _by_term(along.roots[0], index) * slopes[:, :, None]
    root_links = _by_term(along.root_links[:, 0], index)

    mobility = dot(dense.swapaxes(0, 1), dense.swapaxes(0, 1))
    for one, other in product(range(len(index)), repeat=2):
        shared = dot(roots[one].swapaxes(0, 1), roots[other].swapaxes(0, 1))
        mobility += masked(root_links[one] == root_links[other], shared)
    movable = strung.whole & (mobility > TINY)
    mobility = jnp.where(movable, mobility, 1)
    rate, change = (dot(_by_term(a, index), slopes) for a in (own.law.velocity, own.free_change))
    drives = _drives(tree, strung.actuated, movable, length)
    law = Law.of(drives, h, rate, jnp.zeros_like(rate), 1 / mobility)
    sides = (jnp.concatenate(list(roots), axis=1),)
    indexed = _by_term(along.indexed, index).any(axis=0)
    return Blocks(
        Rows((dense,), sides, root_links.swapaxes(0, 1), indexed),
        TendonLaw(law, change, mobility),
        jnp.int32(len(tree.tendons)),
    )


def _drives(tree: Topology, actuated: Tendons, movable: jax.Array, length: jax.Array) -> Drives:
    """Counted from the present length."""
    zero = jnp.zeros_like(length)

    def column(field: str) -> Any:
        values = np.array([getattr(tendon, field) for tendon in tree.tendons], length.dtype)
        return zero + values.T[..., None]

    (low, high), (shortest, longest) = column("limits"), column("slack")
    taut = (shortest == longest) | (length < shortest) | (length > longest)
    rest = jnp.clip(length, shortest, longest)
    return Drives(
        movable=movable,
        has_motor=actuated.max_force > 0,
        motor=Gains(actuated.stiffness, actuated.damping, -length, zero, actuated.push),
        by_inertia=jnp.zeros_like(movable),
        max_force=actuated.max_force,
        max_speed=zero + FARTHEST,
        passive=Gains(masked(taut, column("stiffness")), column("damping"), rest - length, zero),
        force=actuated.direct_force,
        armature=zero,
        friction=column("friction"),
        low=low - length,
        high=high - length,
    )


def tendon_wrenches(
    tree: Topology, links: Links, frames: Frames, slopes: jax.Array, impulses: jax.Array
) -> Spatial:
    """What the tendons' impulses do to each link, about its pivot."""
    count, link = len(tree.links), tree.joint_links[_joints(tree)].ravel()
    along = summed((slopes * impulses).reshape(len(link), -1), link, count)
    own = frames.axis.added(Spatial.full(zeros_like(along)), along)
    parent = np.where(np.isin(np.arange(count), link), tree.of_links("parent"), NONE)
    return own - summed(masked(links.inherits, own.force_from(frames.arm)), parent, count)
