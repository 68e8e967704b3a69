"""Showing that a long compile is at work, on standard error, which a notebook shows too."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE = 2.0  # Seconds before anything is shown.

_showing = threading.Lock()


@contextmanager
def at_work() -> Iterator[None]:
    """Count the seconds on one line. A file or a pipe gets that line just once."""
    if not _showing.acquire(blocking=False):
        yield
        return
    start, finished, stream = time.monotonic(), threading.Event(), sys.stderr
    rewrites = stream is not None and (stream.isatty() or "ipykernel" in sys.modules)

    def show() -> None:
        if finished.wait(PATIENCE):
            return
        if not rewrites:
            print("argusjax: compiling", file=stream, flush=True)
            return
        while not finished.is_set():
            line = f"argusjax: compiling, {time.monotonic() - start:.0f} s"
            print(f"\r{line}", end="", file=stream, flush=True)
            finished.wait(1)
        print(f"\r{'':{len(line)}}\r", end="", file=stream, flush=True)

    thread = threading.Thread(target=show, name="argusjax progress", daemon=True)
    try:
        thread.start()
        yield
    finally:
        finished.set()
        _showing.release()
        thread.join()
