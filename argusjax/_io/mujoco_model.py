"""The compilation of a model by MuJoCo, and the names of its parts."""

import copy
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from argusjax._data.topology import Motion
from argusjax._extras import need
from argusjax._io.mjcf_files import Sources
from argusjax._scene.declarations import unused_name

# Earlier versions have other rules for margins (3.8) and for the sides of wrapping geoms (3.17).
_OLDEST = (4, 0)
_MARKUP = re.compile(r"[\ufeff\s]*<")


def import_mujoco() -> Any:
    mujoco = need("mujoco", "mjcf", "reading MJCF")
    if tuple(map(int, re.findall(r"\d+", mujoco.__version__)[:2])) < _OLDEST:
        oldest = ".".join(map(str, _OLDEST))
        raise ImportError(
            f"reading MJCF needs MuJoCo {oldest} or later, whose rules argusjax follows, and this "
            f"is {mujoco.__version__}; run: pip install --upgrade mujoco"
        )
    return mujoco


def compile_source(source: Any) -> tuple[Any, str, list[str]]:
    """Return a model that is ours to change, what messages call it, and the compiler's warnings."""
    mujoco = import_mujoco()
    if isinstance(source, mujoco.MjModel):
        return copy.copy(source), "the MjModel", []
    if isinstance(source, mujoco.MjSpec):
        return _compiled(source.copy().compile, "the MjSpec", lambda reason: reason)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            f"load_mjcf was given {type(source).__name__!r}; give a path, XML text as a str, "
            "a mujoco.MjSpec or a mujoco.MjModel"
        )
    if isinstance(source, str) and not source.strip():
        raise ValueError("load_mjcf was given an empty string; give a path or XML text")
    if isinstance(source, str) and _MARKUP.match(source):
        # A byte-order mark overrules any encoding that the text declares.
        path, text = Path("the XML text"), source.lstrip("\ufeff").encode("utf-8-sig", "replace")
    else:
        path, text = Path(os.path.expanduser(source)), None
    sources = Sources(path, text)
    return _compiled(
        lambda: mujoco.MjModel.from_xml_path(str(sources.main), sources.texts),
        str(path),
        sources.explained,
    )


def _compiled(
    build: Callable[[], Any], name: str, explained: Callable[[str], str]
) -> tuple[Any, str, list[str]]:
    mujoco = import_mujoco()
    # Left alone, MuJoCo prints its warnings and writes them to a file in the working folder.
    remarks: list[str] = []
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(remarks.append)
    try:
        model = build()
    except (ValueError, mujoco.FatalError) as error:
        reason = explained(" ".join(str(error).split()))
        raise ValueError(f"{name} is not a valid MJCF model: {reason}") from None
    finally:
        mujoco.set_mju_user_warning(handler)
    if any("NaN" in remark for remark in remarks):
        raise ValueError(f"{name} has a NaN among its numbers; replace it with a finite one")
    return model, name, [" ".join(remark.split()) for remark in remarks]


@cache
def kind_of(enumeration: str, value: int) -> str:
    """Name a value of one of MuJoCo's enumerations: `kind_of("Joint", 3)` is `"hinge"`."""
    return str(getattr(import_mujoco(), f"mjt{enumeration}")(value).name.split("_", 1)[1].lower())


def numbers(values: Any) -> Any:
    """Return a tuple of Python floats, which can be hashed and saved."""
    return tuple(np.asarray(values, float).tolist())


def is_disabled(model: Any, flag: str) -> bool:
    bit = getattr(import_mujoco().mjtDisableBit, f"mjDSBL_{flag}")
    return bool(model.opt.disableflags & int(bit))


def contacts_enabled(model: Any) -> bool:
    return not (is_disabled(model, "CONTACT") or is_disabled(model, "CONSTRAINT"))


def motion_of(model: Any, body: int) -> Motion:
    if model.body_mocapid[body] >= 0:
        return "kinematic"
    on_mocap = model.body_mocapid[model.body_rootid[body]] >= 0
    return "anchored" if model.body_weldid[body] == 0 and not on_mocap else "dynamic"


def has_axis(model: Any, joint: int) -> bool:
    return kind_of("Joint", model.jnt_type[joint]) in ("hinge", "slide")


def is_welded(model: Any, body: int) -> bool:
    """Return whether a body is dynamic but has no joint of its own."""
    return bool(model.body_jntnum[body] == 0) and motion_of(model, body) == "dynamic"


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
        self._taken = taken

    def joint_tendon(self, joint: int, word: str) -> str:
        """Name a tendon that gives a joint one of its terms."""
        return unused_name(f"{self.joints[joint]}_{word}", self._taken)


def _completed(names: list[str], kind: str) -> list[str]:
    taken = set(names)
    return [name or _claimed(f"{kind}{index}", taken) for index, name in enumerate(names)]


def _claimed(name: str, taken: set[str]) -> str:
    name = unused_name(name, taken)
    taken.add(name)
    return name
