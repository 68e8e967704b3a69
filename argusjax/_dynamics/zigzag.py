"""Steadying chains of light links under great tension.

Such links zigzag like a taut string, faster than a substep can follow, and would blow up. Where
the zigzag's stiffness times h² nears a link's own inertia, its joints get that much armature, and
damping. Both fade as h⁶ or faster, so other joints do not feel them.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.topology import Link, Topology
from argusjax._dynamics.drives import Drives
from argusjax._dynamics.law import Law
from argusjax._dynamics.links import Links
from argusjax._math.indexing import NONE, rows
from argusjax._math.solve import TINY


def steadied(tree: Topology, law: Law, links: Links, drives: Drives, pull: jax.Array) -> Law:
    """`pull` is each joint's tension times its distance from the parent's pivot, times h²."""
    upper, lower = _neighbours(tree)
    if (lower == NONE).all():
        return law
    # Only a joint with tension on both sides is inside a string. That spares hubs and wheels.
    stiffness = jnp.maximum(jnp.minimum(rows(pull, upper), rows(pull, lower)), 0)
    inertia = rows(links.zigzag_inertia, upper) + 4 * drives.armature
    ratio = stiffness / (stiffness + jnp.maximum(inertia, TINY))
    need = ratio * ratio / (ratio * ratio + (1 - ratio) ** 2)
    armature, damping = stiffness * need, stiffness * need * need
    return replace(law, push=law.push - damping * law.velocity, drag=law.drag + armature + damping)


def _neighbours(tree: Topology) -> tuple[np.ndarray, np.ndarray]:
    """For each link that turns: the first link of its joint, and of the next one down its limb."""
    links = tree.links
    heir = {link.parent: index for index, link in enumerate(links)}

    def continues(link: Link) -> bool:
        """It belongs to the same ball joint or stack as its parent."""
        return link.parent != NONE and links[link.parent].body == NONE

    upper, lower = np.arange(len(links)), np.full(len(links), NONE)
    for index, link in enumerate(links):
        if continues(link):
            upper[index] = upper[link.parent]
    welds = tree.links_are("fixed")
    for index in reversed(range(len(links))):
        if (child := heir.get(index)) is not None:
            lower[index] = lower[child] if welds[child] or continues(links[child]) else child
    return upper, np.where(tree.links_are("revolute", "ball"), lower, NONE)
