"""Standard errors of linear fits, for which hundreds of trials are cheap."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from argusjax.tune._noise import Samples, standard_errors
from tests.tune.noisy_logs import TIMES, correlated, response

COUNT = len(TIMES)
NOISES = {
    "white": lambda random: random.standard_normal(COUNT),
    "correlated": lambda random: correlated(random, COUNT, 0.9),
    "drift": lambda random: correlated(random, COUNT, 0.98) / 2 + random.standard_normal(COUNT),
    "filtered": lambda random: gaussian_filter1d(random.standard_normal(COUNT + 40), 4)[20:-20],
}


@pytest.mark.parametrize(("kind", "joints"), [*((kind, 1) for kind in NOISES), ("white", 3)])
def test_intervals_hold_the_truth_and_are_near_its_scatter(kind, joints):
    """Several joints have the very same noise, so they tell no more than one."""
    point = np.array([64.0, 8.0, 0.1])
    slopes = [response(*point + step)[1] - response(*point)[1] for step in 1e-6 * np.eye(3)]
    jacobian = np.repeat(slopes, joints, axis=1) / 1e-6
    influence = np.linalg.pinv(jacobian.T)[:2]
    samples = Samples(np.zeros(COUNT * joints, int), *np.divmod(np.arange(COUNT * joints), joints))
    random = np.random.default_rng(0)
    noises = np.repeat([NOISES[kind](random) for _ in range(120)], joints, axis=1)
    errors = noises @ influence.T
    claimed = np.array([standard_errors(influence, jacobian, noise, samples) for noise in noises])
    assert (np.mean(np.abs(errors) < 1.96 * claimed, axis=0) >= 0.9).all()
    assert (np.median(claimed, axis=0) < 1.5 * errors.std(axis=0)).all()
