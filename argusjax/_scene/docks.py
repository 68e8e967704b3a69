"""From declared sockets to docks: their joints, their topology and their first state."""

from dataclasses import replace
from typing import Any

import numpy as np

from argusjax._data.sockets import DockInfo, Docks, SocketInfo, Sockets
from argusjax._data.state import UNLIMITED
from argusjax._data.topology import Topology
from argusjax._math.indexing import NONE
from argusjax._scene.declarations import Declarations, GroupDeclaration, unused_name
from argusjax._scene.spanning import MAX_LOOPS

MAX_CANDIDATES = 65_536  # The limit applies to the product of free males and free females.


def _free(scene: Declarations) -> tuple[list[str], list[str]]:
    """The males and the females that discovery may join."""
    used = {name for group in scene.groups.values() for pair in group.pairs for name in pair}
    free = [name for name in scene.sockets if name not in used and scene.discovery is not None]
    males, females = ([n for n in free if scene.sockets[n].male == male] for male in (True, False))
    if len(males) * len(females) > MAX_CANDIDATES:
        raise ValueError(
            f"{len(males):,} free male and {len(females):,} free female sockets make more than "
            f"{MAX_CANDIDATES:,} pairs to discover; declare some as pairs, or use more worlds"
        )
    return (males, females) if males and females else ([], [])


def with_connections(scene: Declarations) -> Declarations:
    """A copy of the scene with a joint for each dock, after the user's."""
    docks: list[tuple[str, str, str | None]]
    docks = [(name, *group.pairs[group.primary]) for name, group in scene.groups.items()]
    joints = dict(scene.joints)
    for name, male, female in docks + [(male, male, None) for male in _free(scene)[0]]:
        joints[unused_name(name, joints)] = replace(
            scene.sockets[male].connection,
            connected_to=None if female is None else scene.sockets[female].body,
            sockets=(male, female),
        )
    return replace(scene, joints=joints)


def dock_topology(scene: Declarations) -> dict[str, Any]:
    """The fields of `Topology` that describe sockets. `scene` has its connections already."""
    body = {name: k for k, name in enumerate(scene.bodies)}
    index = {name: k for k, name in enumerate(scene.sockets)}
    males, females = _free(scene)
    alone = GroupDeclaration(pairs=(), primary=0, optional=(False,), required=1)
    joints = [(k, joint) for k, joint in enumerate(scene.joints.values()) if joint.sockets]
    groups = [*scene.groups.items(), *((male, alone) for male in males)]
    docks = [
        DockInfo(
            name=name,
            joint=number,
            males=tuple(index[male] for male, _ in group.pairs) or (index[name],),
            females=tuple(index[female] for _, female in group.pairs),
            primary=group.primary,
            optional=group.optional,
            required=group.required,
            collide=joint.collide,
        )
        for (name, group), (number, joint) in zip(groups, joints, strict=True)
    ]
    slots = min(len(males), len(females), (scene.discovery and scene.discovery.slots) or MAX_LOOPS)
    return {
        "sockets": tuple(SocketInfo(n, body[s.body], s.male) for n, s in scene.sockets.items()),
        "tags": tuple(sorted(scene.tags())),
        "docks": tuple(docks),
        "free_females": tuple(index[name] for name in females),
        "connection_slots": slots,
    }


def first_sockets(scene: Declarations, tree: Topology) -> Sockets:
    """Return the sockets' initial state for one world, in NumPy."""
    sockets = list(scene.sockets.values())
    own = ("position", "orientation", "enabled")
    columns: dict[str, Any] = {name: [getattr(s, name) for s in sockets] for name in own}
    columns |= {name: [s.settings[name] for s in sockets] for name in sockets[0].settings}
    columns = {name: np.array(values) for name, values in columns.items()}
    columns["tags"] = np.array([tree.tag_bits(socket.tags) for socket in sockets], np.uint32)
    return Sockets(**columns)


def first_docks(scene: Declarations, tree: Topology) -> Docks:
    def zeros(*shape: int, dtype: type = float) -> Any:
        return np.zeros((len(tree.docks), *shape), dtype)

    limits = [joint.limits for joint in scene.joints.values() if joint.sockets]
    pairs: Any = np.zeros((len(tree.free_females), len(tree.discovering)), bool)
    return Docks(
        female=zeros(dtype=int) + [(*dock.females, NONE)[dock.primary] for dock in tree.docks],
        serial=zeros(dtype=int),
        just_connected=zeros(dtype=bool),
        connect_count=zeros(dtype=int),
        spent=zeros(dtype=bool),
        spent_pairs=pairs,
        limits=zeros(2) + [pair or (-UNLIMITED, UNLIMITED) for pair in limits],
        gap=zeros(6),
        closing_rate=zeros(6),
        settling_ticks=zeros(dtype=int),
        attracting=zeros(dtype=bool),
        attraction=zeros(6),
        disturbance=zeros(6),
    )
