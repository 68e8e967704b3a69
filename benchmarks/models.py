"""The models under test, as MJCF, and the controls that drive them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]

TICK = 1 / 60
TICKS = 60


@dataclass(frozen=True)
class Model:
    """An MJCF document and the one-axis joints whose positions are compared."""

    name: str
    mjcf: str
    joints: tuple[str, ...]
    ranges: tuple[tuple[float, float], ...]
    actuators: int


def chain(links: int) -> Model:
    """A hanging chain of capsules on skew, limited, motor-driven hinges."""
    axes = ("1 0 0.3", "0 1 -0.3", "0.7 0.7 0.5", "-0.6 0.8 0.2")
    limit = 0.5
    joints = tuple(f"joint{i}" for i in range(links))
    bodies = "".join(
        f"""
    <body name="link{i}" pos="0 0 {-0.3 if i else 0}">
      <joint name="{joint}" type="hinge" axis="{axes[i % len(axes)]}" limited="true"
             range="{-limit} {limit}" damping="0.1" armature="0.01"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.04" mass="1"
            contype="0" conaffinity="0"/>"""
        for i, joint in enumerate(joints)
    )
    # Each motor is sized to the number of links that hang from it.
    motors = "".join(
        f'\n    <motor name="motor{i}" joint="{joint}" gear="{links - i}"/>'
        for i, joint in enumerate(joints)
    )
    mjcf = f"""<mujoco model="chain{links}">
  <compiler angle="radian"/>
  <option gravity="0 0 -9.81"/>
  <worldbody>{bodies}
    {"</body>" * links}
  </worldbody>
  <actuator>{motors}
  </actuator>
</mujoco>
"""
    return Model(f"chain{links}", mjcf, joints, ((-limit, limit),) * links, actuators=links)


MODELS: dict[str, Callable[[], Model]] = {
    "chain8": lambda: chain(8),
    "chain100": lambda: chain(100),
}


def controls(model: Model, worlds: int) -> Array:
    """Seeded sinusoids in [-1, 1], shaped (ticks, worlds, actuators).

    A world's controls do not depend on how many worlds there are.
    """
    draws = np.random.default_rng(0).random((worlds, model.actuators, 3), dtype=np.float32)
    amplitude, hertz, phase = 0.5 + 0.5 * draws[..., 0], 0.5 + draws[..., 1], draws[..., 2]
    time = np.arange(TICKS, dtype=np.float32)[:, None, None] * TICK
    signal: Array = amplitude * np.sin(2 * np.pi * (hertz * time + phase))
    return signal
