"""Kinematic targets: the hidden bodies that kinematic joints make their bodies follow."""

from dataclasses import replace

import numpy as np

from argusjax._data.topology import KinematicJointInfo
from argusjax._math.indexing import NONE
from argusjax._scene.declarations import (
    BodyDeclaration,
    Declarations,
    JointDeclaration,
    unused_name,
)


def with_kinematic_targets(
    scene: Declarations,
) -> tuple[Declarations, tuple[KinematicJointInfo, ...]]:
    """Return a copy of the scene with the hidden bodies and joints after the user's."""
    bodies, joints, infos = dict(scene.bodies), dict(scene.joints), []
    index = {name: k for k, name in enumerate(bodies)}
    for name, held in scene.kinematic_joints.items():
        body, target = bodies[held.body], unused_name(name, bodies)
        joint = len(joints) if held.max_force is None else NONE
        infos.append(
            KinematicJointInfo(name, index[held.body], len(bodies), joint, held.control_orientation)
        )
        bodies[target] = BodyDeclaration(
            motion="kinematic",
            shapes=(),
            mass=0.0,
            center_of_mass=np.zeros(3),
            inertia=np.zeros((3, 3)),
            position=body.position,
            orientation=body.orientation,
            hidden=True,
        )
        if joint != NONE:
            joints[unused_name(name, joints)] = JointDeclaration(
                kind="fixed" if held.control_orientation and held.max_torque is None else "ball",
                body=held.body,
                connected_to=target,
                anchor=body.position,
                axis=np.array([0.0, 0, 1]),
                hidden=True,
            )
    return replace(scene, bodies=bodies, joints=joints), tuple(infos)
