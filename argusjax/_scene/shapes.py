"""The shapes that bodies are made of, and the mass that they give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from argusjax._data.geometry import ShapeKind
from argusjax._scene import checks, poses
from argusjax._scene.checks import Array

MAX_HEIGHTS = 2048 * 2048
DENSITY = 1000.0  # A body without a given mass has that of water, in kg/m³.


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The options that all shapes share."""

    _kind: ClassVar[ShapeKind]

    position: Sequence[float] = (0.0, 0.0, 0.0)
    """The shape's origin `(3,)` is in its body's frame, in metres."""
    orientation: Sequence[float] = (1.0, 0.0, 0.0, 0.0)
    """The orientation `(w, x, y, z)` is in its body's frame."""
    friction: float = 0.5
    """The friction coefficient has no unit."""
    torsional_friction: float = 0.0
    """This length in metres, times the normal force, is the torque that resists spinning."""
    rolling_friction: float = 0.0
    """This length in metres, times the normal force, is the torque that resists rolling."""
    restitution: float = 0.0
    """The restitution is from 0, for no bounce, to 1."""
    name: str | None = None
    """A shape with a name has a handle, `sim.shape(name)`."""
    layer: str = "default"
    """Two shapes collide if each one's `collides_with` has the other's layer."""
    collides_with: Sequence[str] | None = None
    """These are the layers that it collides with. `None` stands for all."""
    trigger: bool = False
    """A trigger reports overlap, and has neither force nor mass."""
    color: Sequence[float] | None = None
    """Pictures use this red, green, blue and optionally opacity, each from 0 to 1."""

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
            restitution=restitution,
            layer=checks.name(f"{kind} layer", self.layer),
            trigger=bool(self.trigger),
        )
        for name in ("friction", "torsional_friction", "rolling_friction"):
            self._keep(**{name: checks.not_negative(f"{kind} {name}", getattr(self, name))})
        if self.name is not None:
            checks.name(f"{kind} name", self.name)
        if self.color is not None:
            color = checks.numbers(f"{kind} color", self.color, (3,), (4,))
            if ((color < 0) | (color > 1)).any():
                raise ValueError(f"{kind} color is {self.color!r}; give numbers from 0 to 1")
            self._keep(color=(*color.tolist(), 1.0)[:4])
        if self.collides_with is not None:
            self._keep(collides_with=checks.names(f"{kind} collides_with", self.collides_with))

    def _keep(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _solid(self) -> tuple[float, Array]:
        """The volume, and the principal moments at unit density."""
        return 0.0, np.zeros(3)

    def _mass(self) -> tuple[float, Array, Array]:
        """The volume, its centre, and its inertia about that centre at unit density."""
        volume, moments = self._solid()
        return volume, np.zeros(3), np.diag(moments)

    def _pieces(self) -> tuple["Shape", ...]:
        """The shapes that collide in its place."""
        return (self,)

    def _size(self) -> Sequence[float]:
        """Return the shape's row of `Geometry.size`."""
        return 0.0, 0.0, 0.0


@dataclass(frozen=True, kw_only=True)
class Plane(Shape):
    """The half-space below its frame's z = 0. A dynamic body cannot have one."""

    _kind = "plane"


@dataclass(frozen=True, eq=False)
class Heightfield(Shape):
    """Terrain for an anchored body, centred on its frame.

    `heights[i, j]` is in metres, at x index i and y index j. There may be from 2 by 2 to 2048²
    samples. `size` is the extent `(2,)` along x and y, in metres.
    """

    _kind = "heightfield"

    heights: ArrayLike
    size: Sequence[float]

    # The inherited comparison would overlook the heights.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __post_init__(self) -> None:
        super().__post_init__()
        size = checks.numbers("Heightfield size", self.size, (2,))
        if (size <= 0).any():
            raise ValueError(f"Heightfield size is {self.size!r}; give two lengths above zero")
        heights = checks.grid("Heightfield heights", self.heights, MAX_HEIGHTS)
        self._keep(size=tuple(size.tolist()), heights=heights)

    def _size(self) -> Sequence[float]:
        return self.size[0] / 2, self.size[1] / 2, np.abs(self.heights).max()


@dataclass(frozen=True)
class Sphere(Shape):
    """A sphere, centred on its frame. `radius` is in metres."""

    _kind = "capsule"

    radius: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._keep(radius=checks.positive("Sphere radius", self.radius))

    def _solid(self) -> tuple[float, Array]:
        volume = 4 / 3 * math.pi * self.radius**3
        return volume, np.full(3, 0.4 * volume * self.radius**2)

    def _size(self) -> Sequence[float]:
        return self.radius, self.radius, 0.0


@dataclass(frozen=True)
class Box(Shape):
    """A box, centred on its frame. `size` is the full length of each edge `(3,)`, in metres."""

    _kind = "box"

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

    def _size(self) -> Sequence[float]:
        return [edge / 2 for edge in self.size]


@dataclass(frozen=True)
class Cylinder(Shape):
    """A cylinder along z, centred on its frame. `radius` and the full `length` are in metres."""

    _kind = "cylinder"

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

    def _size(self) -> Sequence[float]:
        return self.radius, self.radius, self.length / 2


@dataclass(frozen=True)
class Capsule(Shape):
    """A capsule along z, centred on its frame.

    `radius` and `length` are in metres. `length` is the distance between the centres of the two
    round ends.
    """

    _kind = "capsule"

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

    def _size(self) -> Sequence[float]:
        return self.radius, self.radius, self.length / 2


@dataclass(frozen=True)
class Ellipsoid(Shape):
    """An ellipsoid, centred on its frame. `radii` are its three half axes `(3,)`, in metres."""

    _kind = "ellipsoid"

    radii: Sequence[float]

    def __post_init__(self) -> None:
        super().__post_init__()
        radii = checks.numbers("Ellipsoid radii", self.radii, (3,))
        if (radii <= 0).any():
            raise ValueError(f"Ellipsoid radii is {self.radii!r}; give three lengths above zero")
        self._keep(radii=tuple(radii.tolist()))

    def _solid(self) -> tuple[float, Array]:
        volume, squares = 4 / 3 * math.pi * math.prod(self.radii), np.square(self.radii)
        return volume, volume / 5 * (squares.sum() - squares)

    def _size(self) -> Sequence[float]:
        return self.radii


def _cylinder(radius: float, length: float) -> tuple[float, Array]:
    volume = math.pi * radius**2 * length
    across = (3 * radius**2 + length**2) / 12
    return volume, volume * np.array([across, across, radius**2 / 2])


def solid(shapes: Sequence[Shape]) -> tuple[float, Array, Array]:
    """The total volume, its centre, and its inertia about that centre at unit density."""
    parts = []
    for shape in shapes:
        if not shape.trigger:
            (share, middle, own), turn = shape._mass(), poses.matrix(np.array(shape.orientation))
            parts.append((share, shape.position + turn @ middle, turn @ own @ turn.T))
    volume = sum(part[0] for part in parts)
    center, inertia = np.zeros(3), np.zeros((3, 3))
    if volume == 0:
        return volume, center, inertia
    for share, middle, _ in parts:
        center += middle * (share / volume)
    for share, middle, own in parts:
        offset = middle - center
        inertia += own + share * (offset @ offset * np.eye(3) - np.outer(offset, offset))
    return volume, center, inertia
