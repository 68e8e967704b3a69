"""The state of a scene as it was declared: one world, in NumPy."""

import math
from collections.abc import Iterable
from typing import Any, cast

import jax
import numpy as np

from argusjax._data import state as data
from argusjax._data.origin import Origin
from argusjax._data.state import UNLIMITED, State
from argusjax._data.topology import Topology
from argusjax._scene import poses
from argusjax._scene.checks import Array
from argusjax._scene.declarations import Declarations, JointDeclaration
from argusjax._scene.docks import first_docks, first_sockets
from argusjax._scene.file_parts import first_file_parts
from argusjax._scene.movers import first_movers


def _mount(scene: Declarations, joint: JointDeclaration) -> tuple[Array, ...]:
    """Return the fields of `Mounts`, then the body's current orientation in the connected frame."""
    if joint.sockets:
        male, female = (scene.sockets[name or joint.sockets[0]] for name in joint.sockets)
        turn = poses.product(female.orientation, poses.inverse(male.orientation))
        return male.position, poses.matrix(male.orientation)[:, 2], female.position, turn, turn
    body = scene.bodies[joint.body]
    origin, frame = np.zeros(3), np.array([1.0, 0, 0, 0])
    # Within a stack, every frame coincides with the body's in the scene's pose.
    if (other := joint.body if joint.in_series else joint.connected_to) is not None:
        origin, frame = scene.bodies[other].position, scene.bodies[other].orientation
    to_body, to_other = poses.matrix(body.orientation).T, poses.matrix(frame).T
    axis = to_body @ joint.axis
    slid = joint.axis * joint.position * (joint.kind == "prismatic")
    unturn = poses.about(axis, -joint.position * (joint.kind == "revolute"))
    present = poses.product(poses.inverse(frame), body.orientation)
    if (mount := joint.mount) is not None:
        return mount.anchor, axis, mount.connected_anchor, mount.orientation, present
    return (
        to_body @ (joint.anchor - body.position),
        axis,
        to_other @ (joint.anchor - slid - origin),
        poses.product(present, unturn),
        present,
    )


def table(values: Iterable[Any], *shape: int, dtype: type = float) -> Any:
    rows = values if isinstance(values, np.ndarray) else list(values)
    return np.array(rows, dtype).reshape(-1, *shape)


def declared_state(scene: Declarations, tree: Topology, seed: int) -> State:
    """Return the initial state of one world, without the world axis, in NumPy."""
    bodies, joints = scene.bodies.values(), scene.joints.values()
    mounts = [_mount(scene, joint) for joint in joints]

    def of_bodies(field: str, *shape: int, dtype: type = float) -> Any:
        return table((getattr(body, field) for body in bodies), *shape, dtype=dtype)

    def of_joints(field: str) -> Any:
        return table(getattr(joint, field) for joint in joints)

    def zeros(*shape: int, dtype: type = float) -> Any:
        return np.zeros(shape, dtype)

    def caps(field: str) -> Any:
        values = (getattr(joint, field) for joint in scene.kinematic_joints.values())
        return table(UNLIMITED if value is None else value for value in values)

    def of_servos(field: str) -> Any:
        servos = scene.servos
        values = (getattr(servos[name], field) if name in servos else 0 for name in scene.joints)
        return table(values) if servos else None

    held, budget = tree.of_kinematic_joints("body"), tree.contact_budget
    count, links = len(joints), len(tree.links)
    limits = table((joint.limits or (-UNLIMITED, UNLIMITED) for joint in joints), 2)
    return State(
        ticks=zeros(dtype=int),
        diverged=zeros(dtype=bool),
        divergence=zeros(dtype=int),
        bodies=data.Bodies(
            position=of_bodies("position", 3),
            orientation=of_bodies("orientation", 4),
            velocity=of_bodies("velocity", 3),
            angular_velocity=of_bodies("angular_velocity", 3),
            alive=of_bodies("alive", dtype=bool),
            force=zeros(len(bodies), 3),
            torque=zeros(len(bodies), 3),
        ),
        joints=data.Joints(
            alive=table((scene.starts_alive(joint) for joint in joints), dtype=bool),
            turns=zeros(count, dtype=int),
            coordinate=of_joints("position"),
            velocity=zeros(count),
            motor_force=zeros(count),
            reaction_force=zeros(count, 3),
            reaction_torque=zeros(count, 3),
            just_broke=zeros(count, dtype=bool),
            break_count=zeros(count, dtype=int),
        ),
        mounts=data.Mounts(
            *(table((mount[k] for mount in mounts), size) for k, size in enumerate((3, 3, 3, 4)))
        ),
        balls=data.Balls(table((mounts[k][4] for k in tree.balls), 4), zeros(len(tree.balls), 3)),
        motors=data.Motors(
            mode=zeros(count, dtype=int),
            target=zeros(count),
            max_force=zeros(count),
            stiffness=zeros(count),
            damping=zeros(count),
            max_speed=zeros(count) + UNLIMITED,
            force_scaled=zeros(count, dtype=bool),
            hold=zeros(count, dtype=bool),
            hold_is_chosen=zeros(count, dtype=bool),
            direct_force=zeros(count),
        ),
        limits=data.Limits(
            table((joint.limits is not None for joint in joints), dtype=bool), *limits.T
        ),
        kinematic_joints=data.KinematicJoints(
            alive=of_bodies("alive", dtype=bool)[held],
            position=of_bodies("position", 3)[held],
            orientation=of_bodies("orientation", 4)[held],
            max_force=caps("max_force"),
            max_torque=caps("max_torque"),
            force=zeros(len(held), 3),
            torque=zeros(len(held), 3),
        ),
        contacts=data.Contacts(
            force=zeros(len(tree.shapes), 3),
            touched=zeros(-(-len(tree.pairs) // 32), dtype=np.uint32),
            overflow=zeros(dtype=int),
        ),
        controls=zeros(len(scene.actuators)),
        memory=jax.tree.map(np.array, scene.memory),
        warm_start=data.WarmStart(
            joint_changes=zeros(links, 2),
            spin_changes=zeros(links, 6),
            inertia=zeros(links),
            impulse=zeros(links),
            tension=zeros(links),
            resistance=zeros(links),
            weld_impulses=zeros(tree.weld_count, 6),
            splits=zeros(dtype=int),
        ),
        slots=data.Slots(
            key=zeros(budget, dtype=int) + data.UNUSED,
            impulse=zeros(budget, 3),
            rebound=zeros(budget),
            sinking=zeros(budget),
            softness=zeros(budget),
            creeps=zeros(budget, dtype=bool),
            torque=zeros(budget, 3) if tree.pairs.resist_turning else cast(Any, None),
        ),
        parameters=data.Parameters(
            gravity=zeros(3) + scene.gravity,
            mass=of_bodies("mass"),
            # A body that is not dynamic turns about its origin, so its link pivots there.
            center_of_mass=of_bodies("center_of_mass", 3) * tree.bodies_are("dynamic")[:, None],
            inertia=of_bodies("inertia", 3, 3)[:, (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)],
            shape_friction=table(shape.friction for shape in scene.shapes()),
            shape_size=table((shape._size() for shape in scene.shapes()), 3),
            damping=of_joints("damping"),
            stiffness=of_joints("stiffness"),
            spring_position=of_joints("spring_position"),
            friction=of_joints("friction"),
            armature=of_joints("armature"),
            break_force=of_joints("break_force"),
            break_torque=of_joints("break_torque"),
            delay=of_servos("delay"),
            integral_gain=of_servos("integral_gain"),
        ),
        log=data.Log(
            age=zeros(dtype=np.uint32),
            seed=zeros(dtype=np.uint32) + np.uint32(seed),
            ignored=zeros(dtype=int),
            refused=zeros(dtype=int),
            refusal=zeros(2, dtype=int),
            refused_value=zeros(),
        ),
        origin=cast(Origin, None),  # `compile_scene` fills this in.
        **_optional_parts(scene, tree),
    )


def _optional_parts(scene: Declarations, tree: Topology) -> dict[str, Any]:
    parts: dict[str, Any] = dict.fromkeys(("servos", "movers", "sockets", "docks"))
    parts |= first_file_parts(scene, tree)
    parts["accelerometers"] = np.zeros((len(tree.sites), 3)) if tree.sites else None
    if count := len(tree.servos):
        past = max(1, math.ceil(max(servo.max_delay for servo in tree.servos) / scene.dt))
        arrays: Any = np.zeros(count, int), np.zeros((count, past)), np.zeros(count)
        parts["servos"] = data.Servos(*arrays)
    if scene.movers:
        owned = [(mover, scene.bodies[body]) for mover, body in scene.movers.values()]
        parts["movers"] = first_movers([(m, b.position, b.orientation) for m, b in owned])
    if scene.sockets:
        parts["sockets"] = first_sockets(scene, tree)
    if tree.docks:
        parts["docks"] = first_docks(scene, tree)
    return parts
