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
from argusjax._data.state import Contacts, Slots, State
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
from argusjax._dynamics.constraints.compliance import ShapeSprings, tree_masses
from argusjax._dynamics.constraints.contact_block import NO_CONTACTS, ContactInputs, contact_block
from argusjax._dynamics.constraints.contact_excess import (
    StrayCheck,
    crowding_excess,
    struck_reach,
)
from argusjax._dynamics.constraints.contact_slots import next_slots
from argusjax._dynamics.constraints.friction_axes import row_directions
from argusjax._dynamics.constraints.heaps import strictness_of
from argusjax._dynamics.forces.contact_points import ContactPoints, adhesive_reach, no_points
from argusjax._dynamics.joints.holding import driven_wheels
from argusjax._dynamics.tree.colliders import place_shapes, read_colliders, shape_links
from argusjax._math.derivatives import kept
from argusjax._math.indexing import NONE, rows, summed, take
from argusjax._math.lists import add_at, scan_used
from argusjax._math.records import if_needed, masked, record, scaled, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class ContactMemory:
    slots: Slots  # These are the last substep's contacts. The rest is gathered over the tick.
    impulse: Vec3  # This is the sum on each shape.
    touched: jax.Array
    overflowed: jax.Array
    excess: jax.Array  # The last substep's narrow phase reported this.
    points: ContactPoints | None  # These are the last substep's, if sensors or adhesion read them.


class ContactConstraint(Constraint):
    def __init__(self, inputs: ConstraintInputs) -> None:
        super().__init__(inputs)
        self._colliders = read_colliders(inputs.tree, inputs.geometry, inputs.state, inputs.links)
        self._tree_masses = tree_masses(inputs.tree, inputs.links.mass)
        self._check = StrayCheck(inputs, self._colliders)

    @staticmethod
    def exists(tree: Topology) -> bool:
        return len(tree.pairs) > 0

    def start(self, state: State) -> ContactMemory:
        nothing = zeros_like((self._colliders.position, state.contacts.touched, state.diverged))
        points = no_points(self.tree, self.links.mass.dtype)
        return ContactMemory(state.slots, *nothing, self.links.zero, points)

    def detect(self, now: MidstepState, memory: ContactMemory) -> tuple[jax.Array, Any]:
        """Run the broad phase."""
        tree, colliders = self.tree, self._colliders
        shapes, arms = place_shapes(tree, colliders, now.problem.frames, now.twist, now.time)
        # A bounce that has begun must be found again, however far it has carried the shapes.
        reach = now.h * memory.slots.rebound.max() if tree.bouncy else self.links.zero
        is_split = now.h < 0.75 * self.unsplit_h
        reach += if_needed(is_split, lambda: struck_reach(shapes, now.h))
        if adhesive_reach(tree):
            reach = jnp.maximum(reach, adhesive_reach(tree))
        near = kept(near_pairs(tree, now.h, shapes, reach, colliders.enabled))
        return jnp.stack([own.count for own in near]).any(), (shapes, arms, near, reach)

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
        motion = shapes.motion + rows(free.link, shape_links(tree)).motion_at(arms)
        found = find_contacts(tree, h, colliders.geometry, shapes, motion, near, reach)

        inputs = ContactInputs(
            colliders,
            shapes.solids.center,
            arms,
            shapes.solids.axes.z,
            motion.angular,
            self._tree_masses,
            free.factor,
            found,
            memory.slots,
            h,
        )
        slots = jnp.arange(tree.contact_budget, dtype=jnp.int32)
        used = jnp.minimum(found.count, tree.contact_budget)
        build = partial(contact_block, tree)
        census, (jacobian, model, start, frames) = scan_used(
            build, inputs, NO_CONTACTS, slots, used, is_read=memory.points is not None
        )
        is_heap, strictness = strictness_of(census.heap, frames.is_loose, h.dtype)
        blocks = Blocks(jacobian, model, start, used, strictness)
        overflowed = found.crowded | (found.count > used)
        excess = jnp.maximum(found.excess, crowding_excess(overflowed, h, self.unsplit_h))
        details = frames, overflowed, excess
        return Built(blocks, used > 0, census.is_stiff, details, census.is_light, is_heap)

    def apply(
        self, now: MidstepState, built: Built, solved: Solved, memory: ContactMemory
    ) -> tuple[Spatial, ContactMemory]:
        tree, (frames, overflowed, excess), used = self.tree, built.details, built.blocks.used
        contacts = frames, built.blocks.model, solved
        # Each shape has a row for its wrench, how many of its contacts slide, and its normal load.
        sums = jnp.zeros((len(tree.shapes), 8), now.time.dtype), memory.touched
        table, touched = scan_used(partial(_tally, tree), now.h, sums, contacts, used)[0]
        on_shapes = Spatial.of(table[:, :6])

        shaken = (table[:, 6] > 0) & (shape_links(tree) != NONE)
        shaken |= driven_wheels(tree, now.problem.joints.motor, shape_links(tree))
        size = Vec3.of(self._colliders.geometry.size)
        springs = ShapeSprings.of(tree, now.h, self._tree_masses, size, table[:, 7])
        slots = next_slots(tree, now.h, memory.slots, contacts, used, shaken, springs)
        total, overflowed = memory.impulse + on_shapes.linear, memory.overflowed | overflowed
        on_links = summed(on_shapes, shape_links(tree), len(tree.links))
        points = None
        if memory.points is not None:
            forces = row_directions(tree, frames.axes, frames.ellipses)[0]
            pushes = forces.transposed() @ Vec3(*solved.impulses[:3])
            position, gap = frames.place
            points = ContactPoints(frames.shapes, position, frames.axes.x, gap, pushes, used)
        return on_links, ContactMemory(slots, total, touched, overflowed, excess, points)

    def idle(self, memory: ContactMemory) -> ContactMemory:
        slots = memory.slots.emptied()
        return replace(
            memory, slots=slots, excess=self.links.zero, points=zeros_like(memory.points)
        )

    def excess(
        self, now: MidstepState, change: Spatial, bias: Spatial, memory: ContactMemory
    ) -> jax.Array:
        return self._check.excess(now, change, bias, memory.excess)

    def rescaled(self, memory: ContactMemory, ratio: jax.Array) -> ContactMemory:
        last = memory.slots
        impulse, torque = scaled((last.impulse, last.torque), ratio)
        slots = replace(last, impulse=impulse, torque=torque, softness=last.softness * (1 / ratio))
        return replace(memory, slots=slots)

    def store(self, state: State, memory: ContactMemory) -> State:
        overflow = state.contacts.overflow + memory.overflowed
        contacts = Contacts(memory.impulse.array() / self.dt, memory.touched, overflow)
        return replace(state, contacts=contacts, slots=memory.slots)


def _tally(tree: Topology, h: jax.Array, sums: tuple[jax.Array, jax.Array], contact: Any) -> Any:
    """Add a contact's wrench to both of its shapes, and mark their pair as touched."""
    (table, words), (frame, model, solved) = sums, contact
    impulses, slides = solved.impulses, model.slides(solved.impulses, solved.velocities)
    forces, torques = row_directions(tree, frame.axes, frame.ellipses)
    signs = np.array([-1, 1], table.dtype)
    force = forces.transposed() @ Vec3(*impulses[:3]) * signs
    torque = frame.levers.cross(force)
    if torques is not None:
        torque = torque + torques.transposed() @ Vec3(*impulses[3:]) * signs
    both = jnp.zeros_like(force.x)
    values = Spatial(torque, force), both + slides, both + impulses[0]
    table = add_at(table, frame.shapes, jnp.stack(jax.tree.leaves(values), axis=1))
    touches = frame.is_close | (impulses[0] > 0)
    if frame.free_gap is not None:
        # A trigger fires by the solved motion, so not if a wall has stopped the shape.
        touches |= frame.free_gap + h / 2 * solved.velocities[0] < 0
    return (table, _with_bit(words, frame.key // MAX_POINTS, touches)), None


def _with_bit(words: jax.Array, pair: jax.Array, wanted: jax.Array) -> jax.Array:
    word, bit = pair // 32, wanted.astype(jnp.uint32) << (pair % 32).astype(jnp.uint32)
    if len(words) <= 32:
        return words | masked(jnp.arange(len(words)) == word, bit)
    missing = bit & ~take(words, word)
    return add_at(words[:, None], word[None], missing[None, None])[:, 0]
