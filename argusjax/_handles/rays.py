"""Ray casts: checking their arguments, and presenting what they hit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._backend.update import Target, Update, updated
from argusjax._collision.raycast import Targets, nearest_hit
from argusjax._data.geometry import Geometry, sized
from argusjax._data.state import UNLIMITED
from argusjax._data.topology import Topology
from argusjax._errors import RangeError
from argusjax._handles.cell import Reading, Value, View, as_numbers
from argusjax._handles.handle import Handle, Several, Single
from argusjax._math.indexing import NONE
from argusjax._math.quaternion import Quat
from argusjax._math.records import masked, record
from argusjax._math.vector import Vec3
from argusjax._names import matching

Ignored = str | Handle | Iterable[str | Handle]

_BUNDLE = 32  # A kernel casts this many rays for each reading of the poses.


@record
class RayHits:
    """What rays hit first, as `raycast` returns it.

    Each field is `(worlds,)` or `(worlds, rays)`, and vectors add a last axis of 3.
    """

    hit: Reading
    """This is true where the ray hit a shape."""
    distance: Reading
    """The distance is in metres. It is `max_distance` for a miss."""
    position: Reading
    """The point is in the world, in metres. It is the end of the ray for a miss."""
    normal: Reading
    """The unit normal points out of the shape, in the world frame. It is zeros for a miss."""
    body: Reading
    """This indexes `sim.entities().names`, or is -1. One world reads the name, or `None`."""


def cast(
    view: View,
    origin: Value,
    direction: Value,
    max_distance: Value,
    ignore: Ignored,
    layers: str | Iterable[str] | None,
) -> RayHits:
    """See `World.raycast`. `max_distance` is shaped like `origin`, without the last axis."""
    model, bodies = view.cell.model, view.cell.state.bodies
    tree, sizes = model.topology, view.cell.state.parameters.shape_size
    given = {"origin": origin, "direction": direction, "max_distance": max_distance}
    arrays = {name: _numbers(view, name, value) for name, value in given.items()}
    laid_out = {name: _laid_out(view, name, array) for name, array in arrays.items()}
    counts = {name: array.shape[1] for name, array in laid_out.items() if array.shape[1] != 1}
    if len(set(counts.values())) > 1:
        listed = " and ".join(f"{name} has {count} rays" for name, count in counts.items())
        raise ValueError(f"raycast: {listed}; give each the same number, or one for all")
    for name, array in arrays.items():
        _judge(name, array)
    rank = 2 if view.world is None else 1
    many = any(array.ndim - (name != "max_distance") == rank for name, array in arrays.items())

    poses: Any = bodies.position, bodies.orientation, bodies.alive, sizes
    if view.world is not None:
        view.present(view.cell.state.ticks)  # This raises for a traced state.
        poses = [np.asarray(array)[view.world, None] for array in poses]
    target = model.target if view.world is None else model.target._replace(mesh=None)
    wanted = _wanted(tree, ignore, layers)
    hits = _cast(target, tree, many, model.geometry, poses, wanted, **laid_out)
    if view.world is None:
        return hits

    hits = RayHits(*map(replace(view, world=0).present, jax.tree.leaves(hits)))
    names = [None if k == NONE else tree.bodies[k].name for k in np.ravel(hits.body)]
    return replace(hits, body=tuple(names) if many else names[0])


def _numbers(view: View, name: str, value: Value) -> Any:
    array = as_numbers(value, f"raycast: {name}")
    if not isinstance(array, jax.core.Tracer):
        array = np.asarray(array)
    with np.errstate(over="ignore"):
        return array.astype(view.cell.state.bodies.position.dtype)


def _laid_out(view: View, name: str, array: Any) -> Any:
    """Reshape an argument to `(1 or worlds, rays, ...)`."""
    item = () if name == "max_distance" else (3,)
    lead = array.shape[: array.ndim - len(item)]
    if array.shape == (*lead, *item):
        if view.world is not None and len(lead) <= 1:
            return array.reshape(1, *(lead or (1,)), *item)
        if view.world is None and lead in ((), (view.worlds,)):
            return array.reshape(*(lead or (1,)), 1, *item)
        if view.world is None and len(lead) == 2 and lead[0] in (1, view.worlds):
            return array

    def shape(*axes: object) -> str:
        return str((*axes, *item)).replace("'", "")

    expected = f"{shape()} for one ray or {shape('rays')} for many"
    if view.world is None:
        expected = (
            f"{shape()} for one ray in all worlds, {shape(view.worlds)} for one per world, or "
            f"{shape(f'1 or {view.worlds}', 'rays')} for many"
        )
    raise ValueError(f"raycast: {name} has shape {array.shape}; expected {expected}")


def _usable(name: str, array: Any) -> Any:
    """Whether each item of a NumPy or JAX array is valid. A NaN fails every comparison."""
    if name == "max_distance":
        return (array >= 0) & (array <= UNLIMITED)
    x, y, z = (abs(array[..., k]) for k in range(3))
    finite = (x <= UNLIMITED) & (y <= UNLIMITED) & (z <= UNLIMITED)
    least = 1 / UNLIMITED
    return finite if name == "origin" else finite & ((x >= least) | (y >= least) | (z >= least))


def _judge(name: str, array: Any) -> None:
    if isinstance(array, jax.core.Tracer) or (usable := _usable(name, array)).all():
        return
    place = tuple(np.argwhere(~np.asarray(usable))[0].tolist())
    fix = {
        "origin": "give finite numbers",
        "direction": "give a finite vector that is not zero",
        "max_distance": "give a number from 0 to 1e30",
    }[name]
    raise RangeError(f"raycast: {name}{list(place) or ''} is {array[place].tolist()}; {fix}")


def _wanted(tree: Topology, ignore: Ignored, layers: str | Iterable[str] | None) -> Any:
    """The shapes to cast against. It is data, so that another choice needs no compile."""
    ignored: list[str] = []
    for item in _listed(ignore):
        if isinstance(item, str):
            ignored += matching("body", item, tree.body_indices)
        elif isinstance(item, Single | Several) and item._kind == "body":
            ignored += [info.name for info in item._subjects.infos]
        else:
            raise TypeError(f"raycast: ignore has {item!r}; give bodies' names or entities")
    wanted: NDArray[np.bool_] = np.ones(len(tree.shapes), bool)
    if ignored:
        wanted &= ~np.isin(tree.of_shapes("body"), [tree.body_index(name) for name in ignored])
    if layers is not None:
        known, chosen = dict.fromkeys(shape.layer for shape in tree.shapes), _listed(layers)
        for layer in chosen:
            if not isinstance(layer, str):
                raise TypeError(f"raycast: layers has {layer!r}; give layers' names")
        chosen = matching("layer", dict.fromkeys(chosen), known, context="raycast")
        wanted &= np.array([shape.layer in chosen for shape in tree.shapes], bool)
    return wanted


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


@partial(jax.jit, static_argnums=(0, 1, 2))
def _cast(
    target: Target,
    tree: Topology,
    many: bool,
    geometry: Geometry,
    poses: Sequence[jax.Array],
    wanted: jax.Array,
    **rays: jax.Array,
) -> RayHits:
    """The back end takes each bundle of a world's rays as a world, so one world fills it too."""
    worlds, (count,) = len(poses[0]), jnp.broadcast_shapes(*(a.shape[1:2] for a in rays.values()))
    size = min(count, _BUNDLE)
    bundles = -(-count // max(size, 1))

    def bundled(array: jax.Array) -> jax.Array:
        array = jnp.broadcast_to(array, (worlds, count, *array.shape[2:]))
        padding = [(0, bundles * size - count if axis == 1 else 0) for axis in range(array.ndim)]
        return jnp.pad(array, padding).reshape(worlds * bundles, size, *array.shape[2:])

    def unbundled(array: jax.Array) -> jax.Array:
        array = array.reshape(worlds, bundles * size, *array.shape[2:])
        return array[:, :count] if many else array[:, 0]

    rays = jax.tree.map(bundled, rays)
    numbers, vectors = jnp.zeros_like(rays["max_distance"]), jnp.zeros_like(rays["origin"])
    hits = RayHits(numbers.astype(bool), numbers, vectors, vectors, numbers.astype(np.int32))
    if count:
        each = [jnp.repeat(array, bundles, axis=0) for array in poses], rays, hits
        shared = geometry, wanted.astype(np.int32)
        hits = updated(target, Update(_cast_bundle, (tree,)), shared, each)[2]
    return jax.tree.map(unbundled, hits)


def _cast_bundle(tree: Topology, shared: tuple[Geometry, jax.Array], bundle: Any) -> Any:
    (geometry, wanted), (poses, rays, _) = shared, bundle
    hits = jax.lax.map(lambda ray: _cast_ray(tree, geometry, poses, wanted != 0, **ray), rays)
    return poses, rays, hits


def _cast_ray(
    tree: Topology,
    geometry: Geometry,
    poses: Sequence[jax.Array],
    wanted: jax.Array,
    origin: jax.Array,
    direction: jax.Array,
    max_distance: jax.Array,
) -> RayHits:
    position, orientation, alive, sizes = poses
    geometry = sized(tree, geometry, sizes)
    targets = Targets(geometry, Vec3.of(position), Quat.of(orientation), alive, wanted)
    placed, aimed = _usable("origin", origin), _usable("direction", direction)
    start = masked(placed, Vec3.of(origin))
    heading = Vec3.of(jnp.where(aimed, direction, 1))
    # The direction is scaled first, because its square may be out of range.
    largest = jnp.maximum(jnp.maximum(abs(heading.x), abs(heading.y)), abs(heading.z))
    heading = heading * jax.lax.stop_gradient(1 / largest)
    heading = masked(aimed, heading * (1 / jnp.sqrt(heading.dot(heading))))

    ranged = max_distance >= 0
    reach = jnp.where(ranged, jnp.minimum(max_distance, UNLIMITED), 0)
    limit = jnp.where(placed & aimed & ranged, reach, -1)
    distance, normal, body = nearest_hit(tree, targets, start, heading, limit)
    distance = jnp.where(body != NONE, distance, reach)
    position = (start + heading * distance).array()
    return RayHits(body != NONE, distance, position, normal.array(), body)
