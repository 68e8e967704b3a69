"""A compiled MuJoCo model's actuators."""

from typing import Any

import numpy as np

from argusjax._data.model import Actuator
from argusjax._data.state import UNLIMITED
from argusjax._io.mujoco_model import (
    Names,
    address,
    control_count,
    has_axis,
    import_mujoco,
    is_disabled,
    is_fixed_tendon,
)


def read_actuator(model: Any, names: Names, index: int) -> Actuator:
    """Read an actuator. If it is not simulated, the result has neither a joint nor a tendon."""
    mujoco, name = import_mujoco(), names.actuators[index]
    kind, owner = mujoco.mjtTrn(model.actuator_trntype[index]).name, model.actuator_trnid[index, 0]
    on_joint = kind in ("mjTRN_JOINT", "mjTRN_JOINTINPARENT") and has_axis(model, owner)
    on_tendon = kind == "mjTRN_TENDON" and is_fixed_tendon(model, owner)
    gain_type = mujoco.mjtGain(model.actuator_gaintype[index]).name
    bias_type = mujoco.mjtBias(model.actuator_biastype[index]).name
    if not (
        (on_joint or on_tendon)
        and control_count(model, index) == 1
        and model.actuator_dyntype[index] == int(mujoco.mjtDyn.mjDYN_NONE)
        and gain_type in ("mjGAIN_FIXED", "mjGAIN_AFFINE")
        and bias_type in ("mjBIAS_NONE", "mjBIAS_AFFINE")
    ):
        return Actuator(name, None)

    control = address(model, "ctrl", index)
    clamped = model.actuator_ctrllimited[control] and not is_disabled(model, "CLAMPCTRL")
    least, most = model.actuator_ctrlrange[control].tolist() if clamped else (-UNLIMITED, UNLIMITED)
    gear = float(model.actuator_gear[address(model, "out", index), 0])
    # These factors give the force, the stiffness and the damping at the joint or the tendon.
    scale = np.array([gear, -(gear**2), -(gear**2)])
    gains = scale * model.actuator_gainprm[index, :3] * (1, *[gain_type == "mjGAIN_AFFINE"] * 2)
    biases = scale * model.actuator_biasprm[index, :3] * (bias_type == "mjBIAS_AFFINE")
    if (biases[1:] + np.outer((least, most), gains[1:])).min() < -1e-12:
        return Actuator(name, None)  # Its feedback would push the wrong way.

    low, high = -UNLIMITED, UNLIMITED
    if model.actuator_forcelimited[index]:
        low, high = sorted(model.actuator_forcerange[index] * gear)
    part = "jnt" if on_joint else "tendon"
    if hasattr(model, f"{part}_actfrclimited") and getattr(model, f"{part}_actfrclimited")[owner]:
        low, high = np.clip((low, high), *getattr(model, f"{part}_actfrcrange")[owner])
    (gain, stiffness_gain, damping_gain), (bias, stiffness, damping) = (
        gains.tolist(),
        biases.tolist(),
    )
    return Actuator(
        name=name,
        joint=names.joints[owner] if on_joint else None,
        tendon=names.tendons[owner] if on_tendon else None,
        gain=gain,
        bias=bias,
        stiffness=stiffness,
        damping=damping,
        stiffness_gain=stiffness_gain,
        damping_gain=damping_gain,
        control_range=(least, most),
        force_range=(float(low), float(high)),
    )
