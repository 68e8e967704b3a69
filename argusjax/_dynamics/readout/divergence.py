"""Freezing a world that has blown up, at its last sound pose and velocity."""

from dataclasses import replace

import jax
import jax.numpy as jnp

from argusjax._data.state import State
from argusjax._math.records import Changes, changes, if_needed, with_changes, zeros_like

# A world has diverged once a body is faster (m/s, rad/s) or farther (m) than this.
MAX_SPEED, MAX_DISTANCE = 1e6, 1e12


def unless_diverged(before: State, after: State) -> State:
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
    return replace(state, contacts=replace(state.contacts, overflow=overflow), diverged=~sound)


def _without_readings(state: State) -> State:
    """Blank what only describes the last tick."""
    readings = ("motor_force", "reaction_force", "reaction_torque", "just_broke")
    blank = {name: zeros_like(getattr(state.joints, name)) for name in readings}
    state = replace(state, joints=replace(state.joints, **blank))
    if state.movers is not None:
        state = replace(
            state, movers=replace(state.movers, reached=zeros_like(state.movers.reached))
        )
    return replace(state, warm_start=zeros_like(state.warm_start))


def _finite(array: jax.Array) -> jax.Array:
    is_float = jnp.issubdtype(array.dtype, jnp.floating)
    return jnp.where(jnp.isfinite(array), array, 0) if is_float else array
