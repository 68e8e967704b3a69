"""A servo's response to three steps, in closed form, logged with several kinds of noise."""

import numpy as np
from scipy.signal import lfilter

from argusjax.tune import Run

TRUTH = {"hinge.stiffness": 64.0, "hinge.damping": 8.0}
TIMES = np.arange(160) / 120
NOISE = 0.005


def correlated(random, count, memory):
    """Stationary AR(1) noise of unit variance, in which neighbours correlate by `memory`."""
    shocks = random.standard_normal(count) * np.r_[1, np.full(count - 1, np.sqrt(1 - memory**2))]
    return lfilter([1], [1, -memory], shocks)


def response(stiffness, damping, position=0.0, velocity=0.0):
    """Return the commands and the positions."""
    a, b = np.roots([1, damping, stiffness]).astype(complex)

    def free(times, position, velocity):
        fast, slow = (velocity - b * position), (velocity - a * position)
        return ((fast * np.exp(a * times) - slow * np.exp(b * times)) / (a - b)).real

    commands, positions = np.zeros(len(TIMES)), free(TIMES, position, velocity)
    for row, step in ((0, 0.5), (60, -0.8), (110, 0.6)):
        commands[row:] += step
        positions[row:] += step + free(TIMES[row:] - TIMES[row], -step, 0)
    return commands, positions


def noisy_run(
    seed, *, noise=NOISE, memory=0.0, first=1.0, velocity=0.0, start=lambda positions, random: {}
):
    """The first sample has `first` times the others' noise. `start` gives the run's keywords."""
    random = np.random.default_rng(seed)
    commands, positions = response(*TRUTH.values(), 0.1, velocity)
    errors = noise * correlated(random, len(TIMES), memory)
    errors[0] *= first
    return Run(TIMES, commands, positions + errors, **start(positions + errors, random))


def _copied(positions, random):
    return {"start_position": positions[0]}


def _measured(positions, random):
    position, velocity = random.normal((0.1, 1.0), (NOISE, 0.1))
    return {"start_position": position, "start_velocity": velocity}


def _differenced(positions, random):
    return {"start_velocity": (positions[1] - positions[0]) / TIMES[1]}


KINDS = {
    "white": {},
    "correlated": {"memory": 0.9},
    "slow": {"memory": 0.98},
    "wild first sample": {"first": 10, "memory": 0.9},
    "start copied from the first sample": {"first": 10, "start": _copied},
    "measured start": {"velocity": 1.0, "start": _measured},
    "differenced velocity": {"velocity": 1.0, "memory": 0.9, "start": _differenced},
    "fitted velocity": {
        "velocity": 1.0,
        "memory": 0.9,
        "start": lambda *_: {"start_velocity": None},
    },
    "moving but said to rest": {"velocity": 1.0, "memory": 0.9},
}
