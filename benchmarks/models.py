"""The models under test, as MJCF, and the controls that drive them."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources, util
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]

TICK = 1 / 60
TICKS = 60
# These seeds give the worlds on which settings are searched, and those that are then compared.
SEARCHED, COMPARED = 0, 1


@dataclass(frozen=True)
class Model:
    """An MJCF document, how it is started and driven, and which positions are compared."""

    name: str
    mjcf: str
    joints: tuple[str, ...]
    ranges: tuple[tuple[float, float], ...]
    actuators: int
    amplitude: float = 1.0  # the furthest that a control goes from its centre
    keyframe: str | None = None  # the pose to start from, if not the document's own
    torso: str | None = None  # a free body, whose position is compared after the joints'
    horizon: int = TICKS  # how many ticks are compared
    stance: tuple[float, ...] = ()  # the centres of the controls, if they are servos' targets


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


def _remove(root: ElementTree.Element, *paths: str) -> None:
    for path in paths:
        for parent in list(root.iter()):
            for child in parent.findall(path):
                parent.remove(child)


def robot(name: str, height: float, pose: dict[str, float], effort: float, horizon: int) -> Model:
    """One of Gymnasium's robots, with its torso at `height` and its joints at `pose`, in degrees.

    `effort` is the share of the control range that is used.
    """
    file = resources.files("gymnasium") / f"envs/mujoco/assets/{name}.xml"
    root = ElementTree.fromstring(file.read_text())
    for element in list(root.iter()):
        # Engines differ in what a margin means, and agree when there is none.
        element.attrib.pop("margin", None)
    # These exert no force, but MuJoCo and MJX would update them at every step.
    _remove(root, "camera", "light", "tendon")

    ranges = {
        hinge.attrib["name"]: [math.radians(float(end)) for end in hinge.attrib["range"].split()]
        for hinge in root.iterfind("worldbody//joint[@type='hinge']")
    }
    qpos = [0, 0, height, 1, 0, 0, 0, *(math.radians(pose.get(joint, 0)) for joint in ranges)]
    keyframes = ElementTree.SubElement(root, "keyframe")
    ElementTree.SubElement(keyframes, "key", name="start", qpos=" ".join(map(str, qpos)))
    # In both files, all motors have the same range, and it is symmetric.
    (limit,) = {float(m.attrib["ctrlrange"].split()[1]) for m in root.iterfind(".//*[@ctrlrange]")}
    return Model(
        name,
        ElementTree.tostring(root, encoding="unicode"),
        tuple(ranges),
        tuple((low, high) for low, high in ranges.values()),
        actuators=len(root.findall("actuator/motor")),
        amplitude=effort * limit,
        keyframe="start",
        torso="torso",
        horizon=horizon,
    )


def ant() -> Model:
    """The ant, with its ankles in the middle of their ranges and its feet 1 mm above the floor."""
    pose = {"ankle_1": 50.0, "ankle_2": -50.0, "ankle_3": -50.0, "ankle_4": 50.0}
    return robot("ant", 0.5143, pose, effort=0.25, horizon=24)


def humanoid() -> Model:
    """The humanoid, with its knees bent into their ranges and its feet 1 mm above the floor."""
    pose = {"right_hip_y": -10.0, "left_hip_y": -10.0, "right_knee": -20.0, "left_knee": -20.0}
    return robot("humanoid", 1.2825, pose, effort=0.5, horizon=24)


def unitree(
    name: str,
    height: float,
    pose: dict[str, float],
    servo: dict[str, str],
    amplitude: float,
    whole: bool,
) -> Model:
    """One of mjlab's robots, standing on a floor, with a position servo on every joint.

    `pose` has the angles, in radians, of the joints whose names match its patterns. All the file's
    collisions are kept, those with itself too. With `whole`, so are its meshes, sites and sensors.
    """
    # Importing mjlab would need PyTorch, so its files are only looked up.
    package = util.find_spec("mjlab")
    if package is None or not package.submodule_search_locations:
        raise ModuleNotFoundError("No module named 'mjlab'; run `pip install --no-deps mjlab`")
    folder = Path(package.submodule_search_locations[0], f"asset_zoo/robots/unitree_{name}/xmls")
    root = ElementTree.fromstring((folder / f"{name}.xml").read_text())
    for compiler in root.iter("compiler"):
        compiler.set("meshdir", str(folder / compiler.get("meshdir", "")))
    if not whole:
        # These exert no force, but the peers would update them at every step.
        _remove(root, "camera", "light", "site", "sensor", "mesh", "geom[@mesh]")

    (world,), (torso,) = root.findall("worldbody"), root.findall("worldbody/body")
    ElementTree.SubElement(world, "geom", name="floor", type="plane", size="0 0 1")
    actuators = ElementTree.SubElement(root, "actuator")
    ranges, stance = {}, []
    for hinge in world.iter("joint"):
        joint = hinge.attrib["name"]
        hinge.set("armature", "0.01")
        ElementTree.SubElement(actuators, "position", servo, name=joint, joint=joint)
        ranges[joint] = tuple(map(float, hinge.attrib["range"].split()))
        stance.append(next((angle for key, angle in pose.items() if re.search(key, joint)), 0.0))
    angles = " ".join(map(str, stance))
    start = {"name": "start", "qpos": f"0 0 {height} 1 0 0 0 {angles}", "ctrl": angles}
    ElementTree.SubElement(ElementTree.SubElement(root, "keyframe"), "key", start)
    return Model(
        name,
        ElementTree.tostring(root, encoding="unicode"),
        tuple(ranges),
        tuple((low, high) for low, high in ranges.values()),
        actuators=len(ranges),
        amplitude=amplitude,
        keyframe="start",
        torso=torso.attrib["name"],
        horizon=24,
        stance=tuple(stance),
    )


def go1(whole: bool = False) -> Model:
    """Unitree's quadruped, crouched, with its feet 1 mm above the floor."""
    servo = {"kp": "80", "kv": "2", "forcerange": "-24 24"}
    return unitree("go1", 0.2888, {"thigh": 0.9, "calf": -1.8}, servo, 0.1, whole)


def g1(whole: bool = False) -> Model:
    """Unitree's humanoid, with its feet 1 mm above the floor and servos stiff enough to stand."""
    pose = {"hip_pitch": -0.1, "knee": 0.3, "ankle_pitch": -0.2, "elbow": 1.28}
    pose |= {"left_shoulder_roll": 0.3, "right_shoulder_roll": -0.3}
    servo = {"kp": "300", "kv": "5", "forcerange": "-88 88"}
    return unitree("g1", 0.7852, pose, servo, 0.05, whole)


MODELS: dict[str, Callable[[], Model]] = {
    "chain8": lambda: chain(8),
    "chain100": lambda: chain(100),
    "ant": ant,
    "humanoid": humanoid,
    "go1": go1,
    "g1": g1,
}


def controls(model: Model, worlds: int, seed: int = COMPARED) -> Array:
    """Seeded sinusoids within the model's amplitude, shaped (ticks, worlds, actuators).

    A world's controls do not depend on how many worlds there are.
    """
    draws = np.random.default_rng(seed).random((worlds, model.actuators, 3), dtype=np.float32)
    amplitude, hertz, phase = 0.5 + 0.5 * draws[..., 0], 0.5 + draws[..., 1], draws[..., 2]
    time = np.arange(TICKS, dtype=np.float32)[:, None, None] * TICK
    signal: Array = model.amplitude * amplitude * np.sin(2 * np.pi * (hertz * time + phase))
    return signal + np.array(model.stance, signal.dtype) if model.stance else signal
