"""Rollouts under given commands, with their derivatives by a few parameters.

Each candidate, each case (a variation or a run) and each direction of differentiation is a world
of its own. Forward mode then gives the whole Jacobian of the motion, needs no memory of the past,
and compiles in a fraction of reverse mode's time. The physics is compiled for a fixed number of
worlds and of ticks, so that one compilation serves every call on a scene's structure.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.model import Model
from argusjax._data.state import State
from argusjax._math.records import Changes, with_changes
from argusjax._scene.checks import Array
from argusjax._simulation import Simulation, simulation_of
from argusjax.tune import _overwrites
from argusjax.tune._inputs import Axes, with_worlds
from argusjax.tune._parameters import Parameter, write

_TICKS = 16
_REFINEMENT = 4  # A refined rollout has this many times the substeps.
_CPU_WORLDS, _DEVICE_WORLDS = 64, 4096


class Motion(NamedTuple):
    """Each array is `(..., cases, 1 + ticks, joints)`: the start, and then each tick's end."""

    position: Array
    velocity: Array
    force: Array


class Rollouts(NamedTuple):
    motion: Motion  # (candidates, ...)
    slopes: Motion  # (candidates, directions, ...)
    failed: np.ndarray  # (candidates, cases, 1 + ticks): it has diverged, or lost a joint


class Rig:
    """The worlds of `sim` are the cases. `commands` is `(cases, ticks, driven joints)`."""

    def __init__(
        self,
        sim: Simulation,
        parameters: tuple[Parameter, ...],
        commands: Array,
        *,
        driven: Axes,
        measured: Axes,
        by_force: bool = False,
    ) -> None:
        _overwrites.refuse_at_start(sim, driven.names, by_force)
        self.count = 0  # This counts the worlds rolled out so far.
        self._sim = with_worlds(sim, np.arange(sim.worlds))  # This copy is in host memory.
        self._parameters, self._driven, self._measured = parameters, driven, measured
        self._by_force = np.array(by_force)
        self._ticks = commands.shape[1]
        self._dtype = sim.state.bodies.position.dtype
        padding = ((0, 0), (0, -self._ticks % _TICKS), (0, 0))
        self._commands = np.pad(commands, padding, "edge").astype(self._dtype).swapaxes(0, 1)

    def run(self, values: Array, *, by: np.ndarray | None = None) -> Rollouts:
        """Roll out `(candidates, 1 or cases, parameters)` values.

        `by` lists the parameters to differentiate by.
        """
        return self._run(values, by, refined=False)

    def refined(self, values: Array) -> Motion:
        """Roll out with shorter substeps, which shows the simulation's own error."""
        return self._run(values, None, refined=True).motion

    def _run(self, values: Array, by: np.ndarray | None, *, refined: bool) -> Rollouts:
        size = len(self._parameters)
        directions = np.zeros((1, size)) if by is None else np.eye(size)[by]
        shape = (len(values), len(directions), self._sim.worlds)
        values = np.broadcast_to(values, (shape[0], shape[2], size)).astype(self._dtype)
        total, width = (
            int(np.prod(shape)),
            _CPU_WORLDS if jax.default_backend() == "cpu" else _DEVICE_WORLDS,
        )
        batches = []
        for first in range(0, total, width):
            worlds = np.minimum(first + np.arange(width), total - 1)
            candidate, direction, case = np.unravel_index(worlds, shape)
            tangent = directions[direction].astype(self._dtype)
            batches.append(self._batch(case, values[candidate, case], tangent, refined))
        self.count += total
        motion, slopes, failed = jax.tree.map(
            lambda *parts: np.concatenate(parts)[:total].reshape(*shape, *parts[0].shape[1:]),
            *batches,
        )
        return Rollouts(
            Motion(*(part[:, 0].astype(float) for part in motion)), slopes, failed[:, 0]
        )

    def _batch(self, case: np.ndarray, values: Array, direction: Array, refined: bool) -> Any:
        sim, driven = self._sim, self._driven.names
        state = with_worlds(sim, case).state
        state, tangent, start, _ = _prepared(sim.model, self._parameters, state, values, direction)
        model, pieces, overwrites = sim.model, [start], []
        if refined:
            # This model needs a compilation of its own, which is quicker without derivatives.
            model, tangent = replace(model, substeps=_REFINEMENT * model.substeps), None
        for commands in np.split(self._commands[:, case], len(self._commands) // _TICKS):
            state, tangent, piece, overwritten = _advanced(
                model, driven, self._by_force, state, tangent, commands
            )
            pieces.append(piece)
            overwrites.append(overwritten)
        if sim.model.behaviors:
            overwritten = np.concatenate(overwrites)[: self._ticks]
            _overwrites.refuse(sim, sim.model.behaviors, driven, overwritten)
        sim.with_state(state).check()
        motion, slopes, lost = jax.tree.map(
            lambda *parts: np.concatenate(parts)[: 1 + self._ticks].swapaxes(0, 1), *pieces
        )
        measured = self._measured.indices
        failed = lost[..., np.union1d(self._driven.indices, measured)].any(axis=2)
        return *jax.tree.map(lambda part: part[..., measured], (motion, slopes)), failed


def _floats(state: State) -> Changes:
    return [a if jnp.issubdtype(a.dtype, jnp.floating) else None for a in jax.tree.leaves(state)]


def _reading(sim: Simulation) -> tuple[Motion, jax.Array]:
    joints = sim.joints()
    lost = sim.diverged[:, None] | ~joints.alive
    return Motion(joints.position, joints.velocity, joints.motor_force), lost


def _pushed(function: Callable[[Any], tuple[State, Any, Any]], at: Any, along: Any) -> Any:
    """Take a JVP. Return the state, its tangent, the readings with theirs, and the rest.

    If `along` is `None`, there is no tangent and the readings' slopes are zero.
    """
    if along is None:
        state, (motion, lost), rest = function(at)
        return state, None, (motion, jax.tree.map(jnp.zeros_like, motion), lost), rest

    def split(at: Any) -> Any:
        state, (motion, lost), rest = function(at)
        return (_floats(state), motion), (state, lost, rest)

    (_, motion), (tangent, slopes), (state, lost, rest) = jax.jvp(
        split, (at,), (along,), has_aux=True
    )
    return state, tangent, (motion, slopes, lost), rest


@partial(jax.jit, static_argnums=1)
def _prepared(
    model: Model, parameters: tuple[Parameter, ...], state: State, values: Any, direction: Any
) -> Any:
    def prepare(values: jax.Array) -> tuple[State, Any, None]:
        sim = simulation_of(model, state)
        write(sim, parameters, values)
        return sim.state, jax.tree.map(lambda row: row[None], _reading(sim)), None

    return _pushed(prepare, values, direction)


@partial(jax.jit, static_argnums=1)
def _advanced(
    model: Model,
    driven: tuple[str, ...],
    by_force: jax.Array,
    state: State,
    tangent: Changes | None,
    commands: jax.Array,
) -> Any:
    def control(sim: Simulation, tick: jax.Array) -> None:
        sim.joints(driven).set_motor(commands[tick], where=~by_force)
        sim.joints(driven).set_force(commands[tick], where=by_force)

    def record(sim: Simulation) -> Any:
        return _reading(sim), _overwrites.settings(sim, driven, by_force)

    def advance(floats: Changes) -> tuple[State, Any, jax.Array]:
        sim = simulation_of(model, with_changes(state, floats))
        before = _overwrites.settings(sim, driven, by_force)._replace(command=commands)
        readings, after = sim.rollout(len(commands), control=control, record=record)
        return sim.state, readings, _overwrites.differ(before, after) & ~readings[1][..., index]

    index = np.array([model.topology.joint_index(name) for name in driven])
    return _pushed(advance, _floats(state), tangent)
