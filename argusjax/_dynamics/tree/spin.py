"""How short a substep must be for the spin of the links."""

import jax

from argusjax._dynamics.tree.links import Links
from argusjax._math.records import masked
from argusjax._math.solve import square_root
from argusjax._math.vector import Vec3

# A jointed link may turn by this much in a substep (rad).
_SAFE_TURN = 0.5


def spin_excess(links: Links, spin: Vec3, h: jax.Array) -> jax.Array:
    """Return the substep's length over the longest that is safe."""
    return square_root(masked(~links.lone, spin.dot(spin)).max()) * (h / _SAFE_TURN)
