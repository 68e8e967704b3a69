"""A recording keeps the poses of a few worlds, and the joints' spread over all worlds."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import TYPE_CHECKING, Any, Protocol

import jax
import numpy as np

from argusjax._data.model import Model
from argusjax._data.state import State
from argusjax._math.records import changes, with_changes
from argusjax._scene import checks
from argusjax._scene.declarations import Declarations
from argusjax._step import advance
from argusjax._view import plots, traces
from argusjax._view.placement import Placement, placement, slot_count
from argusjax._view.scenery import Scenery

if TYPE_CHECKING:
    from matplotlib.figure import Figure

USUAL_WORLDS, MAX_WORLDS = 9, 256
USUAL_FRAMES, MAX_FRAMES = 2000, 100_000
MAX_POSES = 5_000_000

Worlds = int | Sequence[int] | np.ndarray | jax.Array | None


class Simulated(Protocol):
    """This stands for `Simulation`, which this layer may not import."""

    _declared: Declarations

    @property
    def model(self) -> Model: ...
    @property
    def state(self) -> State: ...
    def with_state(self, state: State) -> Simulated: ...


class Recording:
    """A run, for `show` and `plot`. Get it from `sim.record`, or make it from states of `sim`.

    `states` are in order of time: several, or one whose arrays have time before the world axis.
    `dt` is the time between two of them; by default it follows from their counts of ticks.
    `worlds` are those whose poses are kept: how many, or their indices, or a mask.
    """

    times: np.ndarray
    """The frames' times are in seconds from the first: `(frames,)`."""
    worlds: tuple[int, ...]
    """These are the indices of the worlds whose poses are kept."""

    def __init__(
        self,
        sim: Simulated,
        states: State | Iterable[State],
        *,
        worlds: Worlds = None,
        dt: float | None = None,
    ) -> None:
        if getattr(sim, "_declared", None) is None:
            raise TypeError(f"sim is {sim!r}; give the Simulation that the states are of")
        gap = None if dt is None else checks.positive("dt", dt)
        frames, each = _listed(states)
        self._take(
            sim._declared, sim.model, (sim.with_state(s).state for s in each), worlds, frames
        )
        if gap is not None:
            self.times = np.arange(len(self.times)) * gap

    def plot(
        self, joints: str | Sequence[str] | None = None, *, world: int | None = None
    ) -> Figure:
        """Plot the position, velocity and force of some joints or all, with targets and limits.

        Bands show the spread over all the simulation's worlds; `world` shows a recorded one alone.
        """
        if world is None:
            bands, label = self._bands, f"{self._total:,} worlds" if self._total > 1 else "world 0"
        else:
            bands, label = self._traces[..., [self._column(world)]], f"world {world}"
        return plots.joint_figure(self.times, bands, self._joints, joints, label)

    def __repr__(self) -> str:
        frames = f"{len(self.times):,} frame{'s' * (len(self.times) > 1)}"
        worlds = f"{len(self.worlds)} of {self._total:,} world{'s' * (self._total > 1)}"
        return f"<Recording: {self.times[-1]:g} s in {frames}, {worlds}>"

    def _take(
        self,
        declared: Declarations,
        model: Model,
        states: Iterable[State],
        worlds: Worlds,
        least: int,
    ) -> None:
        """Read `least` or more states. The arguments are checked before the second is requested."""
        tree = model.topology
        frames: list[tuple[np.ndarray, ...]] = []
        gaps: list[int] = []
        for state in states:
            if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(state)):
                raise RuntimeError(
                    "a picture needs real values; return the states from the traced function, "
                    "and give them to Recording(sim, states) outside"
                )
            ticks = np.asarray(state.ticks)
            if not frames:
                chosen, before, self._total = _chosen(worlds, len(ticks)), ticks, len(ticks)
            elif len(ticks) != self._total:
                raise ValueError(
                    f"state {len(frames)} has {len(ticks)} worlds, and the first {self._total}; "
                    "give states of one run"
                )
            _check_size(max(least, len(frames) + 1), len(chosen), slot_count(tree))
            values = traces.readings(tree, state)
            placed = placement(tree, state, chosen)
            frames.append((traces.spread(values), values[..., chosen], *placed))
            gaps.append((ticks - before).max())
            before = ticks
        if not frames:
            raise ValueError("states is empty; give at least one State")
        self._bands, self._traces, *poses = map(np.array, zip(*frames, strict=True))
        self._sizes = np.asarray(state.parameters.shape_size)[chosen]  # These are the last frame's.
        self._placed, self._scenery = Placement(*poses), Scenery(declared, tree).sized(self._sizes)
        self._joints = {tree.joints[k].name: tree.joints[k].kind for k in traces.axis_joints(tree)}
        self.worlds = tuple(chosen.tolist())
        # The tick counts give no interval where all worlds were reset, or none was stepped.
        usual = np.median([gap for gap in gaps if gap > 0] or [1])
        self.times = np.cumsum([0, *(gap if gap > 0 else usual for gap in gaps[1:])]) * model.dt

    def _column(self, world: int) -> int:
        checks.whole_number("world", world, 0, self._total - 1)
        if world not in self.worlds:
            raise ValueError(
                f"world {world} was not recorded; give one of {list(self.worlds)}, "
                f"or record it with worlds=[{world}]"
            )
        return self.worlds.index(world)


def recording_of(declared: Declarations, model: Model, state: State, worlds: Worlds) -> Recording:
    """Return a recording of a single frame."""
    recording = Recording.__new__(Recording)
    recording._take(declared, model, [state], worlds, 1)
    return recording


def record_run(
    sim: Simulated,
    ticks: int,
    control: Callable[..., Any] | None,
    carry: Any,
    worlds: Worlds,
    every: int | None,
) -> tuple[State, Any, Recording]:
    """Return the final state, the last carry and the recording. `sim` is not changed."""
    ticks = checks.whole_number("ticks", ticks, 0, 2**31 - 1)
    every = usual_stride(sim.model, ticks) if every is None else every
    marks = range(0, ticks, checks.whole_number("every", every, 1, 2**31 - 1))
    if not (control is None or callable(control)):
        raise TypeError(f"control is {control!r}; give a function of the simulation and the tick")
    state, carries = sim.state, carry is not None

    @jax.jit
    def controlled(state: State, tick: jax.Array, carry: Any) -> tuple[Any, Any]:
        assert control is not None
        inner = sim.with_state(state)
        result = control(inner, tick, carry) if carries else control(inner, tick)
        return changes(inner.state, state), result if carries else None

    def states() -> Iterator[State]:
        nonlocal state, carry
        yield state
        for start in marks:
            chunk = range(start, min(start + marks.step, ticks))
            if control is None:
                state = advance(sim.model, state, len(chunk), traced=False)
            else:
                for tick in chunk:
                    changed, carry = controlled(state, np.int32(tick), carry)
                    state = advance(sim.model, with_changes(state, changed), 1, traced=False)
            yield state

    recording = Recording.__new__(Recording)
    recording._take(sim._declared, sim.model, states(), worlds, len(marks) + 1)
    recording.times = np.append(marks, [ticks]) * sim.model.dt
    return state, carry, recording


def usual_stride(model: Model, ticks: int) -> int:
    """Return the ticks between frames that keep a recording of the default worlds small."""
    room = MAX_POSES // (USUAL_WORLDS * max(slot_count(model.topology), 1)) - 1
    return max(1, -(-ticks // max(1, min(USUAL_FRAMES, room))))


def _listed(states: State | Iterable[State]) -> tuple[int, Iterable[State]]:
    """Return the number of states, or 0 if it is not known yet, and an iterable of them."""
    if not isinstance(states, State):
        if not isinstance(states, Iterable):
            raise TypeError(f"states is {states!r}; give a list of States, or one stacked in time")
        return len(states) if isinstance(states, Sized) else 0, states
    if states.ticks.ndim < 2:
        return 1, [states]
    frames, stacked = len(states.ticks), jax.device_get(states)
    return frames, (jax.tree.map(operator.itemgetter(k), stacked) for k in range(frames))


def _chosen(worlds: Worlds, total: int) -> np.ndarray:
    if worlds is None:
        return np.arange(min(total, USUAL_WORLDS))
    given = np.asarray(worlds)
    if given.ndim == 0:
        return np.arange(checks.whole_number("worlds", worlds, 1, min(total, MAX_WORLDS)))
    if given.dtype == bool and given.shape == (total,):
        given = np.flatnonzero(given)
    if not 1 <= given.size <= MAX_WORLDS:
        raise ValueError(f"worlds chooses {given.size:,} worlds; choose 1 to {MAX_WORLDS}")
    if given.ndim != 1 or given.dtype.kind not in "iu":
        raise TypeError(
            f"worlds has shape {given.shape} and dtype {given.dtype}; give a count, "
            f"a list of indices, or a boolean mask of shape ({total},)"
        )
    for world in given[(given < -total) | (given >= total)]:
        raise IndexError(f"there is no world {world}; give 0 to {total - 1}")
    return np.array(list(dict.fromkeys((given.astype(int) % total).tolist())))


def _check_size(frames: int, worlds: int, slots: int) -> None:
    if frames > MAX_FRAMES or frames * worlds * slots > MAX_POSES:
        raise ValueError(
            f"{frames:,} frames of {worlds} worlds with {slots} bodies and markers are past the "
            f"limit of {MAX_FRAMES:,} frames and {MAX_POSES:,} poses; keep fewer worlds=, "
            "or fewer frames, as with a larger every="
        )
