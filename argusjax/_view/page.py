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


def library() -> str:
    """Return the scripts that the player draws with: its camera and its WebGL renderer."""
    return _source("camera.js") + "\n" + _source("renderer.js")


def page(recording: Recording, column: int | None, follow: int | None, markers: bool) -> str:
    scenery, placed = recording._scenery, recording._placed
    blocks: dict[bytes, int] = {}

    def block(array: np.ndarray, dtype: str) -> int:
        return blocks.setdefault(np.ascontiguousarray(array, dtype).tobytes(), len(blocks))

    def described(part: Part, view: str) -> dict[str, Any]:
        vertices, faces, faceted = part.surface
        geometry = {"vertices": block(vertices, "<f4"), "faces": block(faces, "<u4")}
        facts = {name: getattr(part, name) for name in ("name", "layer", "slot", "colors")}
        return facts | geometry | {"faceted": faceted, "view": view}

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
        "bodies": [
            {"name": scenery.bodies[slot], "slot": slot, "room": room.tolist()}
            for slot, room in sorted(rooms.items())
        ],
        "legend": LEGEND,
        "eye": EYE[2].tolist(),
        "sun": SUN[2].tolist(),
        "background": BACKGROUND,
        "start": {"column": column, "follow": follow, "markers": markers},
    }
    header["blocks"] = list(map(len, blocks))
    data = _packed(b"".join([json.dumps(header).encode(), b"\n", *blocks]))
    template = Template(_source("page.html"))
    return template.substitute(library=library(), player=_source("player.js"), recording=data)


def _source(name: str) -> str:
    return (resources.files("argusjax._view") / name).read_text("utf-8")


def _packed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, 6, mtime=0)).decode()
