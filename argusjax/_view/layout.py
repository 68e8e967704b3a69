"""The extent of a recording, and the grid that puts its worlds side by side."""

import numpy as np

from argusjax._view.placement import Placement
from argusjax._view.scenery import Scenery, widened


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
