"""Adding a scene whose world becomes a body of this one, as a gripper is mounted on an arm.

What was anchored in that world becomes dynamic. The first such body is the *base*: one fixed joint
holds it to the host, and all else that was tied to the world is tied to it.
"""

from dataclasses import replace
from itertools import product, takewhile

import numpy as np

from argusjax._errors import UnknownName
from argusjax._scene import poses
from argusjax._scene.checks import Array
from argusjax._scene.declarations import Declarations, JointDeclaration, unused_name
from argusjax._scene.merging import Placing, merged
from argusjax._scene.shapes import Heightfield, Plane


def mounted(
    scene: Declarations, other: Declarations, prefix: str, at: str, position: Array, turn: Array
) -> Declarations:
    """Return both scenes as one. The pose of the other's world is given in the frame `at`."""
    host, origin, frame = _frame(scene, at)
    pose = origin + poses.matrix(frame) @ position, poses.product(frame, turn)
    placing = Placing(prefix, *pose)
    if host is None or scene.bodies[host].motion == "anchored":
        return merged(scene, other, placing)

    fixed = [name for name, body in other.bodies.items() if body.motion == "anchored"]
    for name in fixed:
        for shape in (s for s in other.bodies[name].shapes if isinstance(s, Plane | Heightfield)):
            raise ValueError(
                f"add_scene: body {name!r} has a {type(shape).__name__}, which cannot ride on "
                f"{host!r}; mount a scene that has only the robot, without its floor"
            )
    carrier = host, scene.bodies[host]
    if fixed:
        carrier = prefix + fixed[0], placing.body(other.bodies[fixed[0]])
    both = merged(scene, other, Placing(prefix, *pose, carrier))
    _set_moving(both, [prefix + name for name in other.bodies], host)
    parts = [prefix + name for name in fixed]
    for part in parts:
        name, holder = (f"{prefix}mount", host) if part == parts[0] else (f"{part}_weld", parts[0])
        both.joints[unused_name(name, both.joints)] = JointDeclaration(
            kind="fixed",
            body=part,
            connected_to=holder,
            anchor=pose[0] if holder == host else both.bodies[part].position,
            axis=np.array([0.0, 0, 1]),
        )
    _keep_neighbours_apart(both, host, scene, bool(other.file.geoms))
    return both


def refuse_anchored_base(scene: Declarations, what: str, kind: str, body: str, other: str) -> None:
    """Refuse a joint that is meant to mount a fixed-base robot, and would pin `other` instead."""
    if kind != "fixed" or scene.bodies[body].motion != "anchored":
        return
    # A model file's joints hang on the world, and not on its anchored base, which has no shapes
    # that the user added.
    start = sum(len(scene.bodies[name].pieces()) for name in takewhile(body.__ne__, scene.bodies))
    is_from_a_file = not scene.bodies[body].shapes or not scene.geoms()[start].added
    movable = [joint for joint in scene.joints.values() if joint.kind != "fixed"]
    if any(is_from_a_file or joint.connected_to == body for joint in movable):
        raise ValueError(
            f"{what}: {body!r} is an anchored base, so it would stay where it is and tie {other!r} "
            f"to the world. To make it ride on {other!r}, use add_scene(robot, at={other!r}). To "
            f"tie {other!r} to it, give body={other!r} and connected_to={body!r}"
        )


def _frame(scene: Declarations, at: str) -> tuple[str | None, Array, Array]:
    """Return the body of a site or a body, and its pose in the world."""
    if not isinstance(at, str) or (at not in scene.sites and at not in scene.bodies):
        raise UnknownName("site or body", at, [*scene.sites, *scene.bodies], context="add_scene")
    if at not in scene.sites:
        return at, scene.bodies[at].position, scene.bodies[at].orientation
    name, position, orientation = scene.sites[at]
    if name is None:
        return None, position, orientation
    body = scene.bodies[name]
    position = body.position + poses.matrix(body.orientation) @ position
    return name, position, poses.product(body.orientation, orientation)


def _set_moving(scene: Declarations, names: list[str], host: str) -> None:
    """Make the anchored ones of these bodies dynamic, and add the host's motion to theirs."""
    carrier = scene.bodies[host]
    for name, body in ((name, scene.bodies[name]) for name in names):
        if body.motion != "kinematic":
            swing = np.cross(carrier.angular_velocity, body.position - carrier.position)
            scene.bodies[name] = replace(
                body,
                motion="dynamic",
                velocity=body.velocity + carrier.velocity + swing,
                angular_velocity=body.angular_velocity + carrier.angular_velocity,
            )


def _keep_neighbours_apart(both: Declarations, host: str, old: Declarations, is_file: bool) -> None:
    """Keep what is welded to the host from colliding with what is jointed to it, as MuJoCo does.

    Two bodies of one scene keep their rule, unless a file let them collide as one was anchored.
    """
    group = _welded_to(both, host)
    for name, joint in both.joints.items():
        ends = [end for end in (joint.body, joint.connected_to) if end not in group]
        if len(ends) != 1 or ends[0] is None or joint.compliance or not both.starts_alive(joint):
            continue
        hinge = joint.connected_to if ends[0] == joint.body else joint.body
        assert hinge is not None
        sides = _welded_to(both, hinge).items(), _welded_to(both, ends[0]).items()
        for (one, near), (other, far) in product(*sides):
            new = (one not in old.bodies) + (other not in old.bodies)
            if new == 1 or (new == 2 and is_file):
                both.file.ties.setdefault((one, other), (name, *near, *far))


def _welded_to(scene: Declarations, start: str) -> dict[str, tuple[str, ...]]:
    """Return the bodies that rigid fixed joints lead to, each with the joints on the way."""
    welds = {
        name: joint
        for name, joint in scene.joints.items()
        if joint.kind == "fixed" and not joint.compliance and scene.starts_alive(joint)
    }
    paths: dict[str, tuple[str, ...]] = {start: ()}
    for body in (reached := [start]):
        for name, joint in welds.items():
            ends = joint.body, joint.connected_to
            if body in ends and (other := ends[body == ends[0]]) is not None and other not in paths:
                paths[other] = (*paths[body], name)
                reached.append(other)
    return paths
