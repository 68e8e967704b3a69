"""Checks of the arguments that `motor_gains` and `fit` share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from argusjax._data.state import State
from argusjax._scene import checks
from argusjax._scene.builder import Scene
from argusjax._scene.checks import Array
from argusjax._simulation import Simulation, simulation_of

MAX_TICKS = 1_000_000


def own_simulation(scene: Scene | Simulation) -> Simulation:
    """Return a simulation that can be written to without changing the caller's."""
    if isinstance(scene, Scene):
        return Simulation(scene)
    if not isinstance(scene, Simulation):
        raise TypeError(f"scene is {scene!r}; give a Scene or a Simulation")
    if (diverged := np.flatnonzero(scene.diverged)).size:
        raise ValueError(f"world {diverged[0]} of the simulation has diverged; reset it first")
    return scene.with_state(scene.state)


def with_worlds(sim: Simulation, worlds: np.ndarray) -> Simulation:
    """Return a simulation of copies of these worlds."""
    return sim.with_state(jax.tree.map(lambda array: np.asarray(array)[worlds], sim.state))


def with_shorter_ticks(sim: Simulation) -> Simulation:
    """Split each tick into about four, with the same substeps, unless the scene acts per tick."""
    model, tree = sim.model, sim.model.topology
    if model.behaviors or tree.docks or tree.kinematic_joints:
        return sim
    parts = next(
        n for n in range(min(4, model.substeps), 1 + model.substeps) if model.substeps % n == 0
    )

    def divided(state: State) -> State:
        if not tree.servos:
            return state
        targets: Any = np.repeat(state.servos.targets, parts, axis=2)
        return replace(state, servos=replace(state.servos, targets=targets))

    finer = replace(
        model, dt=model.dt / parts, substeps=model.substeps // parts, starts=divided(model.starts)
    )
    return simulation_of(finer, divided(sim.state))


class Axes:
    """The joints that a call names. With a lone name, the user's arrays have no axis of joints."""

    def __init__(self, sim: Simulation, what: str, joints: str | Sequence[str]) -> None:
        self.names = sim.joints(
            joints if isinstance(joints, str) else checks.names(what, joints)
        ).names
        self.shape = (
            () if isinstance(joints, str) and self.names == (joints,) else (len(self.names),)
        )
        if not self.names:
            raise ValueError(f"{what} is empty; give a joint's name, or a list of names")
        alive = np.asarray(sim.joints(self.names).alive)
        for column, name in enumerate(self.names):
            if (kind := sim.joint(name).kind) not in ("revolute", "prismatic"):
                raise ValueError(
                    f"joint {name!r} is a {kind} joint, which has no axis; "
                    "give a revolute or prismatic one"
                )
            if not alive[:, column].all():
                raise ValueError(
                    f"joint {name!r} is not alive in world {alive[:, column].argmin()}; "
                    "attach() it in a Simulation, and give that"
                )
        self.indices = np.array([sim.model.topology.joint_index(name) for name in self.names])

    def __len__(self) -> int:
        return len(self.names)

    def numbers(self, what: str, value: Any, worlds: int | None = None) -> Array:
        """Read one number, one per joint, or those per world, as `(worlds or 1, joints)`."""
        shapes = [(), self.shape] + ([] if worlds is None else [(worlds, *self.shape)])
        array = checks.numbers(what, value, *dict.fromkeys(shapes))
        return array.reshape(-1, len(self) if array.ndim else 1) + np.zeros(len(self))

    def positive(self, what: str, value: Any, worlds: int | None = None) -> Array:
        array = self.numbers(what, value, worlds)
        if (array <= 0).any():
            raise ValueError(f"{what} is {value!r}; give more than zero")
        return array

    def shown(self, array: np.ndarray) -> Any:
        """Drop the last axis, that of the joints, if the user named a lone joint."""
        array = array if self.shape else array[..., 0]
        return array if array.ndim else float(array)


def float_array(what: str, value: Any) -> Array:
    """Copy an array of any length as float64. Errors do not quote it, since it may be huge."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{what} is not an array of numbers; give rows of equal length")
    return array.astype(np.float64)


def require(what: str, array: Array, good: np.ndarray, fix: str) -> None:
    """Raise for the first element that is not `good`."""
    if not good.all():
        index = np.unravel_index(good.argmin(), good.shape)
        raise ValueError(f"{what}[{', '.join(map(str, index))}] is {array[index]:g}; {fix}")


def tick_count(what: str, seconds: float, dt: float) -> int:
    """Return the number of ticks that cover a time."""
    if seconds > MAX_TICKS * dt:
        raise ValueError(
            f"{what} is {seconds:g} s, which is more than {MAX_TICKS:,} ticks of {dt:g} s; "
            "give a shorter time, in seconds"
        )
    return max(1, int(np.ceil(seconds / dt - 1e-6)))
