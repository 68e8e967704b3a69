"""A picture of one world as it stands, for an environment's `render`."""

import numpy as np

from argusjax._data.model import Model
from argusjax._data.state import State
from argusjax._scene.checks import whole_number
from argusjax._scene.declarations import Declarations
from argusjax._view.camera import followed_bounds, following, overlooking
from argusjax._view.placement import Placement, placement
from argusjax._view.render import checked_size, picture
from argusjax._view.scenery import Scenery

_last: list[tuple[Declarations, Scenery, Placement]] = []  # This caches what `frame` drew last.


def frame(
    declared: Declarations,
    model: Model,
    state: State,
    world: int,
    *,
    width: int,
    height: int,
    follow: str | None = None,
) -> np.ndarray:
    """Draw one world, as `(height, width, 3)` bytes.

    The camera is set by the scene's declared pose alone, and moves only to `follow` a body.
    """
    width, height = checked_size(width, height)
    world = whole_number("world", world, 0, len(state.ticks) - 1)
    drawn = next((entry for entry in _last if entry[0] is declared), None)
    if drawn is None:
        start = placement(model.topology, model.starts, np.array([0])).at(0)
        _last[:] = [drawn := (declared, Scenery(declared, model.topology), start)]
    _, scenery, start = drawn
    placed = placement(model.topology, state, np.array([world]))
    if follow is None:
        bounds = scenery.bounds(start)
        room = np.ptp(bounds, axis=0).max() * np.array([[-0.15, -0.15, 0], [0.15, 0.15, 0.05]])
        camera = overlooking(bounds + room, np.zeros((1, 3)), width, height)
    else:
        slot = scenery.body_slot(follow)
        ends = start.position[slot], placed.position[0, slot]
        camera = following(followed_bounds(scenery, start, {slot})[slot], *ends, width, height)
    sized = scenery.sized(np.asarray(state.parameters.shape_size)[[world]])
    parts = [part for part in sized.parts if part.layer != "joints"]
    return picture(parts + scenery.ground(placed.at(0), camera.reach), placed, camera)
