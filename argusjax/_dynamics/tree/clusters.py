"""Rigid clusters: sets of bodies that chosen joints hold together, each seen as one rigid body.

The clusters are the connected components of those joints. Each body starts with its own label, and
each joint gives the clusters at its two ends the larger of their labels. A cluster's inertia then
follows from the parallel-axis theorem.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.tree.twins import joint_bodies
from argusjax._math.indexing import NONE, Index, rows, symmetric, vectors
from argusjax._math.records import masked, record, zeros_like
from argusjax._math.solve import TINY
from argusjax._math.spatial import rotated_inertia
from argusjax._math.vector import Sym3, Vec3


@record
class Clusters:
    """A cluster is made of dynamic bodies, and does not reach through any other."""

    label: jax.Array  # This names one body of the cluster, or is NONE for a body in no cluster.
    held: jax.Array  # The body is not dynamic, or its cluster is joined to such a body.

    def of(self, body: Index) -> Clusters:
        return Clusters(rows(self.label, body, NONE), rows(self.held, body, True))

    def is_one_with(self, other: Clusters) -> jax.Array:
        return (self.label == other.label) & (self.label != NONE) | self.held & other.held

    def joined(self, first: jax.Array, second: jax.Array, alive: jax.Array) -> Clusters:
        """Return the clusters with one more joint, between these two bodies."""
        one, other = self.of(first), self.of(second)
        reached = (self.label == one.label) | (self.label == other.label)
        reached = reached & alive & (self.label != NONE)
        label = jnp.where(reached, jnp.maximum(one.label, other.label), self.label)
        return Clusters(label, self.held | reached & (one.held | other.held))


@record
class RigidCluster:
    mass: jax.Array
    center: Vec3
    inertia: Sym3  # This is about the centre of mass, in the world's axes.


def welding(tree: Topology) -> NDArray[np.bool_]:
    """Tell which joints leave no motion."""
    return tree.joints_are("fixed") & (tree.of_joints("hidden") == 0) & ~tree.compliant


def find_clusters(
    tree: Topology, state: State, chosen: NDArray[np.bool_], alive: Any = None
) -> Clusters:
    """Return the clusters of the `chosen` joints that are alive, or that `alive` says are."""
    dynamic = tree.bodies_are("dynamic")
    own = np.where(dynamic, np.arange(len(dynamic)), NONE)
    clusters = Clusters(jnp.asarray(own, jnp.int32), jnp.asarray(~dynamic))
    joints = np.flatnonzero(chosen)
    if not joints.size:
        return clusters
    alive = state.joints.alive if alive is None else alive
    inputs = [rows(array, joints) for array in (*joint_bodies(tree, state), alive)]
    return lax.scan(lambda clusters, joint: (clusters.joined(*joint), None), clusters, inputs)[0]


def lone_bodies(state: State, body: Index) -> RigidCluster:
    """Return each of these bodies by itself."""
    parameters, (position, orientation) = state.parameters, state.bodies.pose(body)
    rotation = orientation.matrix()
    return RigidCluster(
        rows(parameters.mass, body),
        position + rotation @ vectors(parameters.center_of_mass, body),
        rotated_inertia(rotation, symmetric(parameters.inertia, body)),
    )


def cluster_inertia(tree: Topology, state: State, clusters: Clusters, body: Index) -> RigidCluster:
    """Return the whole cluster of each of these bodies."""
    own, label = lone_bodies(state, body), rows(clusters.label, body, NONE)
    others = np.flatnonzero(tree.jointable & tree.bodies_are("dynamic"))
    if len(others) < 2:
        return own

    def add(sums: tuple[jax.Array, Vec3, Sym3], inputs: Any) -> tuple[Any, None]:
        index, its_label, part = inputs
        belongs = (its_label == label) & (index != body)
        offset, mass = part.center - own.center, masked(belongs, part.mass)
        inertia = masked(belongs, part.inertia) + Sym3.point_inertia(offset * mass, offset)
        return (sums[0] + mass, sums[1] + offset * mass, sums[2] + inertia), None

    inputs = others.astype(np.int32), rows(clusters.label, others), lone_bodies(state, others)
    mass, moment, inertia = lax.scan(add, (own.mass, zeros_like(own.center), own.inertia), inputs)[
        0
    ]
    offset = moment * (1 / (mass + TINY))
    return RigidCluster(mass, own.center + offset, inertia - Sym3.point_inertia(moment, offset))
