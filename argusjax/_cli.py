"""The `argusjax` command."""

import argparse
import math
import os
import sys
import time
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NoReturn

import jax
import numpy as np

from argusjax._backend import store
from argusjax._data.state import State
from argusjax._demos import DEMOS
from argusjax._io.mjcf import load_mjcf
from argusjax._io.urdf import load_urdf
from argusjax._simulation import Simulation
from argusjax._view import files
from argusjax._view.playback import VIDEO_FPS, VIDEO_HEIGHT, VIDEO_WIDTH, Playback, show
from argusjax._view.recording import Recording, usual_stride

_JOINTS_SHOWN = 24


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        if options.html is not None:
            files.checked_path(options.html)
        if options.video is not None:
            options.video = files.checked_video(options.video)
        if options.no_cache:
            os.environ[store.VARIABLE] = ""
        options.command(options)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except (ValueError, KeyError, OSError, ImportError, MemoryError) as error:
        return _fail(str(error), 1)
    except jax.errors.JaxRuntimeError as error:
        return _fail(f"{str(error).splitlines()[0]} (if memory ran out, use fewer --worlds)", 1)
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SystemExit(_fail(f"{message}; see `{self.prog} --help`", 2))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="argusjax", description="Simulate thousands of worlds at once.")
    commands = parser.add_subparsers(required=True, metavar="{demo,run}")

    demo = commands.add_parser("demo", help="run a built-in scene", allow_abbrev=False)
    scenes = "; ".join(f"{name}: {entry.description}" for name, entry in DEMOS.items())
    demo.add_argument("name", choices=DEMOS, help=scenes)
    demo.set_defaults(command=_demo)

    run = commands.add_parser("run", help="run an MJCF or URDF file", allow_abbrev=False)
    run.add_argument("model", metavar="MODEL", help="path of the file")
    run.add_argument("--dt", type=float, help="seconds in a tick (default: the file's, or 1/60)")
    run.add_argument("--fixed-base", action="store_true", help="anchor a URDF file's root link")
    run.add_argument(
        "--substeps", type=int, help="solver steps in a tick (MJCF: the fewest of at most 1/240 s)"
    )
    run.add_argument("--keyframe", metavar="NAME", help="start from this keyframe of the file")
    run.add_argument(
        "--ignore",
        action="extend",
        type=lambda text: text.replace(",", " ").split(),
        default=[],
        metavar="FEATURES",
        help="load an MJCF file without these, as a refusal names them: flex,plugin",
    )
    run.add_argument(
        "--controls",
        choices=("hold", "random"),
        default="hold",
        help="keep the starting controls (default), or draw constant ones for each world",
    )
    run.set_defaults(command=_run)

    for command in (demo, run):
        usual = "default: 4096" + ", or 256 for assembly" * (command is demo)
        command.add_argument("--worlds", type=int, metavar="N", help=usual)
        command.add_argument("--seconds", type=_duration, metavar="T", help="simulated time")
        command.add_argument("--seed", type=int, default=0, help="for what differs between worlds")
        command.add_argument("--html", metavar="FILE", help="save a 3-D player of nine worlds")
        command.add_argument("--video", metavar="FILE", help="save them as a .gif or an .mp4")
        command.add_argument("--no-cache", action="store_true", help="keep no compiled code")
    run.set_defaults(worlds=4096)
    return parser


def _duration(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time above 0 and up to 1e6 seconds")
    return seconds


def _demo(options: argparse.Namespace) -> None:
    demo = DEMOS[options.name]
    sim = demo.build(demo.worlds if options.worlds is None else options.worlds, options.seed)
    timing, recording = _simulate(sim, options.seconds or demo.seconds, options)
    _print(f"{options.name}: {demo.description}", demo.summary(sim) | timing)
    _save(recording, options)


def _run(options: argparse.Namespace) -> None:
    is_urdf = options.model.lower().endswith((".urdf", ".xacro"))
    if options.fixed_base and not is_urdf:
        raise ValueError(
            f"--fixed-base is for .urdf files, and {options.model} is none; leave it out"
        )
    if options.ignore and is_urdf:
        raise ValueError(f"--ignore is for MJCF files, and {options.model} is none; leave it out")
    load: Any = partial(load_mjcf, ignore=options.ignore)
    if is_urdf:
        load = partial(load_urdf, fixed_base=options.fixed_base)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        scene = load(options.model, dt=options.dt, substeps=options.substeps)
    sim = Simulation(scene, worlds=options.worlds, seed=options.seed)
    if options.keyframe is not None:
        sim.reset(keyframe=options.keyframe)
    for warning in caught:
        print(f"argusjax: warning: {warning.message}", file=sys.stderr)
    if options.controls == "random":
        ranges = sim.control_ranges
        low, high = np.where(np.abs(ranges) < 1e29, ranges, np.sign(ranges)).T
        draws = np.random.default_rng(options.seed).uniform(low, high, (sim.worlds, len(ranges)))
        sim.set_controls(draws)

    timing, recording = _simulate(sim, options.seconds or 1.0, options)
    tree = sim.model.topology
    parts = f"{len(tree.bodies)} bodies, {len(tree.joints)} joints, {len(sim.actuators)} actuators"
    _print(f"{options.model}: {parts}", timing)
    names = [joint.name for joint in tree.joints if joint.kind in ("revolute", "prismatic")]
    if names:
        final = np.asarray(sim.joints(names).position)
        rows = {
            name: f"{column.mean():8.3f}  ({column.min():.3f} to {column.max():.3f})"
            for name, column in zip(names[:_JOINTS_SHOWN], final.T, strict=False)
        }
        if len(names) > _JOINTS_SHOWN:
            rows["..."] = f"and {len(names) - _JOINTS_SHOWN} more"
        _print("final joint positions, rad or m: mean (range over the worlds)", rows)
    _save(recording, options)


def _simulate(
    sim: Simulation, seconds: float, options: argparse.Namespace
) -> tuple[dict[str, str], Recording | None]:
    """The rows on timing, and a recording if the options want one."""
    ticks = max(1, round(seconds / sim.dt))
    if options.video is not None:
        frames = int(ticks * sim.dt * VIDEO_FPS) + 1
        files.check_length(options.video, frames, VIDEO_WIDTH, VIDEO_HEIGHT, "fewer --seconds")
    start = time.perf_counter()
    sim.step(0)
    jax.block_until_ready(sim.state)
    compiled, elapsed = time.perf_counter(), 0.0

    def states(every: int | None) -> Iterator[State]:
        """After `every` so many ticks, or about half a second of work; with reports of progress."""
        nonlocal elapsed
        yield sim.state
        done, chunk, shown = 0, every or 1, compiled
        while done < ticks:
            chunk, before = min(chunk, ticks - done), time.perf_counter()
            sim.step(chunk)
            jax.block_until_ready(sim.state)
            done, now = done + chunk, time.perf_counter()
            elapsed, per_tick = elapsed + now - before, (now - compiled) / done
            chunk = every or max(1, min(8 * chunk, int(0.5 / per_tick)))
            if done < ticks and now - shown > (0.4 if sys.stderr.isatty() else 5):
                _progress(f"stepping: {done / ticks:.0%}, {per_tick * (ticks - done):.0f} s left")
                shown = now
            yield sim.state

    recording = None
    if options.html is None and options.video is None:
        deque(states(None), maxlen=0)
    else:
        every = max(round(1 / 60 / sim.dt), usual_stride(sim.model, ticks))
        recording = Recording(sim, states(every))
    _progress("")

    simulated = ticks * sim.dt
    return {
        "worlds": f"{sim.worlds:,} on {jax.devices()[0].device_kind}",
        "back end": sim.backend,
        "simulated": f"{simulated:g} s: {ticks:,} ticks of {sim.model.substeps} substeps",
        "diverged": f"{sim.perf()['diverged']:,} worlds",
        "compile time": f"{compiled - start:.1f} s",
        "run time": f"{elapsed:.2f} s",
        "throughput": f"{sim.worlds * simulated / elapsed:,.0f} world-seconds per second",
    }, recording


def _save(recording: Recording | None, options: argparse.Namespace) -> None:
    for path, save in ((options.html, Playback.save_html), (options.video, Playback.save_video)):
        if recording is not None and path is not None:
            _progress(f"writing {path}")
            save(show(recording), path)
            _progress("")
            print(f"saved {path}")


def _progress(text: str) -> None:
    """One line that is rewritten on a terminal, and a line each time elsewhere."""
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
    elif text:
        print(text, file=sys.stderr, flush=True)


def _print(title: str, rows: dict[str, str]) -> None:
    print(title)
    width = max(map(len, rows))
    for label, value in rows.items():
        print(f"  {label:{width}}  {value}")


def _fail(message: str, status: int) -> int:
    _progress("")
    print(f"argusjax: error: {' '.join(message.split())}", file=sys.stderr)
    return status
