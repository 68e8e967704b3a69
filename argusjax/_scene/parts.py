"""Checks of what a body or a joint is made of."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from argusjax._data.topology import JointKind, Motion
from argusjax._scene import checks
from argusjax._scene.checks import Array
from argusjax._scene.shapes import DENSITY, Heightfield, Plane, Shape, solid


def listed_shapes(
    what: str, shapes: Shape | Sequence[Shape] | None, motion: Motion
) -> tuple[Shape, ...]:
    parts = () if shapes is None else tuple(shapes) if isinstance(shapes, Sequence) else (shapes,)
    if not all(isinstance(part, Shape) for part in parts):
        raise TypeError(f"{what}: shapes is {shapes!r}; give a shape such as Box, a list, or None")
    for part in parts:
        if isinstance(part, Plane) and motion == "dynamic":
            raise ValueError(
                f"{what} is dynamic but has a Plane; use motion='anchored' or 'kinematic', or a Box"
            )
        if isinstance(part, Heightfield) and motion != "anchored":
            raise ValueError(f"{what} is {motion} but has a Heightfield; use motion='anchored'")
    return parts


def shape_names(what: str, shapes: tuple[Shape, ...], owners: Mapping[str, str]) -> set[str]:
    names: set[str] = set()
    for name in (shape.name for shape in shapes if shape.name is not None):
        if name in names or name in owners:
            owner = f"body {owners[name]!r}" if name in owners else "it"
            raise ValueError(
                f"{what}: {owner} already has a shape named {name!r}; give each its own name"
            )
        names.add(name)
    return names


def mass_properties(
    what: str,
    shapes: tuple[Shape, ...],
    mass: float | None,
    center: ArrayLike | None,
    inertia: ArrayLike | None,
    motion: Motion,
) -> tuple[float, Array, Array]:
    volume, own_center, own_inertia = solid(shapes)
    if motion == "dynamic" and volume == 0:
        shape = "a shape that is not a trigger" if shapes else "a shape"
        if mass is None:
            raise ValueError(f"{what} has no mass; give it {shape}, or mass= and inertia=")
        if inertia is None:
            raise ValueError(f"{what} has a mass but no inertia; give it {shape}, or inertia=")
    mass = volume * DENSITY if mass is None else checks.positive(f"{what}: mass", mass)
    if center is not None:
        own_center = checks.numbers(f"{what}: center_of_mass", center, (3,))
    if inertia is not None:
        return mass, own_center, checks.inertia_matrix(f"{what}: inertia", inertia)
    return mass, own_center, own_inertia * (mass / volume if volume else 0)


def joint_limits(what: str, kind: JointKind, limits: Any) -> tuple[float, float] | None:
    if limits is None:
        return None
    if kind not in ("revolute", "prismatic"):
        raise ValueError(f"{what} is {kind} and has no single axis to limit; leave limits out")
    low, high = checks.numbers(f"{what}: limits", limits, (2,)).tolist()
    if low > high:
        raise ValueError(f"{what}: limits is {limits!r}; give (low, high) with low <= high")
    return low, high
