"""Bodies that chosen joints hold together, seen as one rigid body: a *lump*."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.partners import joint_bodies
from argusjax._math.indexing import (
    NONE,
    Index,
    looked_up,
    per_world,
    quaternions,
    rows,
    symmetric,
    vectors,
)
from argusjax._math.records import masked, record
from argusjax._math.solve import TINY
from argusjax._math.spatial import rotated_inertia
from argusjax._math.vector import Sym3, Vec3


@record
class Labels:
    """`(bodies, worlds)`. A lump is made of dynamic bodies, and does not reach through others."""

    lump: jax.Array  # one of its bodies; NONE for a body that is not dynamic
    held: jax.Array  # it is not dynamic, or its lump is tied to such a body or to the world

    def of(self, body: Index) -> "Labels":
        return Labels(rows(self.lump, body, NONE), rows(self.held, body, True))

    def is_one_with(self, other: "Labels") -> jax.Array:
        return (self.lump == other.lump) & (self.lump != NONE) | self.held & other.held

    def joined(self, first: jax.Array, second: jax.Array, alive: jax.Array) -> "Labels":
        """With one more joint, between two `(worlds,)` bodies."""
        one, other = self.of(first[None]), self.of(second[None])
        reached = (self.lump == one.lump) | (self.lump == other.lump)
        reached = reached & alive & (self.lump != NONE)
        lump = jnp.where(reached, jnp.maximum(one.lump, other.lump), self.lump)
        return Labels(lump, self.held | reached & (one.held | other.held))


@record
class Lump:
    mass: jax.Array
    center: Vec3
    inertia: Sym3  # about the centre, in the world's axes


def welding(tree: Topology) -> NDArray[np.bool_]:
    """The joints that leave no motion."""
    return tree.joints_are("fixed") & (tree.of_joints("hidden") == 0)


def label(tree: Topology, state: State, chosen: NDArray[np.bool_], alive: Any = None) -> Labels:
    """The lumps of the `chosen` joints, where they are alive or else where `alive` says."""
    dynamic, shape = tree.bodies_are("dynamic"), state.bodies.alive.shape
    own = per_world(np.where(dynamic, np.arange(len(dynamic)), NONE))
    labels = Labels(jnp.broadcast_to(own, shape), jnp.broadcast_to(~dynamic[:, None], shape))
    joints = np.flatnonzero(chosen)
    if not joints.size:
        return labels
    alive = state.joints.alive if alive is None else alive
    inputs = [rows(array, joints) for array in (*joint_bodies(tree, state), alive)]
    return lax.scan(lambda labels, joint: (labels.joined(*joint), None), labels, inputs)[0]


def alone(state: State, body: Index) -> Lump:
    """Each of these bodies by itself."""
    parameters = state.parameters
    rotation = quaternions(state.bodies.orientation, body).matrix()
    center = rotation @ vectors(parameters.center_of_mass, body)
    return Lump(
        rows(parameters.mass, body),
        vectors(state.bodies.position, body) + center,
        rotated_inertia(rotation, symmetric(parameters.inertia, body)),
    )


def lumps(tree: Topology, state: State, labels: Labels, body: Index) -> Lump:
    """The lump of each of these bodies."""
    own, lump = alone(state, body), rows(labels.lump, body, NONE)
    others = np.flatnonzero(tree.jointable & tree.bodies_are("dynamic"))
    if len(others) < 2:
        return own
    outsider = per_world(looked_up(np.arange(len(tree.bodies)), body))

    def add(sums: tuple[jax.Array, Vec3, Sym3], inputs: Any) -> tuple[Any, None]:
        index, its_lump, part = inputs
        belongs = (its_lump == lump) & (index != outsider)
        offset, mass = part.center - own.center, masked(belongs, part.mass)
        inertia = masked(belongs, part.inertia) + Sym3.point_inertia(offset * mass, offset)
        return (sums[0] + mass, sums[1] + offset * mass, sums[2] + inertia), None

    zero = jnp.zeros_like(own.mass)
    start = own.mass, Vec3(zero, zero, zero), own.inertia
    inputs = others.astype(np.int32), rows(labels.lump, others), alone(state, others)
    mass, moment, inertia = lax.scan(add, start, inputs)[0]
    offset = moment * (1 / (mass + TINY))
    return Lump(mass, own.center + offset, inertia - Sym3.point_inertia(moment, offset))
