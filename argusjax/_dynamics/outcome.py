"""What a substep's contacts leave behind: loads, reports, and the start of the next solve."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._collision.solids import MAX_POINTS
from argusjax._data.state import UNUSED, Slots
from argusjax._data.topology import Topology
from argusjax._dynamics.contacts import Sites
from argusjax._dynamics.gauss_seidel import Blocks
from argusjax._dynamics.rows import PerRow
from argusjax._dynamics.shapes import shape_links
from argusjax._math.indexing import NONE, stacked
from argusjax._math.lists import add_at, scan_used, take
from argusjax._math.records import masked, record
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# Rigid contacts can keep any strain that an impact wedges in: a gate can press down on the crate
# that it pushes. Sliding shakes that loose, so the next solve starts with this much less (1/s) of
# the static friction on a sliding shape, and puts back only what is needed.
_SHAKING_RATE = 20.0


@record
class Outcome:
    slots: Slots
    on_shapes: Spatial  # impulses, about the pivots of their links
    touched: jax.Array  # all that has in this tick


def outcome(
    tree: Topology,
    h: float,
    blocks: Blocks,
    sites: Sites,
    impulses: PerRow,
    velocities: PerRow,
    counts: jax.Array,
    touched: jax.Array,
) -> Outcome:
    """`counts` is the number of contacts in each world."""
    # For each shape: a wrench, and how many of its contacts slide.
    table = jnp.zeros((len(tree.shapes), len(counts), 7), impulses[0].dtype)
    law: Any = blocks.law
    slides = law.slides(impulses, velocities)
    table, touched = scan_used(
        _tally, None, (table, touched), (sites, impulses, slides), blocks.used
    )[0]
    *parts, sliding = table.transpose(2, 0, 1)
    shaken = (sliding > 0) & (shape_links(tree) != NONE)[:, None]

    def remember(shaken: jax.Array, _: None, slot: Any) -> tuple[None, Vec3]:
        site, (normal, y, z), slides = slot
        loosened = take(shaken, site.shapes).any(axis=0) & ~slides
        kept = jnp.where(loosened, 1 / (1 + _SHAKING_RATE * h), jnp.ones_like(y))
        return None, site.axes.transposed() @ Vec3(normal, *(y * kept, z * kept))

    impulse = scan_used(remember, shaken, None, (sites, impulses, slides), blocks.used)[1]
    valid = jnp.arange(tree.contact_budget)[:, None] < counts
    slots = Slots(
        key=jnp.where(valid, sites.key, UNUSED),
        impulse=masked(valid, stacked(impulse)),
        rebound=masked(valid & (impulses[0] > 0), sites.rebound),
    )
    return Outcome(slots, Spatial(Vec3(*parts[:3]), Vec3(*parts[3:])), touched)


def _tally(_: None, sums: tuple[jax.Array, jax.Array], slot: Any) -> Any:
    (table, words), (site, impulses, slides) = sums, slot
    impulse = site.axes.transposed() @ Vec3(*impulses)
    both = jax.tree.map(lambda part: part * np.array([[-1], [1]], part.dtype), impulse)
    values = Spatial(site.levers.cross(both), both), jnp.zeros_like(both.x) + slides
    table = add_at(table, site.shapes, jnp.stack(jax.tree.leaves(values), axis=1))
    return (table, _with_bit(words, site.key // MAX_POINTS, site.close | (impulses[0] > 0))), None


def _with_bit(words: jax.Array, pair: jax.Array, wanted: jax.Array) -> jax.Array:
    word, bit = pair // 32, wanted.astype(jnp.uint32) << (pair % 32).astype(jnp.uint32)
    if len(words) <= 32:
        return words | masked(jnp.arange(len(words))[:, None] == word, bit)
    missing = bit & ~take(words, word)
    return add_at(words[..., None], word[None], missing[None, None])[..., 0]
