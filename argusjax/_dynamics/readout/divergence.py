"""Freezing a world that has blown up, at its last sound pose and velocity, and noting why."""

from dataclasses import replace
from enum import IntEnum

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._math.indexing import summed, take
from argusjax._math.records import Changes, changes, if_needed, with_changes, zeros_like

# A world has diverged once a body is faster (m/s, rad/s) or farther (m) than this.
MAX_SPEED, MAX_DISTANCE = 1e6, 1e12
# A speed, or a tick's change of speed, above this is taken for the cause.
_SUSPECT_SPEED = 1e4


class Cause(IntEnum):
    """`State.divergence` is the first of these that applies, plus their number times the body."""

    NONE = 0
    OVERFLOWED = 1
    WRITTEN = 2
    PUSHED = 3
    DRIVEN = 4
    RAN_AWAY = 5
    UNSOLVED = 6


def unless_diverged(tree: Topology, dt: float, before: State, after: State) -> State:
    bodies, joints, sound = after.bodies, after.joints, ~before.diverged
    for arrays, bound in (
        ((bodies.position,), MAX_DISTANCE),
        ((bodies.orientation, bodies.velocity, bodies.angular_velocity), MAX_SPEED),
        ((joints.reaction_force, joints.reaction_torque), jnp.inf),
    ):
        size = sum(jnp.abs(part) for array in arrays for part in array.T)
        sound &= jnp.all(size < bound)
    # Contacts that had no room would let bodies merge, so that stops a world too.
    overflow = after.contacts.overflow
    sound &= overflow == before.contacts.overflow
    changed = changes(after, before)

    def frozen() -> Changes:
        pairs = zip(changed, jax.tree.leaves(_without_readings(before)), strict=True)
        return [None if new is None else _finite(old) for new, old in pairs]

    state = with_changes(before, if_needed(~sound, frozen, changed))
    overflow = jnp.where(before.diverged, before.contacts.overflow, overflow)
    code = if_needed(
        ~sound & ~before.diverged,
        lambda: _diagnosis(tree, dt, *jax.lax.stop_gradient((before, after))),
        before.divergence,
    )
    contacts = replace(state.contacts, overflow=overflow)
    return replace(state, contacts=contacts, diverged=~sound, divergence=code)


def _diagnosis(tree: Topology, dt: float, before: State, after: State) -> jax.Array:
    """Score each body for each cause, so that a score above one is suspect."""
    if not tree.bodies:
        return before.divergence

    def size(array: jax.Array) -> jax.Array:
        return jnp.abs(array).sum(axis=-1)

    old, new, parameters = before.bodies, after.bodies, before.parameters
    dynamic, mass, inertia = tree.bodies_are("dynamic"), parameters.mass, size(parameters.inertia)
    speed = size(old.orientation) + size(old.velocity) + size(old.angular_velocity)
    pushed = size(old.force) / mass + size(old.torque) / inertia + size(parameters.gravity)
    driven = jnp.zeros_like(mass)
    if tree.joints:
        forces = jnp.abs(before.motors.direct_force)
        driven = summed(forces, tree.of_joints("body"), len(mass)) / jnp.minimum(mass, inertia)
    # A blow-up spreads through a whole tree, in which the lightest body is the likeliest source.
    blown = ~(size(new.velocity) + size(new.angular_velocity) < MAX_SPEED)
    scores = {
        Cause.WRITTEN: jnp.maximum(speed / MAX_SPEED, size(old.position) / MAX_DISTANCE),
        Cause.PUSHED: jnp.where(dynamic, pushed * (dt / _SUSPECT_SPEED), 0),
        Cause.DRIVEN: jnp.where(dynamic, driven * (dt / _SUSPECT_SPEED), 0),
        Cause.RAN_AWAY: speed / _SUSPECT_SPEED,
        Cause.UNSOLVED: 2.0 + 2.0 * blown + jnp.where(dynamic, 1 / (1 + mass), 0),
    }
    named = old.alive & ~np.array([body.hidden for body in tree.bodies])
    table = jnp.stack(list(scores.values()))
    table = jnp.where(named, jnp.where(table < jnp.inf, table, jnp.inf), 0)
    row = jnp.argmax(table.max(axis=1) > 1).astype(jnp.int32)
    code = jnp.argmax(take(table, row)).astype(jnp.int32) * len(Cause) + row + int(Cause.WRITTEN)
    # A world that blows up makes contacts of all kinds, so only a calm one has overflowed.
    overflowed = (after.contacts.overflow != before.contacts.overflow) & ~(named & blown).any()
    return jnp.where(overflowed, int(Cause.OVERFLOWED), code)


def _without_readings(state: State) -> State:
    """Blank what only describes the last tick."""
    readings = ("motor_force", "reaction_force", "reaction_torque", "just_broke")
    blank = {name: zeros_like(getattr(state.joints, name)) for name in readings}
    state = replace(state, joints=replace(state.joints, **blank))
    if state.movers is not None:
        state = replace(
            state, movers=replace(state.movers, reached=zeros_like(state.movers.reached))
        )
    return replace(state, warm_start=zeros_like(state.warm_start), slots=state.slots.emptied())


def _finite(array: jax.Array) -> jax.Array:
    is_float = jnp.issubdtype(array.dtype, jnp.floating)
    return jnp.where(jnp.isfinite(array), array, 0) if is_float else array
