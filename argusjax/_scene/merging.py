"""One scene's declarations added to another's, renamed and moved."""

from dataclasses import replace
from typing import Any

import numpy as np

from argusjax._scene import file_placing, poses
from argusjax._scene.checks import Array
from argusjax._scene.declarations import (
    BodyDeclaration,
    Declarations,
    FileContacts,
    JointDeclaration,
    Keyframe,
    Mount,
    SiteDeclaration,
)
from argusjax._scene.movers import BodyMover, BodyThrust

# These fields of `Declarations` are keyed by name. Each maps to what errors call its entries.
_NAMED = {
    "bodies": "body",
    "joints": "joint",
    "kinematic_joints": "kinematic joint",
    "sites": "site",
    "tendons": "tendon",
    "movers": "mover",
    "sockets": "socket",
    "groups": "socket group or pair",
    "shape_owners": "shape",
    "servos": "servo",
    "memory": "memory",
}


class Placing:
    """A prefix for names, and the pose that another scene's world takes in this one.

    What is tied to that world is tied to the `carrier`, a body with its name, if there is one.
    """

    def __init__(
        self,
        prefix: str,
        position: Array,
        orientation: Array,
        carrier: tuple[str, BodyDeclaration] | None = None,
    ) -> None:
        self._prefix, self._position, self._orientation = prefix, position, orientation
        self._rotation = poses.matrix(orientation)
        self._carrier = carrier

    def name(self, name: Any) -> Any:
        """Prefix a name, or each name in nested tuples. `None` stays `None`."""
        if isinstance(name, tuple):
            return tuple(map(self.name, name))
        return None if name is None else self._prefix + name

    def moved(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Transform the world-frame fields, which are recognised by name, into this scene."""
        moved: dict[str, Any] = {}
        for name, value in fields.items():
            if value is None:
                continue
            if name in ("position", "anchor"):
                moved[name] = self._position + self._rotation @ value
            elif name in ("velocity", "angular_velocity", "axis", "force"):
                moved[name] = self._rotation @ value
            elif name == "orientation":
                moved[name] = poses.product(self._orientation, np.array(value))
        return moved

    def body(self, body: BodyDeclaration) -> BodyDeclaration:
        shapes = tuple(replace(s, name=self.name(s.name)) if s.name else s for s in body.shapes)
        return replace(body, shapes=shapes, **self.moved(vars(body)))

    def joint(self, joint: JointDeclaration) -> JointDeclaration:
        mount, other, collide = joint.mount, self.name(joint.connected_to), joint.collide
        if other is None and mount is not None:
            far = self.site(SiteDeclaration(None, mount.connected_anchor, mount.orientation))
            mount = Mount(mount.anchor, far.position, far.orientation)
        if other is None and self._carrier is not None:
            other, collide = self._carrier[0], joint.compliance is not None
        return replace(
            joint,
            body=self.name(joint.body),
            connected_to=other,
            collide=collide,
            mount=mount,
            **self.moved({"anchor": joint.anchor, "axis": joint.axis}),
        )

    def site(self, site: SiteDeclaration) -> SiteDeclaration:
        if site.body is not None:
            return site._replace(body=self.name(site.body))
        site = site._replace(**self.moved(site._asdict()))
        if self._carrier is None:
            return site
        name, body = self._carrier
        back = poses.inverse(body.orientation)
        position = poses.matrix(back) @ (site.position - body.position)
        return SiteDeclaration(name, position, poses.product(back, site.orientation))

    def mover(self, mover: BodyMover) -> BodyMover:
        return mover if isinstance(mover, BodyThrust) else replace(mover, **self.moved(vars(mover)))

    def keys(self, entries: dict[Any, Any], change: Any = lambda entry: entry) -> dict[Any, Any]:
        return {self.name(name): change(entry) for name, entry in entries.items()}


def merged(scene: Declarations, other: Declarations, at: Placing) -> Declarations:
    """Return both scenes as a new one, with the gravity, tick and contact budget of `scene`."""
    named = _renamed(other, at)
    for field, kind in _NAMED.items():
        _refuse_clash(kind, getattr(scene, field), named[field])
    actuators = [file_placing.actuator(at, each) for each in other.actuators]
    sensors = [file_placing.sensor(at, each) for each in other.sensors]
    for kind, own, new in (
        ("actuator", scene.actuators, actuators),
        ("sensor", scene.sensors, sensors),
    ):
        _refuse_clash(kind, *({each.name for each in listed} for listed in (own, new)))
    return replace(
        scene,
        **{field: getattr(scene, field) | entries for field, entries in named.items()},
        discovery=scene.discovery or other.discovery,
        excluded=scene.excluded + list(map(at.name, other.excluded)),
        file=_contacts(scene, other.file, at),
        behaviors=scene.behaviors + [(at.name(body), update) for body, update in other.behaviors],
        actuators=scene.actuators + actuators,
        sensors=scene.sensors + sensors,
        forces=file_placing.forces(at, scene.forces, other.forces),
        keyframes=scene.keyframes
        | {
            name: _keyframe(scene, name, keyframe, at) for name, keyframe in other.keyframes.items()
        },
    )


def _renamed(other: Declarations, at: Placing) -> dict[str, dict[str, Any]]:
    def on_body(entry: Any) -> Any:
        return replace(entry, body=at.name(entry.body))

    changes: dict[str, Any] = {
        "bodies": at.body,
        "joints": at.joint,
        "kinematic_joints": on_body,
        "sites": at.site,
        "tendons": lambda tendon: file_placing.tendon(at, tendon),
        "movers": lambda entry: (at.mover(entry[0]), at.name(entry[1])),
        "sockets": lambda socket: replace(on_body(socket), connection=on_body(socket.connection)),
        "groups": lambda group: replace(group, pairs=at.name(group.pairs)),
        "shape_owners": at.name,
        "servos": lambda servo: servo,
        "memory": dict,
    }
    return {field: at.keys(getattr(other, field), changes[field]) for field in _NAMED}


def _refuse_clash(kind: str, own: Any, new: Any) -> None:
    for name in sorted(set(own) & set(new)):
        raise ValueError(
            f"add_scene: both scenes have a {kind} named {name!r}; "
            "give a prefix= that sets the new names apart, such as 'left/'"
        )


def _contacts(scene: Declarations, new: FileContacts, at: Placing) -> FileContacts:
    own, start = scene.file, len(scene.shapes())
    pairs = [p._replace(first=p.first + start, second=p.second + start) for p in new.pairs]
    return FileContacts(
        geoms=scene.geoms() + new.geoms,
        pairs=own.pairs + pairs,
        excluded=own.excluded + list(map(at.name, new.excluded)),
        apart=own.apart + list(map(at.name, new.apart)),
        ties=own.ties | at.keys(new.ties, at.name),
    )


def _keyframe(scene: Declarations, name: str, new: Keyframe, at: Placing) -> Keyframe:
    """Merge a keyframe into the scene's keyframe of the same name, if there is one."""
    own = scene.keyframes.get(name, Keyframe({}, {}, {}, np.zeros(0)))
    controls = np.pad(own.controls, (0, len(scene.actuators) - len(own.controls)))
    return Keyframe(
        joints=own.joints | at.keys(new.joints),
        balls=own.balls | at.keys(new.balls),
        bodies=own.bodies | at.keys(new.bodies, at.moved),
        controls=np.concatenate([controls, new.controls]),
        activations=own.activations | at.keys(new.activations),
    )
