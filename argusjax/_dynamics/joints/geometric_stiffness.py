"""Steadying chains of light links under great tension.

Tension makes a chain stiff against bending, like a taut string. This *geometric stiffness*
(Tournier et al. 2015) can make light links vibrate faster than a substep can follow, and blow up.
Where that stiffness times h² nears a link's own inertia, its joints get that much armature, and
damping, much as in Andrews, Teichmann and Kry (2017). Both fade as h⁶ or faster, so other joints do
not feel them. The damping would still drain a chain that whips about, so such a chain asks for
substeps that are short enough to need none.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.topology import Link, Topology
from argusjax._dynamics.joints.model import JointModel
from argusjax._dynamics.joints.spring_damper import LinearImpulse
from argusjax._dynamics.tree.links import Links, Placement
from argusjax._math.indexing import NONE, rows
from argusjax._math.solve import TINY, square_root

# Faster vibration than this (rad/s) is left to the armature and the damping.
_FASTEST_FOLLOWED = 1000.0


def bending_inertia(tree: Topology, links: Links, placement: Placement) -> jax.Array:
    """Return the inertia of the link above each joint, about the point half way along it."""
    parent, offset = tree.of_links("parent"), placement.offset
    shifted = rows(links.mass, parent) * offset.dot(offset * 0.25 - rows(links.center, parent))
    return rows(rows(links.inertia.trace(), parent) * 0.5 + shifted, _neighbours(tree)[0])


def steadied(
    tree: Topology, joints: JointModel, inertia: jax.Array, tension: jax.Array
) -> JointModel:
    """`tension` is each joint's, times its distance from the parent's pivot, times h²."""
    if (_neighbours(tree)[1] == NONE).all():
        return joints
    stiffness = _stiffness(tree, tension)
    ratio = stiffness / (stiffness + jnp.maximum(inertia, TINY))
    need = ratio * ratio / (ratio * ratio + (1 - ratio) ** 2)
    armature, damping, old = stiffness * need, stiffness * need * need, joints.passive
    passive = LinearImpulse(
        old.constant - damping * joints.velocity, old.slope + armature + damping
    )
    return replace(joints, passive=passive)


def vibration_rate(
    tree: Topology, inertia: jax.Array, tension: jax.Array, swings: jax.Array
) -> jax.Array:
    """Return the rate of the vibration that substeps should follow, in rad/s.

    `tension` is each joint's, times its distance from the parent's pivot. The rate is zero unless
    a joint inside a chain `swings` fast.
    """
    square = _stiffness(tree, tension) / jnp.maximum(inertia, TINY)
    whips = (swings & (_neighbours(tree)[1] != NONE)).any()
    return jnp.where(whips, jnp.minimum(square_root(square.max()), _FASTEST_FOLLOWED), 0)


def _stiffness(tree: Topology, tension: jax.Array) -> jax.Array:
    """Only a joint with tension on both sides is inside a string. That spares hubs and wheels."""
    upper, lower = _neighbours(tree)
    return jnp.maximum(jnp.minimum(rows(tension, upper), rows(tension, lower)), 0)


def _neighbours(tree: Topology) -> tuple[np.ndarray, np.ndarray]:
    """For each link that turns, find the first link of its joint and of the next joint down."""
    links = tree.links
    last_child = {link.parent: index for index, link in enumerate(links)}

    def continues(link: Link) -> bool:
        """Tell whether a link belongs to the same ball joint or stack as its parent."""
        return link.parent != NONE and links[link.parent].body == NONE

    upper, lower = np.arange(len(links)), np.full(len(links), NONE)
    for index, link in enumerate(links):
        if continues(link):
            upper[index] = upper[link.parent]
    welds = tree.links_are("fixed")
    for index in reversed(range(len(links))):
        if (child := last_child.get(index)) is not None:
            lower[index] = lower[child] if welds[child] or continues(links[child]) else child
    return upper, np.where(tree.links_are("revolute", "ball"), lower, NONE)
