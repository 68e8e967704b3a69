"""The numbers that a search may vary, and how they are written to a simulation."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from argusjax._errors import UnknownName
from argusjax._simulation import Simulation

MOTOR = ("stiffness", "damping", "max_force", "max_speed")
SERVO = ("delay", "integral_gain")
PASSIVE = ("friction", "armature", "passive_stiffness", "passive_damping")


class Parameter(NamedTuple):
    owner: str
    quantity: str

    def __str__(self) -> str:
        return f"{self.owner}.{self.quantity}"


def named(sim: Simulation, name: str, motors: Iterable[str]) -> Parameter:
    """Find the parameter called `"owner.quantity"`. `motors` lists the driven joints."""
    tree = sim.model.topology
    known = {
        str(parameter): parameter
        for owners, quantities in (
            (tree.joint_indices, MOTOR + SERVO + PASSIVE),
            (tree.body_indices, ("mass", "contact_friction")),
            (tree.shape_indices, ("contact_friction",)),
        )
        for parameter in (Parameter(owner, each) for owner in owners for each in quantities)
    }
    if name not in known:
        raise UnknownName("parameter", name, known)
    owner, quantity = parameter = known[name]
    if quantity in MOTOR + SERVO and owner not in motors:
        raise ValueError(
            f"{name!r} belongs to a motor, but no logged command drives one on {owner!r}; list "
            "that joint with mode 'position' or 'velocity', or for the joint's own spring and "
            "damper use 'passive_stiffness' and 'passive_damping'"
        )
    if quantity in SERVO:
        require_servo(sim, owner, repr(name))
    if quantity in PASSIVE and sim.joint(owner).kind == "fixed":
        raise ValueError(f"{name!r} belongs to a fixed joint, which has none; leave it out")
    return parameter


def require_servo(sim: Simulation, joint: str, what: str) -> None:
    if sim.joint(joint).servo is None:
        raise ValueError(
            f"{what} needs a servo on joint {joint!r}; call scene.add_servo({joint!r}) first"
        )


def write(sim: Simulation, parameters: tuple[Parameter, ...], values: Any) -> None:
    """Write `(worlds, parameters)` values. "position" and "velocity" are a joint's."""
    for quantity in dict.fromkeys(parameter.quantity for parameter in parameters):
        columns = [k for k, parameter in enumerate(parameters) if parameter.quantity == quantity]
        owners, value = [parameters[k].owner for k in columns], values[:, columns]
        if quantity == "contact_friction":
            for k, owner in enumerate(owners):
                (sim.find(owner) or sim.shape(owner)).set_friction(value[:, k])
        elif quantity == "mass":
            sim.entities(owners).set_mass(value)
        elif quantity in MOTOR:
            joints = sim.joints(owners)
            assert joints.motor is not None
            joints.set_motor(joints.motor.target, **{quantity: value})
        elif quantity in SERVO:
            sim.joints(owners).set_servo(**{quantity: value})
        elif quantity in PASSIVE:
            sim.joints(owners).set_passive(**{quantity.removeprefix("passive_"): value})
        else:
            getattr(sim.joints(owners), f"set_{quantity}")(value)
