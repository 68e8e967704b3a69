"""The actuators of a model file."""

from typing import Literal, NamedTuple

from argusjax._data.state import UNLIMITED

Dynamics = Literal["none", "integrator", "filter", "muscle"]


class MuscleCurve(NamedTuple):
    """The active or the passive force of a muscle, along its joint or tendon."""

    peak: float = 0.0
    offset: float = 0.0  # In units of the optimal length, the muscle is `offset + scale * length`.
    scale: float = 0.0
    shortest: float = 0.5  # The active force vanishes beyond these two, in the same units.
    longest: float = 1.5
    top_speed: float = 1.0  # The active force vanishes at this speed of shortening.
    lengthening: float = 1.2  # Lengthening raises the active force by this factor at most.


class Actuator(NamedTuple):
    """A control input of a model file.

    Along its joint or tendon it gives `gain * input + bias - stiffness * position - damping *
    velocity`, where the input may also add to the stiffness and the damping. The input is the
    control, or else an activation that follows the control. These numbers include the gear.
    """

    name: str
    joint: str | None  # An actuator with no joint, tendon or body is not simulated.
    gain: float = 0.0
    stiffness: float = 0.0
    damping: float = 0.0
    control_range: tuple[float, float] = (-UNLIMITED, UNLIMITED)
    force_range: tuple[float, float] = (-UNLIMITED, UNLIMITED)
    tendon: str | None = None
    bias: float = 0.0
    stiffness_gain: float = 0.0
    damping_gain: float = 0.0
    speed_limit: float = UNLIMITED  # The speed limit is reported but not enforced.
    gear: float = 1.0
    body: str | None = None  # An adhesion actuator pulls this body towards what it touches.
    stepped: bool = False  # A joint's motor and direct force cannot stand for this actuator.
    dynamics: Dynamics = "none"
    # A filter has one time constant. A muscle has those of rise and of decay, and a smoothing.
    times: tuple[float, ...] = (1.0, 1.0, 0.0)
    activation_range: tuple[float, float] = (-UNLIMITED, UNLIMITED)
    early: bool = False  # The force follows the activation at the end of the substep.
    active: MuscleCurve = MuscleCurve()  # The input scales this force.
    passive: MuscleCurve = MuscleCurve()
    period: float = 0.0  # A servo of a rotation takes the shorter way, modulo this position.
    delays: tuple[tuple[float, float], ...] = ()  # Past controls are mixed: (seconds, weight).
    # A further control of an actuator gives no force itself. Its `gain * control` goes to the entry
    # this many places earlier.
    joins: int = 0

    @property
    def is_servo(self) -> bool:
        """Whether the force depends on the motion."""
        gains = self.stiffness, self.damping, self.stiffness_gain, self.damping_gain
        return any((*gains, self.active.peak, self.passive.peak))

    @property
    def is_stepped(self) -> bool:
        """Whether each substep finds the force. `set_controls` writes the others to motors."""
        return self.stepped or self.tendon is not None or self.body is not None
