"""The shapes that bodies are made of, and the mass that they give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argusjax._scene import checks, poses
from argusjax._scene.checks import Array


@dataclass(frozen=True, kw_only=True)
class Shape:
    """`position` and `orientation` place the shape in its body's frame."""

    position: Sequence[float] = (0.0, 0.0, 0.0)
    orientation: Sequence[float] = (1.0, 0.0, 0.0, 0.0)
    friction: float = 0.5
    restitution: float = 0.0

    def __post_init__(self) -> None:
        kind = type(self).__name__
        position = checks.numbers(f"{kind} position", self.position, (3,))
        orientation = checks.unit(f"{kind} orientation", self.orientation, 4)
        restitution = checks.not_negative(f"{kind} restitution", self.restitution)
        if restitution > 1:
            raise ValueError(f"{kind} restitution is {restitution}; give 0 to 1")
        self._keep(
            position=tuple(position.tolist()),
            orientation=tuple(orientation.tolist()),
            friction=checks.not_negative(f"{kind} friction", self.friction),
            restitution=restitution,
        )

    def _keep(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _solid(self) -> tuple[float, Array]:
        """The volume, and the principal moments at unit density."""
        return 0.0, np.zeros(3)


@dataclass(frozen=True, kw_only=True)
class Plane(Shape):
    """The half-space below its frame's z = 0."""


@dataclass(frozen=True)
class Sphere(Shape):
    radius: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep(radius=checks.positive("Sphere radius", self.radius))

    def _solid(self) -> tuple[float, Array]:
        volume = 4 / 3 * math.pi * self.radius**3
        return volume, np.full(3, 0.4 * volume * self.radius**2)


@dataclass(frozen=True)
class Box(Shape):
    """`size` is the full length of each edge."""

    size: Sequence[float]

    def __post_init__(self) -> None:
        super().__post_init__()
        size = checks.numbers("Box size", self.size, (3,))
        if (size <= 0).any():
            raise ValueError(f"Box size is {self.size!r}; give three lengths above zero")
        self._keep(size=tuple(size.tolist()))

    def _solid(self) -> tuple[float, Array]:
        volume, squares = math.prod(self.size), np.square(self.size)
        return volume, volume / 12 * (squares.sum() - squares)


@dataclass(frozen=True)
class Cylinder(Shape):
    """Along z."""

    radius: float
    length: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep(
            radius=checks.positive("Cylinder radius", self.radius),
            length=checks.positive("Cylinder length", self.length),
        )

    def _solid(self) -> tuple[float, Array]:
        return _cylinder(self.radius, self.length)


@dataclass(frozen=True)
class Capsule(Shape):
    """Along z. `length` is the distance between the centres of the two round ends."""

    radius: float
    length: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep(
            radius=checks.positive("Capsule radius", self.radius),
            length=checks.not_negative("Capsule length", self.length),
        )

    def _solid(self) -> tuple[float, Array]:
        volume, moments = _cylinder(self.radius, self.length)
        ends, end_moments = Sphere(self.radius)._solid()
        apart = ends * self.length * (self.length / 4 + 3 * self.radius / 8)
        return volume + ends, moments + end_moments + (apart, apart, 0)


def _cylinder(radius: float, length: float) -> tuple[float, Array]:
    volume = math.pi * radius**2 * length
    across = (3 * radius**2 + length**2) / 12
    return volume, volume * np.array([across, across, radius**2 / 2])


def solid(shapes: Sequence[Shape]) -> tuple[float, Array, Array]:
    """The total volume, its centre, and its inertia about that centre at unit density."""
    parts = [shape._solid() for shape in shapes]
    volume = sum(part[0] for part in parts)
    center, inertia = np.zeros(3), np.zeros((3, 3))
    if volume == 0:
        return volume, center, inertia
    for shape, (share, _) in zip(shapes, parts, strict=True):
        center += np.multiply(shape.position, share / volume)
    for shape, (share, moments) in zip(shapes, parts, strict=True):
        rotation, offset = poses.matrix(np.array(shape.orientation)), shape.position - center
        inertia += rotation * moments @ rotation.T
        inertia += share * (offset @ offset * np.eye(3) - np.outer(offset, offset))
    return volume, center, inertia
