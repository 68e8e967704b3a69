"""The sensors of contact, and of the load between a body and its parent."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from argusjax._data.model import Sensor
from argusjax._handles.cell import View
from argusjax._handles.entity import Entity
from argusjax._handles.frame_sensors import fixed_frame, subject_frame
from argusjax._handles.frames import body_motion
from argusjax._handles.shape import ShapeHandle
from argusjax._handles.touchable import Touchable
from argusjax._math.indexing import NONE
from argusjax._math.quaternion import Quat
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


def _touch(view: View, sensor: Sensor) -> Any:
    touches = [each.name for each in view.cell.model.sensors if each.kind == "touch"]
    return view.cell.state.sensors.touch[:, touches.index(sensor.name), None]


def _contact(view: View, sensor: Sensor) -> Any:
    one, *other = (_touchable(view, *subject) for subject in sensor.subjects)
    return one.touching(*other)[:, None].astype(view.cell.state.bodies.position.dtype)


def _touchable(view: View, sort: str, name: str) -> Touchable:
    tree = view.cell.model.topology
    if sort == "shape":
        return ShapeHandle(view, tree.shape_indices[name])
    return Entity(view, tree.body_index(name))


def _load(view: View, sensor: Sensor) -> Any:
    """Read the load that the parent puts on a site's body.

    That is the reaction of the body's joint. A body that is fixed to the world has none. Its
    subjects are then the bodies that are fixed with it, and the joints that those carry.
    """
    model, state, (site, owner) = view.cell.model, view.cell.state, subject_frame(view, sensor)
    tree = model.topology
    joints = [tree.joint_index(name) for sort, name in sensor.subjects if sort == "joint"]
    fixed = sensor.frames
    if fixed and tree.bodies[owner].motion == "dynamic":
        # The scene has since been mounted on something that moves.
        joints, fixed = [tree.links[tree.body_links[owner]].joint], ()

    # The loads are means over the last tick, so they belong to the poses at its middle.
    back = model.dt / 2
    point = site.position - site.velocity * back
    total = Spatial.full(jnp.zeros_like(point.x))
    for joint in (each for each in joints if each != NONE):
        body = body_motion(state, tree.joints[joint].body)
        arm = body.orientation.rotate(Vec3.of(state.mounts.anchor[:, joint]))
        anchor = body.position + arm - (body.velocity + body.spin.cross(arm)) * back
        reaction = state.joints.reaction_torque[:, joint], state.joints.reaction_force[:, joint]
        total += Spatial(*map(Vec3.of, reaction)).force_from(anchor - point)
    for center in fixed:
        index = tree.body_index(center.body or "")
        entity = Entity(view, index)
        weight = Vec3.of(state.parameters.gravity) * entity.mass
        torque = (fixed_frame(view, center).position - point).cross(weight)
        contact = Vec3.of(entity.contact_force)
        if sensor.kind == "torque":
            about_origin = state.sensors.contact_torque[:, index]
            torque += Vec3.of(about_origin) - point.cross(contact)
        total -= Spatial(torque, weight + contact)
    axes = Quat.turn(site.spin * -back) * site.orientation
    return axes.inverse().rotate(total.linear if sensor.kind == "force" else total.angular).array()


READERS: dict[str, Callable[[View, Sensor], Any]] = {
    "touch": _touch,
    "contact": _contact,
    "force": _load,
    "torque": _load,
}
