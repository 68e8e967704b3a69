"""Tendons, whose lengths are functions of joint positions. Equal limits couple the joints."""

from typing import NamedTuple

import jax

from argusjax._math.records import record


class TendonInfo(NamedTuple):
    name: str
    joints: tuple[int, ...]
    polynomials: tuple[tuple[float, ...], ...]  # Each joint adds a polynomial, lowest power first.
    limits: tuple[float, float]
    stiffness: float
    slack: tuple[float, float]
    damping: float
    friction: float

    @property
    def is_mimic(self) -> bool:
        """Whether the tendon makes its first joint follow its second."""
        return len(self.joints) == 2 and self.limits == (0, 0) and self.polynomials[0][1:] == (1,)


@record
class Tendons:
    """The actuators' terms along each tendon, `(worlds, tendons)`.

    The force is `direct_force + clip(push - stiffness * length - damping * rate, ±max_force)`.
    """

    direct_force: jax.Array
    push: jax.Array
    stiffness: jax.Array
    damping: jax.Array
    max_force: jax.Array
    last_impulse: jax.Array  # The last substep's impulse warm-starts the next solve.
