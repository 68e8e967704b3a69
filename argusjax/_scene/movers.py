"""The body movers that users declare, and their first state."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from argusjax._data.movers import MoverKind, Movers
from argusjax._data.state import UNLIMITED
from argusjax._scene import checks

Vector = Sequence[float]


@dataclass(frozen=True, kw_only=True)
class BodyMover:
    _kind: ClassVar[MoverKind]

    enabled: bool = True
    """A mover that is not enabled applies no force."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                clean = _checked(f"{type(self).__name__} {field.name}", field.name, value)
                object.__setattr__(self, field.name, clean)


def _checked(what: str, name: str, value: Any) -> Any:
    if name == "enabled":
        return bool(value)
    if name == "orientation":
        return tuple(checks.unit(what, value, 4).tolist())
    if name in ("position", "velocity", "force", "at"):
        return tuple(checks.numbers(what, value, (3,)).tolist())
    if name in ("max_force", "max_torque"):
        caps = np.broadcast_to(checks.numbers(what, value, (3,), ()), 3)
        if (caps < 0).any():
            raise ValueError(f"{what} is {value!r}; give zero or more on each axis")
        return tuple(caps.tolist())
    return checks.not_negative(what, value)


@dataclass(frozen=True, kw_only=True)
class BodyPosition(BodyMover):
    """A mover that pulls a body to `position`, which by default is where the body starts.

    On each world axis the force is `mass * (p * error - d * velocity)`, up to `max_force` in N.
    `position` is a world point `(3,)` in metres, `p` is in 1/s² and `d` in 1/s. The mover stops
    pushing at `max_speed`, in m/s. The target counts as reached within `tolerance` metres.
    """

    _kind = "BodyPosition"

    position: Vector | None = None
    p: float = 10_000.0
    d: float = 1250.0
    max_force: Vector | float = (4000.0, 4000.0, 4000.0)
    max_speed: float | None = None
    tolerance: float = 0.1


@dataclass(frozen=True, kw_only=True)
class BodyGyro(BodyMover):
    """A mover that turns a body to `orientation`, the shorter way round.

    `orientation` is `(w, x, y, z)`, and by default is the one that the body starts with. The torque
    is `inertia * (p * error - d * spin)`, up to `max_torque` in N·m on each world axis. `p` is in
    1/s² and `d` in 1/s. The target counts as reached within `tolerance` radians.
    """

    _kind = "BodyGyro"

    orientation: Vector | None = None
    p: float = 3000.0
    d: float = 500.0
    max_torque: Vector | float = (400_000.0, 400_000.0, 400_000.0)
    tolerance: float = 0.1


@dataclass(frozen=True, kw_only=True)
class BodyVelocity(BodyMover):
    """A mover that holds a `velocity` `(3,)` in the world frame, in m/s.

    On each world axis the force is `mass * p * error`, up to `max_force` in N. `p` is in 1/s.
    """

    _kind = "BodyVelocity"

    velocity: Vector = (0.0, 0.0, 0.0)
    p: float = 1250.0
    max_force: Vector | float = (4000.0, 4000.0, 4000.0)


@dataclass(frozen=True, kw_only=True)
class BodyForce(BodyMover):
    """A mover that applies a `force` `(3,)` in the world frame, in N, at the centre of mass."""

    _kind = "BodyForce"

    force: Vector = (0.0, 0.0, 0.0)


@dataclass(frozen=True, kw_only=True)
class BodyThrust(BodyMover):
    """A mover that applies a `force`, in N, at the point `at`, in metres.

    Both are `(3,)`, in the body's frame.
    """

    _kind = "BodyThrust"

    force: Vector = (0.0, 0.0, 0.0)
    at: Vector = (0.0, 0.0, 0.0)


def first_movers(movers: list[tuple[BodyMover, checks.Array, checks.Array]]) -> Movers:
    """Return one world's movers in NumPy, given each with its body's position and orientation."""

    def column(*names: str, default: Any) -> Any:
        defaults = default if isinstance(default, list) else [default] * len(movers)
        found = [[getattr(mover, name, None) for name in names] for mover, _, _ in movers]
        pairs = zip(found, defaults, strict=True)
        return np.array([next(v for v in (*own, last) if v is not None) for own, last in pairs])

    origin = (0.0, 0.0, 0.0)
    return Movers(
        enabled=column("enabled", default=True),
        goal=column("position", "velocity", "force", default=[pose[1] for pose in movers]),
        orientation=column("orientation", default=[pose[2] for pose in movers]),
        at=column("at", default=origin),
        p=column("p", default=0.0),
        d=column("d", default=0.0),
        cap=column("max_force", "max_torque", default=origin),
        max_speed=column("max_speed", default=UNLIMITED),
        tolerance=column("tolerance", default=0.0),
        armed=column(default=True),
        reached=column(default=False),
        reached_count=column(default=0),
        last_force=column(default=origin),
        last_torque=column(default=origin),
    )
