"""The sensors of a model file, read from the state in MuJoCo's shapes: `(worlds, numbers)`."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.model import Sensor
from argusjax._dynamics.edits.teleport import FrameMotion
from argusjax._handles.cell import View
from argusjax._handles.entity import Entities, Entity
from argusjax._handles.frames import body_motion, fixed_in
from argusjax._handles.joint import Joint
from argusjax._handles.shape import ShapeHandle
from argusjax._handles.site import Site
from argusjax._handles.touchable import Touchable
from argusjax._math.quaternion import IDENTITY
from argusjax._math.vector import Vec3

_OF_SITES = {"gyro": "gyro", "velocimeter": "local_velocity", "accelerometer": "accelerometer"}
_OF_JOINTS = {"jointpos": "position", "jointvel": "velocity"}
_OF_FRAMES = {
    "framepos": lambda frame: frame.position,
    "framequat": lambda frame: frame.orientation,
    "framexaxis": lambda frame: frame.orientation.rotate(Vec3(1.0, 0.0, 0.0)),
    "frameyaxis": lambda frame: frame.orientation.rotate(Vec3(0.0, 1.0, 0.0)),
    "framezaxis": lambda frame: frame.orientation.rotate(Vec3(0.0, 0.0, 1.0)),
    "framelinvel": lambda frame: frame.velocity,
    "frameangvel": lambda frame: frame.spin,
}
_OF_SUBTREES = {"subtreecom": "position", "subtreelinvel": "velocity"}
KINDS = (*_OF_SITES, *_OF_JOINTS, *_OF_FRAMES, *_OF_SUBTREES, "contact")


def read_sensor(view: View, sensor: Sensor) -> Any:
    whole = replace(view, world=None)
    return view.present(_reading(whole, sensor))


def _reading(view: View, sensor: Sensor) -> Any:
    tree, state, kind = view.cell.model.topology, view.cell.state, sensor.kind
    names = [name for _, name in sensor.subjects]
    if kind in _OF_SITES:
        return getattr(Site(view, tree.site_index(names[0])), _OF_SITES[kind])
    if kind in _OF_JOINTS:
        return getattr(Joint(view, tree.joint_index(names[0])), _OF_JOINTS[kind])[:, None]
    if kind in _OF_SUBTREES:
        index = np.array(list(map(tree.body_index, names)))
        mass = Entities(view, index.tolist()).mass[..., None]
        parts = getattr(_centers(view, index), _OF_SUBTREES[kind]).array()
        return jnp.sum(parts * mass, axis=1) / jnp.maximum(mass.sum(axis=1), 1e-15)
    if kind == "contact":
        one, *other = (_touchable(view, *subject) for subject in sensor.subjects)
        return one.touching(*other)[:, None].astype(state.bodies.position.dtype)
    frame, *reference = (_frame(view, *subject) for subject in sensor.subjects)
    if reference:
        nothing = Vec3(0.0, 0.0, 0.0)
        frame = frame.following(reference[0], FrameMotion(nothing, IDENTITY, nothing, nothing))
    return _OF_FRAMES[kind](frame).array()


def _centers(view: View, body: Any) -> FrameMotion:
    state = view.cell.state
    upright: jax.Array = jnp.array([1, 0, 0, 0], state.bodies.position.dtype)
    return fixed_in(body_motion(state, body), state.parameters.center_of_mass[:, body], upright)


def _frame(view: View, sort: str, name: str) -> FrameMotion:
    model, tree = view.cell.model, view.cell.model.topology
    if sort == "site":
        return Site(view, tree.site_index(name))._frame_motion()
    if sort == "center":
        return _centers(view, tree.body_index(name))
    if sort == "body":
        return body_motion(view.cell.state, tree.body_index(name))
    shape = tree.shape_indices[name]
    body = body_motion(view.cell.state, tree.shapes[shape].body)
    return fixed_in(body, model.geometry.position[shape], model.geometry.orientation[shape])


def _touchable(view: View, sort: str, name: str) -> Touchable:
    tree = view.cell.model.topology
    if sort == "shape":
        return ShapeHandle(view, tree.shape_indices[name])
    return Entity(view, tree.body_index(name))
