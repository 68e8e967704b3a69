"""Telling a heap of loose bodies, whose contacts are solved less strictly.

In a heap that moves, hundreds of redundant contacts stick and slip, and Newton's method takes
twenty times as long as the sweeps to gain a few mm/s. Loads there pass between bodies of similar
mass, which the sweeps manage. So its contacts may keep a larger error before Newton's method is
called. Those of a mechanism, or between very different masses, keep their tolerance beside it.
"""

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.compliance import is_jointed, shape_trees
from argusjax._math.indexing import NONE, take

# A heap has more than this many points between loose bodies, which takes more than so many bodies.
_POINTS, _BODIES = 64, 12
_SIMILAR = 30.0  # Its bodies' masses are within this ratio of those that they touch.
_STRICTNESS = 0.02


def loose_sides(tree: Topology, masses: jax.Array, shapes: jax.Array) -> jax.Array | None:
    """Return two flags for a contact: it may be part of a heap, and it is between two bodies.

    `masses` are those of the shapes' trees. A scene that is too small for a heap gives None.
    """
    trees, jointed = shape_trees(tree), is_jointed(tree)
    if len(np.unique(trees[(trees != NONE) & ~jointed])) <= _BODIES:
        return None
    own, both = take(masses, shapes), take(trees != NONE, shapes).all()
    fits = ~take(jointed, shapes).any() & (~both | (own.max() <= _SIMILAR * own.min()))
    return jnp.stack([fits, fits & both])


def strictness_of(
    loose: jax.Array | None, dtype: np.dtype
) -> tuple[jax.Array | bool, jax.Array | None]:
    """Return whether the world has a heap, and `Blocks.strictness`, from all `loose_sides`."""
    if loose is None:
        return False, None
    is_heap = loose[:, 1].sum(dtype=jnp.int32) > _POINTS
    return is_heap, jnp.where(is_heap & loose[:, 0], _STRICTNESS, jnp.ones((), dtype))
