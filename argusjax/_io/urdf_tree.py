"""The kinematic tree of a URDF file's links, and the pose that they start in."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from argusjax._data.state import UNLIMITED
from argusjax._errors import UnknownName
from argusjax._io.rotations import matrix_of
from argusjax._scene import checks
from argusjax._scene.checks import Array

SINGLE_AXIS = ("revolute", "continuous", "prismatic")
_TYPES = (*SINGLE_AXIS, "fixed", "planar", "floating", "spherical")


class Tree:
    """Everything is keyed by name. `links` and `joints` are yourdfpy's, in the file's order."""

    def __init__(self, robot: Any, fixed_base: bool) -> None:
        self.links, self.joints = _by_name("link", robot.links), _by_name("joint", robot.joints)
        self.above: dict[str, Any] = {}  # Each link maps to the joint to its parent.
        for joint in robot.joints:
            self._hang(joint)
        self.order = self._from_the_root()
        self.root = root = self.order[0]
        self.leaders = {j.name: self._leader(j) for j in robot.joints if j.mimic and _has_axis(j)}
        self.starts = self._starts()

        self.frames = {root: np.eye(4)}
        self.head = {root: root}  # Each link maps to the top link of its group of welded links.
        self.base = {root: root}  # Each link maps to the top link of its group of jointed links.
        for link in self.order[1:]:
            joint = self.above[link]
            if fixed_base and joint.type == "floating" and self._is_bare(joint.parent):
                joint.type = "fixed"
            self.frames[link] = self.frames[joint.parent] @ frame(joint.origin) @ self._move(joint)
            self.head[link] = self.head[joint.parent] if joint.type == "fixed" else link
            self.base[link] = link if joint.type == "floating" else self.base[joint.parent]

    def grouped(self, tops: dict[str, str]) -> dict[str, list[str]]:
        """Group the links by their `head` or their `base`."""
        groups = defaultdict(list)
        for link in self.order:
            groups[tops[link]].append(link)
        return groups

    def _is_bare(self, link: str) -> bool:
        return link == self.root and not getattr(self.links[link].inertial, "mass", 0)

    def _hang(self, joint: Any) -> None:
        what = f"joint {joint.name!r}"
        checks.one_of(f"{what}: type", joint.type, _TYPES)
        for link in (joint.parent, joint.child):
            if link not in self.links:
                raise ValueError(str(UnknownName("link", link, self.links, context=what)))
        if (other := self.above.setdefault(joint.child, joint)) is not joint:
            raise ValueError(
                f"link {joint.child!r} is the child of both joint {other.name!r} and {what}; "
                "remove one, and close the loop with scene.add_joint"
            )
        if _has_axis(joint) or joint.type == "planar":
            joint.axis = checks.unit(f"{what}: axis", joint.axis.tolist(), 3)

    def _from_the_root(self) -> list[str]:
        order = [link for link in self.links if link not in self.above]
        if len(order) > 1:
            raise ValueError(
                f"links {order[0]!r} and {order[1]!r} are both the child of no joint; a file has "
                "one root, so add a fixed or floating joint"
            )
        below = defaultdict(list)
        for link, joint in self.above.items():
            below[joint.parent].append(link)
        for link in order:
            order.extend(below[link])
        if cut_off := self.links.keys() - order:
            name = self.above[min(cut_off)].name
            raise ValueError(f"joint {name!r} is in or below a ring of joints; make them a tree")
        return order

    def _leader(self, joint: Any) -> tuple[str, float, float]:
        """Return the joint that leads a chain of mimics, and the chain's multiplier and offset."""
        what, multiplier, offset, seen = f"<mimic> of joint {joint.name!r}", 1.0, 0.0, set()
        while joint.mimic and _has_axis(joint):
            if joint.name in seen:
                raise ValueError(f"{what} leads back to {joint.name!r}; remove one <mimic>")
            if joint.mimic.joint not in self.joints:
                raise ValueError(str(UnknownName("joint", joint.mimic.joint, self.joints, what)))
            seen.add(joint.name)
            offset += multiplier * joint.mimic.offset
            multiplier *= joint.mimic.multiplier
            joint = self.joints[joint.mimic.joint]
        if not (_has_axis(joint) or joint.type == "fixed"):
            raise ValueError(f"{what} names the {joint.type} {joint.name!r}; name one with an axis")
        return joint.name, multiplier, offset

    def _starts(self) -> dict[str, float]:
        """Return each joint's starting position, which is zero or the limit nearest to zero."""
        starts = {
            name: float(np.clip(0, *limits(joint) or (0, 0))) for name, joint in self.joints.items()
        }
        for name, (leader, multiplier, offset) in self.leaders.items():
            starts[name] = multiplier * starts[leader] + offset
        return starts

    def _move(self, joint: Any) -> Array:
        move, start = np.eye(4), self.starts[joint.name]
        if joint.type == "prismatic":
            move[:3, 3] = joint.axis * start
        elif start:
            move[:3, :3] = matrix_of(joint.axis * start)
        return move


def frame(origin: Array | None) -> Array:
    return np.eye(4) if origin is None else origin


def limits(joint: Any) -> tuple[float, float] | None:
    """Return a joint's limits, or `None` if it has none."""
    limit = joint.limit
    if joint.type not in ("revolute", "prismatic") or limit is None:
        return None
    if limit.lower is None and limit.upper is None:
        return None
    low, high = np.clip((limit.lower or 0.0, limit.upper or 0.0), -UNLIMITED, UNLIMITED).tolist()
    if low > high and not is_unlimited_for_pybullet(joint):
        raise ValueError(
            f"joint {joint.name!r} has lower={low:g} above upper={high:g}, which allows no "
            "position; swap them, or leave both out for a joint without limits"
        )
    return (low, high) if low <= high else None


def is_unlimited_for_pybullet(joint: Any) -> bool:
    """Whether a joint has the reversed bounds by which PyBullet's files say that it has none."""
    bounds = getattr(joint.limit, "lower", None), getattr(joint.limit, "upper", None)
    return joint.type in ("revolute", "prismatic") and bounds == (0, -1)


def _has_axis(joint: Any) -> bool:
    return joint.type in SINGLE_AXIS


def _by_name(kind: str, parts: list[Any]) -> dict[str, Any]:
    for name, count in Counter(part.name for part in parts).items():
        if count > 1:
            raise ValueError(f"{count} {kind}s are named {name!r}; give each its own name")
    return {part.name: part for part in parts}
