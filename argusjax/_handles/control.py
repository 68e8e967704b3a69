"""Running the models for control in every world, with checked arguments."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._backend.update import Target, Update, updated
from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.control import dynamics
from argusjax._dynamics.control.inverse_kinematics import LEVER, Goal, inverse_kinematics
from argusjax._dynamics.control.posture import Coordinates
from argusjax._errors import RangeError
from argusjax._handles.cell import Reading, Value, View
from argusjax._handles.handle import Handle, Single
from argusjax._math.indexing import NONE
from argusjax._math.records import record

# A frame is a body, with a position and an orientation in that body's frame.
Frame = tuple[int, Any, Any]


@record
class IKSolution:
    """What `inverse_kinematics` found."""

    positions: Reading
    """The joints' positions are within their limits: `(worlds, joints)`."""
    converged: Reading
    """This is true where the pose was reached, and not only approached: `(worlds,)`."""
    error: Reading
    """This distance is left, in metres: `(worlds,)`."""
    angle_error: Reading
    """This angle is left, in radians: `(worlds,)`."""


def coordinates(method: str, tree: Topology, joints: Any, base: Any = None) -> Coordinates:
    """Check a handle to joints, and find their base if none is given."""
    if not (isinstance(joints, Handle) and joints._kind == "joint"):
        raise TypeError(f"{method}: joints is {joints!r}; give a handle, such as sim.joints(names)")
    if joints._subjects.tree != tree:
        raise ValueError(f"{method}: {joints!r} is of another scene; take it from this simulation")
    indices = tuple(np.ravel(joints._subjects.index).tolist())
    for joint in joints._subjects.infos:
        if joint.kind == "ball":
            raise ValueError(f"{method}: joint {joint.name!r} is a ball joint; leave it out")
    dynamic = np.append(tree.bodies_are("dynamic"), False)
    if base is not None:
        body = tree.body_index(base.name if isinstance(base, Single) else base)
        if not dynamic[body]:
            raise ValueError(f"{method}: base {base!r} is not dynamic; leave base out")
        return Coordinates(indices, body, True)
    if not indices:
        raise ValueError(f"{method}: joints is empty; give at least one joint")
    # The base is the last body on the way from the first joint towards the world.
    declared = [tree.joints[k] for k in tree.joint_indices.values() if not tree.compliant[k]]
    above = {joint.body: joint.connected_to for joint in reversed(declared)}
    body = tree.joints[indices[0]].connected_to
    while body in above:
        body = above.pop(body)
    return Coordinates(indices, body if dynamic[body] else NONE, False)


def joint_space(view: View, name: str, joints: Any, base: Any, *accelerations: Value) -> Reading:
    """Return the result of the function of `dynamics` that has this name."""
    chosen = coordinates(name, view.cell.model.topology, joints, base)
    given = [_numbers(view, name, "accelerations", each, chosen.size) for each in accelerations]
    shape = (chosen.size,) * (2 if name == "mass_matrix" else 1)
    return view.present(_in_each_world(view, getattr(dynamics, name), (chosen,), given, shape)[0])


def jacobian(view: View, frame: Frame, joints: Any, base: Any) -> Reading:
    chosen = coordinates("jacobian", view.cell.model.topology, joints, base)
    point = _numbers(view, "jacobian", "position", frame[1], 3)
    constants, shape = (chosen, frame[0]), (6, chosen.size)
    return view.present(_in_each_world(view, dynamics.jacobian, constants, [point], shape)[0])


def solved(
    view: View, frame: Frame, joints: Any, position: Value, orientation: Value, tolerance: float
) -> IKSolution:
    method, tree = "inverse_kinematics", view.cell.model.topology
    chosen = coordinates(method, tree, joints)
    if position is None and orientation is None:
        raise TypeError(f"{method} has no goal; give position=, orientation= or both")
    if not np.append(tree.bodies_are("dynamic"), False)[frame[0]]:
        raise ValueError(f"{method}: this frame is not on a dynamic body, so no joint moves it")
    if not 0 < tolerance < np.inf:
        raise RangeError(f"{method}: tolerance is {tolerance!r}; give metres, above zero")
    check = partial(_numbers, view, method)
    if orientation is not None:
        orientation = check("orientation", orientation, 4)
        length = jnp.linalg.norm(orientation, axis=1, keepdims=True)
        if not isinstance(length, jax.core.Tracer) and (length < 1e-6).any():
            raise RangeError(f"{method}: orientation has length 0; give a unit quaternion")
        orientation = orientation / length
    position = None if position is None else check("position", position, 3)
    own = check("position", frame[1], 3), check("orientation", frame[2], 4)
    goal = Goal(*own, position, orientation, check("tolerance", tolerance))
    shapes = (chosen.size,), (), ()
    found = _in_each_world(view, inverse_kinematics, (chosen, frame[0]), [goal], *shapes)
    converged = (found[1] <= tolerance) & (found[2] * LEVER <= tolerance)
    return IKSolution(*map(view.present, (found[0], converged, *found[1:])))


def _numbers(view: View, method: str, name: str, value: Value, *item: int) -> Any:
    """Return a value as `(1 or worlds, *item)`."""
    array = view.numbers(f"{method}: {name}", value, [item], item)
    if not isinstance(array, jax.core.Tracer) and not np.isfinite(array).all():
        raise RangeError(f"{method}: {name} has a NaN or an infinity; give finite numbers")
    return array.reshape(-1, *item)


def _in_each_world(
    view: View, function: Any, constants: tuple[Any, ...], given: list[Any], *shapes: Any
) -> Any:
    model, unused = view.cell.model, dict.fromkeys(("memory", "log", "origin", "slots"))
    state = replace(view.cell.state, **unused)  # type: ignore[arg-type]
    return _computed(model.target, function, (model.topology, *constants), shapes, state, given)


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _computed(
    target: Target, function: Any, constants: Any, shapes: Any, state: State, given: list[Any]
) -> Any:
    worlds, dtype = len(state.ticks), state.bodies.position.dtype
    given = jax.tree.map(lambda a: jnp.broadcast_to(a, (worlds, *a.shape[1:])), given)
    blanks = [jnp.zeros((worlds, *shape), dtype) for shape in shapes]
    update = Update(_in_one_world, (function, constants))
    return updated(target, update, None, (state, given, blanks))[2]


def _in_one_world(function: Callable[..., Any], constants: Any, _: None, world: Any) -> Any:
    state, given, _ = world
    return state, given, jax.tree.leaves(function(*constants, state, *given))
