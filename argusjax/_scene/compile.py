"""From declarations to a model, whose `starts` are the first states."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data import state as data
from argusjax._data.model import Actuator, Behavior, Model
from argusjax._data.state import UNLIMITED, State
from argusjax._data.topology import NONE, BodyInfo, JointInfo, Topology
from argusjax._dynamics.instant import placed_by_joints, reconciled
from argusjax._handles.controls import with_controls
from argusjax._scene import poses
from argusjax._scene.checks import Array
from argusjax._scene.declarations import Declarations, JointDeclaration, Keyframe
from argusjax._scene.spanning import span


def compile_scene(scene: Declarations, seed: int) -> Model:
    tree = _topology(scene)
    first = _declared_state(scene, tree, seed)
    rows = [first, *(_keyed(tree, first, keyframe) for keyframe in scene.keyframes.values())]
    starts = jax.device_put(jax.tree.map(lambda *arrays: _typed(np.stack(arrays)), *rows))
    jointed = np.concatenate([tree.of_joints("body"), tree.of_joints("connected_to")])
    velocities = np.hstack([first.bodies.velocity, first.bodies.angular_velocity])
    moving = bool(velocities[jointed[jointed != NONE]].any())
    actuators = tuple(scene.actuators)
    if moving or actuators or scene.keyframes:
        starts = _made_consistent(tree, actuators, moving, starts)
    return Model(
        starts=starts,
        topology=tree,
        dt=scene.dt,
        substeps=scene.substeps,
        behaviors=tuple(
            Behavior(tree.body_index(name), update) for name, update in scene.behaviors
        ),
        actuators=actuators,
        keyframes=tuple(scene.keyframes),
    )


@partial(jax.jit, static_argnums=(0, 1, 2))
def _made_consistent(
    tree: Topology, actuators: tuple[Actuator, ...], moving: bool, starts: State
) -> State:
    """Reconcile declared velocities with the joints, place keyframes, and start the servos."""
    declared = jnp.arange(len(starts.ticks)) == 0
    if moving:
        starts = reconciled(tree, starts, declared)
    if len(declared) > 1 and tree.links:
        starts = placed_by_joints(tree, starts, ~declared)
    return with_controls(tree, actuators, starts, starts.controls, jnp.ones_like(declared))


def _typed(array: np.ndarray) -> np.ndarray:
    """Floats follow JAX's x64 setting; counters are always 32 bits wide."""
    kinds: dict[str, Any] = {
        "f": jnp.result_type(float),
        "i": np.int32,
        "u": np.uint32,
        "b": np.bool_,
    }
    return array.astype(kinds[array.dtype.kind])


def _starts_alive(scene: Declarations, joint: JointDeclaration) -> bool:
    ends = (name for name in (joint.body, joint.connected_to) if name is not None)
    return joint.active and all(scene.bodies[name].alive for name in ends)


def _topology(scene: Declarations) -> Topology:
    bodies = tuple(BodyInfo(name, body.motion) for name, body in scene.bodies.items())
    index = {None: NONE} | {name: k for k, name in enumerate(scene.bodies)}
    joints: list[JointInfo] = []
    for name, joint in scene.joints.items():
        stack = joints[-1].stack if joint.in_series else len(joints)
        joints.append(
            JointInfo(name, joint.kind, index[joint.body], index[joint.connected_to], stack)
        )
    alive = [_starts_alive(scene, joint) for joint in scene.joints.values()]
    return Topology(bodies, tuple(joints), span(bodies, tuple(joints), alive))


def _mount(scene: Declarations, joint: JointDeclaration) -> tuple[Array, ...]:
    """The fields of `Mounts`, and then the body's present orientation in the connected frame."""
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
    return (
        to_body @ (joint.anchor - body.position),
        axis,
        to_other @ (joint.anchor - slid - origin),
        poses.product(present, unturn),
        present,
    )


def _table(values: Iterable[Any], *shape: int, dtype: type = float) -> Any:
    return np.array(list(values), dtype).reshape(-1, *shape)


def _declared_state(scene: Declarations, tree: Topology, seed: int) -> State:
    """One world without its world axis, in NumPy."""
    bodies, joints = scene.bodies.values(), scene.joints.values()
    mounts = [_mount(scene, joint) for joint in joints]

    def of_bodies(field: str, *shape: int, dtype: type = float) -> Any:
        return _table((getattr(body, field) for body in bodies), *shape, dtype=dtype)

    def of_joints(field: str) -> Any:
        return _table(getattr(joint, field) for joint in joints)

    def zeros(*shape: int, dtype: type = float) -> Any:
        return np.zeros(shape, dtype)

    count, links = len(joints), len(tree.links)
    limits = _table((joint.limits or (-UNLIMITED, UNLIMITED) for joint in joints), 2)
    return State(
        ticks=zeros(dtype=int),
        diverged=zeros(dtype=bool),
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
            alive=_table((_starts_alive(scene, joint) for joint in joints), dtype=bool),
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
            *(_table((mount[k] for mount in mounts), size) for k, size in enumerate((3, 3, 3, 4)))
        ),
        balls=data.Balls(_table((mounts[k][4] for k in tree.balls), 4), zeros(len(tree.balls), 3)),
        motors=data.Motors(
            mode=zeros(count, dtype=int),
            target=zeros(count),
            max_force=zeros(count),
            stiffness=zeros(count),
            damping=zeros(count),
            max_speed=zeros(count) + UNLIMITED,
            force_scaled=zeros(count, dtype=bool),
            direct_force=zeros(count),
        ),
        limits=data.Limits(
            _table((joint.limits is not None for joint in joints), dtype=bool), *limits.T
        ),
        controls=zeros(len(scene.actuators)),
        memory=jax.tree.map(np.array, scene.memory),
        warm_start=data.WarmStart(zeros(links, 2), zeros(links, 6), *zeros(3, links)),
        parameters=data.Parameters(
            gravity=zeros(3) + scene.gravity,
            mass=of_bodies("mass"),
            # Other bodies turn about their origin, which makes that their links' pivot.
            center_of_mass=of_bodies("center_of_mass", 3) * tree.bodies_are("dynamic")[:, None],
            inertia=of_bodies("inertia", 3, 3)[:, (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)],
            damping=of_joints("damping"),
            stiffness=of_joints("stiffness"),
            spring_position=of_joints("spring_position"),
            friction=of_joints("friction"),
            armature=of_joints("armature"),
            break_force=of_joints("break_force"),
            break_torque=of_joints("break_torque"),
        ),
        log=data.Log(
            age=zeros(dtype=np.uint32),
            seed=zeros(dtype=np.uint32) + np.uint32(seed),
            ignored=zeros(dtype=int),
            refused=zeros(dtype=int),
            refusal=zeros(2, dtype=int),
            refused_value=zeros(),
        ),
    )


def _keyed(tree: Topology, first: State, keyframe: Keyframe) -> State:
    state: Any = jax.tree.map(np.array, first)
    for name, (position, velocity) in keyframe.joints.items():
        index = tree.joint_index(name)
        state.joints.coordinate[index], state.joints.velocity[index] = position, velocity
    for name, (turn, spin) in keyframe.balls.items():
        slot = np.searchsorted(tree.balls, tree.joint_index(name))
        state.balls.orientation[slot] = poses.product(state.balls.orientation[slot], turn)
        state.balls.angular_velocity[slot] = spin
    for name, fields in keyframe.bodies.items():
        for field, value in fields.items():
            getattr(state.bodies, field)[tree.body_index(name)] = value
    return replace(state, controls=keyframe.controls)
