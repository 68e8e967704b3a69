"""Tendons: lengths along which forces act as they do along a joint.

A length is a sum of polynomials of joint positions and of measures between frames. So a tendon
also stands for a coupling of joints, a ball joint's range, and the transmission of an actuator.
"""

from typing import Literal, NamedTuple

import jax

from argusjax._math.records import record

MeasureKind = Literal["straight", "around", "through", "offset", "angle", "crank"]


class Frame(NamedTuple):
    """A pose in a body's frame, or in the world if it has no body."""

    body: str | None = None
    position: tuple[float, ...] = (0.0, 0.0, 0.0)
    orientation: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)


class Measure(NamedTuple):
    """A distance or an angle. `_dynamics.forces.measures` lists each kind's frames and numbers."""

    kind: MeasureKind
    frames: tuple[Frame, ...]
    numbers: tuple[float, ...] = ()
    weight: float = 1.0

    @property
    def has_length(self) -> bool:
        """A thrust has a direction and a rate, but its length is always zero."""
        return self.kind != "offset" or bool(self.numbers[6])


class TendonInfo(NamedTuple):
    """A compiled `TendonDeclaration`, which explains the fields."""

    name: str
    joints: tuple[int, ...]
    polynomials: tuple[tuple[float, ...], ...]  # Each joint adds a polynomial, lowest power first.
    measures: tuple[Measure, ...]
    limits: tuple[float, float] | None
    stiffness: tuple[float, ...]  # This and the damping are polynomials, lowest power first.
    slack: tuple[float, float]
    spring_yield: float
    damping: tuple[float, ...]
    friction: float
    armature: float
    actuator_range: tuple[float, float] | None

    @property
    def is_mimic(self) -> bool:
        """Whether the tendon makes its first joint follow its second."""
        coupled = len(self.joints) == 2 and self.limits == (0, 0) and not self.measures
        return coupled and self.polynomials[0][1:] == (1,)

    @property
    def is_passive(self) -> bool:
        """Whether it exerts a force without any actuator."""
        limited = self.limits is not None
        return limited or any((*self.stiffness, *self.damping, self.friction, self.armature))

    @property
    def is_cable(self) -> bool:
        """Whether it runs from body to body, so that its pull bypasses the joints."""
        return any(each.kind in ("straight", "around", "through") for each in self.measures)


@record
class Tendons:
    """The tendons' state, `(worlds, tendons, ...)`."""

    last_impulse: jax.Array  # The last substep's impulse warm-starts the next solve.
    slack: jax.Array  # The spring rests between these two lengths. It is None if none can yield.
