"""Batched environments for reinforcement learning: pure, jittable, and reset world by world.

Importing this also registers them with Gymnasium, if that is installed.
"""

from importlib.util import find_spec as _find_spec

from argusjax.envs._arm import Lift, Tool
from argusjax.envs._env import Env, EnvState
from argusjax.envs._quadruped import Go1
from argusjax.envs._randomization import Randomization
from argusjax.envs._registry import NAMES, make, register
from argusjax.envs._task import Episode, Task

__all__ = [
    "NAMES",
    "Env",
    "EnvState",
    "Episode",
    "Go1",
    "Lift",
    "Randomization",
    "Task",
    "Tool",
    "make",
    "register",
]

if _find_spec("gymnasium") is not None:
    for _name in NAMES:
        register(f"argusjax/{_name.title().replace('_', '')}-v0", _name)
