"""Rigid bodies and motorised joints in thousands of worlds at once, in JAX."""

from argusjax import quat, terrain
from argusjax._data.model import Model
from argusjax._data.state import State
from argusjax._errors import RangeError
from argusjax._handles.behavior import Context
from argusjax._handles.control import IKSolution
from argusjax._handles.entity import Entities, Entity
from argusjax._handles.joint import Joint, Joints, Motor
from argusjax._handles.kinematic_joint import KinematicJoint
from argusjax._handles.mover import Mover
from argusjax._handles.rays import RayHits
from argusjax._handles.shape import ShapeHandle, Shapes
from argusjax._handles.site import Site, Sites
from argusjax._handles.socket import Socket
from argusjax._handles.socket_group import SocketGroup
from argusjax._handles.world import World
from argusjax._io.mjcf import load_mjcf
from argusjax._io.urdf import load_urdf
from argusjax._scene.builder import Scene
from argusjax._scene.compliance import Compliance
from argusjax._scene.meshes import Mesh
from argusjax._scene.movers import BodyForce, BodyGyro, BodyPosition, BodyThrust, BodyVelocity
from argusjax._scene.shapes import Box, Capsule, Cylinder, Ellipsoid, Heightfield, Plane, Sphere
from argusjax._simulation import Simulation
from argusjax._step import step
from argusjax._view.playback import Playback, show
from argusjax._view.recording import Recording

__all__ = [
    "BodyForce",
    "BodyGyro",
    "BodyPosition",
    "BodyThrust",
    "BodyVelocity",
    "Box",
    "Capsule",
    "Compliance",
    "Context",
    "Cylinder",
    "Ellipsoid",
    "Entities",
    "Entity",
    "Heightfield",
    "IKSolution",
    "Joint",
    "Joints",
    "KinematicJoint",
    "Mesh",
    "Model",
    "Motor",
    "Mover",
    "Plane",
    "Playback",
    "RangeError",
    "RayHits",
    "Recording",
    "Scene",
    "ShapeHandle",
    "Shapes",
    "Simulation",
    "Site",
    "Sites",
    "Socket",
    "SocketGroup",
    "Sphere",
    "State",
    "World",
    "load_mjcf",
    "load_urdf",
    "quat",
    "show",
    "step",
    "terrain",
]
