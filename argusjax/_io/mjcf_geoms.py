"""A compiled MuJoCo model's geoms, as shapes that collide and as what is drawn."""

from typing import Any

import numpy as np

from argusjax._io.mujoco_model import import_mujoco, motion_of
from argusjax._scene import poses
from argusjax._scene.meshes import Mesh
from argusjax._scene.shapes import (
    Box,
    Capsule,
    Cylinder,
    Ellipsoid,
    Heightfield,
    Plane,
    Shape,
    Sphere,
)
from argusjax._scene.triangles import Triangles

_SHOWN_GROUPS = 3  # MuJoCo's viewer shows this many geom groups by default.
_UNPAINTED = (0.5, 0.5, 0.5, 1.0)


def geoms_of(model: Any, body: int) -> range:
    return range(model.body_geomadr[body], model.body_geomadr[body] + model.body_geomnum[body])


def colliding_geoms(model: Any) -> np.ndarray:
    colliding = (model.geom_contype | model.geom_conaffinity) != 0
    colliding[model.pair_geom1] = colliding[model.pair_geom2] = True
    return np.asarray(colliding)


def _is_mesh(model: Any, geom: int) -> bool:
    return bool(model.geom_type[geom] == int(import_mujoco().mjtGeom.mjGEOM_MESH))


def read_shapes(model: Any) -> dict[int, Shape]:
    """Return shapes by geom, in body order. A body's mass already counts the omitted geoms."""
    shapes, colliding = {}, colliding_geoms(model)
    for geom in (geom for body in range(model.nbody) for geom in geoms_of(model, body)):
        if (colliding[geom] or not _is_mesh(model, geom)) and (shape := _shape(model, geom)):
            shapes[geom] = shape
    return shapes


def _shape(model: Any, geom: int) -> Shape | None:
    types, size = import_mujoco().mjtGeom, model.geom_size[geom]
    motion = motion_of(model, model.geom_bodyid[geom])
    sliding, torsional, rolling = np.maximum(model.geom_friction[geom], 0)
    common: dict[str, Any] = {
        "position": model.geom_pos[geom],
        "orientation": model.geom_quat[geom],
        "name": model.geom(geom).name or None,
        "friction": sliding,
        "torsional_friction": torsional,
        "rolling_friction": rolling,
        "color": _color(model, geom),
    }
    match types(model.geom_type[geom]):
        case types.mjGEOM_PLANE if motion != "dynamic":
            return Plane(**common)
        case types.mjGEOM_HFIELD if motion == "anchored":
            field = model.hfield(model.geom_dataid[geom])
            # MuJoCo's rows run along y, and its samples are fractions of the full height.
            return Heightfield(field.data.T * field.size[2], 2 * field.size[:2], **common)
        case types.mjGEOM_SPHERE:
            return Sphere(size[0], **common)
        case types.mjGEOM_CAPSULE:
            return Capsule(size[0], 2 * size[1], **common)
        case types.mjGEOM_CYLINDER:
            return Cylinder(size[0], 2 * size[1], **common)
        case types.mjGEOM_BOX:
            return Box(2 * size, **common)
        case types.mjGEOM_ELLIPSOID:
            return Ellipsoid(size, **common)
        case types.mjGEOM_MESH:
            return Mesh(*_surface(model, geom), collision="hull", **common)
    return None


def _surface(model: Any, geom: int) -> tuple[np.ndarray, np.ndarray]:
    mesh = model.geom_dataid[geom]
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    return vertices, faces


def _mesh(model: Any, geom: int) -> Triangles:
    vertices, faces = _surface(model, geom)
    placed = model.geom_pos[geom] + vertices @ poses.matrix(model.geom_quat[geom]).T
    return Triangles(placed.astype(np.float32), faces.astype(np.int32), _color(model, geom))


def _color(model: Any, geom: int) -> tuple[float, ...] | None:
    """Return a geom's colour. A textured geom has none."""
    color, material = tuple(model.geom_rgba[geom].tolist()), model.geom_matid[geom]
    if material >= 0 and (model.mat_texid[material] >= 0).any():
        return None
    if color == _UNPAINTED:
        color = tuple(model.mat_rgba[material].tolist()) if material >= 0 else ()
    return tuple(np.clip(color, 0, 1).tolist()) or None


def read_visuals(
    model: Any, body: int, shapes: dict[int, Shape]
) -> tuple[Shape | Triangles, ...] | None:
    """Return a body's visuals, or `None` if its collision shapes can be drawn instead.

    A body whose geoms are all in hidden groups shows those.
    """
    geoms = [k for k in geoms_of(model, body) if k in shapes or _is_mesh(model, k)]
    shown = [k for k in geoms if model.geom_group[k] < _SHOWN_GROUPS] or geoms
    shown = [k for k in shown if (_color(model, k) or _UNPAINTED)[3] > 0]
    if shown == geoms and not any(_is_mesh(model, k) for k in geoms):
        return None
    return tuple(_mesh(model, k) if _is_mesh(model, k) else shapes[k] for k in shown)
