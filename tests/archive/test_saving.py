import io
import json
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax._archive.migration import is_newer_than
from argusjax._archive.state import state_arrays
from tests.archive.scenes import count, everything, started
from tests.support import G, door_scene, doors, same_bits

FORMAT_1 = Path(__file__).parent / "format1.npz"  # `started(everything())` after 10 ticks


def shake(ctx):
    ctx.joint.set_force(jax.random.normal(ctx.key, ctx.time.shape) * 50)


def edited(source, target, header=lambda header: None, members=None):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        contents = {name: old.read(name) for name in old.namelist()} | (members or {})
        header(parsed := json.loads(contents["header.json"]))
        for name, content in (contents | {"header.json": json.dumps(parsed)}).items():
            if content is not None:
                new.writestr(name, content)
    return target


@pytest.fixture
def saved(tmp_path):
    doors().save(tmp_path / "run.npz")
    return tmp_path / "run.npz"


def test_a_resumed_run_goes_on_bit_for_bit(tmp_path):
    scene = door_scene()
    scene.add_behavior("door", shake)
    sim = aj.Simulation(scene, worlds=4, seed=7)
    sim.entity("door").set_mass(np.array([20, 30, 40, 50]))
    sim.joint("hinge").set_motor(1.0, mode="position", max_force=100)
    sim.world(2).entity("knob").despawn()
    sim.step(13)
    sim.save(tmp_path / "mon essai")
    resumed = aj.Simulation.load(tmp_path / "mon essai", behaviors=[shake])
    for each in (sim, resumed):
        each.step(20)
        each.reset(where=np.arange(4) == 1)
    assert same_bits(sim.state, resumed.state) and np.ptp(sim.joint("hinge").position) > 0.1
    assert [path.name for path in tmp_path.iterdir()] == ["mon essai"]


def test_every_part_of_a_scene_comes_back(tmp_path):
    sim = started(aj.Simulation(everything(), worlds=2))
    sim.save(tmp_path / "first.npz")
    loaded = aj.Simulation.load(tmp_path / "first.npz", behaviors={"count": count})
    assert loaded.model.topology == sim.model.topology and same_bits(loaded.state, sim.state)
    assert same_bits(loaded.model, sim.model)
    with np.printoptions(legacy="1.25"):  # which prints NumPy's numbers as Python's
        assert repr(loaded._declared) == repr(sim._declared)
    with np.load(tmp_path / "first.npz", allow_pickle=False) as arrays:
        assert arrays["state/parameters/mass"][:, 2].tolist() == [20, 30]


@pytest.mark.parametrize("layout", ["as saved", "of another release"])
def test_a_file_of_format_1_opens_whole(tmp_path, layout):
    path = FORMAT_1
    if layout != "as saved":
        path = edited(path, tmp_path / "old.npz", lambda header: header.update(solver_layout="?"))
    sim = aj.Simulation.load(path, behaviors=[count])
    assert sim.entities().names[:3] == ("ground", "hills", "crate") and sim.dt == 0.02
    assert sim.ticks.tolist() == sim.entity("door").memory["ticks/seen"].tolist() == [10, 10]
    assert sim.joint("hinge").motor.target.tolist() == [0.5, 1]
    assert_allclose(sim.shape("wood").contact_force[:, 2], np.array([20, 30]) * G, rtol=0.01)
    assert sim.entity("crate").touching("ground").all()
    assert not sim.entity("crate").touching("hills").any()
    assert sim.socket_pair("plug").connected.all() and sim.socket("free").tags is not None
    assert sim.actuators == ("robot/pull",) and sim.keyframes == ("bent",)
    assert_allclose(sim.sensor("robot/spin")[:, 2], sim.joint("robot/a").velocity, rtol=1e-5)
    assert_allclose(*sim.joints(["robot/a", "robot/b"]).position.T, atol=1e-3)
    # The file keeps the rigid tie, and the primitive for a mesh, that its release made of the
    # robot.
    saved, fresh = sim.model.topology, aj.Simulation(everything()).model.topology
    assert [joint[:4] for joint in saved.joints] == [joint[:4] for joint in fresh.joints]
    assert [shape[:2] for shape in saved.shapes] == [shape[:2] for shape in fresh.shapes]
    assert not saved.compliant.any() and "hull" not in saved.of_shapes("kind")
    robot = {name: getattr(saved, name) for name in ("joints", "links", "shapes", "pairs")}
    assert saved == replace(fresh, **robot)


def test_what_format_1_lacks_starts_as_declared_and_its_motors_stay_springs():
    sim = aj.Simulation.load(FORMAT_1, behaviors=[count])
    motors, tree = sim.state.motors, sim.model.topology
    assert not motors.hold.any() and motors.hold_is_chosen[:, tree.joint_index("hinge")].all()
    loaded, starts = state_arrays(tree, sim.state), state_arrays(tree, sim.model.starts)
    with np.load(FORMAT_1) as old:
        for name in (name for name in loaded if name.startswith("state/")):
            assert is_newer_than(1, name) == (name not in old), name
            if name not in old and "hold" not in name:
                assert (loaded[name] == starts[name][0]).all(), name


def test_an_array_that_a_file_should_have_is_not_made_up(saved, tmp_path):
    for source, name, given in ((FORMAT_1, "target", [count]), (saved, "hold", None)):
        path = edited(source, tmp_path / "less.npz", members={f"state/motors/{name}.npy": None})
        with pytest.raises(ValueError, match=f"damaged.*motors/{name}"):
            aj.Simulation.load(path, behaviors=given)


@pytest.mark.slow
def test_a_run_with_contacts_docks_and_tendons_resumes_bit_for_bit(tmp_path):
    sim = started(aj.Simulation(everything(), worlds=2))
    sim.step(10)
    sim.save(tmp_path / "run.npz")
    resumed = aj.Simulation.load(tmp_path / "run.npz", behaviors=[count])
    for each in (sim, resumed):
        each.step(10)
    assert same_bits(sim.state, resumed.state)


def test_behaviours_are_named_and_go_by_name_or_else_by_order(tmp_path):
    scene, path = door_scene(), tmp_path / "run.npz"
    scene.add_behavior("door", partial(shake))
    scene.add_behavior("knob", count, memory={"ticks/seen": 0})
    aj.Simulation(scene).save(path)
    for given in (None, [shake], {"shake": shake}):
        with pytest.raises(ValueError, match="behaviours 'shake' on 'door', 'count' on 'knob'"):
            aj.Simulation.load(path, behaviors=given)
    for given, first in (([count, shake], shake), ([print, count], print)):
        assert aj.Simulation.load(path, behaviors=given).model.behaviors[0].update is first


def test_a_file_that_is_cut_short_or_has_a_bit_flipped_is_refused(saved):
    content, sound = saved.read_bytes(), aj.Simulation.load(saved).state
    for size in np.linspace(4, len(content) - 1, 20, dtype=int):
        saved.write_bytes(content[:size])
        with pytest.raises(ValueError, match="run.npz is cut short or damaged"):
            aj.Simulation.load(saved)
    for place in np.random.default_rng(0).integers(len(content), size=40):
        saved.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        try:
            assert same_bits(aj.Simulation.load(saved).state, sound)  # the bit did not matter
        except ValueError as error:
            assert "run.npz" in str(error)


def test_foreign_newer_and_incomplete_files_are_refused(saved, tmp_path):
    np.savez(tmp_path / "plain.npz", x=np.ones(3))
    (tmp_path / "notes.txt").write_text("hello")
    np.save(pickled := io.BytesIO(), np.array([print] * 4), allow_pickle=True)
    ticks = "state/ticks.npy"
    for path, words in (
        (tmp_path / "plain.npz", "not a saved simulation"),
        (tmp_path / "notes.txt", "not a saved simulation"),
        (
            edited(saved, tmp_path / "a", lambda h: h.update(version=3)),
            "version 3.* newer argusjax",
        ),
        (edited(saved, tmp_path / "b", lambda h: h.update(worlds=5)), "damaged"),
        (edited(saved, tmp_path / "c", members={ticks: None}), "damaged.*ticks"),
        (edited(saved, tmp_path / "d", members={ticks: pickled.getvalue()}), "damaged.*pickle"),
    ):
        with pytest.raises(ValueError, match=words):
            aj.Simulation.load(path)
    with pytest.raises(FileNotFoundError, match="missing.npz"):
        aj.Simulation.load(tmp_path / "missing.npz")


def test_a_save_that_fails_leaves_the_old_file(saved, monkeypatch):
    def full(*_, **__):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(OSError, match="No space"):
        doors().save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]
    with pytest.raises(FileNotFoundError, match="folder that does not exist"):
        doors().save(saved.parent / "missing" / "run.npz")


def test_a_change_of_precision_is_warned_of(saved, float64):
    with pytest.warns(UserWarning, match="saved in float32 and is loaded in float64"):
        assert aj.Simulation.load(saved).joint("hinge").position.dtype == np.float64


@pytest.mark.parametrize("given, written", [("~/a.npz", "home/a.npz"), ("~a.npz", "~a.npz")])
def test_a_path_may_start_with_a_tilde(tmp_path, monkeypatch, given, written):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    sim = doors()
    sim.save(given)
    assert (tmp_path / written).is_file()
    assert same_bits(aj.Simulation.load(given).state, sim.state)
