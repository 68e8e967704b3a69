"""Arrays of worlds that are spread over several devices."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

T = TypeVar("T")

_AXIS = "worlds"
_SPLIT, _SHARED = PartitionSpec(_AXIS), PartitionSpec()
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def mesh_of(devices: Sequence[Any] | None, worlds: int) -> Mesh | None:
    if devices is None:
        return None
    listed = list(devices) if isinstance(devices, Sequence | np.ndarray) else []
    if not listed or not all(isinstance(each, jax.Device) for each in listed):
        raise TypeError(f"devices is {devices!r}; give a list of devices, such as jax.devices()")
    if len(set(listed)) < len(listed) or len({each.platform for each in listed}) > 1:
        raise ValueError(f"devices is {devices!r}; give devices of one kind, each once")
    if worlds % len(listed):
        raise ValueError(
            f"{worlds:,} worlds do not divide evenly among {len(listed)} devices; "
            f"give a multiple, such as {worlds + -worlds % len(listed):,}"
        )
    return Mesh(np.array(listed), (_AXIS,))


def placed(array: np.ndarray, mesh: Mesh | None) -> jax.Array:
    """Put an array on the devices. Each process passes all of it, and keeps its own worlds."""
    if mesh is None:
        return jax.device_put(np.ascontiguousarray(array))
    sharding = NamedSharding(mesh, _SPLIT)
    return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index or ()])


def on_host(array: Any) -> np.ndarray:
    """Return an array as NumPy. With several processes, every process must make the call."""
    if isinstance(array, jax.Array) and not (
        array.is_fully_addressable or array.is_fully_replicated
    ):
        array = multihost_utils.process_allgather(array, tiled=True)
    return np.asarray(array)


def on_each(mesh: Mesh | None, function: Callable[[Any, Any], T], worlds: Any, shared: Any) -> T:
    """Run `function(worlds, shared)` on each device's own worlds, without communication."""
    if mesh is None or len(jax.tree.leaves(worlds)[0]) % mesh.size:
        return function(worlds, shared)
    specs: dict[str, Any] = {"in_specs": (_SPLIT, _SHARED), "out_specs": _SPLIT}
    result: T = jax.shard_map(function, mesh=mesh, check_vma=False, **specs)(worlds, shared)
    return result


def common(mesh: Mesh | None, array: jax.Array) -> jax.Array:
    """Return a value that is equal in all worlds. Each device reads it from its first world."""
    if mesh is None or len(array) % mesh.size:
        return array[0]
    specs: dict[str, Any] = {"in_specs": _SPLIT, "out_specs": _SHARED}
    value: jax.Array = jax.shard_map(lambda own: own[0], mesh=mesh, check_vma=False, **specs)(array)
    return value


def memory_bytes(mesh: Mesh | None) -> float:
    """Return the total memory of the devices, or infinity if the system does not report it."""
    devices = jax.local_devices()[:1] if mesh is None else mesh.local_devices
    if not devices:
        return np.inf
    copies = 1 if mesh is None else mesh.size
    if devices[0].platform != "cpu":
        return float(copies * (devices[0].memory_stats() or {}).get("bytes_limit", np.inf))
    limits: list[float] = [np.inf]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    texts = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.is_file())
    return (
        min(*limits, *(int(text) for text in texts if text.isdigit()), np.inf)
        * copies
        / len(devices)
    )
