"""Warning of worlds that have diverged, without keeping the device from running ahead."""

import warnings
from typing import Any

import jax
import numpy as np

from argusjax._backend.devices import on_host
from argusjax._data.topology import Topology
from argusjax._dynamics.readout.divergence import Cause

_WORDS = {
    Cause.OVERFLOWED: "it had more points of contact than its budget; raise contact_budget=",
    Cause.WRITTEN: "body {body!r} began the tick with a pose or a velocity that is not finite or "
    "is out of range; check what was written to it",
    Cause.PUSHED: "the force, torque or gravity on body {body!r} is far too large for its mass; "
    "check their units",
    Cause.DRIVEN: "the force on a joint of body {body!r} is far too large for its mass; check "
    "set_force and the controls",
    Cause.RAN_AWAY: "body {body!r} had already reached an extreme speed; look for a velocity that "
    "was set too high, or a force or a controller that keeps feeding it",
    Cause.UNSOLVED: "body {body!r} blew up within one tick; the likely causes are an extreme ratio "
    "of masses, a deep overlap, or joints and limits that contradict each other",
}


class DivergenceWatch:
    """Looks at `State.divergence` after each top-level call, and warns once of each world.

    A result that the device is still working on is looked at after the next call instead. With
    `once`, there is one warning in all, as suits worlds that restart by themselves.
    """

    def __init__(self, tree: Topology, *, once: bool = False) -> None:
        self._tree, self._once, self._is_silent = tree, once, False
        self._pending: tuple[jax.Array, jax.Array] | None = None
        self._reported = np.zeros(0, int)

    def look(self, before: jax.Array, after: jax.Array, *, wait: bool) -> None:
        """Take the codes from before and after a call."""
        if self._is_silent or isinstance(after, jax.core.Tracer):
            return
        pending, self._pending = self._pending, None
        if pending is not None:
            self._warn(*pending)
        if wait or _is_ready(after):
            self._warn(before, after)
        else:
            self._pending = before, after

    def _warn(self, before: jax.Array, after: jax.Array) -> None:
        codes = on_host(after)
        frozen, reported = np.flatnonzero(codes), self._reported
        self._reported = frozen
        if not frozen.size or self._is_silent:
            return
        worlds = frozen[~np.isin(frozen, reported) | (on_host(before)[frozen] == 0)]
        bodies, causes = np.divmod(codes[worlds], len(Cause))
        # A simulation has a warning of its own for contacts, which gives the budget.
        told = np.flatnonzero(self._once | (causes != Cause.OVERFLOWED))
        if not told.size:
            return
        self._is_silent, first = self._once, told[0]
        why = _WORDS[Cause(causes[first])].format(body=self._tree.bodies[bodies[first]].name)
        others = f" and {told.size - 1} more" if told.size > 1 else ""
        outcome = "Such episodes end" if self._once else "Such worlds stay frozen until reset"
        warnings.warn(f"world {worlds[first]}{others} diverged: {why}. {outcome}", stacklevel=4)


def _is_ready(array: Any) -> bool:
    """Several processes must all fetch an array together, whichever of them has it ready."""
    return isinstance(array, np.ndarray) or (array.is_fully_addressable and array.is_ready())
