"""A URDF file as yourdfpy's description of a robot.

yourdfpy skips what it cannot parse and names no element in its errors, so it is handed a copy in
which every element that matters has been checked, and the others are left out.
"""

import io
import math
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, tostring

from argusjax._extras import need
from argusjax._io.urdf_spelling import is_extension, meant_by
from argusjax._scene.builder import MAX_BODIES, MAX_JOINTS
from argusjax._scene.xml_text import Node, read_tree, unexpanded

_LARGEST = 1e12


class _Rule(NamedTuple):
    """`needs` lists required attributes or children. `numbers` gives attributes' lengths."""

    children: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    numbers: dict[str, tuple[int, ...]] = {}


def _scalars(*names: str) -> dict[str, tuple[int, ...]]:
    return dict.fromkeys(names, (1,))


_MOMENTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
_REPEATED = ("link", "joint", "material", "visual", "collision")
_RULES = {
    "robot": _Rule(("link", "joint", "material"), ("link",)),
    "link": _Rule(("inertial", "visual", "collision"), ("name",)),
    "inertial": _Rule(("origin", "mass", "inertia"), ("mass",)),
    "mass": _Rule(needs=("value",), numbers=_scalars("value")),
    "inertia": _Rule(needs=_MOMENTS[:3], numbers=_scalars(*_MOMENTS)),
    "origin": _Rule(numbers={"xyz": (3,), "rpy": (3,), "quat_xyzw": (4,)}),
    "visual": _Rule(("origin", "geometry", "material"), ("geometry",)),
    "collision": _Rule(("origin", "geometry"), ("geometry",)),
    "geometry": _Rule(("box", "cylinder", "sphere", "capsule", "mesh")),
    "box": _Rule(needs=("size",), numbers={"size": (3,)}),
    "cylinder": _Rule(needs=("radius", "length"), numbers=_scalars("radius", "length")),
    "capsule": _Rule(needs=("radius", "length"), numbers=_scalars("radius", "length")),
    "sphere": _Rule(needs=("radius",), numbers=_scalars("radius")),
    "mesh": _Rule(needs=("filename",), numbers={"scale": (3, 1)}),
    "material": _Rule(("color",)),
    "color": _Rule(numbers={"rgba": (4, 3)}),
    "joint": _Rule(
        ("origin", "parent", "child", "axis", "limit", "dynamics", "mimic"),
        ("name", "type", "parent", "child"),
    ),
    "parent": _Rule(needs=("link",)),
    "child": _Rule(needs=("link",)),
    "axis": _Rule(numbers={"xyz": (3,)}),
    "limit": _Rule(numbers=_scalars("lower", "upper", "effort", "velocity")),
    "dynamics": _Rule(numbers=_scalars("damping", "friction")),
    "mimic": _Rule(needs=("joint",), numbers=_scalars("multiplier", "offset")),
}


def read_robot(path: Path) -> tuple[Any, list[str]]:
    """Return the robot, and the unknown elements of its links and joints."""
    yourdfpy = need("yourdfpy", "urdf", "reading URDF")
    root = read_tree(path)
    if root.tag != "robot":
        advice = "use load_mjcf" if root.tag == "mujoco" else "a URDF file's is <robot>"
        raise ValueError(f"{path} has the root element <{root.tag}>; {advice}")
    for tag, most in (("link", MAX_BODIES), ("joint", MAX_JOINTS)):
        if (count := len(root.findall(tag))) > most:
            raise ValueError(f"{path} has {count:,} {tag}s, past the limit of {most:,}; split it")
    unknown: list[str] = []
    checked = _checked(path, root, "", unknown)
    checked.set("name", root.get("name", ""))
    # yourdfpy has no capsule. It gets a cylinder, and each description a flag.
    parts = [part for link in checked.findall("link") for part in link if part.tag != "inertial"]
    capsules = [part.find("geometry/capsule") is not None for part in parts]
    for capsule in list(checked.iter("capsule")):
        capsule.tag = "cylinder"
    robot = yourdfpy.URDF.load(io.BytesIO(tostring(checked)), build_scene_graph=False).robot
    described = [part for link in robot.links for part in (*link.visuals, *link.collisions)]
    for part, is_capsule in zip(described, capsules, strict=True):
        part.is_capsule = is_capsule
    return robot, unknown


def _checked(path: Path, node: Any, owner: str, unknown: list[str]) -> Element:
    """Return a checked copy of the node's known parts, with children in its rule's order."""
    rule, copy = _RULES[node.tag], Element(node.tag)

    def fault(problem: str) -> ValueError:
        return ValueError(f"{path}, line {node.line}: {node}{owner} {problem}")

    for key, value in node.items():
        if key in (*rule.needs, *rule.numbers, "name") and value.strip():
            if "${" in value or "$(" in value:
                raise fault(f"has {key}={value!r}, which {unexpanded(path)}")
            if key in rule.numbers and (problem := _misread(node, value, rule.numbers[key])):
                raise fault(f"has {key}={value!r}; {problem}")
            copy.set(key, " ".join(_words(value)) if key in rule.numbers else value)
    within = f" of {node}" if node.tag in ("link", "joint") else owner
    known = *rule.needs, *rule.numbers
    absent = [key for key in known if key not in (*rule.children, *node.attrib)]
    for key in node.attrib:
        if (
            key not in (*known, "name")
            and not is_extension(key)
            and (meant := meant_by(key, absent))
        ):
            raise fault(f"has the unknown attribute {key!r}; write {meant!r}, or remove it")
    absent = [tag for tag in rule.children if tag in _REPEATED or node.find(tag) is None]
    for child in node:
        if child.tag in rule.children or is_extension(child.tag):
            continue
        if meant := meant_by(child.tag, absent):
            place = f"{path}, line {child.line}: {child}{within}"
            raise ValueError(f"{place} is not an element of URDF; write <{meant}>, or remove it")
        if within:
            unknown.append(f"<{child.tag}> in line {child.line}")
    if (quaternion := copy.attrib.pop("quat_xyzw", None)) is not None:
        if "rpy" in copy.attrib:
            raise fault("has both rpy and quat_xyzw; keep one")
        x, y, z, w = map(float, quaternion.split())
        if math.hypot(x, y, z, w) < 1e-12:
            raise fault(f"has quat_xyzw={quaternion!r}, which has no length; '0 0 0 1' is upright")
        copy.set("rpy", " ".join(map(repr, _roll_pitch_yaw(w, x, y, z))))
    copy.extend(
        [_checked(path, child, within, unknown) for t in rule.children for child in node.findall(t)]
    )
    for tag in rule.children:
        found = [] if tag in _REPEATED else copy.findall(tag)
        if len(found) > 1 and len(set(map(tostring, found))) > 1:
            raise fault(f"has {len(found)} <{tag}> elements that differ; keep one")
    for name in rule.needs:
        if name in rule.children and copy.find(name) is None:
            raise fault(f"has no <{name}>; add one")
        if name not in rule.children and name not in copy.attrib:
            raise fault(f'has no {name}; add {name}="..."')
    if node.tag == "geometry" and len(copy) != 1:
        held = ", ".join(map(str, node)) or "nothing"
        raise fault(f"holds {held}; give one of {', '.join(rule.children)}")
    return copy


def _roll_pitch_yaw(w: float, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The quaternion may have any length. Half sums keep the precision at a pitch of 90 degrees."""
    both, apart = math.atan2(z + x, w - y), math.atan2(z - x, w + y)
    pitch = 2 * math.atan2(math.hypot(w + y, z - x), math.hypot(w - y, z + x)) - math.pi / 2
    return both - apart, pitch, both + apart


def _words(value: str) -> list[str]:
    """Split numbers at spaces and at ", ". Any other comma may be decimal, so it is refused."""
    return value.replace(", ", " ").split()


def _misread(node: Node, value: str, counts: tuple[int, ...]) -> str | None:
    try:
        numbers = [float(word) for word in _words(value)]
    except ValueError:
        numbers = []
    if len(numbers) not in counts:
        wanted = "a number" if counts == (1,) else f"{counts[0]} numbers between spaces"
        return f"give {wanted}" + ", with a point for decimals" * ("," in value)
    largest = math.inf if node.tag == "limit" else _LARGEST
    if not all(abs(number) <= largest for number in numbers):
        return f"give finite numbers, up to {_LARGEST:g}"
    return None
