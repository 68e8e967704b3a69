"""`Simulation`, the mutable object through which users hold a batch of worlds."""

from __future__ import annotations

import operator
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np

from argusjax import _rollout
from argusjax._archive.behaviors import Behaviors
from argusjax._archive.file import Archive, write_archive
from argusjax._backend.devices import memory_bytes, mesh_of, on_host, placed
from argusjax._backend.update import chosen_target
from argusjax._data.model import Model, checked_state
from argusjax._data.state import State
from argusjax._errors import UnknownName
from argusjax._handles import refusals
from argusjax._handles.cell import Cell, Value, View
from argusjax._handles.divergence import DivergenceWatch
from argusjax._handles.world import World
from argusjax._math.records import changes, select_worlds, with_changes
from argusjax._scene.builder import Scene
from argusjax._scene.checks import whole_number
from argusjax._scene.compile import compile_scene
from argusjax._scene.declarations import Declarations
from argusjax._scene.magnitudes import check_magnitudes, check_masses
from argusjax._step import advance, stretches
from argusjax._view.recording import Worlds, record_run

MAX_WORLDS = 2**24
_STATES_HELD = 3  # A step holds the old state and the new one, and a write may make a third.


class Simulation(World):
    """Many worlds of one scene, and the handles to them.

    It takes a snapshot of the scene. `seed` fixes the keys that behaviours are given. With
    `devices`, each holds and steps an equal share of the worlds. `backend` is "native", which
    compiles a tick to one kernel, "portable", which leaves it to XLA, or "auto", which is
    native on a CPU.
    """

    _declared: Declarations = cast(Declarations, None)  # Pictures and files use this snapshot.
    _overflow_reported: np.ndarray | None = None  # The last warning saw these per-world counts.

    def __init__(
        self,
        scene: Scene,
        *,
        worlds: int = 1,
        seed: int = 0,
        devices: Sequence[Any] | None = None,
        backend: str = "auto",
    ) -> None:
        if not isinstance(scene, Scene):
            raise TypeError(f"scene is {scene!r}; give a Scene, such as load_mjcf(path) returns")
        worlds = whole_number("worlds", worlds, 1, MAX_WORLDS)
        with jax.core.eval_context():  # Compiling a scene needs concrete values, even in a trace.
            model = _model_for(scene._declared, worlds, seed, devices, backend)
            state = jax.tree.map(
                lambda a: placed(
                    np.broadcast_to(np.asarray(a)[0], (worlds, *a.shape[1:])), model.target.mesh
                ),
                model.starts,
            )
        super().__init__(View(Cell(model, state)))
        self._declared = scene._declared.snapshot()

    @staticmethod
    def load(
        path: str | os.PathLike[str],
        *,
        behaviors: Behaviors = None,
        devices: Sequence[Any] | None = None,
        backend: str = "auto",
    ) -> Simulation:
        """Resume what `save` wrote.

        `behaviors` are the functions that the file names: a list, a dict by name, or a list of
        `(entity, function)` pairs, which is needed where the names do not tell them apart.
        """
        with Archive(path) as archive:
            declared = archive.scene(behaviors)
            model = _model_for(declared, archive.worlds, archive.seed, devices, backend)
            sim = simulation_of(model, archive.state(model))
        saved = sim.state.parameters
        check_masses(declared, on_host(saved.mass), on_host(saved.inertia)[..., :3].sum(axis=-1))
        sim._declared = declared
        return sim

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the scene and the state to one file, which is replaced whole or not at all."""
        write_archive(path, self._declared, self.model, self._host_state("save"))

    @property
    def model(self) -> Model:
        """Return the compiled scene, which is a pytree that the pure `step` takes."""
        return self._cell.model

    @property
    def state(self) -> State:
        """Return all that is writable, as a pytree with the world axis first.

        A state that you hold stays valid, and can be assigned back.
        """
        return self._cell.state

    @state.setter
    def state(self, state: State) -> None:
        self._cell.check_writable()
        self._cell.state = checked_state(self.model, state)
        reported, counts = self._overflow_reported, state.contacts.overflow
        if reported is not None and not isinstance(counts, jax.core.Tracer):
            # After a return to an earlier state, a repeated overflow must warn again.
            same = counts.shape == reported.shape
            self._overflow_reported = np.minimum(reported, on_host(counts)) if same else None

    @property
    def worlds(self) -> int:
        """Return the number of worlds."""
        return self._view.worlds

    @property
    def backend(self) -> str:
        """Return the back end in use: `"native"` or `"portable"`."""
        return self.model.target.backend

    @property
    def dt(self) -> float:
        """Return the length of a tick, in seconds."""
        return self.model.dt

    @property
    def keyframes(self) -> tuple[str, ...]:
        """Return the names of the model file's keyframes, which `reset` takes."""
        return self.model.keyframes

    def with_state(self, state: State) -> Simulation:
        """Return a new simulation of the same model that holds `state`. This one is untouched."""
        other = simulation_of(self.model, checked_state(self.model, state))
        other._declared = self._declared
        return other

    def world(self, index: int) -> World:
        """Return a view of one world, whose handles read Python values without the world axis."""
        if not -self.worlds <= operator.index(index) < self.worlds:
            raise IndexError(f"there is no world {index}; give 0 to {self.worlds - 1}")
        return World(View(self._cell, world=operator.index(index) % self.worlds))

    def step(self, ticks: int | jax.Array = 1) -> None:
        """Advance all worlds by `ticks` ticks of `dt` seconds each.

        If the call is interrupted, all worlds have taken some of the ticks.
        """
        traced = self._cell.check_writable()
        if not isinstance(ticks, jax.core.Tracer):
            ticks = whole_number("ticks", ticks, 0, 2**31 - 1)
        counts: Any = [ticks] if traced else stretches(self.model, self.state, int(ticks))
        before = self.state.divergence
        for index, count in enumerate(counts):
            if index:
                self.state.ticks.block_until_ready()
            self._cell.state = advance(self.model, self.state, count, traced=traced)
        if not traced:
            self._warn_of_overflow()
            self._watch.look(before, self.state.divergence, wait=bool(ticks > 1))
            if self.model.behaviors:
                self.check()

    def rollout(
        self,
        ticks: int,
        *,
        control: Callable[..., Any] | None = None,
        record: Callable[[Simulation], Any] | None = None,
        carry: Any = None,
    ) -> Any:
        """Advance all worlds, and return what `record(sim)` gave after each tick, time first.

        `control(sim, tick)` runs before each tick. With a `carry`, it is called as
        `carry = control(sim, tick, carry)`, and the result is `(carry, records)`.
        """
        traced = self._cell.check_writable()
        ticks = whole_number("ticks", ticks, 0, 2**31 - 1)

        def controlled(state: State, tick: jax.Array, value: Any) -> tuple[State, Any]:
            assert control is not None
            inner = self.with_state(state)
            if carry is None:
                control(inner, tick)
            else:
                value = control(inner, tick, value)
            return inner.state, value

        def recorded(state: State) -> Any:
            return None if record is None else record(self.with_state(state))

        before = self.state.divergence
        self._cell.state, last, records = (_rollout.scanned if traced else _rollout.looped)(
            self.model, self.state, ticks, None if control is None else controlled, recorded, carry
        )
        if not traced:
            self._warn_of_overflow()
            self._watch.look(before, self.state.divergence, wait=True)
            if control is not None or record is not None or self.model.behaviors:
                self.check()
        return records if carry is None else (last, records)

    def record(
        self,
        ticks: int,
        *,
        control: Callable[..., Any] | None = None,
        carry: Any = None,
        worlds: Worlds = None,
        every: int | None = None,
    ) -> Any:
        """Advance all worlds, and return a `Recording`; with a `carry`, `(carry, recording)`.

        `control` and `carry` are those of `rollout`. Poses are kept of the first nine worlds, or
        of `worlds`: a count, indices or a mask. A frame is kept at the start, after `every` so many
        ticks (by default one, or enough to stay within 2,000 frames), and at the end.
        """
        if self._cell.check_writable():
            raise RuntimeError(
                "record() needs real values; under a trace, return "
                "rollout(ticks, record=lambda s: s.state), and give it to Recording outside"
            )
        before = self.state.divergence
        self._cell.state, last, recording = record_run(self, ticks, control, carry, worlds, every)
        self._warn_of_overflow()
        self._watch.look(before, self.state.divergence, wait=True)
        if control is not None or self.model.behaviors:
            self.check()
        return recording if carry is None else (last, recording)

    def reset(
        self, *, where: Value = None, parameters: bool = False, keyframe: str | None = None
    ) -> None:
        """Return worlds to the scene as declared, or to one of the model file's keyframes.

        Masses, friction, passive joint terms, servos and gravity stay, unless `parameters` is true.
        """
        self._cell.check_writable()
        if keyframe is not None and keyframe not in self.keyframes:
            raise UnknownName("keyframe", keyframe, self.keyframes)
        row = 0 if keyframe is None else 1 + self.keyframes.index(keyframe)
        mask = self._view.mask(where)
        changed = _reset(self.model.starts, row, self.state, mask, bool(parameters))
        self._cell.state = with_changes(self.state, changed)

    def check(self) -> None:
        """Raise `RangeError` for the first write that was refused under a trace, and clear it.

        Also warn if worlds have diverged, or overflowed the contact budget, since the last warning.
        """
        log = self._host_state("check").log
        self._warn_of_overflow()
        self._watch.look(self.state.divergence, self.state.divergence, wait=True)
        if error := refusals.report(self._tree, log):
            self.state = replace(self.state, log=refusals.cleared(log))
            raise error

    def perf(self) -> dict[str, Any]:
        """Return counts of ignored and refused writes, divergence and contact overflow.

        The keys are `"unwired"`, `"refused"`, `"diverged"` and `"contact_overflow"`. Each count is
        summed over the worlds.
        """
        state = self._host_state("perf")

        def total(counts: jax.Array) -> int:
            return int(on_host(counts).sum(dtype=np.int64))

        return {
            "unwired": {"joint_ignored": total(state.log.ignored)},
            "refused": total(state.log.refused),
            "diverged": total(state.diverged),
            "contact_overflow": total(state.contacts.overflow),
        }

    @cached_property
    def _watch(self) -> DivergenceWatch:
        return DivergenceWatch(self._tree)

    def _warn_of_overflow(self) -> None:
        budget, most = self._tree.contact_budget, self._tree.most_contacts
        if budget == most:  # No overflow is possible, so there is no need to wait for the device.
            return
        counts, reported = on_host(self.state.contacts.overflow), self._overflow_reported
        worlds = np.flatnonzero(counts > (0 if reported is None else reported))
        if not worlds.size:
            return
        self._overflow_reported = counts
        others = f" and {worlds.size - 1} more" if worlds.size > 1 else ""
        warnings.warn(
            f"world {worlds[0]}{others} had more points of contact than the budget of {budget}, "
            "and is frozen and marked as diverged; give Scene or load_mjcf a larger "
            f"contact_budget= ({most} can never overflow)",
            stacklevel=3,
        )

    def _host_state(self, method: str) -> State:
        counters = (self.state.log.refused, self.state.contacts.overflow)
        if any(isinstance(counts, jax.core.Tracer) for counts in counters):
            raise RuntimeError(
                f"{method}() needs real values; return the state from the traced function, "
                f"and call sim.with_state(state).{method}() outside"
            )
        return self.state


def simulation_of(model: Model, state: State) -> Simulation:
    """Return a simulation that has no declarations, only a model, which may be traced."""
    sim = Simulation.__new__(Simulation)
    World.__init__(sim, View(Cell(model, state)))
    return sim


def _model_for(declared: Declarations, worlds: int, seed: int, devices: Any, backend: str) -> Model:
    """Compile the model, and raise `MemoryError` if this many worlds would not fit."""
    mesh = mesh_of(devices, worlds)
    seed = whole_number("seed", seed, 0, 2**32 - 1)
    check_magnitudes(declared)
    model = compile_scene(declared, seed, chosen_target(backend, mesh))
    each = _STATES_HELD * sum(a.nbytes // len(a) for a in jax.tree.leaves(model.starts))
    if worlds * each > (memory := memory_bytes(mesh)):
        raise MemoryError(
            f"{worlds:,} worlds of this scene need about {worlds * each / 2**30:,.1f} GiB, and "
            f"there are {memory / 2**30:,.1f}; use at most {int(memory // each):,} worlds"
        )
    return model


@partial(jax.jit, static_argnums=4)
def _reset(starts: State, row: int, state: State, mask: jax.Array, parameters: bool) -> Any:
    start = replace(
        jax.tree.map(lambda array: array[row], starts), log=state.log, origin=state.origin
    )
    start = replace(start, contacts=replace(start.contacts, overflow=state.contacts.overflow))
    if state.docks is not None:
        start = replace(start, docks=replace(start.docks, serial=state.docks.serial))
    if not parameters:
        start = replace(start, parameters=state.parameters)
    return changes(select_worlds(jnp.broadcast_to(mask, state.ticks.shape), start, state), state)
