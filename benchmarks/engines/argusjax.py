"""argusjax, through its public API and with its default settings."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

import argusjax as aj
from benchmarks.engines import Rollout
from benchmarks.engines._jax import Run, compiled
from benchmarks.models import TICK, Array, Model
from benchmarks.settings import Setting


def load(model: Model, substeps: int) -> aj.Scene:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.xml")
        path.write_text(model.mjcf)
        return aj.load_mjcf(path, dt=TICK, substeps=substeps)


def prepare(model: Model, setting: Setting, controls: Array) -> Rollout:
    sim = simulation(model, setting, controls.shape[1])
    whole, counts = compiled(partial(_run, model, sim), sim.state, controls), {}

    def run() -> jax.Array:
        positions, latest = whole.run()
        counts.update(latest)
        return positions

    def faults() -> dict[str, int]:
        return {name: int(each.sum()) for name, each in counts.items()}

    return replace(whole, run=run, faults=faults, backend=sim.backend)


def program(model: Model, setting: Setting, worlds: int) -> tuple[Run, Any]:
    sim = simulation(model, setting, worlds)
    return lambda state, controls: _run(model, sim, state, controls)[0], sim.state


def simulation(model: Model, setting: Setting, worlds: int) -> aj.Simulation:
    """The variant is `default`, or the name of a back end."""
    backend = "auto" if setting.variant == "default" else setting.variant
    sim = aj.Simulation(load(model, setting.substeps), worlds=worlds, backend=backend)
    if model.keyframe:
        sim.reset(keyframe=model.keyframe)
    return sim


def _run(
    model: Model, sim: aj.Simulation, state: aj.State, controls: jax.Array
) -> tuple[jax.Array, dict[str, jax.Array]]:
    def record(s: aj.Simulation) -> jax.Array:
        angles = s.joints(list(model.joints)).position
        return jnp.hstack([angles, s.entity(model.torso).position]) if model.torso else angles

    sim = sim.with_state(state)
    positions = sim.rollout(
        len(controls), control=lambda s, tick: s.set_controls(controls[tick]), record=record
    )
    overflow = sim.state.contacts.overflow
    return positions, {"worlds diverged": sim.diverged, "world-ticks overflowed": overflow}
