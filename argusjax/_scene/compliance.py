"""The softness that users give to a fixed or a ball joint."""

from dataclasses import dataclass

from argusjax._data.compliance import ComplianceInfo
from argusjax._scene import checks

# The law divides by the impedance, and is rigid at one.
LEAST_IMPEDANCE, MOST_IMPEDANCE = 1e-4, 0.9999
_TIMES, _RATIOS = (1e-6, 1e6), (1e-3, 1e3)


@dataclass(frozen=True, kw_only=True)
class Compliance:
    """The softness of a fixed or a ball joint, which then pulls its ends together like a spring.

    Whatever the masses, a gap `r` closes by `r'' = -r / (time * damping_ratio)² - 2 r' / time`.
    """

    time: float = 0.02
    """The gap decays with this time constant, in seconds."""
    damping_ratio: float = 1.0
    """One is critical damping, and less overshoots."""
    impedance: float = 0.95
    """The joint cancels this share of any other force's acceleration. Zero gives a plain spring."""

    def __post_init__(self) -> None:
        ranges = {"time": _TIMES, "damping_ratio": _RATIOS, "impedance": (0, MOST_IMPEDANCE)}
        for name, (low, high) in ranges.items():
            value = float(checks.numbers(f"Compliance {name}", getattr(self, name), ()))
            if not low <= value <= high:
                raise ValueError(f"Compliance {name} is {value:g}; give {low:g} to {high:g}")
            object.__setattr__(self, name, value)


def joint_compliance(
    what: str, kind: str, given: object, **passive: float
) -> ComplianceInfo | None:
    """Check `add_joint`'s option against the joint's kind and its passive terms."""
    if given is None:
        return None
    if not isinstance(given, Compliance):
        raise TypeError(f"{what}: compliance is {given!r}; give one such as Compliance(time=0.02)")
    if kind not in ("fixed", "ball"):
        raise ValueError(
            f"{what} is {kind}, and only a fixed or a ball joint can be compliant; "
            "for a spring along its axis, give stiffness= and damping="
        )
    for name in (name for name, value in passive.items() if value):
        raise ValueError(f"{what} is compliant, and so takes no {name}; leave one of them out")
    impedance = max(given.impedance, LEAST_IMPEDANCE)
    time = impedance * given.time
    return ComplianceInfo(1 / (time * given.damping_ratio) ** 2, 2 / time, (impedance, impedance))
