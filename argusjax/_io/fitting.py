"""Meshes collide as primitives: a tight box, sphere, capsule or cylinder around them."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from argusjax._io.rotations import matrix_of, quaternion_of
from argusjax._scene import poses
from argusjax._scene.checks import Array
from argusjax._scene.shapes import Box, Capsule, Cylinder, Shape, Sphere

THINNEST = 1e-4  # m
# A cylinder costs more to collide, so it must be this much smaller. A true one has π/4 of its box.
_CYLINDER_GAIN = 0.82
# The frame's own axes are kept unless their box is this much larger than the best.
_SQUARE_GAIN = 1.15
_DIRECTIONS = np.random.default_rng(0).normal(size=(512, 3))


def fitted(vertices: Array, **options: Any) -> Shape:
    """Fit a shape to `(n, 3)` points in the body's frame. `options` are any but the pose."""
    points = np.asarray(vertices, float)
    axes = _tightest_axes(points)
    local = points @ axes
    low, high = local.min(axis=0), local.max(axis=0)
    options = {"position": axes @ (low + high) / 2, **options}
    size = np.maximum(high - low, THINNEST).tolist()
    box = Box(size, orientation=quaternion_of(axes).tolist(), **options)

    def cost(shape: Shape) -> float:
        return shape._solid()[0] / (_CYLINDER_GAIN if isinstance(shape, Cylinder) else 1)

    return min([box, *_round_shapes(local - (low + high) / 2, axes, options)], key=cost)


def _round_shapes(local: Array, axes: Array, options: dict[str, Any]) -> Iterator[Shape]:
    yield Sphere(max(np.linalg.norm(local, axis=1).max(), THINNEST), **options)
    for shift in range(3):
        x, y, z = np.roll(local, shift, axis=1).T
        across = x * x + y * y
        radius = max(math.sqrt(across.max()), THINNEST)
        own = {"orientation": quaternion_of(np.roll(axes, shift, axis=1)), **options}
        yield Cylinder(radius, max(2 * z.max(), THINNEST), **own)
        half = np.max(np.abs(z) - np.sqrt(np.maximum(radius**2 - across, 0)))
        yield Capsule(radius, 2 * max(half, 0), **own)


def _tightest_axes(points: Array) -> Array:
    """Return the axes of a tight box, as columns, by coordinate descent from two first guesses."""
    points = points - points.mean(axis=0)
    spread, principal = np.linalg.eigh(points.T @ points)
    principal[:, 2] = np.cross(principal[:, 0], principal[:, 1])
    # Only outermost points matter. Scaling the directions finds them all round a thin part too.
    scaled = _DIRECTIONS / np.sqrt(np.maximum(spread, 1e-12 * spread[2] + 1e-30)) @ principal.T
    points = points[np.unique([np.argmax(points @ direction) for direction in scaled])]

    def volume(axes: Array) -> Any:
        return np.maximum(np.ptp(points @ axes, axis=-2), THINNEST).prod(axis=-1)

    def descended(axes: Array) -> Array:
        for turns in _turns():
            for _ in range(8):
                volumes = volume(axes @ turns)
                if volumes.min() > 0.9999 * volumes[0]:
                    break
                axes = axes @ turns[volumes.argmin()]
        return axes

    # The descent stalls on a cube, whose principal axes are arbitrary. Its corners give its edges.
    corners = _frames_of_triangles(points)
    best = min(map(descended, (principal, corners[volume(corners).argmin()])), key=volume)
    return np.eye(3) if volume(np.eye(3)) < _SQUARE_GAIN * volume(best) else best


def _frames_of_triangles(points: Array) -> Array:
    """Return the identity, and frames along one side of random triangles of the points."""
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, 256))]
    axes = np.linalg.qr(np.stack([b - a, c - a, np.ones_like(a)], axis=-1))[0]
    return np.concatenate([[np.eye(3)], axes * np.linalg.det(axes)[:, None, None]])


@functools.cache
def _turns() -> Array:
    """Return `(scales, turns, 3, 3)` rotations about each axis, with the identity first."""
    angles = np.outer(math.pi / 4 / 8.0 ** np.arange(4), np.roll(np.linspace(-1, 1, 17), -8))
    return np.array([matrix_of(np.kron(np.eye(3), row[:, None])) for row in angles])


def may_overlap(one: Shape, other: Shape, position: Array, rotation: Array) -> bool:
    """Test two shapes' boxes for overlap by separating axes.

    The pose is that of the second body in the first body's frame.
    """
    axes, offset, halves = [], np.zeros(3), []
    for shape, origin, turn, sign in ((one, 0, np.eye(3), -1), (other, position, rotation, 1)):
        axes.append((turn @ poses.matrix(np.array(shape.orientation))).T)
        offset += sign * (origin + turn @ np.array(shape.position))
        half = np.array(shape._size())
        halves.append(half + (0, 0, half[0] * (shape._kind == "capsule")))
    normals = np.concatenate([*axes, np.cross(axes[0][:, None], axes[1]).reshape(9, 3)])
    reach = sum(np.abs(normals @ own.T) @ half for own, half in zip(axes, halves, strict=True))
    return bool((np.abs(normals @ offset) <= reach + 1e-9).all())
