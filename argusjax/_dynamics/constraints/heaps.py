"""Telling a heap of loose bodies, whose contacts are solved less strictly.

In a heap that moves, hundreds of redundant contacts stick and slip, and Newton's method takes
twenty times as long as the sweeps to gain a few mm/s. Loads there pass between bodies of similar
mass, which the sweeps manage. So a heap gets more sweeps, and its contacts may keep a larger error
before Newton's method is called. A mechanism's contacts keep their tolerance beside it. While a
heavy load passes through something light anywhere in the world, nothing counts as a heap.
"""

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.compliance import is_jointed, shape_trees
from argusjax._math.indexing import NONE, take
from argusjax._math.records import Scalar, record

# A heap has more than this many points between loose bodies, which takes more than so many bodies.
_POINTS, _BODIES = 64, 12
# A load is heavy if the masses at its point differ by this ratio, or if it would give that point
# this acceleration (m/s²), which is more than ordinary impacts do.
_HEAVY_RATIO, _HEAVY_LOAD = 30.0, 1e4
_STRICTNESS = 0.02


@record
class HeapCensus:
    """What the contacts so far say about a heap."""

    bridges: Scalar  # So many are between two loose bodies.
    is_heavy: Scalar


def with_contact(
    tree: Topology, census: HeapCensus, masses: jax.Array, shapes: jax.Array, load: jax.Array
) -> tuple[HeapCensus, jax.Array | None]:
    """Count a contact, and tell whether it is loose, unless the scene is too small for a heap.

    `masses` are those of the shapes' trees, and `load` is the last substep's, as an acceleration.
    """
    trees, jointed = shape_trees(tree), is_jointed(tree)
    if len(np.unique(trees[(trees != NONE) & ~jointed])) <= _BODIES:
        return census, None
    own, both = take(masses, shapes), take(trees != NONE, shapes).all()
    is_loose, is_uneven = (
        ~take(jointed, shapes).any(),
        both & (own.max() > _HEAVY_RATIO * own.min()),
    )
    is_heavy = census.is_heavy | is_uneven | (load > _HEAVY_LOAD)
    return HeapCensus(census.bridges + (is_loose & both), is_heavy), is_loose


def strictness_of(
    census: HeapCensus, is_loose: jax.Array | None, dtype: np.dtype
) -> tuple[jax.Array | bool, jax.Array | None]:
    """Return whether the world has a heap, and `Blocks.strictness`."""
    if is_loose is None:
        return False, None
    is_heap = (census.bridges > _POINTS) & ~census.is_heavy
    return is_heap, jnp.where(is_heap & is_loose, _STRICTNESS, jnp.ones((), dtype))
