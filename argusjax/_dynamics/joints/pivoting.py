"""The rules by which the active-set method chooses the joints' modes for its next pass.

`improved` changes all wrong modes at once. That is Newton's method, which is quick but can cycle.

`followed` is Katzenelson's method for piecewise-linear networks, which cannot. It keeps a point on
each joint's model, named by the bias `s` that would put a lone joint of some fixed inertia there.
A pass tells where the joints would be if their pieces went on for ever. All points move towards
that, until the first one turns a corner. The tree's equations are then nearer to holding, all by
the same share, so no set of modes comes twice.

`made_safe` ends a search that has no solution to find, as in a loop whose limits conflict.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._dynamics.joints.model import (
    AT_LIMIT,
    SATURATED,
    STUCK,
    TRACKING,
    EffectiveInertia,
    JointModel,
    Mode,
)
from argusjax._math.records import select

# Two pieces whose velocities differ by fewer rounding errors than this are as good as each other.
_TOLERANCE = 64
# The first corner is found to within this many halvings of the way.
_BISECTIONS = 20


def wrong_modes(
    joints: JointModel, effective: EffectiveInertia, change: jax.Array
) -> tuple[jax.Array, Mode]:
    """Tell which joints a pass has left off their models, and where each would be by itself."""
    right, own_change = joints.solution(effective)
    driven = jnp.abs(effective.bias) / (effective.inertia + joints.passive.slope)
    size = jnp.abs(joints.velocity) + jnp.abs(change) + driven
    wrong = jnp.abs(own_change - change) > _TOLERANCE * jnp.finfo(size.dtype).eps * size
    return joints.movable & wrong, right


def improved(joints: JointModel, modes: Mode, wrong: jax.Array, right: Mode) -> Mode:
    """Move each joint that is on the wrong piece to the next piece towards the right one."""
    # A joint that jumps from one cap or limit to the opposite one tends to jump back, so it stops
    # half way.
    at_a_limit = (right.regime == AT_LIMIT) & (joints.lower < joints.upper)
    extreme = (right.regime == SATURATED) | at_a_limit
    reverses = extreme & (right.regime == modes.regime) & (right.side != modes.side)
    regime = jnp.where(reverses, jnp.where(joints.motor.cap > 0, TRACKING, SATURATED), right.regime)
    slides = (modes.regime < STUCK) & (right.regime < STUCK)
    sticks = slides & (right.slip * modes.slip < 0) & joints.may_stop()
    return select(wrong, replace(right, regime=jnp.where(sticks, STUCK, regime)), modes)


def followed(
    joints: JointModel, modes: Mode, wrong: jax.Array, at: EffectiveInertia, goal: jax.Array
) -> tuple[Mode, jax.Array]:
    """Move the bias from `at` towards `goal`, to just past the first corner that a joint meets."""

    def bias_at(share: jax.Array) -> jax.Array:
        return at.bias + (goal - at.bias) * share

    def bisect(search: tuple[jax.Array, jax.Array, Mode], _: None) -> tuple[Any, None]:
        share, width, found = search
        tried = joints.solution(replace(at, bias=bias_at(share - width)))[0]
        turned = (wrong & ~_same_piece(tried, modes)).any()
        share, found = select(turned, (share - width, tried), (share, found))
        return (share, jnp.where(width > 0, width / 2, 0.5), found), None

    zero = jnp.zeros((), goal.dtype)
    share, _, found = lax.scan(bisect, (zero + 1, zero, modes), length=1 + _BISECTIONS)[0]
    return select(wrong, found, modes), bias_at(share)


def made_safe(
    joints: JointModel, modes: Mode, effective: EffectiveInertia, change: jax.Array
) -> Mode:
    """Change only the modes that break a cap or meet a limit, and never back."""
    needed = joints.uncapped_impulse(modes, effective, change)
    over_cap = (modes.regime < SATURATED) & (jnp.abs(needed) > joints.motor.cap)
    past = change - jnp.clip(change, joints.lower, joints.upper)
    past_limit = (modes.regime < AT_LIMIT) & (past != 0)
    limited = Mode(AT_LIMIT, jnp.sign(past), modes.slip)
    safe = select(past_limit, limited, Mode(SATURATED, jnp.sign(needed), modes.slip))
    safe = select(joints.movable & (over_cap | past_limit), safe, modes)
    # A limit that cannot let go would drag its joint up to it, at any speed. Stopping never does.
    stops = (safe.regime == AT_LIMIT) & joints.may_stop()
    return replace(safe, regime=jnp.where(stops, STUCK, safe.regime))


def _same_piece(one: Mode, other: Mode) -> jax.Array:
    has_no_side = (one.regime == TRACKING) | (one.regime == STUCK)
    slides = (one.regime == TRACKING) | (one.regime == SATURATED)
    sides, slips = has_no_side | (one.side == other.side), ~slides | (one.slip == other.slip)
    return (one.regime == other.regime) & sides & slips
