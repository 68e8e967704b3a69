import re
import sys

import pytest
from PIL import Image

from argusjax._cli import main
from tests.support import GYMNASIUM
from tests.view.scenes import contents

REACHER = str(GYMNASIUM / "reacher.xml")


def number(label, text):
    return float(re.search(rf"{label} +([\d,.]+)", text)[1].replace(",", ""))


def test_the_door_demo_opens_the_doors_that_players_pass(capsys, tmp_path):
    assert main(["demo", "door", "--html", str(tmp_path / "door.html")]) == 0
    out = capsys.readouterr().out
    assert number("  worlds", out) == 4096 and number("diverged", out) == 0
    # Players pass at 0.5 to 2.5 m, evenly spread, so three in four come within 2 m.
    assert number("within 2 m", out) == pytest.approx(0.75 * 4096, rel=0.04)
    assert number("within 2 m", out) + number("never opened", out) == 4096
    assert number("opening there", out) == pytest.approx(90, abs=1)
    assert number("throughput", out) > 0
    saved = contents(tmp_path / "door.html")
    assert saved["worlds"] == list(range(9)) and saved["times"][-1] == pytest.approx(10)


@pytest.mark.slow
def test_the_gate_demo_sweeps_every_crate_ahead(capsys):
    assert main(["demo", "gate", "--worlds", "32"]) == 0
    out = capsys.readouterr().out
    assert number("gate moved", out) == 3 and number("diverged", out) == 0
    assert number("crates pushed", out) == 96 and number("left behind it", out) == 0


@pytest.mark.slow
def test_the_dock_demo_locks_every_tool_on_and_breaks_it_off_at_its_limit(capsys):
    assert main(["demo", "dock", "--worlds", "32"]) == 0
    out = capsys.readouterr().out
    assert number("locked on", out) == number("broke off", out) == 32
    assert number("load over the limit", out) < 2 and number("diverged", out) == 0


@pytest.mark.slow
def test_the_assembly_demo_joins_modules_up_differently_in_each_world(capsys):
    assert main(["demo", "assembly", "--worlds", "16"]) == 0
    out = capsys.readouterr().out
    assert number("connections made", out) > 2 * 16 and number("diverged", out) == 0
    assert number("different assemblies", out) > 12


@pytest.mark.slow
def test_run_summarises_a_model_file(capsys):
    assert main(["run", REACHER, "--worlds", "8", "--seconds", "0.5", "--controls", "random"]) == 0
    out = capsys.readouterr().out
    assert "0.5 s: 50 ticks" in out and "world-seconds per second" in out
    assert number("target_x", out) == pytest.approx(0.1)


def test_run_saves_a_video(capsys, tmp_path):
    path = str(tmp_path / "arm.gif")
    options = ["--worlds", "8", "--seconds", "0.08", "--controls", "random", "--video", path]
    assert main(["run", REACHER, *options]) == 0
    with Image.open(path) as video:
        assert video.n_frames == 3 and f"saved {path}" in capsys.readouterr().out


def test_a_missing_encoder_is_reported_before_anything_compiles(capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert main(["demo", "door", "--video", str(tmp_path / "door.mp4")]) == 1
    err = capsys.readouterr().err
    assert "pip install" in err and "imageio-ffmpeg" in err and "compiling" not in err


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "required"),
        (["demo", "window"], "'window'"),
        (["demo", "door", "--worlds", "0"], "worlds is 0"),
        (["demo", "door", "--seconds", "nan"], "'nan' is not a time"),
        (["demo", "door", "--html", "missing/door.html"], "there is no folder missing"),
        (["demo", "door", "--video", "door.avi"], "end it with .gif or .mp4"),
        (["demo", "door", "--video", "door.gif", "--seconds", "70"], "fewer --seconds"),
        (["run", "missing.xml"], "missing.xml does not exist"),
        (["run", __file__], "broken XML"),
        (["run", REACHER, "--keyframe", "home", "--worlds", "1"], "no keyframe named 'home'"),
    ],
)
def test_an_error_is_one_line_and_a_failing_status(arguments, message, capfd):
    try:
        status = main(arguments)
    except SystemExit as stop:
        status = stop.code
    out, err = capfd.readouterr()
    assert status != 0 and out == ""
    assert len(err.splitlines()) == 1 and message in err
