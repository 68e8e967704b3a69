"""The sensors of a frame's motion, of what lies ahead of it, and of a subtree's momentum."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.model import Sensor
from argusjax._data.state import UNLIMITED
from argusjax._data.tendons import Frame
from argusjax._dynamics.edits.teleport import FrameMotion
from argusjax._dynamics.forces.zones import meets
from argusjax._handles.cell import View
from argusjax._handles.entity import Entities
from argusjax._handles.frames import body_motion, fixed_in
from argusjax._handles.rays import cast
from argusjax._handles.site import Site
from argusjax._math.indexing import NONE
from argusjax._math.quaternion import IDENTITY
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Sym3, Vec3

# A ray comes back from this far (m) before its hit, and leaves a shape within this distance.
_BACKED_OFF, _WIDEST = 1e-4, 10.0
_NOTHING = Vec3(0.0, 0.0, 0.0)
_OF_SITES = {"gyro": "gyro", "velocimeter": "local_velocity", "accelerometer": "accelerometer"}
_OF_FRAMES = {
    "framepos": lambda frame: frame.position,
    "framequat": lambda frame: frame.orientation,
    "framexaxis": lambda frame: frame.orientation.rotate(Vec3(1.0, 0.0, 0.0)),
    "frameyaxis": lambda frame: frame.orientation.rotate(Vec3(0.0, 1.0, 0.0)),
    "framezaxis": lambda frame: frame.orientation.rotate(Vec3(0.0, 0.0, 1.0)),
    "framelinvel": lambda frame: frame.velocity,
    "frameangvel": lambda frame: frame.spin,
}


def fixed_frame(view: View, frame: Frame) -> FrameMotion:
    state, tree = view.cell.state, view.cell.model.topology
    body = body_motion(state, NONE if frame.body is None else tree.body_index(frame.body))
    dtype = state.bodies.position.dtype
    return fixed_in(body, jnp.array(frame.position, dtype), jnp.array(frame.orientation, dtype))


def subject_frame(view: View, sensor: Sensor, place: int = 0) -> tuple[FrameMotion, int]:
    """Return the frame of one of the sensor's subjects, and the body that it is on."""
    model, state, (sort, name) = view.cell.model, view.cell.state, sensor.subjects[place]
    tree = model.topology
    if sort == "site":
        site = tree.site_index(name)
        return Site(view, site)._frame_motion(), tree.sites[site].body
    if sort == "frame":
        frame = sensor.frames[place]
        return fixed_frame(view, frame), NONE if frame.body is None else tree.body_index(frame.body)
    if sort == "shape":
        shape = tree.shape_indices[name]
        body, geometry = tree.shapes[shape].body, model.geometry
        pose = geometry.position[shape], geometry.orientation[shape]
        return fixed_in(body_motion(state, body), *pose), body
    body = tree.body_index(name)
    if sort == "center":
        return _centers(view, body, sensor.frames[place] if sensor.frames else Frame()), body
    return body_motion(state, body), body


def _centers(view: View, body: Any, axes: Frame) -> FrameMotion:
    state = view.cell.state
    turn: jax.Array = jnp.array(axes.orientation, state.bodies.position.dtype)
    return fixed_in(body_motion(state, body), state.parameters.center_of_mass[:, body], turn)


def _of_site(view: View, sensor: Sensor) -> Any:
    site = Site(view, view.cell.model.topology.site_index(sensor.subjects[0][1]))
    return getattr(site, _OF_SITES[sensor.kind])


def _of_frame(view: View, sensor: Sensor) -> Any:
    frame, *reference = (subject_frame(view, sensor, k)[0] for k in range(len(sensor.subjects)))
    if reference:
        frame = frame.following(reference[0], FrameMotion(_NOTHING, IDENTITY, _NOTHING, _NOTHING))
    return _OF_FRAMES[sensor.kind](frame).array()


def _acceleration(view: View, sensor: Sensor) -> Any:
    """Like an accelerometer's, the linear acceleration has gravity taken off."""
    state, (frame, body) = view.cell.state, subject_frame(view, sensor)
    mean = state.sensors.accelerations
    own = Spatial.of(jnp.zeros((view.worlds, 6), mean.dtype) if body == NONE else mean[:, body])
    if sensor.kind == "frameangacc":
        return own.angular.array()
    arm = frame.position - body_motion(state, body).position
    # The mean belongs to the middle of the last tick.
    spin = frame.spin - own.angular * (view.cell.model.dt / 2)
    arm -= spin.cross(arm) * (view.cell.model.dt / 2)
    linear = own.motion_at(arm).linear + spin.cross(spin.cross(arm))
    return linear.array() - state.parameters.gravity


def _magnetometer(view: View, sensor: Sensor) -> Any:
    return (
        subject_frame(view, sensor)[0].orientation.inverse().rotate(Vec3(*sensor.numbers)).array()
    )


def _rangefinder(view: View, sensor: Sensor) -> Any:
    """The numbers choose among MuJoCo's six fields. The further subjects are bodies to pass."""
    frame = subject_frame(view, sensor)[0]
    origin, heading = frame.position.array(), _OF_FRAMES["framezaxis"](frame).array()
    passed = [name for _, name in sensor.subjects[1:]]
    ahead = cast(view, origin, heading, UNLIMITED, passed, None)
    # MuJoCo's ray also hits a shape that it starts in, which a ray that comes back finds.
    far = jnp.clip(ahead.distance - _BACKED_OFF, 0, _WIDEST)
    back = cast(view, origin + heading * far[:, None], -heading, far, passed, None)
    leaves = (back.hit & (far - back.distance > _BACKED_OFF))[:, None]
    hit = leaves | ahead.hit[:, None]
    distance = jnp.where(leaves, (far - back.distance)[:, None], ahead.distance[:, None])
    distance, heading = jnp.where(hit, distance, -1), jnp.where(hit, heading, 0)
    point, normal = jnp.where(hit, origin + heading * distance, 0), back.normal
    fields = distance, heading, origin, point, jnp.where(leaves, normal, ahead.normal), distance
    return jnp.concatenate([fields[int(field)] for field in sensor.numbers], axis=1)


def _inside(view: View, sensor: Sensor) -> Any:
    assert sensor.zone is not None
    zone, point = fixed_frame(view, sensor.zone.frame), subject_frame(view, sensor)[0].position
    local = zone.orientation.inverse().rotate(point - zone.position)
    return meets([sensor.zone], local, local * 0)[:, None].astype(local.x.dtype)


def _of_subtree(view: View, sensor: Sensor) -> Any:
    """The subjects are the bodies, and the frames their centres as the file has them."""
    state, tree = view.cell.state, view.cell.model.topology
    index = np.array([tree.body_index(name) for _, name in sensor.subjects])
    mass, center = Entities(view, index.tolist()).mass, state.parameters.center_of_mass[:, index]
    if sensor.frames:
        fixed = ~tree.bodies_are("dynamic")[index, None]
        center = jnp.where(fixed, np.array([f.position for f in sensor.frames], mass.dtype), center)
    parts = fixed_in(body_motion(state, index), center, jnp.array([1, 0, 0, 0], mass.dtype))
    total = partial(jax.tree.map, lambda part: part.sum(axis=1, keepdims=True))
    share = mass / jnp.maximum(total(mass), 1e-15)
    position, velocity = total((parts.position * share, parts.velocity * share))
    if sensor.kind != "subtreeangmom":
        return (position if sensor.kind == "subtreecom" else velocity).array()[:, 0]
    inertia, turn = Sym3.of(state.parameters.inertia[:, index]), parts.orientation
    own = turn.rotate(inertia @ turn.inverse().rotate(parts.spin))
    orbit = (parts.position - position).cross((parts.velocity - velocity) * mass)
    return total(own + orbit).array()[:, 0]


READERS: dict[str, Callable[[View, Sensor], Any]] = {
    **dict.fromkeys(_OF_SITES, _of_site),
    **dict.fromkeys(_OF_FRAMES, _of_frame),
    **dict.fromkeys(("framelinacc", "frameangacc"), _acceleration),
    **dict.fromkeys(("subtreecom", "subtreelinvel", "subtreeangmom"), _of_subtree),
    "magnetometer": _magnetometer,
    "rangefinder": _rangefinder,
    "insidesite": _inside,
}
