"""A progress line for long compiles. It goes to standard error, which notebooks show too."""

import gc
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import jax

PATIENCE = 2.0  # Nothing is shown for this many seconds.
_PAUSE = 1.0  # Stages that follow each other within this many seconds count as one compile.
_XLA_COMPILES = "/jax/core/compile/backend_compile_duration"


class _Compile(threading.local):
    """The present or latest compile of this thread."""

    def __init__(self) -> None:
        self.start = self.end = -float("inf")
        self.depth = 0
        self.logged = threading.Event()
        self.xla_is_next = False
        self.in_xla = ExitStack()


_compile = _Compile()


@contextmanager
def at_work() -> Iterator[None]:
    """Show the elapsed seconds on one line. A file or a pipe gets a single message instead.

    The garbage collector is paused meanwhile. A compile makes millions of objects that stay in use,
    and searching them took a sixth of its time.
    """
    now, finished = time.monotonic(), threading.Event()
    if not _compile.depth and now > _compile.end + _PAUSE:
        _compile.start, _compile.logged = now, threading.Event()
    arguments = sys.stderr, _compile.start, finished, _compile.logged
    thread = None if _compile.depth else threading.Thread(target=_show, args=arguments, daemon=True)
    _compile.depth, collects = _compile.depth + 1, gc.isenabled()
    try:
        gc.disable()
        if thread:
            thread.start()
        yield
    finally:
        _compile.depth, _compile.end = _compile.depth - 1, time.monotonic()
        if collects:
            gc.enable()
        finished.set()
        if thread:
            thread.join()


def _show(stream: Any, start: float, finished: threading.Event, logged: threading.Event) -> None:
    if finished.wait(max(start + PATIENCE - time.monotonic(), 0.05)) or stream is None:
        return
    if not (stream.isatty() or "ipykernel" in sys.modules):
        if not logged.is_set():
            print("argusjax: compiling", file=stream, flush=True)
        logged.set()
        return
    while True:
        line = f"argusjax: compiling, {time.monotonic() - start:.0f} s"
        print(f"\r{line}", end="", file=stream, flush=True)
        if finished.wait(1):
            break
    print(f"\r{'':{len(line)}}\r", end="", file=stream, flush=True)


def include_xla() -> None:
    """Show progress during XLA's next compile, which is of the step that JAX is lowering."""
    _compile.xla_is_next = True


def _on_start(event: str, *_: Any, **__: Any) -> None:
    if event == _XLA_COMPILES and _compile.xla_is_next:
        _compile.xla_is_next = False
        _compile.in_xla.enter_context(at_work())


def _on_end(event: str, *_: Any, **__: Any) -> None:
    if event == _XLA_COMPILES:
        _compile.in_xla.close()


jax.monitoring.register_scalar_listener(_on_start)
jax.monitoring.register_event_duration_secs_listener(_on_end)
