"""Which settings each engine runs at, and the targets that argusjax is held to."""

from dataclasses import dataclass

PROBE_WORLDS = 64
COMMON_SUBSTEPS = 4
# A setting whose RMS error, in radians, is above this or not finite has blown up.
UNSTABLE_ERROR = 1.0

TARGET_WORLDS = 4096
TARGET_MODEL = "chain8"
SPEED_TARGETS = {"mujoco": 2.0, "mjx": 5.0, "brax": 2.0}
FIRST_STEP_TARGETS = {"chain8": 15.0, "chain100": 30.0}
EAGER_TARGET = 0.3e-3


@dataclass(frozen=True)
class Setting:
    """An engine, a variant that its adapter understands, and the number of steps in a tick."""

    engine: str
    variant: str
    substeps: int

    def __str__(self) -> str:
        return f"{self.engine} {self.variant} x{self.substeps}"


REFERENCE = Setting("mujoco", "reference", 512)
COARSE_REFERENCE = Setting("mujoco", "reference", 256)

_SUBSTEPS: dict[str, dict[str, tuple[int, ...]]] = {
    "argusjax": {"default": (1, 2, 4, 8, 16)},
    "mujoco": {"euler": (1, 2, 4, 8), "implicitfast": (1, 2, 4, 8), "rk4": (1, 2, 4)},
    "mjx": {"newton1": (1, 2, 4), "newton2": (1, 2, 4, 8)},
    "brax": {"generalized": (1, 2, 4, 8), "positional": (1, 2, 4, 8), "spring": (1, 2, 4, 8)},
}
SETTINGS = {
    engine: [Setting(engine, variant, n) for variant, counts in variants.items() for n in counts]
    for engine, variants in _SUBSTEPS.items()
}

# Each of these costs a long compilation and is unlikely to decide a verdict.
EXHAUSTIVE_ONLY = {
    Setting("mjx", "newton1", 2),
    Setting("mjx", "newton2", 1),
    Setting("mjx", "newton2", 8),
    Setting("brax", "positional", 2),
    Setting("brax", "positional", 8),
    Setting("brax", "spring", 8),
}
