"""The `solref`, `solimp` and `impratio` that bring each peer closest to the reference."""

from typing import NamedTuple

import mujoco

from benchmarks.engines import _mjmodel
from benchmarks.models import Model
from benchmarks.settings import Setting


class Softness(NamedTuple):
    """Time constants are in steps, and a give is one minus the impedance."""

    limit_time: float
    limit_ratio: float
    limit_give: float
    contact_time: float
    contact_ratio: float
    contact_give: float
    onset: float  # a contact's impedance at first touch, as a share of its full impedance
    width: float  # the depth at which it is full, in metres
    impratio: float


# By model, variant and substeps. Each gave the least error in an evolutionary search, on worlds
# that are not compared: see `benchmarks.softness`. MJX's were searched in MuJoCo C, with MJX's
# number of iterations.
TUNED: dict[tuple[str, str, int], tuple[float, ...]] = {
    ("ant", "euler", 1): (2, 1.1, 0.012, 2.8, 1.7, 0.017, 0.16, 0.012, 0.35),
    ("ant", "euler", 2): (2, 1.6, 0.016, 2.8, 1.7, 0.024, 0.078, 0.0054, 0.78),
    ("ant", "euler", 4): (2, 2.1, 0.1, 3.6, 3.9, 0.017, 0.054, 0.0022, 0.22),
    ("ant", "euler", 8): (2.2, 2.7, 0.18, 3.7, 4.6, 0.0082, 0.024, 0.0016, 0.41),
    ("ant", "explicit", 1): (2, 1.1, 0.021, 2.7, 1.4, 0.0086, 0.28, 0.012, 0.36),
    ("ant", "explicit", 2): (2, 1.5, 0.0066, 2.5, 2.2, 0.017, 0.054, 0.0055, 0.28),
    ("ant", "explicit", 4): (2, 2.4, 0.038, 3.1, 2, 0.0032, 0.039, 0.0025, 0.69),
    ("ant", "explicit", 8): (2, 3.3, 0.16, 4.7, 4.3, 0.0086, 0.015, 0.0011, 0.41),
    ("ant", "generalized", 1): (1.9, 1.4, 0.015, 2.9, 0.2, 0.00034, 0.0027, 0.0017, 1),
    ("ant", "generalized", 2): (2.6, 1.3, 0.027, 1.5, 0.53, 0.013, 0.19, 0.0016, 1),
    ("ant", "generalized", 4): (2, 2.2, 0.027, 1.3, 1, 0.0097, 0.25, 0.001, 1),
    ("ant", "newton1", 1): (2, 1.1, 0.16, 2.8, 1.4, 0.23, 0.05, 0.017, 1.3),
    ("ant", "newton1", 2): (2, 1.6, 0.28, 2.9, 1.1, 0.41, 0.2, 0.0051, 1.3),
    ("ant", "newton1", 4): (2.1, 1.8, 0.52, 2.2, 2.6, 0.3, 0.15, 0.0041, 1.1),
    ("ant", "newton2", 1): (2, 1.1, 0.18, 3, 1.1, 0.11, 0.2, 0.013, 1.9),
    ("ant", "newton2", 2): (2.1, 1.4, 0.12, 3, 1.5, 0.18, 0.11, 0.0063, 1.2),
    ("ant", "newton2", 4): (2.1, 1.9, 0.18, 2.6, 2.5, 0.19, 0.074, 0.0048, 1),
    ("ant", "newton2", 8): (2.1, 2.4, 0.17, 3, 3.9, 0.21, 0.067, 0.002, 0.66),
    ("humanoid", "discrete", 1): (0.31, 0.74, 0.09, 0.17, 2, 0.0056, 0.0037, 0.0026, 2.6),
    ("humanoid", "euler", 1): (1.1, 0.72, 0.29, 1.5, 3.2, 0.012, 0.4, 0.0013, 0.89),
    ("humanoid", "euler", 2): (1.5, 0.98, 0.072, 1.7, 2.1, 0.013, 0.97, 0.002, 0.39),
    ("humanoid", "euler", 4): (1.5, 1.9, 0.1, 1.9, 1.6, 0.014, 1, 0.0015, 0.22),
    ("humanoid", "euler", 8): (3.2, 1.2, 0.071, 2.1, 1.5, 0.0097, 0.97, 0.00065, 0.35),
    ("humanoid", "generalized", 1): (1.7, 0.36, 0.04, 1.8, 0.65, 0.46, 0.071, 0.0032, 1),
    ("humanoid", "generalized", 2): (1.2, 0.54, 0.11, 1.7, 1.2, 0.37, 0.11, 0.0049, 1),
    ("humanoid", "generalized", 4): (1, 1, 0.067, 1.6, 1.1, 0.24, 0.32, 0.0086, 1),
    ("humanoid", "newton1", 1): (0.72, 1.4, 0.54, 2.6, 0.88, 0.58, 0.2, 0.0056, 3.6),
    ("humanoid", "newton1", 2): (1.2, 1.3, 0.44, 1.6, 1.3, 0.15, 0.64, 0.0045, 0.79),
    ("humanoid", "newton1", 4): (1.6, 1.4, 0.38, 2.4, 0.96, 0.37, 0.12, 0.0036, 1.4),
    ("humanoid", "newton2", 1): (0.91, 0.98, 0.35, 1.7, 2, 0.11, 0.66, 0.0053, 1.6),
    ("humanoid", "newton2", 2): (1.1, 1.5, 0.25, 1.9, 1.4, 0.038, 1, 0.0011, 0.3),
    ("humanoid", "newton2", 4): (1.4, 1.3, 0.16, 1.7, 2.1, 0.028, 0.67, 0.0018, 0.29),
    ("humanoid", "newton2", 8): (1.8, 1.7, 0.18, 1.9, 1.8, 0.035, 0.74, 0.0014, 0.24),
}


def apply(m: mujoco.MjModel, softness: Softness) -> None:
    # Some of the best time constants are below the two steps that refsafe would raise them to.
    _mjmodel.disable(m, "REFSAFE")
    m.jnt_solref[:] = softness.limit_time * m.opt.timestep, softness.limit_ratio
    m.jnt_solimp[:, :2] = 1 - softness.limit_give
    m.geom_solref[:] = softness.contact_time * m.opt.timestep, softness.contact_ratio
    impedance = 1 - softness.contact_give
    m.geom_solimp[:, :3] = softness.onset * impedance, impedance, softness.width
    m.opt.impratio = softness.impratio


def tune(m: mujoco.MjModel, model: Model, setting: Setting) -> None:
    """Give `m` the values found for this setting, if there are any."""
    if values := TUNED.get((model.name, setting.variant, setting.substeps)):
        apply(m, Softness(*values))
