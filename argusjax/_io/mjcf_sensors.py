"""A compiled MuJoCo model's sites and sensors."""

from collections.abc import Container
from typing import Any

from argusjax._data.model import Sensor
from argusjax._handles.sensors import KINDS
from argusjax._io.mujoco_model import Names, has_axis, import_mujoco
from argusjax._scene.declarations import SiteDeclaration

_WITHOUT_AXES = ("framepos", "framelinvel", "frameangvel")
_FOUND = 1  # This is the bit of a contact sensor's "found" field.


def read_site(model: Any, names: Names, site: int) -> SiteDeclaration:
    body = model.site_bodyid[site]
    owner = names.bodies[body] if body else None
    return SiteDeclaration(owner, model.site_pos[site].copy(), model.site_quat[site].copy())


def read_sensor(model: Any, names: Names, shapes: Container[int], index: int) -> Sensor | None:
    """Read a sensor, or `None` if it is not simulated. `shapes` has the geoms that were kept."""
    mujoco = import_mujoco()
    kind = mujoco.mjtSensor(model.sensor_type[index]).name.removeprefix("mjSENS_").lower()
    if (
        kind not in KINDS
        or model.sensor_cutoff[index]
        or (
            kind == "contact"
            and (model.sensor_intprm[index, 0] != _FOUND or model.sensor_dim[index] > 1)
        )
    ):
        return None
    if kind.startswith("subtree"):
        inside = [model.sensor_objid[index]]
        inside += [k for k in range(inside[0] + 1, model.nbody) if _is_below(model, k, inside[0])]
        return Sensor(
            names.sensors[index], kind, tuple(("body", names.bodies[k]) for k in inside if k)
        )

    subjects = []
    for part in ("obj", "ref"):
        sort, item = (getattr(model, f"sensor_{part}{field}")[index] for field in ("type", "id"))
        match mujoco.mjtObj(sort).name.removeprefix("mjOBJ_"), kind == "contact":
            case "UNKNOWN", _:
                continue
            case "SITE", False:
                subjects.append(("site", names.sites[item]))
            case "JOINT", False if has_axis(model, item):
                subjects.append(("joint", names.joints[item]))
            case "GEOM", _ if (
                item in shapes
                and model.geom(item).name
                and (kind == "contact" or model.geom_dataid[item] < 0)
            ):
                subjects.append(("shape", names.geoms[item]))
            case ("XBODY", False) | ("BODY", True) if item or model.body_geomnum[0]:
                subjects.append(("body", names.bodies[item]))
            # A body's inertial frame has axes that the scene does not keep.
            case "BODY", False if item and part == "obj" and kind in _WITHOUT_AXES:
                subjects.append(("center", names.bodies[item]))
            case _:
                return None
    return Sensor(names.sensors[index], kind, tuple(subjects)) if subjects else None


def _is_below(model: Any, body: int, upper: int) -> bool:
    while body > upper:
        body = model.body_parentid[body]
    return bool(body == upper)
