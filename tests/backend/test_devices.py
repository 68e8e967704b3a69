import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import pytest

import argusjax as aj
from tests.support import door_scene

slow = pytest.mark.slow


def run(*commands):
    # The processes talk over the loopback interface, which no proxy serves.
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    options = {"cwd": Path(__file__).parents[2], "env": environment, "stderr": subprocess.PIPE}
    start = [sys.executable, "-m", "tests.backend.sharded"]
    processes = [subprocess.Popen([*start, *map(str, each)], **options) for each in commands]
    try:
        for process in processes:
            errors = process.communicate(timeout=900)[1].decode()
            assert process.returncode == 0, errors[-3000:]
    finally:
        for process in processes:
            process.kill()


@slow
@pytest.mark.parametrize("check", ["handles", "gradients", "environments", "users_own_map"])
def test_four_devices_agree_with_one(check, tmp_path):
    run([check, tmp_path])


@slow
@pytest.mark.parametrize("check", ["handles", "gradients", "environments"])
def test_two_processes_agree_with_one_device(check, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    run(*([check, tmp_path, port, process] for process in range(2)))


def test_bad_devices_are_named():
    with pytest.raises(TypeError, match=r"devices is 4; give a list .* jax.devices\(\)"):
        aj.Simulation(door_scene(), devices=4)
    with pytest.raises(ValueError, match="each once"):
        aj.Simulation(door_scene(), worlds=2, devices=jax.devices()[:1] * 2)
