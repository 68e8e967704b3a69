"""The `MjModel` that all three peers start from."""

import mujoco

from benchmarks.models import TICK, Model


def load(model: Model, substeps: int, damping_ratio: float | None = None) -> mujoco.MjModel:
    """Load the model with the stiffest limits that the step can carry, and nothing unused.

    A critically damped limit bounces by about as much at any step size, so it does not converge
    to an inelastic one. Overdamping removes the bounce but pushes a joint back out more slowly:
    the default ratio follows the one that gives the least error at each step size.
    """
    m = mujoco.MjModel.from_xml_string(model.mjcf)
    m.opt.timestep = TICK / substeps
    m.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
    # Brax has no refsafe, so the time constant is set here rather than left to be clamped.
    m.jnt_solref[:] = 2 * m.opt.timestep, damping_ratio or max(substeps**0.5, substeps / 2)
    disable(m, "SENSOR", "EQUALITY", "FRICTIONLOSS")
    if not (m.geom_contype.any() or m.npair):
        disable(m, "CONTACT")
    return m


def disable(m: mujoco.MjModel, *features: str) -> None:
    for feature in features:
        m.opt.disableflags |= int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{feature}"))


def addresses(m: mujoco.MjModel, model: Model) -> list[int]:
    """Where in `qpos` the compared joints are."""
    return [int(m.joint(name).qposadr[0]) for name in model.joints]
