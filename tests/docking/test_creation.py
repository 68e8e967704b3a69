"""What a socket, a pair and a group must be to be declared."""

import copy
import math
import warnings

import jax
import pytest

import argusjax as aj
from benchmarks.gpu_resources import tick_program


@pytest.fixture
def scene():
    scene = aj.Scene()
    for name in ("tool", "host", "other"):
        scene.add_body(name, aj.Sphere(radius=0.1))
    for name in ("wall", "lift"):
        scene.add_body(name, motion={"wall": "anchored", "lift": "kinematic"}[name])
    for body in ("tool", "host", "other", "wall", "lift"):
        for k in range(4):
            for polarity in ("male", "female"):
                name = f"{body}_{polarity[0]}{k}"
                scene.add_socket(name, body=body, polarity=polarity, position=(0.1 * k, 0, 0))
    return scene


GOOD = [("tool_m0", "host_f0"), ("tool_m1", "host_f1")]


@pytest.mark.parametrize(
    "pairs, options, rule",
    [
        (GOOD[:1], {}, "1 of the two or more pairs"),
        ([], {}, "0 of the two or more pairs"),
        ([GOOD[0], ("host_f1", "tool_m1")], {}, "'host_f1' has the wrong polarity"),
        ([GOOD[0], ("tool_m1", "host_m1")], {}, "'host_m1' has the wrong polarity"),
        ([GOOD[0], GOOD[0]], {}, "endpoint 'tool_m0' repeats"),
        ([GOOD[0], ("tool_m1", "host_f0")], {}, "endpoint 'host_f0' repeats"),
        ([GOOD[0], ("other_m1", "host_f1")], {}, "males .* must all be on one body"),
        ([GOOD[0], ("tool_m1", "other_f1")], {}, "females .* must all be on one body"),
        ([("tool_m0", "tool_f0"), ("tool_m1", "tool_f1")], {}, "must be on one other body"),
        ([GOOD[0], ("tool_m1", "elsewhere")], {}, "no socket named 'elsewhere'"),
        ([GOOD[0], ("tool_m2", "host_f1")], {}, "'tool_m2' already belongs to socket group 'old'"),
        ([("other_m0", "host_f0"), ("other_m3", "host_f1")], {}, "belongs to socket pair 'plug'"),
        ([("wall_m0", "lift_f0"), ("wall_m1", "lift_f1")], {}, "neither is dynamic"),
        (GOOD, {"primary_pair": 2}, "primary_pair is 2; give 0 to 1"),
        (GOOD, {"primary_pair": -1}, "primary_pair is -1"),
        (GOOD, {"required": 3}, "required is 3; give 1 to 2"),
        (GOOD, {"optional": [0]}, "primary pair is always required"),
        (GOOD, {"optional": [2]}, "an optional pair is 2"),
        (GOOD * 40, {}, "past the limit of 64"),
    ],
)
def test_a_group_that_breaks_a_rule_is_refused(scene, pairs, options, rule):
    scene.add_socket_group("old", [("tool_m2", "host_f2"), ("tool_m3", "host_f3")])
    scene.add_socket_pair("plug", "other_m3", "wall_f3")
    before = copy.copy(scene._declared.groups)
    with pytest.raises(ValueError, match=f"socket group 'mount'.*{rule}"):
        scene.add_socket_group("mount", pairs, **options)
    assert scene._declared.groups == before


def test_a_lone_pair_obeys_the_same_rules(scene):
    for ends, rule in [
        (("tool_f0", "host_m0"), "wrong polarity"),
        (("tool_m0", "tool_f0"), "one other body"),
        (("wall_m0", "lift_f0"), "neither is dynamic"),
    ]:
        with pytest.raises(ValueError, match=rule):
            scene.add_socket_pair("plug", *ends)


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"polarity": "plug"}, ValueError, "polarity is 'plug'"),
        ({"body": "tol"}, KeyError, "nearest names: 'tool'"),
        ({"connection_type": "weld"}, ValueError, "connection_type is 'weld'"),
        ({"position_tolerance": -1}, ValueError, "position_tolerance is -1"),
        ({"break_force": math.inf}, ValueError, "break_force is inf"),
        ({"attraction_range": 1}, ValueError, "pass attraction_force="),
        ({"limits": (0, 1)}, ValueError, "is fixed and has no single axis"),
        ({"tags": "usb"}, TypeError, "give a list"),
        ({"tags": list(map(str, range(33)))}, ValueError, "limit of 32"),
    ],
)
def test_a_bad_socket_is_refused(scene, options, error, message):
    with pytest.raises(error, match=message):
        scene.add_socket("pin", **{"body": "tool", "polarity": "male"} | options)


def add_group(scene, males, females, *, turn=(1, 0, 0, 0), group=None, **options):
    for k, (male, female) in enumerate(zip(males, females, strict=True)):
        own = {"orientation": turn} if k else {}
        scene.add_socket(f"m{k}", body="tool", polarity="male", position=male, **own, **options)
        scene.add_socket(f"f{k}", body="host", polarity="female", position=female, **options)
    pairs = [(f"m{k}", f"f{k}") for k in range(len(males))]
    scene.add_socket_group("mount", pairs, **group or {})


LINE = [(0, 0, 0), (0.5, 0, 0), (1, 0, 0)]
CORNER = [(0, 0, 0), (0.5, 0, 0), (0, 1, 0)]
FREE = {"rotation_tolerance": math.pi}


@pytest.mark.parametrize(
    "males, females, options, doubt",
    [
        (LINE[:2], LINE[::2], {}, "cannot fit.* 0.5 m apart, and the females 1 m"),
        (LINE[::2], CORNER[::2], {}, "cannot fit.* 1.414 m off"),
        (LINE, LINE, {"turn": (1, 0, 0, 1)}, "cannot fit.* turned by 1.571 rad"),
        (LINE, CORNER, {"group": {"required": 3}}, "cannot fit"),
        (LINE, LINE, FREE, "leaves twist open"),
        (LINE, LINE, {}, None),
        (CORNER, CORNER, FREE, None),
        (LINE, CORNER, {"group": {"required": 2}}, None),
        (LINE[:2], [(0, 0, 0), (0.53, 0, 0)], {}, None),
    ],
)
def test_a_doubtful_layout_gets_a_warning(scene, males, females, options, doubt):
    if doubt is None:
        with warnings.catch_warnings(action="error"):
            add_group(scene, males, females, **options)
        return
    with pytest.warns(UserWarning, match=doubt):
        add_group(scene, males, females, **options)
    why = aj.Simulation(scene).world(0).socket_group("mount").why
    assert "cannot fit" not in doubt or why().startswith("the layout cannot fit")


def test_discovery_past_its_limits_is_refused(scene):
    with pytest.raises(ValueError, match="slots is 33; give 1 to 32"):
        scene.discover_sockets(slots=33)
    scene.discover_sockets()
    for k in range(500):
        scene.add_socket(f"s{k}", body="tool", polarity=("male", "female")[k % 2])
    with pytest.raises(ValueError, match="more than 65,536 pairs to discover"):
        aj.Simulation(scene)


def test_a_scene_without_movers_or_sockets_carries_and_runs_nothing_for_them():
    scene = aj.Scene()
    scene.add_body("ball", aj.Sphere(radius=0.1))
    sim = aj.Simulation(scene)
    assert jax.tree.leaves((sim.state.movers, sim.state.sockets, sim.state.docks)) == []
    program = tick_program(sim).jaxpr().jaxpr.pretty_print(source_info=True)
    assert "_dynamics/step.py" in program
    assert not any(
        name in program
        for name in ("attraction.py", "capture.py", "movers/pd.py", "movers/force.py")
    )
