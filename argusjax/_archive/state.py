"""A state as named arrays, and back.

Rows are in the order of declaration. What depends on how the solver arranges the scene is kept
apart, and is used only by a release that arranges it the same way.
"""

import hashlib
from collections.abc import Container, Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from argusjax._archive.migration import Member, is_newer_than, migrated
from argusjax._backend.devices import on_host, placed
from argusjax._data.model import Model
from argusjax._data.state import State
from argusjax._data.topology import Topology

_OF_THE_SOLVER = ("warm_start/", "slots/", "tendons/last_impulse")
_TOUCHED, _PAIRS = "state/contacts/touched", "state/contacts/pairs"
_ORIGIN = "origin/constants"  # This is not saved, since the scene in the file gives it.
# Increment this version when the meaning of the solver's arrays changes.
_SOLVER = 2


def solver_layout(tree: Topology) -> str:
    parts = _SOLVER, np.array(tree.links, int).tolist(), _pairs(tree).tolist(), tree.contact_budget
    return hashlib.sha256(repr((parts, tree.weld_count)).encode()).hexdigest()[:16]


def _pairs(tree: Topology) -> np.ndarray:
    return np.stack([tree.pairs.first, tree.pairs.second], axis=1)


def _members(state: State) -> Iterator[tuple[str, Any]]:
    """Yield each array with its name. Memory is numbered, since its keys may hold any character."""
    memory: Any = jax.tree.leaves(state.memory)
    for path, array in jax.tree.leaves_with_path(replace(state, memory=memory)):
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        folder = "solver/" if name.startswith(_OF_THE_SOLVER) else "state/"
        yield name if name == _ORIGIN else folder + name, array


def state_arrays(tree: Topology, state: State) -> dict[str, np.ndarray]:
    arrays = {name: on_host(array) for name, array in _members(state) if name != _ORIGIN}
    return arrays | {_PAIRS: _pairs(tree)}


def restored_state(
    model: Model,
    worlds: int,
    version: int,
    layout: str,
    present: Container[str],
    member: Member,
) -> State:
    tree, leaves = model.topology, []
    same_layout = layout == solver_layout(tree)
    for name, start in _members(model.starts):
        shape = (worlds, *start.shape[1:])
        array = np.broadcast_to(np.asarray(start)[0], shape)
        if name == _TOUCHED and not same_layout:
            array = _touched(tree, member(_PAIRS), member(name))
        elif name.startswith("state/") and is_newer_than(version, name):
            array = migrated(name, array, member)
        elif name.startswith("state/") or (same_layout and name in present):
            array = member(name, shape, start.dtype.kind)
        with np.errstate(over="ignore"):  # A mass that overflows is refused by name, later.
            leaves.append(placed(array.astype(start.dtype, copy=False), model.target.mesh))
    state: State = jax.tree.unflatten(jax.tree.structure(model.starts), leaves)
    return state


def _touched(tree: Topology, pairs: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Map the touch bits of the saved pairs of shapes to the pairs of this topology."""
    old = {frozenset(pair): k for k, pair in enumerate(pairs.tolist())}
    new = np.zeros((len(words), -(-len(tree.pairs) // 32)), np.uint32)
    for index, pair in enumerate(_pairs(tree).tolist()):
        if (place := old.get(frozenset(pair))) is not None:
            new[:, index // 32] |= (words[:, place // 32] >> place % 32 & 1) << index % 32
    return new
