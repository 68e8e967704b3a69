"""Searching the cells under a shape's AABB, and reducing their contacts to a manifold of eight.

A batch of cells goes through three stages, each more costly than the one before: a separating plane
culls cells, a quick test screens their candidates, and the remaining candidates are evaluated. Each
stage is a loop of its own over a bit set, so it only runs for what the stage before let through,
even where the compiled code runs several searches in lockstep.

Each quadrant around the shape's centre keeps its deepest two contacts. Three points that carry the
shape cannot all be in one quadrant, so they are kept. Of many equally deep points, some on every
side are kept.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._collision.heightfield.candidates import candidate, is_near, screen
from argusjax._collision.heightfield.features import Candidate, LocalShape, ShapeTests
from argusjax._collision.heightfield.grid import Grid, patch_at
from argusjax._collision.shapes import FAR
from argusjax._math.indexing import take
from argusjax._math.lists import with_row
from argusjax._math.records import record, select
from argusjax._math.vector import Vec3

_BATCH = 32  # A batch has one cell for each bit of a word.
_OUTWARD = 1e-3  # A metre of lever counts as this much depth, so that ties go to a wide support.


@record
class Selection:
    gap: jax.Array
    normal: Vec3
    core: Vec3
    score: jax.Array  # A lower score is better. An empty slot has FAR.
    source: jax.Array  # This is (i * ny + j) * 32, plus the candidate's number in cell (i, j).


@record
class _Window:
    """A rectangle of cells."""

    i: jax.Array
    j: jax.Array
    width: jax.Array
    cells: jax.Array

    def at(self, index: jax.Array) -> tuple[jax.Array, jax.Array]:
        # Integer division does not vectorise. This is exact for the largest field, of 2**22 cells.
        row = (index.astype(jnp.float32) + 0.5) / self.width.astype(jnp.float32)
        row = row.astype(jnp.int32)
        return self.i + row, self.j + index - row * self.width


# The jit lets values and derivatives share one trace.
@partial(jax.jit, static_argnums=0, inline=True)
def search_cells(shape: ShapeTests, body: LocalShape, grid: Grid, reach: jax.Array) -> Selection:
    """Select eight contacts. The loops have no fixed count, so there is no reverse derivative."""
    window = cell_window(shape, body, grid, reach)

    def search_batch(state: tuple[jax.Array, Selection]) -> tuple[jax.Array, Selection]:
        first, kept = state

        def cull(cell: jax.Array, near: jax.Array) -> jax.Array:
            passes = is_near(shape, body, grid, reach, *window.at(first + cell))
            return near | (passes.astype(jnp.int32) << cell)

        def screen_next(state: tuple[Any, ...]) -> tuple[Any, ...]:
            near, cells, candidates = state
            cell = _lowest_bit(near)
            passed = screen(shape, body, patch_at(grid, *window.at(first + cell)), reach)
            cells |= (passed != 0).astype(jnp.int32) << cell
            return _without_lowest_bit(near), cells, with_row(candidates, cell, passed)

        def evaluate_next(state: tuple[Any, ...]) -> tuple[Any, ...]:
            cells, remaining, kept = state
            cell = _lowest_bit(cells)
            remaining = jnp.where(remaining == 0, take(candidates, cell), remaining)
            number = _lowest_bit(remaining)
            i, j = window.at(first + cell)
            contact = candidate(shape, body, patch_at(grid, i, j), reach, number)
            kept = offer(shape, body, grid, kept, contact, (i * grid.terrain.ny + j) * 32 + number)
            remaining = _without_lowest_bit(remaining)
            return jnp.where(remaining == 0, _without_lowest_bit(cells), cells), remaining, kept

        # `near` and `cells` have a bit for each cell of the batch. `candidates` has a word for each
        # cell, with a bit for each of that cell's candidates.
        none = jnp.int32(0)
        near = lax.fori_loop(np.int32(0), jnp.minimum(window.cells - first, _BATCH), cull, none)
        start = near, none, jnp.zeros(_BATCH, jnp.int32)
        _, cells, candidates = lax.while_loop(_has_bits, screen_next, start)
        return first + _BATCH, lax.while_loop(_has_bits, evaluate_next, (cells, none, kept))[2]

    zero = jnp.zeros((2, 4), reach.dtype)  # There are two slots for each of the four quadrants.
    index = zero.astype(jnp.int32)
    empty = Selection(
        zero + FAR, Vec3(zero, zero, zero + 1), Vec3(zero, zero, zero), zero + FAR, index
    )
    _, kept = lax.while_loop(lambda at: at[0] < window.cells, search_batch, (jnp.int32(0), empty))
    return jax.tree.map(jnp.ravel, in_order(body, kept))


def cell_window(shape: ShapeTests, body: LocalShape, grid: Grid, reach: jax.Array) -> _Window:
    if shape.rounded:
        reach = reach + body.size.x

    def span(axis: Vec3, center: jax.Array, cell: jax.Array, samples: jax.Array) -> jax.Array:
        half = (shape.support(body, axis) + reach) / cell
        low, high = jnp.maximum(center - half, 0), jnp.minimum(center + half, samples - 1)
        # A NaN fails the comparison too, so a shape that has diverged costs nothing.
        ends = jnp.stack([jnp.floor(low), jnp.floor(high) - jnp.floor(low) + 1])
        return jnp.where(low <= high, ends, 0).astype(jnp.int32)

    i, length = span(Vec3(1.0, 0.0, 0.0), grid.u, grid.dx, grid.terrain.nx)
    j, width = span(Vec3(0.0, 1.0, 0.0), grid.v, grid.dy, grid.terrain.ny)
    low_enough = grid.z - shape.support(body, Vec3(0.0, 0.0, 1.0)) - reach <= grid.top
    return _Window(i, j, jnp.maximum(width, 1), jnp.where(low_enough, length * width, 0))


def _has_bits(state: tuple[Any, ...]) -> jax.Array:
    return state[0] != 0


def _without_lowest_bit(word: jax.Array) -> jax.Array:
    return word & (word - 1)


def _lowest_bit(word: jax.Array) -> jax.Array:
    """The index of the lowest set bit, or zero if there is none."""
    return lax.population_count(~word & (word - 1)) & 31


def offer(
    shape: ShapeTests,
    body: LocalShape,
    grid: Grid,
    kept: Selection,
    contact: Candidate,
    source: jax.Array,
) -> Selection:
    """Let a contact replace its duplicate, or else the worse of its quadrant's two."""
    gap, normal, core = contact.gap, contact.normal, contact.core
    size = body.size
    least = size.x if shape.rounded else jnp.minimum(jnp.minimum(size.x, size.y), size.z)
    # The lever alone is zero for all of a ball's contacts, so the normal has a say as well.
    lever = core - normal * (normal.dot(core) + least * (1.0 if shape.rounded else 0.2))
    # The quadrants are turned and shifted, so that no symmetric pose has a point on their border.
    x, y = (
        0.96 * lever.x + 0.28 * lever.y + 0.031 * least,
        0.96 * lever.y - 0.28 * lever.x + 0.023 * least,
    )
    score = jnp.where(contact.valid, gap - _OUTWARD * jnp.sqrt(x * x + y * y), FAR)
    quadrant = np.arange(4)
    own = ((x > 0) == (quadrant % 2 == 0)) & ((y > 0) == (quadrant < 2))

    turn, shift = kept.normal - normal, kept.core - core
    unlike = turn.dot(turn) * size.dot(size) + shift.dot(shift)
    duplicate = (unlike < 4 * grid.angle_tolerance**2 * size.dot(size)) & (kept.score < FAR)
    claim = jnp.where(duplicate, 2 * FAR, kept.score)
    chosen = (claim[0] >= claim[1]) == np.array([True, False])[:, None]
    replaced = jnp.where(own & chosen, score, FAR) < kept.score
    return select(replaced, Selection(gap, normal, core, score, source), kept)


def in_order(body: LocalShape, kept: Selection) -> Selection:
    """Order each quadrant's two contacts by position, because their depths alternate at rest."""
    place = (kept.core + kept.normal * body.size.norm()).dot(Vec3(0.83, 0.47, 0.29))
    place = jnp.where(kept.score < FAR, place, FAR)
    return select(place[0] > place[1], jax.tree.map(lambda array: array[::-1], kept), kept)
