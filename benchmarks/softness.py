"""Search for the softness that brings MuJoCo closest to the reference, from the present values."""

import argparse

import numpy as np
from mujoco import set_mju_user_warning

from benchmarks.engines import _softness, mujoco
from benchmarks.models import MODELS, SEARCHED, Array, controls
from benchmarks.reference import reference
from benchmarks.settings import PROBE_WORLDS, REFERENCE_SUBSTEPS, Setting
from benchmarks.suite import rms

# Each trial multiplies a few of the best values by factors of about this spread, in logarithms.
_SPREADS, _CHANGED = (0.5, 0.1), 0.35


def search(key: tuple[str, str, int], truth: Array, trials: int) -> tuple[float, float]:
    """Improve one entry of `TUNED` in place, and return its error before and after."""
    model, rng = MODELS[key[0]](), np.random.default_rng(0)
    inputs = controls(model, PROBE_WORLDS, SEARCHED)[: model.horizon]

    def error(values: tuple[float, ...]) -> float:
        _softness.TUNED[key] = values
        return rms(mujoco.prepare(model, Setting("mujoco", *key[1:]), inputs).run() - truth)

    best = _softness.TUNED[key]
    least = first = error(best)
    for spread in np.geomspace(*_SPREADS, trials):
        steps = rng.normal(0, spread, len(best)) * (rng.random(len(best)) < _CHANGED)
        tried = _softness.Softness(*(float(f"{value:.2g}") for value in best * np.exp(steps)))
        is_valid = max(tried.limit_give, tried.contact_give) < 1 and tried.onset <= 1
        if is_valid and tried != best and (found := error(tried)) < least:
            best, least = tuple(tried), found
    _softness.TUNED[key] = best
    return first, least


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.softness", description=__doc__)
    parser.add_argument("--model", choices=("ant", "humanoid"), default="ant")
    parser.add_argument("--trials", type=int, default=200, help="default: %(default)s")
    args = parser.parse_args()
    # Some trials blow up, and MuJoCo would write a warning to a file for each.
    set_mju_user_warning(lambda _: None)
    truth = np.array(reference(args.model, REFERENCE_SUBSTEPS, SEARCHED)["positions"])
    for key in _softness.TUNED:
        if key[0] == args.model and key[1] in ("euler", "explicit", "discrete"):
            before, after = search(key, truth, args.trials)
            print(f"{key}: {_softness.TUNED[key]},  # {before:.4f} to {after:.4f}", flush=True)


if __name__ == "__main__":
    main()
