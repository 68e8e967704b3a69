"""Which settings each engine runs at, and the targets that argusjax is held to."""

from dataclasses import dataclass, replace

PROBE_WORLDS = 64
COMMON_SUBSTEPS = 4
# A setting whose RMS error, in radians, is above this or not finite has blown up.
UNSTABLE_ERROR = 1.0

# The second is the reference; the first shows how far it has converged.
COARSE_SUBSTEPS, REFERENCE_SUBSTEPS = 256, 512
DEFAULT_MODEL = "chain8"
CACHED_TARGET = 5.0  # seconds to the first step, with the compiled code on disk


@dataclass(frozen=True)
class Setting:
    """An engine, a variant that its adapter understands, and the number of steps in a tick."""

    engine: str
    variant: str
    substeps: int

    def __str__(self) -> str:
        return f"{self.engine} {self.variant} x{self.substeps}"


@dataclass(frozen=True)
class Plan:
    """A model's targets, and the settings that it runs at."""

    target_model: str  # the model that the speed targets are set for
    worlds: int
    speed_targets: dict[str, float]  # the least ratio over each peer; over MuJoCo, with AVX-512
    first_step_targets: dict[str, float]  # seconds, by model
    eager_target: float | None  # seconds
    substeps: dict[str, dict[str, tuple[int, ...]]]  # by engine and variant
    # Each of these costs a long compilation and is unlikely to decide a verdict.
    exhaustive_only: set[Setting]
    memory_target: int | None = None  # bytes, at the peak of any argusjax setting

    def settings(self, engine: str, exhaustive: bool) -> list[Setting]:
        variants = self.substeps[engine].items()
        every = [Setting(engine, variant, n) for variant, counts in variants for n in counts]
        return [setting for setting in every if exhaustive or setting not in self.exhaustive_only]


# argusjax comes first: its figures choose which peer settings to time.
ENGINES = ("argusjax", "mujoco", "mjx", "brax", "warp")
# MuJoCo Warp is made for a GPU, and has no target on a CPU.
DEFAULT_ENGINES = ENGINES[:-1]

_WARP = {"newton1": (1,), "newton2": (4,), "converged": (1, 4)}
_CHAIN = Plan(
    target_model="chain8",
    worlds=4096,
    speed_targets={"mujoco": 15.0, "mjx": 10.0, "brax": 3.0},
    first_step_targets={"chain8": 15.0},
    eager_target=0.2e-3,
    substeps={
        "argusjax": {"default": (1, 2, 4, 8, 16)},
        "mujoco": {"euler": (1, 2, 4, 8), "implicitfast": (1, 2, 4, 8), "rk4": (1, 2, 4)},
        "mjx": {"newton1": (1, 2, 4), "newton2": (1, 2, 4, 8)},
        "brax": {"generalized": (1, 2, 4, 8), "positional": (1, 2, 4, 8), "spring": (1, 2, 4, 8)},
        "warp": _WARP,
    },
    exhaustive_only={
        Setting("mjx", "newton1", 2),
        *(Setting("mjx", "newton2", n) for n in (1, 2, 8)),
        *(Setting("brax", v, n) for v in ("generalized", "positional", "spring") for n in (2, 8)),
    },
)


def _robot(name: str, over_mujoco: float, mujoco: dict[str, tuple[int, ...]]) -> Plan:
    return Plan(
        target_model=name,
        worlds=1024,
        speed_targets={"mujoco": over_mujoco, "mjx": 5.0, "brax": 2.0},
        first_step_targets={name: 10.0} if name == "humanoid" else {},
        eager_target=None,
        substeps={
            "argusjax": {"default": (1, 2, 4, 8, 16)},
            "mujoco": {"euler": (1, 2, 4, 8), **mujoco},
            "mjx": {"newton1": (1, 2, 4), "newton2": (1, 2, 4, 8)},
            "brax": {"generalized": (1, 2, 4), "positional": (1, 2, 4, 8), "spring": (1, 2, 4, 8)},
            "warp": _WARP,
        },
        exhaustive_only={
            Setting("argusjax", "default", 16),
            *(Setting("mjx", "newton1", n) for n in (2, 4)),
            *(Setting("mjx", "newton2", n) for n in (1, 2, 8)),
            *(Setting("brax", "generalized", n) for n in (2, 4)),
            *(Setting("brax", v, n) for v in ("positional", "spring") for n in (2, 4, 8)),
        },
        memory_target=700 * 2**20 if name == "humanoid" else None,
    )


PLANS = {
    "chain8": _CHAIN,
    "chain100": _CHAIN,
    "ant": _robot("ant", 8.0, {"explicit": (1, 2, 4, 8)}),
    "humanoid": _robot("humanoid", 6.0, {"discrete": (1,)}),
}
_ONE_ANT = replace(PLANS["ant"], worlds=1, speed_targets={"mujoco": 1.0})


def plan(model: str, worlds: int) -> Plan:
    return _ONE_ANT if (model, worlds) == ("ant", 1) else PLANS[model]
