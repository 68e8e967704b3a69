"""Why a write is refused, as a number that the state can hold and as words."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np

from argusjax._backend.devices import on_host
from argusjax._data.ranges import INERTIAS, MASSES, SIZES
from argusjax._data.state import Log
from argusjax._data.topology import Topology
from argusjax._errors import RangeError

# Codes are positions in these tables, and states hold them: only append.
CALLS = (
    "joint.set_motor",
    "joint.stop_motor",
    "joint.set_limits",
    "joint.set_position",
    "joint.set_velocity",
    "joint.set_force",
    "joint.set_passive",
    "joint.attach",
    "joint.detach",
    "body.set_position",
    "body.set_orientation",
    "body.set_velocity",
    "body.set_angular_velocity",
    "body.set_mass",
    "body.apply_force",
    "body.apply_torque",
    "body.apply_impulse",
    "body.despawn",
    "body.spawn",
    "world.set_controls",
    "world.set_gravity",
    "kinematic joint.set_position",
    "kinematic joint.set_orientation",
    "kinematic joint.attach",
    "kinematic joint.detach",
    "joint.set_servo",
    "body.set_friction",
    "shape.set_friction",
    "mover.set",
    "socket.set",
    "body.set_center_of_mass",
    "shape.set_size",
)
ARGUMENTS = (
    "",
    "target",
    "max_force",
    "stiffness",
    "damping",
    "max_speed",
    "low",
    "high",
    "position",
    "velocity",
    "force",
    "friction",
    "armature",
    "orientation",
    "angular_velocity",
    "mass",
    "at",
    "torque",
    "impulse",
    "controls",
    "gravity",
    "delay",
    "integral_gain",
    "p",
    "d",
    "max_torque",
    "tolerance",
    "position_tolerance",
    "rotation_tolerance",
    "attraction_range",
    "attraction_force",
    "attraction_torque",
    "lock_distance",
    "lock_angle",
    "max_relative_speed",
    "max_relative_spin",
    "break_force",
    "break_torque",
    "center_of_mass",
    "size",
)
RULES = {
    "finite": "{name} has the value {value}; give a finite number (1e30 stands for no limit)",
    "not negative": "{name} is {value}; give zero or more",
    "positive": "{name} is {value}; give more than zero",
    "ordered": "low is {value}, which is above high; give (low, high) with low <= high",
    "mode": "the mode{text} is unknown; use 'velocity' or 'position'",
    "scaling": "the scaling{text} is unknown; use 'acceleration' or 'force'",
    "first motor": "a first motor needs max_force; pass max_force=",
    "rotation": "orientation has length {value}; give a unit quaternion (w, x, y, z)",
    "held": "joints tie it to the world or to a body that is not dynamic; "
    "move it through its joint, or detach that first",
    "anchored": "it is anchored and has no velocity; declare it with motion='kinematic'",
    "countable": "{name} is {value}; give a value within ±1e9",
    "driven": "kinematic joint {holder!r} holds it; "
    "move it through kinematic_joint({holder!r}), or detach that first",
    "delayed": "delay is {value}, above the servo's max_delay; give add_servo a larger one",
    "mass": "mass is {value}, which the precision cannot hold; "
    f"give {MASSES[0]:g} to {MASSES[1]:g} kg",
    "inertia": "mass is {value}, and the precision cannot hold the inertia that goes with it; "
    f"give a mass for which that is {INERTIAS[0]:g} to {INERTIAS[1]:g} kg·m²",
    "size": f"size has the value {{value}}; give lengths from {SIZES[0]:g} to {SIZES[1]:g} m",
}
_RADIX = 256


def code(call: str, rule: str, argument: str) -> int:
    """Never zero."""
    digits = (CALLS.index(call), list(RULES).index(rule), ARGUMENTS.index(argument))
    return 1 + int(np.ravel_multi_index(digits, (_RADIX,) * 3))


def cleared(log: Log) -> Log:
    return replace(log, refused=jnp.zeros_like(log.refused))


def report(tree: Topology, log: Log, words: dict[str, object] | None = None) -> RangeError | None:
    """The error for the first world with a refusal. `words` has arguments that are not numbers."""
    worlds = np.flatnonzero(on_host(log.refused))
    if not worlds.size:
        return None
    world = int(worlds[0])
    number, subject = on_host(log.refusal)[world]
    call, rule, argument = map(int, np.unravel_index(number - 1, (_RADIX,) * 3))
    kind, method = CALLS[call].split(".")
    if kind != "world":
        method += f" on {kind} {tree.infos(kind)[subject].name!r}"
    rule_name, value = list(RULES)[rule], on_host(log.refused_value)[world]
    reason = RULES[rule_name].format(
        name=ARGUMENTS[argument],
        value=f"{value:g}",
        holder=tree.kinematic_joints[int(value)].name if rule_name == "driven" else "",
        text=f" {words[rule_name]!r}" if words and rule_name in words else "",
    )
    others = f" and {worlds.size - 1} more" if worlds.size > 1 else ""
    return RangeError(f"{method} was refused in world {world}{others}: {reason}")
