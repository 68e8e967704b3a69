"""Every kind of save replaces its file whole, or not at all."""

import os
import resource
import signal
import stat

import pytest

import argusjax as aj
from tests.support import door_scene


@pytest.fixture(scope="module")
def savers():
    sim = aj.Simulation(door_scene())
    playback = aj.show(sim.record(4))
    return {
        ".npz": sim.save,
        ".html": playback.save_html,
        ".png": playback.save_image,
        ".gif": playback.save_video,
    }


@pytest.fixture(params=[".npz", ".html", ".png", ".gif"])
def saved(request, savers, tmp_path):
    """The name is as long as a file system allows."""
    path = tmp_path / ("é" * 125 + request.param)
    savers[request.param](path)
    return savers[request.param], path


def test_a_save_that_runs_out_of_room_leaves_the_old_file_and_nothing_else(saved):
    save, path = saved
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(OSError):
            save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_a_save_keeps_the_files_permissions_and_a_link_to_it(saved):
    save, path = saved
    path.write_bytes(b"old")
    path.chmod(0o600)
    (link := path.with_stem("link")).symlink_to(path)
    save(link)
    assert link.is_symlink() and path.read_bytes() != b"old"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_loop_of_links_is_refused_with_the_path_and_the_fix(savers, tmp_path):
    for suffix, save in savers.items():
        (link := tmp_path / f"loop{suffix}").symlink_to(link)
        with pytest.raises(OSError, match=f"{link.name} leads into a loop .* give another path"):
            save(link)
        with pytest.raises(OSError, match=link.name):
            save(link / f"inside{suffix}")
        assert link.is_symlink()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_a_save_keeps_the_owner_and_group_that_the_permissions_apply_to(saved):
    save, path = saved
    os.chown(path, 1234, 5678)
    save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_a_file_that_may_not_be_written_is_left_as_it_is(saved, monkeypatch):
    save, path = saved
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write whatever the mode says.
    with pytest.raises(PermissionError, match=path.name):
        save(path)
    assert path.read_bytes() == b"old"


def test_a_name_may_have_odd_characters(saved):
    save, path = saved
    save(odd := path.with_stem("-y a:b %03d\n'$*?\\"))
    assert odd.stat().st_size > 0 and set(path.parent.iterdir()) == {path, odd}
