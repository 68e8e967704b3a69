import math

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax._data.topology import BodyInfo, JointInfo
from argusjax._math.indexing import NONE
from argusjax._scene.spanning import span
from tests.support import door_scene, rotations, spaced

BALL = aj.Sphere(0.1)

MISTAKES = {
    "already a body named 'door'": lambda s: s.add_body("door", BALL),
    "already a joint named 'hinge'": lambda s: s.add_joint("hinge", "ball", body="door"),
    "joint 'j': axis is .* no length": lambda s: s.add_joint(
        "j", "revolute", body="door", axis=(0, 0, 0)
    ),
    "body 'b' has no mass": lambda s: s.add_body("b"),
    "body 'b': mass is 0": lambda s: s.add_body("b", BALL, mass=0),
    "body 'b' has a mass but no inertia": lambda s: s.add_body("b", mass=1),
    "body 'b': inertia .* no body can have": lambda s: s.add_body("b", mass=1, inertia=(1, 1, 3)),
    "body 'b': inertia .* must be positive": lambda s: s.add_body("b", mass=1, inertia=(1, 1, 0)),
    "body 'b': inertia .* symmetric": lambda s: s.add_body("b", mass=1, inertia=np.tri(3)),
    "joint 'j' ties 'door' to itself": lambda s: s.add_joint(
        "j", "fixed", body="door", connected_to="door"
    ),
    "joint 'j' .* neither is dynamic": lambda s: s.add_joint("j", "fixed", body="player"),
    "joint 'j': no body named 'dor'.*'door'": lambda s: s.add_joint("j", "fixed", body="dor"),
    "joint 'j': kind is 'hinge'.*'revolute'": lambda s: s.add_joint("j", "hinge", body="door"),
    "joint 'j': limits .* low <= high": lambda s: s.add_joint(
        "j", "revolute", body="door", limits=(1, 0)
    ),
    "joint 'j' is ball and has no single axis": lambda s: s.add_joint(
        "j", "ball", body="door", limits=(0, 1)
    ),
    "joint 'j': damping is -1": lambda s: s.add_joint("j", "ball", body="door", damping=-1),
    "body 'b': position .* finite": lambda s: s.add_body("b", BALL, position=(0, math.nan, 0)),
    r"body 'b': position .* shape \(3,\)": lambda s: s.add_body("b", BALL, position=(0, 0)),
    "body 'b': motion is 'static'": lambda s: s.add_body("b", BALL, motion="static"),
    "body 'b' is anchored but has a velocity": lambda s: s.add_body(
        "b", motion="anchored", velocity=(1, 0, 0)
    ),
    "body 'b': shapes is 'box'": lambda s: s.add_body("b", "box"),
    "behaviour of 'door' is 3": lambda s: s.add_behavior("door", 3),
    "Box size": lambda s: aj.Box(size=(1, 0, 1)),
    "Sphere radius is -1": lambda s: aj.Sphere(radius=-1),
    "Sphere name is 3": lambda s: aj.Sphere(1, name=3),
    "Sphere layer is ''": lambda s: aj.Sphere(1, layer=""),
    r"collides_with is the string 'walls'.*\['walls'\]": lambda s: aj.Sphere(
        1, collides_with="walls"
    ),
    "a name in Sphere collides_with is 1": lambda s: aj.Sphere(1, collides_with=[1]),
    "body 'b': it already has a shape named 'x'": lambda s: s.add_body(
        "b", [aj.Sphere(1, name="x")] * 2
    ),
    "body 'b' has no mass; give it a shape that is not a trigger": lambda s: s.add_body(
        "b", aj.Sphere(1, trigger=True)
    ),
    "body 'b' is dynamic but has a Plane": lambda s: s.add_body("b", [BALL, aj.Plane()]),
    "body 'b' is kinematic but has a Heightfield": lambda s: s.add_body(
        "b", aj.Heightfield(np.eye(2), size=(1, 1)), motion="kinematic"
    ),
    r"heights has shape \(1, 2\).* at least \(2, 2\)": lambda s: aj.Heightfield([[0, 1]], (1, 1)),
    "heights is not a table": lambda s: aj.Heightfield([[0, 1], [2]], (1, 1)),
    r"heights\[1, 0\] is nan": lambda s: aj.Heightfield([[0, 1], [math.nan, 0]], (1, 1)),
    "past the limit of 4,194,304": lambda s: aj.Heightfield(
        np.broadcast_to(0, (10**5, 10**5)), (1, 1)
    ),
    "Heightfield size is": lambda s: aj.Heightfield(np.eye(2), size=(1, 0)),
    "exclude_collision: no body named 'dor'": lambda s: s.exclude_collision("player", "dor"),
    "exclude_collision was given 'door' twice": lambda s: s.exclude_collision("door", "door"),
    "kinematic joint 'k': body 'player' is kinematic": lambda s: s.add_kinematic_joint(
        "k", body="player"
    ),
    "kinematic joint 'k' has max_torque=1.*control_orientation=True": lambda s: (
        s.add_kinematic_joint("k", body="door", max_torque=1)
    ),
    "kinematic joint 'k': max_force is -1": lambda s: s.add_kinematic_joint(
        "k", body="door", max_force=-1
    ),
    "contact_budget is 0": lambda s: aj.Scene(contact_budget=0),
    "dt is 0": lambda s: aj.Scene(dt=0),
    "substeps is 0": lambda s: aj.Scene(substeps=0),
    "worlds is 0": lambda s: aj.Simulation(s, worlds=0),
    "worlds is 10000000000": lambda s: aj.Simulation(s, worlds=10**10),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused_by_name_and_leaves_the_scene_as_it_was(message):
    scene = door_scene()
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        MISTAKES[message](scene)
    assert repr(scene) == repr(door_scene())


def test_a_shapes_name_is_unique_in_the_scene_and_a_refused_body_takes_none():
    scene, foot = aj.Scene(), aj.Sphere(1, name="foot")
    with pytest.raises(ValueError, match="mass is 0"):
        scene.add_body("left", foot, mass=0)
    scene.add_body("left", foot)
    with pytest.raises(ValueError, match="'right': body 'left' already has a shape named 'foot'"):
        scene.add_body("right", foot)


def test_a_body_has_one_kinematic_joint():
    scene = door_scene()
    scene.add_kinematic_joint("first", body="door")
    with pytest.raises(ValueError, match="body 'door' already has 'first'"):
        scene.add_kinematic_joint("second", body="door")
    with pytest.raises(ValueError, match="already a kinematic joint named 'first'"):
        scene.add_kinematic_joint("first", body="knob")


def test_a_trigger_adds_no_mass():
    scene = aj.Scene()
    scene.add_body("plain", BALL)
    scene.add_body("sensing", [BALL, aj.Box((2, 2, 2), position=(1, 0, 0), trigger=True)])
    given = aj.Simulation(scene).state.parameters
    for array in (given.mass, given.center_of_mass, given.inertia):
        assert_allclose(array[0, 1], array[0, 0])


def test_too_many_loops_are_refused():
    scene = door_scene()
    for k in range(33):
        scene.add_joint(f"extra{k}", "ball", body="door")
    with pytest.raises(ValueError, match="'extra32' is the first past the limit of 32"):
        aj.Simulation(scene)


@given(st.integers(0, 2**32 - 1))
def test_compound_mass_and_inertia_match_mujoco(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(0.05, 0.5, 3)
    kinds = {
        f'type="sphere" size="{a}"': lambda **pose: aj.Sphere(a, **pose),
        f'type="capsule" size="{b} {c / 2}"': lambda **pose: aj.Capsule(b, c, **pose),
        f'type="cylinder" size="{c} {a / 2}"': lambda **pose: aj.Cylinder(c, a, **pose),
        f'type="box" size="{a / 2} {b / 2} {c / 2}"': lambda **pose: aj.Box((a, b, c), **pose),
    }
    geoms, shapes = "", []
    for text, build in kinds.items():
        position, orientation = rng.normal(size=3) * 0.1, rng.normal(size=4)
        geoms += f'<geom {text} pos="{spaced(position)}" quat="{spaced(orientation)}"/>'
        shapes.append(build(position=position, orientation=orientation))
    body = mujoco.MjModel.from_xml_string(
        f"<mujoco><worldbody><body>{geoms}</body></worldbody></mujoco>"
    ).body(1)
    scene = aj.Scene()
    scene.add_body("compound", shapes)
    ours, axes = scene._declared.bodies["compound"], rotations(body.iquat)
    assert_allclose(ours.mass, body.mass)
    assert_allclose(ours.center_of_mass, body.ipos, atol=1e-12)
    assert_allclose(ours.inertia, axes * body.inertia @ axes.T, atol=1e-5 * body.inertia.max())


@given(
    st.lists(st.sampled_from(["dynamic", "dynamic", "anchored"]), min_size=6, max_size=6),
    st.lists(st.tuples(st.integers(0, 5), st.integers(-1, 5), st.booleans()), max_size=10),
)
def test_any_graph_of_joints_is_spanned_depth_first(motions, edges):
    dynamic = [motion == "dynamic" for motion in motions] + [False]
    edges = [(a, b, alive) for a, b, alive in edges if a != b and (dynamic[a] or dynamic[b])]
    bodies = tuple(BodyInfo(str(k), motion) for k, motion in enumerate(motions))
    joints = tuple(JointInfo(str(k), "revolute", a, b, k) for k, (a, b, _) in enumerate(edges))
    links = span(bodies, joints, [alive for *_, alive in edges], set(), 0)

    assert sorted(link.joint for link in links if link.joint != NONE) == list(range(len(joints)))
    real = [link.body for link in links if link.twin_of == NONE]
    assert len(set(real)) == len(real) and set(real) >= set(np.flatnonzero(dynamic))
    path = [NONE]
    for index, link in enumerate(links):
        path = [*path[: path.index(link.parent) + 1], index]
        if link.joint != NONE:
            joint, above = (
                joints[link.joint],
                NONE if link.parent == NONE else links[link.parent].body,
            )
            assert (link.body, above)[:: -1 if link.reverse else 1] == (
                joint.body,
                joint.connected_to,
            )
            assert dynamic[link.body]
        if link.twin_of != NONE:
            assert links[link.twin_of].body == link.body
