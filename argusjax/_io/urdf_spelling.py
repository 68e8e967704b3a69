"""Telling a misspelt part of a URDF file from another program's extension."""

from collections.abc import Iterable
from difflib import SequenceMatcher

# Other programs read these elements and attributes, and none of them changes the motion here.
EXTENSIONS = frozenset(
    {
        *("gazebo", "transmission", "ros2_control", "sensor", "mujoco", "version", "type"),
        *("calibration", "safety_controller", "joint_properties", "hardwareInterface"),
        *("contact", "contact_coefficients", "surface", "collision_checking", "verbose"),
        *("self_collision_checking", "material", "texture", "specular"),
    }
)
_ALIKE = 0.74  # One wrong letter in four passes this ratio.


def is_extension(name: str) -> bool:
    return ":" in name or name in EXTENSIONS


def meant_by(name: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate that a name is a slip of the pen for, if there is one."""
    name = name.lower()

    def likeness(candidate: str) -> float:
        scrambled = sorted(name) == sorted(candidate)
        one_off = len(name) == len(candidate) and sum(map(str.__ne__, name, candidate)) == 1
        return max(SequenceMatcher(None, name, candidate).ratio(), _ALIKE * (scrambled or one_off))

    best = max(candidates, key=likeness, default=None)
    return best if best and likeness(best) >= _ALIKE else None
