"""The sensors of a model file, read from the state in MuJoCo's shapes: `(worlds, numbers)`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.model import Model, Sensor
from argusjax._data.state import Samples, State
from argusjax._handles import force_sensors, frame_sensors, joint_sensors
from argusjax._handles.cell import Cell, View
from argusjax._math.interpolation import sample_weights
from argusjax._math.records import select_worlds

_DUE = 1e-3  # A sample that is due within this share of a tick is taken now.


def _clock(view: View, _: Sensor) -> jax.Array:
    state = view.cell.state
    return state.ticks[:, None].astype(state.bodies.position.dtype) * view.cell.model.dt


def _disabled(view: View, sensor: Sensor) -> jax.Array:
    return jnp.zeros((view.worlds, sensor.size), view.cell.state.bodies.position.dtype)


READERS: dict[str, Callable[[View, Sensor], Any]] = {
    **frame_sensors.READERS,
    **joint_sensors.READERS,
    **force_sensors.READERS,
    "clock": _clock,
    "disabled": _disabled,
}


def read_sensor(view: View, sensor: Sensor) -> Any:
    model, whole = view.cell.model, replace(view, world=None)
    if not sensor.is_sampled:
        return view.present(_present_value(whole, sensor))
    samples = view.cell.state.sensors.samples[_sampled(model).index(sensor)]
    if not sensor.delay:
        fresh = _present_value(whole, sensor)
        return view.present(select_worlds(samples.wait < _DUE, fresh, samples.values[:, 0]))
    ages = samples.ages.astype(samples.values.dtype)
    weights = sample_weights(ages, sensor.delay / model.dt, sensor.order)
    return view.present((weights[..., None] * samples.values).sum(axis=1))


def sample_sensors(model: Model, state: State) -> State:
    """Take the samples that are due as a tick begins, and age them all by that tick."""
    if not (sensors := _sampled(model)):
        return state
    sampled = partial(_with_sample, View(Cell(model, state)))
    samples = tuple(map(sampled, sensors, state.sensors.samples))
    return replace(state, sensors=replace(state.sensors, samples=samples))


def _sampled(model: Model) -> list[Sensor]:
    return [sensor for sensor in model.sensors if sensor.is_sampled]


def _with_sample(view: View, sensor: Sensor, old: Samples) -> Samples:
    values = jnp.concatenate([_present_value(view, sensor)[:, None], old.values[:, :-1]], axis=1)
    ages = jnp.pad(old.ages[:, :-1], ((0, 0), (1, 0)))
    wait = old.wait + max(sensor.period / view.cell.model.dt, 1)
    new = select_worlds(old.wait < _DUE, Samples(values, ages, wait), old)
    return Samples(new.values, new.ages + 1, new.wait - 1)


def _present_value(view: View, sensor: Sensor) -> Any:
    value = READERS[sensor.kind](view, sensor)
    return jnp.clip(value, -sensor.cutoff, sensor.cutoff) if sensor.cutoff else value
