"""Terrains for legged robots. Each is a `Heightfield`, for an anchored body.

A tile is at height zero along its border, so any tiles of one size and spacing join in a `grid`.
All lengths are in metres. Further options, such as `friction`, go to the `Heightfield`.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates

from argusjax._scene import checks
from argusjax._scene.checks import Array
from argusjax._scene.shapes import MAX_HEIGHTS, Heightfield

__all__ = ["centers", "flat", "grid", "height_at", "rough", "slope", "stairs"]

Size = float | Sequence[float]


def flat(*, size: Size = 8.0, spacing: float = 0.05, **options: Any) -> Heightfield:
    """Return a level tile. `size` is its extent, and `spacing` the distance between its samples."""
    extent, inset = _tile("flat", size, spacing)
    return Heightfield(0 * inset, extent, **options)


def slope(
    angle: float = 0.2,
    *,
    platform: float = 1.0,
    size: Size = 8.0,
    spacing: float = 0.05,
    **options: Any,
) -> Heightfield:
    """Return a pyramid that rises at `angle` radians to a level `platform`, or else a pit."""
    if not abs(rise := float(checks.numbers("terrain.slope angle", angle, ()))) < np.pi / 2:
        raise ValueError(f"terrain.slope angle is {angle!r}; give radians between -π/2 and π/2")
    extent, inset = _tile("slope", size, spacing, platform)
    return Heightfield(np.tan(rise) * inset, extent, **options)


def stairs(
    step_height: float = 0.1,
    step_width: float = 0.3,
    *,
    platform: float = 1.0,
    size: Size = 8.0,
    spacing: float = 0.05,
    **options: Any,
) -> Heightfield:
    """Return stairs that rise from all sides to a level `platform`, or descend if negative.

    A riser is as wide as the `spacing`.
    """
    rise = float(checks.numbers("terrain.stairs step_height", step_height, ()))
    extent, inset = _tile("stairs", size, spacing, platform)
    if checks.positive("terrain.stairs step_width", step_width) < 2 * spacing:
        raise ValueError(
            f"terrain.stairs step_width is {step_width}; give at least twice the spacing {spacing}"
        )
    return Heightfield(rise * np.floor(inset / step_width + 1e-6), extent, **options)


def rough(
    amplitude: float = 0.05,
    wavelength: float = 0.4,
    *,
    seed: int = 0,
    size: Size = 8.0,
    spacing: float = 0.05,
    **options: Any,
) -> Heightfield:
    """Return random bumps and hollows of up to `amplitude`, about a `wavelength` apart."""
    height = checks.not_negative("terrain.rough amplitude", amplitude)
    extent, inset = _tile("rough", size, spacing)
    step = max(checks.positive("terrain.rough wavelength", wavelength) / 2, spacing)
    knots = [int(np.ceil(length / step)) + 1 for length in extent]
    random = np.random.default_rng(checks.whole_number("terrain.rough seed", seed, 0, 2**63))
    heights = np.pad(random.uniform(-height, height, np.maximum(np.subtract(knots, 2), 0)), 1)
    for count in inset.shape:
        old, new = np.linspace(0, 1, len(heights)), np.linspace(0, 1, count)
        heights = np.array([np.interp(new, old, line) for line in heights.T])
    return Heightfield(heights, extent, **options)


def grid(
    tiles: Sequence[Heightfield] | Sequence[Sequence[Heightfield]], **options: Any
) -> Heightfield:
    """Join tiles into one terrain. `tiles[i][j]` lies at x index i and y index j.

    A plain list is laid along x. For a curriculum, make the tiles harder along one axis.
    """
    table = _table(tiles)
    first = table[0][0]
    (nx, ny), counts = np.subtract(np.shape(first.heights), 1), (len(table), len(table[0]))
    shape = counts[0] * nx + 1, counts[1] * ny + 1
    _require_few("grid", shape)
    heights = np.full(shape, -np.inf)
    for i, j in np.ndindex(counts):
        part = heights[i * nx : (i + 1) * nx + 1, j * ny : (j + 1) * ny + 1]
        np.maximum(part, table[i][j].heights, out=part)
    return Heightfield(heights, np.multiply(first.size, counts).tolist(), **options)


def centers(tiles: Sequence[Heightfield] | Sequence[Sequence[Heightfield]]) -> Array:
    """Return the point on the ground in the middle of each tile of `grid(tiles)`: `(i, j, 3)`."""
    table = _table(tiles)
    counts = len(table), len(table[0])
    from_middle = np.moveaxis(np.indices(counts), 0, -1) - np.subtract(counts, 1) / 2
    places = from_middle * table[0][0].size
    heights = [[float(height_at(tile, (0, 0))) for tile in row] for row in table]
    return np.dstack([places, heights])


def height_at(terrain: Heightfield, points: Any) -> jax.Array:
    """Interpolate the height at `(..., 2)` points of the terrain's frame, also under `jit`.

    Between the samples this is bilinear, where the surface itself is two triangles.
    """
    last = np.subtract(np.shape(terrain.heights), 1)
    places = (jnp.asarray(points, float) / np.array(terrain.size) + 0.5) * last
    heights = jnp.asarray(terrain.heights, float)
    return map_coordinates(heights, [places[..., 0], places[..., 1]], order=1, mode="nearest")


def _tile(name: str, size: Size, spacing: float, platform: float = 0) -> tuple[list[float], Array]:
    """Return a tile's extent, and each sample's distance from the border, up to the platform."""
    extent = np.broadcast_to(checks.numbers(f"terrain.{name} size", size, (), (2,)), 2)
    cells = np.round(extent / checks.positive(f"terrain.{name} spacing", spacing))
    if (cells < 1).any():
        raise ValueError(f"terrain.{name} size is {size!r}; give at least the spacing {spacing}")
    _require_few(name, cells + 1)
    if checks.not_negative(f"terrain.{name} platform", platform) > extent.min():
        raise ValueError(f"terrain.{name} platform is {platform}; give at most the size {size!r}")
    pairs = zip(extent / 2, cells.astype(int), strict=True)
    x, y = (half - np.abs(np.linspace(-half, half, count + 1)) for half, count in pairs)
    return extent.tolist(), np.minimum(np.minimum.outer(x, y), (extent.min() - platform) / 2)


def _require_few(name: str, shape: Any) -> None:
    if shape[0] * shape[1] > MAX_HEIGHTS:
        raise ValueError(
            f"terrain.{name} would have {shape[0]:,.0f} by {shape[1]:,.0f} samples, and "
            f"{MAX_HEIGHTS:,} are allowed; give a larger spacing or a smaller size"
        )


def _table(tiles: Any) -> list[list[Heightfield]]:
    listed = isinstance(tiles, list | tuple)
    table = (
        [list(row) if isinstance(row, list | tuple) else [row] for row in tiles] if listed else []
    )
    if not (table and table[0]) or any(len(row) != len(table[0]) for row in table):
        raise ValueError("tiles must be a list of Heightfields, or of equally long lists of them")
    first = table[0][0]
    for i, j in np.ndindex(len(table), len(table[0])):
        if not isinstance(tile := table[i][j], Heightfield):
            raise TypeError(f"tile ({i}, {j}) is {tile!r}; give a Heightfield")
        if (tile.size, np.shape(tile.heights)) != (first.size, np.shape(first.heights)):
            raise ValueError(
                f"tile ({i}, {j}) has the size {tile.size} and {np.shape(tile.heights)} samples, "
                f"and the first {first.size} and {np.shape(first.heights)}; give all the same"
            )
    return table
