"""The compilation of a model by MuJoCo, and the names of its parts."""

from pathlib import Path
from typing import Any

from argusjax._data.topology import Motion
from argusjax._extras import need
from argusjax._io.mjcf_files import Sources
from argusjax._scene.declarations import unused_name


def import_mujoco() -> Any:
    return need("mujoco", "mjcf", "reading MJCF")


def compile_file(path: Path) -> tuple[Any, list[str]]:
    """Return the compiled model, and the warnings of MuJoCo's compiler."""
    mujoco = import_mujoco()
    sources = Sources(path)
    # Left alone, MuJoCo prints its warnings and writes them to a file in the working folder.
    remarks: list[str] = []
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(remarks.append)
    try:
        model = mujoco.MjModel.from_xml_path(str(sources.main), sources.texts)
    except (ValueError, mujoco.FatalError) as error:
        reason = sources.explained(" ".join(str(error).split()))
        raise ValueError(f"{path} is not a valid MJCF model: {reason}") from None
    finally:
        mujoco.set_mju_user_warning(handler)
    if any("NaN" in remark for remark in remarks):
        raise ValueError(f"{path} has a NaN among its numbers; replace it with a finite one")
    return model, [" ".join(remark.split()) for remark in remarks]


def is_disabled(model: Any, flag: str) -> bool:
    """A flag that this version of MuJoCo lacks is never set."""
    bit = getattr(import_mujoco().mjtDisableBit, f"mjDSBL_{flag}", 0)
    return bool(model.opt.disableflags & int(bit))


def contacts_enabled(model: Any) -> bool:
    return not (is_disabled(model, "CONTACT") or is_disabled(model, "CONSTRAINT"))


def motion_of(model: Any, body: int) -> Motion:
    if model.body_mocapid[body] >= 0:
        return "kinematic"
    on_mocap = model.body_mocapid[model.body_rootid[body]] >= 0
    return "anchored" if model.body_weldid[body] == 0 and not on_mocap else "dynamic"


def has_axis(model: Any, joint: int) -> bool:
    return import_mujoco().mjtJoint(model.jnt_type[joint]).name in ("mjJNT_HINGE", "mjJNT_SLIDE")


def is_fixed_tendon(model: Any, tendon: int) -> bool:
    return bool(
        model.wrap_type[model.tendon_adr[tendon]] == int(import_mujoco().mjtWrap.mjWRAP_JOINT)
    )


def is_welded(model: Any, body: int) -> bool:
    """Return whether a body is dynamic but has no joint of its own."""
    return bool(model.body_jntnum[body] == 0) and motion_of(model, body) == "dynamic"


def control_count(model: Any, actuator: int) -> int:
    """Since MuJoCo 4, an actuator may take several controls and give several forces."""
    return int(model.actuator_ctrlnum[actuator]) if hasattr(model, "actuator_ctrlnum") else 1


def address(model: Any, kind: str, actuator: int) -> int:
    """Return the row of an actuator's first control (`"ctrl"`) or force (`"out"`)."""
    table = getattr(model, f"actuator_{kind}adr", None)
    return actuator if table is None else int(table[actuator])


class Names:
    """The file's names, with one made up for each part that has none: `body3`, `joint0`."""

    def __init__(self, model: Any) -> None:
        self.bodies = _completed([model.body(k).name for k in range(model.nbody)], "body")
        self.joints = _completed([model.joint(k).name for k in range(model.njnt)], "joint")
        self.geoms = _completed([model.geom(k).name for k in range(model.ngeom)], "geom")
        actuators = range(len(model.actuator_trntype))
        self.actuators = _completed([model.actuator(k).name for k in actuators], "actuator")
        self.keyframes = _completed([model.key(k).name for k in range(model.nkey)], "key")
        taken = set(self.joints)
        self.welds = [_claimed(f"{body}_weld", taken) for body in self.bodies]
        self.sites = _completed([model.site(k).name for k in range(model.nsite)], "site")
        self.sensors = _completed([model.sensor(k).name for k in range(model.nsensor)], "sensor")
        self.tendons = _completed([model.tendon(k).name for k in range(model.ntendon)], "tendon")
        # An equality becomes a joint or a tendon.
        taken.update(self.tendons)
        equalities = _completed([model.eq(k).name for k in range(model.neq)], "equality")
        self.equalities = [_claimed(name, taken) for name in equalities]


def _completed(names: list[str], kind: str) -> list[str]:
    taken = set(names)
    return [name or _claimed(f"{kind}{index}", taken) for index, name in enumerate(names)]


def _claimed(name: str, taken: set[str]) -> str:
    name = unused_name(name, taken)
    taken.add(name)
    return name
