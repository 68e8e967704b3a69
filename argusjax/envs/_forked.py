"""Running an environment for a forked process, in which JAX would hang.

Gymnasium's asynchronous mode forks its workers after it has made one environment, and XLA's threads
do not survive a fork. Its workers are daemons, which `multiprocessing` allows no children. So such
a worker starts a new interpreter, and forwards its calls through a pipe.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle
import jax

_FIRST_PROCESS = os.getpid()


def in_a_sound_process(make: Callable[..., Any], *arguments: Any) -> Any:
    """Return `make(*arguments)`, or in a forked process an object that has its methods."""
    return make(*arguments) if os.getpid() == _FIRST_PROCESS else _Remote(partial(make, *arguments))


class _Remote:
    def __init__(self, make: Callable[[], Any]) -> None:
        self._pipe, theirs = Pipe()
        program = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.serve()"
        command = sys.executable, "-c", program, str(theirs.fileno())
        with theirs:
            self._server = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        self._pipe.send((jax.config.read("jax_enable_x64"), cloudpickle.dumps(make)))
        self._answer()

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            self._pipe.send((method, arguments))
            return self._answer()

        return call

    def _answer(self) -> Any:
        error, result = self._pipe.recv()
        if error is not None:
            raise error
        return result


def serve() -> None:
    """Answer calls until the worker has gone."""
    pipe, served = Connection(int(sys.argv[1])), None
    while True:
        try:
            first, second = pipe.recv()
        except (EOFError, KeyboardInterrupt):
            return
        try:
            if served is None:
                jax.config.update("jax_enable_x64", first)
                served, result = pickle.loads(second)(), None
            else:
                result = getattr(served, first)(*second)
            pipe.send((None, result))
        except Exception as error:
            pipe.send((error, None))
