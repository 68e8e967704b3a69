"""Collision filters: the joints that keep a pair of shapes from colliding while they are alive."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from argusjax._data.topology import Topology
from argusjax._math.indexing import NONE
from argusjax._scene.declarations import Declarations

# Fixed joints that form loops join two bodies in exponentially many ways. The shortest are kept.
MAX_PATHS = 8
MAX_FILTER_JOINTS = 1_000_000

Path = tuple[int, ...]
CollisionFilter = tuple[Path, ...]
Indices = NDArray[np.int_]


def find_collision_filters(
    scene: Declarations, tree: Topology, first: Indices, second: Indices, listed: NDArray[np.bool_]
) -> tuple[Indices, tuple[CollisionFilter, ...]]:
    """Return the index of each pair's filter, and the filters.

    A pair that a model file lists is only filtered by fixed joints.
    """
    body, trigger = tree.of_shapes("body"), tree.of_shapes("trigger")
    low, high = np.minimum(body[first], body[second]), np.maximum(body[first], body[second])
    sensing = trigger[first] | trigger[second]
    direct, welds, uncapped = (
        _direct(scene, tree),
        _Welds(scene, tree),
        _uncapped_joints(scene, tree),
    )
    dynamic, count = tree.bodies_are("dynamic"), len(tree.bodies)

    is_direct = np.isin(low * count + high, [one * count + other for one, other in direct])
    is_welded = (welds.group[low] == welds.group[high]) & ~sensing
    hidden = np.where(dynamic[low], uncapped[low], uncapped[high])
    hidden[(dynamic[low] & dynamic[high]) | sensing] = NONE
    table = np.array([low, high, is_direct & ~listed, is_welded, hidden]).T
    filtered = table[:, 2:4].any(axis=1) | (hidden != NONE)
    cases, case_of_pair = np.unique(table[filtered], axis=0, return_inverse=True)

    filters: dict[CollisionFilter, int] = {}
    numbers, size = [], 0
    for one, other, directly, welded, holder in cases.tolist():
        paths = set(direct[one, other] if directly else ())
        paths.update(welds.paths(one, other) if welded else ())
        paths.update([(holder,)] if holder != NONE else ())
        numbers.append(filters.setdefault(tuple(sorted(paths)), len(filters)))
        size += sum(len(path) - 1 for path in paths)
        if size > MAX_FILTER_JOINTS:
            raise ValueError(
                f"fixed joints weld too many colliding bodies to {tree.bodies[one].name!r}; "
                "make them one body of several shapes, or give them collide=False"
            )
    index = np.full(len(first), NONE)
    index[filtered] = np.array(numbers, int)[case_of_pair.ravel()]
    return index, tuple(filters)


def _direct(scene: Declarations, tree: Topology) -> dict[tuple[int, int], list[Path]]:
    """Return, by pair of bodies, the joints that forbid collision and a model file's paths."""
    paths: dict[tuple[int, int], list[Path]] = defaultdict(list)
    for joint, declared in zip(tree.joints, scene.joints.values(), strict=True):
        if not (declared.collide or joint.hidden or joint.connected_to == NONE):
            low, high = sorted((joint.body, joint.connected_to))
            paths[low, high].append((joint.stack,))
    for names, joints in scene.file.ties.items():
        low, high = sorted(map(tree.body_index, names))
        paths[low, high].append(tuple(sorted(map(tree.joint_index, joints))))
    return paths


def _uncapped_joints(scene: Declarations, tree: Topology) -> Indices:
    """Return each body's hidden joint, if a kinematic joint without caps drives the body.

    Nothing can stop such a body, so it passes through those that are not dynamic.
    """
    joints = np.full(len(tree.bodies), NONE)
    for info, declared in zip(tree.kinematic_joints, scene.kinematic_joints.values(), strict=True):
        if declared.max_force is None and declared.max_torque is None:
            joints[info.body] = info.joint
    return joints


class _Welds:
    """The graph of fixed joints, in which the world and all anchored bodies are one node."""

    def __init__(self, scene: Declarations, tree: Topology) -> None:
        anchored = tree.bodies_are("anchored")
        self._node = [NONE if anchored[k] else k for k in range(len(anchored))] + [NONE]
        self._alive = [scene.starts_alive(joint) for joint in scene.joints.values()]
        self._edges: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for index, joint in enumerate(tree.joints):
            if joint.kind == "fixed" and not (joint.hidden or joint.discovers or joint.compliance):
                one, other = self._node[joint.body], self._node[joint.connected_to]
                self._edges[one].append((other, index))
                self._edges[other].append((one, index))
        labels: dict[int, int] = {}
        for start in self._node:
            reached = [] if start in labels else [start]
            labels.setdefault(start, start)
            for node in reached:
                for other, _ in self._edges[node]:
                    if other not in labels:
                        labels[other] = start
                        reached.append(other)
        self.group = np.array([labels[node] for node in self._node])
        self._start: int | None = None
        self._found: list[dict[int, list[Path]]] = []

    def paths(self, one: int, other: int) -> list[Path]:
        """Return the shortest paths, and one that is alive at the start if there is any."""
        if self._start != self._node[one]:  # The calls come in the order of `one`.
            self._start = start = self._node[one]
            self._found = [self._search(start, MAX_PATHS, False), self._search(start, 1, True)]
        return [tuple(sorted(path)) for found in self._found for path in found[self._node[other]]]

    def _search(self, start: int, most: int, alive_only: bool) -> dict[int, list[Path]]:
        found: dict[int, list[Path]] = defaultdict(list)
        walks: list[tuple[tuple[int, ...], Path]] = [((start,), ())]
        for nodes, joints in walks:
            for node, joint in self._edges[nodes[-1]]:
                usable = self._alive[joint] or not alive_only
                if usable and len(found[node]) < most and node not in nodes:
                    found[node].append((*joints, joint))
                    walks.append(((*nodes, node), found[node][-1]))
        return found
