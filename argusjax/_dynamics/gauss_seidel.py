"""Finding the impulses of contacts, together with all else that resists them.

Each *block* of rows in turn takes the impulse that satisfies its own law, given the others. That
alone is slow to pass a load through something light, or down a tall stack. So each sweep starts
ahead of where the last one ended, by Nesterov's momentum, which is dropped whenever a sweep turns
against it. The error then falls with the square of the number of sweeps.
"""

from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._dynamics.rows import Motion, PerRow, Rows
from argusjax._math.derivatives import differentiated_as, kept, recomputed, with_tangent_of
from argusjax._math.lists import scan_used
from argusjax._math.records import record, select

# The most sweeps in a world where loads pass from one tree to another, and in any other.
MANY_SWEEPS, FEW_SWEEPS = 64, 6
# A world is done when no block changes its velocity by more than this in a sweep (m/s, rad/s),
# plus this share of the largest change in the first sweep.
_TOLERANCE, _SHARE = 1e-5, 0.05
# Derivatives go through this many plain sweeps, which start at the solution.
_DERIVATIVE_SWEEPS = 12


class BlockLaw(Protocol):
    @property
    def diagonal(self) -> PerRow:
        """Each row's velocity per unit of its own impulse."""

    def relaxed(self, impulses: PerRow, velocities: PerRow) -> PerRow:
        """Better impulses, given the present ones and what all impulses do to the velocities."""


@record
class Blocks:
    """Blocks with one kind of law, stacked."""

    rows: Rows
    law: BlockLaw
    used: jax.Array  # (): how many of them there are


System = dict[int, Blocks]  # swept in the order of the keys
Impulses = dict[int, PerRow]  # (blocks, worlds)
Velocities = Impulses  # what all impulses add along each row


@record
class _Change:
    """What a sweep did."""

    agreement: jax.Array  # with the momentum
    speed: jax.Array


def solve_blocks(
    one_piece: bool, system: System, start: Impulses, rest: Motion, sweeps: jax.Array
) -> tuple[Impulses, Velocities]:
    """Solve with at most so many `sweeps` in each world. `rest` is a motion of zeros.

    A scene in `one_piece` seldom needs the table of roots, so it also gets a solve without.
    """
    found = kept(_solved(one_piece, *lax.stop_gradient((system, start, rest, sweeps))))
    return differentiated_as(
        _swept_again, lambda found, *_: found, found, system, start, rest, sweeps
    )


def _solved(
    one_piece: bool, system: System, start: Impulses, rest: Motion, sweeps: jax.Array
) -> tuple[Impulses, Velocities]:
    def solved(rest: Motion) -> tuple[Impulses, Velocities]:
        return _with_velocities(system, *_iterated(system, start, rest, sweeps))

    if not one_piece:
        return solved(rest)
    indexed = jnp.concatenate([blocks.rows.indexed for blocks in system.values()]).any()
    return lax.cond(indexed, lambda: solved(rest), lambda: solved(Motion(rest.dense, None)))


def _with_velocities(
    system: System, impulses: Impulses, motion: Motion
) -> tuple[Impulses, Velocities]:
    def read(motion: Motion, _: None, rows: Rows) -> tuple[None, PerRow]:
        return None, rows.velocities(motion)

    return impulses, {
        name: scan_used(read, motion, None, blocks.rows, blocks.used)[1]
        for name, blocks in system.items()
    }


def _iterated(
    system: System, start: Impulses, rest: Motion, sweeps: jax.Array
) -> tuple[Impulses, Motion]:
    def repeat(search: tuple[Any, ...]) -> tuple[Any, ...]:
        count, going, ahead, last, run, tolerance = search
        after, change = _sweep(system, ahead[0], ahead[1], last[0], going)
        tolerance = jnp.where(count == 0, _TOLERANCE + _SHARE * change.speed, tolerance)
        # The last step of each world is a plain sweep, which leaves its impulses lawful.
        going = going & (change.speed > tolerance) & (count + 1 < sweeps)
        run = jnp.where(going & (change.agreement > 0), run + 1, 0)
        momentum = _scaled(jax.tree.map(jnp.subtract, after, last), run / (run + 3))
        return count + 1, going, jax.tree.map(jnp.add, after, momentum), after, run, tolerance

    zero = jnp.zeros(sweeps.shape, rest.dense.dtype)
    first = start, _motion(system, start, rest)
    search = (0, sweeps > 0, first, first, zero, zero)
    return lax.while_loop(lambda search: search[1].any(), repeat, search)[2]


def _swept_again(
    found: tuple[Impulses, Velocities],
    system: System,
    start: Impulses,
    rest: Motion,
    sweeps: jax.Array,
) -> tuple[Impulses, Velocities]:
    """What was found, with the derivative of some plain sweeps from there."""

    def sweep(now: tuple[Impulses, Motion], _: None) -> tuple[Any, None]:
        return _sweep(system, now[0], now[1], now[0], sweeps > 0)[0], None

    # The start's tangent warms this solve up, as the start itself does the other.
    start = with_tangent_of(start, found[0])
    last = lax.scan(
        recomputed(sweep),
        (start, _motion(system, start, rest)),
        length=_DERIVATIVE_SWEEPS,
    )[0]
    return with_tangent_of(_with_velocities(system, *last), found)


def _scaled(value: tuple[Impulses, Motion], scale: jax.Array) -> tuple[Impulses, Motion]:
    impulses, motion = value
    scaled = Motion(
        motion.dense * scale, None if motion.roots is None else motion.roots * scale[:, None]
    )
    return jax.tree.map(lambda part: part * scale, impulses), scaled


def _motion(system: System, impulses: Impulses, motion: Motion) -> Motion:
    def push(_: None, motion: Motion, block: tuple[Rows, PerRow]) -> tuple[Motion, None]:
        return block[0].pushed(motion, block[1]), None

    for name, blocks in sorted(system.items()):
        motion = scan_used(push, None, motion, (blocks.rows, impulses[name]), blocks.used)[0]
    return motion


def _sweep(
    system: System, impulses: Impulses, motion: Motion, last: Impulses, going: jax.Array
) -> tuple[tuple[Impulses, Motion], _Change]:
    zero = jnp.zeros(going.shape, motion.dense.dtype)
    now, better = (motion, _Change(zero, zero)), {}
    for name, blocks in sorted(system.items()):
        inputs = blocks.rows, blocks.law, impulses[name], last[name]
        now, better[name] = scan_used(_relax, going, now, inputs, blocks.used)
    return (better, now[0]), now[1]


def _relax(
    going: jax.Array, now: tuple[Motion, _Change], block: tuple[Rows, BlockLaw, PerRow, PerRow]
) -> tuple[tuple[Motion, _Change], PerRow]:
    (motion, change), (rows, law, impulses, last) = now, block
    better = select(going, law.relaxed(impulses, rows.velocities(motion)), impulses)
    steps = tuple(map(jnp.subtract, better, impulses))
    speeds = list(map(jnp.multiply, steps, law.diagonal))
    agreement = sum(map(jnp.multiply, speeds, map(jnp.subtract, better, last)), change.agreement)
    speed = jnp.maximum(change.speed, sum(map(jnp.abs, speeds)))
    return (rows.pushed(motion, steps), _Change(agreement, speed)), better
