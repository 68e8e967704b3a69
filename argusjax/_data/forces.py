"""The forces of a model file that no joint or shape describes. Parts are known by name."""

from typing import NamedTuple

from argusjax._data.actuators import Actuator
from argusjax._data.tendons import Frame


class Drag(NamedTuple):
    """A box or an ellipsoid on a body, which a fluid acts on."""

    frame: Frame
    size: tuple[float, ...]  # These are the half edges, or the semi-axes.
    density: float
    viscosity: float
    wind: tuple[float, ...]
    # An ellipsoid has coefficients for blunt, slender and angular drag, and for Kutta and Magnus
    # lift. Then come the three volumes and the three moments of the fluid that it carries along.
    ellipsoid: tuple[float, ...] = ()


class JointCap(NamedTuple):
    """A range for the sum of all actuators' forces on a joint."""

    joint: str
    force_range: tuple[float, float]
    compensates: bool  # The sum includes the compensation of gravity.
    stepped: bool  # Each substep applies it. Otherwise `set_controls` does.


class Zone(NamedTuple):
    """The volume of a site."""

    frame: Frame
    kind: str  # The kind is "sphere", "capsule", "ellipsoid", "cylinder" or "box".
    size: tuple[float, ...]  # These are MJCF's three numbers.


class FileForces(NamedTuple):
    drags: tuple[Drag, ...] = ()
    compensation: tuple[tuple[str, float], ...] = ()  # This share of a body's weight is carried.
    caps: tuple[JointCap, ...] = ()
    margins: tuple[tuple[str, float], ...] = ()  # A joint stops this far inside its limits.
    gaps: tuple[tuple[str, float], ...] = ()  # Adhesion reaches across the sum of two bodies' gaps.


class FileParts(NamedTuple):
    """What the step needs of a scene's model files."""

    forces: FileForces = FileForces()
    actuators: tuple[Actuator, ...] = ()  # These are all of the scene's, if any is stepped.
    zones: tuple[Zone, ...] = ()  # Each touch sensor has one.
    sensed: tuple[str, ...] = ()  # The step keeps these fields of `Sensors`.
