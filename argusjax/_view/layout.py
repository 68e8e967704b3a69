"""The extent of a recording, and the grid that puts its worlds side by side."""

from statistics import median_high

import numpy as np

from argusjax._view.placement import Placement
from argusjax._view.scenery import OUTLINE, Part, Scenery, rotations, widened
from argusjax._view.surfaces import Surface


def extent(scenery: Scenery, placed: Placement) -> np.ndarray:
    """Return a box around the motion in these frames and worlds, ignoring very distant bodies."""
    start, whole = scenery.bounds(placed.at(0)), scenery.bounds(placed)
    room = max(np.ptp(start, axis=0).max(), 25 * scenery.size)
    bounds = whole.clip(*widened(start, room))
    size = np.ptp(bounds, axis=0)
    # A tall scene needs floor around it, or in a grid it hides the row behind.
    margins = np.maximum(0.05 * size.max(), (size[2] - size[:2]) / 2)
    return widened(bounds, (*margins, 0))


def grid(bounds: np.ndarray, worlds: int) -> np.ndarray:
    """Return `(worlds, 3)` offsets that put the boxes in a wide grid, from the far left."""
    size = np.ptp(bounds, axis=0)
    pitch = size[:2] + 0.06 * size[:2].max()
    widths = np.arange(1, worlds + 1)
    depths = -(-worlds // widths)
    cost = np.hypot(widths * pitch[0], 1.3 * depths * pitch[1]) * (widths * depths) ** 0.5
    row, column = np.divmod(np.arange(worlds), widths[cost.argmin()])
    return np.column_stack([column * pitch[0], -row * pitch[1], np.zeros(worlds)])


def floor(scenery: Scenery, start: Placement, bounds: np.ndarray) -> np.ndarray:
    """Return the corners of a world's floor, anticlockwise from the near left.

    It is level with the lowest ground within the box. Without any, it is level with the underside
    of a typical body at the start, so that the bodies appear inside it.
    """
    (left, near, bottom), (right, far, top) = bounds
    first, grounds = start.at(0), []
    for part in scenery.ground(first, bounds):
        position, orientation, _ = first.at(part.slot)
        grounds.append(position[2] + (part.surface.vertices @ rotations(orientation)[2]).min())
    bodies = {part.slot for part in scenery.parts if part.layer == "bodies"}
    undersides = [scenery.bounds(start, {k})[0, 2] for k in bodies if start.look[:, k].any()]
    typical = median_high(undersides or [bottom])
    z = min((height for height in grounds if bottom <= height <= top), default=typical)
    return np.array([(left, near, z), (right, near, z), (right, far, z), (left, far, z)])


def outline(corners: np.ndarray) -> Part:
    """Return a thin band around a floor. It stands still, so it has no slot."""
    outwards = np.sign(corners - corners.mean(axis=0)) * (1, 1, 0)
    vertices = np.vstack([corners, corners + outwards * 0.007 * np.ptp(corners, axis=0).max()])
    a, b = np.arange(4), np.arange(1, 5) % 4
    faces = np.hstack([(a, a + 4, b + 4), (a, b + 4, b)]).T
    return Part("", "outline", -1, Surface(vertices, faces, faceted=True), (OUTLINE,))
