"""The tasks with real robots, under controllers that are written by hand."""

from importlib.util import find_spec

import jax
import numpy as np
import pytest

from argusjax import envs

pytestmark = pytest.mark.slow
WORLDS = 16


def last_step(name, policy, *, randomize=False, steps=None):
    """Each world's reports at the end of its first episode, and the last state."""
    env = envs.make(name, worlds=WORLDS, randomize=randomize, autoreset=False)
    state, ended = env.reset(jax.random.key(0)), np.zeros(WORLDS, bool)
    info = state.info
    for _ in range(steps or env.max_steps):
        state = env.step(state, policy(np.asarray(state.observation)))
        assert np.isfinite(state.observation).all() and np.isfinite(state.reward).all()
        info = {key: np.where(ended, info[key], value) for key, value in state.info.items()}
        ended |= state.done
    return info, env.simulation(state)


def test_the_arm_lifts_cubes_of_every_size():
    def policy(seen):
        way, held = seen[:, :3] - seen[:, 9:12], seen[:, -1] > 0
        is_above = np.linalg.norm(seen[:, :2], axis=1) < 0.01
        closes = held | (is_above & (seen[:, 2] > -0.012))
        rise = np.where(held, 1, is_above * way[:, 2] / 0.04)
        return np.column_stack([way[:, :2] / 0.04, rise, np.where(closes, 1, -1)])

    info, sim = last_step("lift", policy, randomize=True)
    assert info["success"].all() and np.ptp(sim.shape("cube").size[:, 0]) > 0.02


def test_the_paddle_pushes_the_crate_gently_and_is_torn_off_by_ramming():
    rams = np.arange(WORLDS) % 2 == 1

    def policy(seen):
        push = np.where(rams, 1, np.clip(10 * seen[:, 6], -1, 0.2))
        working = np.column_stack([5 * seen[:, 3], push, 10 * seen[:, 5]])
        return np.where(seen[:, -2:-1] > 0, working, (seen[:, :3] - seen[:, 7:10]) / 0.06)

    info, _ = last_step("tool", policy)
    assert info["success"][~rams].all() and not info["broke"][~rams].any()
    # The hand moves in jerks, so the force of a ram depends on where in one it meets the crate.
    assert info["broke"][rams].mean() > 0.25


@pytest.mark.skipif(not find_spec("mjlab"), reason="needs: pip install --no-deps mjlab")
def test_the_go1_lands_on_rough_ground_and_scans_it():
    """It is judged just after landing, since a Go1 that nothing balances tips over on a slope."""
    info, sim = last_step("go1_rough", lambda seen: np.zeros((WORLDS, 12)), steps=15)
    assert not info["fell"].any() and sim.shapes("*_foot").touching("ground").mean() > 0.9
    scan = sim.entity("trunk").height_scan(size=(0, 0), spacing=1)
    assert np.abs(scan - 0.26).max() < 0.08 and np.ptp(sim.entity("trunk").position[:, 2]) > 0.1


def test_a_missing_robot_is_named_with_its_fix(tmp_path):
    with pytest.raises(FileNotFoundError, match="Go1: there is no file .*go1.xml"):
        envs.make(envs.Go1(path=tmp_path / "go1.xml"))
