"""The file: a NumPy archive with a JSON header, and no pickle."""

import json
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from jax.experimental import multihost_utils

from argusjax._archive.behaviors import Behaviors, with_behaviors
from argusjax._archive.scene import decoded_scene, encoded_scene
from argusjax._archive.state import restored_state, solver_layout, state_arrays
from argusjax._backend.devices import memory_bytes
from argusjax._data.model import Model
from argusjax._data.state import State
from argusjax._saving import check_permission, replacing, resolved
from argusjax._scene.declarations import Declarations

FORMAT, VERSION = "argusjax simulation", 2
_HEADER = "header.json"
# The libraries and the decoders raise these errors on a damaged file.
_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
)


def write_archive(
    path: str | os.PathLike[str], scene: Declarations, model: Model, state: State
) -> None:
    path = resolved(Path(os.path.expanduser(path)))
    if path.is_dir() or not path.parent.is_dir():
        problem = "is a folder" if path.is_dir() else "is in a folder that does not exist"
        raise (IsADirectoryError if path.is_dir() else FileNotFoundError)(
            f"{path} {problem}; give the path of a file, such as 'run.npz'"
        )
    check_permission(path)
    arrays: dict[str, np.ndarray] = {}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "worlds": len(state.ticks),
        "seed": int(np.asarray(model.starts.log.seed)[0]),
        "precision": state.bodies.position.dtype.name,
        "solver_layout": solver_layout(model.topology),
        "scene": encoded_scene(scene, arrays),
    }
    arrays |= state_arrays(model.topology, state)
    shared = isinstance(state.ticks, jax.Array) and not state.ticks.is_fully_addressable
    if not shared or jax.process_index() == 0:
        _write(path, header, arrays)
    if shared:
        multihost_utils.sync_global_devices("argusjax save")


def _write(path: Path, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, json.dumps(header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


class Archive:
    """A saved simulation, open for reading."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path = Path(os.path.expanduser(path))
        if not path.is_file():
            raise FileNotFoundError(f"{path} is not a file; give one that Simulation.save wrote")
        with path.open("rb") as file:
            is_zip = file.read(4) == b"PK\3\4"
        foreign = ValueError(f"{path} is not a saved simulation; give a file that sim.save wrote")
        if not is_zip:
            raise foreign
        with self._reading():
            self._zip = zipfile.ZipFile(path)
        try:
            self._header = self._read_header(foreign)
            with self._reading():
                self.worlds, self.seed = int(self._header["worlds"]), int(self._header["seed"])
        except BaseException:
            self._zip.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def scene(self, behaviors: Behaviors) -> Declarations:
        with self._reading():
            scene = decoded_scene(self._header["scene"], self._member)
        return with_behaviors(str(self._path), scene, behaviors)

    def state(self, model: Model) -> State:
        names = {name.removesuffix(".npy") for name in self._zip.namelist()}
        with self._reading():
            layout, saved = self._header["solver_layout"], self._header["precision"]
            version = self._header["version"]
            state = restored_state(model, self.worlds, version, layout, names, self._member)
        if saved != (now := state.bodies.position.dtype.name):
            warnings.warn(
                f"{self._path} was saved in {saved} and is loaded in {now}, so it will not go on "
                f"bit for bit; for that, set jax_enable_x64 to {saved == 'float64'}",
                stacklevel=3,
            )
        return state

    def _read_header(self, foreign: ValueError) -> dict[str, Any]:
        if _HEADER not in self._zip.namelist():
            raise foreign
        if (size := sum(info.file_size for info in self._zip.infolist())) > memory_bytes(None):
            raise MemoryError(
                f"{self._path} unpacks to {size / 2**30:,.1f} GiB, more than memory holds; "
                "load it on a larger machine"
            )
        with self._reading():
            header = json.loads(self._zip.read(_HEADER))
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise foreign
        if header.get("version") not in range(1, VERSION + 1):
            raise ValueError(
                f"{self._path} has format version {header.get('version')!r}, and this argusjax "
                f"reads up to {VERSION}; install a newer argusjax"
            )
        return header

    def _member(
        self, name: str, shape: tuple[int, ...] | None = None, kind: str = ""
    ) -> np.ndarray:
        with self._zip.open(f"{name}.npy") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
            file.read(1)  # Reading to the end makes `zipfile` verify the checksum.
        if shape is not None and (array.shape, array.dtype.kind) != (shape, kind):
            raise ValueError(f"{name} is {array.dtype}{list(array.shape)}, not of shape {shape}")
        return np.asarray(array)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except jax.errors.JaxRuntimeError:  # The device has failed, and the file may be sound.
            raise
        except _FAULTS as error:
            raise ValueError(
                f"{self._path} is cut short or damaged ({type(error).__name__}: {error}); "
                "copy it again, or save it anew"
            ) from None
