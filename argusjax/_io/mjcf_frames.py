"""The frames of a compiled MuJoCo model's parts, and measures between them."""

from typing import Any

import numpy as np

from argusjax._data.tendons import Frame, Measure
from argusjax._io.mujoco_model import Names, kind_of, numbers


def body_frame(names: Names, body: int, *pose: Any) -> Frame:
    """Return a body's own frame, or one that has a position and an orientation in it."""
    return Frame(names.bodies[body] if body else None, *map(numbers, pose))


def frame_of(model: Any, names: Names, part: str, index: int) -> Frame:
    """Return the frame of a `"site"`, a `"geom"` or a `"cam"`."""
    fields = (getattr(model, f"{part}_{field}")[index] for field in ("bodyid", "pos", "quat"))
    return body_frame(names, *fields)


def center_frame(model: Any, names: Names, body: int) -> Frame:
    return body_frame(names, body, model.body_ipos[body], model.body_iquat[body])


def offset(
    own: Frame,
    reference: Frame,
    axes: Frame,
    gear: Any,
    *,
    base: Frame | None = None,
    has_length: bool = True,
) -> Measure:
    """Measure a frame's pose in another's, along the six numbers of `gear` in `axes`."""
    frames = own, reference, axes, base or Frame()
    return Measure("offset", frames, (*numbers(gear), float(has_length)))


def joint_frames(model: Any, names: Names, joint: int) -> tuple[Frame, Frame] | None:
    """Return the frame that a ball or a free joint moves, and that frame at rest.

    A ball joint that follows a hinge on the same body has no such pair.
    """
    body = model.jnt_bodyid[joint]
    if kind_of("Joint", model.jnt_type[joint]) == "free":
        rest = model.qpos_spring[model.jnt_qposadr[joint] :]
        return body_frame(names, body), body_frame(names, 0, rest[:3], rest[3:7])
    before = range(model.body_jntadr[body], joint)
    if any(kind_of("Joint", model.jnt_type[other]) != "slide" for other in before):
        return None
    pose = model.body_pos[body], model.body_quat[body]
    return body_frame(names, body), body_frame(names, model.body_parentid[body], *pose)


def ancestors(model: Any, body: int) -> list[int]:
    """Return the body, and then those above it, down to the world."""
    chain = [int(body)]
    while chain[-1]:
        chain.append(int(model.body_parentid[chain[-1]]))
    return chain


def subtree(model: Any, body: int) -> list[int]:
    inside = np.arange(model.nbody) == body
    for other in range(body + 1, model.nbody):
        inside[other] = inside[model.body_parentid[other]]
    return np.flatnonzero(inside).tolist()
