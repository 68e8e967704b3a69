"""The package as users install it: in a new environment, with the core dependencies alone."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from argusjax._extras import EXTRAS

ROOT = Path(__file__).parent.parent
NEEDS = """
import argusjax as aj
for call in (
    lambda: aj.load_mjcf("arm.xml"),
    lambda: aj.load_urdf("arm.urdf"),
    lambda: aj.Mesh("mug.obj"),
    lambda: __import__("argusjax.tune"),
    lambda: __import__("argusjax.envs").envs.make("ant"),
    lambda: aj.show(aj.Scene()).save_image("scene.png"),
):
    try:
        call()
    except ImportError as error:
        print(error)
"""


def commands(output):
    return [line.split("run: ")[-1] for line in output.splitlines()]


def test_the_install_commands_name_the_packages_of_the_extras():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    for extra, packages in EXTRAS.items():
        assert tuple(re.match(r"[\w-]+", each)[0] for each in extras[extra]) == packages


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_with_the_core_alone_and_each_extra_gives_its_command(source, tmp_path):
    def run(*command):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=bare)
        assert result.returncode == 0, result.stderr
        return result.stdout

    bare = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(sys.executable, "-m", "venv", "fresh")
    tools, package = tmp_path / "fresh" / "bin", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(tools / "pip", "wheel", "--no-deps", ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(tools / "pip", "install", package)
    assert "4,096" in run(tools / "argusjax", "demo", "door", "--no-cache")
    expected = [f"pip install {' '.join(packages)}" for packages in EXTRAS.values()]
    assert commands(run(tools / "python", "-c", NEEDS)) == expected
