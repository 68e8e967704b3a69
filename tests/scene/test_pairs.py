"""Which shapes may touch, and what keeps them apart, as read from the compiled scene."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax._data.state import UNUSED
from argusjax._math.indexing import NONE

BALL, BOX = aj.Sphere(0.1), aj.Box((1, 1, 1))
KINDS = ["plane", "heightfield", "capsule", "box", "cylinder"]


def compiled(scene):
    return aj.Simulation(scene).model.topology


def ties(scene):
    """For each pair of bodies that may touch, its paths of joints."""
    tree, found = compiled(scene), {}
    for one, other, index in zip(
        tree.pairs.first, tree.pairs.second, tree.pairs.filter, strict=True
    ):
        names = " ".join(sorted(tree.bodies[tree.shapes[k].body].name for k in (one, other)))
        paths = () if index == NONE else tree.collision_filters[index]
        found[names] = {" ".join(sorted(tree.joints[k].name for k in path)) for path in paths}
    return found


def balls(names, **options):
    scene = aj.Scene(**options)
    scene.add_ground()
    for name in names:
        scene.add_body(name, BALL)
    return scene


def random_shape(rng, motion):
    options = {
        "layer": "xy"[rng.integers(2)],
        "collides_with": [None, None, None, ["x"], ["y", "x"], []][rng.integers(6)],
        "trigger": rng.random() < 0.25,
    }
    makers = [
        lambda: aj.Sphere(1, **options),
        lambda: aj.Box((1, 1, 1), **options),
        lambda: aj.Cylinder(1, 1, **options),
        lambda: aj.Plane(**options),
        lambda: aj.Heightfield(np.eye(2), (1, 1), **options),
    ]
    return makers[rng.integers({"dynamic": 3, "kinematic": 4, "anchored": 5}[motion])]()


@given(st.integers(0, 2**32 - 1))
def test_the_pairs_are_those_that_the_rules_give_one_by_one_and_come_in_order(seed):
    rng, scene, shapes = np.random.default_rng(seed), aj.Scene(), []
    for name in "abcdefg":
        motion = rng.choice(["dynamic", "kinematic", "anchored"]).item()
        parts = [random_shape(rng, motion) for _ in range(rng.integers(4))]
        parts += [aj.Sphere(1, layer=layer) for layer in "xy" if name == "a"]
        collide = rng.random() < 0.9
        scene.add_body(name, parts, motion=motion, collide=collide, mass=1, inertia=1)
        shapes += [(name, motion, collide, part) for part in parts]
    scene.exclude_collision("c", "a")

    def may_touch(one, other):
        names, motions, collide, parts = zip(shapes[one], shapes[other], strict=True)
        triggers = sum(part.trigger for part in parts)
        return (
            set(names) not in ({names[0]}, {"a", "c"})
            and all(collide)
            and all(
                a.collides_with is None or b.layer in a.collides_with
                for a, b in (parts, parts[::-1])
            )
            and ("dynamic" in motions or (triggers and "kinematic" in motions))
            and triggers < 2
            and not all(isinstance(part, aj.Plane | aj.Heightfield) for part in parts)
        )

    tree = compiled(scene)
    pairs = list(zip(tree.pairs.first.tolist(), tree.pairs.second.tolist(), strict=True))
    expected = [pair for pair in combinations(range(len(shapes)), 2) if may_touch(*pair)]
    assert sorted(tuple(sorted(pair)) for pair in pairs) == expected
    keys = [
        (
            *(KINDS.index(tree.shapes[k].kind) for k in pair),
            all(shapes[k][1] == "dynamic" for k in pair),
        )
        for pair in pairs
    ]
    assert keys == sorted(keys) and all(key[0] <= key[1] for key in keys)
    assert [shape.solid for shape in tree.shapes] == [s[2] and not s[3].trigger for s in shapes]


def test_a_layer_that_no_shape_has_is_refused_with_the_nearest():
    scene = balls("")
    scene.add_body("wall", aj.Box((1, 1, 1), layer="walls"))
    scene.add_body("ghost", aj.Sphere(1, collides_with=["wals"]))
    with pytest.raises(KeyError, match="body 'ghost': no layer named 'wals'.*'walls'"):
        aj.Simulation(scene)


def test_a_joint_ties_its_own_two_bodies_unless_it_lets_them_collide():
    scene = balls("abc")
    scene.add_joint("pivot", "ball", body="a")
    scene.add_joint("ab", "revolute", body="b", connected_to="a", active=False)
    scene.add_joint("bc", "revolute", body="c", connected_to="b", collide=True)
    assert {pair: paths for pair, paths in ties(scene).items() if paths} == {"a b": {"ab"}}


def test_every_path_of_fixed_joints_is_a_tie_and_anchored_bodies_are_one():
    scene = balls("abcd")
    scene.add_body("wall", BOX, motion="anchored")
    scene.add_body("cart", BOX, motion="kinematic")
    scene.add_body("zone", aj.Sphere(1, trigger=True), motion="anchored")
    for name, body, other in ("1", "a", None), ("2", "b", "a"), ("3", "b", "wall"), ("4", "c", "b"):
        scene.add_joint(name, "fixed", body=body, connected_to=other)
    scene.add_joint("5", "revolute", body="d", connected_to="c")
    found = ties(scene)
    assert found["a c"] == {"2 4", "1 3 4"}
    assert found["c ground"] == found["c wall"] == {"3 4", "1 2 4"}
    assert found["b d"] == found["c cart"] == found["c zone"] == set()
    assert len(set(compiled(scene).collision_filters)) == len(compiled(scene).collision_filters)


def test_among_many_paths_the_one_that_starts_whole_is_kept():
    scene = balls("abc")
    for k in range(20):
        scene.add_joint(
            f"spare{k}", "fixed", body="a", connected_to="c", active=False, collide=True
        )
    scene.add_joint("ab", "fixed", body="a", connected_to="b")
    scene.add_joint("bc", "fixed", body="b", connected_to="c")
    assert "ab bc" in ties(scene)["a c"]


@pytest.mark.parametrize(
    "options, hidden, through_walls",
    [
        ({}, ["ball"], True),
        ({"max_force": 1e30}, ["ball"], True),
        ({"control_orientation": True}, ["fixed"], True),
        ({"control_orientation": True, "max_torque": 5}, ["ball"], False),
        ({"control_orientation": True, "max_force": 5}, [], False),
    ],
)
def test_only_a_kinematic_joint_without_caps_passes_through_walls(options, hidden, through_walls):
    scene = balls("ab")
    scene.add_body("zone", aj.Sphere(1, trigger=True), motion="anchored")
    scene.add_joint("rail", "prismatic", body="a")
    scene.add_kinematic_joint("drive", body="a", **options)
    sim, found = aj.Simulation(scene), ties(scene)
    assert found["a ground"] == ({"drive"} if through_walls else set())
    assert found["a b"] == found["a zone"] == set()
    tree, caps = sim.model.topology, sim.state.kinematic_joints
    assert [joint.kind for joint in tree.joints if joint.hidden] == hidden
    assert [tree.joints[tree.links[k].joint].name for k in tree.twins] == ["rail"] * len(hidden)
    assert_allclose(caps.max_force, options.get("max_force", 1e30))
    assert_allclose(caps.max_torque, options.get("max_torque", 1e30))


def test_the_budget_follows_the_shapes_and_never_exceeds_what_the_pairs_can_give():
    def budget(spheres, boxes=0, terrain=False, zones=0, **options):
        scene = balls(map(str, range(spheres)), **options)
        for k in range(boxes):
            scene.add_body(f"box{k}", BOX)
        scene.add_body("zones", [aj.Sphere(1, trigger=True)] * zones, motion="anchored")
        if terrain:
            scene.add_body("hills", aj.Heightfield(np.eye(2), (1, 1)), motion="anchored")
        return compiled(scene).contact_budget

    assert budget(0) == budget(0, contact_budget=9) == 0
    assert (budget(1), budget(0, 1), budget(1, 1), budget(1, terrain=True)) == (2, 4, 10, 10)
    assert (budget(7), budget(10, 5)) == (56, 370)
    assert (budget(10, zones=2), budget(10, zones=5)) == (150, 192)
    assert (budget(10, contact_budget=7), budget(2, contact_budget=500)) == (7, 6)


def test_a_thousand_loose_bodies_build_and_too_many_pairs_are_refused():
    scene = balls(map(str, range(1000)))
    state = aj.Simulation(scene).state
    assert state.contacts.touched.shape == (1, -(-500_500 // 32))
    assert state.slots.key.shape == (1, 16_000) and (state.slots.key == UNUSED).all()
    scene.add_body("swarm", [BALL] * 500)
    with pytest.raises(ValueError, match="more than 1,000,000 pairs.*collides_with="):
        aj.Simulation(scene)


def test_a_chain_of_hundreds_of_welds_is_refused():
    scene = balls(map(str, range(300)))
    for k in range(299):
        scene.add_joint(str(k), "fixed", body=str(k + 1), connected_to=str(k))
    with pytest.raises(ValueError, match="weld too many colliding bodies.*one body"):
        aj.Simulation(scene)


def terrain(scale):
    scene = aj.Scene()
    scene.add_ground(friction=0.25, restitution=scale / 4)
    fields = [
        aj.Heightfield(np.eye(2), (1, 1)),
        aj.Heightfield([[0, 1, 2], [3, 4, -5 * scale]], (4, 6)),
    ]
    scene.add_body("hills", fields, motion="anchored")
    scene.add_body(
        "rock", [aj.Sphere(scale), aj.Capsule(1, 4), aj.Cylinder(2, 6), aj.Box((2, 4, 6))]
    )
    return aj.Simulation(scene)


def test_the_geometry_holds_the_numbers_and_the_topology_none(float64):
    sim = terrain(2)
    geometry = sim.model.geometry
    sizes = [[0, 0, 0], [0.5, 0.5, 1], [2, 3, 10], [2, 2, 0], [1, 1, 2], [2, 2, 3], [1, 2, 3]]
    assert geometry.size.tolist() == sizes and geometry.heights.dtype == np.float64
    assert geometry.grid[1:3].tolist() == [[0, 2, 2], [4, 2, 3]]
    assert geometry.heights.tolist() == [1, 0, 0, 1, 0, 1, 2, 3, 4, -10]
    assert (geometry.restitution[0], sim.state.parameters.shape_friction[0, 0]) == (0.5, 0.25)
    assert sim.model.topology == terrain(1).model.topology and sim.model.topology.bouncy
