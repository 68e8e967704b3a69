"""The cache of compiled kernels on disk.

An entry's name is a hash of all that it depends on, so a stale entry is never found. A checksum
detects a damaged entry, which is then rebuilt. Entries are written by an atomic rename, so
processes may race. The cache holds machine code, so it is used only if nobody else can write to it.
"""

import dataclasses
import hashlib
import inspect
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import jaxlib
import llvmlite
import numpy as np
import platformdirs

VARIABLE = "ARGUSJAX_CACHE_DIR"  # The variable moves the cache, or turns it off if it is empty.
MOST_BYTES = 512 * 2**20  # Above this size, the least recently used entries are deleted.

_PATTERN = "*.kernel*"


def _package_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(b"\0".join(path.read_bytes() for path in sources))
    versions = jax.__version__, jaxlib.__version__, llvmlite.__version__, np.__version__
    return f"{digest.hexdigest()} {versions}"


# The files are read on import, since they may be edited or upgraded while this process runs.
_PACKAGE = _package_digest()


def key_of(*parts: Any) -> str:
    """Hash this package, its libraries and these values. Every process gets the same hash."""
    return hashlib.sha256("\0".join([_PACKAGE, *_described(parts)]).encode()).hexdigest()[:40]


def _described(value: Any) -> Iterator[str]:
    if isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, tuple | list):
        yield f"{type(value).__name__} of {len(value)}"
        for item in value:
            yield from _described(item)
    elif dataclasses.is_dataclass(value):
        yield type(value).__name__
        yield from _described([getattr(value, field.name) for field in dataclasses.fields(value)])
    elif inspect.isfunction(value) and "<" not in value.__qualname__:
        yield f"{value.__module__}.{value.__qualname__}"
    elif value is None or isinstance(value, str | int | float | np.generic | np.dtype):
        yield repr(value)
    else:
        raise TypeError(f"a kernel cannot be keyed by {value!r}")


def remembered(key: str, make: Callable[[], bytes]) -> bytes:
    """Return the cached bytes for this key, or else call `make` and cache its result."""
    if (folder := _private_folder()) is None:
        return make()
    path = folder / f"{key}.kernel"
    with suppress(OSError):
        entry = path.read_bytes()
        if entry[:32] == _checksum(key, entry[32:]):
            with suppress(OSError):
                os.utime(path)
            return entry[32:]
    data = make()
    with suppress(OSError):
        _write(path, _checksum(key, data) + data)
        _trim(folder)
    return data


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


def _private_folder() -> Path | None:
    if not (base := os.environ.get(VARIABLE, platformdirs.user_cache_dir("argusjax"))):
        return None
    with suppress(OSError, RuntimeError):  # There may be no home, or a read-only one.
        folder = Path(base).expanduser() / "kernels"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if not hasattr(os, "getuid") or (
            status.st_uid == os.getuid() and not status.st_mode & 0o022
        ):
            return folder
    return None


def _write(path: Path, entry: bytes) -> None:
    descriptor, temporary = tempfile.mkstemp(prefix=path.name, dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(entry)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def _trim(folder: Path) -> None:
    entries = [(path.stat(), path) for path in folder.glob(_PATTERN)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
