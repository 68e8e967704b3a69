"""The built-in tasks by name, and Gymnasium's names for tasks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from argusjax._errors import UnknownName
from argusjax._extras import need
from argusjax.envs._arm import Lift, Tool
from argusjax.envs._env import Env
from argusjax.envs._machines import Dock, Door, Push
from argusjax.envs._quadruped import Go1
from argusjax.envs._robots import Ant, Cartpole, Humanoid, Reacher
from argusjax.envs._task import Episode, Task

_TASKS: dict[str, Callable[[], Task]] = {
    **{own.__name__.lower(): own for own in (Door, Dock, Push, Cartpole, Reacher, Ant, Humanoid)},
    "go1": Go1,
    "go1_rough": partial(Go1, rough=True),
    "lift": Lift,
    "tool": Tool,
}
NAMES = tuple(_TASKS)
"""These are the names of the built-in tasks, which `make` takes."""


def task_of(task: str | Task) -> Task:
    if not isinstance(task, str):
        return task
    if task not in _TASKS:
        raise UnknownName("task", task, _TASKS)
    return _TASKS[task]()


def make(
    task: str | Task,
    *,
    worlds: int = 1,
    max_steps: int | None = None,
    randomize: bool | Callable[[Episode], object] = False,
    autoreset: bool = True,
    devices: Sequence[Any] | None = None,
) -> Env:
    """Return an environment of one of `NAMES`, or of a task of your own.

    `max_steps` replaces the task's own. `randomize` draws each episode's physical parameters from
    the scene's own: give `True`, a `Randomization` or a function of the episode. With `autoreset`,
    a world starts a new episode in the step that ends its last one.
    """
    return Env(
        task_of(task),
        worlds=worlds,
        max_steps=max_steps,
        randomize=randomize,
        autoreset=autoreset,
        devices=devices,
    )


def register(id: str, task: str | Task) -> None:
    """Make a task known to `gymnasium.make` and `gymnasium.make_vec`."""
    if not isinstance(task_of(task), Task):
        raise TypeError(f"task is {task!r}; give a task's name, or an instance of a Task")
    need("gymnasium", "gym", "registering a task").register(
        id,
        entry_point="argusjax.envs._gym:Single",
        vector_entry_point="argusjax.envs._gym:Vector",
        max_episode_steps=task_of(task).max_steps,
        kwargs={"task": task},
    )
