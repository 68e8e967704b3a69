"""Contacts as constraints: a block of three rows at each point.

`_collision` finds the points, `contact_block` makes a block of each, and `friction` has the model.
A point's impulse warms up the next solve for as long as the point keeps its key.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._collision.broad_phase import near_pairs
from argusjax._collision.narrow_phase import find_contacts
from argusjax._collision.shapes import MAX_POINTS
from argusjax._data.state import UNUSED, Contacts, Slots, State
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.base import (
    Blocks,
    Built,
    Constraint,
    ConstraintInputs,
    FreeMotion,
    MidstepState,
    Solved,
)
from argusjax._dynamics.constraints.contact_block import ContactFrame, ContactInputs, contact_block
from argusjax._dynamics.forces.contact_points import ContactPoints, adhesive_reach, no_points
from argusjax._dynamics.tree.colliders import place_shapes, read_colliders, shape_links
from argusjax._math.indexing import NONE, pick, summed, take
from argusjax._math.lists import add_at, scan_used
from argusjax._math.records import masked, record, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# Rigid contacts can keep any strain that an impact wedges in: a gate can press down on the crate
# that it pushes. Sliding shakes that loose, so the next solve starts with this much less (1/s) of
# the static friction on a sliding shape, and puts back only what is needed.
_SHAKING_RATE = 20.0


@record
class ContactMemory:
    slots: Slots  # These are the last substep's contacts. The rest is gathered over the tick.
    impulse: Vec3  # This is the sum on each shape.
    touched: jax.Array
    overflowed: jax.Array
    points: ContactPoints | None  # These are the last substep's, if sensors or adhesion read them.


class ContactConstraint(Constraint):
    def __init__(self, inputs: ConstraintInputs) -> None:
        super().__init__(inputs)
        self._colliders = read_colliders(inputs.tree, inputs.geometry, inputs.state, inputs.links)

    @staticmethod
    def exists(tree: Topology) -> bool:
        return len(tree.pairs) > 0

    def start(self, state: State) -> ContactMemory:
        nothing = zeros_like((self._colliders.position, state.contacts.touched, state.diverged))
        return ContactMemory(state.slots, *nothing, no_points(self.tree, self.links.mass.dtype))

    def detect(self, now: MidstepState, memory: ContactMemory) -> tuple[jax.Array, Any]:
        """Run the broad phase."""
        tree, colliders = self.tree, self._colliders
        shapes, arms = place_shapes(tree, colliders, now.problem.frames, now.twist, now.time)
        # A bounce that has begun must be found again, however far it has carried the shapes.
        reach = now.h * memory.slots.rebound.max() if tree.bouncy else self.links.zero
        if adhesive_reach(tree):
            reach = jnp.maximum(reach, adhesive_reach(tree))
        near = near_pairs(tree, now.h, shapes, colliders.enabled, reach)
        return jnp.stack([counts[-1] for counts in near]).any(), (shapes, arms, near, reach)

    def build(
        self, now: MidstepState, free: FreeMotion, memory: ContactMemory, detected: Any
    ) -> Built:
        """Run the narrow phase, and make a block of each contact point."""
        tree, h, colliders, (shapes, arms, near, reach) = (
            self.tree,
            now.h,
            self._colliders,
            detected,
        )
        motion = shapes.motion + pick(free.link, shape_links(tree)).motion_at(arms)
        found = find_contacts(tree, h, colliders.geometry, shapes, motion, near, reach)

        inputs = ContactInputs(
            colliders, shapes.solids.center, arms, free.factor, found, memory.slots, h
        )
        slots = jnp.arange(tree.contact_budget, dtype=jnp.int32)
        used = jnp.minimum(found.count, tree.contact_budget)
        build = partial(contact_block, tree)
        jacobian, model, start, frames = scan_used(build, inputs, None, slots, used)[1]
        blocks = Blocks(jacobian, model, start, used)
        overflowed = found.crowded | (found.count > used)
        return Built(blocks, used > 0, frames.bridges.any(), (frames, overflowed))

    def apply(
        self, now: MidstepState, built: Built, solved: Solved, memory: ContactMemory
    ) -> tuple[Spatial, ContactMemory]:
        tree, (frames, overflowed), used = self.tree, built.details, built.blocks.used
        model: Any = built.blocks.model
        contacts = frames, solved.impulses, model.slides(solved.impulses, solved.velocities)
        # Each shape has a row for its wrench, and for how many of its contacts slide.
        sums = jnp.zeros((len(tree.shapes), 7), now.time.dtype), memory.touched
        table, touched = scan_used(_tally, None, sums, contacts, used)[0]
        on_shapes = Spatial.of(table[:, :6])

        shaken = (table[:, 6] > 0) & (shape_links(tree) != NONE)
        impulse = scan_used(_warm_start, (now.h, shaken), None, contacts, used)[1]
        valid = jnp.arange(tree.contact_budget) < used
        slots = Slots(
            key=jnp.where(valid, frames.key, UNUSED),
            impulse=masked(valid, impulse).array(),
            rebound=masked(valid & (solved.impulses[0] > 0), frames.rebound),
        )
        total, overflowed = memory.impulse + on_shapes.linear, memory.overflowed | overflowed
        on_links = summed(on_shapes, shape_links(tree), len(tree.links))
        points = None
        if memory.points is not None:
            pushes = frames.axes.transposed() @ Vec3(*solved.impulses)
            position, gap = frames.place
            points = ContactPoints(frames.shapes, position, frames.axes.x, gap, pushes, used)
        return on_links, ContactMemory(slots, total, touched, overflowed, points)

    def idle(self, memory: ContactMemory) -> ContactMemory:
        slots = replace(zeros_like(memory.slots), key=jnp.full_like(memory.slots.key, UNUSED))
        return replace(memory, slots=slots, points=zeros_like(memory.points))

    def rescaled(self, memory: ContactMemory, ratio: jax.Array) -> ContactMemory:
        return replace(memory, slots=replace(memory.slots, impulse=memory.slots.impulse * ratio))

    def store(self, state: State, memory: ContactMemory) -> State:
        overflow = state.contacts.overflow + memory.overflowed
        contacts = Contacts(memory.impulse.array() / self.dt, memory.touched, overflow)
        return replace(state, contacts=contacts, slots=memory.slots)


def _tally(_: None, sums: tuple[jax.Array, jax.Array], contact: Any) -> Any:
    """Add a contact's wrench to both of its shapes, and mark their pair as touched."""
    (table, words), (frame, impulses, slides) = sums, contact
    impulse = frame.axes.transposed() @ Vec3(*impulses)
    both = jax.tree.map(lambda part: part * np.array([-1, 1], part.dtype), impulse)
    values = Spatial(frame.levers.cross(both), both), jnp.zeros_like(both.x) + slides
    table = add_at(table, frame.shapes, jnp.stack(jax.tree.leaves(values), axis=1))
    touches = frame.is_close | (impulses[0] > 0)
    return (table, _with_bit(words, frame.key // MAX_POINTS, touches)), None


def _warm_start(
    shared: tuple[jax.Array, jax.Array], _: None, contact: tuple[ContactFrame, Any, jax.Array]
) -> tuple[None, Vec3]:
    (h, shaken), (frame, (normal, y, z), slides) = shared, contact
    loosened = take(shaken, frame.shapes).any() & ~slides
    kept = jnp.where(loosened, 1 / (1 + _SHAKING_RATE * h), jnp.ones_like(y))
    return None, frame.axes.transposed() @ Vec3(normal, y * kept, z * kept)


def _with_bit(words: jax.Array, pair: jax.Array, wanted: jax.Array) -> jax.Array:
    word, bit = pair // 32, wanted.astype(jnp.uint32) << (pair % 32).astype(jnp.uint32)
    if len(words) <= 32:
        return words | masked(jnp.arange(len(words)) == word, bit)
    missing = bit & ~take(words, word)
    return add_at(words[:, None], word[None], missing[None, None])[:, 0]
