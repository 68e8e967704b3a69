"""A scene's declarations as JSON, and back.

Each record is stored under the names of its fields. So these classes' fields are part of the
format: one may be added with a default, and renaming or removing one needs a migration.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from argusjax._archive.behaviors import described
from argusjax._data import forces, tendons
from argusjax._data.actuators import Actuator, MuscleCurve
from argusjax._data.compliance import ComplianceInfo
from argusjax._data.model import Sensor
from argusjax._scene import declarations as parts
from argusjax._scene import movers, shapes
from argusjax._scene.declarations import Declarations
from argusjax._scene.meshes import Mesh
from argusjax._scene.triangles import Triangles

_RECORDS: dict[str, Any] = {
    "scene": Declarations,
    "body": parts.BodyDeclaration,
    "mesh": Triangles,
    "joint": parts.JointDeclaration,
    "mount": parts.Mount,
    "compliance": ComplianceInfo,
    "kinematic joint": parts.KinematicJointDeclaration,
    "site": parts.SiteDeclaration,
    "tendon": parts.TendonDeclaration,
    "servo": parts.ServoDeclaration,
    "socket": parts.SocketDeclaration,
    "group": parts.GroupDeclaration,
    "discovery": parts.Discovery,
    "contact rules": parts.FileContacts,
    "geom rules": parts.FileGeom,
    "pair rules": parts.FilePair,
    "keyframe": parts.Keyframe,
    "actuator": Actuator,
    "muscle curve": MuscleCurve,
    "sensor": Sensor,
    "frame": tendons.Frame,
    "measure": tendons.Measure,
    "file forces": forces.FileForces,
    "drag": forces.Drag,
    "joint cap": forces.JointCap,
    "zone": forces.Zone,
    "plane": shapes.Plane,
    "heightfield": shapes.Heightfield,
    "sphere": shapes.Sphere,
    "box": shapes.Box,
    "cylinder": shapes.Cylinder,
    "capsule": shapes.Capsule,
    "ellipsoid": shapes.Ellipsoid,
    "solid mesh": Mesh,
    "BodyPosition": movers.BodyPosition,
    "BodyGyro": movers.BodyGyro,
    "BodyVelocity": movers.BodyVelocity,
    "BodyForce": movers.BodyForce,
    "BodyThrust": movers.BodyThrust,
}
_NAMES = {kind: name for name, kind in _RECORDS.items()}
_INLINE = 64  # An array with more elements than this is stored as a member of the archive.


def encoded_scene(scene: Declarations, arrays: dict[str, np.ndarray]) -> Any:
    """Return a scene as JSON data, and add its large arrays to `arrays`."""

    def encoded(value: Any) -> Any:
        kind: Any = next((base for base in type(value).__mro__ if base in _NAMES), None)
        if kind is not None:
            names = [f.name for f in fields(kind)] if is_dataclass(kind) else kind._fields
            return {_NAMES[kind]: {name: encoded(getattr(value, name)) for name in names}}
        if isinstance(value, np.ndarray) and value.size > _INLINE:
            arrays[member := f"scene/{len(arrays)}"] = value
            return {"member": member}
        if isinstance(value, np.ndarray):
            return {"array": [value.dtype.name, value.shape, value.ravel().tolist()]}
        if isinstance(value, dict):
            return {"dict": [[encoded(key), encoded(each)] for key, each in value.items()]}
        if isinstance(value, list):
            return {"list": list(map(encoded, value))}
        if isinstance(value, tuple):
            return list(map(encoded, value))
        return value.item() if isinstance(value, np.generic) else value

    return encoded(replace(scene, behaviors=described(scene.behaviors)))


def decoded_scene(data: Any, member: Callable[[str], np.ndarray]) -> Declarations:
    """Rebuild a scene from JSON data. Its behaviours are names, not yet functions."""

    def decoded(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(decoded, value))
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "member":
            return member(content)
        if tag == "array":
            return np.array(content[2], content[0]).reshape(content[1])
        if tag in ("list", "dict"):
            return (list if tag == "list" else dict)(map(decoded, content))
        values = {name: decoded(each) for name, each in content.items()}
        record = _RECORDS[tag](**values)
        if is_dataclass(record) and values.get("orientation") is not None:
            # Normalising the quaternion a second time could change its last bit.
            object.__setattr__(record, "orientation", values["orientation"])
        return record

    scene = decoded(data)
    if not isinstance(scene, Declarations):
        raise TypeError("it has no scene")
    return scene
