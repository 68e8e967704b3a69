"""Choosing the tree of links that spans every rigid joint which could ever be alive."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from argusjax._data.topology import BodyInfo, JointInfo, Link
from argusjax._math.indexing import NONE

# The welds that close loops are solved as one dense system, whose cost is cubic in their number.
MAX_LOOPS = 32

Stack = tuple[int, ...]  # A stack lists joints in series, from the connected body to the body.


@dataclass(eq=False)
class _Node:
    body: int
    parent: "_Node | None" = None
    stack: Stack = ()
    reverse: bool = False
    is_twin: bool = False
    children: list["_Node"] = field(default_factory=list)
    size: int = 1

    def hang(self, body: int, stack: Stack, reverse: bool, is_twin: bool = False) -> "_Node":
        self.children.append(_Node(body, self, stack, reverse, is_twin))
        return self.children[-1]


def span(
    bodies: tuple[BodyInfo, ...],
    joints: tuple[JointInfo, ...],
    alive: list[bool],
    partners: set[int],
    slots: int,
) -> tuple[Link, ...]:
    """Return the links. Up to `slots` discovered connections can lead to the `partners` bodies."""
    known = [k for k, joint in enumerate(joints) if not (joint.discovers or joint.compliance)]
    stacks = [tuple(group) for _, group in groupby(known, lambda k: joints[k].stack)]
    # Hidden joints come first: they must hold exactly, which a tree joint does but a weld does not.
    stacks.sort(key=lambda stack: (not joints[stack[0]].hidden, not alive[stack[0]]))
    branches, cuts = _split(bodies, joints, stacks)
    if len(cuts) > MAX_LOOPS:
        raise ValueError(
            f"the joints close {len(cuts)} loops, and joint {joints[cuts[MAX_LOOPS][0]].name!r} is "
            f"the first past the limit of {MAX_LOOPS}; remove redundant joints"
        )
    if len(cuts) + slots > MAX_LOOPS:
        raise ValueError(
            f"{len(cuts)} loops and {slots} slots for discovered connections are past the limit of "
            f"{MAX_LOOPS} together; give discover_sockets slots={MAX_LOOPS - len(cuts)} or fewer"
        )
    roots, nodes = _grow(bodies, joints, branches)
    for stack in cuts:
        body, other = joints[stack[0]].body, joints[stack[0]].connected_to
        reverse = bodies[body].motion != "dynamic" or _is_above(nodes[body], nodes[other])
        twin, holder = (other, body) if reverse else (body, other)
        nodes[holder].hang(twin, stack, reverse, is_twin=True)
    for index, joint in enumerate(joints):
        if joint.discovers:
            nodes[joint.body].hang(NONE, (index,), reverse=True)
    return _depth_first(bodies, joints, roots, partners)


def _split(
    bodies: tuple[BodyInfo, ...], joints: tuple[JointInfo, ...], stacks: list[Stack]
) -> tuple[list[Stack], list[Stack]]:
    """Split the stacks into a spanning forest, which prefers earlier ones, and loop closures."""
    # Bodies that are not dynamic share the union-find set of the world, which is the last entry.
    group = [k if body.motion == "dynamic" else NONE for k, body in enumerate(bodies)] + [NONE]

    def find(body: int) -> int:
        while group[body] != body:
            group[body] = group[group[body]]
            body = group[body]
        return body

    branches: list[Stack] = []
    cuts: list[Stack] = []
    for stack in stacks:
        low, high = sorted((find(joints[stack[0]].body), find(joints[stack[0]].connected_to)))
        (cuts if low == high else branches).append(stack)
        group[high] = low
    return sorted(branches), cuts


def _grow(
    bodies: tuple[BodyInfo, ...], joints: tuple[JointInfo, ...], branches: list[Stack]
) -> tuple[list[_Node], dict[int, _Node]]:
    """Root each tree at the world or a non-dynamic body, or else at no joint's `body`."""
    neighbours: dict[int, list[tuple[int, Stack, bool]]] = defaultdict(list)
    for stack in branches:
        joint = joints[stack[0]]
        neighbours[joint.connected_to].append((joint.body, stack, False))
        neighbours[joint.body].append((joint.connected_to, stack, True))
    hanging = {joints[stack[0]].body for stack in branches}
    order = sorted(range(len(bodies)), key=lambda k: (bodies[k].motion == "dynamic", k in hanging))

    roots: list[_Node] = []
    nodes: dict[int, _Node] = {}
    for start in (NONE, *order):
        if start in nodes:
            continue
        nodes[start] = _Node(start)
        roots.append(nodes[start])
        reached = [nodes[start]]
        for node in reached:
            for body, stack, reverse in neighbours[node.body]:
                if body not in nodes:
                    nodes[body] = node.hang(body, stack, reverse)
                    reached.append(nodes[body])
        for node in reversed(reached):
            node.size += sum(child.size for child in node.children)
    return sorted(roots, key=lambda root: root.body), nodes


def _is_above(upper: _Node, node: _Node | None) -> bool:
    while node is not None and node is not upper:
        node = node.parent
    return node is upper


def _depth_first(
    bodies: tuple[BodyInfo, ...],
    joints: tuple[JointInfo, ...],
    roots: list[_Node],
    partners: set[int],
) -> tuple[Link, ...]:
    links: list[Link] = []
    twins: list[int] = []
    carriers: dict[int, int] = {}
    waiting = [(root, NONE) for root in reversed(roots)]
    while waiting:
        node, parent = waiting.pop()
        for joint in node.stack[:: -1 if node.reverse else 1]:
            for part in range(3 if joints[joint].kind == "ball" else 1):
                links.append(Link(parent, NONE, joint, node.reverse, part))
                parent = len(links) - 1
        if node.stack:
            links[-1] = links[-1]._replace(body=node.body)
        elif node.body != NONE and (
            node.children or node.body in partners or bodies[node.body].motion == "dynamic"
        ):
            links.append(Link(NONE, node.body, NONE))
            parent = len(links) - 1
        if node.is_twin:
            twins.append(parent)
        else:
            carriers[node.body] = parent
        children = sorted(node.children, key=lambda child: child.size)
        waiting.extend((child, parent) for child in reversed(children))
    for twin in twins:
        links[twin] = links[twin]._replace(twin_of=carriers[links[twin].body])
    return tuple(links)
