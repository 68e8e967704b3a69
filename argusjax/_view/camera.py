"""A camera without perspective, which looks from a fixed direction."""

from typing import NamedTuple

import numpy as np

from argusjax._view.placement import Placement
from argusjax._view.scenery import Scenery, corners_of, widened


def axes_towards(direction: tuple[float, float, float]) -> np.ndarray:
    """Return the right, down and backward axes, as rows, for an eye in this direction."""
    right = np.cross((0, 0, 1), direction)
    axes = np.array([right, np.cross(right, direction), direction])
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))


EYE, SUN = axes_towards((0.4, -1, 0.62)), axes_towards((-0.45, -0.55, 1))


class Camera(NamedTuple):
    center: np.ndarray
    scale: float  # This is the number of pixels in a metre.
    width: int
    height: int
    axes: np.ndarray = EYE

    @staticmethod
    def fitting(points: np.ndarray, width: int, height: int, axes: np.ndarray = EYE) -> "Camera":
        seen = points @ axes.T
        low, high = seen.min(axis=0), seen.max(axis=0)
        scale = 0.97 * min((width, height) / (high - low + 1e-9)[:2])
        return Camera((low + high) / 2 @ axes, scale, width, height, axes)

    @property
    def reach(self) -> np.ndarray:
        """Return a box that holds all of the visible floor, if that is near the centre."""
        return widened(self.center, (self.width / 2 + 2 * self.height) / self.scale)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return each point's column, row and nearness, all in pixels."""
        flat = (points.reshape(-1, 3) - self.center) @ (self.axes.T * self.scale)
        return np.reshape(flat + ((self.width - 1) / 2, (self.height - 1) / 2, 0), points.shape)


def followed_bounds(scenery: Scenery, start: Placement, slots: set[int]) -> dict[int, np.ndarray]:
    """Return, for each body, a cube in which it and the bodies jointed to it can move."""
    start = start._replace(look=np.ones_like(start.look))
    cubes: dict[int, np.ndarray] = {}
    for slot in slots:
        if slot not in cubes:
            group = scenery.jointed_to(slot)
            bounds = scenery.bounds(start, group)
            room = np.linalg.norm(bounds[1] - bounds[0]) * (0.5 if len(group) > 1 else 1)
            cubes |= dict.fromkeys(group & slots, widened(bounds.mean(axis=0), room))
    return cubes


def following(
    bounds: np.ndarray, start: np.ndarray, now: np.ndarray, width: int, height: int
) -> Camera:
    """Return a camera that follows a body from `start`, but ignores small changes of height."""
    room, moved = (bounds[1, 0] - bounds[0, 0]) / 2, now - start.astype(float)
    moved[2] -= np.clip(moved[2], -room / 2, room / 2)
    return Camera(bounds.mean(axis=0) + moved, min(width, height) / (2.6 * room), width, height)


def overlooking(bounds: np.ndarray, offsets: np.ndarray, width: int, height: int) -> Camera:
    """Return a camera that sees a copy of the box at each of the offsets."""
    return Camera.fitting((corners_of(bounds) + offsets[:, None]).reshape(-1, 3), width, height)
