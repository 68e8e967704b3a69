import pickle
from dataclasses import dataclass

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_allclose

from argusjax import envs
from tests.envs.tasks import SLIDE, Slide

envs.register("tests/Slide-v0", SLIDE)


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_door_passes_gymnasiums_checks_and_is_drawn():
    env = gymnasium.make("argusjax/Door-v0", render_mode="rgb_array", width=96, height=64)
    check_env(env.unwrapped)
    start, _ = env.reset(seed=0)
    before = env.render()
    for _ in range(10):
        env.step(np.float32([-1 if start[0] > 1 else 1]))
    assert before.shape == (64, 96, 3) and before.dtype == np.uint8
    assert (env.render() != before).any(axis=2).mean() > 0.01
    assert {
        f"argusjax/{name.title().replace('_', '')}-v0" for name in envs.NAMES
    } <= gymnasium.registry.keys()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_env_reports_what_gymnasiums_own_does_over_single_ones(mode):
    ours = gymnasium.make_vec("tests/Slide-v0", num_envs=3, autoreset_mode=mode)
    theirs = gymnasium.make_vec(
        "tests/Slide-v0", 3, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}
    )
    assert ours.metadata["autoreset_mode"] == mode
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    first = ours.reset(seed=1)[0]
    assert (ours.reset(seed=1)[0] == first).all() and (ours.reset(seed=2)[0] != first).all()
    assert_allclose(ours.reset(seed=1)[0], theirs.reset(seed=1)[0])
    action, ends = np.float32([[1], [0.1], [-1]]), 0
    for _ in range(12):
        (seen, *flags, info), (expected, *their_flags, their_info) = (
            env.step(action) for env in (ours, theirs)
        )
        assert_allclose(flags, their_flags)
        assert_allclose(seen, expected, atol=1e-6)
        for name, values in their_info.items():
            if name.startswith("_"):
                assert (info[name] == values).all()
        ended = flags[1] | flags[2]
        ends += ended
        if mode == AutoresetMode.SAME_STEP and ended.any():
            finals = (np.stack(each["final_obs"][ended]) for each in (info, their_info))
            assert_allclose(*finals, atol=1e-6)
            ways = (each["final_info"]["way"][ended] for each in (info, their_info))
            assert_allclose(*ways, atol=1e-6)
        if mode == AutoresetMode.DISABLED and ended.any():
            for env in (ours, theirs):
                env.reset(options={"reset_mask": ended})
    assert ends.min() >= 2


def test_gymnasiums_wrappers_count_the_episodes():
    env = gymnasium.make_vec("tests/Slide-v0", num_envs=3, max_episode_steps=2)
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(env)
    env.reset(seed=0)
    for _ in range(5):
        info = env.step(np.full((3, 1), 0.25))[-1]
    assert info["episode"]["r"].tolist() == [0.5] * 3 and len(env.return_queue) == 6
    with pytest.raises(ValueError, match="NaN"):
        env.step(np.full((3, 1), np.nan))


def test_a_task_may_be_a_dataclass():
    @dataclass
    class Short(Slide):
        max_steps: int = 1

    envs.register("tests/Short-v0", Short())
    env = gymnasium.make("tests/Short-v0")
    env.reset(seed=0)
    assert env.step(np.float32([0.25]))[1:4] == (0.25, False, True)


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_every_mode_lengthens_an_episode_and_starts_alike_from_a_seed(mode):
    env = gymnasium.make_vec("tests/Slide-v0", 1, vectorization_mode=mode, max_episode_steps=8)
    assert_allclose(env.reset(seed=3)[0][0], gymnasium.make("tests/Slide-v0").reset(seed=3)[0])
    assert [env.step(np.zeros((1, 1)))[3][0] for _ in range(8)] == [False] * 7 + [True]
    env.close()
    with pytest.raises(ValueError, match="give max_episode_steps=8 instead"):
        gymnasium.make("tests/Slide-v0", max_steps=8)


def test_each_seed_decides_its_own_world_and_none_decides_nothing():
    env, mask = gymnasium.make_vec("tests/Slide-v0", 3), np.array([True, False, True])
    first, second = (env.reset(seed=[5, None, 7])[0][:, 0] for _ in range(2))
    assert (first == second).tolist() == mask.tolist()
    before = env.reset(seed=20)[0][:, 0]
    after = env.reset(seed=5, options={"reset_mask": mask})[0][:, 0]
    assert after.tolist() == np.where(mask, first, before).tolist()
    with pytest.raises(ValueError, match="seed has 2 entries; give 3"):
        env.reset(seed=[1, 2])


def test_a_pickled_copy_goes_on_as_the_original_does():
    single, vector = gymnasium.make("tests/Slide-v0"), gymnasium.make_vec("tests/Slide-v0", 3)
    for env in (single, vector):
        env.reset(seed=0)
        env.step(action := env.action_space.sample())
        copy = pickle.loads(pickle.dumps(env))
        assert_allclose(copy.step(action)[0], env.step(action)[0])
        assert_allclose(copy.reset()[0], env.reset()[0])


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_arrays_can_stay_on_the_device(mode):
    both = [
        gymnasium.make_vec("tests/Slide-v0", 3, arrays=arrays, autoreset_mode=mode)
        for arrays in ("jax", "numpy")
    ]
    assert_allclose(*(env.reset(seed=1)[0] for env in both))
    for _ in range(8):
        ours, expected = (env.step(np.float32([[1], [0.1], [-1]])) for env in both)
        assert all(isinstance(array, jax.Array) for array in ours[:4])
        jax.tree.map(assert_allclose, ours[:4], expected[:4])
