"""Height scans and depth images, which are bundles of rays."""

import math
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import UNLIMITED
from argusjax._data.topology import Topology
from argusjax._dynamics.edits.teleport import FrameMotion
from argusjax._handles.cell import Reading, View
from argusjax._handles.rays import Ignored, cast
from argusjax._math.indexing import NONE
from argusjax._math.vector import Vec3

MOST_RAYS = 2**20  # One world casts this many at most.
Layers = str | Iterable[str] | None


def height_scan(
    view: View,
    frame: FrameMotion,
    size: Iterable[float],
    spacing: float,
    reach: float,
    ignore: Ignored,
    layers: Layers,
) -> Reading:
    extent = np.asarray(size, float)
    if extent.shape != (2,) or not (np.isfinite(extent) & (extent >= 0)).all():
        raise ValueError(f"height_scan: size is {size!r}; give two lengths of zero or more")
    _require_positive("height_scan", spacing=spacing, reach=reach)
    counts = [math.floor(length / spacing + 1e-6) + 1 for length in extent]
    _require_few("height_scan", counts, "a larger spacing")
    x, y = ((np.indices(counts)[k].ravel() - (counts[k] - 1) / 2) * spacing for k in range(2))

    frame = jax.tree.map(lambda part: part[:, None], frame)
    forward = frame.orientation.rotate(Vec3(1.0, 0.0, 0.0))
    heading = jnp.arctan2(forward.y, forward.x + 1e-12)
    cosine, sine = jnp.cos(heading), jnp.sin(heading)
    origins = frame.position + Vec3(cosine * x - sine * y, sine * x + cosine * y, reach)
    hits = cast(View(view.cell), origins.array(), (0, 0, -1), 2 * reach, ignore, layers)
    return view.present((hits.distance - reach).reshape(-1, *counts))


def depth_image(
    view: View,
    frame: FrameMotion,
    width: int,
    height: int,
    field_of_view: float,
    max_distance: float,
    ignore: Ignored,
    layers: Layers,
) -> Reading:
    for name, count in (("width", width), ("height", height)):
        if not isinstance(count, int | np.integer) or count < 1:
            raise ValueError(f"depth_image: {name} is {count!r}; give a whole number above zero")
    _require_few("depth_image", [height, width], "a smaller width and height")
    _require_positive("depth_image", field_of_view=field_of_view, max_distance=max_distance)
    if field_of_view >= math.pi:
        raise ValueError(f"depth_image: field_of_view is {field_of_view}; give radians, below π")
    pitch = 2 * math.tan(field_of_view / 2) / height
    down, right = np.indices((height, width)).reshape(2, -1)
    pixels = Vec3((right - (width - 1) / 2) * pitch, (down - (height - 1) / 2) * pitch, 1.0)
    slant = np.sqrt(pixels.dot(pixels))

    frame = jax.tree.map(lambda part: part[:, None], frame)
    origins, directions = frame.position.array(), frame.orientation.rotate(pixels).array()
    reach = np.minimum(slant[None] * max_distance, UNLIMITED)
    hits = cast(View(view.cell), origins, directions, reach, ignore, layers)
    depths = jnp.where(hits.hit, hits.distance / slant, max_distance)
    return view.present(depths.reshape(-1, height, width))


def mechanism_of(tree: Topology, body: int) -> list[str]:
    """Name a body, and the dynamic bodies that declared joints or sockets may tie to it."""
    moves, found = np.append(tree.bodies_are("dynamic"), False), {body}
    ends = [{joint.body, joint.connected_to} for joint in tree.joints if not joint.discovers]
    while more := {k for pair in ends if pair & found for k in pair - found if moves[k]}:
        found |= more
    return [tree.bodies[k].name for k in sorted(found - {NONE})]


def _require_positive(method: str, **values: float) -> None:
    for name, value in values.items():
        if not (isinstance(value, int | float | np.number) and 0 < value < math.inf):
            raise ValueError(f"{method}: {name} is {value!r}; give a finite number above zero")


def _require_few(method: str, counts: list[int], fix: str) -> None:
    if math.prod(counts) > MOST_RAYS:
        raise ValueError(
            f"{method}: {counts[0]:,} by {counts[1]:,} rays are more than {MOST_RAYS:,}; give {fix}"
        )
