"""The law of a compliant joint, which is MuJoCo's soft constraint (Todorov 2014).

With the gap `r`, the impedance `d` and the inverse mass `L`, the joint's force `f` obeys

    (1 - d) L f = d (-d K r - B r' - r'').

So a lone body closes the gap with the stiffness `d² K` and the damping `d B`, and feels the share
`1 - d` of any other force's acceleration. A turn obeys the same, with the inverse inertia for `L`.
The spring and the damper are implicit, as in `spring_damper`.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._data.compliance import ComplianceInfo
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.joints.spring_damper import SpringDamper
from argusjax._dynamics.tree.mobility import link_mobilities, moved
from argusjax._math.indexing import NONE, looked_up, rows
from argusjax._math.records import select, zeros_like
from argusjax._math.solve import UNIT, square_root
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3

# A fractional power of the impedance's curve is made of this many square roots.
_ROOTS = 10


class ComplianceLaw:
    """The laws of some joints through a tick. `links` has those of their two ends, or NONE."""

    def __init__(
        self, tree: Topology, state: State, joints: NDArray[np.int_], links: list[NDArray[np.int_]]
    ) -> None:
        laws: list[Any] = [tree.joints[joint].compliance for joint in joints]
        dtype = state.parameters.mass.dtype
        fixed = [law.inverse_inertias or (0, 0) for law in laws]
        numbers: Any = (np.array(column, dtype).T for column in list(zip(*laws, strict=True))[:-1])
        self._law: Any = ComplianceInfo(*numbers)
        inverses = tuple(UNIT * jnp.asarray(each) for each in np.array(fixed, dtype).T)
        self.is_from_file = np.array([law.inverse_inertias is not None for law in laws])
        if not self.is_from_file.all():
            inverses = select(self.is_from_file, inverses, _inverse_inertias(tree, state, links))
        self._inverses = inverses

    def equations(
        self, h: jax.Array, error: Spatial, velocity: Spatial, change: Spatial, drift: Spatial
    ) -> tuple[Spatial, list[Sym3]]:
        """Return the terms of `compliance λ + u = target`, for the impulses' own velocities `u`.

        Without any impulse, the rows' `velocity` changes by `change`, and by `drift` because the
        rows turn.
        """
        law, d = self._law, self._impedance(error)
        gains, one = (d * d * law.stiffness, d * law.damping), jnp.ones_like(d)

        def spring(error: jax.Array, velocity: jax.Array) -> Any:
            return SpringDamper(*gains, error, 0.0).impulse(h, velocity, 0 * one, one)

        scale = 1 / (spring(one, one).slope + d)
        constant = jax.tree.map(lambda *row: spring(*row).constant, error, velocity)
        target = (constant - drift * d) * scale - change
        return target, [inverse * ((1 - d) * scale) for inverse in self._inverses]

    def _impedance(self, error: Spatial) -> jax.Array:
        law, (near, far) = self._law, self._law.impedance
        if (near == far).all():
            return zeros_like(error.linear.x) + near
        gap = Spatial(error.angular * law.lever, error.linear)
        share = jnp.minimum(square_root(gap.dot(gap)) / law.width, 1)
        is_early = share <= law.midpoint
        span = jnp.where(is_early, law.midpoint, 1 - law.midpoint)
        curve = span * _power(jnp.where(is_early, share, 1 - share) / span, law.power)
        return near + (far - near) * jnp.where(is_early, curve, 1 - curve)


def _power(base: jax.Array, exponents: NDArray[np.floating]) -> jax.Array:
    """Raise each base, which is from zero to one, to its own fixed exponent."""
    result = base
    for exponent in np.unique(exponents):
        whole, fraction = divmod(float(exponent), 1)
        power, root = base ** int(whole), base
        for _ in range(_ROOTS if fraction else 0):
            digit, fraction = divmod(2 * fraction, 1)
            root = square_root(root)
            power = power * root if digit else power
        result = jnp.where(exponents == exponent, power, result)
    return result


def _inverse_inertias(
    tree: Topology, state: State, ends: list[NDArray[np.int_]]
) -> tuple[Sym3, Sym3]:
    """Return how the ends turn and move at their centres of mass, with all other joints free.

    An arm hardly moves in some directions, in which the joint must not become rigid. So each is the
    mean over all directions, except for the turning of a body that is no part of a mechanism.
    """
    armature = rows(state.parameters.armature, tree.of_links("joint"))
    mobilities, frames = link_mobilities(tree, state, armature)
    mobilities = moved(mobilities, frames.center)
    is_driven = tree.links_are("revolute", "prismatic", "ball")
    for index, link in enumerate(tree.links):
        is_driven[index] |= link.parent != NONE and is_driven[link.parent]
    sums = []
    for end in ends:
        own = rows(mobilities, end)
        turning, moving = (UNIT * (part.trace() * (1 / 3)) for part in (own.angular, own.linear))
        sums.append((select(looked_up(is_driven, end, False), turning, own.angular), moving))
    return sums[0][0] + sums[1][0], sums[0][1] + sums[1][1]
