"""MJCF files, read by MuJoCo's own compiler. MuJoCo takes no part in the simulation."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from argusjax._data.topology import JointKind
from argusjax._io.mjcf_actuators import read_actuators
from argusjax._io.mjcf_constraints import read_equality
from argusjax._io.mjcf_contacts import read_contacts
from argusjax._io.mjcf_forces import read_forces
from argusjax._io.mjcf_geoms import geoms_of, read_shapes, read_visuals
from argusjax._io.mjcf_options import fold_options
from argusjax._io.mjcf_sensors import read_sensor, read_site
from argusjax._io.mjcf_support import Omissions, note_unsupported
from argusjax._io.mjcf_tendons import joint_stiffness, joint_tendons, needed_tendons, read_tendon
from argusjax._io.mujoco_model import (
    Names,
    compile_source,
    import_mujoco,
    is_disabled,
    is_welded,
    motion_of,
)
from argusjax._scene import checks, poses
from argusjax._scene.builder import MAX_BODIES, MAX_JOINTS, MAX_SUBSTEPS, Scene
from argusjax._scene.declarations import (
    BodyDeclaration,
    Declarations,
    JointDeclaration,
    Keyframe,
    TendonDeclaration,
)
from argusjax._scene.shapes import Shape

# MuJoCo's joint types, in its order. A free joint is simply the absence of one here.
_FREE = 0
_KINDS: dict[int, JointKind] = {1: "ball", 2: "prismatic", 3: "revolute"}
_SUBSTEPS_A_SECOND = 240


def load_mjcf(
    path: str | os.PathLike[str] | Any,
    *,
    dt: float | None = None,
    substeps: int | None = None,
    contact_budget: int | None = None,
    ignore: Iterable[str] = (),
) -> Scene:
    """Read an MJCF model into a scene that can be added to.

    MuJoCo's compiler reads the file, so this needs the `mjcf` extra. The file's numbers are taken
    as metres, kilograms and seconds. The scene's angles are in radians, whichever unit the file
    has. Whatever is not simulated and would change the motion is refused by name. A sensor that is
    not simulated gives a warning.

    Args:
        path: The model's main file, its XML text, a `mujoco.MjSpec` or a `mujoco.MjModel`. Includes
            and assets are found as MuJoCo finds them: for text, from the working folder.
        dt: The length of a tick, in s. The default is the file's `timestep`.
        substeps: The number of substeps in a tick. The default is the fewest that are each at
            most 1/240 s long.
        contact_budget: How many points of contact a world can hold at once. The default follows
            from the shapes.
        ignore: The features to load the model without, as a refusal names them: `["flex"]`.

    Returns:
        A scene with the file's gravity, bodies, joints, actuators, sites, sensors and keyframes.

    Raises:
        FileNotFoundError: The file, or one that it includes, does not exist.
        ValueError: A file cannot be decoded, is not valid MJCF, is past a size limit or has what
            is not simulated, or an option is out of range.
    """
    mujoco, omitted = import_mujoco(), Omissions(ignore)
    model, path, remarks = compile_source(path)
    fold_options(model)
    for count, kind, most in (
        (model.nbody, "bodies", MAX_BODIES),
        (model.njnt, "joints", MAX_JOINTS),
    ):
        if count > most:
            raise ValueError(f"{path} has {count:,} {kind}, past the limit of {most:,}; split it")
    dt = checks.positive("dt", model.opt.timestep if dt is None else dt)
    scene = Scene(
        gravity=np.zeros(3) if is_disabled(model, "GRAVITY") else model.opt.gravity,
        dt=dt,
        substeps=_fewest_substeps(dt) if substeps is None else substeps,
        contact_budget=contact_budget,
    )
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    names = Names(model)
    try:
        shapes = read_shapes(model)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None

    declared = scene._declared
    for body in range(model.nbody):
        if body or model.body_geomnum[0]:
            declared.bodies[names.bodies[body]] = _body(model, data, body, shapes)
    for geom, shape in shapes.items():
        if shape.name is not None:
            declared.shape_owners[shape.name] = names.bodies[model.geom_bodyid[geom]]
    declared.file = read_contacts(model, names, shapes)
    for joint in range(model.njnt):
        if model.jnt_type[joint] != _FREE:
            declared.joints[names.joints[joint]] = _joint(model, data, names, joint)
    declared.joints.update(_welds(model, data, names))
    _add_constraints(model, data, names, declared, omitted)
    declared.actuators, caps = read_actuators(model, names, declared.tendons, omitted)
    declared.forces = read_forces(model, names, caps)
    declared.sites.update((name, read_site(model, names, k)) for k, name in enumerate(names.sites))
    for index, name in enumerate(names.sensors):
        if sensor := read_sensor(model, names, shapes, declared, index):
            declared.sensors.append(sensor)
        else:
            omitted.add("sensor", "sensor", [name])
    declared.keyframes.update(
        (name, _keyframe(model, names, declared, k)) for k, name in enumerate(names.keyframes)
    )
    note_unsupported(model, data, names, list(shapes), omitted)
    remarks = omitted.check(path) + remarks
    if remarks:
        warnings.warn(f"{path}: {'. '.join(remarks)}", stacklevel=2)
    return scene


def _fewest_substeps(dt: float) -> int:
    # The slack keeps a rounded tick, such as 0.0166667 for 1/60, from taking one substep more.
    substeps = math.ceil(dt * _SUBSTEPS_A_SECOND * (1 - 1e-5))
    if substeps > MAX_SUBSTEPS:
        raise ValueError(
            f"a tick of {dt:g} s needs more than the limit of {MAX_SUBSTEPS:,} substeps of "
            f"1/{_SUBSTEPS_A_SECOND} s; give a shorter dt, or give substeps"
        )
    return substeps


def _body(model: Any, data: Any, body: int, shapes: dict[int, Shape]) -> BodyDeclaration:
    axes = poses.matrix(model.body_iquat[body])
    return BodyDeclaration(
        motion=motion_of(model, body),
        shapes=tuple(shapes[geom] for geom in geoms_of(model, body) if geom in shapes),
        visuals=read_visuals(model, body, shapes),
        mass=float(model.body_mass[body]),
        center_of_mass=model.body_ipos[body].copy(),
        inertia=axes * model.body_inertia[body] @ axes.T,
        position=data.xpos[body].copy(),
        orientation=data.xquat[body].copy(),
    )


def _parent(model: Any, names: Names, body: int) -> str | None:
    return names.bodies[model.body_parentid[body]] if model.body_parentid[body] else None


def _joint(model: Any, data: Any, names: Names, joint: int) -> JointDeclaration:
    kind, body = _KINDS[model.jnt_type[joint]], model.jnt_bodyid[joint]
    dof, address = model.jnt_dofadr[joint], model.jnt_qposadr[joint]
    has_axis = kind != "ball"
    low, high = model.jnt_range[joint].tolist()
    return JointDeclaration(
        kind=kind,
        body=names.bodies[body],
        connected_to=_parent(model, names, body),
        anchor=data.xanchor[joint].copy(),
        axis=data.xaxis[joint].copy(),
        limits=(low, high) if has_axis and model.jnt_limited[joint] else None,
        damping=max(model.dof_damping[dof], 0),
        stiffness=joint_stiffness(model, joint),
        spring_position=model.qpos_spring[address] if has_axis else 0.0,
        friction=max(model.dof_frictionloss[dof], 0),
        armature=max(model.dof_armature[dof], 0),
        collide=True,  # MuJoCo's own filter of parents and children applies instead.
        position=model.qpos0[address] if has_axis else 0.0,
        in_series=joint > model.body_jntadr[body],
    )


def _welds(model: Any, data: Any, names: Names) -> Iterator[tuple[str, JointDeclaration]]:
    """Yield a fixed joint for each moving body that has no joint of its own."""
    for body in range(1, model.nbody):
        if is_welded(model, body):
            yield (
                names.welds[body],
                JointDeclaration(
                    kind="fixed",
                    body=names.bodies[body],
                    connected_to=_parent(model, names, body),
                    anchor=data.xpos[body].copy(),
                    axis=np.array([0.0, 0, 1]),
                ),
            )


def _add_constraints(
    model: Any, data: Any, names: Names, declared: Declarations, omitted: Omissions
) -> None:
    for index in needed_tendons(model):
        if tendon := read_tendon(model, data, names, index, omitted):
            declared.tendons[names.tendons[index]] = tendon
    for index in range(model.njnt):
        for word, tendon in joint_tendons(model, names, index, omitted):
            declared.tendons[names.joint_tendon(index, word)] = tendon
    for index, name in enumerate(names.equalities):
        match read_equality(model, data, names, index, omitted):
            case JointDeclaration() as joint:
                declared.joints[name] = joint
            case TendonDeclaration() as coupling:
                declared.tendons[name] = coupling


def _keyframe(model: Any, names: Names, declared: Declarations, key: int) -> Keyframe:
    keyframe = Keyframe(joints={}, balls={}, bodies={}, controls=model.key_ctrl[key].copy())
    dynamic = {each.name for each in declared.actuators if each.dynamics != "none"}
    for name, address in zip(names.actuators, model.actuator_actadr, strict=True):
        if name in dynamic:
            keyframe.activations[name] = float(model.key_act[key, address])
    for joint in range(model.njnt):
        position = model.key_qpos[key, model.jnt_qposadr[joint] :]
        velocity = model.key_qvel[key, model.jnt_dofadr[joint] :]
        if model.jnt_type[joint] == _FREE:
            orientation = _unit(position[3:7])
            keyframe.bodies[names.bodies[model.jnt_bodyid[joint]]] = {
                "position": position[:3].copy(),
                "orientation": orientation,
                "velocity": velocity[:3].copy(),
                "angular_velocity": poses.matrix(orientation) @ velocity[3:6],
            }
        elif _KINDS[model.jnt_type[joint]] == "ball":
            keyframe.balls[names.joints[joint]] = (_unit(position[:4]), velocity[:3].copy())
        else:
            keyframe.joints[names.joints[joint]] = (float(position[0]), float(velocity[0]))
    for body in np.flatnonzero(model.body_mocapid >= 0):
        slot = model.body_mocapid[body]
        keyframe.bodies[names.bodies[body]] = {
            "position": model.key_mpos[key].reshape(-1, 3)[slot].copy(),
            "orientation": _unit(model.key_mquat[key].reshape(-1, 4)[slot]),
        }
    return keyframe


def _unit(quaternion: np.ndarray) -> np.ndarray:
    """As in MuJoCo, a quaternion of zeros means no rotation."""
    length = np.linalg.norm(quaternion)
    return quaternion / length if length > 0 else np.array([1.0, 0, 0, 0])
