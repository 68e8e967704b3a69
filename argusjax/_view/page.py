"""The player as one HTML page, which holds its scripts and the recording.

Geometry is stored once, and poses are stored for each frame. Users' names travel inside the packed
data, and the player sets them only as text.
"""

import base64
import gzip
import json
from importlib import resources
from string import Template
from typing import Any

import numpy as np

from argusjax._view import layout
from argusjax._view.camera import EYE, SUN, followed_bounds
from argusjax._view.recording import Recording
from argusjax._view.scenery import BACKGROUND, LEGEND, Part, widened

_SCRIPTS = ("camera", "gestures", "renderer", "unpack", "stage", "labels", "player")
_MAX_TRIGGERS = 6  # The legend names the triggers of a scene that has at most this many.


def page(recording: Recording, column: int | None, follow: int | None, markers: bool) -> str:
    scenery, placed = recording._scenery, recording._placed
    blocks: dict[bytes, int] = {}

    def block(array: np.ndarray, dtype: str) -> int:
        return blocks.setdefault(np.ascontiguousarray(array, dtype).tobytes(), len(blocks))

    def described(part: Part, view: str) -> dict[str, Any]:
        vertices, faces, faceted = part.surface
        geometry = {"vertices": block(vertices, "<f4"), "faces": block(faces, "<u4")}
        facts = {name: getattr(part, name) for name in ("name", "layer", "slot", "colors")}
        if part.resize is not None:
            position, orientation, factors = (array.tolist() for array in part.resize)
            xyzw = [*orientation[1:], orientation[0]]
            facts["resize"] = {"position": position, "orientation": xyzw, "factors": factors}
        return facts | geometry | {"faceted": faceted, "view": view}

    def followed(slot: int, room: np.ndarray) -> dict[str, Any]:
        corners = scenery.corners(slot)
        radius = float(np.linalg.norm(np.ptp(corners, axis=0))) / 2
        ball = {"center": corners.mean(axis=0).tolist(), "radius": radius}
        return {"name": scenery.bodies[slot], "slot": slot, "room": room.tolist()} | ball

    start, bounds = placed.at((0, 0)), layout.extent(scenery, placed)
    size = np.ptp(bounds, axis=0).max()
    wide = scenery.bounds(placed).clip(*widened(bounds, 50 * size))
    # Each view has its own ground, and its own size of the smallest detail.
    views = {"one": (widened(wide, 5 * size), 1 / 60), "grid": (bounds, 1 / 10)}
    parts = [
        described(part.coarsened(detail * scenery.size), view)
        for view, (floor, detail) in list(views.items())[: len(recording.worlds)]
        for part in scenery.parts + scenery.ground(start, floor)
    ]
    corners = layout.floor(scenery, placed.at(0), bounds)
    parts.append(described(layout.outline(corners), "grid"))
    # Poses compress well once they are rounded to whole steps, stored as changes from frame to
    # frame, and ordered so that bytes of equal significance lie together.
    step = scenery.size / 4096
    steps = np.concatenate([placed.position / step, placed.orientation * 2**14], axis=3)
    steps = np.nan_to_num(steps).clip(-(2**29), 2**29).round()
    moves = np.diff(np.moveaxis(steps.astype("<i4"), 0, -1), prepend=np.int32(0))
    drawn = {part.slot for part in scenery.parts if part.layer == "bodies"}
    rooms = followed_bounds(scenery, start, drawn if follow is None else drawn | {follow})
    header = {
        "parts": parts,
        "moves": block(np.ascontiguousarray(moves).view("u1").reshape(-1, 4).T, "u1"),
        "looks": block(placed.look, "u1"),
        "step": step,
        "slots": placed.look.shape[2],
        "times": recording.times.tolist(),
        "worlds": recording.worlds,
        "bounds": bounds.tolist(),
        "offsets": layout.grid(bounds, len(recording.worlds)).tolist(),
        "outline": corners.tolist(),
        "bodies": [followed(slot, room) for slot, room in sorted(rooms.items())],
        "triggers": list(scenery.triggers.items()) * (len(scenery.triggers) <= _MAX_TRIGGERS),
        "legend": LEGEND,
        "eye": EYE[2].tolist(),
        "sun": SUN[2].tolist(),
        "background": BACKGROUND,
        "start": {"column": column, "follow": follow, "markers": markers},
    }
    header["blocks"] = list(map(len, blocks))
    data = _packed(b"".join([json.dumps(header).encode(), b"\n", *blocks]))
    template = Template(_source("page.html"))
    scripts = "\n".join(_source(f"{name}.js") for name in _SCRIPTS)
    return template.substitute(scripts=scripts, recording=data)


def _source(name: str) -> str:
    return (resources.files("argusjax._view") / name).read_text("utf-8")


def _packed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, 6, mtime=0)).decode()
