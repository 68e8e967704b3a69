"""Telling the states of one scene from those of another.

Two scenes are the same here if they differ only in what a state holds, such as poses and masses,
in where their sites are, or in how they are stepped.
"""

import hashlib
import zlib
from dataclasses import field
from typing import Any

import jax
import numpy as np

from argusjax._math.records import record

_STRUCTURE = (
    *("bodies", "joints", "links", "kinematic_joints", "shapes", "servos", "movers"),
    *("sockets", "tags", "docks", "tendons", "file"),
)


@record
class Origin:
    """Which scene a state belongs to.

    The structure is static, so it can be compared under a trace. The constants are an array, so
    scenes that differ only in them still share their compiled code.
    """

    constants: jax.Array  # Each world has this checksum of the shapes and the actuators.
    structure: str = field(metadata={"static": True})


def origin_of(tree: Any, geometry: Any, actuators: object, count: int) -> Origin:
    """Return the origin of `count` states of a scene. `tree` is its topology."""
    sites = [(site.name, site.body) for site in tree.sites]
    structure = repr([*(getattr(tree, name) for name in _STRUCTURE), sites])
    checksum = zlib.crc32(repr(actuators).encode())
    for array in jax.tree.leaves(geometry):
        checksum = zlib.crc32((np.asarray(array, np.float32) + 0).tobytes(), checksum)
    constants = jax.device_put(np.full(count, checksum, np.uint32))
    return Origin(constants, hashlib.sha256(structure.encode()).hexdigest()[:16])


def mismatch(given: Origin, own: Origin) -> str | None:
    """Say how a state's scene differs from another, as far as a trace lets that be seen."""
    if given.structure != own.structure:
        return "its bodies, joints, shapes or other parts have other names, kinds or connections"
    found, expected = _values(given.constants), _values(own.constants)
    if found is not None and expected is not None and (found != expected[0]).any():
        return "its shapes have other sizes, places or restitution, or its actuators differ"
    return None


def _values(array: Any) -> np.ndarray | None:
    if isinstance(array, jax.core.Tracer) or not isinstance(array, jax.Array | np.ndarray):
        return None
    return np.asarray(array.addressable_data(0) if isinstance(array, jax.Array) else array)
