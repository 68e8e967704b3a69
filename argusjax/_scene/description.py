"""The text and the tables that a printed scene shows."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from argusjax._handles.tables import Facts, census, number, span, table
from argusjax._scene.declarations import BodyDeclaration, Declarations, JointDeclaration


def summary(scene: Declarations) -> str:
    parts = census(
        len(scene.bodies),
        len(scene.joints),
        kinematic_joint=len(scene.kinematic_joints),
        mover=len(scene.movers),
        socket=len(scene.sockets),
        actuator=len(scene.actuators),
        behaviour=len(scene.behaviors),
    )
    return f"{parts}, dt {scene.dt:g} s in {scene.substeps} substeps"


def tables(scene: Declarations) -> list[str]:
    def of(heading: str, named: Mapping[str, Any], facts: Callable[[Any], Facts]) -> str:
        items = list(named.values())
        return table(heading, list(named), lambda k: facts(items[k]))

    return [
        of("body", scene.bodies, _body),
        of("joint", scene.joints, _joint),
        of("kinematic joint", scene.kinematic_joints, lambda held: {"body": held.body}),
        of("mover", scene.movers, lambda pair: {"kind": pair[0]._kind, "body": pair[1]}),
        of(
            "socket",
            scene.sockets,
            lambda end: {"polarity": "male" if end.male else "female", "body": end.body},
        ),
    ]


def _body(body: BodyDeclaration) -> Facts:
    shapes = Counter(type(shape).__name__ for shape in body.shapes)
    return {
        "motion": body.motion,
        "shapes": ", ".join(f"{n} × {kind}" if n > 1 else kind for kind, n in shapes.items()),
        "mass": number(body.mass) if body.motion == "dynamic" else "",
        "position": span([body.position]),
    }


def _joint(joint: JointDeclaration) -> Facts:
    return {
        "kind": joint.kind,
        "body": joint.body,
        "connected to": joint.connected_to or "the world",
        "axis": span([joint.axis]) if joint.kind in ("revolute", "prismatic") else "",
        "limits": "" if joint.limits is None else span([joint.limits]),
    }
