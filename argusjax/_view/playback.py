"""A recording on show: in a notebook, as a page, as a video or as an image."""

import html
from collections.abc import Iterator

import numpy as np

from argusjax._backend.update import chosen_target
from argusjax._saving import replacing
from argusjax._scene import checks
from argusjax._scene.builder import Scene
from argusjax._scene.compile import compile_scene
from argusjax._view import files, layout
from argusjax._view.camera import followed_bounds, following, overlooking
from argusjax._view.files import FilePath
from argusjax._view.page import page
from argusjax._view.recording import Recording, Simulated, recording_of
from argusjax._view.render import checked_size, picture
from argusjax._view.scenery import MARKERS

VIDEO_WIDTH, VIDEO_HEIGHT, VIDEO_FPS = 720, 400, 25


class Playback:
    """What `show` returns. As a notebook cell's value, it is the 3-D player."""

    def __init__(
        self, recording: Recording, *, world: int | None, follow: str | None, markers: bool
    ) -> None:
        self._recording, self._markers = recording, bool(markers)
        self._slot = None if follow is None else recording._scenery.body_slot(follow)
        self._column = None if world is None else recording._column(world)
        if world is None and (follow is not None or len(recording.worlds) == 1):
            self._column = 0

    def save_html(self, path: FilePath) -> None:
        """Write the player as one file, which needs no network."""
        with replacing(files.checked_path(path)) as draft:
            draft.write_text(self._page(), encoding="utf-8")

    def save_video(
        self,
        path: FilePath,
        *,
        width: int = VIDEO_WIDTH,
        height: int = VIDEO_HEIGHT,
        fps: int = VIDEO_FPS,
        speed: float = 1.0,
    ) -> None:
        """Write a `.gif` or an `.mp4`, which plays `speed` simulated seconds in a second."""
        path = files.checked_video(path)
        width, height = checked_size(width, height)
        fps = checks.whole_number("fps", fps, 1, 50 if path.suffix.lower() == ".gif" else 240)
        gap = checks.positive("speed", speed) / fps
        count = int(self._recording.times[-1] / gap + 1e-6) + 1
        files.check_length(path, count, width, height, "a higher speed= or a lower fps=")
        files.write_video(path, self._pictures(np.arange(count) * gap, width, height), fps)

    def save_image(
        self, path: FilePath, *, time: float | None = None, width: int = 960, height: int = 600
    ) -> None:
        """Write a `.png` or a `.jpg`, whose `width` and `height` are in pixels.

        It shows the frame nearest to `time`, in seconds, and by default the last.
        """
        path = files.checked_path(path, ".png", ".jpg", ".jpeg")
        end = self._recording.times[-1]
        time = end if time is None else checks.not_negative("time", time)
        if time > end * (1 + 1e-6):
            raise ValueError(f"time is {time:g}; give 0 to {end:g} s, the recording's length")
        pillow = files.pillow()
        (image,) = self._pictures(np.array([time]), *checked_size(width, height))
        with replacing(path) as draft:
            pillow.fromarray(image).save(draft)

    def __repr__(self) -> str:
        return f"<Playback of {self._recording!r}: see it in a notebook, or with save_html(path)>"

    def _repr_html_(self) -> str:
        style, source = "width: 100%; height: 480px; border: 0", html.escape(self._page())
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'

    def _page(self) -> str:
        return page(self._recording, self._column, self._slot, self._markers)

    def _pictures(self, times: np.ndarray, width: int, height: int) -> Iterator[np.ndarray]:
        recording = self._recording
        scenery, placed, known = recording._scenery, recording._placed, recording.times
        if self._column is not None:
            placed = placed.at(np.s_[:, [self._column]])
            scenery = scenery.sized(recording._sizes[[self._column]])
        parts = [part for part in scenery.parts if self._markers or part.layer not in MARKERS]
        start, bounds = placed.at((0, 0)), layout.extent(scenery, placed)
        offsets = layout.grid(bounds, placed.look.shape[1])
        camera = overlooking(bounds, offsets, width, height)
        rooms = followed_bounds(scenery, start, set() if self._slot is None else {self._slot})
        for index in np.interp(times, known, np.arange(len(known))).round().astype(int):
            now = placed.at(index)
            for slot, room in rooms.items():
                camera = following(room, start.position[slot], now.position[0, slot], width, height)
            ground = scenery.ground(now.at(0), bounds if self._column is None else camera.reach)
            spaced = now._replace(position=now.position + offsets[:, None])
            yield picture(parts + ground, spaced, camera)


def show(
    subject: Recording | Simulated | Scene,
    *,
    world: int | None = None,
    follow: str | None = None,
    markers: bool = True,
) -> Playback:
    """Play a recording in 3-D, or show a simulation or a scene as it stands.

    It starts with a grid of worlds, unless it is given one `world`, or a body to `follow`.
    `markers` are joints' axes, the targets of movers and kinematic joints, and sockets.
    """
    if isinstance(subject, Scene):
        model = compile_scene(subject._declared, 0, chosen_target())
        subject = recording_of(subject._declared, model, model.starts, 1)
    elif not isinstance(subject, Recording):
        if getattr(subject, "_declared", None) is None:
            raise TypeError(
                f"show was given a {type(subject).__name__}; give a Scene, a Simulation (with "
                "world= for one world), sim.record(ticks) or Recording(sim, states)"
            )
        last = len(subject.state.ticks) - 1
        worlds = None if world is None else [checks.whole_number("world", world, 0, last)]
        subject = recording_of(subject._declared, subject.model, subject.state, worlds)
    return Playback(subject, world=world, follow=follow, markers=markers)
