"""What each contact hands to the next substep: its impulse, and how it gives way.

The slots are rewritten in place, and only as far as they are or were in use.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._collision.shapes import MAX_POINTS
from argusjax._data.state import UNUSED, Slots
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.compliance import ShapeSprings, next_spring
from argusjax._math.indexing import take
from argusjax._math.lists import first_reaching, row_at, scan_used, with_row
from argusjax._math.records import masked, zeros_like
from argusjax._math.vector import Vec3

# Static friction can keep any strain that an impact wedges in: a gate can hold up the crate that it
# pushes. Sliding shakes that loose. So the static friction on a sliding shape or a driven wheel
# creeps, and the next solve starts with this much less (1/s) of it.
_SHAKING_RATE = 20.0


def next_slots(
    tree: Topology,
    h: jax.Array,
    last: Slots,
    contacts: Any,
    used: jax.Array | int,
    shaken: jax.Array,
    springs: ShapeSprings,
) -> Slots:
    """`contacts` has each one's frame, model and solution. `shaken` is `(shapes,)`."""
    keys, normals = contacts[0].key, contacts[2].impulses[0]

    def clear(slot: jax.Array, slots: Slots) -> Slots:
        key = jnp.where(slot < used, row_at(keys, slot), UNUSED)
        return with_row(slots, slot, replace(zeros_like(row_at(slots, slot)), key=key))

    stale = first_reaching(last.key, jnp.int32(UNUSED)) + 1
    blank = lax.fori_loop(np.int32(0), jnp.maximum(used, stale), clear, lax.stop_gradient(last))
    shared, numbers = (
        (h, shaken, springs, keys, normals, used),
        np.arange(len(keys), dtype=np.int32),
    )
    none: Any = None
    slots: Slots = scan_used(
        partial(_slot, tree), shared, None, (numbers, contacts), used, onto=replace(blank, key=none)
    )[1]
    return replace(slots, key=blank.key)


def _slot(tree: Topology, shared: Any, _: None, contact: Any) -> tuple[None, Slots]:
    (h, shaken, springs, *lists), (number, (frame, model, solved)) = shared, contact
    normal, y, z, *turning = solved.impulses
    creeps = take(shaken, frame.shapes).any() & ~model.slides(solved.impulses, solved.velocities)
    share = jnp.where(creeps, 1 / (1 + _SHAKING_RATE * h), jnp.ones_like(y))
    to_world, pair = frame.axes.transposed(), frame.key // MAX_POINTS
    impulses = partial(_normal_impulses, pair, number, *lists)
    sinking, softness = next_spring(tree, h, pair, normal, impulses, springs.between(frame.shapes))
    fields: dict[str, Any] = {
        "key": None,
        "impulse": (to_world @ Vec3(normal, y * share, z * share)).array(),
        "torque": (to_world @ Vec3(*turning)).array() if turning else None,
    }
    rebound = masked(normal > 0, frame.rebound)
    return None, Slots(**fields, rebound=rebound, sinking=sinking, softness=softness, creeps=creeps)


def _normal_impulses(
    pair: jax.Array, number: jax.Array, keys: jax.Array, normals: jax.Array, used: jax.Array
) -> jax.Array:
    """Return the impulses of a contact's whole pair, among zeros. Its points are adjacent."""
    size = min(2 * MAX_POINTS - 1, len(keys))
    start = jnp.clip(number - (MAX_POINTS - 1), 0, len(keys) - size)
    window = partial(lax.dynamic_slice_in_dim, start_index=start, slice_size=size)
    is_used = start + np.arange(size, dtype=np.int32) < used
    offset = window(keys) - pair * MAX_POINTS
    return masked(is_used & (offset >= 0) & (offset < MAX_POINTS), window(normals))
