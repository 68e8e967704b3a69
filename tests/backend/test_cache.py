"""The kernels on disk, and the sign that a compile is at work."""

import io
import os
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import argusjax as aj
from argusjax._backend import progress, store
from benchmarks.gpu_resources import tick_program
from tests.backend import scenes
from tests.support import door_scene

# It prints the door's angle, and how many functions were traced or compiled for a kernel.
SCRIPT = """
import sys, jax, argusjax as aj
from argusjax._backend import update
from argusjax._backend.native import kernel

made = []
for module, name in ((update, "traced"), (kernel, "build")):
    setattr(module, name, lambda *a, f=getattr(module, name): made.append(f) or f(*a))
scene = aj.Scene()
scene.add_body("door", aj.Box(size=(1, 0.1, 2)), mass=50, position=(0.5, 0, 1.05))
scene.add_joint("hinge", "revolute", body="door", anchor=(0, 0, 1))
sim = aj.Simulation(scene, worlds=int(sys.argv[1]))

@jax.jit
def rewarded(state):
    s = sim.with_state(state)
    s.joint("hinge").set_force(10.0)
    s.step(int(sys.argv[2]))
    return s.joint("hinge").velocity[0] / int(sys.argv[2])

print(f"{rewarded(sim.state):.5f}", len(made))
"""


def in_a_process(worlds, ticks, **environment):
    command = [sys.executable, "-c", SCRIPT, str(worlds), str(ticks)]
    inherited = {name: value for name, value in os.environ.items() if name != store.VARIABLE}
    options = {"cwd": Path(__file__).parents[2], "env": inherited | environment, "text": True}
    speed, made = subprocess.check_output(command, **options).split()
    assert speed == "0.00998"  # The torque times a tick, over the door's inertia.
    return int(made)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(store.VARIABLE, str(tmp_path))
    return tmp_path / "kernels"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep caches elsewhere")
def test_processes_race_and_then_a_new_one_with_other_worlds_and_code_makes_nothing(tmp_path):
    home = {"XDG_CACHE_HOME": str(tmp_path)}
    with ThreadPoolExecutor() as pool:
        assert any(pool.map(lambda worlds: in_a_process(worlds, 1, **home), (8, 9)))
    assert in_a_process(1000, 3, **home) == 0
    folder = tmp_path / "argusjax" / "kernels"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {(path.suffix, stat.S_IMODE(path.stat().st_mode)) for path in folder.iterdir()} == {
        (".kernel", 0o600)
    }


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?"])
def test_a_damaged_entry_is_made_again(folder, damage):
    store.remembered("a", lambda: b"first")
    assert store.remembered("a", lambda: b"second") == b"first"
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert store.remembered("a", lambda: b"third") == b"third"
    assert store.remembered("a", lambda: b"fourth") == b"third"


def test_an_entry_under_another_name_is_not_used(folder):
    store.remembered("a", lambda: b"first")
    (folder / "a.kernel").rename(folder / "b.kernel")
    assert store.remembered("b", lambda: b"second") == b"second"


def test_the_entries_used_longest_ago_make_room(folder, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 3500)
    for age, key in enumerate("abc"):
        store.remembered(key, lambda: bytes(1000))
        os.utime(folder / f"{key}.kernel", (age, age))
    (folder / "notes.txt").write_bytes(bytes(5000))
    store.remembered("a", bytes)
    store.remembered("d", lambda: bytes(1000))
    assert sorted(path.stem for path in folder.iterdir()) == ["a", "c", "d", "notes"]


def test_a_folder_that_others_can_write_to_is_not_used(folder):
    store.remembered("a", lambda: b"planted")
    folder.chmod(0o777)
    assert store.remembered("a", lambda: b"own") == b"own"


@pytest.mark.parametrize("place", ["", "file/cache"])
def test_without_a_folder_to_write_to_a_kernel_is_just_made(place, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(store.VARIABLE, place)
    assert [store.remembered("a", lambda n=n: bytes(n)) for n in (1, 2)] == [bytes(1), bytes(2)]
    assert os.listdir(tmp_path) == ["file"]


def test_a_full_disk_leaves_nothing_behind(folder, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert store.remembered("a", lambda: b"made") == b"made"
    assert not os.listdir(folder)


def test_the_key_follows_the_structure_the_step_and_the_code_but_no_value(monkeypatch):
    def key(sim, **changes):
        other = sim.with_state(sim.state)
        other._cell.model = replace(sim.model, **changes)
        return tick_program(other).key

    door, pile = scenes.door(), scenes.pile()
    assert key(door) == key(aj.Simulation(door_scene(mass=3, hinge_x=0.1), worlds=500))
    tree = pile.model.topology
    margins = replace(tree, pairs=replace(tree.pairs, margin=tree.pairs.margin + 1e-9))
    keys = [key(door), key(door, dt=0.01), key(door, substeps=3)]
    assert len({*keys, key(pile), key(pile, topology=margins)}) == 5
    long = np.zeros(5000)
    assert store.key_of(long) != store.key_of(np.where(np.arange(5000) == 2500, 1, long))
    before = store.key_of(1)
    monkeypatch.setattr(store, "_PACKAGE", "another release")
    assert store.key_of(1) != before
    with pytest.raises(TypeError, match="cannot be keyed"):
        store.key_of(lambda: 0)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0.2)
    monkeypatch.setattr(progress, "_compile", progress._Compile())


@pytest.mark.parametrize("screen", ["terminal", "notebook", "log"])
def test_a_long_compile_shows_itself_and_a_short_one_does_not(screen, impatient, monkeypatch):
    monkeypatch.setattr(
        sys, "stderr", stream := (Terminal if screen == "terminal" else io.StringIO)()
    )
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    if screen != "notebook":
        del sys.modules["ipykernel"]
    with progress.at_work():
        pass
    assert stream.getvalue() == ""
    for _ in range(5):  # Short stages add up.
        with progress.at_work():
            time.sleep(0.15)
    if screen == "log":
        assert stream.getvalue() == "argusjax: compiling\n"
    else:
        *_, shown, erased, end = stream.getvalue().split("\r")
        assert shown.startswith("argusjax: compiling, ") and (erased, end) == (" " * len(shown), "")


def test_xlas_compile_shows_itself_only_for_a_function_that_steps(monkeypatch):
    sim, shown, at_work = scenes.door(), [], progress.at_work
    stepping = jax.jit(lambda state: aj.step(sim.model, state).ticks + 17).lower(sim.state)
    monkeypatch.setattr(progress, "at_work", lambda: shown.append(1) or at_work())
    stepping.compile()
    assert len(shown) == 1
    jax.jit(lambda ticks: ticks + 18)(sim.state.ticks)
    assert len(shown) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="it relies on how Linux places mappings")
def test_a_kernel_loads_in_a_process_whose_free_pages_lie_gigabytes_apart():
    command = [sys.executable, "-m", "tests.backend.fragmented"]
    root = Path(__file__).parents[2]
    printed = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout
    assert float(printed) == pytest.approx(3)
