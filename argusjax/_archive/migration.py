"""Filling in the arrays of a state that an older file lacks.

An array that `State` has gained since format 1 takes the scene's starting value. It needs a rule
in `_DERIVED` only if that value would change how the saved run goes on.
"""

from collections.abc import Callable

import numpy as np

from argusjax._data.state import NO_MOTOR

Member = Callable[..., np.ndarray]

# A file of format 1 holds these wherever its scene has them, so one that lacks them is damaged.
_FORMAT_1 = {
    "": "ticks diverged controls accelerometers",
    "bodies": "position orientation velocity angular_velocity alive force torque",
    "joints": "alive turns coordinate velocity motor_force reaction_force reaction_torque "
    "just_broke break_count",
    "mounts": "anchor axis connected_anchor orientation",
    "balls": "orientation angular_velocity",
    "motors": "mode target max_force stiffness damping max_speed force_scaled direct_force",
    "limits": "enabled low high",
    "kinematic_joints": "alive position orientation max_force max_torque force torque",
    "contacts": "force touched overflow pairs",
    "parameters": "gravity mass center_of_mass inertia shape_friction damping stiffness "
    "spring_position friction armature break_force break_torque delay integral_gain",
    "log": "age seed ignored refused refusal refused_value",
    "servos": "mode targets integral",
    "movers": "enabled goal orientation at p d cap max_speed tolerance armed reached "
    "reached_count last_force last_torque",
    "sockets": "position orientation enabled tags position_tolerance rotation_tolerance "
    "attraction_range attraction_force attraction_torque lock_distance lock_angle "
    "max_relative_speed max_relative_spin break_force break_torque",
    "docks": "female serial just_connected connect_count spent spent_pairs limits gap "
    "closing_rate settling_ticks attracting attraction disturbance",
    "tendons": "direct_force push stiffness damping max_force",
}

# Motors were springs in format 1, and they stay so, as if they had been given `hold=False`.
_DERIVED: dict[str, Callable[[Member], np.ndarray]] = {
    "state/motors/hold": lambda member: np.zeros_like(member("state/motors/mode"), bool),
    "state/motors/hold_is_chosen": lambda member: member("state/motors/mode") != NO_MOTOR,
}


def is_newer_than(version: int, name: str) -> bool:
    """Tell whether files of this version were written without the named array of the state."""
    part, _, field = name.removeprefix("state/").rpartition("/")
    return version == 1 and part != "memory" and field not in _FORMAT_1.get(part, "").split()


def migrated(name: str, start: np.ndarray, member: Member) -> np.ndarray:
    """Return an array that the file predates. `start` is the scene's, for each world."""
    return _DERIVED[name](member) if name in _DERIVED else start
