"""How much deeper one shape may get into another within a substep, before that substep is split.

A shape comes out on the far side of another once it is deeper than their two *thicknesses*, which
are their least half sizes. The allowance is a share of that.
"""

from collections.abc import Callable
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._data.topology import Topology
from argusjax._math.indexing import NONE
from argusjax._math.records import Scalar
from argusjax._math.vector import Vec3

# The allowance is this share of both thicknesses, and at most twice that of the smaller shape's.
SHARE = 0.25
# A mechanism's limbs get this many times as much against each other and against the ground. They
# are flung about in every substep, and come back out of the ground from any depth.
LENIENCE = 4.0
# Shapes outside mechanisms get no more than this depth (m), or this share of the thickness.
_LOOSE_DEPTH, _LOOSE_SHARE = 1.5e-3, 0.02

GROUND = ("plane", "heightfield")


def thickness(size: Vec3, is_capsule: Scalar) -> jax.Array:
    return jnp.where(is_capsule, size.x, jnp.minimum(jnp.minimum(size.x, size.y), size.z))


def allowance(
    tree: Topology,
    thick: tuple[Scalar, Scalar],
    first_is_smaller: Scalar,
    own: Callable[[NDArray[np.bool_]], Scalar],
) -> jax.Array:
    """Return the allowance of some pairs, whose flags `own` picks from those of all.

    The ground is given the thickness of the shape on it.
    """
    smaller = jnp.where(first_is_smaller, *thick)
    allowed = SHARE * jnp.minimum(thick[0] + thick[1], 2 * smaller)
    if tree.of_shapes("trigger").any():
        # No shape may reach through a thin wall to a trigger behind it.
        allowed = jnp.minimum(allowed, jnp.minimum(*thick))
    allowed = jnp.where(
        own(_loose_pairs(tree)), jnp.minimum(allowed, loose_depth(smaller)), allowed
    )
    return jnp.where(own(lenient_pairs(tree)), LENIENCE * allowed, allowed)


def loose_depth(thick: Scalar) -> jax.Array:
    return jnp.maximum(_LOOSE_DEPTH, _LOOSE_SHARE * thick)


def _loose_pairs(tree: Topology) -> NDArray[np.bool_]:
    return np.asarray(
        (mechanisms(tree)[np.array([tree.pairs.first, tree.pairs.second])] == NONE).all(axis=0)
    )


@cache
def lenient_pairs(tree: Topology) -> NDArray[np.bool_]:
    """Tell which pairs are within one mechanism, or between a mechanism and the ground."""
    first, second = mechanisms(tree)[np.array([tree.pairs.first, tree.pairs.second])]
    on_ground = np.isin(tree.of_shapes("kind")[tree.pairs.first], GROUND)
    return np.asarray((second != NONE) & (on_ground | (first == second)))


def looks_back(tree: Topology) -> bool:
    """Tell whether a shape could drift right through another without turning fast."""
    bounded = tree.of_shapes("kind")[tree.pairs.first] != "plane"
    return bool((bounded & ~lenient_pairs(tree)).any() or tree.joints_are("prismatic").any())


@cache
def mechanisms(tree: Topology) -> NDArray[np.int_]:
    """Label the shapes of dynamic bodies that declared joints join, and give the rest NONE."""
    dynamic = np.append(tree.bodies_are("dynamic"), False)
    label, moves = np.arange(len(tree.bodies)), np.zeros(len(tree.bodies), bool)
    for joint in tree.joints:
        ends = [end for end in (joint.body, joint.connected_to) if dynamic[end]]
        if ends and not (joint.docks or joint.hidden):
            label[np.isin(label, label[ends])] = label[ends[0]]
            moves[ends] |= joint.kind != "fixed"
    return np.where(np.isin(label, label[moves]), label, NONE)[tree.of_shapes("body")]
