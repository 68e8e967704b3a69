"""Getting a compiled model out of MuJoCo, and a name for each of its parts."""

from pathlib import Path
from typing import Any

MAX_FILE_BYTES = 64 * 2**20


def import_mujoco() -> Any:
    try:
        import mujoco
    except ImportError as error:
        raise ImportError(
            "reading MJCF needs MuJoCo's model compiler; run `pip install mujoco` (the mjcf extra)"
        ) from error
    return mujoco


def compile_file(path: Path) -> Any:
    mujoco = import_mujoco()
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise FileNotFoundError(f"{path} {problem}; give the path of an MJCF file")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size:,} bytes, past the limit of {MAX_FILE_BYTES:,}")
    try:
        return mujoco.MjModel.from_xml_path(str(path))
    except (ValueError, mujoco.FatalError) as error:
        raise ValueError(
            f"{path} is not a valid MJCF model: {' '.join(str(error).split())}"
        ) from None


def control_count(model: Any, actuator: int) -> int:
    """Since MuJoCo 4, an actuator may take several controls and give several forces."""
    return int(model.actuator_ctrlnum[actuator]) if hasattr(model, "actuator_ctrlnum") else 1


def address(model: Any, kind: str, actuator: int) -> int:
    """The row of an actuator's first control (`"ctrl"`) or force (`"out"`)."""
    table = getattr(model, f"actuator_{kind}adr", None)
    return actuator if table is None else int(table[actuator])


class Names:
    """The file's names, with one made up for each part that has none: `body3`, `joint0`."""

    def __init__(self, model: Any) -> None:
        self.bodies = _completed([model.body(k).name for k in range(model.nbody)], "body")
        self.joints = _completed([model.joint(k).name for k in range(model.njnt)], "joint")
        actuators = range(len(model.actuator_trntype))
        self.actuators = _completed([model.actuator(k).name for k in actuators], "actuator")
        self.keyframes = _completed([model.key(k).name for k in range(model.nkey)], "key")
        taken = set(self.joints)
        self.welds = [_unused(f"{body}_weld", taken) for body in self.bodies]


def _completed(names: list[str], kind: str) -> list[str]:
    taken = set(names)
    return [name or _unused(f"{kind}{index}", taken) for index, name in enumerate(names)]


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name
