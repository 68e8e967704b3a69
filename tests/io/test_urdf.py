import sys

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.io.urdf_text import inertial, joint, link, robot, solid
from tests.support import G, rotations, spaced

LIMIT = '<limit lower="{}" upper="{}" effort="{}" velocity="3"/>'


def random_robot(rng):
    def origin():
        xyz, rpy = rng.normal(size=3), rng.uniform(-3, 3, 3)
        return f'<origin xyz="{spaced(xyz)}" rpy="{spaced(rpy)}"/>' * (rng.random() < 0.8)

    parts = []
    for k in range(8):
        moments = (*rng.uniform(1, 1.2, 3), *rng.uniform(-0.1, 0.1, 3))
        collision = solid(f'<box size="{spaced(rng.uniform(0.1, 1, 3))}"/>', origin())
        parts.append(link(f"l{k}", inertial(rng.uniform(1, 5), moments, origin()), collision))
        if k:
            kind = rng.choice(["fixed", "revolute", "continuous", "prismatic"])
            axis = f'<axis xyz="{spaced(rng.normal(size=3))}"/>' * (rng.random() < 0.8)
            limit = LIMIT.format(*sorted(rng.normal(size=2)), 9) * (kind != "continuous")
            dynamics = '<dynamics damping="{}" friction="{}"/>'.format(*rng.random(2))
            parts.append(
                joint(kind, f"l{rng.integers(k)}", f"l{k}", origin(), axis, limit, dynamics)
            )
    compiler = '<mujoco><compiler fusestatic="false"/></mujoco>'
    return compiler, *rng.permutation(parts)


@pytest.mark.parametrize("seed", range(10))
def test_random_trees_are_read_as_mujoco_reads_them(tmp_path, seed):
    path = robot(tmp_path, *random_robot(np.random.default_rng(seed)))
    declared = aj.load_urdf(path, fixed_base=True)._declared
    model = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(model)
    data.qpos = np.clip(0, *model.jnt_range.T)
    mujoco.mj_kinematics(model, data)
    for name, body in declared.bodies.items():
        theirs, placed, turn = model.body(name), data.body(name), rotations(body.orientation)
        assert (body.motion == "anchored") == (theirs.weldid == 0)
        assert_allclose(body.position, placed.xpos, atol=1e-9)
        assert_allclose(turn.ravel(), placed.xmat, atol=1e-9)
        assert_allclose((body.mass, *body.center_of_mass), (*theirs.mass, *theirs.ipos))
        axes = rotations(theirs.iquat)
        assert_allclose(body.inertia, axes * theirs.inertia @ axes.T, atol=1e-5)
        (box,), geom = body.shapes, model.geom(theirs.geomadr[0])
        assert_allclose((*box.size, *box.position), (*2 * geom.size, *geom.pos), atol=1e-9)
        assert_allclose(rotations(box.orientation), rotations(geom.quat), atol=1e-9)
    assert len(declared.actuators) == model.njnt
    for theirs in map(model.joint, range(model.njnt)):
        ours, placed = declared.joints[theirs.name], data.joint(theirs.name)
        assert ours.kind == ("prismatic" if theirs.type == 2 else "revolute")
        assert_allclose((*ours.axis, ours.position), (*placed.xaxis, *placed.qpos), atol=1e-9)
        assert_allclose(ours.limits or (0, 0), theirs.range)
        assert_allclose((ours.damping, ours.friction), (*theirs.damping, *theirs.frictionloss))


def test_every_kind_of_joint_and_massless_links_move_as_they_should(tmp_path):
    """One scene, for one compile. Each mechanism hangs on the world by itself."""
    up, along_y = '<axis xyz="0 0 1"/>', '<axis xyz="0 1 0"/>'
    point = inertial(2, (0,) * 6, '<origin xyz="0.5 0 0"/>')
    path = robot(
        tmp_path,
        *map(link, ("world", "gimbal", "tool", "leaf", "hub", "follower")),
        link("bob", point),
        *(link(name, inertial(2)) for name in ("puck", "wheel", "finger", "thumb")),
        joint("continuous", "world", "gimbal", up),
        joint("revolute", "gimbal", "bob", along_y, LIMIT.format(-1, 1, 20)),
        joint("fixed", "bob", "tool", '<origin xyz="1 0 0"/>'),
        joint("revolute", "tool", "leaf", LIMIT.format(-1, 0.7, 5)),
        joint("continuous", "world", "follower", '<mimic joint="to_thumb" offset="0.2"/>'),
        joint("planar", "world", "puck", up, '<limit effort="4"/>'),
        joint("floating", "world", "hub"),
        joint("continuous", "hub", "wheel", up),
        joint("prismatic", "world", "finger", '<axis xyz="1 0 0"/>'),
        joint("prismatic", "world", "thumb", '<mimic joint="to_finger" multiplier="-2"/>'),
    )
    sim = aj.Simulation(aj.load_urdf(path))
    assert sim.speed_limits[:3].tolist() == [1e30, 3, 3]
    controls = dict.fromkeys(sim.actuators, 0.0)
    controls |= {"to_leaf": 0.01, "to_puck_x": 9, "to_puck_y": -2, "to_puck_angle": 0.1}
    controls |= {"to_bob": -2 * G * 0.5, "to_finger": 1, "to_wheel": 1e-4}
    sim.set_controls(list(controls.values()))
    sim.step(60)
    world = sim.world(0)
    assert not sim.diverged.any()
    assert abs(world.joint("to_bob").position) < 5e-3  # the torque is that of its weight
    assert world.joint("to_leaf").position == pytest.approx(0.7, abs=1e-3)
    assert_allclose(world.find("puck").velocity, (4 / 2, -2 / 2, 0), atol=1e-4)
    assert_allclose(world.find("puck").angular_velocity, (0, 0, 0.1 / 0.1), atol=1e-4)
    assert_allclose(world.find("wheel").velocity, (0, 0, -G), atol=1e-3)
    assert_allclose(world.find("wheel").angular_velocity, (0, 0, 1e-4 / 0.1), atol=1e-5)
    finger, thumb, follower = sim.joints(["to_finger", "to_thumb", "to_follower"]).position[0]
    assert_allclose((thumb, follower), (-2 * finger, -2 * finger + 0.2), atol=1e-3)
    assert_allclose(world.joint("to_finger").velocity, 1 / (2 + 2 * 2**2), rtol=2e-3)


def test_actuators_are_the_driven_joints_in_the_files_order(tmp_path):
    path = robot(
        tmp_path,
        *(link(name, inertial(1)) for name in "abcdef"),
        joint("revolute", "b", "c", LIMIT.format(0.5, 1, 7) * 2),
        joint("prismatic", "a", "b", LIMIT.format(0, -1, 0)),
        joint("revolute", "a", "d", LIMIT.format(0, 1, 7), '<mimic joint="to_c" multiplier="-1"/>'),
        joint("spherical", "a", "e"),
        joint("fixed", "a", "f", '<mimic joint="gone"/><axis xyz="0 0 0"/>'),
    )
    with pytest.warns(UserWarning, match="without limits.*PyBullet: .to_b."):
        declared = aj.load_urdf(path, dt=0.02, substeps=2)._declared
    assert (declared.dt, declared.substeps) == (0.02, 2)
    ranges = [(each.name, each.control_range, each.speed_limit) for each in declared.actuators]
    assert ranges == [("to_c", (-7, 7), 3), ("to_b", (-1e30, 1e30), 3)]
    assert [(part.kind, part.limits, part.position) for part in declared.joints.values()] == [
        ("revolute", (0.5, 1), 0.5),
        ("prismatic", None, 0),
        ("revolute", None, -0.5),
        ("ball", None, 0),
        ("fixed", None, 0),
    ]


@pytest.mark.parametrize(
    "root, kind, fixed_base, motions",
    [
        (link("a", inertial(1)), "fixed", False, ["dynamic", "dynamic"]),
        (link("a", inertial(1)), "fixed", True, ["anchored", "anchored"]),
        (link("a", inertial(1)), "floating", True, ["anchored", "dynamic"]),
        (link("a"), "fixed", False, ["dynamic", "dynamic"]),
        (link("a"), "floating", False, ["anchored", "dynamic"]),
        (link("a"), "floating", True, ["anchored", "anchored"]),
        (link("world"), "continuous", False, ["anchored", "dynamic"]),
    ],
)
def test_what_is_anchored(tmp_path, root, kind, fixed_base, motions):
    path = robot(tmp_path, root, link("b", inertial(1)), joint(kind, root.split('"')[1], "b"))
    bodies = aj.load_urdf(path, fixed_base=fixed_base)._declared.bodies
    assert [body.motion for body in bodies.values()] == motions


def test_one_warning_lists_what_was_mended(tmp_path):
    path = robot(
        tmp_path,
        link("flat", inertial(1, (1, 1, 3, 0, 0, 0))),
        link("shell", solid('<box size="0.1 0.1 0.2"/>')),
        joint("revolute", "flat", "shell", LIMIT.format(0, 0, 0)),
    )
    expected = "impossible inertia.*'flat'.*water: 'shell'.*locked.*'to_shell'"
    with pytest.warns(UserWarning, match=expected) as caught:
        flat, shell = aj.load_urdf(path)._declared.bodies.values()
    assert len(caught) == 1 and caught[0].filename == __file__
    assert_allclose(flat.inertia, np.diag([1.5, 1.5, 3]))
    assert_allclose(shell.mass, 2)


@pytest.mark.filterwarnings("ignore:.*overlapping at the start.*'a and folded'$")
@pytest.mark.parametrize("self_collision", [False, True])
def test_which_links_may_touch(tmp_path, self_collision):
    places = {"a": 0, "plate": 2, "b": 4, "c": 6, "folded": 0.5, "loose": 9}
    ball = '<sphere radius="0.5"/>'
    scene = aj.load_urdf(
        robot(
            tmp_path,
            *(
                link(name, inertial(1), solid(ball, f'<origin xyz="{x} 0 0"/>'))
                for name, x in places.items()
            ),
            link("wrist"),
            joint("fixed", "a", "plate"),
            joint("continuous", "plate", "b"),
            joint("continuous", "b", "wrist"),
            joint("continuous", "wrist", "c", '<axis xyz="0 1 0"/>'),
            joint("continuous", "c", "folded"),
            joint("floating", "a", "loose"),
        ),
        self_collision=self_collision,
    )
    scene.add_ground()
    tree = aj.Simulation(scene).model.topology
    names = np.array([body.name for body in tree.bodies])[tree.of_shapes("body")]
    ends = names[[tree.pairs.first, tree.pairs.second]].T[tree.pairs.filter < 0]
    expected = [(name, other) for name in places for other in ("ground", "loose") if name != other]
    if self_collision:
        expected += [("a", "c"), ("plate", "c"), ("plate", "folded"), ("b", "folded")]
    assert set(map(frozenset, ends)) == set(map(frozenset, expected))


@pytest.mark.parametrize(
    "parts, message",
    [
        ([joint("hinge", "a", "b")], "joint 'to_b': type is 'hinge'; use one of 'revolute'"),
        ([joint("fixed", "aa", "b")], "joint 'to_b': no link named 'aa'; nearest names: 'a'"),
        ([], "links 'a' and 'b' are both the child of no joint"),
        ([link("a")], "2 links are named 'a'"),
        ([joint("fixed", "b", "b")], "joint 'to_b' is in or below a ring"),
        ([joint("fixed", "a", "b"), joint("fixed", "a", "b").replace("to_", "")], "child of both"),
        (['<joint name="j" type="fixed"/>'], "line 4: <joint name='j'> has no <parent>"),
        ([joint("revolute", "a", "b", '<axis xyz="0 0 0"/>')], "'to_b': axis .* has no length"),
        ([joint("fixed", "a", "b", '<origin xyz="0 1"/>')], "<origin> of <joint .*give 3 numbers"),
        ([joint("fixed", "a", "b", '<origin xyz="0 0 nan"/>')], "'0 0 nan'; give finite"),
        ([joint("fixed", "a", "b", '<origin xyz="0 0 ${h}"/>')], "unexpanded xacro.*xacro .*urdf"),
        ([joint("revolute", "a", "b", '<dynamics damping="-1"/>')], "'to_b': damping is -1"),
        ([joint("revolute", "a", "b", '<mimic joint="to_b"/>')], "<mimic> .* leads back"),
        ([joint("revolute", "a", "b", '<mimic joint="x"/>')], "<mimic> .* no joint named 'x'"),
        ([joint("revolute", "a", "b", "<limit/>", LIMIT.format(0, 1, 2))], "2 <limit> .* differ"),
        (
            [joint("revolute", "a", "b", '<limit lower="1" upper="-1"/>')],
            "'to_b' has lower=1 above",
        ),
        ([joint("fixed", "a", "b", "<orgin/>")], "line 4: <orgin> of <joint .*write <origin>"),
        ([joint("fixed", "a", "b", '<origin xzy="0 0 1"/>')], "attribute 'xzy'; write 'xyz'"),
        ([link("c", solid("<box/>", tag="Collision"))], "<Collision> .*write <collision>"),
        (['<jiont name="j"/>'], "<jiont name='j'> is not an element of URDF; write <joint>"),
        ([joint("fixed", "a", "b", '<origin rpy="0 0 0" quat_xyzw="0 0 0 1"/>')], "both rpy and"),
        ([joint("fixed", "a", "b", '<origin quat_xyzw="0 0 0 0"/>')], "quat_xyzw=.* no length"),
        ([link("c", inertial("1,5"))], "<mass> of <link name='c'> .* a point for decimals"),
        ([link("c", solid("<cone/>"))], "<geometry> of <link name='c'> holds <cone>"),
        ([link("c", solid("<sphere/>"))], "<sphere> of <link name='c'> has no radius"),
        (
            [link("c", inertial(-1)), joint("fixed", "a", "b"), joint("fixed", "a", "c")],
            "link 'c': mass is -1",
        ),
    ],
)
def test_a_mistake_is_named_with_its_file_and_element(tmp_path, parts, message):
    with pytest.raises(ValueError, match=f"robot.urdf.*{message}"):
        aj.load_urdf(robot(tmp_path, link("a"), link("b"), *parts))


@pytest.mark.parametrize(
    "xyzw", [(1, 2, 3, 4), (0, 1, 0, 1), (1, 1, -1, 1), (1, -1, 1, 1), (-1, 0, 0, 0)]
)
def test_an_origin_may_have_a_quaternion(tmp_path, xyzw):
    origin = '<origin quat_xyzw="{} {} {} {}"/>'.format(*xyzw)
    parts = link("a", inertial(1)), link("b"), joint("fixed", "a", "b", origin)
    found = aj.load_urdf(robot(tmp_path, *parts))._declared.bodies["b"].orientation
    assert_allclose(abs(found @ np.roll(xyzw, 1)), np.linalg.norm(xyzw), rtol=1e-12)


def test_an_unknown_element_is_named_unless_another_program_reads_it(tmp_path):
    path = robot(
        tmp_path, link("a", inertial(1), "<contact/><drake:visual/><weight/>"), "<gazebo/>"
    )
    with pytest.warns(UserWarning, match="unknown elements left out: '<weight> in line 2'$"):
        aj.load_urdf(path)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "yourdfpy", None)
    with pytest.raises(
        ImportError, match="pip install coacd pycollada scipy trimesh vhacdx yourdfpy"
    ):
        aj.load_urdf("arm.urdf")
