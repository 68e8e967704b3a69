"""Going through the cells under a shape, and keeping eight of their contacts.

Each quadrant around the shape's centre keeps its deepest two. Three points that carry the shape
cannot all be in one quadrant, so they are kept; and of many equal ones, some on every side are.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._collision.heightfield_candidates import candidate, is_near, screen
from argusjax._collision.heightfield_features import Body, Shape, Touch
from argusjax._collision.heightfield_grid import Grid, patch_at
from argusjax._collision.solids import FAR
from argusjax._math.lists import row_at, with_row
from argusjax._math.records import record, select
from argusjax._math.vector import Vec3

_BATCH = 32  # cells that go through the stages together: the bits of a word
_OUTWARD = 1e-3  # the depth that a metre of lever is worth, which settles ties for a wide stance


@record
class Kept:
    gap: jax.Array
    normal: Vec3
    core: Vec3
    score: jax.Array  # the lower the better; FAR in an empty place
    source: jax.Array  # (i * ny + j) * 32 + the candidate's number in that cell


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


@partial(jax.jit, static_argnums=0, inline=True)  # traced once, for values and derivatives alike
def search(shape: Shape, body: Body, grid: Grid, reach: jax.Array) -> Kept:
    """`(8, worlds)`. Its loops have no fixed count, so it has no reverse derivative.

    Cells go through three stages, each dearer than the one before. Between them they wait as bits,
    so that each world takes its own next one, and a stage lasts as long as the busiest world needs.
    """
    window = _window(shape, body, grid, reach)
    most, worlds = window.cells.max(), reach.shape
    none = jnp.zeros(worlds, jnp.int32)

    def any_left(state: tuple[Any, ...]) -> jax.Array:
        return (state[0] != 0).any()

    def batch(state: tuple[jax.Array, Kept]) -> tuple[jax.Array, Kept]:
        first, kept = state

        def cull(row: jax.Array, near: jax.Array) -> jax.Array:
            index = jnp.minimum(first + row, window.cells - 1)
            passes = is_near(shape, body, grid, reach, *window.at(index)) & (index == first + row)
            return near | (passes.astype(jnp.int32) << row)

        def look(state: tuple[Any, ...]) -> tuple[Any, ...]:
            near, turn, rows, words, filled = state
            row = _lowest_bit(near)
            word = screen(shape, body, patch_at(grid, *window.at(first + row)), reach)
            rows, words = with_row(rows, turn, row), with_row(words, turn, word)
            word = row_at(words, turn)  # not computed again
            filled |= ((word != 0) & (near != 0)).astype(jnp.int32) << turn
            return near & (near - 1), turn + 1, rows, words, filled

        def weigh(state: tuple[jax.Array, jax.Array, Kept]) -> tuple[jax.Array, jax.Array, Kept]:
            filled, done, kept = state
            turn = _lowest_bit(filled)
            word = _get(words, turn) & ~done
            number = _lowest_bit(word)
            i, j = window.at(first + _get(rows, turn))
            touch = candidate(shape, body, patch_at(grid, i, j), reach, number)
            touch = replace(touch, valid=touch.valid & (filled != 0))
            kept = _offer(shape, body, grid, kept, touch, (i * grid.terrain.ny + j) * 32 + number)
            last = word & (word - 1) == 0
            filled = jnp.where(last, filled & (filled - 1), filled)
            return filled, jnp.where(last, 0, done | (word & -word)), kept

        near = lax.fori_loop(np.int32(0), jnp.minimum(most - first, _BATCH), cull, none)
        blank = jnp.zeros((_BATCH, *worlds), jnp.int32)
        _, _, rows, words, filled = lax.while_loop(
            any_left, look, (near, np.int32(0), blank, blank, none)
        )
        return first + _BATCH, lax.while_loop(any_left, weigh, (filled, none, kept))[2]

    zero = jnp.zeros((2, 4, *worlds), reach.dtype)
    index = zero.astype(jnp.int32)
    empty = Kept(zero + FAR, Vec3(zero, zero, zero + 1), Vec3(zero, zero, zero), zero + FAR, index)
    kept = lax.while_loop(lambda state: state[0] < most, batch, (jnp.int32(0), empty))[1]
    return jax.tree.map(lambda array: array.reshape(8, *worlds), _in_order(body, kept))


def _window(shape: Shape, body: Body, grid: Grid, reach: jax.Array) -> _Window:
    if shape.rounded:
        reach = reach + body.size.x

    def span(axis: Vec3, center: jax.Array, cell: jax.Array, samples: jax.Array) -> jax.Array:
        half = (shape.extent(body, axis) + reach) / cell
        low, high = jnp.maximum(center - half, 0), jnp.minimum(center + half, samples - 1)
        # A NaN fails the comparison too, so a world that has blown up costs nothing.
        ends = jnp.stack([jnp.floor(low), jnp.floor(high) - jnp.floor(low) + 1])
        return jnp.where(low <= high, ends, 0).astype(jnp.int32)

    i, length = span(Vec3(1.0, 0.0, 0.0), grid.u, grid.dx, grid.terrain.nx)
    j, width = span(Vec3(0.0, 1.0, 0.0), grid.v, grid.dy, grid.terrain.ny)
    low_enough = grid.z - shape.extent(body, Vec3(0.0, 0.0, 1.0)) - reach <= grid.top
    return _Window(i, j, jnp.maximum(width, 1), jnp.where(low_enough, length * width, 0))


def _get(table: jax.Array, rows: jax.Array) -> jax.Array:
    """Each world's entry in its own row."""
    worlds = table.shape[1]
    index = rows * worlds + lax.iota(jnp.int32, worlds)
    return table.ravel().at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _lowest_bit(word: jax.Array) -> jax.Array:
    """Its place; zero for an empty word."""
    return lax.population_count(~word & (word - 1)) & 31


def _offer(
    shape: Shape, body: Body, grid: Grid, kept: Kept, touch: Touch, source: jax.Array
) -> Kept:
    """Let a contact replace its own double, or else the worse of its quadrant's two."""
    gap, normal, core = touch.gap, touch.normal, touch.core
    size = body.size
    least = size.x if shape.rounded else jnp.minimum(jnp.minimum(size.x, size.y), size.z)
    # The lever alone is zero for all of a ball's contacts, so the normal has a say as well.
    lever = core - normal * (normal.dot(core) + least * (1.0 if shape.rounded else 0.2))
    # The quadrants are turned and shifted, so that no symmetric pose has a point on their border.
    x, y = (
        0.96 * lever.x + 0.28 * lever.y + 0.031 * least,
        0.96 * lever.y - 0.28 * lever.x + 0.023 * least,
    )
    score = jnp.where(touch.valid, gap - _OUTWARD * jnp.sqrt(x * x + y * y), FAR)
    quadrant = np.arange(4)[:, None]
    own = ((x > 0) == (quadrant % 2 == 0)) & ((y > 0) == (quadrant < 2))

    turn, shift = kept.normal - normal, kept.core - core
    unlike = turn.dot(turn) * size.dot(size) + shift.dot(shift)
    double = (unlike < 4 * grid.blur**2 * size.dot(size)) & (kept.score < FAR)
    claim = jnp.where(double, 2 * FAR, kept.score)
    chosen = (claim[0] >= claim[1]) == np.array([True, False])[:, None, None]
    replaced = jnp.where(own & chosen, score, FAR) < kept.score
    return select(replaced, Kept(gap, normal, core, score, source), kept)


def _in_order(body: Body, kept: Kept) -> Kept:
    """Order each quadrant's two by where they are, as their depths take turns while at rest."""
    place = (kept.core + kept.normal * body.size.norm()).dot(Vec3(0.83, 0.47, 0.29))
    place = jnp.where(kept.score < FAR, place, FAR)
    return select(place[0] > place[1], jax.tree.map(lambda array: array[::-1], kept), kept)
