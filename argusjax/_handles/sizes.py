"""The sizes of shapes, as users give them and the state holds them, and the mass that follows."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.geometry import Fillings, Geometry, ShapeInfo
from argusjax._data.ranges import SIZES
from argusjax._data.state import Parameters, State
from argusjax._data.topology import Topology
from argusjax._handles.write import Write, using
from argusjax._math.quaternion import Quat
from argusjax._math.records import select, select_worlds
from argusjax._math.spatial import rotated_inertia
from argusjax._math.vector import Sym3, Vec3

# A form has the shape of a user's size, and the matrix that turns it into a row of the state.
FORMS = {
    "sphere": ((), ((1, 1, 0),)),
    "box": ((3,), ((0.5, 0, 0), (0, 0.5, 0), (0, 0, 0.5))),
    "capsule": ((2,), ((1, 1, 0), (0, 0, 0.5))),
    "cylinder": ((2,), ((1, 1, 0), (0, 0, 0.5))),
    "ellipsoid": ((3,), ((1, 0, 0), (0, 1, 0), (0, 0, 1))),
}


def kind_of(shape: ShapeInfo) -> str:
    return "sphere" if shape.is_sphere else "mesh" if shape.kind == "hull" else shape.kind


def common_kind(shapes: list[ShapeInfo]) -> str:
    """Return the one kind of these shapes, which must have a size."""
    for shape in shapes:
        if kind_of(shape) not in FORMS:
            raise TypeError(
                f"shape {shape.name!r} is a {kind_of(shape)}, whose size is fixed; only a sphere, "
                "a box, a capsule, a cylinder and an ellipsoid have a size to read and write"
            )
        if kind_of(shape) != kind_of(shapes[0]):
            raise TypeError(
                f"shape {shapes[0].name!r} is a {kind_of(shapes[0])} and {shape.name!r} is a "
                f"{kind_of(shape)}; use a handle for each kind, since their sizes differ in form"
            )
    return kind_of(shapes[0]) if shapes else "box"


def as_given(kind: str, rows: jax.Array) -> jax.Array:
    """Turn rows of the state into users' sizes."""
    item, matrix = FORMS[kind]
    sizes = rows[..., np.argmax(matrix, axis=1)] / np.max(matrix, axis=1).astype(rows.dtype)
    return sizes if item else sizes[..., 0]


@using("parameters")
def set_size(write: Write, state: State, *, size: jax.Array, kind: str) -> State:
    write.require_finite(size=size)
    item, matrix = FORMS[kind]
    parts = [size[..., k] for k in range(item[0])] if item else [size]
    for place, part in enumerate(parts):
        is_sphere = (part == 0) & (kind == "capsule" and place == 1)
        write.refuse(((part < SIZES[0]) & ~is_sphere) | (part > SIZES[1]), "size", "size", part)
    rows = sum(
        a[..., None] * np.array(row, size.dtype) for a, row in zip(parts, matrix, strict=True)
    )
    return replace(state, parameters=write.put(state.parameters, shape_size=rows))


@partial(jax.jit, static_argnums=(0, 1))
def refilled(
    tree: Topology,
    bodies: tuple[int, ...],
    geometry: Geometry,
    fillings: Fillings,
    before: jax.Array,
    now: Parameters,
    written: jax.Array,
) -> dict[str, jax.Array]:
    """Return the mass properties that go with the new sizes of these bodies' shapes.

    `before` holds the earlier sizes, and `written` tells which worlds the write addressed.
    """
    mass, center, inertia = now.mass, now.center_of_mass, now.inertia
    for body in bodies:
        volume, moment, second = _moments(tree, body, geometry, fillings, now.shape_size)
        grown = volume / _moments(tree, body, geometry, fillings, before)[0]
        own = mass[:, body] * jnp.where(fillings.by_density[body], grown, 1)
        middle = moment * (1 / volume)
        about_middle = (second - Sym3.point_inertia(moment, middle)) * (own / volume)
        new = own, middle.array(), jnp.stack(jax.tree.leaves(about_middle), axis=-1)
        old = mass[:, body], center[:, body], inertia[:, body]
        values = select_worlds(written & fillings.follows[body], new, old)
        pairs = zip((mass, center, inertia), values, strict=True)
        mass, center, inertia = (array.at[:, body].set(value) for array, value in pairs)
    return {"mass": mass, "center_of_mass": center, "inertia": inertia}


def _moments(
    tree: Topology, body: int, geometry: Geometry, fillings: Fillings, sizes: jax.Array
) -> Any:
    """Return a body's volume, and its first and second moments about its origin, in each world."""
    shapes = [k for k, s in enumerate(tree.shapes) if s.body == body and not s.trigger]
    shapes = [k for k in shapes if kind_of(tree.shapes[k]) in FORMS]
    index = np.array(shapes)
    volume, principal = _solids(tree.of_shapes("kind")[index], Vec3.of(sizes[:, index]))
    position, turn = Vec3.of(geometry.position[index]), Quat.of(geometry.orientation[index])
    own = rotated_inertia(turn.matrix(), Sym3(principal.x, principal.y, principal.z, 0.0, 0.0, 0.0))
    each = volume, position * volume, own + Sym3.point_inertia(position * volume, position)
    meshes = fillings.volume[body], Vec3.of(fillings.moment[body]), Sym3.of(fillings.inertia[body])
    return jax.tree.map(lambda parts, fixed: parts.sum(axis=1) + fixed, each, meshes)


def _solids(kinds: np.ndarray, size: Vec3) -> tuple[jax.Array, Vec3]:
    """Return the volumes, and the principal moments at unit density."""
    x, y, z = size.parts()
    spread = Vec3(y * y + z * z, x * x + z * z, x * x + y * y)
    box, ellipsoid = 8 * x * y * z, 4 / 3 * math.pi * x * y * z
    barrel, ends = 2 * math.pi * x * x * z, (kinds == "capsule") * (4 / 3 * math.pi * x**3)
    across = barrel * (x * x / 4 + z * z / 3) + ends * (0.4 * x * x + z * z + 0.75 * x * z)
    rounded = barrel + ends, Vec3(across, across, (barrel / 2 + 0.4 * ends) * x * x)
    others = select(kinds == "ellipsoid", (ellipsoid, spread * (ellipsoid / 5)), rounded)
    return select(kinds == "box", (box, spread * (box / 3)), others)
