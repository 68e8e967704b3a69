import subprocess
from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

import argusjax as aj
from argusjax._view import raster
from argusjax._view.frame import frame
from argusjax._view.resizing import sizing_piece
from argusjax._view.surfaces import MAX_SAMPLES, surface_of
from tests.view.scenes import BLUE, GREEN, HOSTILE, RED, pixels_of, recording, resized, simulation


@pytest.mark.parametrize(
    "shape", [aj.Box((1, 2, 3)), aj.Sphere(2), aj.Capsule(1, 3), aj.Cylinder(1, 3)], ids=repr
)
def test_a_solid_is_closed_and_faces_outward(shape):
    vertices, faces, _ = surface_of(shape).placed((5, 6, 7))
    assert np.linalg.det(vertices[faces]).sum() / 6 == pytest.approx(shape._solid()[0], rel=0.04)


def test_large_terrain_is_thinned_out_and_keeps_its_corners():
    heights = np.add.outer(np.linspace(0, 1, 1000), [0, 10])
    vertices = surface_of(aj.Heightfield(heights, size=(4, 2))).vertices
    assert len(vertices) == 2 * MAX_SAMPLES
    assert vertices[[0, 1, -1]].tolist() == [[-2, -1, 0], [-2, 1, 10], [2, 1, 11]]


def test_a_coarsened_mesh_has_far_fewer_faces_and_nearly_the_same_shape():
    x = np.linspace(-1, 1, 200)
    fine = surface_of(aj.Heightfield(np.add.outer(x**2, x), size=(2, 2)))
    vertices, faces, _ = fine.coarsened(0.1)
    a, b, c = vertices[faces].swapaxes(0, 1)
    assert len(faces) < len(fine.faces) / 20
    assert np.cross(b - a, c - a)[:, 2].sum() / 2 == pytest.approx(4, rel=0.1)
    assert vertices[:, 2] == pytest.approx(vertices[:, 0] ** 2 + vertices[:, 1], abs=0.01)
    assert len(fine.placed((50, 50, 50)).coarsened(100).faces) == 1


def test_each_pixel_gets_the_nearest_of_triangles_that_cross():
    corners = np.random.default_rng(0).uniform(-20, 60, (30, 3, 3))
    index, depth = raster.nearest(corners, 30, 40)
    rows, columns = np.mgrid[:30, :40].reshape(2, -1)
    flat = np.concatenate([corners[..., :2], np.ones((30, 3, 1))], axis=2)
    weights = np.column_stack([columns, rows, np.ones(1200)]) @ np.linalg.inv(flat)
    depths = np.where((weights >= 0).all(2), (weights @ corners[..., 2:])[..., 0], -np.inf)
    covered = np.isfinite(depths).any(axis=0)
    assert np.array_equal(index.ravel(), np.where(covered, depths.argmax(axis=0), -1))
    assert depth.ravel()[covered] == pytest.approx(depths.max(axis=0)[covered], abs=1e-3)


def test_a_frame_has_a_steady_camera_unless_it_follows():
    sim = simulation()
    sim.entity(HOSTILE).set_position([(0, -1, 0.4), (0, -1, 0.4), (500, -1, 0.4)])
    sim.entity(HOSTILE).despawn(where=np.arange(3) == 1)

    def drawn(world, follow=None):
        return frame(
            sim._declared, sim.model, sim.state, world, width=160, height=90, follow=follow
        )

    there, gone, far = map(drawn, range(3))
    assert there.shape == (90, 160, 3) and there.dtype == np.uint8
    # The sail's mesh is drawn, though seen from behind, and its red collision shape is not.
    assert [len(pixels_of(image, RED)[0]) > 0 for image in (there, gone, far)] == [1, 0, 0]
    for color in (GREEN, BLUE):
        assert len(pixels_of(there, color)[0]) > 30
        assert np.array_equal(pixels_of(gone, color), pixels_of(far, color))
    assert np.mean(pixels_of(drawn(2, HOSTILE), RED), axis=1) == pytest.approx((45, 80), abs=1.5)
    with pytest.raises(KeyError, match="follow: no body named 'dor'"):
        drawn(0, "dor")


def test_a_gif_plays_the_chosen_world_in_real_time(tmp_path):
    aj.show(recording(), world=1).save_video(tmp_path / "a.gif", width=160, height=90, fps=2)
    balls = []
    with Image.open(tmp_path / "a.gif") as video:
        for index in range(video.n_frames):
            video.seek(index)
            balls.append(pixels_of(video.convert("RGB"), RED)[0])
            assert video.info["duration"] == 500
    low, high, gone = balls
    assert high.mean() < low.mean() - 10 and len(gone) == 0


def test_an_mp4_of_odd_size_has_every_frame(tmp_path):
    aj.show(recording()).save_video(tmp_path / "a.mp4", width=161, height=91, fps=2, speed=0.5)
    decode = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-i", tmp_path / "a.mp4"]
    raw = subprocess.check_output([*decode, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"])
    frames = np.frombuffer(raw, np.uint8).reshape(-1, 92, 162, 3)
    assert len(frames) == 5 and len(pixels_of(frames[0], BLUE)[0]) > 10


def test_an_image_of_the_grid_shows_each_world_that_has_the_body(tmp_path):
    def area(time):
        aj.show(recording(), markers=False).save_image(tmp_path / "a.png", time=time, width=400)
        return len(pixels_of(Image.open(tmp_path / "a.png"), RED)[0])

    assert area(None) / area(0.5) == pytest.approx(2 / 3, rel=0.05)


def test_images_and_frames_draw_each_world_with_its_own_sizes(tmp_path):
    def saved(playback):
        playback.save_image(tmp_path / "a.png", width=320, height=200)
        return np.asarray(Image.open(tmp_path / "a.png"), int)

    sim, twin = resized()
    both = aj.Recording(sim, sim.state)
    small, large = (saved(aj.show(both, world=world)) for world in (0, 1))
    assert np.abs(large - saved(aj.show(twin))).mean() < 0.05
    assert np.array_equal(small, saved(aj.show(sim, world=0)))

    columns = pixels_of(saved(aj.show(both)), GREEN)[0]
    gap = np.diff(columns).argmax() + 1  # The first world's ball lies above the second's.
    assert (len(columns) - gap) / gap == pytest.approx(4, rel=0.2)

    frames = (frame(sim._declared, sim.model, sim.state, k, width=320, height=200) for k in (0, 1))
    before, after = (len(pixels_of(image, GREEN)[0]) for image in frames)
    assert after / before == pytest.approx(4, rel=0.1)


def test_a_visual_takes_the_size_of_the_collision_shape_that_it_coincides_with():
    scene = aj.Scene()
    scene.add_body("link", [aj.Sphere(1), aj.Box((1, 2, 3)), aj.Box((1, 2, 3), name="twin")])
    visuals = aj.Box((1, 2, 3), color=RED), aj.Box((1, 2, 3), name="twin"), aj.Sphere(2)
    body = replace(scene._declared.bodies["link"], visuals=visuals)
    assert [sizing_piece(body, index) for index in range(3)] == [1, 2, None]


def test_a_scene_without_bodies_shows_as_an_empty_picture(tmp_path):
    aj.show(aj.Scene()).save_image(tmp_path / "a.png", width=32, height=32)
    aj.show(aj.Scene()).save_html(tmp_path / "a.html")
    assert len(Image.open(tmp_path / "a.png").getcolors()) == 1


@pytest.mark.parametrize(
    "save, error, message",
    [
        (lambda p: p.save_video("a.avi"), ValueError, ".gif or .mp4"),
        (lambda p: p.save_video("a.gif", fps=60), ValueError, "fps is 60"),
        (lambda p: p.save_video("a.gif", speed=1e-9), ValueError, "higher speed="),
        (lambda p: p.save_image("a.png", time=2), ValueError, "0 to 1 s"),
        (lambda p: p.save_image("a.png", width=10**6), ValueError, "width is 1000000"),
        (lambda p: p.save_html("missing/a.html"), FileNotFoundError, "no folder missing"),
        (lambda p: p.save_html("."), IsADirectoryError, "is a folder"),
        (lambda p: aj.show(recording(), world=3), ValueError, "world is 3"),
        (lambda p: aj.show(simulation().world(0)), TypeError, "given a World"),
    ],
)
def test_what_cannot_be_saved_is_refused_and_writes_nothing(
    save, error, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=message):
        save(aj.show(recording()))
    assert not list(tmp_path.iterdir())
