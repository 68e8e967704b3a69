"""Steadying chains of light links under great tension.

Tension makes a chain stiff against bending, like a taut string. This *geometric stiffness*
(Tournier et al. 2015) can make light links vibrate faster than a substep can follow, and blow up.
Where that stiffness times h² nears a link's own inertia, its joints get that much armature, and
damping, much as in Andrews, Teichmann and Kry (2017). Both fade as h⁶ or faster, so other joints do
not feel them.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.topology import Link, Topology
from argusjax._dynamics.joints.model import JointModel
from argusjax._dynamics.joints.spring_damper import LinearImpulse
from argusjax._dynamics.tree.links import Links, Placement
from argusjax._math.indexing import NONE, pick, rows
from argusjax._math.solve import TINY


def bending_inertia(tree: Topology, links: Links, placement: Placement) -> jax.Array:
    """Return the inertia of the link above each joint, about the point half way along it."""
    parent, offset = tree.of_links("parent"), placement.offset
    shifted = rows(links.mass, parent) * offset.dot(offset * 0.25 - pick(links.center, parent))
    return rows(rows(links.inertia.trace(), parent) * 0.5 + shifted, _neighbours(tree)[0])


def steadied(
    tree: Topology, joints: JointModel, inertia: jax.Array, tension: jax.Array
) -> JointModel:
    """`tension` is each joint's, times its distance from the parent's pivot, times h²."""
    upper, lower = _neighbours(tree)
    if (lower == NONE).all():
        return joints
    # Only a joint with tension on both sides is inside a string. That spares hubs and wheels.
    stiffness = jnp.maximum(jnp.minimum(rows(tension, upper), rows(tension, lower)), 0)
    ratio = stiffness / (stiffness + jnp.maximum(inertia, TINY))
    need = ratio * ratio / (ratio * ratio + (1 - ratio) ** 2)
    armature, damping, old = stiffness * need, stiffness * need * need, joints.passive
    passive = LinearImpulse(
        old.constant - damping * joints.velocity, old.slope + armature + damping
    )
    return replace(joints, passive=passive)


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
