"""The saved page, in a real browser."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import argusjax as aj
from tests.view.scenes import BLUE, GREEN, HOSTILE, RED, pixels_of, recording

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
