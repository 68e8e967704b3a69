"""MuJoCo Warp, with each tick captured in a graph, as its manual advises."""

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp

from benchmarks.engines import Rollout, _mjmodel, _newton
from benchmarks.models import Array, Model
from benchmarks.settings import Setting

# Room for contacts or near pairs, as a mean over the worlds, and for constraint rows in any one
# world. More room costs time, so these are little more than the runs need.
ROOM = {"ant": (6, 32), "humanoid": (16, 64), "go1": (8, 32), "g1": (32, 128)}
# A solver that stops at its limit of iterations is a choice of the setting, and not a fault.
_OUT_OF_ROOM = (
    mjw.OverflowType.NEFC
    | mjw.OverflowType.NJMAX_NNZ
    | mjw.OverflowType.BROADPHASE
    | mjw.OverflowType.NARROWPHASE
    | mjw.OverflowType.CCD
)


@wp.kernel
def _control(tick: wp.array[int], controls: wp.array3d[float], ctrl: wp.array2d[float]) -> None:
    world, actuator = wp.tid()
    ctrl[world, actuator] = controls[tick[0], world, actuator]


@wp.kernel
def _record(
    tick: wp.array[int],
    columns: wp.array[int],
    qpos: wp.array2d[float],
    positions: wp.array3d[float],
) -> None:
    world, column = wp.tid()
    positions[tick[0], world, column] = qpos[world, columns[column]]


@wp.kernel
def _advance(tick: wp.array[int]) -> None:
    tick[0] += 1


def configure(model: Model, setting: Setting) -> mujoco.MjModel:
    """`newton1` and `newton2` are as for MJX, and `converged` stops at the solver's tolerance."""
    m = _newton.load(model, setting)
    # Warp chooses between dense and sparse matrices by its own measure of what is faster.
    m.opt.jacobian = mujoco.mjtJacobian.mjJAC_AUTO
    return m


def prepare(model: Model, setting: Setting, controls: Array) -> Rollout:
    m, device = configure(model, setting), wp.get_device()
    ticks, worlds, actuators = controls.shape
    contacts, rows = ROOM.get(model.name, (0, len(model.joints)))
    system = mjw.put_model(m)
    system.opt.warn_overflow = False
    data = mjw.make_data(m, nworld=worlds, nconmax=contacts, njmax=rows)
    start = wp.array(np.tile(_mjmodel.start(m, model), (worlds, 1)), dtype=float)
    inputs = wp.array(controls, dtype=float)
    columns = wp.array(_mjmodel.addresses(m, model), dtype=int)
    positions = wp.zeros((ticks, worlds, len(columns)), dtype=float)
    tick, graph = wp.zeros(1, dtype=int), None
    wp.synchronize()

    def one_tick() -> None:
        wp.launch(_control, (worlds, actuators), [tick, inputs, data.ctrl])
        for _ in range(setting.substeps):
            mjw.step(system, data)
        wp.launch(_record, (worlds, len(columns)), [tick, columns, data.qpos, positions])
        wp.launch(_advance, 1, [tick])

    def compile() -> None:
        nonlocal graph
        # A capture compiles the kernels without running them.
        with wp.ScopedCapture() as capture:
            one_tick()
        graph = capture.graph

    def run() -> wp.array:
        wp.copy(data.qpos, start)
        for array in (data.qvel, data.qacc_warmstart, data.time, data.overflow, tick):
            array.zero_()
        for _ in range(ticks):
            wp.capture_launch(graph)
        wp.synchronize()
        return positions

    def faults() -> dict[str, int]:
        full = np.count_nonzero(data.overflow.numpy() & int(_OUT_OF_ROOM))
        return {"worlds overflowed": int(full)}

    name = device.name if device.is_cuda else "cpu"
    return Rollout(run, compile, faults, to_host=wp.array.numpy, device=name)
