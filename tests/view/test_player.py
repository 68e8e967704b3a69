"""The saved page, in a real browser."""

import io
import json
import os
import pickle
import secrets
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import argusjax as aj
from tests.view.scenes import BLUE, GREEN, HOSTILE, RED, pixels_of, recording, resized

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--disable-quic", "--enable-unsafe-swiftshader"]
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def page(browser):
    """It starts paused, and must neither log an error nor ask for anything but itself."""
    size = {"width": 640, "height": 400}
    page, faults = browser.new_page(viewport=size, reduced_motion="reduce", offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda asked: asked.url.endswith("/a.html") or faults.append(asked.url))
    yield page
    page.close()
    assert not faults


def seen(page):
    page.evaluate(TWO_FRAMES)
    return Image.open(io.BytesIO(page.screenshot()))


def test_the_saved_page_scrubs_chooses_worlds_orbits_and_plays(page, tmp_path):
    aj.show(recording(), markers=False).save_html(tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator("#clock")).to_have_text("0.00 s", timeout=30_000)
    grid = seen(page)
    assert all(len(pixels_of(grid, color)[0]) > 100 for color in (RED, GREEN, BLUE))

    page.select_option("#world", label="World 1")
    low = np.mean(pixels_of(seen(page), RED), axis=1)
    page.mouse.click(low[1], low[0])
    expect(page.locator("#note")).to_have_text(f"{HOSTILE}, world 1")
    page.fill("#frame", "1")
    assert pixels_of(seen(page), RED)[0].mean() < low[0] - 30
    page.fill("#frame", "2")
    assert len(pixels_of(seen(page), RED)[0]) == 0

    page.select_option("#world", label="World 2")
    page.select_option("#follow", label=f"Follow {HOSTILE}")
    before = seen(page)
    assert pixels_of(before, RED)[1].mean() == pytest.approx(320, abs=5)
    assert page.locator("b").count() == 0
    page.mouse.down()
    page.mouse.move(low[1] + 100, low[0])
    page.mouse.up()
    assert not np.array_equal(pixels_of(seen(page), BLUE), pixels_of(before, BLUE))

    page.fill("#frame", "0")
    page.click("#play")
    page.wait_for_function("() => document.getElementById('clock').textContent === '0.50 s'")


def test_the_notebook_output_runs_in_its_sandbox_with_markers(page):
    page.set_content(aj.show(recording(), world=0)._repr_html_())
    player = page.frame_locator("iframe")
    expect(player.locator("#clock")).to_have_text("0.00 s", timeout=30_000)
    expect(player.locator("#legend")).to_contain_text("attracting")
    player.locator("#legend").evaluate("legend => legend.replaceChildren()")
    red, green, blue = np.asarray(seen(page), int).T[:3]
    assert np.sum((red > green + 80) & (blue > green + 80)) > 10  # the movers' magenta


def opened(page, playback, tmp_path):
    playback.save_html(tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator("#clock")).to_have_text("0.00 s", timeout=30_000)
    return seen(page)


def test_a_double_click_chooses_a_world_a_right_drag_pans_and_the_wheel_zooms(page, tmp_path):
    rows, columns = pixels_of(opened(page, aj.show(recording(), markers=False), tmp_path), BLUE)
    nearest = rows == rows.max() - 12  # This row crosses the door of the last world.
    page.mouse.dblclick(columns[nearest].mean(), rows[nearest].mean())
    expect(page.locator("#world")).to_have_value("2")

    before = np.array(pixels_of(seen(page), BLUE))
    page.mouse.move(300, 200)
    page.mouse.down(button="right")
    page.mouse.move(240, 230)
    page.mouse.up(button="right")
    panned = np.array(pixels_of(seen(page), BLUE))
    assert panned.mean(axis=1) - before.mean(axis=1) == pytest.approx((30, -60), abs=6)
    page.mouse.wheel(0, -500)
    page.evaluate(TWO_FRAMES)
    assert len(pixels_of(seen(page), BLUE)[0]) > 1.3 * panned.shape[1]


def test_a_body_is_drawn_turned_and_shows_through_a_translucent_one(page, tmp_path):
    scene = aj.Scene()
    scene.add_body("veil", aj.Box((3, 0.1, 3), color=(*BLUE, 0.05)), position=(0, -0.5, 0))
    raised = (np.cos(np.pi / 8), 0, -np.sin(np.pi / 8), 0)
    scene.add_body("rod", aj.Box((2, 0.2, 0.2), color=RED), orientation=raised)
    image = opened(page, aj.show(scene), tmp_path)
    rows, columns = pixels_of(image, RED)
    assert np.corrcoef(rows, columns)[0, 1] < -0.8  # The rod rises to the right.
    assert np.median(np.asarray(image)[rows, columns, 2]) > 5  # The veil tints it.


def test_the_picture_returns_after_the_graphics_context_was_lost(page, tmp_path):
    before = opened(page, aj.show(recording()), tmp_path)
    page.evaluate("""async () => {
        const canvas = document.querySelector("canvas");
        const extension = canvas.getContext("webgl2").getExtension("WEBGL_lose_context");
        canvas.addEventListener("webglcontextlost", () =>
            setTimeout(() => extension.restoreContext()));
        extension.loseContext();
        await new Promise(done => canvas.addEventListener("webglcontextrestored", done));
    }""")
    assert np.array_equal(seen(page), before)


def test_an_empty_scene_opens_and_has_nothing_to_click(page, tmp_path):
    opened(page, aj.show(aj.Scene()), tmp_path)
    page.mouse.click(320, 180)
    expect(page.locator("#note")).to_have_text("")


def middle(image, color):
    """The x and the y of a colour's pixels."""
    return np.mean(pixels_of(image, color), axis=1)[::-1]


def test_a_clicked_label_follows_the_frame_and_the_world_and_a_drag_is_no_click(page, tmp_path):
    scene = aj.Scene()
    scene.add_body("host", aj.Sphere(1, color=BLUE), motion="anchored")
    scene.add_body("tool", aj.Sphere(1), position=(3, 0, 0))
    scene.add_socket("pin", body="host", polarity="male")
    sim = aj.Simulation(scene, worlds=2)
    states = [sim.state]
    sim.socket("pin").set(enabled=np.array([False, True]))
    playback = aj.show(aj.Recording(sim, [*states, sim.state], dt=1), world=0)
    x, y = middle(opened(page, playback, tmp_path), BLUE)
    note = page.locator("#note")

    def drag(*columns):
        page.mouse.move(x, y + 25)
        page.mouse.down()
        for column in columns:
            page.mouse.move(x + column, y + 25)
        page.mouse.up()
        page.evaluate(TWO_FRAMES)

    page.mouse.click(x, y)
    expect(note).to_have_text("pin: idle, world 0")
    page.fill("#frame", "1")
    expect(note).to_have_text("pin: disabled, world 0")
    page.select_option("#world", label="World 1")
    expect(note).to_have_text("pin: idle, world 1")
    drag(30, 0)  # It ends where it began, on the host.
    expect(note).to_have_text("pin: idle, world 1")
    page.uncheck("#markers")
    expect(note).to_have_text("")
    drag(2)  # An unsteady hand still clicks.
    expect(note).to_have_text("host, world 1")


def test_a_followed_body_stays_in_the_middle_however_far_one_zooms_in(page, tmp_path):
    scene = aj.Scene()
    scene.add_body("arm", aj.Box((4, 0.1, 0.1)), position=(-2.5, 0, 0))
    scene.add_body("tool", aj.Sphere(0.2, color=RED, position=(0, 0, 0.5)))
    scene.add_joint("wrist", "fixed", body="tool", connected_to="arm")
    sim = aj.Simulation(scene)
    bodies = replace(sim.state.bodies, position=sim.state.bodies.position + np.float32((5, 2, 3)))
    moved = aj.Recording(sim, [sim.state, replace(sim.state, bodies=bodies)], dt=0.3)
    area = len(pixels_of(opened(page, aj.show(moved, follow="tool"), tmp_path), RED)[0])
    page.fill("#frame", "1")
    page.mouse.move(100, 100)
    canvas = page.locator("canvas").bounding_box()
    for scroll in (-4000, -50_000):
        page.mouse.wheel(0, scroll)
        page.evaluate(TWO_FRAMES)
        image = seen(page)
        assert len(pixels_of(image, RED)[0]) > 20 * area
        assert middle(image, RED) == pytest.approx((320, canvas["height"] / 2), abs=40)


def test_the_worlds_are_outlined_and_numbered_and_fit_a_narrowed_window(page, tmp_path):
    scene = aj.Scene()
    scene.add_body("ball", aj.Sphere(0.4, color=RED))
    sim = aj.Simulation(scene, worlds=12)
    opened(page, aj.show(aj.Recording(sim, sim.state, worlds=[11, 2, 7, 4, 5, 0])), tmp_path)
    numbers = page.locator("#numbers span")
    expect(numbers).to_have_text(["11", "2", "7", "4", "5", "0"])
    for width in (640, 260):
        page.set_viewport_size({"width": width, "height": 500})
        height = int(page.locator("canvas").bounding_box()["height"])
        image = np.asarray(seen(page))[:height, :, :3].astype(int)
        drawn = np.abs(image - image[0, 0]).max(axis=2) > 10
        assert not drawn[:, [0, -1]].any() and not drawn[[0, -1]].any()
        # Only an outline reaches further right than the balls, and it nearly fills the window.
        right = np.flatnonzero(drawn.any(axis=0)).max()
        assert right > max(pixels_of(image, RED)[1].max() + 5, 0.8 * width)
        for number in numbers.all():
            expect(number).to_be_in_viewport(ratio=1)

    corner = numbers.nth(4).bounding_box()  # There is no body here, but it is within the outline.
    page.mouse.dblclick(corner["x"] + corner["width"], corner["y"] + corner["height"] - 3)
    expect(page.locator("#world option:checked")).to_have_text("World 5")
    expect(numbers.first).to_be_hidden()

    page.keyboard.press("Escape")
    expect(numbers.first).to_be_visible()
    page.mouse.wheel(0, 3000)  # Numbers would cover worlds that are this small.
    expect(numbers.first).to_be_hidden()


def test_escape_and_the_button_return_to_the_first_picture(page, tmp_path):
    def picture():
        return np.asarray(seen(page))[: int(page.locator("canvas").bounding_box()["height"])]

    opened(page, aj.show(recording()), tmp_path)
    gestures = ["Drag", "Right-drag", "Scroll", "Click", "Double-click", "Esc"]
    expect(page.locator("#help kbd:visible")).to_have_text(gestures)
    first = picture()
    page.select_option("#follow", label="Follow door")
    page.mouse.click(*middle(seen(page), BLUE))
    expect(page.locator("#note")).to_contain_text("world 0")
    for button in ("left", "right"):
        page.mouse.down(button=button)
        page.mouse.move(260, 210 if button == "left" else 150)
        page.mouse.up(button=button)
    page.mouse.wheel(0, -500)
    page.keyboard.press("Escape")
    assert np.array_equal(picture(), first)

    page.select_option("#world", label="World 2")
    page.get_by_text("Reset view").click()
    expect(page.locator("#world")).to_have_value("")


def test_the_legend_names_a_trigger_as_text(page, tmp_path):
    scene = aj.Scene()
    scene.add_body(HOSTILE, aj.Sphere(1, trigger=True), motion="anchored")
    opened(page, aj.show(scene), tmp_path)
    expect(page.locator("#legend")).to_have_text(f"triggers:{HOSTILE}")


def test_each_world_has_its_own_sizes(page, tmp_path):
    sim, twin = resized()
    opened(page, aj.show(sim, markers=False), tmp_path)
    areas = []
    for world in (0, 1):
        page.select_option("#world", label=f"World {world}")
        areas.append(len(pixels_of(seen(page), RED)[0]))
    assert areas[1] > 2 * areas[0]

    # World 1 is the larger in every way, so it sets the camera, and looks as if declared so.
    ours = np.asarray(seen(page), int)
    playback = aj.show(aj.Simulation(twin, worlds=2), markers=False)
    opened(page, playback, tmp_path)
    page.select_option("#world", label="World 1")
    declared = np.asarray(seen(page), int)
    for color in (RED, GREEN, BLUE):
        mine, theirs = (
            set(zip(*pixels_of(image, color), strict=True)) for image in (ours, declared)
        )
        assert len(mine & theirs) > 0.98 * len(mine | theirs)


@pytest.fixture
def jupyterlab(tmp_path):
    """The address, with its token, of a notebook in a JupyterLab that shares no user's settings."""
    (tmp_path / "run").write_bytes(pickle.dumps(recording()))  # The kernel compiles nothing.
    source = "import pickle, argusjax as aj\naj.show(pickle.load(open('run', 'rb')))"
    cell = {"cell_type": "code", "source": source, "outputs": [], "execution_count": None}
    kernel = {"name": "python3", "display_name": "Python 3"}
    notebook = {"cells": [cell | {"metadata": {}}], "metadata": {"kernelspec": kernel}}
    (tmp_path / "a.ipynb").write_text(json.dumps(notebook | {"nbformat": 4, "nbformat_minor": 4}))
    token = secrets.token_hex()
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    settings = {name: str(tmp_path / name) for name in folders}
    settings |= {"JUPYTER_TOKEN": token, "PYTHONPATH": str(Path(__file__).parents[2])}
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        # These keep it from asking the internet for news, updates and extensions.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    server = subprocess.Popen(command, cwd=tmp_path, env=os.environ | settings)
    try:
        deadline = time.monotonic() + 60
        # The server writes this page after the file that holds its port.
        while not list(tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        (facts,) = tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")
        port = json.loads(facts.read_text())["port"]
        yield f"http://127.0.0.1:{port}/lab/tree/a.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait(30)


@pytest.mark.slow
def test_the_player_plays_inside_jupyterlab(browser, jupyterlab):
    with browser.new_page(viewport={"width": 1000, "height": 850}) as page:
        page.set_default_timeout(90_000)
        page.goto(jupyterlab)
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Cell .cm-content").click()
        page.keyboard.press("Control+Enter")
        player = page.frame_locator(".jp-OutputArea iframe")
        for clock in ("0.50 s", "0.00 s"):  # It starts by itself, and loops.
            player.locator("#clock", has_text=clock).wait_for()
        player.locator("#frame").fill("0")
        image = seen(page)
        assert all(len(pixels_of(image, color)[0]) > 100 for color in (RED, GREEN, BLUE))

        rows, columns = pixels_of(image, BLUE)
        nearest = rows == rows.max() - 12
        page.mouse.dblclick(columns[nearest].mean(), rows[nearest].mean())
        expect(player.locator("#world")).to_have_value("2")
        page.keyboard.press("Escape")
        expect(player.locator("#world")).to_have_value("")
