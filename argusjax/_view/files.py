"""Writers of images and videos, with checks that run before any picture is drawn."""

import os
import subprocess
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from argusjax._extras import need
from argusjax._saving import check_permission, replacing

FilePath = str | os.PathLike[str]

MAX_FRAMES = 100_000
MAX_GIF_PIXELS = 300_000_000  # All frames of a GIF are in memory at once.


def pillow() -> Any:
    return need("PIL.Image", "view", "an image or a GIF")


def checked_path(path: FilePath, *suffixes: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path is {path!r}; give the name of a file")
    path = Path(os.path.expanduser(path))
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give the name of a file")
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"{path} is of no known format; end it with {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}; make it")
    check_permission(path)
    return path


def checked_video(path: FilePath) -> Path:
    path = checked_path(path, ".gif", ".mp4")
    _writer(path)
    return path


def check_length(path: Path, frames: int, width: int, height: int, fix: str) -> None:
    most = min(MAX_FRAMES, MAX_GIF_PIXELS // (width * height)) if _is_gif(path) else MAX_FRAMES
    if frames > most:
        raise ValueError(
            f"{path} would have {frames:,} frames, past the limit of {most:,} for its format and "
            f"size; give {fix}"
        )


def write_video(path: Path, pictures: Iterator[np.ndarray], fps: int) -> None:
    with replacing(path) as draft:
        (_write_gif if _is_gif(path) else _write_mp4)(draft, pictures, fps)


def _is_gif(path: Path) -> bool:
    return path.suffix.lower() == ".gif"


def _writer(path: Path) -> Any:
    return pillow() if _is_gif(path) else need("imageio_ffmpeg", "view", "an MP4 video")


def _write_gif(path: Path, pictures: Iterator[np.ndarray], fps: int) -> None:
    image, drawn = _writer(path), list(pictures)
    # With one palette and no dithering, a still region does not flicker, and is stored once.
    sample = image.fromarray(np.vstack(drawn[:: -(-len(drawn) // 24)]))
    colors = {
        "palette": sample.quantize(255, image.Quantize.FASTOCTREE),
        "dither": image.Dither.NONE,
    }
    frames = [image.fromarray(drawn.pop(0)).quantize(**colors) for _ in range(len(drawn))]
    # A GIF counts in hundredths of a second.
    durations = np.diff(np.round(np.arange(len(frames) + 1) * 100 / fps)).astype(int) * 10
    duration = durations.tolist() if len(frames) > 1 else int(durations[0])
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=duration, loop=0)


def _write_mp4(path: Path, pictures: Iterator[np.ndarray], fps: int) -> None:
    """Pipe frames to ffmpeg. imageio-ffmpeg's own writer forks, which is unsafe with threads."""
    first = next(pictures)
    source = f"-f rawvideo -pix_fmt rgb24 -s {first.shape[1]}x{len(first)} -r {fps} -i -"
    result = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white -pix_fmt yuv420p -crf 20 -v error"
    command = [_writer(path).get_ffmpeg_exe(), *source.split(), *result.split(), str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin is not None
        encoder.stdin.writelines(picture.tobytes() for picture in chain([first], pictures))
    if encoder.returncode:
        raise OSError(f"ffmpeg failed with status {encoder.returncode}; see what it printed")
