"""Imports of the packages that only an extra installs."""

import importlib
from typing import Any

# These are the packages of each extra in `pyproject.toml`. An error names the packages rather than
# the extra, because that command works however argusjax was installed.
EXTRAS = {
    "mjcf": ("mujoco", "scipy"),
    "urdf": ("coacd", "pycollada", "scipy", "trimesh", "vhacdx", "yourdfpy"),
    "mesh": ("coacd", "pycollada", "scipy", "trimesh", "vhacdx"),
    "tune": ("optax", "scipy", "tqdm"),
    "gym": ("cloudpickle", "gymnasium"),
    "view": ("imageio-ffmpeg", "matplotlib", "pillow"),
}


def need(module: str, extra: str, purpose: str) -> Any:
    """Import a module, or raise an error that gives the command to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]}, of the {extra} extra; "
            f"run: pip install {' '.join(EXTRAS[extra])}"
        ) from error
