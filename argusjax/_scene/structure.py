"""From declarations to a topology: all that a compiled step depends on."""

from dataclasses import replace

import numpy as np

from argusjax._data.geometry import ShapeInfo
from argusjax._data.movers import MoverInfo
from argusjax._data.topology import (
    BodyInfo,
    JointInfo,
    KinematicJointInfo,
    Link,
    ServoInfo,
    SiteInfo,
    Topology,
)
from argusjax._math.indexing import NONE
from argusjax._scene.budget import default_budget
from argusjax._scene.declarations import Declarations
from argusjax._scene.docks import dock_topology
from argusjax._scene.file_parts import file_parts, tendon_infos
from argusjax._scene.pairs import NO_PAIRS, find_pairs
from argusjax._scene.shapes import Sphere
from argusjax._scene.spanning import span


def topology(scene: Declarations, kinematic_joints: tuple[KinematicJointInfo, ...]) -> Topology:
    """Return the topology of a scene that already has its connections and kinematic targets."""
    bodies = tuple(BodyInfo(name, body.motion, body.hidden) for name, body in scene.bodies.items())
    index = {None: NONE} | {name: k for k, name in enumerate(scene.bodies)}
    joints: list[JointInfo] = []
    for name, joint in scene.joints.items():
        stack = joints[-1].stack if joint.in_series else len(joints)
        docks, discovers = bool(joint.sockets), bool(joint.sockets and not joint.sockets[1])
        ends = index[joint.body], index[joint.connected_to]
        flags = joint.hidden, docks, discovers
        joints.append(JointInfo(name, joint.kind, *ends, stack, *flags, joint.compliance))
    alive = [scene.starts_alive(joint) for joint in scene.joints.values()]
    docking, joint_names = dock_topology(scene), list(scene.joints)
    partners = {docking["sockets"][female].body for female in docking["free_females"]}
    tree = Topology(
        bodies=bodies,
        joints=tuple(joints),
        links=span(bodies, tuple(joints), alive, partners, docking["connection_slots"]),
        kinematic_joints=kinematic_joints,
        shapes=tuple(
            ShapeInfo(
                s.name,
                k,
                s._kind,
                s.layer,
                s.trigger,
                body.collide and not s.trigger,
                n,
                isinstance(s, Sphere),
            )
            for k, body in enumerate(scene.bodies.values())
            for shape in body.shapes
            for n, s in enumerate(shape._pieces())
        ),
        pairs=NO_PAIRS,
        collision_filters=(),
        contact_budget=0,
        bouncy=any(shape.restitution > 0 for shape in scene.shapes()),
        servos=tuple(
            ServoInfo(joint_names.index(name), servo.max_delay)
            for name, servo in scene.servos.items()
        ),
        movers=tuple(
            MoverInfo(name, mover._kind, index[body])
            for name, (mover, body) in scene.movers.items()
        ),
        tendons=tendon_infos(scene),
        file=file_parts(scene),
        sites=tuple(
            SiteInfo(name, index[body], tuple(position.tolist()), tuple(orientation.tolist()))
            for name, (body, position, orientation) in scene.sites.items()
        ),
        **docking,
    )
    pairs, filters = find_pairs(scene, tree)
    if not pairs:
        return tree
    # Contacts are found in the links' substeps, so even a scene with only a trigger needs a link.
    links = tree.links or (Link(NONE, int(np.argmax(tree.bodies_are("kinematic"))), NONE),)
    tree = replace(tree, links=links, pairs=pairs, collision_filters=filters)
    budget = scene.contact_budget or default_budget(tree)
    return replace(tree, contact_budget=min(budget, tree.most_contacts))
