"""Checks that no behaviour writes to a motor which the search is meant to command."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.model import Behavior
from argusjax._handles.behavior import run_behaviors
from argusjax._simulation import Simulation


class Settings(NamedTuple):
    """Each array is `(..., worlds, joints)`."""

    command: Any
    others: list[Any]


def settings(sim: Simulation, joints: tuple[str, ...], by_force: Any) -> Settings:
    index = np.array([sim.model.topology.joint_index(name) for name in joints])
    motors = jax.tree.map(lambda array: array[:, index], sim.state.motors)
    gains = [motors.stiffness, motors.damping, motors.force_scaled, motors.hold]
    if sim.model.topology.servos:
        gains.append(sim.state.parameters.integral_gain[:, index])
    return Settings(
        jnp.where(by_force, motors.direct_force, motors.target),
        [motors.mode, motors.max_force, motors.max_speed, *gains],
    )


def differ(before: Settings, after: Settings) -> jax.Array:
    return jax.tree.reduce(jnp.logical_or, jax.tree.map(jnp.not_equal, before, after))


def refuse_at_start(sim: Simulation, joints: tuple[str, ...], by_force: bool) -> None:
    """Try each behaviour on the present state, which needs no physics compiled."""
    for behavior in sim.model.behaviors:
        after = jax.jit(run_behaviors)(replace(sim.model, behaviors=(behavior,)), sim.state)
        pair = (settings(sim.with_state(state), joints, by_force) for state in (sim.state, after))
        refuse(sim, [behavior], joints, np.asarray(differ(*pair))[None])


def refuse(
    sim: Simulation, suspects: Sequence[Behavior], joints: tuple[str, ...], overwritten: np.ndarray
) -> None:
    """Raise if any of `overwritten`, which is `(ticks, worlds, joints)`, is true."""
    if not overwritten.any():
        return
    tick, _, joint = np.argwhere(overwritten)[0]
    bodies = dict.fromkeys(repr(sim.model.topology.bodies[each.body].name) for each in suspects)
    raise ValueError(
        f"a behaviour of {' or '.join(bodies)} overwrites the motor of joint {joints[joint]!r} "
        f"in tick {tick + 1}, so the scene would not run with the values being tried; "
        "give a scene without that behaviour, and put the result into it afterwards"
    )
