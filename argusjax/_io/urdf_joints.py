"""A URDF file's joints, with their actuators and mimics."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from argusjax._data.actuators import Actuator
from argusjax._data.state import UNLIMITED
from argusjax._data.topology import JointKind
from argusjax._io.urdf_tree import Tree, limits
from argusjax._scene import checks
from argusjax._scene.declarations import (
    Declarations,
    JointDeclaration,
    TendonDeclaration,
    unused_name,
)

_KINDS: dict[str, JointKind] = {"prismatic": "prismatic", "fixed": "fixed", "spherical": "ball"}


def declare_joints(declared: Declarations, tree: Tree) -> None:
    """Declare the joints. The bodies must be declared already."""
    for joint in tree.joints.values():
        if joint.type == "floating" or declared.bodies[joint.child].motion == "anchored":
            continue
        for name, part in _parts(tree, joint):
            if name in tree.leaders:
                leader, multiplier, offset = tree.leaders[name]
                # A mimic joint's own limits often contradict its leader's, which would jam both.
                is_held = tree.joints[leader].type == "fixed"
                part = replace(part, limits=(offset, offset) if is_held else None)
                if not is_held:
                    mimic = TendonDeclaration.mimic(name, leader, multiplier, offset)
                    declared.tendons[name] = mimic
            elif part.kind in ("revolute", "prismatic"):
                declared.actuators.append(_actuator(name, joint.limit))
            declared.joints[name] = part


def _parts(tree: Tree, joint: Any) -> Iterator[tuple[str, JointDeclaration]]:
    turn, anchor = tree.frames[joint.child][:3, :3], tree.frames[joint.child][:3, 3]
    kind = _KINDS.get(joint.type, "revolute")
    passive: dict[str, Any] = {
        term: checks.not_negative(f"joint {joint.name!r}: {term}", float(value))
        for term in ("damping", "friction")
        if kind != "fixed" and (value := getattr(joint.dynamics, term, None))
    }
    whole = JointDeclaration(
        kind=kind,
        body=joint.child,
        connected_to=joint.parent,
        anchor=anchor,
        axis=turn[:, 2] if kind in ("fixed", "ball") else turn @ joint.axis,
        limits=limits(joint),
        position=tree.starts[joint.name],
        **passive,
    )
    if joint.type != "planar":
        yield joint.name, whole
        return
    # For a normal along z the slides are along x and y, and so on in turn.
    x = np.roll(np.eye(3)[np.abs(joint.axis).argmax()], 1)
    x = x - (x @ joint.axis) * joint.axis
    x /= np.linalg.norm(x)
    for suffix, part in (
        ("x", replace(whole, kind="prismatic", axis=turn @ x)),
        ("y", replace(whole, kind="prismatic", axis=turn @ np.cross(joint.axis, x))),
        ("angle", whole),
    ):
        name = unused_name(f"{joint.name}_{suffix}", tree.joints)
        yield name, replace(part, in_series=suffix != "x")


def _actuator(name: str, limit: Any) -> Actuator:
    def cap(field: str) -> float:
        """Return a limit's value. Exporters write 0 or -1 to mean that there is no limit."""
        value = getattr(limit, field, None) or 0.0
        return min(value, UNLIMITED) if value > 0 else UNLIMITED

    effort = (-cap("effort"), cap("effort"))
    return Actuator(
        name, name, gain=1.0, control_range=effort, force_range=effort, speed_limit=cap("velocity")
    )
