"""What each write to a body does to the state. Values are `(1 or worlds, 1 or bodies, ...)`."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.ranges import INERTIAS, MASSES, REPRESENTABLE
from argusjax._data.removal import without
from argusjax._data.state import State
from argusjax._dynamics.edits.impulses import apply_impulses
from argusjax._dynamics.edits.teleport import placed_by_joints
from argusjax._handles.assemblies import assemblies, carried_along, far_ends, holders
from argusjax._handles.single_world import edited
from argusjax._handles.write import Write, using
from argusjax._math.indexing import NONE, rows
from argusjax._math.quaternion import Quat
from argusjax._math.records import select_worlds
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

Optional = jax.Array | None


def _checked_motion(write: Write, motion: dict[str, Optional]) -> dict[str, Optional]:
    write.require_finite(**motion)
    for name in ("velocity", "angular_velocity"):
        if (value := motion.get(name)) is not None:
            write.refuse(write.tree.bodies_are("anchored") & (value != 0).any(axis=2), "anchored")
    if (orientation := motion.get("orientation")) is None:
        return motion
    return {**motion, "orientation": write.unit_orientation(orientation)}


def move(write: Write, state: State, *, jointed: bool, bases: bool, **motion: Optional) -> State:
    """Write a pose or a velocity.

    `jointed` says that one of the dynamic bodies among these has a joint. `bases` says the same of
    the bodies that are not dynamic.
    """
    tree = write.tree
    motion = _checked_motion(write, motion)
    if jointed:
        labels = assemblies(tree, state)
        if tree.of_joints("hidden").any():
            holder = holders(tree, state)
            write.refuse(holder != NONE, "driven", value=holder)
        write.refuse(tree.bodies_are("dynamic") & (labels == NONE), "held")
    bodies = write.put(state.bodies, **motion)
    if jointed:
        bodies = carried_along(state.bodies, bodies, labels, jnp.where(write.mask, write.order, -1))
    state = replace(state, bodies=bodies)
    if not bases:
        return state
    if "position" in motion or "orientation" in motion:
        return edited(placed_by_joints, tree, state, write.mask)
    # A change in the velocity of a kinematic body gives an impulse to all that is jointed to it.
    return edited(apply_impulses, tree, state, write.mask, None)


def spawn(write: Write, state: State, **motion: Optional) -> State:
    write.skip(state.bodies.alive)
    motion = _checked_motion(write, motion)
    return replace(state, bodies=write.put(state.bodies, alive=True, **motion))


def despawn(write: Write, state: State) -> State:
    tree = write.tree
    write.skip(~state.bodies.alive)
    bodies = write.put(state.bodies, alive=False, velocity=0, angular_velocity=0, force=0, torque=0)
    ends = (rows(write.mask.T, end) for end in (tree.of_joints("body"), far_ends(tree, state)))
    joints = without(state.joints, jnp.logical_or(*ends).T)
    holding = state.kinematic_joints.alive & ~write.mask[:, tree.of_kinematic_joints("body")]
    kinematic_joints = replace(state.kinematic_joints, alive=holding)
    return replace(state, bodies=bodies, joints=joints, kinematic_joints=kinematic_joints)


def set_mass(write: Write, state: State, *, mass: jax.Array) -> State:
    write.require_finite(mass=mass)
    write.refuse(mass <= 0, "positive", "mass", mass)
    old = state.parameters
    per_kilogram = old.inertia / jnp.where(old.mass > 0, old.mass, 1)[..., None]
    dynamic, moments = write.tree.bodies_are("dynamic"), per_kilogram[..., :3].sum(axis=2)
    for rule, scale, (least, most) in (("mass", 1.0, MASSES), ("inertia", moments, INERTIAS)):
        # A file's all but massless link may stay so.
        low = jnp.where(dynamic & (old.mass * scale >= least), least, REPRESENTABLE[0])
        new, high = mass * scale, np.where(dynamic, most, REPRESENTABLE[1]).astype(mass.dtype)
        write.refuse((new > high) | ((new < low) & (scale > 0)), rule, "mass", mass)
    inertia = per_kilogram * jnp.where(write.mask, mass, 0)[..., None]
    return replace(state, parameters=write.put(old, mass=mass, inertia=inertia))


@using("parameters")
def set_center_of_mass(write: Write, state: State, *, center_of_mass: jax.Array) -> State:
    write.require_finite(center_of_mass=center_of_mass)
    write.skip(~write.tree.bodies_are("dynamic"))
    return replace(state, parameters=write.put(state.parameters, center_of_mass=center_of_mass))


def _about_center(write: Write, state: State, force: jax.Array, at: Optional) -> list[jax.Array]:
    """A force at a world point, as a force and a torque at each addressed centre of mass."""
    bodies = state.bodies
    nothing = jnp.zeros_like(bodies.force)
    force = select_worlds(write.mask, force, nothing)
    if at is None:
        return [force, nothing]
    center = Quat.of(bodies.orientation).rotate(Vec3.of(state.parameters.center_of_mass))
    lever = Vec3.of(select_worlds(write.mask, at, nothing) - bodies.position) - center
    return [force, lever.cross(Vec3.of(force)).array()]


def _address_movable(write: Write, state: State, **values: Optional) -> None:
    write.skip(~state.bodies.alive)
    write.require_finite(**values)
    write.skip(~write.tree.bodies_are("dynamic"))


def apply_force(write: Write, state: State, *, force: jax.Array, at: Optional) -> State:
    _address_movable(write, state, force=force, at=at)
    force, torque = _about_center(write, state, force, at)
    old = state.bodies
    return replace(
        state, bodies=write.put(old, force=old.force + force, torque=old.torque + torque)
    )


def apply_torque(write: Write, state: State, *, torque: jax.Array) -> State:
    _address_movable(write, state, torque=torque)
    return replace(state, bodies=write.put(state.bodies, torque=state.bodies.torque + torque))


def apply_impulse(write: Write, state: State, *, impulse: jax.Array, at: Optional) -> State:
    _address_movable(write, state, impulse=impulse, at=at)
    if not write.tree.links:
        return state
    linear, angular = _about_center(write, state, impulse, at)
    impulses = Spatial(Vec3.of(angular), Vec3.of(linear))
    return edited(apply_impulses, write.tree, state, write.mask, impulses)
