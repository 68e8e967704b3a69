"""The joints' readings in a state, and their spread over the worlds."""

import numpy as np

from argusjax._data.state import NO_MOTOR, POSITION, TURN, UNLIMITED, VELOCITY, State
from argusjax._data.topology import Topology

QUANTITIES = (
    *("position", "target", "low", "high"),
    *("velocity", "target velocity"),
    *("motor force", "direct force", "max force"),
)
SHARES = np.array([0, 0.25, 0.5, 0.75, 1])


def axis_joints(tree: Topology) -> np.ndarray:
    return np.flatnonzero(tree.joints_are("revolute", "prismatic"))


def readings(tree: Topology, state: State) -> np.ndarray:
    """Return `(quantities, joints with an axis, worlds)` readings, with NaN for absent ones."""
    joints, motors, limits, chosen = state.joints, state.motors, state.limits, axis_joints(tree)

    def read(array: object) -> np.ndarray:
        return np.asarray(array)[:, chosen].T

    mode, limited, target = read(motors.mode), read(limits.enabled), read(motors.target)
    rows = [
        (read(joints.turns) * TURN + read(joints.coordinate), True),
        (target, mode == POSITION),
        (read(limits.low), limited),
        (read(limits.high), limited),
        (read(joints.velocity), True),
        (target, mode == VELOCITY),
        (read(joints.motor_force), mode != NO_MOTOR),
        (read(motors.direct_force), True),
        (read(motors.max_force), mode != NO_MOTOR),
    ]
    sound = read(joints.alive) & ~np.asarray(state.diverged)
    kept = [np.where(sound & has & (abs(row) < UNLIMITED / 10), row, np.nan) for row, has in rows]
    return np.array(kept, np.float32)


def spread(values: np.ndarray) -> np.ndarray:
    """Return the quantiles `SHARES` of the last axis, ignoring NaN, faster than `nanquantile`."""
    ordered = np.sort(values, axis=-1)
    ranks = np.maximum(np.sum(ordered == ordered, axis=-1, keepdims=True) - 1, 0) * SHARES
    low, high = (
        np.take_along_axis(ordered, f(ranks).astype(int), axis=-1) for f in (np.floor, np.ceil)
    )
    return np.asarray(low + (high - low) * (ranks % 1), np.float32)
