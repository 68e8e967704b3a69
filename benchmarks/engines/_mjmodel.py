"""The `MjModel` that all the peers start from."""

import mujoco

from benchmarks.models import TICK, Array, Model

# MJX's collision code, which Brax uses too, solves for this many of the deepest floor contacts and
# as many self-contacts. The ant never has more, and the humanoid in one tick of a thousand.
CONTACT_BUDGET = {"max_contact_points": 4}


def load(
    model: Model,
    substeps: int,
    damping_ratio: float | None = None,
    numerics: dict[str, int] | None = None,
) -> mujoco.MjModel:
    """Load the model with the stiffest limits that the step can carry, and nothing unused.

    A critically damped limit bounces by about as much at any step size, so it does not converge
    to an inelastic one. Overdamping removes the bounce but pushes a joint back out more slowly:
    the default ratio follows the one that gives the least error at each step size.
    `numerics` replace the model's custom fields.
    """
    spec = mujoco.MjSpec.from_string(model.mjcf)
    # Bodies without a joint cost time in MuJoCo and MJX, and Brax cannot have them.
    spec.compiler.fusestatic = True
    # MJX reads the wrong value for a numeric that follows an array, such as the ant's init_qpos.
    for numeric in spec.numerics:
        spec.delete(numeric)
    for name, value in (numerics or {}).items():
        spec.add_numeric(name=name, data=[value], size=1)
    m = spec.compile()
    # MuJoCo's defaults, in place of the slower choices in Gymnasium's files.
    m.opt.integrator = mujoco.mjtIntegrator.mjINT_EULER
    if model.name == "g1":  # Euler's method leaves its servos' damping explicit, and they chatter
        m.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    m.opt.solver, m.opt.iterations = mujoco.mjtSolver.mjSOL_NEWTON, 100
    m.opt.timestep = TICK / substeps
    m.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
    # Brax has no refsafe, so the time constant is set here rather than left to be clamped.
    m.jnt_solref[:] = 2 * m.opt.timestep, damping_ratio or max(substeps**0.5, substeps / 2)
    disable(m, "SENSOR", "EQUALITY", "FRICTIONLOSS")
    if not collides(m):
        disable(m, "CONTACT")
    return m


def collides(m: mujoco.MjModel) -> bool:
    return bool(m.geom_contype.any() or m.npair)


def disable(m: mujoco.MjModel, *features: str) -> None:
    for feature in features:
        m.opt.disableflags |= int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{feature}"))


def start(m: mujoco.MjModel, model: Model) -> Array:
    """The `qpos` that every world starts from."""
    qpos: Array = m.key(model.keyframe).qpos if model.keyframe else m.qpos0
    return qpos


def addresses(m: mujoco.MjModel, model: Model) -> list[int]:
    """Where in `qpos` the compared positions are: the joints', then the torso's."""
    columns = [int(m.joint(name).qposadr[0]) for name in model.joints]
    if model.torso:
        first = int(m.jnt_qposadr[m.body(model.torso).jntadr[0]])
        columns += range(first, first + 3)
    return columns
