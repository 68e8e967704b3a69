"""From declarations to a model, whose `starts` are the first states."""

from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._backend.update import Target, Update, updated
from argusjax._data import state as data
from argusjax._data.geometry import Geometry
from argusjax._data.model import Actuator, Behavior, Model
from argusjax._data.origin import origin_of
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.edits.impulses import apply_impulses
from argusjax._dynamics.edits.teleport import placed_by_joints
from argusjax._handles.controls import with_controls
from argusjax._handles.single_world import as_batch
from argusjax._math.indexing import NONE
from argusjax._math.records import select_worlds
from argusjax._scene import poses
from argusjax._scene.declarations import Declarations, Keyframe
from argusjax._scene.docks import with_connections
from argusjax._scene.fillings import fillings
from argusjax._scene.first_state import declared_state, table
from argusjax._scene.hull_tables import hull_tables
from argusjax._scene.kinematic_targets import with_kinematic_targets
from argusjax._scene.shapes import Heightfield
from argusjax._scene.structure import topology


def compile_scene(declared: Declarations, seed: int, target: Target) -> Model:
    scene, kinematic_joints = with_kinematic_targets(with_connections(declared))
    tree = topology(scene, kinematic_joints)
    first = declared_state(scene, tree, seed)
    rows = [first, *(_keyed(tree, first, keyframe) for keyframe in scene.keyframes.values())]
    if kinematic_joints and scene.keyframes:
        # A kinematic target would keep its body in the declared pose, so the keyframes are placed
        # in a scene that has none.
        free = compile_scene(replace(declared, kinematic_joints={}), seed, target).starts.bodies
        for row in range(1, len(rows)):
            _place_targets(tree, rows[row], jax.tree.map(itemgetter(row), jax.device_get(free)))
    starts = jax.device_put(jax.tree.map(lambda *arrays: _typed(np.stack(arrays)), *rows))
    jointed = np.array([tree.of_joints("body"), tree.of_joints("connected_to")])[
        :, first.joints.alive
    ]
    velocities = np.hstack([first.bodies.velocity, first.bodies.angular_velocity])
    moving = bool(velocities[jointed[jointed != NONE]].any())
    actuators = tuple(scene.actuators)
    if moving or actuators or scene.keyframes:
        starts = _made_consistent(Target(target.backend), tree, actuators, moving, starts)
    geometry = _geometry(scene)
    return Model(
        starts=replace(starts, origin=origin_of(tree, geometry, actuators, len(rows))),
        geometry=jax.device_put(jax.tree.map(_typed, geometry)),
        fillings=jax.device_put(jax.tree.map(_typed, fillings(scene))),
        topology=tree,
        dt=scene.dt,
        substeps=scene.substeps,
        behaviors=tuple(
            Behavior(tree.body_index(name), update) for name, update in scene.behaviors
        ),
        actuators=actuators,
        keyframes=tuple(scene.keyframes),
        sensors=tuple(scene.sensors),
        target=target,
    )


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _made_consistent(
    target: Target, tree: Topology, actuators: tuple[Actuator, ...], moving: bool, starts: State
) -> State:
    update = Update(_consistent, (tree, actuators, moving, len(starts.ticks) > 1))
    declared = jnp.arange(len(starts.ticks)) == 0
    return updated(target, update, None, (starts, declared))[0]


def _consistent(
    tree: Topology,
    actuators: tuple[Actuator, ...],
    moving: bool,
    keyframes: bool,
    _: None,
    row: tuple[State, jax.Array],
) -> tuple[State, jax.Array]:
    """Reconcile declared velocities with the joints, place keyframes, and start the servos."""
    start, declared = row
    if moving:
        start = select_worlds(declared, apply_impulses(tree, start, None), start)
    if keyframes and tree.links:
        start = select_worlds(declared, start, placed_by_joints(tree, start))

    def controlled(batch: State) -> State:
        return with_controls(tree, actuators, batch, batch.controls, jnp.ones(1, bool))

    return as_batch(controlled, start), declared


def _typed(array: np.ndarray) -> np.ndarray:
    """Floats follow JAX's x64 setting; counters are always 32 bits wide."""
    kinds: dict[str, Any] = {
        "f": jnp.result_type(float),
        "i": np.int32,
        "u": np.uint32,
        "b": np.bool_,
    }
    return array.astype(kinds[array.dtype.kind])


def _geometry(scene: Declarations) -> Geometry:
    shapes = scene.shapes()
    grid, heights, start = np.zeros((len(shapes), 3), int), [np.zeros(0)], 0
    for index, shape in enumerate(shapes):
        if isinstance(shape, Heightfield):
            grid[index] = start, *np.shape(shape.heights)
            heights.append(np.ravel(shape.heights))
            start += len(heights[-1])
    return Geometry(
        position=table((shape.position for shape in shapes), 3),
        orientation=table((shape.orientation for shape in shapes), 4),
        size=table((shape._size() for shape in shapes), 3),
        restitution=table(shape.restitution for shape in shapes),
        grid=table(grid, 3, dtype=int),
        heights=table(np.concatenate(heights)),
        hulls=cast(Any, hull_tables(shapes)),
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
    state.controls[: len(keyframe.controls)] = keyframe.controls
    for index, actuator in enumerate(tree.file.actuators):
        if actuator.name in keyframe.activations:
            state.actuators.activation[index] = keyframe.activations[actuator.name]
    return cast(State, state)


def _place_targets(tree: Topology, state: Any, placed: data.Bodies) -> None:
    """Write the bodies of a keyframe into its NumPy state, and move the targets onto them."""
    for field, values in vars(placed).items():
        getattr(state.bodies, field)[: len(values)] = values
    for index, held in enumerate(tree.kinematic_joints):
        for field in ("position", "orientation"):
            pose = getattr(state.bodies, field)
            pose[held.target] = getattr(state.kinematic_joints, field)[index] = pose[held.body]
        if held.joint in tree.balls:
            to_body = poses.matrix(state.bodies.orientation[held.body]).T
            slot = np.searchsorted(tree.balls, held.joint)
            state.balls.angular_velocity[slot] = to_body @ state.bodies.angular_velocity[held.body]
